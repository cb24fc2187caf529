"""Each mention's best concepts, out of blocks of scores that pass by once."""

import numpy as np
from numpy.typing import NDArray

from mcn_uima.linking.ranking import TIE_MARGIN
from mcn_uima.model.embeddings import Embeddings

Numbers = NDArray[np.int64]

MOST_MENTIONS = 512
"""A sort key has 9 bits for the mention, 23 for the score and 31 for the position."""
_STEPS = 2**21


class Best:
    """Few scores beat the worst that is kept, so a block costs little more than a comparison."""

    def __init__(self, mentions: int, keep: int) -> None:
        self._keep, self._waiting = keep, 0
        self._floor = np.full(mentions, -np.inf, np.float32)
        self.peak = self._floor.copy()
        self._found: list[tuple[Numbers, Numbers, Embeddings]] = []

    def offer(self, scores: Embeddings, concept_indices: Numbers) -> None:
        """`scores` is concepts by mentions."""
        np.maximum(self.peak, scores.max(axis=0), out=self.peak)
        if not self._found and len(scores) > self._keep:
            self._floor = np.partition(scores, -self._keep, axis=0)[-self._keep] - TIE_MARGIN
        places = np.flatnonzero(scores >= self._floor)
        rows, mentions = np.divmod(places, len(self.peak))
        self._found.append((mentions, concept_indices[rows], scores.ravel()[places]))
        self._waiting += len(places)
        if self._waiting > 2 * self._keep * len(self.peak):
            _, kept = self.result()
            self._floor = kept.min(axis=1) - TIE_MARGIN

    def join(self, other: "Best") -> None:
        np.maximum(self.peak, other.peak, out=self.peak)
        self._found += other._found

    def result(self) -> tuple[Numbers, Embeddings]:
        """Mentions by ranks. Of more ties for first place than fit, the earliest stay."""
        mentions, concept_indices, scores = (
            np.concatenate(p) for p in zip(*self._found, strict=True)
        )
        behind = self.peak[mentions] - scores
        steps = np.where(behind <= TIE_MARGIN, 0, np.ceil(behind.clip(max=3) * _STEPS))
        order = np.argsort(mentions << 54 | steps.astype(np.int64) << 31 | concept_indices)
        counts = np.bincount(mentions)
        firsts = (np.cumsum(counts) - counts)[:, None]
        kept = order[firsts + np.arange(min(self._keep, counts.min()))]
        self._found = [
            (mentions[kept].ravel(), concept_indices[kept].ravel(), scores[kept].ravel())
        ]
        self._waiting = kept.size
        return concept_indices[kept], scores[kept]
