"""Selects the data of the review page, within a size limit of 10 MB for the whole file."""

import hashlib
from collections.abc import Hashable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import msgspec

from mcn_uima.corpora.overrides import OverrideRow
from mcn_uima.corpora.table import OVERRIDE_HEADINGS
from mcn_uima.export.report.concepts import PageConcepts
from mcn_uima.export.report.entries import (
    CONTEXT_LENGTH,
    STATUS_COLUMNS,
    UNCERTAIN,
    Answer,
    AnswerGroup,
    Entry,
    Example,
    Mark,
    Note,
)
from mcn_uima.export.report.overview import clip, overview
from mcn_uima.export.report.packing import PackedLines
from mcn_uima.export.report.stats import RunStats
from mcn_uima.linking.model import Model
from mcn_uima.linking.site_tables import copy_key
from mcn_uima.messages import counted
from mcn_uima.pipeline.policy import Outcome

Data = dict[str, Any]
_PACKED_BYTES = 7_250_000
"""The size limit of the packed data, which is 9.67 MB in Base64. The page has the rest."""
_SAMPLE_SHARE, _QUEUE_SHARE = 0.15, 0.6
"""How much of the room that the vocabulary leaves is taken after the sample, and the entries."""
_MAX_QUEUE = 15_000
_MAX_ANSWERS = 50
_ANSWERS_WITH_ALL_EXAMPLES = 4
_MAX_CANDIDATES = 7
_MAX_NOTES_SKIPPED = 20
_MAX_FAILURES_NAMED = 5


def page_data(
    stats: RunStats,
    model: Model | None,
    overrides: Sequence[Sequence[OverrideRow]],
    summaries: Sequence[Path],
) -> Data:
    """The data that the page holds. It starts with `overrides`, the earlier rows of each case."""
    concepts = PageConcepts(stats, model.concepts if model else None)
    figures = overview(stats, concepts, model, summaries)
    search_scope, vocabulary = concepts.vocabulary()
    selection = _Selection(stats, concepts)
    rows = (each for case in overrides for each in case)
    decisions = [_decision(each) | {"file": Path(each.row.labelled.file).name} for each in rows]
    selection.lines.add({"decisions": decisions})
    limit = _PACKED_BYTES - len(vocabulary)
    for example, group in stats.sample.mentions():
        if not selection.add_sampled(example, group, limit * _SAMPLE_SHARE):
            break
    queue = sorted(stats.entries.values(), key=Entry.priority, reverse=True)[:_MAX_QUEUE]
    for entry in queue:
        if not selection.add_entry(entry, limit * _QUEUE_SHARE):
            break
    selection.add_notes(stats.notes.notes(), limit)
    # The key under which the browser keeps decisions. Nobody can derive it without the notes.
    last_rows = [_decision(case[-1]) for case in overrides]
    identity = [stats.notes_hash.hexdigest(), sorted(map(str, stats.models)), last_rows]
    return {
        "overview": figures,
        "strata": stats.sample.totals,
        "left_out": list(_left_out(stats, selection)),
        "uncertain": UNCERTAIN,
        "context_length": CONTEXT_LENGTH,
        "headings": OVERRIDE_HEADINGS,
        "secret": hashlib.sha256(msgspec.json.encode(identity)).hexdigest(),
        "search_scope": search_scope,
        "vocabulary": vocabulary.to_base64(),
        "run": selection.lines.to_base64(),
    }


class _Numbering:
    """Numbers the things that lines refer to. New ones count only if their line fits."""

    def __init__(self) -> None:
        self.numbers: dict[Any, int] = {}
        self.new: dict[Any, int] = {}

    def __call__(self, thing: Hashable) -> int:
        if (number := self.numbers.get(thing)) is None:
            number = self.new.setdefault(thing, len(self.numbers) + len(self.new))
        return number

    def end_line(self, *, fits: bool) -> None:
        if fits:
            self.numbers |= self.new
        self.new = {}


class _Selection:
    """The sampled mentions, entries and notes that fit on the page.

    Each line has one, with the entries, rankings, statuses and concepts that no earlier line has.
    """

    def __init__(self, stats: RunStats, concepts: PageConcepts) -> None:
        self.lines, self.notes = PackedLines(), 0
        self.entries, self._ids = _Numbering(), _Numbering()
        self._rankings, self._statuses = _Numbering(), _Numbering()
        self._stats, self._concepts = stats, concepts

    def add_sampled(self, example: Example, group: AnswerGroup, limit: float) -> bool:
        mention_class = self._stats.entries[group.case].mention_class
        answer = self._answer(group.answer)
        line = self._example(example) | {"class": mention_class, "answer": answer}
        return self._add({"sampled": line}, limit)

    def add_entry(self, entry: Entry, limit: float) -> bool:
        self.entries(entry)
        return self._add({}, limit)

    def add_notes(self, notes: Sequence[Note], limit: float) -> None:
        for offered, note in enumerate(notes, 1):
            self.notes += self._add_note(note, limit)
            if offered - self.notes > _MAX_NOTES_SKIPPED:
                break

    def _add_note(self, note: Note, limit: float) -> bool:
        marks = []
        for mark in sorted(note.marks, key=lambda mark: (mark.begin, -mark.end)):
            entry, answer = self._stats.entries[mark.group.case], mark.group.answer
            if answer in (answers := _ordered_answers(entry)):
                numbers = self.entries(entry), answers.index(answer), *self._details(mark)
                marks.append((mark.begin, mark.end, *numbers))
        fields = {"document": note.document, "view": note.view, "text": note.text, "marks": marks}
        keys = self._keys(note.key, note.document)
        return self._add({"note": fields | {"keys": keys, "mentions": len(note.marks)}}, limit)

    def _add(self, line: Data, limit: float) -> bool:
        # In this order, since each kind refers to those after it.
        line["entries"] = list(map(self._entry, self.entries.new))
        line["rankings"] = list(map(self._ranking, self._rankings.new))
        line["statuses"] = [dict(zip(STATUS_COLUMNS, s, strict=True)) for s in self._statuses.new]
        line["concepts"] = [self._concepts.describe(id_) | {"id": id_} for id_ in self._ids.new]
        fits = self.lines.add({name: value for name, value in line.items() if value}, limit)
        for numbering in (self.entries, self._rankings, self._statuses, self._ids):
            numbering.end_line(fits=fits)
        return fits

    def _entry(self, entry: Entry) -> Data:
        answers = []
        for rank, answer in enumerate(_ordered_answers(entry)):
            group = entry.groups[answer]
            shown = group.examples if rank < _ANSWERS_WITH_ALL_EXAMPLES else group.examples[:1]
            fields = {"mentions": group.mentions, "examples": list(map(self._example, shown))}
            answers.append(self._answer(answer) | fields)
        return {
            "text": entry.text,
            "class": entry.mention_class,
            "mentions": entry.mentions,
            "lists": entry.mentions_by_list(),
            "priority": entry.priority(),
            "answers": answers,
        }

    def _answer(self, answer: Answer) -> Data:
        self._name_concepts([answer.concept, *answer.before, *answer.after])
        return answer._asdict()

    def _example(self, example: Example) -> Data:
        ranking, status = self._details(example)
        return {
            "document": example.document,
            "keys": self._keys(example.note_key, example.document),
            "begin": example.begin,
            "before": example.before,
            "text": example.text,
            "after": example.after,
            "ranking": ranking,
            "status": status,
        }

    def _details(self, mention: Mark | Example) -> tuple[int, int]:
        return self._rankings(mention.candidates), self._statuses(mention.status)

    def _ranking(self, packed: bytes) -> list[tuple[str, float, float]]:
        candidates = msgspec.msgpack.decode(packed)[:_MAX_CANDIDATES]
        self._name_concepts(id_ for id_, _, _ in candidates)
        return [(id_, _rounded(score), _rounded(chance)) for id_, score, chance in candidates]

    def _name_concepts(self, ids: Iterable[str | None]) -> None:
        for id_ in filter(None, ids):
            self._ids(id_)

    def _keys(self, key: str, document: str) -> list[str]:
        """The keys of a note. The first is its alone, even if the run has copies of its text."""
        return [copy_key(key, document), key] if self._stats.note_copies[key] > 1 else [key]


def _ordered_answers(entry: Entry) -> list[Answer]:
    """Likely false hits, then other answers to review, then the rest, each by their mentions."""

    def rank(answer: Answer) -> tuple[bool, bool, int]:
        return "false_hit" in answer.reasons, bool(answer.reasons), entry.groups[answer].mentions

    return sorted(entry.groups, key=rank, reverse=True)[:_MAX_ANSWERS]


def _rounded(score: float) -> float:
    return round(score * 100) / 100


def _decision(override: OverrideRow) -> dict[str, str]:
    """The cells of an earlier decision, as the page would read them from its file."""
    cells = override.row.cells | {"id": override.answer}
    if override.concept:
        cells |= {"concept name": override.concept.name, "unchecked": ""}
    return cells


def _left_out(stats: RunStats, selection: _Selection) -> Iterator[str]:
    if omitted := [
        entry for entry in stats.entries.values() if entry not in selection.entries.numbers
    ]:
        yield (
            f"Texts: {len(omitted):,} rare ones of the {len(stats.entries):,}, with "
            f"{counted(sum(entry.mentions for entry in omitted), 'mention')}."
        )
    if selection.notes < stats.notes.total:
        yield f"Notes: all but a sample of {selection.notes:,} of the {stats.notes.total:,}."
    if faulty := stats.outcomes[Outcome.FAULTY]:
        yield f"Only counted: {counted(faulty, 'faulty mention')}. The table has each fault."
    if stats.failed:
        examples = ", ".join(map(clip, stats.failed[:_MAX_FAILURES_NAMED]))
        yield (
            f"Only counted: {counted(stats.failed_mentions, 'mention')} of "
            f"{counted(len(stats.failed), 'document')} that could not be read or did not match "
            f"the table, such as {examples}."
        )
