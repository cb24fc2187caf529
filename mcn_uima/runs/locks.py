"""What keeps runs that share an output folder from each other's files, and from a user's."""

import hashlib
import json
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from mcn_uima.errors import McnError
from mcn_uima.files import atomic
from mcn_uima.files.documents import STATE, real_path
from mcn_uima.runs.shard import Shard
from mcn_uima.runs.summary import read_summary
from mcn_uima.tables.read import read_table


@contextmanager
def lock_shard(output: Path, shard: Shard, listed: Sequence[str] | None) -> Iterator[str]:
    """Yields a name that no other run has."""
    writer = _digest(json.dumps([str(shard), listed and sorted(listed)]))
    share = "" if shard == Shard() else f" shard {shard} of"
    what = "this folder" if listed is None else "this list"
    with _lock(output, writer, f"{output}: another run is already writing{share} {what}."):
        yield writer


@contextmanager
def claim(path: Path, output: Path, shard: Shard) -> Iterator[None]:
    """Runs that were given one name for their tables would leave only the last one's rows."""
    name, remedy = _digest(str(real_path(path))), "Give each run a name of its own."
    with _lock(output, name, f"{path}: another run is writing it. {remedy}"):
        place = output / STATE / f".claim-{name}"
        owner = place.read_text() if place.exists() and path.exists() else ""
        if owner != str(shard) and owner.endswith(f"/{shard.count}"):
            raise McnError(f"{path}: was written by shard {owner}. {remedy}")
        with atomic.writing(place):
            place.write_text(str(shard))
        yield


def withdraw(summary: Path, shard: Shard) -> None:
    """However early this run ends, the last one's summary must not pass for its own."""
    with suppress(McnError, OSError):
        last = read_summary(summary)
        if (last["status"], last.get("shard")) == ("finished", str(shard)):
            summary.unlink()


def check_replaceable(table: Path | None, summary: Path | None) -> None:
    """Those of an earlier run are known by their content."""
    for path, kind in ((table, "table"), (summary, "summary")):
        if path and path.exists() and path.stat().st_size:
            try:
                next(read_table(path), None) if path is table else read_summary(path)
            except McnError:
                raise McnError(
                    f"{path}: already exists, and is no {kind} of ours. Pass --force to overwrite."
                ) from None


@contextmanager
def _lock(output: Path, name: str, refusal: str) -> Iterator[None]:
    """The system frees it when the process dies."""
    import filelock  # it imports asyncio, which `--help` need not wait for

    with atomic.writing(output):
        (output / STATE).mkdir(parents=True, exist_ok=True)
        try:
            lock = filelock.FileLock(output / STATE / f".lock-{name}").acquire(blocking=False)
        except filelock.Timeout:
            raise McnError(refusal) from None
    with lock:
        yield


def _digest(text: str) -> str:
    return hashlib.sha256(os.fsencode(text)).hexdigest()[:16]
