"""Reads the CSV that OHDSI's Usagi saves: a site's source terms, mapped to OMOP concept ids."""

from collections import Counter
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from mcn_uima.errors import McnError
from mcn_uima.files.cells import IdColumn, visible
from mcn_uima.files.delimited import Header, find_header, heading, read_rows
from mcn_uima.files.text_file import TextFile
from mcn_uima.vocabulary.filters import RowFilter
from mcn_uima.vocabulary.merge import Entry

UNMAPPED = "0"
"""The concept id of a term that has no concept."""

_CONCEPT_HEADINGS = ("conceptid", "targetconceptid")  # the second is of "Export for review"
_TERM_MAPPINGS = ("", "mapsto", "event")
"""Other mapping types give the term's value, unit, operator or type, not its own concept."""


class ApprovedTerm(NamedTuple):
    """A source term whose mapping was approved. Usagi gives it a row for each of its concepts."""

    name: str
    line: int
    concepts: dict[str, str]
    """The name of each concept, by its id."""


def usagi_header(head: list[str]) -> Header | None:
    def accepts(headings: list[str]) -> bool:
        has_concept = any(name in headings for name in _CONCEPT_HEADINGS)
        return has_concept and {"sourcename", "mappingstatus"} <= set(headings)

    return find_header(head, accepts)


def approved_terms(lines: Iterable[str], header: Header) -> tuple[list[ApprovedTerm], Counter[str]]:
    """The approved terms, and how many rows were left out for each reason."""
    headings = list(map(heading, header.cells))
    id_heading = next(name for name in _CONCEPT_HEADINGS if name in headings)
    for name in ("sourcename", "mappingstatus", id_heading):
        if headings.count(name) > 1:
            raise McnError(f"line {header.line}: several columns are `{name}`. Rename one.")
    terms: dict[tuple[str, str], ApprovedTerm] = {}
    left_out: Counter[str] = Counter()
    for number, cells in read_rows(lines, header):
        row = dict(zip(headings, cells + [""] * len(headings), strict=False))
        if heading(row["mappingstatus"]) != "approved":
            left_out["that are not APPROVED"] += 1
        elif heading(row.get("mappingtype", "")) not in _TERM_MAPPINGS:
            left_out["whose mappingType is not MAPS_TO"] += 1
        elif not (name := row["sourcename"]):
            raise McnError(f"line {number}: has no sourceName.")
        else:
            term = terms.setdefault(
                (row.get("sourcecode", ""), name), ApprovedTerm(name, number, {})
            )
            concept_name = row.get(id_heading.removesuffix("id") + "name", "")
            term.concepts[_concept_id(row[id_heading], number)] = concept_name
    return list(terms.values()), left_out


def read_usagi_names(
    file: TextFile, lines: Iterable[str], row_filter: RowFilter
) -> Iterator[Entry]:
    """Each approved concept, with its own name and its source terms as synonyms."""
    if (header := usagi_header(file.head())) is None:
        raise McnError("has no header with Usagi's sourceName, mappingStatus and conceptId.")
    terms, left_out = approved_terms(lines, header)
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
