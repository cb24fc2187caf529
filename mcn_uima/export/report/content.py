"""Selects the data of the review page, within a size limit of 10 MB for the whole file."""

import base64
import hashlib
import zlib
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, Literal

import msgspec

from mcn_uima.corpora.labelled import look_up
from mcn_uima.corpora.overrides import OverrideRow, concepts_named
from mcn_uima.corpora.table import OVERRIDE_HEADINGS
from mcn_uima.export.report.entries import (
    CONTEXT_LENGTH,
    HISTOGRAM_BINS,
    REASON_WEIGHTS,
    UNCERTAIN,
    Answer,
    AnswerGroup,
    Entry,
    Note,
    RunStats,
)
from mcn_uima.files import cache_folder
from mcn_uima.linking.model import Model
from mcn_uima.linking.site_tables import Case
from mcn_uima.messages import counted
from mcn_uima.model.concepts import ConceptTable
from mcn_uima.model.manifest import MANIFEST
from mcn_uima.pipeline.policy import Outcome
from mcn_uima.records import Concept
from mcn_uima.training.starter import STARTER
from mcn_uima.training.upgrade import model_id
from mcn_uima.uima.ctakes import MENTION_CLASSES, likely_tuis

_MAX_PENDING = 100_000
"""The most bytes of output that zlib holds back until it is flushed."""
SearchScope = Literal["all", "preferred_names", "run", "page"]
"""What can be searched: every name of the model, each concept's preferred name, the names of the
run's concepts, or, without a model, only the names that the page shows."""
_VOCABULARY_BYTES = 2_600_000
_MOST_CONCEPTS_THAT_FIT = 300_000
_SYNONYMS_SHOWN = 4
_CODES_SHOWN = 3
_CLASS_OF_TUI = {tui: name for name in MENTION_CLASSES for tui in likely_tuis(name)}
Data = dict[str, Any]
_PACKED_BYTES = 7_300_000
"""The size limit of the packed data, which is 9.73 MB in Base64. The page has the rest."""
_QUEUE_SHARE = 0.6
"""The share that entries get before any note does, of the room that the vocabulary leaves."""
_MAX_QUEUE = 15_000
_MAX_ANSWERS = 50
_ANSWERS_WITH_EXAMPLES = 4
_MAX_RUNNERS_UP = 6
_MAX_NOTES_SKIPPED = 20
_MAX_FAILURES_NAMED = 5
_MAX_CLASSES = 12
_MAX_CONCEPTS = 15
_MAX_MODELS = 5
_MAX_LABEL_LENGTH = 200
_ENOUGH = 100
"""The fewest examples from a vocabulary that move its ranker enough to count as calibration."""


def page_data(stats: RunStats, model: Model | None, overrides: Sequence[OverrideRow]) -> Data:
    """The data that the page holds. `overrides` are earlier decisions, which it starts with."""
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


class PackedLines:
    """JSON values, one a line, as a zlib stream that the browser decompresses."""

    def __init__(self) -> None:
        self._compressor = zlib.compressobj(level=4)
        self._packed = bytearray()

    def __len__(self) -> int:
        """An upper bound on the bytes of the stream."""
        return len(self._packed) + _MAX_PENDING

    def add(self, value: object, limit: float = float("inf")) -> bool:
        """Append the value, unless the stream could then have more than `limit` bytes."""
        line = msgspec.json.encode(value) + b"\n"
        if fits := len(self) + len(line) <= limit:
            self._packed += self._compressor.compress(line)
        return fits

    def to_base64(self) -> str:
        return base64.b64encode(self._packed + self._compressor.copy().flush()).decode()


class PageConcepts:
    """Describes concepts from the model if there is one, and else from the table and the XMI."""

    def __init__(self, stats: RunStats, table: ConceptTable | None) -> None:
        self._stats, self._table = stats, table

    def describe(self, id_: str) -> dict[str, Any]:
        """Describe a concept for the page.

        `in_model` is None if only the model could tell. `term` is the id of the ontology term that
        has `id_` as one of its possible CUIs.
        """
        name = self._stats.model_names.get(id_)
        description: dict[str, Any] = {
            "name": name or self._stats.producer_names.get(id_),
            "in_model": True if name else None,
        }
        if codes := self._stats.producer_codes.get(id_):
            description["codes"] = sorted(codes)[:_CODES_SHOWN]
        if self._table is None:
            return description
        if len(named := concepts_named(id_, self._table)) != 1:
            return description | {"in_model": False}
        description = _description(named[0], named[0].synonyms[:_SYNONYMS_SHOWN])
        term = self._table.at(look_up(id_, self._table)[0])
        if id_ in term.possible_cuis:
            description["term"] = term.id
        return description | {"in_model": True}

    def vocabulary(self) -> tuple[SearchScope, PackedLines]:
        """Pack as much of the model's vocabulary as fits, with a line for each concept."""
        if (table := self._table) is None:
            return "page", PackedLines()
        if len(table) <= _MOST_CONCEPTS_THAT_FIT:
            if _pack(table, table, lines := PackedLines(), with_synonyms=True):
                return "all", lines
            if _pack(table, table, lines := PackedLines(), with_synonyms=False):
                return "preferred_names", lines
        stats = self._stats
        commonest = (id_ for id_, _ in stats.concepts.most_common())
        ids = dict.fromkeys([*commonest, *stats.producer_names, *stats.model_names])
        concepts = (table.at(index) for id_ in ids for index in table.named(id_))
        _pack(concepts, table, lines := PackedLines(), with_synonyms=True)
        return "run", lines


def _pack(
    concepts: Iterable[Concept], table: ConceptTable, lines: PackedLines, *, with_synonyms: bool
) -> bool:
    """Add concepts while they fit, and return whether all did."""
    for concept in concepts:
        others = (*concept.alternate_ids, *concept.possible_cuis)
        ids = [concept.id, *(id_ for id_ in others if len(concepts_named(id_, table)) == 1)]
        description = _description(concept, concept.synonyms if with_synonyms else ())
        if not lines.add(description | {"ids": ids}, _VOCABULARY_BYTES):
            return False
    return True


def _description(concept: Concept, synonyms: tuple[str, ...]) -> dict[str, Any]:
    classes = dict.fromkeys(_CLASS_OF_TUI[tui] for tui in concept.tuis if tui in _CLASS_OF_TUI)
    return {"name": concept.name, "synonyms": synonyms, "classes": list(classes)}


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


def overview(stats: RunStats, concepts: PageConcepts, model: Model | None) -> dict[str, Any]:
    """The figures of the page's overview, which count every mention of the run."""
    by_class: dict[str | None, Counter[str]] = defaultdict(Counter)
    for (mention_class, outcome), count in stats.classes_and_outcomes.items():
        by_class[mention_class][outcome] = count
    ranked = sorted(by_class.items(), key=lambda item: -item[1].total())
    classes = [(clip(name or "No class"), counts) for name, counts in ranked[:_MAX_CLASSES]]
    if rest := [counts for _, counts in ranked[_MAX_CLASSES:]]:
        classes.append((f"{len(rest):,} more", sum(rest, Counter[str]())))
    return {
        "documents": stats.documents,
        "notes": stats.sample.total,
        "outcomes": stats.outcomes,
        "lists": _list_sizes(stats),
        "classes": classes,
        "probabilities": _histograms(stats),
        "distinct_concepts": len(stats.concepts),
        "concepts": [
            {"id": clip(id_), "name": clip(concepts.describe(id_)["name"] or ""), "mentions": count}
            for id_, count in stats.concepts.most_common(_MAX_CONCEPTS)
        ],
        "model": _describe_model(stats.models, model),
    }


def clip(label: str) -> str:
    return label if len(label) <= _MAX_LABEL_LENGTH else f"{label[: _MAX_LABEL_LENGTH - 1]}…"


def _histograms(stats: RunStats) -> dict[str, list[int]]:
    histograms = {"concept": [0] * HISTOGRAM_BINS, "cuiless": [0] * HISTOGRAM_BINS}
    for (outcome, number), count in stats.probability_bins.items():
        if outcome != Outcome.OVERRIDDEN:
            is_cuiless = outcome in (Outcome.CUILESS, Outcome.REJECTED)
            histograms["cuiless" if is_cuiless else "concept"][number] += count
    return histograms


def _list_sizes(stats: RunStats) -> dict[str, dict[str, int]]:
    sizes = {name: {"texts": 0, "mentions": 0} for name in ("queue", *REASON_WEIGHTS, "all")}
    for entry in stats.entries.values():
        for name, mentions in (*entry.mentions_by_reason().items(), ("all", entry.mentions)):
            sizes[name]["texts"] += 1
            sizes[name]["mentions"] += mentions
    return sizes


def _describe_model(ids: set[str], model: Model | None) -> dict[str, Any]:
    """Describe the run's model. `ids` are the table's, and `model` is the one the user named."""
    starters = cache_folder().glob(f"{STARTER}-*/{MANIFEST}")
    description = {
        "ids": sorted(clip(str(id_)) for id_ in ids)[:_MAX_MODELS],
        "is_starter": any(model_id(manifest.parent) in ids for manifest in starters),
        "is_given": model is not None,
    }
    if model is None or ids != {model.id}:
        return description
    manifest = model.manifest
    calibration = "labels" if manifest.dev else "names" if manifest.held_out >= _ENOUGH else "none"
    return description | {
        "concepts": manifest.concepts,
        "calibration": calibration if manifest.calibrated_temperature else "none",
        "dev_mentions": manifest.dev.mentions if manifest.dev else None,
        "is_threshold_fitted": manifest.threshold_fitted,
    }
