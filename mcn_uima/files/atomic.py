"""Files that appear whole or not at all."""

import hashlib
import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from mcn_uima.errors import McnError


def write_file(path: Path, data: bytes) -> None:
    with new_file(path) as file:
        file.write(data)


@contextmanager
def new_file(path: Path, writer: str | None = None, *, sync: bool = True) -> Iterator[BinaryIO]:
    """A `writer` must be the only process of that name. It takes over the draft of a killed one."""
    draft = draft_of(path, writer or secrets.token_hex(8))
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        draft.unlink(missing_ok=True)
        with draft.open("xb") as file:
            yield file
            file.flush()
            if sync:
                os.fsync(file.fileno())
        draft.replace(path)
    except BaseException:
        draft.unlink(missing_ok=True)
        raise


def draft_of(path: Path, writer: str) -> Path:
    # cTAKES reads every file of a folder, except those whose names start with a dot.
    digest = hashlib.sha256(os.fsencode(f"{writer}/{path.name}"))
    return path.with_name(f".mcn-uima-{digest.hexdigest()[:16]}.tmp")


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """Name the file, which an error such as a full disk does not."""
    try:
        yield
    except OSError as error:
        raise McnError(f"{path}: cannot be written: {error.strerror or error}.") from error
