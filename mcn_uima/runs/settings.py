"""All that a document's output depends on beside its input."""

import hashlib
import json
from dataclasses import asdict
from typing import Any

from mcn_uima.linking.model import Model
from mcn_uima.pipeline.policy import UpdatePolicy
from mcn_uima.uima.config import AnnotationConfig


def settings_hash(
    model: Model, policy: UpdatePolicy, config: AnnotationConfig, exact: bool = False
) -> str:
    """The device, workers and shard change only rounding, and are not in it."""
    overrides = model.site.overrides.items()
    settings: dict[str, Any] = {
        "model": model.id,
        "exact": exact,
        "threshold": model.threshold,
        "abbreviations": model.site.abbreviations,
        "overrides": sorted((*case, link.concept and link.concept.id) for case, link in overrides),
        **asdict(policy),
        **asdict(config),
        "mention_types": sorted(set(config.mention_types)),
        "views": sorted(set(config.views)),
        "top_k": config.candidates,
    }
    # Without what is not set, so that a later release's new option does not undo a finished run.
    chosen = {name: value for name, value in settings.items() if value}
    return hashlib.sha256(json.dumps(chosen, sort_keys=True).encode()).hexdigest()[:32]
