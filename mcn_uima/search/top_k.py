"""A running top k for each text, over blocks of scores that are each seen once."""

import numpy as np
from numpy.typing import NDArray

from mcn_uima.compute.arrays import Indices
from mcn_uima.search import TIE_MARGIN, check_scores

Scores = NDArray[np.float32]

MOST_TEXTS = 512
"""A sort key has 9 bits for the text, 23 for the score and 31 for the concept."""
_SCORE_STEPS = 2**21


class TopK:
    """The k best concepts so far. Scores below the k-th best are skipped by one comparison."""

    def __init__(self, texts: int, k: int) -> None:
        self._k, self._pending = k, 0
        self._cutoff = np.full(texts, -np.inf, np.float32)
        self.best_score = self._cutoff.copy()
        self._entries: list[tuple[Indices, Indices, Scores]] = []
        """Text indices, concept indices and scores."""

    def add(self, scores: Scores, concept_indices: Indices) -> None:
        """`scores` is concepts by texts."""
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
