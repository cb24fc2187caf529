"""Resume state: a record of how each output document was made, and the locks of a run.

Each document's record is a file in the output folder. There is no shared database, so shards on
several hosts can write to one network folder. A record is written before its document is renamed
into place, and it also describes the output that is being replaced. So wherever a run is killed,
the next run recognizes the file that it finds as mcn-uima's.
"""

import hashlib
import json
import os
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, Self

import msgspec

from mcn_uima.errors import McnError
from mcn_uima.files import atomic
from mcn_uima.files.atomic import lock, lock_output_file
from mcn_uima.files.documents import STATE_FOLDER, real_path
from mcn_uima.files.permissions import permissions_of
from mcn_uima.linking.model import Model
from mcn_uima.messages import counted
from mcn_uima.pipeline.mention_record import MentionRecord
from mcn_uima.runs.plan import Shard, Task
from mcn_uima.settings import RunSettings

SCORING_VERSION = 9
"""The version of the linker's output.

Raise it when the same model and options can give other output, so that a rerun redoes every
document.
"""
FORMAT_VERSION = 1
_CLOCK_STEP_NS = 2 * 10**9
"""The time within which some file systems give two changes the same timestamp."""


def settings_hash(model: Model, settings: RunSettings, encoding: str = "") -> str:
    """Hash all that a document's output depends on, except its input.

    The device, workers and shard change only rounding, and are left out.
    """
    plain = ("exact", "existing", "cuiless", "nested", "concept_feature", "iri_prefix", "standoff")
    values: dict[str, Any] = {
        "scoring": SCORING_VERSION,
        "model": model.id,
        "threshold": model.threshold,
        "abbreviations": model.site.abbreviations,
        "overrides": model.site.overrides.settings(),
        "context": float(model.reads_context),
        "types": asdict(settings.types),
        "mention_types": sorted(set(settings.mention_types)),
        "views": sorted(set(settings.views)),
        "top_k": settings.candidates,
        "find": settings.find and (encoding or True),
        **{name: getattr(settings, name) for name in plain},
    }
    # Unset options are left out, so that a new option in a later release keeps old hashes valid.
    chosen = {name: value for name, value in values.items() if value}
    return hashlib.sha256(json.dumps(chosen, sort_keys=True).encode()).hexdigest()[:32]


class FileFingerprint(NamedTuple):
    """A file's hash, size and times, to tell whether it changed. Stored in this field order."""

    sha256: str
    size: int
    mtime_ns: int | None
    ctime_ns: int | None
    """Unlike the mtime, this changes even when a copy preserves timestamps."""

    @classmethod
    def of_input(cls, data: bytes, status: os.stat_result) -> Self:
        """The fingerprint of a file that was read.

        `status` is from before the read. Recent times are left out, as they prove nothing.
        """
        is_settled = time.time_ns() - status.st_ctime_ns > _CLOCK_STEP_NS
        times = (status.st_mtime_ns, status.st_ctime_ns) if is_settled else (None, None)
        return cls(hashlib.sha256(data).hexdigest(), len(data), *times)

    @classmethod
    def of_output(cls, data: bytes, status: os.stat_result) -> Self:
        """The fingerprint of a file that was written.

        `status` is from after the write. The ctime is left out, as renaming will change it.
        """
        return cls(hashlib.sha256(data).hexdigest(), len(data), status.st_mtime_ns, None)

    def matches(self, path: str | os.PathLike[str], *, trust_times: bool = True) -> bool:
        """Whether the file has this content. It is not read if its size and times decide that."""
        try:
            status = os.stat(path)
            if status.st_size != self.size:
                return False
            same_ctime = self.ctime_ns in (None, status.st_ctime_ns)
            if trust_times and same_ctime and status.st_mtime_ns == self.mtime_ns:
                return True
            with open(path, "rb") as file:
                return hashlib.file_digest(file, "sha256").hexdigest() == self.sha256
        except OSError:
            return False


class ResumeRecord(NamedTuple):
    """The first line of a document's state file. The names of the fields are its JSON keys."""

    settings: str
    source: str
    input: FileFingerprint
    outputs: list[FileFingerprint]
    """The output that this record describes, and then the output that it replaces, if any."""

    def is_from(self, source: str) -> bool:
        return self.input.matches(source, trust_times=self.source == os.path.abspath(source))


@dataclass(frozen=True)
class ResumeState:
    """An output folder, whose documents are written and removed together with their records."""

    folder: Path
    settings: str
    """The run's `settings_hash`."""
    writer: str
    """The name of the run that holds the lock, from `lock_shard`."""

    def check_replaceable(self, tasks: Iterable[Task]) -> None:
        """Refuse the run if it would overwrite a file that it cannot account for."""
        conflicts = filter(None, map(self._conflict, tasks))
        if first := next(conflicts, None):
            others = sum(1 for _ in conflicts)
            more = f" The run would also overwrite {counted(others, 'other')}." if others else ""
            raise McnError(f"{first}{more} Pass --force to overwrite.")

    def check_none_lost(self, empty_links: Sequence[Path]) -> None:
        """Refuse the run if an earlier one read documents through a link that is now empty."""
        links = {os.path.join(os.path.abspath(link), ""): link for link in empty_links}
        paths = self.folder.glob(f"{STATE_FOLDER}/.*/.*") if links else ()
        for record in filter(None, map(self._read_record, paths)):
            for prefix, link in links.items():
                if record.source.startswith(prefix):
                    raise McnError(
                        f"{link}: is empty, but an earlier run read documents there. Mount its "
                        "drive, or remove the link if they are gone for good."
                    )

    def finished_records(self, task: Task) -> list[MentionRecord] | None:
        """The document's mentions, if it is already done from this input with these settings."""
        path = self._record_path(task.name)
        record = self._read_record(path)
        if not (record and record.settings == self.settings and record.is_from(task.source)):
            return None
        if not record.outputs[0].matches(self.folder / task.name):
            return None
        try:
            lines = path.read_bytes().splitlines()
            self._remove_draft(task.name)  # left by a run that was killed while redoing it
            permissions = task.permissions()  # the input may have been made private since
            permissions.restrict(self.folder / task.name)
            permissions.restrict(path)
            return [MentionRecord(*fields) for fields in json.loads(lines[1])]
        except (OSError, LookupError, ValueError, TypeError):
            return None

    def write(
        self, task: Task, input_: FileFingerprint, data: bytes, mentions: Sequence[MentionRecord]
    ) -> None:
        """Write an output document and its record."""
        target, record_path = self.folder / task.name, self._record_path(task.name)
        old = self._read_record(record_path)
        replaced = [output for output in old.outputs if output.matches(target)][:1] if old else []
        permissions = task.permissions() & permissions_of(target)
        new_file = partial(atomic.new_file, writer=self.writer, permissions=permissions)
        with atomic.writing(target), new_file(target) as file:
            file.write(data)
            file.flush()
            outputs = [FileFingerprint.of_output(data, os.fstat(file.fileno())), *replaced]
            record = ResumeRecord(self.settings, os.path.abspath(task.source), input_, outputs)
            # msgspec is far faster, but only json can write a path that is not UTF-8.
            header = {"format_version": FORMAT_VERSION, **record._asdict()}
            lines = (
                json.dumps(header, separators=(",", ":")).encode(),
                msgspec.json.encode(mentions),
            )
            with new_file(record_path, sync=False) as record_file:
                record_file.write(b"%b\n%b\n" % lines)

    def remove(self, task: Task) -> bool:
        """Delete a failed document's earlier output and record. Returns whether there was one."""
        target, record_path = self.folder / task.name, self._record_path(task.name)
        record = self._read_record(record_path)
        has_other_source = record and record.source != os.path.abspath(task.source)
        if has_other_source and not os.path.lexists(task.source):
            return False  # the path was mistyped, and the output belongs to another input
        with atomic.writing(target):
            if had_output := target.is_file():
                target.unlink()
            self._remove_draft(task.name)
            record_path.unlink(missing_ok=True)
        return had_output

    def remove_drafts(self, tasks: Iterable[Task]) -> None:
        """Delete what workers that were stopped may have left of these documents and records."""
        for task in tasks:
            with suppress(OSError):
                self._remove_draft(task.name)
                atomic.draft_of(self._record_path(task.name), self.writer).unlink(missing_ok=True)

    def _remove_draft(self, name: str) -> None:
        atomic.draft_of(self.folder / name, self.writer).unlink(missing_ok=True)

    def _conflict(self, task: Task) -> str | None:
        """Why the file at the document's output path must not be overwritten, or None."""
        target = self.folder / task.name
        if not os.path.lexists(target):
            return None
        record_path = self._record_path(task.name)
        record = self._read_record(record_path)
        if record is None and record_path.exists():
            return None  # a power cut damaged the record, but mcn-uima did write this document
        if record is None:
            return f"{target}: already exists, and mcn-uima has no record of writing it."
        if not any(output.matches(target) for output in record.outputs):
            return f"{target}: was changed after mcn-uima wrote it."
        # Two patients' folders can each have a `note.xmi`.
        has_other_source = (
            os.path.abspath(task.source) != record.source
            and os.path.exists(record.source)
            and os.path.realpath(record.source) != os.path.realpath(task.source)
        )
        if has_other_source and not record.is_from(task.source):
            return f"{target}: was made from {record.source}, not from {task.source}."
        return None

    def _read_record(self, path: Path) -> ResumeRecord | None:
        """Read a document's record. The result is None if that is missing or damaged."""
        try:
            with path.open("rb") as file:
                fields = json.loads(file.readline())
            if fields["format_version"] > FORMAT_VERSION:
                raise McnError(
                    f"{self.folder}: has resume state of format {fields['format_version']}, but "
                    f"this release reads up to format {FORMAT_VERSION}. Upgrade mcn-uima."
                )
            input_ = FileFingerprint(*fields["input"])
            outputs = [FileFingerprint(*output) for output in fields["outputs"]]
            return ResumeRecord(fields["settings"], fields["source"], input_, outputs)
        except (OSError, LookupError, ValueError, TypeError):
            return None

    def _record_path(self, name: str) -> Path:
        # Every name starts with a dot, since cTAKES reads other files even in a hidden folder.
        digest = hashlib.sha256(os.fsencode(name)).hexdigest()
        return self.folder / f"{STATE_FOLDER}/.{digest[:2]}/.{digest[2:32]}"


@contextmanager
def lock_shard(output: Path, shard: Shard, listed: Sequence[str] | None) -> Iterator[str]:
    """Lock one shard of a folder or list. Yields a writer name that no other running run has."""
    writer = _digest(json.dumps([str(shard), listed and sorted(listed)]))
    part = "" if shard == Shard() else f" shard {shard} of"
    whole = "this folder" if listed is None else "this list"
    message = f"{output}: another run is already writing{part} {whole}."
    with lock(output / STATE_FOLDER / f".lock-{writer}", output, message):
        yield writer


@contextmanager
def lock_report(path: Path, output: Path, shard: Shard) -> Iterator[None]:
    """Lock the path of a table or summary, and refuse a path that another shard has written.

    If several shards were given one path, only the last shard's rows would remain.
    """
    name, remedy = _digest(str(real_path(path))), "Give each run a different file name."
    with lock_output_file(path):
        owner_file = output / STATE_FOLDER / f".claim-{name}"
        owner = owner_file.read_text() if owner_file.exists() and path.exists() else ""
        if owner != str(shard) and owner.endswith(f"/{shard.count}"):
            raise McnError(f"{path}: was written by shard {owner}. {remedy}")
        with atomic.writing(owner_file):
            owner_file.write_text(str(shard))
        yield


def report_writer(output: Path, writer: str) -> str:
    """The writer name for a table or summary, whose folder runs with other outputs may share."""
    return _digest(f"{real_path(output)}/{writer}")


def _digest(text: str) -> str:
    return hashlib.sha256(os.fsencode(text)).hexdigest()[:16]
