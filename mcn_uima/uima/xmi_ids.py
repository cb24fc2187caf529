"""Facts about all the ids of an XMI file, read from its bytes instead of its tree, for speed."""

import re
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

JAVA_INT_LIMIT = 2**31

# The high bytes are for the two line ends that XML 1.1 adds to white space.
_ID_ATTRIBUTE = re.compile(rb""":id[\s\x80-\xff]*=[\s\x80-\xff]*["']([0-9]*)""")
_KEY_BYTES = 8
_KEY_MASKS = np.array([256**length - 1 for length in range(_KEY_BYTES + 1)], "<u8")
_IDS_AT_ONCE = 256


class IdIndex:
    """Says whether a file's ids are unique and how often one occurs, and gives out new ids.

    Bytes cannot tell an id from a look-alike, such as one in a comment. So every answer errs on the
    safe side: an id may be counted too often, but is never missed.
    """

    def __init__(self, source: bytes) -> None:
        """`source` comes from `xml.searchable_bytes`."""
        self._source = source
        ids = _ID_ATTRIBUTE.findall(source)
        self.are_unique = len(set(ids)) == len(ids)
        """If false, ids may still be unique, and only the tree can tell."""
        highest = max((int(id_) for id_ in ids if 0 < len(id_) <= 10), default=0)
        self._candidates = _candidate_ids(min(highest, JAVA_INT_LIMIT))
        self._unused: list[str] = []

    def occurrences(self, ids: Sequence[str]) -> list[int]:
        """How often each id stands in the file as a whole run of digits. 0 for other ids."""
        texts = np.array([id_ if id_.isascii() and id_.isdigit() else "" for id_ in ids], "S8")
        numbers, keys = self._numbers, texts.view("<u8")
        counts: Any = numbers.searchsorted(keys, "right") - numbers.searchsorted(keys, "left")
        return list(counts.tolist())

    def new_id(self) -> str:
        """An id that is nowhere in the file, so that no dangling reference starts to resolve."""
        while not self._unused:
            ids = list(map(str, next(self._candidates)))
            counts = self.occurrences(ids)
            self._unused = [id_ for id_, count in zip(ids, counts, strict=True) if not count][::-1]
        return self._unused.pop()

    @cached_property
    def _numbers(self) -> NDArray[np.uint64]:
        """A sorted key for each run of digits in the file: its first 8 bytes, as one integer."""
        padded = b"".join((b" ", self._source, b" " * _KEY_BYTES))
        is_digit = np.frombuffer(padded, np.uint8) - ord("0") < 10  # lower bytes wrap around
        edges = np.flatnonzero(is_digit[1:] != is_digit[:-1]) + 1
        starts, ends = edges[::2], edges[1::2]
        eight_bytes_at = np.ndarray(len(padded) - _KEY_BYTES, "<u8", padded, strides=1)
        return np.sort(eight_bytes_at[starts] & _KEY_MASKS[np.minimum(ends - starts, _KEY_BYTES)])


def _candidate_ids(highest: int) -> Iterator[range]:
    """Java's positive integers in blocks, starting above the highest id."""
    for ids in (range(highest + 1, JAVA_INT_LIMIT), range(1, highest)):
        for start in range(0, len(ids), _IDS_AT_ONCE):
            yield ids[start : start + _IDS_AT_ONCE]
