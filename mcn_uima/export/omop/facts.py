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
_CAUTION = {"N": 0, "Y": 1, None: 2}
"""Of two mentions of one fact, a denial wins, and then one that was assessed."""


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
    present, section = is_present(assertion_in(row)), row.get("section")
    if present is False or section == FAMILY_HISTORY:
        return "N"
    if section == ALLERGIES:
        # The patient avoids a drug that is listed there. A finding may be only a reaction to it.
        return "N" if excludes_disorders(likely_tuis(row["mention_class"])) else None
    return "Y" if present and concepts_after(row).ids else None


def term_temporal(row: Row) -> str | None:
    history = row.get("section") in HISTORIES or assertion_in(row).history
    return None if history is None else "past" if history else "present"


def by_span(rows: Iterable[Row]) -> Iterator[tuple[Row, bool]]:
    """Each row, and whether another row already states its fact.

    The mentions of one span state one fact at most. If they have the same concept, the most
    cautious of them stands for all. Otherwise each has the concepts of all, as one tie, unless it
    has none or the site has decided it.
    """
    for _, group in groupby(rows, itemgetter("document")):
        document, spans = list(group), defaultdict(list)
        for row in document:
            if concepts_after(row).ids and row["outcome"] != Outcome.FAULTY:
                spans[_span(row)].append(row)
        for row in document:
            own, rivals = concepts_after(row).ids, spans.get(_span(row), [])
            if not (own and len(rivals) > 1):
                yield row, False
                continue
            ids = list(dict.fromkeys(id_ for each in rivals for id_ in concepts_after(each).ids))
            if len(ids) == 1:
                yield row, row is not min(rivals, key=lambda each: _CAUTION[term_exists(each)])
            elif row["outcome"] == Outcome.OVERRIDDEN:
                yield row, False
            else:
                yield row | {"concepts_after": ids}, False
