"""From a tally to the data of the page, with an account of what did not fit."""

from collections import Counter
from collections.abc import Iterator
from operator import attrgetter, itemgetter
from typing import Any

from mcn_uima.export.report import budget
from mcn_uima.export.report.budget import clip, within
from mcn_uima.export.report.entries import (
    UNCERTAIN,
    AnswerExamples,
    ReviewAnswer,
    ReviewEntry,
    entry_for,
)
from mcn_uima.export.report.names import Names
from mcn_uima.export.report.notes import Note
from mcn_uima.export.report.stats import RunStats
from mcn_uima.linking.site_tables import Case
from mcn_uima.pipeline.policy import Outcome
from mcn_uima.text import counted

Data = dict[str, Any]

_CLASSES, _CONCEPTS, _ANSWERS, _BEFORE, _DOCUMENTS = 12, 15, 3, 8, 5
_LONGEST_NOTE = 20_000
_TITLES = {"changed": "Changed", "uncertain": "Uncertain", "cuiless": "CUI-less"}


class Content:
    def __init__(self, tally: RunStats, names: Names) -> None:
        self._tally, self._names = tally, names
        self._numbers: dict[Case, int] = {}

    def data(self) -> Data:
        lists = {name: self._list(name) for name in self._tally.lists}
        notes = within(budget.NOTES, map(self._note, self._tally.sample))
        return {
            "overview": self._overview(),
            "lists": lists,
            "notes": sorted(notes, key=itemgetter("document")),
            "vocabulary": self._names.vocabulary(),
            "left_out": list(self._left_out(lists, len(notes))),
        }

    def _overview(self) -> Data:
        tally = self._tally
        ranked = sorted(tally.classes.items(), key=lambda item: -item[1].total())
        classes = [(clip(name or "No class"), counts) for name, counts in ranked[:_CLASSES]]
        if rest := [counts for _, counts in ranked[_CLASSES:]]:
            classes.append((f"{len(rest):,} more", sum(rest, Counter[str]())))
        commonest = tally.concepts.most_common(_CONCEPTS)
        return {
            "documents": tally.documents,
            "models": sorted(clip(str(model)) for model in tally.models)[:_DOCUMENTS],
            "outcomes": tally.outcomes,
            "classes": classes,
            "probabilities": tally.probabilities,
            "uncertain": UNCERTAIN,
            "distinct_concepts": len(tally.concepts),
            "concepts": [self._names.concept(id_) | {"mentions": n} for id_, n in commonest],
        }

    def _list(self, name: str) -> Data:
        entries = sorted(self._tally.lists[name].values(), key=attrgetter("case"))
        entries.sort(key=attrgetter("mentions"), reverse=True)
        return {
            "title": _TITLES[name],
            "texts": len(entries),
            "mentions": sum(entry.mentions for entry in entries),
            "entries": within(budget.LIST, map(self._entry, entries)),
        }

    def _entry(self, entry: ReviewEntry) -> Data:
        answers = sorted(entry.answers.items(), key=lambda item: -item[1].mentions)
        return {
            "case": self._numbers.setdefault(entry.case, len(self._numbers)),
            "text": entry.text,
            "class": entry.mention_class,
            "mentions": entry.mentions,
            "in_run": self._tally.cases[entry.case],
            "answers": [self._answer(*answer) for answer in answers[:_ANSWERS]],
        }

    def _answer(self, answer: ReviewAnswer, examples: AnswerExamples) -> Data:
        concept = self._names.concept
        return {
            "outcome": answer.outcome,
            "mentions": examples.mentions,
            "concept": answer.concept and concept(answer.concept),
            "similarity": examples.similarity,
            "probability": examples.probability,
            "before": list(map(concept, answer.before[:_BEFORE])),
            "more_before": len(answer.before[_BEFORE:]),
            "runners_up": [
                concept(id_) | {"similarity": similarity, "probability": probability}
                for id_, similarity, probability in examples.runners_up
            ],
            "snippets": [list(map(clip, snippet)) for snippet in examples.snippets],
        }

    def _note(self, note: Note) -> Data:
        rows = sorted(note.rows, key=lambda row: (row["begin"], -row["end"]))
        marks = (self._mark(row) for row in rows if row["end"] <= _LONGEST_NOTE)
        return {
            "document": clip(note.document),
            "view": note.view and clip(note.view),
            "text": note.between(0, _LONGEST_NOTE),
            "length": len(note),
            "mentions": len(rows),
            "marks": within(budget.MARKS_OF_A_NOTE, marks),
        }

    def _mark(self, row: Data) -> Data:
        entry = entry_for(row)
        entry.add(row)
        return self._entry(entry) | {"begin": row["begin"], "end": row["end"]}

    def _left_out(self, lists: Data, notes: int) -> Iterator[str]:
        tally = self._tally
        for own in lists.values():
            if texts := own["texts"] - len(own["entries"]):
                mentions = own["mentions"] - sum(entry["mentions"] for entry in own["entries"])
                yield (
                    f"{own['title']}: the rarest {texts:,} of {counted(own['texts'], 'text')}, "
                    f"with {mentions:,} of {counted(own['mentions'], 'mention')}."
                )
        if notes < tally.notes:
            yield f"Notes: all but a sample of {notes:,} of the {tally.notes:,}."
        if faulty := tally.outcomes[Outcome.FAULTY]:
            yield f"Only counted: {counted(faulty, 'faulty mention')}. The table has each fault."
        if tally.failed:
            yield (
                f"Only counted: {counted(tally.unread, 'mention')} of "
                f"{counted(len(tally.failed), 'document')} that could not be read or did not match "
                f"the table, such as {', '.join(map(clip, tally.failed[:_DOCUMENTS]))}."
            )
