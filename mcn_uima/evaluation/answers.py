"""A model's answers to labelled mentions: their metrics, and the choice of a threshold."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Container, Iterable, Sequence
from dataclasses import dataclass
from itertools import filterfalse, product
from typing import Any, NamedTuple

import numpy as np

from mcn_uima.corpora.labelled import Gold, GoldKind
from mcn_uima.errors import McnError
from mcn_uima.evaluation.scorer import Score
from mcn_uima.linking import false_hits
from mcn_uima.linking.linker import Linker
from mcn_uima.messages import progress
from mcn_uima.model.concepts import ConceptTable

CANDIDATES = 5
THRESHOLDS = tuple(hundredths / 100 for hundredths in range(-100, 101))
_BATCH_SIZE = 4_096
_BINS = 10


@dataclass(frozen=True, slots=True)
class Answer:
    """A model's ranked concepts for one gold mention, which can be scored at any threshold."""

    gold: Gold
    concept_indices: Sequence[int]
    """The best concepts, best first."""
    similarities: Sequence[float]
    probability: float = 1.0
    """The probability of the answer, at the threshold that it was linked with."""
    verdict: bool | None = None
    """Whether it is linked, where an override, labels or the context say so at any threshold."""
    relation: str | None = None
    """Whether the hierarchy has the best concept as "broader" or "narrower" than the gold one."""

    @property
    def strength(self) -> float:
        """The score that a threshold must be below, for the mention to be linked."""
        if self.verdict is None:
            return self.similarities[0]
        return math.inf if self.verdict else -math.inf

    def is_linked(self, threshold: float) -> bool:
        return self.strength > threshold

    @property
    def best_is_gold(self) -> bool:
        return self.gold.kind == GoldKind.CONCEPT and any(
            index in self.gold.concept_indices for index in self.concept_indices[:1]
        )

    def is_right(self, threshold: float) -> bool:
        """Whether it is strictly right: the one answer given is the one gold answer."""
        return (
            self.best_is_gold if self.is_linked(threshold) else self.gold.kind == GoldKind.CUILESS
        )

    @property
    def lists_gold(self) -> bool:
        """Whether the gold concept is among the first five."""
        listed = self.concept_indices[:CANDIDATES]
        return self.gold.kind == GoldKind.CONCEPT and any(
            index in self.gold.concept_indices for index in listed
        )

    @property
    def shares_an_id(self) -> bool:
        """Whether it is leniently right: the best concept, or one tied with it, has a gold id."""
        ranks = zip(self.concept_indices, self.similarities, strict=True)
        return any(
            index in self.gold.concept_indices
            for index, similarity in ranks
            if similarity == self.similarities[0]
        )


def answer_all(golds: Sequence[Gold], linker: Linker) -> list[Answer]:
    """Link the gold mentions."""
    answers = []
    with progress("Linking", len(golds) > _BATCH_SIZE, total=len(golds), unit=" mentions") as bar:
        for start in range(0, len(golds), _BATCH_SIZE):
            batch = golds[start : start + _BATCH_SIZE]
            links = linker.link([gold.labelled.mention for gold in batch], CANDIDATES)
            for gold, link in zip(batch, links, strict=True):
                concept_indices = [
                    linker.model.concepts.named(c.concept.id)[0] for c in link.candidates
                ]
                scores = [candidate.similarity for candidate in link.candidates]
                is_cuiless = link.like_cuiless or link.conflict in false_hits.KINDS
                decided = link.overridden or is_cuiless or not concept_indices
                verdict = bool(link.concept) if decided else None
                relation = _relation(concept_indices[:1], gold, linker.model.concepts)
                answers.append(
                    Answer(gold, concept_indices, scores, link.probability, verdict, relation)
                )
            bar.update(len(batch))
    return answers


def _relation(best: Sequence[int], gold: Gold, concepts: ConceptTable) -> str | None:
    if gold.kind != GoldKind.CONCEPT or not set(best).isdisjoint(gold.concept_indices):
        return None
    for answer, right in product(best, gold.concept_indices):
        if concepts.is_broader(answer, right):
            return "broader"
        if concepts.is_broader(right, answer):
            return "narrower"
    return None


def metrics(answers: Sequence[Answer], threshold: float, seen: Container[int]) -> dict[str, Any]:
    """The figures of `evaluate --json`. `seen` has the concepts that had training mentions."""

    def score(chosen: Iterable[Answer], is_right: Callable[[Answer], bool] | None = None) -> Score:
        is_right = is_right or (lambda answer: answer.is_right(threshold))
        return Score.of((is_right(each), each.gold.labelled.origin) for each in chosen)

    def subset(score: Score) -> dict[str, float | None]:
        return {"mentions": score.claims, "accuracy": score.precision}

    def is_seen(answer: Answer) -> bool:
        return any(concept_index in seen for concept_index in answer.gold.concept_indices)

    kinds = {kind: [answer for answer in answers if answer.gold.kind == kind] for kind in GoldKind}
    classes = defaultdict(list)
    for answer in answers:
        classes[answer.gold.labelled.mention.mention_class or "none"].append(answer)
    commonest = sorted(classes, key=lambda name: (-len(classes[name]), name))
    strict, cuiless = score(answers), score(kinds[GoldKind.CUILESS])
    with_ids = (answer for answer in answers if answer.gold.kind != GoldKind.CUILESS)
    relations = Counter(answer.relation for answer in answers if answer.is_linked(threshold))
    rights = [answer.is_right(threshold) for answer in answers]
    return {
        "mentions": len(answers),
        "threshold": threshold,
        "accuracy": strict.precision,
        "interval": strict.interval,
        "top5_accuracy": score(answers, lambda a: a.is_right(threshold) or a.lists_gold).precision,
        "lenient": subset(score(with_ids, lambda answer: answer.shares_an_id)),
        "links": subset(score(answer for answer in answers if answer.is_linked(threshold))),
        "broader_links": relations["broader"],
        "narrower_links": relations["narrower"],
        "seen": subset(score(filter(is_seen, kinds[GoldKind.CONCEPT]))),
        "unseen": subset(score(filterfalse(is_seen, kinds[GoldKind.CONCEPT]))),
        "cuiless": subset(cuiless),
        "unknown_id": len(kinds[GoldKind.UNKNOWN]),
        "several_ids": len(kinds[GoldKind.SEVERAL]),
        "cuiless_precision": score(a for a in answers if not a.is_linked(threshold)).precision,
        "cuiless_recall": cuiless.precision,
        "calibration_error": calibration_error(rights, [each.probability for each in answers]),
        "by_class": {name: subset(score(classes[name])) for name in commonest},
    }


def calibration_error(rights: Sequence[bool], probabilities: Sequence[float]) -> float:
    """The expected gap between probability and accuracy, over bins of equal width."""
    gaps: dict[int, float] = defaultdict(float)
    for right, probability in zip(rights, probabilities, strict=True):
        gaps[min(int(probability * _BINS), _BINS - 1)] += right - probability
    return sum(map(abs, gaps.values())) / len(rights)


class OperatingPoint(NamedTuple):
    """The accuracy, coverage and precision at one threshold."""

    threshold: float
    accuracy: float
    coverage: float
    """The share of mentions that are linked."""
    precision: float | None
    """The share of links that are right."""


def sweep(
    answers: Sequence[Answer], thresholds: Sequence[float] = THRESHOLDS
) -> list[OperatingPoint]:
    """The accuracy, coverage and precision at each threshold."""
    best = np.array([answer.strength for answer in answers])
    hits = np.array([answer.best_is_gold for answer in answers])
    cuiless = np.array([answer.gold.kind == GoldKind.CUILESS for answer in answers])

    def point(threshold: float) -> OperatingPoint:
        linked = best > threshold
        accuracy = float(np.where(linked, hits, cuiless).mean())
        precision = float(hits[linked].mean()) if linked.any() else None
        return OperatingPoint(threshold, accuracy, float(linked.mean()), precision)

    return list(map(point, thresholds))


def best_threshold(answers: Sequence[Answer], near: float) -> OperatingPoint:
    """The most accurate threshold. Of equals it is the nearest, so it moves only on evidence."""
    return max(sweep(answers), key=lambda p: (p.accuracy, -abs(p.threshold - near)))


def precise_threshold(
    answers: Sequence[Answer], precision: float, near: float, allowed: Sequence[float] = THRESHOLDS
) -> OperatingPoint | None:
    """The threshold that links most with this share of links right. Of equals, the nearest."""
    precise = [
        point for point in sweep(answers, [*allowed, near]) if (point.precision or 0) >= precision
    ]
    return max(precise, key=lambda p: (p.coverage, -abs(p.threshold - near)), default=None)


def threshold_for_precision(
    answers: Sequence[Answer], precision: float, near: float, lowest: float = -1
) -> float:
    """The `precise_threshold` for `train --precision`. It is an error if there is none."""
    allowed = [threshold for threshold in THRESHOLDS if threshold >= lowest]
    if point := precise_threshold(answers, precision, near, allowed):
        return point.threshold
    highest = max(point.precision or 0 for point in sweep(answers, [*allowed, near]))
    raise McnError(
        f"No threshold gives a precision of {precision} on dev. The most is "
        f"{math.floor(highest * 1000) / 1000}. Asking for less repeats no training."
    )
