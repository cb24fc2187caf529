"""Exports mention tables to the NOTE_NLP table of OMOP CDM 5.4."""

import logging
from collections import Counter
from collections.abc import Iterator, Sequence
from datetime import date
from importlib.metadata import version
from itertools import count
from pathlib import Path

from mcn_uima.errors import McnError
from mcn_uima.export.omop.athena import AthenaVocabulary, Code
from mcn_uima.export.omop.note_ids import LARGEST_ID, NoteIds
from mcn_uima.export.omop.note_nlp import (
    NoteNlpRow,
    assertion_in,
    by_span,
    codes_to_map,
    is_present,
    note_nlp_rows,
    section_codes,
)
from mcn_uima.messages import counted
from mcn_uima.pipeline.policy import Outcome
from mcn_uima.runs.summary import read_summary
from mcn_uima.tables.mention_table import TEXT, read_table, stated_concepts

log = logging.getLogger(__name__)

_COUNT_LABELS = {
    "standard": "with a standard concept",
    "unmapped": "with a concept whose codes map to none",
    "several": "with several concepts, so with concept 0",
    "none": "with no concept",
    "repeat": "that repeat a concept on its span, and are left out",
    "faulty": "faulty, and left out",
}


class NoteNlpExport:
    """The export of some mention tables to NOTE_NLP.

    The tables are read twice. The constructor validates them and collects their notes and codes,
    so that a bad table is refused before anything is written. `rows` then converts them.
    """

    def __init__(
        self, tables: Sequence[Path], summaries: Sequence[Path], note_ids: NoteIds
    ) -> None:
        self._tables, self._note_ids = tables, note_ids
        self.notes: dict[int, str] = {}
        """The document of each note_id. The export replaces the earlier rows of these notes."""
        self._codes: set[Code] = set()
        self._counts: Counter[str] = Counter()
        self._mentions_by_model: Counter[str] = Counter()
        self._unassessed = 0
        for path in tables:
            self._scan_table(path)
        self._check_summaries(summaries)
        if self._unassessed:
            log.warning(
                "term_exists is null for %s, since nothing assessed negation, uncertainty and "
                "subject. Add the producer's assertion step. mcn-uima assesses only English.",
                counted(self._unassessed, "mention"),
            )

    def rows(self, athena_folder: Path, first_id: int, day: date) -> Iterator[NoteNlpRow]:
        """Yield the rows, numbered from `first_id`, and count the mentions of each kind."""
        athena = AthenaVocabulary(athena_folder, self._codes)
        row_ids, release = count(first_id), version("mcn-uima")
        notes = {document: id_ for id_, document in self.notes.items()}
        for row, is_repeat in (each for path in self._tables for each in by_span(read_table(path))):
            if row["outcome"] == Outcome.FAULTY or is_repeat:
                self._counts["faulty" if row["outcome"] == Outcome.FAULTY else "repeat"] += 1
                continue
            mapping = athena.map(codes_to_map(row), row["name"])
            if any(mapping.standard):
                self._counts["standard"] += 1
            else:
                concepts = len(stated_concepts(row).ids)
                self._counts[{0: "none", 1: "unmapped"}.get(concepts, "several")] += 1
            note_id, section = notes[row["document"]], athena.map(section_codes(row), None).source
            yield from note_nlp_rows(row, row_ids, note_id, mapping, section or None, release, day)
        if self._counts["unmapped"] and not self._counts["standard"]:
            log.warning(
                "No concept maps to a standard one. Check %s, and the model's codes.", athena_folder
            )
        if next(row_ids) - 1 > LARGEST_ID:
            raise McnError(f"note_nlp_id would pass {LARGEST_ID:,}. Lower --first-id.")

    def __str__(self) -> str:
        total = f"{self._counts.total():,}"
        counts = (f"  {self._counts[n]:>{len(total)},} {what}" for n, what in _COUNT_LABELS.items())
        return "\n".join([f"Notes: {len(self.notes):,}", f"Mentions: {total}", *counts])

    def _scan_table(self, path: Path) -> None:
        document = None
        for row in read_table(path):
            if not row.get(TEXT) and row["outcome"] != Outcome.FAULTY:
                raise McnError(
                    f"{path}: lacks the mentions' text, which NOTE_NLP requires. Run the same "
                    "`annotate` command with --with-text. It redoes no document."
                )
            if row["document"] != document:
                document = row["document"]
                self._add_note(self._note_ids.require(document), document, path)
            self._codes.update(codes_to_map(row), section_codes(row))
            self._mentions_by_model[row["model_id"]] += 1
            if row["outcome"] != Outcome.FAULTY:
                self._unassessed += is_present(assertion_in(row)) is None

    def _check_summaries(self, summaries: Sequence[Path]) -> None:
        """Check the tables against their runs' summaries, and add the notes without mentions."""
        expected: Counter[str] = Counter()
        for path in summaries:
            summary = read_summary(path)
            if summary["status"] != "finished":
                raise McnError(
                    f"{path}: is the summary of a run that did not finish. Finish the run "
                    "first, since its table is out of date."
                )
            expected[summary["model_id"]] += summary["mentions"]["total"]
            for document in summary["without_mentions"]:
                if (
                    id_ := self._note_ids.find(document)
                ) is not None:  # without an id it has no rows
                    self._add_note(id_, document, path)
            if failed := len(summary["failed"]):
                log.warning("%s: %s failed. Any earlier rows stay.", path, counted(failed, "note"))
        if summaries and expected != self._mentions_by_model:
            raise McnError(
                f"The tables have {self._mentions_by_model.total():,} mentions, and the summaries "
                f"count {expected.total():,}, or name another model. Pass each table with its "
                "summary."
            )

    def _add_note(self, id_: int, document: str, path: Path) -> None:
        if self.notes.get(id_) == document:
            raise McnError(
                f"{path}: has {document} a second time. Keep the tables as they were written."
            )
        if self.notes.setdefault(id_, document) != document:
            raise McnError(f"{self.notes[id_]} and {document} would both be note {id_}.")
