"""Collects, in one pass over a run, all the counts and examples that the review page may show."""

import hashlib
import logging
from bisect import insort
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from mcn_uima.errors import DocumentError, McnError
from mcn_uima.export.report.notes import Note, Snippet, read_notes, rows_by_document
from mcn_uima.files.permissions import UNRESTRICTED, permissions_of
from mcn_uima.linking.overrides import Case, case_of
from mcn_uima.pipeline.policy import Outcome
from mcn_uima.records import Mention
from mcn_uima.tables.rows import TEXT, Row, concepts_after
from mcn_uima.text import counted

log = logging.getLogger(__name__)

UNCERTAIN = 0.7
"""A link with a lower probability is uncertain."""
LIST_TITLES = {"changed": "Changed", "uncertain": "Uncertain", "cuiless": "CUI-less"}
"""The lists of mentions to review."""

_MAY_BE_TIES = (Outcome.AMBIGUOUS, Outcome.NARROWED, Outcome.CHANGED)
_MAX_SNIPPETS = 3
_MAX_RUNNERS_UP = 6
_HISTOGRAM_BINS = 20
_SAMPLED_NOTES = 20
_FAILURES_BEFORE_GIVING_UP = 20
_DOCUMENTS_PER_LOG_LINE = 2_000


class ReviewAnswer(NamedTuple):
    """What a run did with a mention: the outcome, the model's answer, and what the mention held."""

    outcome: str
    concept: str | None
    before: tuple[str, ...]
    after: tuple[str, ...]


@dataclass(slots=True)
class AnswerExamples:
    """The mentions that got the same answer: their count, a few snippets, and the lowest scores.

    The scores and runners-up are those of the mention with the lowest probability.
    """

    probability: float | None = None
    similarity: float | None = None
    runners_up: tuple[tuple[str, float, float], ...] = ()
    mentions: int = 0
    snippets: tuple[Snippet, ...] = field(default=(), repr=False)

    def add(self, row: Row, note: Note | None) -> None:
        self.mentions += 1
        if self.probability is None or row["probability"] < self.probability:
            self.probability, self.similarity = row["probability"], row["similarity"]
            others = row["runners_up"][:_MAX_RUNNERS_UP]
            self.runners_up = tuple((r["id"], r["similarity"], r["probability"]) for r in others)
        shown = [document for document, *_ in self.snippets]
        if note and len(shown) < _MAX_SNIPPETS and note.document not in shown:
            self.snippets += (note.snippet(row),)


@dataclass(slots=True)
class ReviewEntry:
    """All mentions with the same text and class, which one override would correct together.

    They can have several answers, since notes define abbreviations differently and the producer's
    concepts vary.
    """

    case: Case = field(repr=False)
    text: str = field(repr=False)
    mention_class: str | None
    answers: dict[ReviewAnswer, AnswerExamples] = field(default_factory=dict)

    @classmethod
    def empty(cls, row: Row) -> "ReviewEntry":
        """An entry for the row's text and class, with no mentions yet."""
        mention = Mention(row[TEXT], row["mention_class"])
        return cls(case_of(mention), mention.text, mention.mention_class)

    @property
    def mentions(self) -> int:
        return sum(examples.mentions for examples in self.answers.values())

    def add(self, row: Row, note: Note | None = None) -> None:
        before, after = sorted(row["concepts_before"]), sorted(concepts_after(row).ids)
        answer = ReviewAnswer(row["outcome"], row["concept_id"], tuple(before), tuple(after))
        self.answers.setdefault(answer, AnswerExamples()).add(row, note)


def _review_lists(row: Row) -> Iterator[str]:
    """The names of the lists that a mention belongs in."""
    if row["outcome"] in (Outcome.CHANGED, Outcome.NARROWED):
        yield "changed"
    is_tie = row["outcome"] in _MAY_BE_TIES and not row["concept_id"]
    if is_tie or (row["concept_id"] and row["probability"] < UNCERTAIN):
        yield "uncertain"
    if row["outcome"] == Outcome.CUILESS:
        yield "cuiless"


class RunStats:
    """The counts, review lists and sample of notes for one run."""

    def __init__(self) -> None:
        self.documents = 0
        self.failed: list[str] = []
        self.failed_mentions = 0
        self.models: set[str] = set()
        self.classes: dict[str | None, Counter[str]] = defaultdict(Counter)
        self.probabilities = {"concept": [0] * _HISTOGRAM_BINS, "cuiless": [0] * _HISTOGRAM_BINS}
        self.concepts: Counter[str] = Counter()
        self.names: dict[str, str] = {}
        self.cases: Counter[Case] = Counter()
        self.lists: dict[str, dict[Case, ReviewEntry]] = {name: {} for name in LIST_TITLES}
        self.notes = 0
        self.sample: list[Note] = []
        self.permissions = UNRESTRICTED
        """Who can read all of the documents."""

    @property
    def outcomes(self) -> Counter[str]:
        return sum(self.classes.values(), Counter[str]())

    def count_row(self, row: Row) -> None:
        """Add a row to the totals, which do not need its document."""
        self.models.add(row["model_id"])
        self.classes[row["mention_class"]][row["outcome"]] += 1
        if concept := row["concept_id"]:
            self.concepts[concept] += 1
            self.names[concept] = row["name"]
        self.names.update((other["id"], other["name"]) for other in row["runners_up"])
        if row["probability"] is not None and row["outcome"] != Outcome.OVERRIDDEN:
            bins = self.probabilities["cuiless" if row["outcome"] == Outcome.CUILESS else "concept"]
            bins[min(int(row["probability"] * _HISTOGRAM_BINS), _HISTOGRAM_BINS - 1)] += 1

    def add_note(self, note: Note) -> None:
        """Add a note's mentions to the review lists, and the note to the sample."""
        for row in note.rows:
            entry = ReviewEntry.empty(row)
            self.cases[entry.case] += 1
            for name in _review_lists(row):
                entries = self.lists[name]
                if entry.case not in entries:
                    entries[entry.case] = ReviewEntry.empty(row)
                entries[entry.case].add(row, note)
        self.notes += 1
        insort(self.sample, note, key=_sampling_key)
        del self.sample[_SAMPLED_NOTES:]


def collect_stats(tables: Sequence[Path], folder: Path) -> RunStats:
    """Read the tables, and their documents from `folder`. A failed document is only counted."""
    stats = RunStats()
    for document, rows in rows_by_document(tables):
        stats.documents += 1
        stats.permissions &= permissions_of(folder / document, folders=document.count("/") + 1)
        for row in rows:
            stats.count_row(row)
        try:
            for note in read_notes(folder, document, rows):
                stats.add_note(note)
        except DocumentError as error:
            log.error("%s: %s", folder / document, error)
            stats.failed.append(document)
            stats.failed_mentions += len(rows)
        if len(stats.failed) == stats.documents == _FAILURES_BEFORE_GIVING_UP:
            break
        if stats.documents % _DOCUMENTS_PER_LOG_LINE == 0:
            log.info("Read %s.", counted(stats.documents, "document"))
    if not stats.documents:
        raise McnError(f"{', '.join(map(str, tables))}: has no mention to report on.")
    if len(stats.failed) == stats.documents:
        raise McnError(
            f"{folder}: does not have the table's documents. Pass --documents the output folder "
            "of the run that wrote the table."
        )
    return stats


def _sampling_key(note: Note) -> bytes:
    """A hash of the note's name, so that the sample is random but independent of table order."""
    return hashlib.sha256(ascii((note.document, note.view)).encode()).digest()
