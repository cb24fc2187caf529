"""Collects what the review page shows of a run: its counts, entries and samples."""

import hashlib
import logging
from collections import Counter, defaultdict
from collections.abc import Sequence
from operator import attrgetter
from pathlib import Path

import msgspec

from mcn_uima.errors import DocumentError, McnError
from mcn_uima.export.report.entries import (
    AnswerGroup,
    Entry,
    Mark,
    Note,
    answer_of,
    is_outranked,
    is_uncertain,
    status_of,
)
from mcn_uima.export.report.reading import (
    MentionRow,
    ProducerConcept,
    View,
    read_documents,
    rows_by_document,
)
from mcn_uima.export.report.samples import MentionSample, NoteSample
from mcn_uima.files.permissions import UNRESTRICTED, permissions_of
from mcn_uima.linking.site_tables import Case, case_of, note_key
from mcn_uima.messages import counted
from mcn_uima.pipeline.policy import Outcome
from mcn_uima.records import Mention
from mcn_uima.text import squeeze

log = logging.getLogger(__name__)

HISTOGRAM_BINS = 20
_EXAMPLES = 3
_FAILURES_BEFORE_GIVING_UP = 20
_DOCUMENTS_PER_LOG_LINE = 2_000
_answer_columns = attrgetter(
    *("mention_class", "outcome", "conflict", "found"),
    *("concept_id", "concepts_before", "concepts_after"),
)
Ids = tuple[str, ...]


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
        self.producer_concepts: dict[str, set[ProducerConcept]] = defaultdict(set)
        self.found = self.changed_mentions = 0
        self.spans: Counter[tuple[Ids, Ids]] = Counter()
        """By the ids that the span's mentions held before the run and after it."""
        self.entries: dict[Case, Entry] = {}
        self.notes, self.sample = NoteSample(), MentionSample()
        self.note_copies: Counter[str] = Counter()
        """How many notes have each `note_key`."""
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
        self.found += sum(bool(row.found) for row in rows)
        spans: dict[tuple[object, ...], tuple[Ids, Ids]] = {}
        for row in rows:
            if row.outcome != Outcome.FAULTY:
                before, after = row.ids()
                self.changed_mentions += before != after
                earlier = spans.get(span := (row.view, row.begin, row.end), ((), ()))
                spans[span] = earlier[0] + before, earlier[1] + after
        self.spans.update(spans.values())

    def add_view(self, document: str, view: View, rows: Sequence[MentionRow]) -> None:
        """Add the view's mentions to their entries, and offer it and them to the samples."""
        note = Note(document, view.name, view.text, note_key(view.text), [])
        for index, begin, end in view.mentions:
            row = rows[index]
            group = self._group(row, view.text[begin:end])
            group.mentions += 1
            if (scores := (row.probability, row.similarity)) != group.last_scores:
                group.last_scores, group.last_candidates = scores, self._candidates(row)
            note.marks.append(
                mark := Mark(begin, end, group, group.last_candidates, status_of(row))
            )
            examples = group.examples
            if not examples or (len(examples) < _EXAMPLES and examples[-1].document != document):
                examples.append(note.example(mark))
            self.sample.add(note, mark)
        self.notes_hash.update(note.key.encode())
        self.note_copies[note.key] += 1
        self.notes.add(note)

    def _group(self, row: MentionRow, text: str) -> AnswerGroup:
        values = text, is_uncertain(row), is_outranked(row), *_answer_columns(row)
        if (group := self._groups.get(values)) is None:
            case, answer = case_of(Mention(text, row.mention_class)), answer_of(row)
            entry = self.entries.setdefault(case, Entry(squeeze(text), row.mention_class))
            group = entry.groups.setdefault(answer, AnswerGroup(case, answer))
            self._groups[values] = group
            if row.concept_id:
                self.model_names[row.concept_id] = row.name
        return group

    def _candidates(self, row: MentionRow) -> bytes:
        """The id, score and probability of each concept that the model ranked, the best first."""
        others = row.runners_up()
        self.model_names.update(zip(others.id, others.name, strict=True))
        candidates = list(zip(others.id, others.similarity, others.probability, strict=True))
        # A tie's scores are not those of its concept, which is the broadest and not the best.
        if row.concept_id and row.concept_id not in others.id and len(row.ids()[1]) == 1:
            candidates.insert(0, (row.concept_id, row.similarity or 0, row.probability or 0))
        return msgspec.msgpack.encode(sorted(candidates, key=lambda each: -each[2]))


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
            for concept in reading.concepts:
                stats.producer_concepts[concept.id].add(concept)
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
