"""Mentions, grouped as the table of overrides tells them apart."""

from dataclasses import dataclass, field
from typing import NamedTuple

from mcn_uima.export.report.notes import Note, Snippet
from mcn_uima.linking.site_tables import Case, case_of
from mcn_uima.pipeline.policy import Outcome
from mcn_uima.records import Mention
from mcn_uima.tables.rows import TEXT, Row

UNCERTAIN = 0.7
"""A link with a lower probability is uncertain."""
LISTS = ("changed", "uncertain", "cuiless")

_SNIPPETS, _RUNNERS_UP = 3, 6


class ReviewAnswer(NamedTuple):
    outcome: str
    concept: str | None
    before: tuple[str, ...]


@dataclass(slots=True)
class AnswerExamples:
    """Of the mentions that got one answer. The scores are those of the least probable."""

    probability: float | None = None
    similarity: float | None = None
    runners_up: tuple[tuple[str, float, float], ...] = ()
    mentions: int = 0
    snippets: tuple[Snippet, ...] = field(default=(), repr=False)

    def add(self, row: Row, note: Note | None) -> None:
        self.mentions += 1
        if self.probability is None or row["probability"] < self.probability:
            self.probability, self.similarity = row["probability"], row["similarity"]
            others = row["runners_up"][:_RUNNERS_UP]
            self.runners_up = tuple((r["id"], r["similarity"], r["probability"]) for r in others)
        shown = [document for document, *_ in self.snippets]
        if note and len(shown) < _SNIPPETS and note.document not in shown:
            self.snippets += (note.snippet(row),)


@dataclass(slots=True)
class ReviewEntry:
    """One text in one class. Its answers differ where a note defines it, or the producer's do."""

    case: Case = field(repr=False)
    text: str = field(repr=False)
    mention_class: str | None
    answers: dict[ReviewAnswer, AnswerExamples] = field(default_factory=dict)

    @property
    def mentions(self) -> int:
        return sum(examples.mentions for examples in self.answers.values())

    def add(self, row: Row, note: Note | None = None) -> None:
        answer = ReviewAnswer(
            row["outcome"], row["concept_id"], tuple(sorted(row["concepts_before"]))
        )
        self.answers.setdefault(answer, AnswerExamples()).add(row, note)


def entry_for(row: Row) -> ReviewEntry:
    """An empty one."""
    mention = Mention(row[TEXT], row["mention_class"])
    return ReviewEntry(case_of(mention), mention.text, mention.mention_class)


def lists_of(row: Row) -> list[str]:
    outcome = row["outcome"]
    uncertain = row["concept_id"] and row["probability"] < UNCERTAIN
    belongs = (outcome == Outcome.CHANGED, uncertain, outcome == Outcome.CUILESS)
    return [name for name, holds in zip(LISTS, belongs, strict=True) if holds]
