"""Each mention's section and assertion: the producer's, and ours where the producer has none."""

from collections.abc import Sequence
from typing import NamedTuple

from mcn_uima.finding.assertions import assess
from mcn_uima.uima.document import (
    FINDER,
    Assertion,
    Document,
    MentionAnnotation,
    sections_of,
)

PRODUCER, BOTH = "producer", "both"


class Assessment(NamedTuple):
    """What a note says of a mention, as the last fields of a `Result`."""

    assertion: Assertion
    assessed_by: str | None
    section: str | None


def with_assertions(
    document: Document, new: Sequence[MentionAnnotation]
) -> list[MentionAnnotation]:
    """Mentions that are about to be added to a document, each with its assertion."""
    sections = list(sections_of(document, [*new, *document.mentions]))[: len(new)]
    assertions = assess([each.mention for each in new], sections)
    return [each._replace(assertion=a) for each, a in zip(new, assertions, strict=True)]


def assessments_of(document: Document) -> list[Assessment]:
    """The assessment of each of a document's mentions. This changes nothing in the document."""
    mentions = document.mentions
    sections = list(sections_of(document, mentions))
    # A subject shows that the whole assertion was assessed.
    open_ = [i for i, each in enumerate(mentions) if not (each.assertion.subject or each.fault)]
    ours = assess([mentions[i].mention for i in open_], [sections[i] for i in open_])
    by_index = dict(zip(open_, ours, strict=True))
    return [
        Assessment(*_completed(each, by_index.get(index, Assertion())), section)
        for index, (each, section) in enumerate(zip(mentions, sections, strict=True))
    ]


def _completed(annotation: MentionAnnotation, ours: Assertion) -> tuple[Assertion, str | None]:
    """The mention's assertion with our values in its gaps, and who assessed it."""
    stored, nothing = annotation.assertion, Assertion()
    whole = Assertion._make(b if a is None else a for a, b in zip(stored, ours, strict=True))
    if whole == nothing:
        return whole, None
    if annotation.found or stored == nothing:
        return whole, FINDER
    return whole, PRODUCER if whole == stored else BOTH
