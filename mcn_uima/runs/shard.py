"""Shards, which divide a run's documents among several jobs."""

import hashlib
import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from mcn_uima.files.documents import unzipped_name


@dataclass(frozen=True)
class Shard:
    """One of `count` disjoint parts of the documents, as `--shard I/N` names it."""

    number: int = 1
    """Counted from 1."""
    count: int = 1

    @classmethod
    def parse(cls, text: str) -> Self:
        """Parse "I/N". 0/N means N/N, so that jobs can be numbered from 0 or from 1."""
        match = re.fullmatch(r"\s*([0-9]{1,9})\s*/\s*([0-9]{1,9})\s*", text)
        if not match or not 0 <= int(match[1]) <= int(match[2]) > 0:
            raise ValueError(f"{text!r} is not I/N, with I from 1 to N or from 0 to N-1.")
        return cls(int(match[1]) or int(match[2]), int(match[2]))

    def __str__(self) -> str:
        return f"{self.number}/{self.count}"

    def contains(self, relative: Path) -> bool:
        """Decided by a hash of the path alone, so the answer is the same on every machine."""
        if self.count == 1:
            return True
        digest = hashlib.sha256(os.fsencode(unzipped_name(relative).as_posix())).digest()
        return int.from_bytes(digest[:8]) % self.count == self.number - 1
