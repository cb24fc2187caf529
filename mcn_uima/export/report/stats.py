"""All that a report could show of a run, gathered in one pass."""

import hashlib
import logging
from bisect import insort
from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path

from mcn_uima.errors import DocumentError, McnError
from mcn_uima.export.report.entries import LISTS, ReviewEntry, entry_for, lists_of
from mcn_uima.export.report.notes import Note, read_notes, rows_by_document
from mcn_uima.linking.site_tables import Case
from mcn_uima.pipeline.policy import Outcome
from mcn_uima.tables.rows import Row
from mcn_uima.text import counted

log = logging.getLogger(__name__)

_BINS, _SAMPLE = 20, 20
_FAILURES_BEFORE_GIVING_UP = 20
_BETWEEN_MESSAGES = 2_000


class RunStats:
    def __init__(self) -> None:
        self.documents = 0
        self.failed: list[str] = []
        self.unread = 0
        """The mentions of the documents that failed."""
        self.models: set[str] = set()
        self.classes: dict[str | None, Counter[str]] = defaultdict(Counter)
        self.probabilities = {"concept": [0] * _BINS, "cuiless": [0] * _BINS}
        self.concepts: Counter[str] = Counter()
        self.names: dict[str, str] = {}
        self.cases: Counter[Case] = Counter()
        self.lists: dict[str, dict[Case, ReviewEntry]] = {name: {} for name in LISTS}
        self.notes = 0
        self.sample: list[Note] = []

    @property
    def outcomes(self) -> Counter[str]:
        return sum(self.classes.values(), Counter[str]())

    def count(self, row: Row) -> None:
        self.models.add(row["model_id"])
        self.classes[row["mention_class"]][row["outcome"]] += 1
        if concept := row["concept_id"]:
            self.concepts[concept] += 1
            self.names[concept] = row["name"]
        self.names.update((other["id"], other["name"]) for other in row["runners_up"])
        if row["probability"] is not None and row["outcome"] != Outcome.OVERRIDDEN:
            bins = self.probabilities["concept" if concept else "cuiless"]
            bins[min(int(row["probability"] * _BINS), _BINS - 1)] += 1

    def add(self, note: Note) -> None:
        for row in note.rows:
            entry = entry_for(row)
            self.cases[entry.case] += 1
            for name in lists_of(row):
                entries = self.lists[name]
                if entry.case not in entries:
                    entries[entry.case] = entry_for(row)
                entries[entry.case].add(row, note)
        self.notes += 1
        insort(self.sample, note, key=_lot)
        del self.sample[_SAMPLE:]


def collect_stats(tables: Sequence[Path], folder: Path) -> RunStats:
    tally = RunStats()
    for document, rows in rows_by_document(tables):
        tally.documents += 1
        for row in rows:
            tally.count(row)
        try:
            for note in read_notes(folder, document, rows):
                tally.add(note)
        except DocumentError as error:
            log.error("%s: %s", folder / document, error)
            tally.failed.append(document)
            tally.unread += len(rows)
        if len(tally.failed) == tally.documents == _FAILURES_BEFORE_GIVING_UP:
            break
        if tally.documents % _BETWEEN_MESSAGES == 0:
            log.info("Read %s.", counted(tally.documents, "document"))
    if not tally.documents:
        raise McnError(f"{', '.join(map(str, tables))}: has no mention to report on.")
    if len(tally.failed) == tally.documents:
        raise McnError(
            f"{folder}: does not have the table's documents. Pass --documents the output folder "
            "of the run that wrote the table."
        )
    return tally


def _lot(note: Note) -> bytes:
    """As good as random, but the same in whatever order the tables come."""
    return hashlib.sha256(ascii((note.document, note.view)).encode()).digest()
