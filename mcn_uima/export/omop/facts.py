"""What a row of the mention table says about the patient: whether, when, and which concept."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import groupby
from operator import itemgetter

from mcn_uima.pipeline.policy import Outcome
from mcn_uima.tables.rows import Row, concepts_after
from mcn_uima.text.section_names import ALLERGIES, FAMILY_HISTORY, HISTORIES
from mcn_uima.uima.document import Assertion
from mcn_uima.uima.semantic_types import excludes_disorders, likely_tuis

ABSENCE_FLAGS = ("negated", "uncertain", "conditional", "generic")
"""If any of these is true, the note does not say that the patient has the concept."""

_span = itemgetter("view", "begin", "end")


def assertion_in(row: Row) -> Assertion:
    return Assertion(*(row[name] for name in Assertion._fields)).as_assessed()


def is_present(assertion: Assertion) -> bool | None:
    """Whether the patient has it, by the producer. None if that was not wholly assessed."""
    is_flagged = any(getattr(assertion, name) for name in ABSENCE_FLAGS)
    if is_flagged or (assertion.subject or "patient").lower() != "patient":
        return False
    # A subject shows that the other flags were assessed too. A file may omit those that are false.
    return True if assertion.subject and assertion.negated is False else None


def term_exists(row: Row) -> str | None:
    """NOTE_NLP's `term_exists`: Y, N, or null where the note supports neither."""
    if row["outcome"] in (Outcome.REJECTED, Outcome.NESTED):
        return None
    present, section = is_present(assertion_in(row)), row.get("section")
    if present is False or section == FAMILY_HISTORY:
        return "N"
    if section == ALLERGIES:
        # The patient avoids a drug that is listed there. A finding may be only a reaction to it.
        return "N" if excludes_disorders(likely_tuis(row["mention_class"])) else None
    return "Y" if present else None


def term_temporal(row: Row) -> str | None:
    history = row.get("section") in HISTORIES or assertion_in(row).history
    return None if history is None else "past" if history else "present"


def with_rivals(rows: Iterable[Row]) -> Iterator[Row]:
    """The rows, each with the concepts of all the mentions on its span, which are one tie.

    A mention that has no concept, or that the site has decided, stays as it is.
    """
    for _, group in groupby(rows, itemgetter("document")):
        document = [(row, concepts_after(row).ids) for row in group]
        by_span: dict[object, dict[str, None]] = defaultdict(dict)
        for row, ids in document:
            by_span[_span(row)].update(dict.fromkeys(ids))
        for row, ids in document:
            is_tied = 0 < len(ids) < len(by_span[_span(row)])
            if is_tied and row["outcome"] != Outcome.OVERRIDDEN:
                yield row | {"concepts_after": list(by_span[_span(row)])}
            else:
                yield row
