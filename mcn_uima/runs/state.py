"""The output folder, with a record of how each document in it was made.

Each document has a file of its own, and no database is shared, so that any shards on any hosts can
write to one network folder. A record is written before its document, and also knows the output
that it is about to replace: so at any moment, a file of ours is known as ours.
"""

import hashlib
import json
import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from mcn_uima.errors import McnError
from mcn_uima.files import atomic
from mcn_uima.files.documents import STATE
from mcn_uima.pipeline.mention_record import MentionRecord
from mcn_uima.runs.fingerprint import FileFingerprint
from mcn_uima.runs.plan import Task
from mcn_uima.text import counted

FORMAT_VERSION = 1


class ResumeRecord(NamedTuple):
    settings: str
    source: str
    input: FileFingerprint
    outputs: list[FileFingerprint]
    """The one that this record describes, and then the one that it replaces, if any."""

    def is_from(self, source: str) -> bool:
        return self.input.fits(source, trust_times=self.source == os.path.abspath(source))


@dataclass(frozen=True)
class ResumeState:
    folder: Path
    settings: str
    """A hash of all but the input that a document's output depends on."""
    writer: str
    """Who holds the lock."""

    def check_replaceable(self, tasks: Iterable[Task]) -> None:
        faults = filter(None, map(self._why_not, tasks))
        if first := next(faults, None):
            others = sum(1 for _ in faults)
            more = f" So it is with {counted(others, 'other')}." if others else ""
            raise McnError(f"{first}{more} Pass --force to overwrite.")

    def records(self, task: Task) -> list[MentionRecord] | None:
        """None unless the document is done, from this input and with these settings."""
        record = self._record(task.name)
        if not (record and record.settings == self.settings and record.is_from(task.source)):
            return None
        if not record.outputs[0].fits(self.folder / task.name):
            return None
        try:
            lines = self._path(task.name).read_bytes().splitlines()
            self._remove_draft(task.name)  # of a run that was killed while it wrote the same bytes
            return [MentionRecord(*fields) for fields in json.loads(lines[1])]
        except (OSError, LookupError, ValueError, TypeError):
            return None

    def write(
        self, task: Task, read: FileFingerprint, data: bytes, records: Sequence[MentionRecord]
    ) -> None:
        target, old = self.folder / task.name, self._record(task.name)
        replaced = [mark for mark in old.outputs if mark.fits(target)][:1] if old else []
        with atomic.writing(target), atomic.new_file(target, self.writer) as file:
            file.write(data)
            file.flush()
            outputs = [FileFingerprint.of_draft(data, os.fstat(file.fileno())), *replaced]
            record = ResumeRecord(self.settings, os.path.abspath(task.source), read, outputs)
            lines = ({"format_version": FORMAT_VERSION, **record._asdict()}, records)
            with atomic.new_file(self._path(task.name), self.writer, sync=False) as own:
                own.writelines(json.dumps(x, separators=(",", ":")).encode() + b"\n" for x in lines)

    def remove(self, task: Task) -> bool:
        """An earlier run's output must not pass for this one's. Returns whether there was one."""
        name, target, record = task.name, self.folder / task.name, self._record(task.name)
        elsewhere = record and record.source != os.path.abspath(task.source)
        if elsewhere and not os.path.lexists(task.source):
            return False  # a mistyped path, and another input's output
        with atomic.writing(target):
            if present := target.is_file():
                target.unlink()
            self._remove_draft(name)
            self._path(name).unlink(missing_ok=True)
        return present

    def _remove_draft(self, name: str) -> None:
        atomic.draft_of(self.folder / name, self.writer).unlink(missing_ok=True)

    def _why_not(self, task: Task) -> str | None:
        target = self.folder / task.name
        if not os.path.lexists(target):
            return None
        record = self._record(task.name)
        if record is None and self._path(task.name).exists():
            return None  # a power cut tore the record, but we did write a document here
        if record is None:
            return f"{target}: already exists, and mcn-uima has no record of writing it."
        if not any(mark.fits(target) for mark in record.outputs):
            return f"{target}: was changed after mcn-uima wrote it."
        # Two patients' folders can each have a `note.xmi`.
        moved = os.path.abspath(task.source) != record.source and os.path.exists(record.source)
        other = moved and os.path.realpath(record.source) != os.path.realpath(task.source)
        if other and not record.is_from(task.source):
            return f"{target}: was made from {record.source}, not from {task.source}."
        return None

    def _record(self, name: str) -> ResumeRecord | None:
        try:
            with self._path(name).open("rb") as file:
                fields = json.loads(file.readline())
            if fields["format_version"] > FORMAT_VERSION:
                raise McnError(
                    f"{self.folder}: has resume state of format {fields['format_version']}, but "
                    f"this release reads up to format {FORMAT_VERSION}. Upgrade mcn-uima."
                )
            marks = [FileFingerprint(*mark) for mark in (fields["input"], *fields["outputs"])]
            return ResumeRecord(fields["settings"], fields["source"], marks[0], marks[1:])
        except (OSError, LookupError, ValueError, TypeError):
            return None

    def _path(self, name: str) -> Path:
        # cTAKES passes over a file only if its own name starts with a dot.
        digest = hashlib.sha256(os.fsencode(name)).hexdigest()
        return self.folder / STATE / f".{digest[:2]}" / f".{digest[2:32]}"
