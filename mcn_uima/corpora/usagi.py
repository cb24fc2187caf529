"""Reader for the CSV that OHDSI's Usagi saves: source terms, mapped to OMOP concept ids."""

import logging
from collections import Counter
from collections.abc import Iterator

from mcn_uima.corpora.labelled import LabelledMention, digest_of
from mcn_uima.errors import McnError
from mcn_uima.files.cells import IdColumn
from mcn_uima.files.delimited import Header, find_header, heading, read_rows
from mcn_uima.files.text_file import TextFile
from mcn_uima.records import Mention
from mcn_uima.text import counted
from mcn_uima.uima.ctakes import CUILESS

log = logging.getLogger(__name__)

_CONCEPT_HEADINGS = ("conceptid", "targetconceptid")  # the second is of "Export for review"
_TERM_MAPPINGS = ("", "mapsto", "event")
"""Other mapping types give the term's value, unit, operator or type, not its own concept."""


def usagi_header(head: list[str]) -> Header | None:
    def accepts(headings: list[str]) -> bool:
        has_concept = any(name in headings for name in _CONCEPT_HEADINGS)
        return has_concept and {"sourcename", "mappingstatus"} <= set(headings)

    return find_header(head, accepts)


def read_usagi(file: TextFile, header: Header) -> Iterator[LabelledMention]:
    """A mention for each approved term. Usagi gives a term a row for each of its concepts."""
    headings = list(map(heading, header.cells))
    concept_heading = next(name for name in _CONCEPT_HEADINGS if name in headings)
    for name in ("sourcename", "mappingstatus", concept_heading):
        if headings.count(name) > 1:
            raise McnError(f"line {header.line}: several columns are `{name}`. Rename one.")
    terms: dict[tuple[str, str], dict[str, int]] = {}
    left_out: Counter[str] = Counter()
    for number, cells in read_rows(file.lines(), header):
        row = dict(zip(headings, cells + [""] * len(headings), strict=False))
        if heading(row["mappingstatus"]) != "approved":
            left_out["that are not APPROVED"] += 1
        elif heading(row.get("mappingtype", "")) not in _TERM_MAPPINGS:
            left_out["whose mappingType is not MAPS_TO"] += 1
        elif not row["sourcename"]:
            raise McnError(f"line {number}: has no sourceName.")
        else:
            lines = terms.setdefault((row.get("sourcecode", ""), row["sourcename"]), {})
            lines.setdefault(_concept_id(row[concept_heading], number), number)
    for reason, count in left_out.items():
        log.warning("%s: left out, Usagi rows %s: %s.", file, reason, counted(count, "row"))
    digest = digest_of(*file.lines())
    for (_, name), lines in terms.items():
        ids = tuple(concept_id for concept_id in lines if concept_id != "0") or (CUILESS.id,)
        place = f"line {min(lines.values())}"
        yield LabelledMention(Mention(name), ids, str(file), place, digest=digest)


def _concept_id(cell: str, line: int) -> str:
    concept_id = IdColumn().parse_one(cell.removesuffix(".0"), line)  # even 0.0 is a number here
    if not (concept_id.isascii() and concept_id.isdecimal()):
        raise McnError(f"line {line}: is APPROVED, but its conceptId is not a whole number.")
    return str(int(concept_id))
