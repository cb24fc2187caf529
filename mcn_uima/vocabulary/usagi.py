"""Reads the CSV that OHDSI's Usagi saves: a site's source terms, mapped to OMOP concept ids."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from mcn_uima.errors import McnError
from mcn_uima.files.cells import IdColumn, visible
from mcn_uima.files.tables import Table, heading
from mcn_uima.files.text_file import TextFile
from mcn_uima.vocabulary.entries import Entry, RowFilter

UNMAPPED = "0"
"""The concept id of a term that has no concept."""

_CONCEPT_HEADINGS = ("conceptid", "targetconceptid")  # the second is of "Export for review"
_TERM_MAPPINGS = {"", "mapsto", "event"}
"""The mapping types that give a term's concept. The others give a value or an operator."""
_DETAIL_MAPPINGS = {"mapstounit", "unit", "mapstotype", "type"}
"""The mapping types that add a detail, and leave the meaning of the term's concept alone."""
_SAME_MEANING = {"", "equal", "equivalent", "unreviewed"}
"""The equivalences that are used. A term is UNREVIEWED until someone chooses another."""

_Row = dict[str, str]


class ApprovedTerm(NamedTuple):
    """A source term whose mapping was approved. Usagi gives it a row for each of its concepts."""

    name: str
    line: int
    concepts: dict[str, str]
    """The name of each concept, by its id."""


def find_usagi_table(file: TextFile) -> Table | None:
    """The file as Usagi's table, even if it has lost a column: that is no plain table either."""

    def accepts(headings: list[str]) -> bool:
        has_concept = any(name in headings for name in _CONCEPT_HEADINGS)
        has_usagis = "mappingstatus" in headings or {"sourcename", "matchscore"} <= set(headings)
        return has_concept and has_usagis

    return Table.find(file, accepts)


def approved_terms(
    table: Table, lines: Iterable[str] | None = None
) -> tuple[list[ApprovedTerm], Counter[str]]:
    """The approved terms, and how many rows were left out for each reason."""
    headings = table.headings
    id_heading = next(name for name in _CONCEPT_HEADINGS if name in headings)
    for name in ("sourceName", "mappingStatus"):
        if heading(name) not in headings:
            raise McnError(
                f"looks like Usagi's file, but has no column `{name}`. Save it from Usagi again. "
                "If it is another table, delete its columns `mappingStatus` and `matchScore`."
            )
    table.check_distinct(("sourcename", "mappingstatus", id_heading))
    rows_by_term: dict[tuple[str, str], dict[int, _Row]] = defaultdict(dict)
    left_out: Counter[str] = Counter()
    for number, row in table.rows(lines=lines):
        if heading(row["mappingstatus"]) != "approved":
            left_out["that are not APPROVED"] += 1
        elif heading(row.get("mappingtype", "")) in _DETAIL_MAPPINGS:
            left_out["that map to a unit or a type"] += 1
        elif not visible(row["sourcename"]):
            left_out["with no sourceName"] += 1
        else:
            rows_by_term[row.get("sourcecode", ""), row["sourcename"]][number] = row

    terms, name_heading = [], id_heading.removesuffix("id") + "name"
    for (_, name), rows in rows_by_term.items():
        if not _values("mappingtype", rows.values()) <= _TERM_MAPPINGS:
            left_out["of terms that also map to a value or an operator"] += len(rows)
            continue
        concepts = {
            _concept_id(row[id_heading], number): row.get(name_heading, "")
            for number, row in rows.items()
        }
        if _values("equivalence", rows.values()) <= _SAME_MEANING or set(concepts) == {UNMAPPED}:
            terms.append(ApprovedTerm(name, min(rows), concepts))
        else:
            left_out["whose equivalence is not EQUAL or EQUIVALENT"] += len(rows)
    return terms, left_out


def _values(column: str, rows: Iterable[_Row]) -> set[str]:
    return {heading(row.get(column, "")) for row in rows}


def read_usagi_names(
    file: TextFile, lines: Iterable[str], row_filter: RowFilter
) -> Iterator[Entry]:
    """Read each approved concept, with its own name and its source terms as synonyms."""
    if (table := find_usagi_table(file)) is None:
        raise McnError("has no header with Usagi's sourceName, mappingStatus and conceptId.")
    terms, left_out = approved_terms(table, lines)
    row_filter.read = left_out.total() + sum(len(term.concepts) for term in terms)
    row_filter.dropped += {f"rows {reason}": count for reason, count in left_out.items()}
    for term in terms:
        row_filter.dropped["unmapped rows"] += term.concepts.pop(UNMAPPED, None) is not None
        # "Diabetes with nephropathy", mapped to both concepts, is a name of neither.
        synonyms = (term.name,) if len(term.concepts) == 1 else ()
        row_filter.dropped["source terms with several concepts"] += len(term.concepts) > 1
        for id_, name in term.concepts.items():
            names = tuple(filter(None, map(visible, (name, *synonyms))))
            yield Entry(id_, names, visible(name), codes=(("OMOP", id_),))


def _concept_id(cell: str, line: int) -> str:
    concept_id = IdColumn().parse_one(cell.removesuffix(".0"), line)  # even 0.0 is a number here
    if not (concept_id.isascii() and concept_id.isdecimal()):
        raise McnError(f"line {line}: is APPROVED, but its conceptId is not a whole number.")
    return str(int(concept_id))
