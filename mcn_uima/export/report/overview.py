"""The figures of the page's overview, which count every mention of the run."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from mcn_uima.errors import McnError
from mcn_uima.evaluation.comparison import ChangeCounts
from mcn_uima.export.report.concepts import PageConcepts
from mcn_uima.export.report.entries import REASON_WEIGHTS
from mcn_uima.export.report.stats import HISTOGRAM_BINS, RunStats
from mcn_uima.files import cache_folder
from mcn_uima.linking.model import Model
from mcn_uima.model.manifest import MANIFEST
from mcn_uima.pipeline.policy import Outcome
from mcn_uima.runs.summary import read_summary
from mcn_uima.training.starter import STARTER
from mcn_uima.training.upgrade import model_id

_MAX_FAILURES = 50
_MAX_CLASSES = 12
_MAX_CONCEPTS = 15
_MAX_MODELS = 5
_MAX_LABEL_LENGTH = 200
_ENOUGH = 100
"""The fewest examples from a vocabulary that move its ranker enough to count as calibration."""


def overview(
    stats: RunStats, concepts: PageConcepts, model: Model | None, summaries: Sequence[Path]
) -> dict[str, Any]:
    by_class: dict[str | None, Counter[str]] = defaultdict(Counter)
    for (mention_class, outcome), count in stats.classes_and_outcomes.items():
        by_class[mention_class][outcome] = count
    ranked = sorted(by_class.items(), key=lambda item: -item[1].total())
    classes = [(clip(name or "No class"), counts) for name, counts in ranked[:_MAX_CLASSES]]
    if rest := [counts for _, counts in ranked[_MAX_CLASSES:]]:
        classes.append((f"{len(rest):,} more", sum(rest, Counter[str]())))
    return {
        "documents": stats.documents,
        "without_rows": _without_rows(stats, summaries) if summaries else None,
        "notes": stats.notes.total,
        "found": stats.found,
        "changed_mentions": stats.changed_mentions,
        "changes": _changes(stats),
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


def _without_rows(stats: RunStats, paths: Sequence[Path]) -> dict[str, Any]:
    """The documents that only the run's summaries know: those that failed or have no mention."""
    summaries = list(map(read_summary, paths))
    total = sum(each["mentions"]["total"] for each in summaries)
    if total != stats.outcomes.total() or {each["model_id"] for each in summaries} != stats.models:
        raise McnError(
            f"The tables have {stats.outcomes.total():,} mentions, and the summaries count "
            f"{total:,}, or name another model. Pass each table with its summary."
        )
    failed = [each for summary in summaries for each in summary["failed"]]
    return {
        "without_mentions": sum(len(each["without_mentions"]) for each in summaries),
        "failed": len(failed),
        "failures": [(clip(e["document"]), clip(e["cause"])) for e in failed[:_MAX_FAILURES]],
    }


def _changes(stats: RunStats) -> dict[str, int]:
    """What `compare` counts between the producer's documents and the run's."""
    total: Counter[str] = Counter()
    for (before, after), spans in stats.spans.items():
        counts = ChangeCounts()
        counts.add(frozenset(before), frozenset(after))
        total.update({name: spans * count for name, count in vars(counts).items()})
    return asdict(ChangeCounts(**total))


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
    names = ("queue", *REASON_WEIGHTS, "found", "all")
    sizes = {name: {"texts": 0, "mentions": 0} for name in names}
    for entry in stats.entries.values():
        for name, mentions in (*entry.mentions_by_list().items(), ("all", entry.mentions)):
            sizes[name]["texts"] += 1
            sizes[name]["mentions"] += mentions
    return sizes


def _describe_model(ids: set[str], model: Model | None) -> dict[str, Any]:
    """Describe the run's model. `ids` are the table's, and `model` is the one the user named."""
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
