"""Calibration from the vocabulary alone: a new model's weights, threshold and temperature.

The examples are names that are held out of the model. docs/method.md explains the rules.
"""

from dataclasses import replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from mcn_uima.compute.device import Device
from mcn_uima.corpora.gold import GoldKind
from mcn_uima.linking.reranker import LinearReranker
from mcn_uima.model.manifest import FEATURES, Manifest
from mcn_uima.search import Floats
from mcn_uima.training.fit import fit_temperature, fit_weights
from mcn_uima.training.held_out import Examples, make_examples

FEWEST_CONCEPTS = 200
"""A smaller vocabulary gives too few examples, and its model keeps the starting values."""
FALSE_LINKS = 0.07
"""The share of held-out concepts that the threshold lets link to a concept that is not broader."""
LOWEST_THRESHOLD, HIGHEST_THRESHOLD = 0.79, 0.91
"""A sparse vocabulary shows few near misses, but mentions have them. And a plural must link."""
_STEEPNESS = 2.0
"""Real mentions are nearer to wrong concepts than names are, the more so in a dense vocabulary. So
the threshold rises above its lowest value by this many times what the held-out names ask for."""
SURELY_CUILESS = 0.2
"""The share of held-out concepts whose best score is below that of CUI-less."""

_FITTED_FEATURES = ("row", "name", "spelling", "text_words", "name_words")
"""The others choose among concepts that share a name, of which the examples say nothing."""
_REGULARIZATION = 50.0
"""Far more than for labelled mentions, since names differ from what people write."""
_FEWEST_EXAMPLES = 20


def calibrate(folder: Path, manifest: Manifest, scratch: Path, device: Device) -> Manifest:
    """The manifest with fitted values for its starting ones. `scratch` is an unused path."""
    if manifest.concepts < FEWEST_CONCEPTS:
        return manifest
    examples, is_held_out = make_examples(folder, manifest, scratch, device)
    is_absent = np.array([gold.kind == GoldKind.CUILESS for gold in examples.golds], np.bool_)
    if is_absent.sum() < _FEWEST_EXAMPLES:
        return manifest
    temperature = manifest.calibrated_temperature or manifest.temperature
    reranker = LinearReranker(manifest.weights, temperature, manifest.threshold, manifest.concepts)
    has_synonyms = (is_held_out & ~is_absent).sum() >= _FEWEST_EXAMPLES
    if has_synonyms:
        fitted = fit_weights(reranker, *examples.where(is_held_out), _REGULARIZATION)
        weights = {name: fitted[name] for name in _FITTED_FEATURES if name in fitted}
        weights = {**manifest.weights, **weights}
        if sum(weights.get(name, 0) for name in FEATURES) <= 1:
            reranker = replace(reranker, weights=weights)

    best_scores, is_broader = _best_scores(reranker, examples.where(is_absent))
    threshold = np.quantile(np.where(is_broader, -1, best_scores), 1 - FALSE_LINKS)
    # Without synonyms the lexicon knows few equivalents and contrasts, so more care is needed.
    lowest = LOWEST_THRESHOLD if has_synonyms else manifest.threshold
    threshold = LOWEST_THRESHOLD + _STEEPNESS * (threshold - LOWEST_THRESHOLD)
    threshold = threshold.clip(lowest, HIGHEST_THRESHOLD)
    cuiless_score = np.quantile(best_scores, SURELY_CUILESS).clip(0, threshold)
    reranker = replace(reranker, cuiless_score=round(float(cuiless_score), 2))
    if has_synonyms:
        temperature = fit_temperature(reranker, *examples.where(~is_absent))
    return replace(
        manifest,
        weights=dict(reranker.weights),
        threshold=round(float(threshold), 2),
        cuiless_score=reranker.cuiless_score,
        calibrated_temperature=temperature,
        held_out=int(is_held_out.sum()),
    )


def _best_scores(reranker: LinearReranker, examples: Examples) -> tuple[Floats, NDArray[np.bool_]]:
    """Each example's best score, and whether that concept is a broader one."""
    batch = examples.features
    scores = np.where(batch.is_candidate, reranker.scores(batch), -1)
    best = np.arange(len(scores)), scores.argmax(axis=1)
    return scores[best], batch.is_broader[best]
