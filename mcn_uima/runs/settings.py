"""The settings hash, which covers all that a document's output depends on except its input."""

import hashlib
import json
from dataclasses import asdict
from typing import Any

from mcn_uima.linking.model import Model
from mcn_uima.pipeline.policy import UpdatePolicy
from mcn_uima.uima.config import AnnotationConfig

SCORING_VERSION = 6
"""Raise this when the same model and options can give other output, so that a rerun redoes it."""


def settings_hash(
    model: Model, policy: UpdatePolicy, config: AnnotationConfig, exact: bool = False
) -> str:
    """Hash the settings. The device, workers and shard change only rounding, and are left out."""
    settings: dict[str, Any] = {
        "scoring": SCORING_VERSION,
        "model": model.id,
        "exact": exact,
        "threshold": model.threshold,
        "abbreviations": model.site.abbreviations,
        "overrides": model.site.overrides.settings(),
        "context": float(model.reads_context),
        **asdict(policy),
        **asdict(config),
        "mention_types": sorted(set(config.mention_types)),
        "views": sorted(set(config.views)),
        "top_k": config.candidates,
    }
    # Unset options are left out, so that a new option in a later release keeps old hashes valid.
    chosen = {name: value for name, value in settings.items() if value}
    return hashlib.sha256(json.dumps(chosen, sort_keys=True).encode()).hexdigest()[:32]
