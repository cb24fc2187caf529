"""The review queue's records: mentions, grouped by text and class and then by the run's answer."""

from operator import attrgetter
from typing import NamedTuple

import msgspec

from mcn_uima.export.report.reading import MentionRow
from mcn_uima.linking import false_hits
from mcn_uima.linking.site_tables import Case
from mcn_uima.pipeline.policy import Outcome
from mcn_uima.uima.document import Assertion

UNCERTAIN = 0.7
"""The probability below which a link is uncertain."""
CONTEXT_LENGTH = 140
"""The characters that an example keeps on each side of its mention, which is about 20 words."""
REASON_WEIGHTS = {
    "false_hit": 4,
    "ambiguous": 4,
    "several": 4,
    "changed": 4,
    "outranked": 1,
    "rejected": 1,
    "narrowed": 1,
    "uncertain": 1,
    "cuiless": 1,
}
"""The reasons to review a mention. Those that suggest a wrong fact in the output count most."""
STATUS_COLUMNS = (*Assertion._fields, "assessed_by", "section")
status_of = attrgetter(*STATUS_COLUMNS)
_OTHER_WEIGHT = 0.1
"""The weight of a mention with no such reason, so a full page still has frequent texts."""
_MAY_HOLD_A_TIE = (
    Outcome.NARROWED,
    Outcome.CHANGED,
    Outcome.KEPT,
    Outcome.SUPERSEDED,
    Outcome.DELETED,
)


class Answer(NamedTuple):
    """What a run did with a mention: the outcome, the model's concept, and the ids that it held."""

    outcome: str
    conflict: str | None
    concept: str | None
    before: tuple[str, ...]
    after: tuple[str, ...]
    found: bool
    reasons: tuple[str, ...]
    """Keys of `REASON_WEIGHTS`."""

    @property
    def lists(self) -> list[str]:
        """The lists that have its mentions. The queue has those with any reason."""
        return [*self.reasons, *["queue"] * bool(self.reasons), *["found"] * self.found]


def answer_of(row: MentionRow) -> Answer:
    """What a run did with a row's mention, and the reasons to review that."""
    outcome, conflict, concept = row.outcome, row.conflict, row.concept_id
    before, after = row.ids()
    applies = {
        "false_hit": conflict in false_hits.KINDS and not concept,
        "several": len(after) > 1 and outcome in _MAY_HOLD_A_TIE,
        "outranked": is_outranked(row),
        outcome: outcome in REASON_WEIGHTS,
        "uncertain": concept and is_uncertain(row),
    }
    reasons = tuple(filter(applies.get, applies))
    return Answer(outcome, conflict, concept, before, after, bool(row.found), reasons)


def is_uncertain(row: MentionRow) -> bool:
    return row.probability is not None and row.probability < UNCERTAIN


def is_outranked(row: MentionRow) -> bool:
    """Whether the mention keeps one concept of the producer's, though the model prefers another."""
    return (
        row.probability is not None
        and row.probability < 0.5  # which spares most rows the work below
        and row.outcome in (Outcome.CONFIRMED, Outcome.NARROWED, Outcome.SUPERSEDED)
        and row.concept_id is not None
        and len(row.ids()[1]) == 1
        and max(row.runners_up().probability, default=0) > row.probability
    )


class Example(msgspec.Struct, gc=False):
    """One mention in its context. The offsets count code points in the whole note."""

    document: str
    note_key: str
    begin: int
    before: str
    text: str
    after: str
    candidates: bytes
    status: tuple[object, ...]
    """As in `Mark`."""


class AnswerGroup(msgspec.Struct, gc=False):
    """An entry's mentions that got one answer."""

    case: Case
    """That of its entry."""
    answer: Answer
    mentions: int = 0
    examples: list[Example] = msgspec.field(default_factory=list)
    """From different documents."""
    last_scores: tuple[float | None, float | None] = (None, None)
    last_candidates: bytes = msgspec.msgpack.encode([])
    """Those of the last mention, which the next shares if it has the same scores."""


class Mark(msgspec.Struct, gc=False):
    """One mention in its note. The offsets count code points."""

    begin: int
    end: int
    group: AnswerGroup
    candidates: bytes
    """Their ids, scores and probabilities in MessagePack, which takes a fifth of the memory."""
    status: tuple[object, ...]
    """Its values of `STATUS_COLUMNS`."""


class Note(NamedTuple):
    """The text of one view of a document, with its mentions."""

    document: str
    view: str | None
    text: str
    key: str
    """See `note_key`."""
    marks: list[Mark]

    def example(self, mark: Mark) -> Example:
        begin, end, text = mark.begin, mark.end, self.text
        before, after = (
            text[max(begin - CONTEXT_LENGTH, 0) : begin],
            text[end : end + CONTEXT_LENGTH],
        )
        context = before, text[begin:end], after
        return Example(self.document, self.key, begin, *context, mark.candidates, mark.status)


class Entry(msgspec.Struct, gc=False, eq=False):
    """All mentions with the same text and class, which one override corrects together.

    They can have several answers, since their contexts and the producer's concepts vary.
    """

    text: str
    mention_class: str | None
    groups: dict[Answer, AnswerGroup] = msgspec.field(default_factory=dict)

    @property
    def mentions(self) -> int:
        return sum(group.mentions for group in self.groups.values())

    def mentions_by_list(self) -> dict[str, int]:
        counts: dict[str, int] = {}
        for answer, group in self.groups.items():
            for name in answer.lists:
                counts[name] = counts.get(name, 0) + group.mentions
        return counts

    def priority(self) -> tuple[bool, float]:
        """Likely false hits come first, and then the entries with the most weighted mentions."""
        is_false_hit, weight = False, 0.0
        for answer, group in self.groups.items():
            is_false_hit |= "false_hit" in answer.reasons
            weights = map(REASON_WEIGHTS.__getitem__, answer.reasons)
            weight += group.mentions * max(weights, default=_OTHER_WEIGHT)
        return is_false_hit, weight
