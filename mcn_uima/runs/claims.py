"""What keeps runs that share an output folder from each other's files, and from a user's."""

import hashlib
import json
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from mcn_uima import atomic
from mcn_uima.errors import McnError
from mcn_uima.pipeline.files import STATE, real_path
from mcn_uima.runs.shard import Shard
from mcn_uima.runs.summary import read_summary
from mcn_uima.tables.read import read_table


@contextmanager
def lock_shard(output: Path, shard: Shard, listed: Sequence[str] | None) -> Iterator[str]:
    """Yields a name that no other run has. The system frees the lock when the process dies."""
    import filelock  # it imports asyncio, which `--help` need not wait for

    writer = _digest(json.dumps([str(shard), listed and sorted(listed)]))
    with atomic.writing(output):
        (output / STATE).mkdir(parents=True, exist_ok=True)
        try:
            lock = filelock.FileLock(output / STATE / f".lock-{writer}").acquire(blocking=False)
        except filelock.Timeout:
            share = "" if shard == Shard() else f" shard {shard} of"
            what = "this folder" if listed is None else "this list"
            raise McnError(f"{output}: another run is already writing{share} {what}.") from None
    with lock:
        yield writer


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


def claim(path: Path, output: Path, shard: Shard) -> None:
    """Shards that were given one name for their tables would leave only the last one's rows."""
    if shard.count == 1:
        return
    place = output / STATE / f".claim-{_digest(f'{shard.count} {real_path(path)}')}"
    with atomic.writing(place), suppress(FileExistsError), place.open("x") as file:
        file.write(str(shard))
    if (owner := place.read_text()) not in ("", str(shard)):
        raise McnError(f"{path}: is written by shard {owner}. Give each shard a name of its own.")


def _digest(text: str) -> str:
    return hashlib.sha256(os.fsencode(text)).hexdigest()[:16]
