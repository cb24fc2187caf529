"""The metrics that `evaluate` reports. docs/reference/evaluation.md defines each."""

import math
from collections import defaultdict
from collections.abc import Container, Iterable, Sequence
from dataclasses import dataclass
from statistics import NormalDist
from typing import Self

from mcn_uima.corpora.labelled import GoldKind
from mcn_uima.evaluation.answers import Answer

_Z = NormalDist().inv_cdf(0.975)
_BINS = 10


@dataclass(frozen=True)
class SubsetScore:
    """The size of a subset of the mentions, and the accuracy on it."""

    mentions: int
    accuracy: float | None

    @classmethod
    def of(cls, rights: Iterable[bool]) -> Self:
        outcomes = list(rights)
        return cls(len(outcomes), sum(outcomes) / len(outcomes) if outcomes else None)


@dataclass(frozen=True, kw_only=True)
class Scores:
    """A model's metrics on a corpus, at one threshold."""

    mentions: int
    threshold: float
    accuracy: float
    interval: tuple[float, float]
    top5_accuracy: float
    lenient: SubsetScore
    links: SubsetScore
    seen: SubsetScore
    unseen: SubsetScore
    cuiless: SubsetScore
    unknown_id: int
    several_ids: int
    cuiless_precision: float | None
    cuiless_recall: float | None
    calibration_error: float
    by_class: dict[str, SubsetScore]
    """Strict accuracy for each mention class, the commonest first."""


def score(answers: Sequence[Answer], threshold: float, seen: Container[int]) -> Scores:
    """`seen` has the indices of the concepts that had training mentions."""

    def strictly(chosen: Iterable[Answer]) -> SubsetScore:
        return SubsetScore.of(answer.is_right(threshold) for answer in chosen)

    def is_seen(answer: Answer) -> bool:
        return any(concept_index in seen for concept_index in answer.gold.concept_indices)

    kinds = {kind: [answer for answer in answers if answer.gold.kind == kind] for kind in GoldKind}
    rights = [answer.is_right(threshold) for answer in answers]
    cuiless = strictly(kinds[GoldKind.CUILESS])
    classes = defaultdict(list)
    for answer in answers:
        classes[answer.gold.labelled.mention.mention_class or "none"].append(answer)
    commonest = sorted(classes, key=lambda name: (-len(classes[name]), name))
    return Scores(
        mentions=len(answers),
        threshold=threshold,
        accuracy=sum(rights) / len(answers),
        interval=interval(rights, [answer.gold.labelled.origin for answer in answers]),
        top5_accuracy=sum(a.is_right(threshold) or a.lists_gold for a in answers) / len(answers),
        lenient=SubsetScore.of(a.shares_an_id for a in answers if a.gold.kind != GoldKind.CUILESS),
        links=strictly(answer for answer in answers if answer.is_linked(threshold)),
        seen=strictly(filter(is_seen, kinds[GoldKind.CONCEPT])),
        unseen=strictly(answer for answer in kinds[GoldKind.CONCEPT] if not is_seen(answer)),
        cuiless=cuiless,
        unknown_id=len(kinds[GoldKind.UNKNOWN]),
        several_ids=len(kinds[GoldKind.SEVERAL]),
        cuiless_precision=strictly(a for a in answers if not a.is_linked(threshold)).accuracy,
        cuiless_recall=cuiless.accuracy,
        calibration_error=calibration_error(rights, [answer.probability for answer in answers]),
        by_class={name: strictly(classes[name]) for name in commonest},
    )


def calibration_error(rights: Sequence[bool], probabilities: Sequence[float]) -> float:
    """The expected gap between probability and accuracy, over bins of equal width."""
    gaps: dict[int, float] = defaultdict(float)
    for right, probability in zip(rights, probabilities, strict=True):
        gaps[min(int(probability * _BINS), _BINS - 1)] += right - probability
    return sum(map(abs, gaps.values())) / len(rights)


def interval(rights: Sequence[bool], documents: Sequence[str | None]) -> tuple[float, float]:
    """Wilson's 95% interval, for as many independent mentions as these are worth.

    A note repeats its mentions and the model its mistakes. The variance between documents tells
    by how much, and few documents tell it badly: the size is cut for both, after Korn and Graubard.
    """
    size: float = len(rights)
    share = sum(rights) / size
    residuals: dict[str | int, float] = defaultdict(float)
    for index, (right, document) in enumerate(zip(rights, documents, strict=True)):
        residuals[document or index] += right - share
    dof = len(residuals) - 1
    if not dof or share in (0, 1):
        size = len(residuals)  # with no variance to tell, assume the worst
    elif len(residuals) < size:
        variance = sum(r * r for r in residuals.values()) / size**2 * (dof + 1) / dof
        size = min(size, share * (1 - share) / variance) if variance else size
        t = _Z + 2.37 / dof + 2.82 / dof**2 + 2.56 / dof**3  # Student's, as a series
        size = max(1, size * (_Z / t) ** 2)
    centre = share + _Z**2 / (2 * size)
    radius = _Z * math.sqrt(share * (1 - share) / size + _Z**2 / (4 * size**2))
    scale = 1 + _Z**2 / size
    return round((centre - radius) / scale, 12) + 0.0, round((centre + radius) / scale, 12)
