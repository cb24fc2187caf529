"""The fuzzy name index, which finds misspelt names that the encoder misses.

It is a sorted array with an entry for each name: the hash of the name's consonant skeleton in the
high 32 bits, and its concept's index in the low 32.
"""

from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np

from mcn_uima.compute.arrays import HOST, Indices
from mcn_uima.model.embeddings import map_array
from mcn_uima.model.manifest import ROWS
from mcn_uima.records import Concept
from mcn_uima.text.spelling import skeleton

_FILE = "skeletons.npy"
_MOST_MATCHES = 16
_LOW_BITS = np.uint64(2**32 - 1)


def write_fuzzy_index(folder: Path, concepts: Iterable[Concept]) -> None:
    entries = (
        hashed << 32 | index
        for index, concept in enumerate(concepts)
        for hashed in {skeleton(name) for name in concept.names}
    )
    array = np.fromiter(entries, np.uint64)
    array.sort()
    np.save(folder / ROWS / _FILE, array)


class FuzzyNameIndex:
    """Finds the concepts that have a name with the same skeleton as a text."""

    def __init__(self, folder: Path) -> None:
        self._entries = map_array(folder / ROWS / _FILE)

    def matches(self, texts: Sequence[str]) -> tuple[Indices, Indices]:
        """The text's index and the concept's index, for each match."""
        lowest = np.array([skeleton(text) << 32 for text in texts], np.uint64)
        starts, stops = self._entries.searchsorted([lowest, lowest | _LOW_BITS])
        sizes = (stops - starts).clip(max=_MOST_MATCHES)
        concept_indices = self._entries[HOST.ranges(starts, sizes)] & _LOW_BITS
        return np.arange(len(texts)).repeat(sizes), concept_indices.astype(np.int64)
