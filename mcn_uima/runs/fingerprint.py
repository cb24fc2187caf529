"""Telling whether a file is as it was, mostly without reading it."""

import hashlib
import os
import time
from typing import NamedTuple, Self

_CLOCK_STEP_NS = 2 * 10**9
"""Some file systems give two changes this close the same time."""


class FileFingerprint(NamedTuple):
    sha256: str
    size: int
    modified: int | None
    changed: int | None
    """The inode's time, which a copy that keeps the other one still moves."""

    @classmethod
    def of_input(cls, data: bytes, before: os.stat_result) -> Self:
        settled = time.time_ns() - before.st_ctime_ns > _CLOCK_STEP_NS
        times = (before.st_mtime_ns, before.st_ctime_ns) if settled else (None, None)
        return cls(hashlib.sha256(data).hexdigest(), len(data), *times)

    @classmethod
    def of_draft(cls, data: bytes, after: os.stat_result) -> Self:
        # Renaming it will move the inode's time.
        return cls(hashlib.sha256(data).hexdigest(), len(data), after.st_mtime_ns, None)

    def fits(self, path: str | os.PathLike[str], *, trust_times: bool = True) -> bool:
        try:
            now = os.stat(path)
            if now.st_size != self.size:
                return False
            same_times = now.st_mtime_ns == self.modified and self.changed in (
                None,
                now.st_ctime_ns,
            )
            if trust_times and same_times:
                return True
            with open(path, "rb") as file:
                return hashlib.file_digest(file, "sha256").hexdigest() == self.sha256
        except OSError:
            return False
