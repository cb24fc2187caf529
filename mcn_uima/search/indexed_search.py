"""Approximate search on a CPU: an index proposes rows, which are then scored in float32."""

import logging
from pathlib import Path

import numpy as np

from mcn_uima.compute.arrays import Indices
from mcn_uima.model.embeddings import EmbeddingMatrix, Embeddings
from mcn_uima.model.manifest import Manifest
from mcn_uima.model.search_index import FEWEST_ROWS, SearchIndex, has_faiss, open_search_index
from mcn_uima.search import Floats, Neighbours, check_scores, sorted_neighbours
from mcn_uima.search.cpu_search import CpuSearch

log = logging.getLogger(__name__)

_ROWS_PER_CONCEPT = {"concepts": 2, "names": 3}
"""How many rows are asked of the index, for each concept that is wanted."""
_MOST_ROWS = 4_096
"""A text that needs a longer shortlist gets the exhaustive search."""
_REPEATED = -2.0
"""Stands for the cosine of a concept's other rows, and sorts after any real one."""


def host_search(matrix: EmbeddingMatrix, folder: Path, manifest: Manifest) -> CpuSearch:
    """The fastest search on a CPU, for the matrix that this model searches."""
    if index := open_search_index(folder, manifest):
        return IndexedSearch(matrix, index)
    if len(matrix.vectors) >= FEWEST_ROWS and has_faiss():
        log.info("%s: has no search index, so it is slow. `build --reuse` adds one.", folder)
    return CpuSearch(matrix)


class IndexedSearch(CpuSearch):
    """A search through a `SearchIndex`. It may miss a concept, but its cosines are exact."""

    def __init__(self, matrix: EmbeddingMatrix, index: SearchIndex) -> None:
        super().__init__(matrix)
        self._index = index

    def nearest(self, embeddings: Embeddings, count: int, temperature: float | None) -> Neighbours:
        """`log_rest` covers only the shortlist, so it is too low where many concepts are near."""
        layout = "concepts" if self._matrix.concept_indices is None else "names"
        return self._nearest(embeddings, count, temperature, count * _ROWS_PER_CONCEPT[layout])

    def _nearest(
        self, embeddings: Embeddings, count: int, temperature: float | None, shortlist: int
    ) -> Neighbours:
        if shortlist > _MOST_ROWS:
            return super().nearest(embeddings, count, temperature)
        rows = np.sort(self._index.search(embeddings, shortlist), axis=1)
        concept_indices, cosines = self._score(embeddings, rows)
        order = np.argsort(-cosines, axis=1, kind="stable")
        concept_indices = np.take_along_axis(concept_indices, order[:, :count], 1)
        cosines, rest = np.hsplit(np.take_along_axis(cosines, order, 1), [count])
        log_rest = np.full(len(rows), -np.inf)
        if temperature:
            terms = np.where(rest > _REPEATED, rest / temperature, -np.inf)
            log_rest = np.logaddexp.reduce(terms, axis=1)
        nearest = sorted_neighbours(concept_indices, cosines, log_rest)
        # Some concepts have hundreds of names, and can fill a shortlist.
        if (is_short := cosines[:, -1] == _REPEATED).any():
            again = self._nearest(embeddings[is_short], count, temperature, 4 * shortlist)
            for array, longer in zip(nearest, again, strict=True):
                array[is_short] = longer
        return nearest

    def _score(self, embeddings: Embeddings, rows: Indices) -> tuple[Indices, Floats]:
        """Each row's concept, and on a concept's first row its best cosine. The rows are sorted."""
        take, is_found = self._matrix.take, rows >= 0
        rows = rows.clip(min=0)
        cosines = np.stack([take(each) @ text for each, text in zip(rows, embeddings, strict=True)])
        check_scores(cosines)
        owners = self._matrix.concept_indices
        concept_indices = np.where(is_found, rows if owners is None else owners[rows], -1)
        firsts = np.flatnonzero(np.diff(concept_indices, axis=1, prepend=-2))
        best = np.full(rows.size, _REPEATED)
        best[firsts] = np.maximum.reduceat(cosines.ravel(), firsts)
        return concept_indices.clip(min=0), np.where(is_found, best.reshape(rows.shape), _REPEATED)
