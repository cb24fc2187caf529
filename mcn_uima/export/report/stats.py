"""Collects, in one pass over a run, all the counts and examples that the review page may show."""

import hashlib
import logging
from collections import Counter, defaultdict
from collections.abc import Sequence
from operator import attrgetter
from pathlib import Path

import msgspec

from mcn_uima.errors import DocumentError, McnError
from mcn_uima.export.report.entries import (
    CONTEXT_LENGTH,
    AnswerGroup,
    Entry,
    Example,
    answer_of,
    is_uncertain,
)
from mcn_uima.export.report.notes import View
from mcn_uima.export.report.reading import read_documents
from mcn_uima.export.report.rows import MentionRow, rows_by_document
from mcn_uima.export.report.sample import Note, NoteSample
from mcn_uima.files.permissions import UNRESTRICTED, permissions_of
from mcn_uima.linking.overrides import Case, case_of, note_key
from mcn_uima.records import Mention
from mcn_uima.text import counted, squeeze

log = logging.getLogger(__name__)

HISTOGRAM_BINS = 20

_EXAMPLES = 3
_FAILURES_BEFORE_GIVING_UP = 20
_DOCUMENTS_PER_LOG_LINE = 2_000

_answer_columns = attrgetter(
    "mention_class", "outcome", "conflict", "concept_id", "concepts_before", "concepts_after"
)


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
        values = text, is_uncertain(row), *_answer_columns(row)
        if (group := self._groups.get(values)) is None:
            case, answer = case_of(Mention(text, row.mention_class)), answer_of(row)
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
