"""Builds the JSON data of the review page, within a size limit of 10 MB for the whole file."""

import json
from collections import Counter
from collections.abc import Iterable, Iterator
from operator import attrgetter, itemgetter
from typing import Any, TypeVar

from mcn_uima.corpora.labelled import gold_ids
from mcn_uima.export.report.notes import Note
from mcn_uima.export.report.stats import (
    LIST_TITLES,
    UNCERTAIN,
    AnswerExamples,
    ReviewAnswer,
    ReviewEntry,
    RunStats,
)
from mcn_uima.linking.overrides import Case
from mcn_uima.model.concepts import ConceptTable
from mcn_uima.pipeline.policy import Outcome
from mcn_uima.records import Concept
from mcn_uima.text import counted

Data = dict[str, Any]
T = TypeVar("T")

# Budgets in bytes of JSON. The overview and the page's code have the remaining 400,000.
_LIST_BYTES = 2_200_000  # for each of the three lists
_VOCABULARY_BYTES = 1_200_000
_NOTES_BYTES = 1_800_000
_MARKS_BYTES = 250_000  # for the marked mentions of one note, as part of the notes' budget

_MAX_CLASSES = 12
_MAX_CONCEPTS = 15
_MAX_ANSWERS = 3
_MAX_HELD_CONCEPTS = 8
_MAX_NAMED = 5  # of the models, and of the failed documents
_MAX_NOTE_LENGTH = 20_000
_MAX_LABEL_LENGTH = 200


class PageContent:
    """Selects what the page shows of a run, and says what was left out.

    With the model's `concepts`, it can also name the producer's concepts and validate ids.
    """

    def __init__(self, stats: RunStats, concepts: ConceptTable | None) -> None:
        self._stats, self._concepts = stats, concepts
        self._case_numbers: dict[Case, int] = {}

    def data(self) -> Data:
        lists = {name: self._list(name) for name in self._stats.lists}
        notes = _take_within(_NOTES_BYTES, map(self._note, self._stats.sample))
        return {
            "overview": self._overview(),
            "lists": lists,
            "notes": sorted(notes, key=itemgetter("document")),
            "vocabulary": self._vocabulary(),
            "left_out": list(self._left_out(lists, len(notes))),
        }

    def _overview(self) -> Data:
        stats = self._stats
        ranked = sorted(stats.classes.items(), key=lambda item: -item[1].total())
        classes = [(_clip(name or "No class"), counts) for name, counts in ranked[:_MAX_CLASSES]]
        if rest := [counts for _, counts in ranked[_MAX_CLASSES:]]:
            classes.append((f"{len(rest):,} more", sum(rest, Counter[str]())))
        commonest = stats.concepts.most_common(_MAX_CONCEPTS)
        return {
            "documents": stats.documents,
            "models": sorted(_clip(str(model)) for model in stats.models)[:_MAX_NAMED],
            "outcomes": stats.outcomes,
            "classes": classes,
            "probabilities": stats.probabilities,
            "uncertain": UNCERTAIN,
            "distinct_concepts": len(stats.concepts),
            "concepts": [self._concept(id_) | {"mentions": n} for id_, n in commonest],
        }

    def _list(self, name: str) -> Data:
        entries = sorted(self._stats.lists[name].values(), key=attrgetter("case"))
        entries.sort(key=attrgetter("mentions"), reverse=True)
        return {
            "title": LIST_TITLES[name],
            "texts": len(entries),
            "mentions": sum(entry.mentions for entry in entries),
            "entries": _take_within(_LIST_BYTES, map(self._entry, entries)),
        }

    def _entry(self, entry: ReviewEntry) -> Data:
        answers = sorted(entry.answers.items(), key=lambda item: -item[1].mentions)
        return {
            "case": self._case_numbers.setdefault(entry.case, len(self._case_numbers)),
            "text": entry.text,
            "class": entry.mention_class,
            "mentions": entry.mentions,
            "in_run": self._stats.cases[entry.case],
            "answers": [self._answer(*answer) for answer in answers[:_MAX_ANSWERS]],
        }

    def _answer(self, answer: ReviewAnswer, examples: AnswerExamples) -> Data:
        concept = self._concept
        return {
            "outcome": answer.outcome,
            "mentions": examples.mentions,
            "concept": answer.concept and concept(answer.concept),
            "similarity": examples.similarity,
            "probability": examples.probability,
            "before": list(map(concept, answer.before[:_MAX_HELD_CONCEPTS])),
            "more_before": len(answer.before[_MAX_HELD_CONCEPTS:]),
            "after": list(map(concept, answer.after[:_MAX_HELD_CONCEPTS])),
            "more_after": len(answer.after[_MAX_HELD_CONCEPTS:]),
            "unchanged": answer.after == answer.before,
            "runners_up": [
                concept(id_) | {"similarity": similarity, "probability": probability}
                for id_, similarity, probability in examples.runners_up
            ],
            "snippets": [list(map(_clip, snippet)) for snippet in examples.snippets],
        }

    def _note(self, note: Note) -> Data:
        rows = sorted(note.rows, key=lambda row: (row["begin"], -row["end"]))
        marks = (self._mark(row) for row in rows if row["end"] <= _MAX_NOTE_LENGTH)
        return {
            "document": _clip(note.document),
            "view": note.view and _clip(note.view),
            "text": note.between(0, _MAX_NOTE_LENGTH),
            "length": len(note),
            "mentions": len(rows),
            "marks": _take_within(_MARKS_BYTES, marks),
        }

    def _mark(self, row: Data) -> Data:
        entry = ReviewEntry.empty(row)
        entry.add(row)
        return self._entry(entry) | {"begin": row["begin"], "end": row["end"]}

    def _concept(self, id_: str) -> Data:
        """An id's name, and whether an override may use it: None if only the model can tell."""
        name = self._stats.names.get(id_)
        valid = None if name is None else True
        if self._concepts is not None:
            concept_indices = self._concepts.named(id_)
            name = self._concepts.at(concept_indices[0]).name if concept_indices else name
            valid = len(concept_indices) == 1
        if gold_ids(_clip(id_)) != (id_,):
            valid = False
        return {"id": _clip(id_), "name": name and _clip(name), "valid": valid}

    def _vocabulary(self) -> list[list[str]] | None:
        """Each concept's name and valid ids, or None if there is no model or they do not fit."""
        if self._concepts is None:
            return None
        rows = _take_within(_VOCABULARY_BYTES, map(self._name_and_ids, self._concepts))
        return rows if len(rows) == len(self._concepts) else None

    def _name_and_ids(self, concept: Concept) -> list[str]:
        name, lookups = _clip(concept.name), map(self._concept, concept.ids)
        return [name, *(item["id"] for item in lookups if item["valid"] and item["name"] == name)]

    def _left_out(self, lists: Data, notes: int) -> Iterator[str]:
        stats = self._stats
        for review_list in lists.values():
            texts, mentions = review_list["texts"], review_list["mentions"]
            shown = review_list["entries"]
            if len(shown) < texts:
                omitted_mentions = mentions - sum(entry["mentions"] for entry in shown)
                yield (
                    f"{review_list['title']}: the rarest {texts - len(shown):,} of "
                    f"{counted(texts, 'text')}, with {omitted_mentions:,} of "
                    f"{counted(mentions, 'mention')}."
                )
        if notes < stats.notes:
            yield f"Notes: all but a sample of {notes:,} of the {stats.notes:,}."
        if faulty := stats.outcomes[Outcome.FAULTY]:
            yield f"Only counted: {counted(faulty, 'faulty mention')}. The table has each fault."
        if stats.failed:
            examples = ", ".join(map(_clip, stats.failed[:_MAX_NAMED]))
            yield (
                f"Only counted: {counted(stats.failed_mentions, 'mention')} of "
                f"{counted(len(stats.failed), 'document')} that could not be read or did not match "
                f"the table, such as {examples}."
            )


def to_json(value: object) -> str:
    """Compact JSON with `<` escaped, so that no text can close the page's script element."""
    return json.dumps(value, separators=(",", ":")).replace("<", "\\u003c")


def _take_within(budget: int, items: Iterable[T]) -> list[T]:
    """The leading items whose JSON fits in `budget` bytes."""
    taken = []
    for item in items:
        if (budget := budget - len(to_json(item)) - 1) < 0:
            break
        taken.append(item)
    return taken


def _clip(label: str) -> str:
    return label if len(label) <= _MAX_LABEL_LENGTH else f"{label[: _MAX_LABEL_LENGTH - 1]}…"
