"""Selects the data of the review page, within a size limit of 10 MB for the whole file."""

import hashlib
from collections.abc import Iterator, Sequence
from typing import Any

import msgspec

from mcn_uima.corpora.overrides import OverrideRow
from mcn_uima.corpora.table import OVERRIDE_HEADINGS
from mcn_uima.export.report.concepts import PageConcepts
from mcn_uima.export.report.entries import CONTEXT_LENGTH, UNCERTAIN, Answer, AnswerGroup, Entry
from mcn_uima.export.report.overview import clip, overview
from mcn_uima.export.report.packing import PackedLines
from mcn_uima.export.report.sample import Note
from mcn_uima.export.report.stats import RunStats
from mcn_uima.linking.model import Model
from mcn_uima.linking.overrides import Case
from mcn_uima.pipeline.policy import Outcome
from mcn_uima.text import counted

Data = dict[str, Any]

_PACKED_BYTES = 7_300_000
"""Base64 makes 9.73 MB of them. The overview and the page's code have the rest."""
_QUEUE_SHARE = 0.6
"""Of the room that the vocabulary leaves, the share that entries get before any note does."""
_MAX_QUEUE = 15_000
_MAX_ANSWERS = 50
_ANSWERS_WITH_EXAMPLES = 4
_MAX_RUNNERS_UP = 6
_MAX_NOTES_SKIPPED = 20
_MAX_FAILURES_NAMED = 5


def page_data(stats: RunStats, model: Model | None, overrides: Sequence[OverrideRow]) -> Data:
    """All that the page holds. `overrides` are earlier decisions, which it starts with."""
    concepts = PageConcepts(stats, model.concepts if model else None)
    search_scope, vocabulary = concepts.vocabulary()
    decisions = list(map(_decision, overrides))
    selection = _Selection(stats.entries, concepts)
    selection.lines.add({"decisions": decisions})
    limit = _PACKED_BYTES - len(vocabulary)
    queue = sorted(stats.entries.values(), key=Entry.priority, reverse=True)[:_MAX_QUEUE]
    for entry in queue:
        if not selection.add_entry(entry, limit * _QUEUE_SHARE):
            break
    selection.add_notes(stats.sample.notes(), limit)
    # The key under which the browser keeps decisions. Nobody can derive it without the notes.
    identity = [stats.notes_hash.hexdigest(), sorted(map(str, stats.models)), decisions]
    return {
        "overview": overview(stats, concepts, model),
        "left_out": list(_left_out(stats, selection)),
        "uncertain": UNCERTAIN,
        "context_length": CONTEXT_LENGTH,
        "headings": OVERRIDE_HEADINGS,
        "secret": hashlib.sha256(msgspec.json.encode(identity)).hexdigest(),
        "search_scope": search_scope,
        "vocabulary": vocabulary.to_base64(),
        "run": selection.lines.to_base64(),
    }


class _Selection:
    """The entries and notes that fit on the page.

    Each line has an entry or a note, with the entries and concepts that no earlier line has.
    """

    def __init__(self, entries: dict[Case, Entry], concepts: PageConcepts) -> None:
        self.lines, self.notes = PackedLines(), 0
        self.entry_numbers: dict[Entry, int] = {}
        self._entries, self._concepts, self._described = entries, concepts, set[str]()

    def add_entry(self, entry: Entry, limit: float) -> bool:
        return self._add({entry: len(self.entry_numbers)}, {}, limit)

    def add_notes(self, notes: Sequence[Note], limit: float) -> None:
        for offered, note in enumerate(notes, 1):
            self.notes += self._add_note(note, limit)
            if offered - self.notes > _MAX_NOTES_SKIPPED:
                break

    def _add_note(self, note: Note, limit: float) -> bool:
        numbers, new_numbers, marks = self.entry_numbers, dict[Entry, int](), []
        for begin, end, group in sorted(note.marks, key=lambda mark: (mark[0], -mark[1])):
            entry, answer = self._entries[group.case], group.answer
            if (number := numbers.get(entry)) is None:
                number = new_numbers.setdefault(entry, len(numbers) + len(new_numbers))
            if answer in (answers := _ordered_answers(entry)):
                marks.append((begin, end, number, answers.index(answer)))
        fields = note._asdict() | {"marks": marks, "mentions": len(note.marks)}
        return self._add(new_numbers, {"note": fields}, limit)

    def _add(self, new_numbers: dict[Entry, int], line: Data, limit: float) -> bool:
        entries = list(map(_entry, new_numbers))
        ids = (id_ for entry in entries for answer in entry["answers"] for id_ in _ids(answer))
        new_ids = dict.fromkeys(id_ for id_ in ids if id_ not in self._described)
        concepts = [self._concepts.describe(id_) | {"id": id_} for id_ in new_ids]
        if fits := self.lines.add(line | {"entries": entries, "concepts": concepts}, limit):
            self.entry_numbers |= new_numbers
            self._described.update(new_ids)
        return fits


def _ordered_answers(entry: Entry) -> list[Answer]:
    """Likely false hits, then other answers to review, then the rest, each by their mentions."""

    def rank(answer: Answer) -> tuple[bool, bool, int]:
        return "false_hit" in answer.reasons, bool(answer.reasons), entry.groups[answer].mentions

    return sorted(entry.groups, key=rank, reverse=True)[:_MAX_ANSWERS]


def _entry(entry: Entry) -> Data:
    return {
        "text": entry.text,
        "class": entry.mention_class,
        "mentions": entry.mentions,
        "lists": entry.mentions_by_reason(),
        "priority": entry.priority(),
        "answers": [
            _answer(answer, entry.groups[answer], with_examples=rank < _ANSWERS_WITH_EXAMPLES)
            for rank, answer in enumerate(_ordered_answers(entry))
        ],
    }


def _answer(answer: Answer, group: AnswerGroup, *, with_examples: bool) -> Data:
    runners_up = list(zip(*msgspec.msgpack.decode(group.runners_up), strict=True))
    return answer._asdict() | {
        "mentions": group.mentions,
        "similarity": _rounded(group.similarity),
        "probability": _rounded(group.probability),
        "runners_up": [
            (id_, *map(_rounded, scores)) for id_, *scores in runners_up[:_MAX_RUNNERS_UP]
        ],
        "examples": group.examples if with_examples else [],
    }


def _ids(answer: Data) -> list[str]:
    runners_up = (id_ for id_, *_ in answer["runners_up"])
    return [*filter(None, [answer["concept"]]), *answer["before"], *answer["after"], *runners_up]


def _rounded(score: float | None) -> float | None:
    return score and round(score * 100) / 100


def _decision(override: OverrideRow) -> dict[str, str]:
    """The cells of an earlier decision, as the page would read them from its file."""
    cells = override.row.cells | {"id": override.answer}
    if override.concept:
        cells |= {"concept name": override.concept.name, "unchecked": ""}
    return cells


def _left_out(stats: RunStats, selection: _Selection) -> Iterator[str]:
    if omitted := [
        entry for entry in stats.entries.values() if entry not in selection.entry_numbers
    ]:
        yield (
            f"Texts: {len(omitted):,} rare ones of the {len(stats.entries):,}, with "
            f"{counted(sum(entry.mentions for entry in omitted), 'mention')}."
        )
    if selection.notes < stats.sample.total:
        yield f"Notes: all but a sample of {selection.notes:,} of the {stats.sample.total:,}."
    if faulty := stats.outcomes[Outcome.FAULTY]:
        yield f"Only counted: {counted(faulty, 'faulty mention')}. The table has each fault."
    if stats.failed:
        examples = ", ".join(map(clip, stats.failed[:_MAX_FAILURES_NAMED]))
        yield (
            f"Only counted: {counted(stats.failed_mentions, 'mention')} of "
            f"{counted(len(stats.failed), 'document')} that could not be read or did not match "
            f"the table, such as {examples}."
        )
