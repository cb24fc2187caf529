"""Checksums of a model's files: CRC-32s, which guard against damage and not against forgery."""

import hashlib
import json
import os
import zlib
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from mcn_uima.files import cache_folder

CRC = "crc32:"
_BLOCK_BYTES = 2**20
_REMEMBERED_FROM_BYTES = 2**26
"""The size from which a file's verification is remembered, and not redone at every start."""


def checksums_of(folder: Path, *parts: str) -> dict[str, str]:
    """The checksum of each file in these parts of the folder, by its path in the folder."""
    return {name: _crc(folder / name) for name in file_names(folder, parts)}


def checksum_of_json(value: Any) -> str:
    """A checksum that does not depend on the order of keys, white space or line ends."""
    return f"{CRC}{zlib.crc32(json.dumps(value, sort_keys=True).encode()):08x}"


def verify(folder: Path, checksums: Mapping[str, str], *, reread: bool = False) -> None:
    """Raise if a file is damaged. With `reread`, no earlier verification is trusted."""
    for name, checksum in checksums.items():
        if not _matches(folder / name, checksum, reread):
            raise ValueError(f"{name} is not as it was written")


def _matches(path: Path, checksum: str, reread: bool) -> bool:
    status = path.stat()
    if status.st_size < _REMEMBERED_FROM_BYTES:
        return _crc(path) == checksum
    marker = _verified_marker(status, checksum)
    if not reread and os.path.exists(marker):
        return True
    matches = _crc(path) == checksum
    with suppress(OSError):  # without a writable cache, the file is read at every start
        if matches:
            marker.parent.mkdir(parents=True, exist_ok=True)
            marker.touch()
        else:
            marker.unlink()
    return matches


def _verified_marker(status: os.stat_result, checksum: str) -> Path:
    """The empty file that records a verification. Any write to the verified file changes the name.

    That is because of the change time, which no copy tool can preserve.
    """
    identity = (status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns)
    digest = hashlib.sha256(repr((*identity, status.st_ctime_ns, checksum)).encode())
    return cache_folder() / "verified" / digest.hexdigest()[:32]


def file_names(folder: Path, parts: tuple[str, ...]) -> list[str]:
    """The relative paths of the files in these parts of a folder, except hidden ones."""
    paths = (path for part in parts for path in [folder / part, *(folder / part).rglob("*")])
    files = (path for path in paths if path.is_file() and not path.name.startswith("."))
    return sorted(path.relative_to(folder).as_posix() for path in files)


def _crc(path: Path) -> str:
    crc = 0
    with path.open("rb") as file:
        while block := file.read(_BLOCK_BYTES):
            crc = zlib.crc32(block, crc)
    return f"{CRC}{crc:08x}"
