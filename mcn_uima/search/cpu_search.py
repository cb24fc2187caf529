"""Exhaustive search on a CPU with numpy: a scan of the whole matrix, a block at a time."""

from functools import cached_property
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from mcn_uima.model.embeddings import Embeddings, Indices
from mcn_uima.search import (
    TIE_MARGIN,
    Neighbours,
    Search,
    check_scores,
    log_remainder,
    sorted_neighbours,
)

_ROWS_AT_ONCE = 1_024
"""The rows in a block, whose scores then stay in the processor's cache."""
Scores = NDArray[np.float32]
MOST_TEXTS = 512
"""The texts in one scan.

A sort key has 9 bits for the text, 23 for the score, 31 for the concept.
"""
_SCORE_STEPS = 2**21


class _Block(NamedTuple):
    """The rows of some consecutive concepts. The concepts with most rows are listed first."""

    rows: slice
    concept_indices: Indices
    first_rows: Indices
    """Each concept's first row in the block."""
    longer_than: list[int]
    """How many concepts have more than 1 row, more than 2, and so on."""

    def best_of_each_concept(self, row_scores: NDArray[Any]) -> NDArray[Any]:
        if not self.longer_than:
            return row_scores
        best = row_scores[self.first_rows]
        for step, count in enumerate(self.longer_than, 1):
            np.maximum(best[:count], row_scores[self.first_rows[:count] + step], out=best[:count])
        return best


class CpuSearch(Search):
    """The exhaustive search on a CPU, in float32. It does not import torch."""

    def nearest(self, embeddings: Embeddings, count: int, temperature: float | None) -> Neighbours:
        batches = np.array_split(embeddings, -(-len(embeddings) // MOST_TEXTS))
        results = [self._scan(batch, count, temperature) for batch in batches]
        return Neighbours(*map(np.concatenate, zip(*results, strict=True)))

    def _scan(self, embeddings: Embeddings, count: int, temperature: float | None) -> Neighbours:
        top, log_sum = TopK(len(embeddings), count), np.full(len(embeddings), -np.inf)
        for block in self._blocks:
            scores = block.best_of_each_concept(self._matrix.vectors[block.rows] @ embeddings.T)
            top.add(scores, block.concept_indices)
            if temperature:
                scores -= top.best_score
                scores *= 1 / temperature
                sums = np.exp(scores, out=scores).sum(axis=0).astype(float).clip(min=1e-300)
                shift = top.best_score.astype(float) / temperature
                log_sum = np.logaddexp(log_sum, np.log(sums) + shift)
        concept_indices, cosines = top.result()
        log_rest = log_remainder(log_sum, cosines, temperature)
        return sorted_neighbours(concept_indices, cosines, log_rest)

    @cached_property
    def _blocks(self) -> list[_Block]:
        starts, blocks = self._matrix.starts, []
        cuts = starts.searchsorted(range(0, starts[-1], _ROWS_AT_ONCE))
        for first, last in pairwise(np.unique([*cuts, self._matrix.concepts]).tolist()):
            sizes = np.diff(starts[first : last + 1])
            concept_indices = first + np.argsort(-sizes, kind="stable")
            longer_than = (len(sizes) - np.cumsum(np.bincount(sizes))[1:-1]).tolist()
            first_rows = starts[concept_indices] - starts[first]
            rows = slice(starts[first], starts[last])
            blocks.append(_Block(rows, concept_indices, first_rows, longer_than))
        return blocks


class TopK:
    """The k best concepts so far. Scores below the k-th best are skipped by one comparison."""

    def __init__(self, texts: int, k: int) -> None:
        self._k, self._pending = k, 0
        self._cutoff = np.full(texts, -np.inf, np.float32)
        self.best_score = self._cutoff.copy()
        self._entries: list[tuple[Indices, Indices, Scores]] = []
        """Text indices, concept indices and scores."""

    def add(self, scores: Scores, concept_indices: Indices) -> None:
        """Take in a block of scores, as concepts by texts."""
        np.maximum(self.best_score, scores.max(axis=0), out=self.best_score)
        check_scores(self.best_score)
        if not self._entries and len(scores) > self._k:
            self._cutoff = np.partition(scores, -self._k, axis=0)[-self._k] - TIE_MARGIN
        cells = np.flatnonzero(scores >= self._cutoff)
        rows, texts = np.divmod(cells, len(self.best_score))
        self._entries.append((texts, concept_indices[rows], scores.ravel()[cells]))
        self._pending += len(cells)
        if self._pending > 2 * self._k * len(self.best_score):
            _, kept_scores = self.result()
            self._cutoff = kept_scores.min(axis=1) - TIE_MARGIN

    def result(self) -> tuple[Indices, Scores]:
        """Texts by ranks. If more than k concepts tie for first place, the earliest are kept."""
        texts, concepts, scores = map(np.concatenate, zip(*self._entries, strict=True))
        behind = self.best_score[texts] - scores
        steps = np.where(behind <= TIE_MARGIN, 0, np.ceil(behind.clip(max=3) * _SCORE_STEPS))
        order = np.argsort(texts << 54 | steps.astype(np.int64) << 31 | concepts)
        counts = np.bincount(texts)
        firsts = (np.cumsum(counts) - counts)[:, None]
        kept = order[firsts + np.arange(min(self._k, counts.min()))]
        self._entries = [(texts[kept].ravel(), concepts[kept].ravel(), scores[kept].ravel())]
        self._pending = kept.size
        return concepts[kept], scores[kept]
