"""What goes to the arithmetic, and what comes back. Both are small, to pass between processes."""

from collections.abc import Sequence
from typing import NamedTuple

from mcn_uima.records import Parts

TIE_MARGIN = 1e-6
"""Cosines this close are equal but for rounding, and the earlier concept ranks first."""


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

    positions: list[int]
    similarities: list[float]
    probabilities: list[float]
    cuiless_probability: float
    tied: list[int]
    """The positions that tie with the first, even beyond the ranks asked for."""
    rival: float = -1.0
    """The score of the mentions that a site labelled CUI-less."""
    evidence: Sequence[Parts] = ()
    truncated: bool = False

    @property
    def like_cuiless(self) -> bool:
        return self.rival >= self.similarities[0]

    def is_linked(self, threshold: float) -> bool:
        return self.similarities[0] > threshold and not self.like_cuiless

    def probability(self, threshold: float) -> float:
        """Of the answer, be it the best concept or CUI-less."""
        return self.probabilities[0] if self.is_linked(threshold) else self.cuiless_probability
