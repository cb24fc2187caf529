"""The fuzzy name index, which finds misspelt and reworded names that the encoder misses.

It is a sorted array with two entries for each name. The high 32 bits are a hash of the name's
consonant skeleton, or of its sorted terms. The low 32 are its concept's index.
"""

import zlib
from collections.abc import Iterable
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from mcn_uima.model.concepts import Unchanged
from mcn_uima.model.embeddings import map_array
from mcn_uima.model.manifest import ROWS
from mcn_uima.records import Concept
from mcn_uima.text.spelling import skeleton
from mcn_uima.text.terms import sorted_terms

_FILE = "skeletons.npy"
_MOST_MATCHES = 32
_LOW_BITS = np.uint64(2**32 - 1)


def write_fuzzy_index(
    folder: Path, concepts: Iterable[Concept], unchanged: Unchanged | None = None
) -> None:
    entries = (
        hashed << 32 | index
        for index, concept in enumerate(concepts)
        if not unchanged or unchanged.old_indices[index] < 0
        for hashed in {hashed for name in concept.names for hashed in _hashes(name)}
    )
    array = np.fromiter(entries, np.uint64)
    if unchanged:
        array = np.concatenate([array, _copied_entries(unchanged)])
    array.sort()
    np.save(folder / ROWS / _FILE, array)


def _copied_entries(unchanged: Unchanged) -> NDArray[np.uint64]:
    """The earlier model's entries for the unchanged concepts, with their new indices."""
    entries = map_array(unchanged.folder / ROWS / _FILE)
    old_indices, copied = entries & _LOW_BITS, np.flatnonzero(unchanged.old_indices >= 0)
    new_indices = np.full(int(old_indices.max()) + 1, _LOW_BITS)
    new_indices[unchanged.old_indices[copied]] = copied
    moved = entries & ~_LOW_BITS | new_indices[old_indices]
    return np.extract(moved & _LOW_BITS != _LOW_BITS, moved)


class FuzzyNameIndex:
    """Finds the concepts that have a name with the same skeleton or terms as a text."""

    def __init__(self, folder: Path) -> None:
        self._entries = map_array(folder / ROWS / _FILE)

    def matches(self, text: str) -> list[int]:
        """The indices of the concepts, each once."""
        lowest = np.array([hashed << 32 for hashed in _hashes(text)], np.uint64)
        starts, stops = self._entries.searchsorted([lowest, lowest | _LOW_BITS]).tolist()
        found = [self._entries[a:b][:_MOST_MATCHES] for a, b in zip(starts, stops, strict=True)]
        return list(dict.fromkeys((np.concatenate(found) & _LOW_BITS).tolist()))


def _hashes(text: str) -> tuple[int, int]:
    return skeleton(text), zlib.crc32(f"{sorted_terms(text)}.".encode())
