"""Reads OMOP's CONCEPT and CONCEPT_SYNONYM tables, from Athena or from a database export."""

from collections.abc import Iterable, Iterator

from mcn_uima.errors import McnError
from mcn_uima.files.cells import IdColumn
from mcn_uima.files.tables import Table
from mcn_uima.files.text_file import TextFile
from mcn_uima.vocabulary.entries import ENGLISH, Entry, RowFilter

_CONCEPT = {"conceptid", "conceptname", "vocabularyid", "conceptcode"}
_SYNONYM = {"conceptid", "conceptsynonymname"}
_ENGLISH_IDS = ("4180186", "4093769")  # the second is from early releases
_NO_MATCHING_CONCEPT = "0"
_NUMERIC_VOCABULARIES = ("SNOMED", "RxNorm", "LOINC")
"""The vocabularies whose codes are numbers. Other codes can look like anything."""
NULLS = ("", "NULL", "NA", "\\N")
"""The ways in which exports write a missing value."""

_NamedCells = dict[str, str]


def find_omop_table(file: TextFile) -> Table | None:
    """The file as OMOP's CONCEPT or CONCEPT_SYNONYM, if it has the header of one."""
    return Table.find(file, lambda names: set(names) >= _CONCEPT or set(names) >= _SYNONYM)


def read_omop(file: TextFile, lines: Iterable[str], row_filter: RowFilter) -> Iterator[Entry]:
    """Read CONCEPT or CONCEPT_SYNONYM."""
    if (table := find_omop_table(file)) is None:
        raise McnError("line 1: is not the header of OMOP's CONCEPT or CONCEPT_SYNONYM.")
    columns = table.headings
    row_filter.only_describes = not set(columns) >= _CONCEPT
    parse_row = _synonym if row_filter.only_describes else _concept
    # An editor may trim empty cells at the end of a row. Only `invalid_reason` may go that way.
    min_cells = max(n for n, column in enumerate(columns, 1) if column not in ("", "invalidreason"))
    for number, cells in table.cells(lines):
        row = dict(zip(columns, cells, strict=False))
        if len(cells) < min_cells:
            raise McnError(
                f"line {number}: is cut off: it has {len(cells)} of {len(columns)} columns."
            )
        row["conceptid"] = repaired_id(row["conceptid"], number)
        if "conceptcode" in row:
            row["conceptcode"] = repaired_code(row.get("vocabularyid"), row["conceptcode"], number)
        row_filter.read += 1
        yield from parse_row(row, row_filter)


def repaired_id(cell: str, line: int) -> str:
    """A concept_id. What a spreadsheet did to it is undone, or else refused."""
    id_ = cell if cell.isdecimal() else IdColumn().parse_one(cell.removesuffix(".0"), line)
    if not id_.isdecimal():
        raise McnError(f"line {line}: {id_!r} is not a concept_id.")
    return id_


def repaired_code(vocabulary: str | None, cell: str, line: int) -> str:
    """A concept_code. What a spreadsheet did to a numeric one is undone, or else refused."""
    if vocabulary not in _NUMERIC_VOCABULARIES or cell.isdecimal():
        return cell
    return IdColumn().parse_one(cell.removesuffix(".0"), line)


def _concept(row: _NamedCells, row_filter: RowFilter) -> Iterator[Entry]:
    id_, name, source = row["conceptid"], row["conceptname"], row["vocabularyid"]
    invalid = row.get("invalidreason", "") not in NULLS
    if row_filter.keeps(
        (not row_filter.wants("source", source), "from other sources"),
        (not row_filter.wants("domain", row.get("domainid", "")), "in other domains"),
        (invalid and not row_filter.filters.keep_suppressed, "no longer valid"),
        (row_filter.filters.standard and row.get("standardconcept") != "S", "not standard"),
        (not name or id_ == _NO_MATCHING_CONCEPT, "that name no concept"),
    ):
        codes = [("OMOP", id_), (source, row["conceptcode"])]
        yield Entry(id_, (name,), name, codes=tuple(filter(all, codes)))


def _synonym(row: _NamedCells, row_filter: RowFilter) -> Iterator[Entry]:
    name, language = row["conceptsynonymname"], row.get("languageconceptid", "").removesuffix(".0")
    language = ENGLISH if language in (*_ENGLISH_IDS, *NULLS) else language
    if row_filter.keeps(
        (not row_filter.wants("language", language), "in other languages"),
        (not name, "with no name"),
    ):
        yield Entry(row["conceptid"], synonyms=(name,))
