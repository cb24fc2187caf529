"""A stable share of the documents."""

import hashlib
import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from mcn_uima.files.documents import unzipped_name


@dataclass(frozen=True)
class Shard:
    number: int = 1
    """From 1."""
    count: int = 1

    @classmethod
    def parse(cls, text: str) -> Self:
        """0/N is N/N, so that jobs numbered from 0 and from 1 both take each shard once."""
        match = re.fullmatch(r"\s*([0-9]{1,9})\s*/\s*([0-9]{1,9})\s*", text)
        if not match or not 0 <= int(match[1]) <= int(match[2]) > 0:
            raise ValueError(f"{text!r} is not I/N, with I from 1 to N or from 0 to N-1.")
        return cls(int(match[1]) or int(match[2]), int(match[2]))

    def __str__(self) -> str:
        return f"{self.number}/{self.count}"

    def takes(self, relative: Path) -> bool:
        """By the path alone, so that other documents and other machines change nothing."""
        if self.count == 1:
            return True
        digest = hashlib.sha256(os.fsencode(unzipped_name(relative).as_posix())).digest()
        return int.from_bytes(digest[:8]) % self.count == self.number - 1
