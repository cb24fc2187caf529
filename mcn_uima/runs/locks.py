"""File locks that keep several runs from writing the same files."""

import hashlib
import json
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from mcn_uima.errors import McnError
from mcn_uima.files import atomic
from mcn_uima.files.documents import STATE_FOLDER, real_path
from mcn_uima.files.locks import lock, lock_output_file
from mcn_uima.runs.shard import Shard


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
