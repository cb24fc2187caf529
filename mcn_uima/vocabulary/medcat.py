"""Reads the CSV from which MedCAT makes its concept database."""

from collections.abc import Iterable, Iterator

from mcn_uima.errors import McnError
from mcn_uima.files.cells import IdColumn, visible
from mcn_uima.files.tables import Table
from mcn_uima.files.text_file import TextFile
from mcn_uima.records import is_tui
from mcn_uima.vocabulary.conventions import tuis_of_tags
from mcn_uima.vocabulary.entries import Entry, RowFilter

_REQUIRED = {"cui", "name"}
_OWN = {"namestatus", "typeids", "ontologies"}
"""The optional columns that tell it from a plain table."""
_PLAIN = {"id", "code", "synonym", "synonyms", "parents"}
"""Columns of a plain table, which this reader would lose."""


def is_medcat(file: TextFile) -> bool:
    table = Table.find(file, _REQUIRED.issubset)
    return bool(table and _OWN.intersection(table.headings) and _PLAIN.isdisjoint(table.headings))


def read_medcat(file: TextFile, lines: Iterable[str], row_filter: RowFilter) -> Iterator[Entry]:
    """Read each row's names. Its `cui` may be any id, such as a SNOMED CT code."""
    if (table := Table.find(file, _REQUIRED.issubset)) is None:
        raise McnError("has no header with MedCAT's columns `cui` and `name`.")
    ids = IdColumn()
    for number, row in table.rows(lines=lines):
        row_filter.read += 1
        if not (id_ := ids.parse_one(row["cui"], number)):
            raise McnError(f"line {number}: has no `cui`.")
        names = _listed(row["name"])
        if not row_filter.keeps((not names, "with no name")):
            continue
        # For SNOMED CT, `type_ids` are hashes of the semantic tags.
        tuis = tuple(filter(is_tui, _listed(row.get("typeids", "").upper())))
        is_snomed = id_.isdecimal() and "SNOMED" in row.get("ontologies", "").upper()
        yield Entry(
            id_,
            names,
            names[0] if row.get("namestatus", "").upper() == "P" else "",
            tuis=tuis or tuis_of_tags(names if is_snomed else ()),
            codes=(("SNOMEDCT_US", id_),) if is_snomed else (),
        )


def _listed(cell: str) -> tuple[str, ...]:
    return tuple(filter(None, map(str.strip, visible(cell).split("|"))))
