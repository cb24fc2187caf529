"""Safe writing of files: atomic replacement, and locks against other processes.

A file is written as a hidden draft and then renamed, so it is never partial. A lock never waits,
and the operating system releases it when its process dies.
"""

import hashlib
import os
import secrets
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import BinaryIO

from mcn_uima.errors import McnError
from mcn_uima.files import atomic
from mcn_uima.files.permissions import UNRESTRICTED, Permissions, permissions_of


def write_file(path: Path, data: bytes, permissions: Permissions = UNRESTRICTED) -> None:
    with new_file(path, permissions=permissions) as file:
        file.write(data)


@contextmanager
def new_file(
    path: Path,
    writer: str | None = None,
    *,
    sync: bool = True,
    permissions: Permissions = UNRESTRICTED,
) -> Iterator[BinaryIO]:
    """Open a draft that replaces `path` if the block ends without an error.

    A `writer` name fixes the draft's name, so that a rerun reuses the draft of a killed process. No
    two running processes may have the same name. Without one, any other draft of `path` is removed,
    which makes a run that is still writing it fail. `sync` makes the data survive a power cut.

    The file gives no more access than `permissions`, the umask, and the file that it replaces.
    """
    permissions &= permissions_of(path)
    draft = draft_of(path, writer or "")
    path.parent.mkdir(parents=True, exist_ok=True)
    if not writer:
        for earlier in path.parent.glob(f"{draft.stem}-*.tmp"):
            earlier.unlink(missing_ok=True)
        draft = draft.with_stem(f"{draft.stem}-{secrets.token_hex(8)}")
    try:
        draft.unlink(missing_ok=True)
        with open(draft, "xb", opener=partial(os.open, mode=permissions.mode)) as file:
            if permissions.group is not None:
                permissions.restrict(file.fileno())
            try:
                yield file
            except BaseException:
                with suppress(OSError):  # on a full disk, its error would hide the first one
                    file.close()
                raise
            if sync:
                flush_to_disk(file)
        draft.replace(path)
    except BaseException:
        draft.unlink(missing_ok=True)
        raise


def flush_to_disk(file: BinaryIO) -> None:
    file.flush()
    os.fsync(file.fileno())


def draft_of(path: Path, writer: str) -> Path:
    # cTAKES reads every file of a folder, except those whose names start with a dot.
    digest = hashlib.sha256(os.fsencode(f"{writer}/{path.name}"))
    return path.with_name(f".mcn-uima-{digest.hexdigest()[:16]}.tmp")


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """Turn an `OSError`, such as a full disk, into an `McnError` that names the file."""
    try:
        yield
    except OSError as error:
        raise McnError(f"{path}: cannot be written: {error.strerror or error}.") from error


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
