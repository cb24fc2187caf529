"""The review queue: a run's mentions grouped by text and class, with counts and sample notes."""

import hashlib
import heapq
import logging
from collections import Counter, defaultdict
from collections.abc import Sequence
from operator import attrgetter
from pathlib import Path
from typing import NamedTuple

import msgspec

from mcn_uima.errors import DocumentError, McnError
from mcn_uima.export.report.reading import (
    MentionRow,
    View,
    read_documents,
    rows_by_document,
    split_ids,
)
from mcn_uima.files.permissions import UNRESTRICTED, permissions_of
from mcn_uima.linking import false_hits
from mcn_uima.linking.site_tables import Case, case_of, note_key
from mcn_uima.messages import counted
from mcn_uima.pipeline.policy import Outcome
from mcn_uima.records import Mention
from mcn_uima.tables.mention_table import implied_concepts_after
from mcn_uima.text import squeeze
from mcn_uima.text.terms import text_hash

log = logging.getLogger(__name__)

UNCERTAIN = 0.7
"""The probability below which a link is uncertain."""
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
"""The weight of a mention with no such reason, so a full page still has frequent texts."""
_MAY_HOLD_A_TIE = (
    Outcome.NARROWED,
    Outcome.CHANGED,
    Outcome.KEPT,
    Outcome.SUPERSEDED,
    Outcome.DELETED,
)
_MAX_SIZE = 24_000_000
"""The most characters in the sample: more than a page has room for, even when compressed."""
_MAX_NOTE_SIZE = 2_000_000
_MARK_SIZE = 30
HISTOGRAM_BINS = 20
_EXAMPLES = 3
_FAILURES_BEFORE_GIVING_UP = 20
_DOCUMENTS_PER_LOG_LINE = 2_000
_answer_columns = attrgetter(
    "mention_class", "outcome", "conflict", "concept_id", "concepts_before", "concepts_after"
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


class RunStats:
    """The counts, entries and notes of one run."""

    def __init__(self) -> None:
        self.documents = 0
        self.failed: list[str] = []
        self.failed_mentions = 0
        self.models: set[str] = set()
        self.classes_and_outcomes: Counter[tuple[str | None, str]] = Counter()
        self.probability_bins: Counter[tuple[str, int]] = Counter()
        """By outcome and the number of the bin."""
        self.concepts: Counter[str] = Counter()
        """How many mentions the model linked to each concept."""
        self.model_names: dict[str, str | None] = {}
        """The names of the table's answers and runners-up. Only the model's concepts have one."""
        self.producer_names: dict[str, str] = {}
        self.producer_codes: dict[str, set[str]] = defaultdict(set)
        self.entries: dict[Case, Entry] = {}
        self.sample = NoteSample()
        self.notes_hash = hashlib.sha256()
        self.permissions = UNRESTRICTED
        """Who can read all of the documents."""
        self._groups: dict[tuple[object, ...], AnswerGroup] = {}
        """By the values of a row that determine its group, which saves computing most of them."""

    @property
    def outcomes(self) -> Counter[str]:
        outcomes: Counter[str] = Counter()
        for (_, outcome), count in self.classes_and_outcomes.items():
            outcomes[outcome] += count
        return outcomes

    def count_rows(self, rows: Sequence[MentionRow]) -> None:
        """Add rows to the totals, which do not need their document."""
        self.models.update([row.model_id for row in rows])
        self.classes_and_outcomes.update([(row.mention_class, row.outcome) for row in rows])
        self.concepts.update([row.concept_id for row in rows if row.concept_id])
        self.probability_bins.update(
            (row.outcome, min(int(row.probability * HISTOGRAM_BINS), HISTOGRAM_BINS - 1))
            for row in rows
            if row.probability is not None
        )

    def add_view(self, document: str, view: View, rows: Sequence[MentionRow]) -> None:
        """Add the view's mentions to their entries, and its text to the sample."""
        text = view.text
        note = Note(document, view.name, text, note_key(text), [])
        for index, begin, end in view.mentions:
            row = rows[index]
            group = self._group(row, covered := text[begin:end])
            group.mentions += 1
            if (row.probability or 0) < (group.probability or 0):
                group.probability, group.similarity = row.probability, row.similarity
                group.runners_up = self._runners_up(row)
            examples = group.examples
            if not examples or (len(examples) < _EXAMPLES and examples[-1].document != document):
                before = text[max(begin - CONTEXT_LENGTH, 0) : begin]
                after = text[end : end + CONTEXT_LENGTH]
                examples.append(Example(document, note.key, begin, before, covered, after))
            note.marks.append((begin, end, group))
        self.notes_hash.update(note.key.encode())
        self.sample.add(note)

    def _group(self, row: MentionRow, text: str) -> AnswerGroup:
        values = text, _is_uncertain(row), *_answer_columns(row)
        if (group := self._groups.get(values)) is None:
            case, answer = case_of(Mention(text, row.mention_class)), _answer_of(row)
            entry = self.entries.setdefault(case, Entry(squeeze(text), row.mention_class))
            new = AnswerGroup(case, answer, row.probability, row.similarity, self._runners_up(row))
            group = self._groups[values] = entry.groups.setdefault(answer, new)
            if row.concept_id:
                self.model_names[row.concept_id] = row.name
        return group

    def _runners_up(self, row: MentionRow) -> bytes:
        others = row.runners_up()
        self.model_names.update(zip(others.id, others.name, strict=True))
        return msgspec.msgpack.encode((others.id, others.similarity, others.probability))


def collect_stats(tables: Sequence[Path], folder: Path) -> RunStats:
    """Read the tables, and their documents from `folder`. A failed document is only counted."""
    stats = RunStats()
    for (document, rows), reading in read_documents(folder, rows_by_document(tables)):
        stats.documents += 1
        stats.permissions &= permissions_of(folder / document, folders=document.count("/") + 1)
        stats.count_rows(rows)
        if isinstance(reading, DocumentError):
            log.error("%s: %s", folder / document, reading)
            stats.failed.append(document)
            stats.failed_mentions += len(rows)
        else:
            stats.producer_names.update(reading.concept_names)
            for cui, codes in reading.concept_codes.items():
                stats.producer_codes[cui] |= codes
            for view in reading.views:
                stats.add_view(document, view, rows)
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


def _answer_of(row: MentionRow) -> Answer:
    """What a run did with a row's mention, and the reasons to review that."""
    outcome, conflict, concept = row.outcome, row.conflict, row.concept_id
    before, after = split_ids(row.concepts_before), split_ids(row.concepts_after or "")
    if row.concepts_after is None:
        after = implied_concepts_after(outcome, concept, before)

    applies = {
        "false_hit": conflict in false_hits.KINDS and not concept,
        "tie": outcome == Outcome.AMBIGUOUS or (len(after) > 1 and outcome in _MAY_HOLD_A_TIE),
        outcome: outcome in REASON_WEIGHTS,
        "uncertain": concept and _is_uncertain(row),
    }
    reasons = tuple(filter(applies.get, applies))
    return Answer(outcome, conflict, concept, tuple(sorted(before)), tuple(sorted(after)), reasons)


def _is_uncertain(row: MentionRow) -> bool:
    return row.probability is not None and row.probability < UNCERTAIN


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


class Note(NamedTuple):
    """The text of one view of a document, with its mentions."""

    document: str
    view: str | None
    text: str
    key: str
    """See `note_key`."""
    marks: list[tuple[int, int, AnswerGroup]]
    """Each mention's offsets in code points, and its group."""

    @property
    def size(self) -> int:
        return len(self.text) + _MARK_SIZE * len(self.marks)


class NoteSample:
    """Keeps notes in the order of a hash of their names, for as long as there is room."""

    def __init__(self) -> None:
        self.total = 0
        """The number of notes that were offered."""
        self._size = 0
        self._heap: list[tuple[int, int, Note]] = []

    def add(self, note: Note) -> None:
        self.total += 1
        if note.size <= _MAX_NOTE_SIZE:
            rank = text_hash(ascii((note.document, note.view)))
            heapq.heappush(self._heap, (rank, self.total, note))
            self._size += note.size
        while self._size > _MAX_SIZE:
            self._size -= heapq.heappop(self._heap)[-1].size

    def notes(self) -> list[Note]:
        return [note for *_, note in sorted(self._heap, reverse=True)]
