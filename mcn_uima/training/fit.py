"""Fitting the reranker to dev mentions: its weights, its threshold and its temperature."""

import logging
import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch
from numpy.typing import NDArray

from mcn_uima.compute.arrays import TorchArrays
from mcn_uima.compute.device import Device
from mcn_uima.corpora.gold import Gold, GoldKind
from mcn_uima.evaluation.answers import CANDIDATES, Answer, threshold_for_precision
from mcn_uima.linking.decision import make_query
from mcn_uima.linking.linker import Linker
from mcn_uima.linking.mention_features import FeatureBatch, Query
from mcn_uima.linking.reranker import LinearReranker
from mcn_uima.linking.softmax import nt_log_softmax
from mcn_uima.model.manifest import FEATURES, Layout, Manifest
from mcn_uima.training.absent import (
    FEWEST_EXAMPLES,
    SURELY_CUILESS,
    absent_names,
    best_scores,
    rows_of,
    without_concepts,
)
from mcn_uima.training.settings import RERANKER_TEMPERATURE
from mcn_uima.training.threshold import (
    ABSENT_SHARE,
    allowed_thresholds,
    fit_threshold,
    threshold_without_dev,
)

log = logging.getLogger(__name__)

_REGULARIZATION = 2.0
"""Holds the weights near their starting values, so that a few mentions cannot move them far."""
_USUAL_TEMPERATURE = 0.045
"""What the dev sets of three public corpora gave."""
_LEAST_NEW_WORDING = 0.05
"""Dev mentions that are nearly all exact names, as a dictionary's are, would give most of the
weight to spelling, which misleads for any other text."""
_PADDING_SCORE = -1e3
_TEMPERATURES = np.geomspace(0.015, 0.12, 22).round(4).tolist()


def starting_weights(layout: Layout) -> dict[str, float]:
    """Of the two cosines, the one that the model does not search by is a feature."""
    other_cosine = "row" if layout == "names" else "name"
    others = {"spelling": 0.15, "exact": 0.05, "class": 0.05, "prior": 0.08}
    others |= {"preferred": 0.03, "text_words": 0.05, "name_words": 0.12}
    return {"abbreviations": 1.0, "context": 1.0, other_cosine: 0.25, **others}


def fit_reranker(
    linker: Linker, dev: Sequence[Gold], precision: float | None
) -> tuple[Manifest, list[Answer]]:
    """The fitted model's manifest, and its answers on dev."""
    manifest = linker.manifest
    queries = (make_query(linker.model, gold.labelled.mention) for gold in dev)
    batch = linker.features([query if isinstance(query, Query) else Query("") for query in queries])
    reranker = LinearReranker.of(manifest, manifest.threshold)
    weights = dict(reranker.weights)
    if _new_wording_share(dev, batch, manifest.concepts) >= _LEAST_NEW_WORDING:
        weights = fit_weights(reranker, *_with_absent_concepts(reranker, dev, batch))
    reranker, absent = replace(reranker, weights=weights), absent_names(linker)
    answers = _answers(reranker, dev, batch)
    threshold = fit_threshold(reranker, answers, absent)
    if precision:
        threshold = threshold_for_precision(answers, precision, threshold, lowest=threshold)
        if threshold not in allowed_thresholds(reranker):
            log.warning("At that precision, only concepts that were labelled can be linked.")
    reranker = _calibrated(reranker, dev, batch, absent, threshold)
    fitted = replace(
        manifest,
        weights=weights,
        threshold=threshold,
        cuiless_score=reranker.cuiless_score,
        calibrated_temperature=reranker.temperature,
        held_out=len(absent.cosines),
    )
    return fitted, answers


def fit_without_dev(linker: Linker) -> Manifest:
    """The manifest with a threshold from held-out concepts alone. The weights stay."""
    manifest, absent = linker.manifest, absent_names(linker)
    reranker = LinearReranker.of(manifest, manifest.threshold)
    threshold = threshold_without_dev(reranker, absent)
    return replace(
        manifest,
        threshold=threshold,
        cuiless_score=_lowest_cuiless_score(reranker, absent, threshold),
        calibrated_temperature=RERANKER_TEMPERATURE,
        held_out=len(absent.cosines),
    )


def _new_wording_share(dev: Sequence[Gold], batch: FeatureBatch, cuiless: int) -> float:
    """The share of dev whose gold is a candidate without the text as a name or a label."""
    is_gold = _gold_answers(dev, batch, cuiless)[:, :-1]
    return float((is_gold & ~batch.is_exact & (batch.label_votes == 0)).any(axis=1).mean())


def _with_absent_concepts(
    reranker: LinearReranker, dev: Sequence[Gold], batch: FeatureBatch
) -> tuple[list[Gold], FeatureBatch]:
    """The dev mentions, and some of them again as CUI-less, without their concepts."""
    absent = without_concepts(batch, [gold.concept_indices for gold in dev])
    usable = np.flatnonzero(best_scores(reranker, absent)[1] > -1)
    chosen = np.random.default_rng(0).permutation(usable)[: int(ABSENT_SHARE * len(dev))]
    cuiless = Gold(dev[0].labelled, GoldKind.CUILESS)
    joined = FeatureBatch._make(
        map(np.concatenate, zip(batch, rows_of(absent, chosen), strict=True))
    )
    return [*dev, *[cuiless] * len(chosen)], joined


def _calibrated(
    reranker: LinearReranker,
    dev: Sequence[Gold],
    batch: FeatureBatch,
    absent: FeatureBatch,
    threshold: float,
) -> LinearReranker:
    """The reranker with the score of CUI-less and the temperature that suit dev best."""
    lowest = _lowest_cuiless_score(reranker, absent, threshold)
    choices = [
        replace(reranker, cuiless_score=score, temperature=temperature)
        for score in dict.fromkeys(np.linspace(threshold, lowest, 4).round(2).tolist())
        for temperature in _TEMPERATURES
    ]
    return min(choices, key=lambda choice: _log_loss(choice, dev, batch, threshold))


def _lowest_cuiless_score(
    reranker: LinearReranker, absent: FeatureBatch, threshold: float
) -> float:
    """It is above the scores of the most remote held-out names, however seldom dev is CUI-less."""
    scores, _ = best_scores(reranker, absent)
    if len(scores) < FEWEST_EXAMPLES:
        return threshold
    return min(round(max(float(np.quantile(scores, SURELY_CUILESS)), 0.0), 2), threshold)


def fit_weights(
    start: LinearReranker,
    dev: Sequence[Gold],
    batch: FeatureBatch,
    regularization: float = _REGULARIZATION,
) -> dict[str, float]:
    """The weights that make the gold answers most likely. One that starts at 0 stays there."""
    is_gold = _gold_answers(dev, batch, start.cuiless_index)
    if not (usable := is_gold.any(axis=1)).any():
        return dict(start.weights)
    arrays = TorchArrays(Device("cpu"))
    padded_cosines = np.where(
        batch.is_candidate & (batch.conflicts == 0), batch.cosines, _PADDING_SCORE
    )
    cosines, differences, targets = (
        arrays.to_device(array[usable]) for array in (padded_cosines, batch.differences, is_gold)
    )
    weights = torch.tensor([start.weights.get(name, 0) for name in FEATURES], dtype=torch.float64)
    shares = torch.cat([weights, 1 - weights.sum(0, keepdim=True)])  # the last is the cosine's
    log_factors = torch.zeros(len(shares), dtype=torch.float64, requires_grad=True)
    threshold = torch.tensor(start.cuiless_score, dtype=torch.float64, requires_grad=True)
    optimizer = torch.optim.LBFGS(
        [log_factors, threshold], max_iter=100, line_search_fn="strong_wolfe"
    )

    def loss() -> torch.Tensor:
        optimizer.zero_grad()
        scaled = shares * log_factors.exp()
        scores = cosines + differences @ (scaled[:-1] / scaled.sum())
        temperature = start.temperature / scaled.sum()
        log_p = nt_log_softmax(arrays, scores, threshold.expand(len(scores)), temperature)
        likelihood = log_p.masked_fill(~targets, -math.inf).logsumexp(1).sum()
        penalty = (
            regularization * log_factors.square().sum() + (threshold - start.cuiless_score) ** 2
        )
        mean: torch.Tensor = (penalty - likelihood) / len(scores)
        mean.backward()
        return mean

    optimizer.step(loss)
    fitted = (shares * log_factors.detach().exp()).tolist()
    rounded = (math.floor(share / sum(fitted) * 1000) / 1000 for share in fitted)
    by_name = zip(FEATURES, rounded, strict=False)
    return dict(start.weights) | {name: weight for name, weight in by_name if name in start.weights}


def fit_temperature(reranker: LinearReranker, dev: Sequence[Gold], batch: FeatureBatch) -> float:
    """The temperature at which an answer's probability best predicts that it is right."""
    choices = (replace(reranker, temperature=temperature) for temperature in _TEMPERATURES)
    return min(choices, key=lambda c: _log_loss(c, dev, batch, c.cuiless_score)).temperature


def _log_loss(
    reranker: LinearReranker, dev: Sequence[Gold], batch: FeatureBatch, threshold: float
) -> float:
    """Of the probability that each answer is right, with a penalty on an unusual temperature."""
    answers = _answers(reranker, dev, batch, threshold)
    errors = np.array([each.probability - each.is_right(threshold) for each in answers])
    penalty = _REGULARIZATION * math.log(reranker.temperature / _USUAL_TEMPERATURE) ** 2
    return penalty - float(np.log1p(-np.abs(errors).clip(max=1 - 1e-6)).sum())


def _gold_answers(dev: Sequence[Gold], batch: FeatureBatch, cuiless: int) -> NDArray[np.bool_]:
    """Which of each mention's candidates are right, and in a last column whether CUI-less is."""
    is_gold = np.zeros(batch.concept_indices.shape, np.bool_)
    for row, gold in enumerate(dev):
        right = {GoldKind.CONCEPT: gold.concept_indices, GoldKind.CUILESS: (cuiless,)}
        is_gold[row] = np.isin(batch.concept_indices[row], right.get(gold.kind, ()))
    is_cuiless = [gold.kind == GoldKind.CUILESS for gold in dev]
    return np.column_stack([is_gold & batch.is_candidate & (batch.conflicts == 0), is_cuiless])


def _answers(
    reranker: LinearReranker, dev: Sequence[Gold], batch: FeatureBatch, threshold: float = -1
) -> list[Answer]:
    return [
        Answer(
            gold,
            ranking.concept_indices[:CANDIDATES],
            ranking.scores[:CANDIDATES],
            ranking.probabilities[0]
            if ranking.scores[0] > threshold and not ranking.like_cuiless
            else ranking.cuiless_probability,
            False if ranking.like_cuiless else None,
        )
        for gold, ranking in zip(dev, reranker.rank(batch, CANDIDATES), strict=True)
    ]
