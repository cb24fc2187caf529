"""The rows of whole tables, and the notes whose earlier rows they replace."""

import logging
from collections import Counter
from collections.abc import Iterator, Sequence
from datetime import date
from importlib.metadata import version
from itertools import count
from pathlib import Path

from mcn_uima.errors import McnError
from mcn_uima.export.omop.athena import Athena, Code
from mcn_uima.export.omop.note_ids import LARGEST_ID, NoteIds
from mcn_uima.export.omop.note_nlp import NoteNlp, concept_of, rows_of
from mcn_uima.pipeline.policy import Outcome
from mcn_uima.runs.summary import read_summary
from mcn_uima.tables.read import read_table
from mcn_uima.tables.rows import TEXT
from mcn_uima.text import counted

log = logging.getLogger(__name__)

_COUNTS = {
    "standard": "with a standard concept",
    "unmapped": "with a concept whose codes map to none",
    "none": "CUI-less, or left alone without one concept",
    "faulty": "faulty, and left out",
}


class Export:
    """It reads the tables twice. All refusals come from the first time."""

    def __init__(self, tables: Sequence[Path], summaries: Sequence[Path], ids: NoteIds) -> None:
        self._tables, self._ids = tables, ids
        self.notes: dict[int, str] = {}
        """Each note's document, by its id."""
        self._codes: set[Code] = set()
        self._counts: Counter[str] = Counter()
        self._by_model: Counter[str] = Counter()
        self._asserted = False
        for path in tables:
            self._survey(path)
        self._check(summaries)
        if self.notes and not self._asserted:
            log.warning("No mention says whether it is negated, so none is taken to be.")

    def rows(self, athena_folder: Path, first_id: int, day: date) -> Iterator[NoteNlp]:
        athena, ids, release = (
            Athena(athena_folder, self._codes),
            count(first_id),
            version("mcn-uima"),
        )
        notes = {document: id_ for id_, document in self.notes.items()}
        for row in (row for path in self._tables for row in read_table(path)):
            if row["outcome"] == Outcome.FAULTY:
                self._counts["faulty"] += 1
                continue
            concept, codes = concept_of(row)
            mapped = athena.map(codes, row["name"])
            self._counts[
                "standard" if any(mapped.standard) else "unmapped" if concept else "none"
            ] += 1
            yield from rows_of(row, ids, notes[row["document"]], mapped, release, day)
        if self._counts["unmapped"] and not self._counts["standard"]:
            log.warning(
                "No concept maps to a standard one. Check %s, and the model's codes.", athena_folder
            )
        if next(ids) - 1 > LARGEST_ID:
            raise McnError(f"note_nlp_id would pass {LARGEST_ID:,}. Lower --first-id.")

    def __str__(self) -> str:
        total = f"{self._counts.total():,}"
        counts = (f"  {self._counts[n]:>{len(total)},} {what}" for n, what in _COUNTS.items())
        return "\n".join([f"Notes: {len(self.notes):,}", f"Mentions: {total}", *counts])

    def _survey(self, path: Path) -> None:
        document = None
        for row in read_table(path):
            if not row.get(TEXT) and row["outcome"] != Outcome.FAULTY:
                raise McnError(
                    f"{path}: lacks the mentions' text, which NOTE_NLP requires. Run the same "
                    "`annotate` command with --with-text. It redoes no document."
                )
            if row["document"] != document:
                document = row["document"]
                self._add(self._ids.of(document), document, path)
            self._codes.update(concept_of(row)[1])
            self._by_model[row["model_id"]] += 1
            self._asserted |= row["negated"] is not None

    def _check(self, summaries: Sequence[Path]) -> None:
        """And take in the notes that have no mention."""
        expected: Counter[str] = Counter()
        for path in summaries:
            summary = read_summary(path)
            if summary["status"] != "finished":
                raise McnError(f"{path}: is of a run that did not finish, so its table is older.")
            expected[summary["model_id"]] += summary["mentions"]["total"]
            for document in summary["without_mentions"]:
                if (id_ := self._ids.find(document)) is not None:  # or else it never had rows
                    self._add(id_, document, path)
            if failed := len(summary["failed"]):
                log.warning("%s: %s failed. Any earlier rows stay.", path, counted(failed, "note"))
        if summaries and expected != self._by_model:
            raise McnError(
                f"The tables have {self._by_model.total():,} mentions, and the summaries count "
                f"{expected.total():,}, or name another model. Pass each table with its summary."
            )

    def _add(self, id_: int, document: str, path: Path) -> None:
        if self.notes.get(id_) == document:
            raise McnError(
                f"{path}: has {document} a second time. Keep the tables as they were written."
            )
        if self.notes.setdefault(id_, document) != document:
            raise McnError(f"{self.notes[id_]} and {document} would both be note {id_}.")
