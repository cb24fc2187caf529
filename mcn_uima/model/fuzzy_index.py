"""An index of names by skeleton, which finds misspelt names that the encoder misses."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np

from mcn_uima.model.manifest import ROWS
from mcn_uima.records import Concept
from mcn_uima.text.spelling import skeleton

_SKELETONS = "skeletons.npy"
_MOST_OWNERS = 16
_LOW_HALF = 2**32 - 1
"""An entry is a skeleton in the high half, and a concept's position in the low."""


def write_fuzzy_index(folder: Path, concepts: Iterable[Concept]) -> None:
    entries = (
        hashed << 32 | concept_index
        for concept_index, concept in enumerate(concepts)
        for hashed in {skeleton(name) for name in concept.names}
    )
    index = np.fromiter(entries, np.uint64)
    index.sort()
    np.save(folder / ROWS / _SKELETONS, index)


class FuzzyNameIndex:
    """Finds the concepts that have a name with a text's skeleton."""

    def __init__(self, folder: Path) -> None:
        self._index = np.load(folder / ROWS / _SKELETONS, mmap_mode="r").view(np.ndarray)

    def owners(self, text: str) -> list[int]:
        hashed = skeleton(text)
        bounds = np.array([hashed << 32, hashed << 32 | _LOW_HALF], np.uint64)
        entries = self._index[slice(*self._index.searchsorted(bounds))][:_MOST_OWNERS]
        return [entry & _LOW_HALF for entry in entries.tolist()]
