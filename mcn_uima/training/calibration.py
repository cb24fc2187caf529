"""Calibration from the vocabulary alone: a new model's weights, threshold and temperature.

The examples are names that are held out of the model. docs/method.md explains the rules.
"""

from dataclasses import replace
from pathlib import Path

import numpy as np

from mcn_uima.compute.device import Device
from mcn_uima.corpora.gold import GoldKind
from mcn_uima.linking.reranker import LinearReranker
from mcn_uima.model.manifest import FEATURES, Manifest
from mcn_uima.training.absent import (
    FEWEST_EXAMPLES,
    LOWEST_THRESHOLD,
    SURELY_CUILESS,
    best_scores,
    cautious_threshold,
)
from mcn_uima.training.fit import fit_temperature, fit_weights
from mcn_uima.training.held_out import make_examples

FEWEST_CONCEPTS = 200
"""A smaller vocabulary gives too few examples, and its model keeps the starting values."""

_FITTED_FEATURES = ("row", "name", "spelling", "text_words", "name_words")
"""The others choose among concepts that share a name, of which the examples say nothing."""
_REGULARIZATION = 50.0
"""Far more than for labelled mentions, since names differ from what people write."""


def calibrate(folder: Path, manifest: Manifest, scratch: Path, device: Device) -> Manifest:
    """The manifest with fitted values for its starting ones. `scratch` is an unused path."""
    if manifest.concepts < FEWEST_CONCEPTS:
        return manifest
    examples, is_held_out = make_examples(folder, manifest, scratch, device)
    is_absent = np.array([gold.kind == GoldKind.CUILESS for gold in examples.golds], np.bool_)
    if is_absent.sum() < FEWEST_EXAMPLES:
        return manifest
    temperature = manifest.calibrated_temperature or manifest.temperature
    reranker = LinearReranker(manifest.weights, temperature, manifest.threshold, manifest.concepts)
    has_synonyms = (is_held_out & ~is_absent).sum() >= FEWEST_EXAMPLES
    if has_synonyms:
        fitted = fit_weights(reranker, *examples.where(is_held_out), _REGULARIZATION)
        weights = {name: fitted[name] for name in _FITTED_FEATURES if name in fitted}
        weights = {**manifest.weights, **weights}
        if sum(weights.get(name, 0) for name in FEATURES) <= 1:
            reranker = replace(reranker, weights=weights)

    scores, false_scores = best_scores(reranker, examples.where(is_absent).features)
    # Without synonyms the lexicon knows few equivalents and contrasts, so more care is needed.
    lowest = LOWEST_THRESHOLD if has_synonyms else manifest.threshold
    threshold = cautious_threshold(false_scores, lowest)
    cuiless_score = np.quantile(scores, SURELY_CUILESS).clip(0, threshold)
    reranker = replace(reranker, cuiless_score=round(float(cuiless_score), 2))
    if has_synonyms:
        temperature = fit_temperature(reranker, *examples.where(~is_absent))
    return replace(
        manifest,
        weights=dict(reranker.weights),
        threshold=round(threshold, 2),
        cuiless_score=reranker.cuiless_score,
        calibrated_temperature=temperature,
        held_out=int(is_held_out.sum()),
    )
