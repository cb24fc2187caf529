"""The threshold of a fitted model, from its dev mentions and from names of held-out concepts."""

from collections.abc import Sequence

import numpy as np

from mcn_uima.evaluation.answers import THRESHOLDS, Answer, OperatingPoint, sweep
from mcn_uima.linking.mention_features import FeatureBatch
from mcn_uima.linking.reranker import LinearReranker
from mcn_uima.training.absent import FEWEST_EXAMPLES, best_scores, cautious_threshold
from mcn_uima.training.settings import RERANKER_THRESHOLD

ABSENT_SHARE = 0.1
"""For each dev mention, this many are assumed whose concept the vocabulary lacks."""
_MENTIONS_FOR_A_STEP = 0.5
"""What each 0.01 below the cautious threshold must gain, so that a few mentions cannot move far."""
_WRONG_LINK = 0.03
"""The cost of a wrong link on dev, beyond that of no link. Accuracy alone rates the two alike."""


def allowed_thresholds(reranker: LinearReranker) -> list[float]:
    """An exact name must link, even that of a concept that was never labelled."""
    highest = 0.999 - sum(reranker.weights.get(name, 0) for name in ("prior", "preferred"))
    return [threshold for threshold in THRESHOLDS if threshold < highest]


def threshold_without_dev(reranker: LinearReranker, absent: FeatureBatch) -> float:
    """`build`'s rule, on the scale of a model in which `prior` lowers unlabelled concepts."""
    _, false_scores = best_scores(reranker, absent)
    scale, threshold = 1 - reranker.weights.get("prior", 0), RERANKER_THRESHOLD
    if len(false_scores) >= FEWEST_EXAMPLES:
        threshold = cautious_threshold(false_scores / scale)
    return min(round(threshold * scale, 2), allowed_thresholds(reranker)[-1])


def fit_threshold(
    reranker: LinearReranker, answers: Sequence[Answer], absent: FeatureBatch
) -> float:
    """The most accurate on dev, less a cost for going below the threshold that needs no dev."""
    cautious = threshold_without_dev(reranker, absent)
    _, false_scores = best_scores(reranker, absent)
    wrong_scores = np.array([answer.strength for answer in answers if not answer.best_is_gold])

    def merit(point: OperatingPoint) -> tuple[float, float]:
        threshold = point.threshold
        false_links, wrong_links = (
            np.count_nonzero((threshold < scores) & (scores <= cautious))
            for scores in (false_scores, wrong_scores)
        )
        false_share = ABSENT_SHARE * false_links / max(len(false_scores), 1)
        steps = max(cautious - threshold, 0) * 100
        gain = (point.accuracy - false_share) * len(answers)
        cost = _MENTIONS_FOR_A_STEP * steps + _WRONG_LINK * wrong_links
        return round(gain - cost, 6), -abs(threshold - cautious)

    return max(sweep(answers, allowed_thresholds(reranker)), key=merit).threshold
