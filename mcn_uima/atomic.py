"""Files and folders that appear whole or not at all."""

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


def write_file(path: Path, data: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = _beside(path)
    try:
        with draft.open("xb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


@contextmanager
def new_folder(path: Path, *, replace: bool) -> Iterator[Path]:
    """Yield an empty folder, which becomes `path` if the block succeeds."""
    draft, old = _beside(path), _beside(path)
    draft.mkdir(parents=True)
    try:
        yield draft
        for file in filter(Path.is_file, draft.rglob("*")):
            with file.open("r+b") as stream:
                os.fsync(stream.fileno())
        if replace and path.exists():
            path.rename(old)
        draft.rename(path)
    finally:
        if old.exists() and not path.exists():
            old.rename(path)
        shutil.rmtree(draft, ignore_errors=True)
        shutil.rmtree(old, ignore_errors=True)


def _beside(path: Path) -> Path:
    # cTAKES reads every file of a folder, except those whose names start with a dot.
    return path.with_name(f".mcn-uima-{secrets.token_hex(8)}.tmp")
