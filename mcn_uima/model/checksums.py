"""Checksums of a model's files, which are quick enough to check at every start."""

import hashlib
from collections.abc import Mapping
from pathlib import Path

_PIECE, _PIECES = 2**16, 512
"""A file of up to 32 MiB is read whole. Of a larger one, so much is read, evenly spread."""


def checksums_of(folder: Path, *parts: str) -> dict[str, str]:
    """The checksum of each file in these parts of the folder, by its path in the folder."""
    paths = (path for part in parts for path in [folder / part, *(folder / part).rglob("*")])
    files = (path for path in paths if path.is_file() and not path.name.startswith("."))
    return dict(sorted((path.relative_to(folder).as_posix(), _checksum(path)) for path in files))


def verify(folder: Path, checksums: Mapping[str, str]) -> None:
    for name, checksum in checksums.items():
        if _checksum(folder / name) != checksum:
            raise ValueError(f"{name} is not as it was written")


def _checksum(path: Path) -> str:
    size = path.stat().st_size
    digest = hashlib.sha256(str(size).encode())
    with path.open("rb") as file:
        if size <= _PIECE * _PIECES:
            digest.update(file.read())
        else:
            for piece in range(_PIECES):
                file.seek((size - _PIECE) * piece // (_PIECES - 1))
                digest.update(file.read(_PIECE))
    return digest.hexdigest()[:32]
