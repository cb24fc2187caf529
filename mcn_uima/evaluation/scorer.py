"""The scorer behind `evaluate` and `compare`: it counts claims, and those that are right."""

import math
from collections import Counter
from collections.abc import Iterable, Set
from statistics import NormalDist
from typing import Self

_Z = NormalDist().inv_cdf(0.975)


class Score:
    """Counts of claims. A claim is one answer: a concept on a span, or that a mention has none."""

    def __init__(self) -> None:
        self.claims = self.right = self.gold = 0
        self._claims, self._right = Counter[str | int](), Counter[str | int]()
        """By document. A claim that names no document counts as one of its own."""

    @classmethod
    def of(cls, verdicts: Iterable[tuple[bool, str | None]]) -> Self:
        """The score of single claims, each given as whether it is right, and its document."""
        score = cls()
        for is_right, document in verdicts:
            score.add({is_right}, {True}, document)
        return score

    def add(self, claimed: Set[object], gold: Set[object], document: str | None) -> None:
        """Count what was claimed at one place, against what the gold has there."""
        origin, right = document or self.claims, len(claimed & gold)
        self.claims += len(claimed)
        self.right += right
        self.gold += len(gold)
        if claimed:
            self._claims[origin] += len(claimed)
            self._right[origin] += right

    @property
    def precision(self) -> float | None:
        """The share of claims that are right. With one claim for each mention, it is accuracy."""
        return _share(self.right, self.claims)

    @property
    def recall(self) -> float | None:
        return _share(self.right, self.gold)

    @property
    def f1(self) -> float | None:
        return _share(2 * self.right, self.claims + self.gold)

    @property
    def interval(self) -> tuple[float, float] | None:
        """Wilson's 95% interval of the precision."""
        if (share := self.precision) is None:
            return None
        size = self._effective_size(share)
        centre = share + _Z**2 / (2 * size)
        radius = _Z * math.sqrt(share * (1 - share) / size + _Z**2 / (4 * size**2))
        scale = 1 + _Z**2 / size
        return round((centre - radius) / scale, 12) + 0.0, round((centre + radius) / scale, 12)

    def _effective_size(self, share: float) -> float:
        """How many independent claims these are worth, after Korn and Graubard.

        A note repeats its mentions and the model its mistakes. The variance between documents
        tells by how much, and few documents tell it badly, so the size is cut for both.
        """
        documents, dof = len(self._claims), len(self._claims) - 1
        if not dof or share in (0, 1) or documents == self.claims:
            return documents  # with no variance to tell, assume the worst
        residuals = (self._right[each] - share * count for each, count in self._claims.items())
        variance = sum(r * r for r in residuals) / self.claims**2 * documents / dof
        size = min(self.claims, share * (1 - share) / variance) if variance else self.claims
        t = _Z + 2.37 / dof + 2.82 / dof**2 + 2.56 / dof**3  # Student's, as a series
        return max(1, size * (_Z / t) ** 2)


def _share(part: int, whole: int) -> float | None:
    return part / whole if whole else None
