"""The figures of the review page's overview, which count every mention of the run."""

from collections import Counter, defaultdict
from typing import Any

from mcn_uima.export.report.concepts import PageConcepts
from mcn_uima.export.report.entries import REASON_WEIGHTS
from mcn_uima.export.report.stats import HISTOGRAM_BINS, RunStats
from mcn_uima.files.cache import cache_folder
from mcn_uima.linking.model import Model
from mcn_uima.model.manifest import MANIFEST, model_id
from mcn_uima.pipeline.policy import Outcome
from mcn_uima.training.starter import STARTER

_MAX_CLASSES = 12
_MAX_CONCEPTS = 15
_MAX_MODELS = 5
_MAX_LABEL_LENGTH = 200

_ENOUGH = 100
"""Fewer examples from a vocabulary hardly move its ranker."""


def overview(stats: RunStats, concepts: PageConcepts, model: Model | None) -> dict[str, Any]:
    by_class: dict[str | None, Counter[str]] = defaultdict(Counter)
    for (mention_class, outcome), count in stats.classes_and_outcomes.items():
        by_class[mention_class][outcome] = count
    ranked = sorted(by_class.items(), key=lambda item: -item[1].total())
    classes = [(clip(name or "No class"), counts) for name, counts in ranked[:_MAX_CLASSES]]
    if rest := [counts for _, counts in ranked[_MAX_CLASSES:]]:
        classes.append((f"{len(rest):,} more", sum(rest, Counter[str]())))
    return {
        "documents": stats.documents,
        "notes": stats.sample.total,
        "outcomes": stats.outcomes,
        "lists": _list_sizes(stats),
        "classes": classes,
        "probabilities": _histograms(stats),
        "distinct_concepts": len(stats.concepts),
        "concepts": [
            {"id": clip(id_), "name": clip(concepts.describe(id_)["name"] or ""), "mentions": count}
            for id_, count in stats.concepts.most_common(_MAX_CONCEPTS)
        ],
        "model": _describe_model(stats.models, model),
    }


def clip(label: str) -> str:
    return label if len(label) <= _MAX_LABEL_LENGTH else f"{label[: _MAX_LABEL_LENGTH - 1]}…"


def _histograms(stats: RunStats) -> dict[str, list[int]]:
    histograms = {"concept": [0] * HISTOGRAM_BINS, "cuiless": [0] * HISTOGRAM_BINS}
    for (outcome, number), count in stats.probability_bins.items():
        if outcome != Outcome.OVERRIDDEN:
            is_cuiless = outcome in (Outcome.CUILESS, Outcome.REJECTED)
            histograms["cuiless" if is_cuiless else "concept"][number] += count
    return histograms


def _list_sizes(stats: RunStats) -> dict[str, dict[str, int]]:
    sizes = {name: {"texts": 0, "mentions": 0} for name in ("queue", *REASON_WEIGHTS, "all")}
    for entry in stats.entries.values():
        for name, mentions in (*entry.mentions_by_reason().items(), ("all", entry.mentions)):
            sizes[name]["texts"] += 1
            sizes[name]["mentions"] += mentions
    return sizes


def _describe_model(ids: set[str], model: Model | None) -> dict[str, Any]:
    """`ids` are those of the table's rows, and `model` is the one that the user named."""
    starters = cache_folder().glob(f"{STARTER}-*/{MANIFEST}")
    description = {
        "ids": sorted(clip(str(id_)) for id_ in ids)[:_MAX_MODELS],
        "is_starter": any(model_id(manifest.parent) in ids for manifest in starters),
        "is_given": model is not None,
    }
    if model is None or ids != {model.id}:
        return description
    manifest = model.manifest
    calibration = "labels" if manifest.dev else "names" if manifest.held_out >= _ENOUGH else "none"
    return description | {
        "concepts": manifest.concepts,
        "calibration": calibration if manifest.calibrated_temperature else "none",
        "dev_mentions": manifest.dev.mentions if manifest.dev else None,
        "is_threshold_fitted": manifest.threshold_fitted,
    }
