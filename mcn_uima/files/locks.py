"""File locks that never wait. The operating system releases one when its process dies."""

import hashlib
import os
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path

from mcn_uima.errors import McnError
from mcn_uima.files import atomic


@contextmanager
def lock(lock_file: Path, guarded: Path, busy_message: str) -> Iterator[None]:
    """Hold `lock_file`, or raise. `guarded` is the path that any other error names."""
    import filelock  # imported late, since it imports asyncio and would slow `--help`

    with atomic.writing(guarded):
        lock_file.parent.mkdir(parents=True, exist_ok=True)
        try:
            held = filelock.FileLock(lock_file).acquire(blocking=False)
        except filelock.Timeout:
            raise McnError(busy_message) from None
    with held:
        yield


def lock_output_file(path: Path) -> AbstractContextManager[None]:
    """Lock an output by a hidden file beside it, which any other run that writes it will find."""
    digest = hashlib.sha256(os.fsencode(path.name)).hexdigest()[:16]
    message = f"{path}: another run is writing it. Give each run a different file name."
    return lock(path.with_name(f".mcn-uima-{digest}.lock"), path, message)
