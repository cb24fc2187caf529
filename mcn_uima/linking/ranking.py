"""What goes to the arithmetic, and what comes back. Both are small, to pass between processes."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from mcn_uima.records import ScoreParts

TIE_MARGIN = 1e-6
"""Cosines this close are equal but for rounding, and the earlier concept ranks first."""
SPARE_RANKS = 32
"""Ranks kept beyond those asked for, so that all sides of a tie are there to choose from."""


class Query(NamedTuple):
    """All that a link depends on. Scoring sees nothing else, so it is safe as the cache's key."""

    text: str
    """With its abbreviations spelt out."""
    tuis: frozenset[str]
    """Those that its class makes likely."""
    top_k: int
    explain: bool


class Ranking(NamedTuple):
    """One mention's best concepts, best first."""

    concept_indices: list[int]
    similarities: list[float]
    probabilities: list[float]
    cuiless_probability: float
    tied: list[int]
    """The positions that tie with the first, even beyond the ranks asked for."""
    rival: float = -1.0
    """The score of the mentions that a site labelled CUI-less."""
    evidence: Sequence[ScoreParts] = ()
    truncated: bool = False

    @property
    def like_cuiless(self) -> bool:
        return self.rival >= self.similarities[0]

    def is_linked(self, threshold: float) -> bool:
        return self.similarities[0] > threshold and not self.like_cuiless

    def probability(self, threshold: float) -> float:
        """Of the answer, be it the best concept or CUI-less."""
        return self.probabilities[0] if self.is_linked(threshold) else self.cuiless_probability


def rankings_of(
    scores: NDArray[Any],
    concept_indices: NDArray[Any],
    log_sum: NDArray[Any],
    top_k: int,
    temperature: float,
    threshold: float,
) -> list[Ranking]:
    """From each mention's best cosines, and the log of all concepts' sum of exponentials."""
    scores, concept_indices = in_order(scores.clip(-1, 1).astype(float), concept_indices)
    log_total = np.logaddexp(log_sum, threshold / temperature)
    ties = (scores == scores[:, :1]).sum(axis=1).tolist()
    tied = [
        concept_indices[row, 1:n].tolist() if n > 1 else list[int]() for row, n in enumerate(ties)
    ]
    scores, concept_indices = scores[:, :top_k], concept_indices[:, :top_k]
    probabilities = np.exp((scores / temperature - log_total[:, None]).clip(max=0))
    none = np.exp(threshold / temperature - log_total)
    return list(
        map(Ranking, *(a.tolist() for a in (concept_indices, scores, probabilities, none)), tied)
    )


def in_order(
    scores: NDArray[Any], concept_indices: NDArray[Any]
) -> tuple[NDArray[Any], NDArray[Any]]:
    """Sort each row by score. Tied concepts get one score, and go by position."""
    rows, by_score = np.arange(len(scores))[:, None], np.argsort(-scores, axis=1)
    scores, concept_indices = scores[rows, by_score], concept_indices[rows, by_score]
    leads = np.zeros(scores.shape, np.int64)
    leads[:, 1:] = (scores[:, :-1] - scores[:, 1:] > TIE_MARGIN) * np.arange(1, scores.shape[1])
    leader = np.maximum.accumulate(leads, axis=1)
    return scores[rows, leader], concept_indices[
        rows, np.argsort(leader << 32 | concept_indices, axis=1)
    ]
