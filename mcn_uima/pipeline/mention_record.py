"""The record of one mention, from which a row of the mention table is made. It holds no text."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from mcn_uima.pipeline.policy import Result, matching_id
from mcn_uima.uima.document import MentionAnnotation


class MentionRecord(NamedTuple):
    """A mention and its link, in ids and numbers. Resume state stores the fields in this order."""

    mention_id: str
    mention_class: str | None
    view: str | None
    begin: int | None
    end: int | None
    assertion: Sequence[Any]
    """The fields of an `Assertion`."""
    before: Sequence[Sequence[str]]
    """The id, TUI, coding scheme and code of each concept that it had."""
    outcome: str
    fault: str | None
    concept: str | None = None
    written: str | None = None
    """That concept's id in the document, which may be an alternate one."""
    similarity: float | None = None
    probability: float | None = None
    runners_up: Sequence[tuple[str, float, float]] = ()
    truncated: bool = False


def make_record(annotation: MentionAnnotation, result: Result) -> MentionRecord:
    existing = annotation.existing if annotation.producers is None else annotation.producers
    fields = (
        annotation.id,
        annotation.mention.mention_class,
        annotation.view,
        annotation.begin,
        annotation.end,
        annotation.assertion,
        [(each.id, each.tui, each.scheme, each.code) for each in existing],
        str(result.outcome),
        result.fault,
    )
    if not (link := result.link):
        return MentionRecord(*fields)
    id_ = written_id = link.concept.id if link.concept else None
    if link.concept and link.concept.alternate_ids:
        written_id = matching_id(annotation, link.concept) or id_
    runners_up = [
        (each.concept.id, _rounded(each.similarity), _rounded(each.probability))
        for each in link.candidates
        if each.concept.id != id_
    ]
    scores = _rounded(link.similarity), _rounded(link.probability)
    return MentionRecord(*fields, id_, written_id, *scores, runners_up, link.truncated)


def _rounded(score: float) -> float:
    """Round to six decimals, several times as fast as `round(score, 6)`."""
    return round(score * 1e6) / 1e6
