"""File locks that keep the runs which share an output folder from writing the same files."""

import hashlib
import json
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from mcn_uima.errors import McnError
from mcn_uima.files import atomic
from mcn_uima.files.documents import STATE_FOLDER, real_path
from mcn_uima.runs.shard import Shard


@contextmanager
def lock_shard(output: Path, shard: Shard, listed: Sequence[str] | None) -> Iterator[str]:
    """Lock one shard of a folder or list. Yields a writer name that no other running run has."""
    writer = _digest(json.dumps([str(shard), listed and sorted(listed)]))
    part = "" if shard == Shard() else f" shard {shard} of"
    whole = "this folder" if listed is None else "this list"
    with _lock(output, writer, f"{output}: another run is already writing{part} {whole}."):
        yield writer


@contextmanager
def lock_report(path: Path, output: Path, shard: Shard) -> Iterator[None]:
    """Lock the path of a table or summary, and refuse a path that another shard has written.

    If several shards were given one path, only the last shard's rows would remain.
    """
    name, remedy = _digest(str(real_path(path))), "Give each run a different file name."
    with _lock(output, name, f"{path}: another run is writing it. {remedy}"):
        owner_file = output / STATE_FOLDER / f".claim-{name}"
        owner = owner_file.read_text() if owner_file.exists() and path.exists() else ""
        if owner != str(shard) and owner.endswith(f"/{shard.count}"):
            raise McnError(f"{path}: was written by shard {owner}. {remedy}")
        with atomic.writing(owner_file):
            owner_file.write_text(str(shard))
        yield


@contextmanager
def _lock(output: Path, name: str, busy_message: str) -> Iterator[None]:
    """Take a lock without waiting. The operating system releases it if the process dies."""
    import filelock  # imported late, since it imports asyncio and would slow `--help`

    with atomic.writing(output):
        (output / STATE_FOLDER).mkdir(parents=True, exist_ok=True)
        try:
            path = output / STATE_FOLDER / f".lock-{name}"
            lock = filelock.FileLock(path).acquire(blocking=False)
        except filelock.Timeout:
            raise McnError(busy_message) from None
    with lock:
        yield


def _digest(text: str) -> str:
    return hashlib.sha256(os.fsencode(text)).hexdigest()[:16]
