"""The embeddings of a new model, copied from an old one wherever that has them."""

from collections.abc import Callable, Sequence
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from mcn_uima.encoders import NameEncoder
from mcn_uima.linking.model import Model
from mcn_uima.model.embeddings import open_embeddings
from mcn_uima.model.manifest import Layout
from mcn_uima.records import Concept
from mcn_uima.text.spelling import text_hash
from mcn_uima.training.build import EmbeddedBlock, encode_groups, name_groups
from mcn_uima.training.reuse import NONE, ConceptMap


class ReusedRows:
    """Gives the rows of one matrix, and encodes only those that the old model's matrix lacks."""

    def __init__(
        self,
        old: Model,
        concept_map: ConceptMap,
        layout: Layout,
        get_encoder: Callable[[], NameEncoder],
    ) -> None:
        self._old, self._map, self._get_encoder = old, concept_map, get_encoder
        self._layout: Layout = layout
        self._matrix = open_embeddings(old.folder, old.manifest, layout)
        self.encoded_names = 0
        self.keeps_rows = concept_map.has_same_names
        """For each new concept, whether it has just the rows that it had in the old model."""
        # No names give a trained embedding. It outlasts a change of names where there is a
        # ranker to find the new ones.
        if layout == "concepts" and old.manifest.training and old.manifest.reranks:
            self.keeps_rows = concept_map.old_indices != NONE

    def __call__(self, block: Sequence[Concept], first_index: int) -> EmbeddedBlock:
        old_rows = np.concatenate(
            [self._old_rows(index, concept) for index, concept in enumerate(block, first_index)]
        )
        is_new = old_rows == NONE
        rows = np.empty((len(old_rows), self._matrix.vectors.shape[1]), np.float32)
        rows[~is_new] = self._matrix.take(old_rows[~is_new])
        if not is_new.any():
            return EmbeddedBlock(rows, 0)
        groups = name_groups(block, self._layout)
        new_groups = [groups[row] for row in np.flatnonzero(is_new)]
        rows[is_new], truncated = encode_groups(self._get_encoder(), new_groups)
        self.encoded_names += sum(map(len, new_groups))
        return EmbeddedBlock(rows, truncated)

    def _old_rows(self, index: int, concept: Concept) -> NDArray[np.int64]:
        """Where the old matrix has each of a new concept's rows, or `NONE`."""
        if self.keeps_rows[index]:
            old_index = self._map.old_indices[index]
            return np.arange(*self._matrix.starts[old_index : old_index + 2], dtype=np.int64)
        if self._layout == "concepts":
            return np.array([NONE])
        hashes, rows = self._rows_by_hash
        wanted = np.array(list(map(text_hash, concept.names)), np.int64)
        positions = hashes.searchsorted(wanted).clip(max=len(hashes) - 1)
        return np.where(hashes[positions] == wanted, rows[positions], NONE)

    @cached_property
    def _rows_by_hash(self) -> tuple[NDArray[np.int64], NDArray[np.intp]]:
        """The sorted hashes of the old names, and their rows. A dict would take gigabytes."""
        names = (name for concept in self._old.concepts for name in concept.names)
        hashes = np.fromiter(map(text_hash, names), np.int64)
        rows = hashes.argsort(kind="stable")
        return hashes[rows], rows
