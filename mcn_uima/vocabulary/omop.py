"""Reads OMOP's vocabulary tables, from Athena or from a database export."""

from collections.abc import Iterable, Iterator
from functools import cache
from pathlib import Path

from mcn_uima.errors import McnError
from mcn_uima.files.tables import Table, heading
from mcn_uima.files.text_file import TextFile
from mcn_uima.vocabulary.entries import ENGLISH, Edge, Entry, RowFilter
from mcn_uima.vocabulary.omop_rows import (
    BRAND_OF,
    NULLS,
    RELATIONSHIP,
    find_table_file,
    ingredient_ids,
    repaired_code,
    repaired_id,
    select_rows,
)

_CONCEPT = {"conceptid", "conceptname", "vocabularyid", "conceptcode"}
_SYNONYM = {"conceptid", "conceptsynonymname"}
_ANCESTOR = ("descendant_concept_id", "ancestor_concept_id", "min_levels_of_separation")
_ANCESTORS, _RELATIONSHIPS = set(map(heading, _ANCESTOR)), set(map(heading, RELATIONSHIP))
_UPWARD = (
    *("Is a", "Maps to", "RxNorm is a", "RxNorm has ing", "Tradename of"),
    *("Consists of", "Form of", "Contains", BRAND_OF),
)
"""The relationships of a concept to its parents, its standard concepts and its ingredients."""
_ENGLISH_IDS = ("4180186", "4093769")  # the second is from early releases
_NO_MATCHING_CONCEPT = "0"

_NamedCells = dict[str, str]


def find_omop_table(file: TextFile) -> Table | None:
    """The file as one of OMOP's tables, if it has the header of one."""
    tables = (_CONCEPT, _SYNONYM, _ANCESTORS, _RELATIONSHIPS)
    return Table.find(file, lambda headings: any(table.issubset(headings) for table in tables))


def read_omop(
    file: TextFile, lines: Iterable[str], row_filter: RowFilter
) -> Iterator[Entry | Edge]:
    """Read CONCEPT, CONCEPT_SYNONYM, CONCEPT_ANCESTOR or CONCEPT_RELATIONSHIP."""
    if (table := find_omop_table(file)) is None:
        raise McnError("line 1: is not the header of OMOP's CONCEPT or CONCEPT_SYNONYM.")
    row_filter.only_describes = not _CONCEPT.issubset(table.headings)
    if not row_filter.only_describes or _SYNONYM.issubset(table.headings):
        yield from _entries(table, lines, row_filter)
        return
    row_filter.unit = "parent"
    read_edges = _ancestors if _ANCESTORS.issubset(table.headings) else _relationships
    for edge in read_edges(file.parts[0]):
        row_filter.read += 1
        yield edge


def _ancestors(path: Path) -> Iterator[Edge]:
    """The table lists all ancestors of a concept. The nearest ones lead to the others."""
    rows = select_rows(path, _ANCESTOR, "min_levels_of_separation", ["0", "1", "0.0", "1.0"])
    return (Edge(id_, ancestor) for id_, ancestor, _ in rows if id_ != ancestor)


def _relationships(path: Path) -> Iterator[Edge]:
    """CONCEPT_ANCESTOR has only standard concepts. This table has brand names and ICD too."""
    concepts = find_table_file(path.parent, "CONCEPT")
    ingredients = cache(lambda: ingredient_ids(concepts) if concepts else ())
    for id_, other, kind, invalid in select_rows(path, RELATIONSHIP, "relationship_id", _UPWARD):
        if id_ != other and invalid in NULLS and (kind != BRAND_OF or other in ingredients()):
            yield Edge(id_, other)


def _entries(table: Table, lines: Iterable[str], row_filter: RowFilter) -> Iterator[Entry]:
    columns = table.headings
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
