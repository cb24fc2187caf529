"""The entries of the review queue: mentions grouped by text and class, and their order."""

from typing import NamedTuple

import msgspec

from mcn_uima.export.report.rows import MentionRow, split_ids
from mcn_uima.linking import false_hits
from mcn_uima.linking.overrides import Case
from mcn_uima.pipeline.policy import Outcome
from mcn_uima.runs.output_reader import implied_concepts_after

UNCERTAIN = 0.7
"""A link with a lower probability is uncertain."""
CONTEXT_LENGTH = 140
"""The characters that an example keeps on each side of its mention, which is about 20 words."""

REASON_WEIGHTS = {
    "false_hit": 4,
    "tie": 4,
    "changed": 4,
    "rejected": 1,
    "narrowed": 1,
    "uncertain": 1,
    "cuiless": 1,
}
"""The reasons to review a mention. Those that suggest a wrong fact in the output count most."""

_OTHER_WEIGHT = 0.1
"""For a mention with no such reason, so that a page with limited room still has frequent texts."""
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
    reasons: tuple[str, ...]
    """Keys of `REASON_WEIGHTS`."""


def answer_of(row: MentionRow) -> Answer:
    outcome, conflict, concept = row.outcome, row.conflict, row.concept_id
    before, after = split_ids(row.concepts_before), split_ids(row.concepts_after or "")
    if row.concepts_after is None:
        after = implied_concepts_after(outcome, concept, before)

    applies = {
        "false_hit": conflict in false_hits.KINDS and not concept,
        "tie": outcome == Outcome.AMBIGUOUS or (len(after) > 1 and outcome in _MAY_HOLD_A_TIE),
        outcome: outcome in REASON_WEIGHTS,
        "uncertain": concept and is_uncertain(row),
    }
    reasons = tuple(filter(applies.get, applies))
    return Answer(outcome, conflict, concept, tuple(sorted(before)), tuple(sorted(after)), reasons)


def is_uncertain(row: MentionRow) -> bool:
    return row.probability is not None and row.probability < UNCERTAIN


class Example(msgspec.Struct, gc=False):
    """One mention in its context. The offsets count code points in the whole note."""

    document: str
    note_key: str
    begin: int
    before: str
    text: str
    after: str


class AnswerGroup(msgspec.Struct, gc=False):
    """An entry's mentions that got one answer. The scores are those of the least certain one."""

    case: Case
    """That of its entry."""
    answer: Answer
    probability: float | None
    similarity: float | None
    runners_up: bytes
    """Their ids, scores and probabilities in MessagePack, which takes a fifth of the memory."""
    mentions: int = 0
    examples: list[Example] = msgspec.field(default_factory=list)
    """From different documents."""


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

    def mentions_by_reason(self) -> dict[str, int]:
        """How many of its mentions have each reason to be reviewed, and under "queue", any."""
        counts: dict[str, int] = {}
        for answer, group in self.groups.items():
            for reason in (*answer.reasons, "queue") if answer.reasons else ():
                counts[reason] = counts.get(reason, 0) + group.mentions
        return counts

    def priority(self) -> tuple[bool, float]:
        """Likely false hits come first, and then the entries with the most weighted mentions."""
        is_false_hit, weight = False, 0.0
        for answer, group in self.groups.items():
            is_false_hit |= "false_hit" in answer.reasons
            weights = map(REASON_WEIGHTS.__getitem__, answer.reasons)
            weight += group.mentions * max(weights, default=_OTHER_WEIGHT)
        return is_false_hit, weight
