"""Fitting the evidence's weights and the temperature to held-out mentions."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch
from torch.nn.utils.rnn import pad_sequence

from mcn_uima.corpora.gold import Gold, GoldKind
from mcn_uima.evaluation.answers import CANDIDATES, Answer
from mcn_uima.linking.candidates import Shortlist
from mcn_uima.linking.reranker import Scales
from mcn_uima.model.manifest import TERMS

_PULL = 2.0
"""Towards the starting weights, on a log scale, so that a few mentions cannot move them far."""
_USUAL_TEMPERATURE = 0.045
"""What the dev sets of three public corpora gave."""
_FAR_BELOW = -1e3
_TEMPERATURES = np.geomspace(0.015, 0.12, 22).round(4).tolist()


def fit_weights(start: Scales, dev: Sequence[Gold], lists: Sequence[Shortlist]) -> dict[str, float]:
    """Those that make the gold answers most likely. One that starts at 0 stays there."""
    rows = [(own, _target(gold, own, start.cuiless)) for gold, own in zip(dev, lists, strict=True)]
    usable = [(own, target) for own, target in rows if target.any()]
    if not usable:
        return dict(start.weights)

    def padded(parts: list[np.ndarray], value: float = 0) -> torch.Tensor:
        return pad_sequence(
            list(map(torch.from_numpy, parts)), batch_first=True, padding_value=value
        )

    # The threshold is the first answer of each mention.
    cosines = padded([own.cosines for own, _ in usable], _FAR_BELOW)
    leads, targets = padded([own.leads for own, _ in usable]), padded([t for _, t in usable])
    weights = torch.tensor([start.weights.get(term, 0) for term in TERMS], dtype=torch.float64)
    shares = torch.cat([weights, 1 - weights.sum(0, keepdim=True)])
    moves = torch.zeros(len(shares), dtype=torch.float64, requires_grad=True)
    threshold = torch.tensor(start.threshold, dtype=torch.float64, requires_grad=True)
    optimizer = torch.optim.LBFGS([moves, threshold], max_iter=100, line_search_fn="strong_wolfe")

    def loss() -> torch.Tensor:
        optimizer.zero_grad()
        strengths = shares * moves.exp() / start.temperature
        scores = cosines + leads @ (strengths[:-1] / strengths.sum())
        logits = torch.cat([threshold.expand(len(scores), 1), scores], dim=1) * strengths.sum()
        likely = logits.masked_fill(~targets, -math.inf).logsumexp(1) - logits.logsumexp(1)
        total = _PULL * moves.square().sum() + (threshold - start.threshold) ** 2 - likely.sum()
        (total / len(usable)).backward()
        return total / len(usable)

    optimizer.step(loss)
    fitted = (shares * moves.detach().exp()).tolist()
    rounded = (math.floor(share / sum(fitted) * 1000) / 1000 for share in fitted)
    return dict(start.weights) | {
        t: w for t, w in zip(TERMS, rounded, strict=False) if t in start.weights
    }


def _target(gold: Gold, shortlist: Shortlist, cuiless: int) -> np.ndarray:
    """Which answers are right, of the threshold and then the shortlist."""
    is_cuiless = gold.kind == GoldKind.CUILESS
    right = (
        (cuiless,) if is_cuiless else gold.concept_indices if gold.kind == GoldKind.CONCEPT else ()
    )
    return np.array(
        [is_cuiless, *(concept_index in right for concept_index in shortlist.concept_indices)]
    )


def answers_of(scales: Scales, dev: Sequence[Gold], lists: Sequence[Shortlist]) -> list[Answer]:
    answers = []
    for gold, shortlist in zip(dev, lists, strict=True):
        ranking = scales.rank(shortlist, CANDIDATES)
        probability = ranking.probability(scales.threshold)
        verdict = False if ranking.like_cuiless else None
        answers.append(
            Answer(gold, ranking.concept_indices, ranking.similarities, probability, verdict)
        )
    return answers


def fit_temperature(scales: Scales, dev: Sequence[Gold], lists: Sequence[Shortlist]) -> float:
    """The one at which an answer's probability best tells whether it is right, by log loss."""

    def error(temperature: float) -> float:
        answers = answers_of(replace(scales, temperature=temperature), dev, lists)
        misses = np.array([a.probability - a.is_right(scales.threshold) for a in answers])
        pull = _PULL * math.log(temperature / _USUAL_TEMPERATURE) ** 2
        return pull - float(np.log1p(-np.abs(misses).clip(max=1 - 1e-6)).sum())

    return float(min(_TEMPERATURES, key=error))
