"""OMOP's CONCEPT and CONCEPT_SYNONYM, as Athena gives them or a database exports them."""

from collections.abc import Iterable, Iterator

from mcn_uima.errors import McnError
from mcn_uima.files.delimited import Header, find_header, heading, read_rows
from mcn_uima.files.text_file import TextFile
from mcn_uima.vocabulary.entry import Entry
from mcn_uima.vocabulary.filters import ENGLISH, RowFilter

_CONCEPT = {"conceptid", "conceptname", "vocabularyid", "conceptcode"}
_SYNONYM = {"conceptid", "conceptsynonymname"}
_ENGLISH_IDS = ("4180186", "4093769")  # the second is from early releases
_NO_MATCHING_CONCEPT = "0"
NULLS = ("", "NULL", "NA", "\\N")

Row = dict[str, str]


def omop_header(head: list[str]) -> Header | None:
    return find_header(head, lambda found: set(found) >= _CONCEPT or set(found) >= _SYNONYM)


def read_omop(file: TextFile, lines: Iterable[str], tally: RowFilter) -> Iterator[Entry]:
    header = omop_header(file.head())
    if header is None:
        raise McnError("line 1: is not the header of OMOP's CONCEPT or CONCEPT_SYNONYM.")
    columns = list(map(heading, header.cells))
    tally.only_describes = not set(columns) >= _CONCEPT
    entries = _synonym if tally.only_describes else _concept
    # An editor may trim the empty cells that end a row, and only `invalid_reason` can be that.
    needed = max(n for n, column in enumerate(columns, 1) if column not in ("", "invalidreason"))
    for number, cells in read_rows(lines, header):
        row = dict(zip(columns, cells, strict=False))
        if len(cells) < needed:
            raise McnError(
                f"line {number}: is cut off: it has {len(cells)} of {len(columns)} columns."
            )
        if row["conceptid"].isdecimal():
            tally.read += 1
            yield from entries(row, tally)
        elif list(map(heading, cells)) != columns:
            raise McnError(f"line {number}: {row['conceptid']!r} is not a concept_id.")


def _concept(row: Row, tally: RowFilter) -> Iterator[Entry]:
    id_, name, source = row["conceptid"], row["conceptname"], row["vocabularyid"]
    invalid = row.get("invalidreason", "") not in NULLS
    if tally.keeps(
        (not tally.wants("source", source), "from other sources"),
        (not tally.wants("domain", row.get("domainid", "")), "in other domains"),
        (invalid and not tally.filters.keep_suppressed, "no longer valid"),
        (tally.filters.standard and row.get("standardconcept") != "S", "not standard"),
        (not name or id_ == _NO_MATCHING_CONCEPT, "that name no concept"),
    ):
        codes = [("OMOP", id_), (source, row["conceptcode"])]
        yield Entry(id_, (name,), name, codes=tuple(filter(all, codes)))


def _synonym(row: Row, tally: RowFilter) -> Iterator[Entry]:
    name, language = row["conceptsynonymname"], row.get("languageconceptid", "")
    language = ENGLISH if language in (*_ENGLISH_IDS, *NULLS) else language
    if tally.keeps(
        (not tally.wants("language", language), "in other languages"), (not name, "with no name")
    ):
        yield Entry(row["conceptid"], synonyms=(name,))
