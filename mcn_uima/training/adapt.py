"""The `adapt` command: it learns from unlabelled notes how often and where each concept occurs."""

import logging
import math
import shutil
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

import numpy as np

from mcn_uima.compute.device import Device
from mcn_uima.errors import McnError
from mcn_uima.files.permissions import Permissions
from mcn_uima.linking.linker import Linker
from mcn_uima.linking.model import Model
from mcn_uima.model.contexts import mean_of, write_note_contexts
from mcn_uima.model.lexicon import write_lexicon
from mcn_uima.model.manifest import (
    CONCEPTS,
    FORMAT_VERSION,
    Adaptation,
    Manifest,
)
from mcn_uima.model.name_table import write_name_table
from mcn_uima.model.staging import open_staging
from mcn_uima.text.occurrences import Span
from mcn_uima.text.windows import window_at
from mcn_uima.training.contexts import ContextSums
from mcn_uima.training.copying import copy_weights
from mcn_uima.training.name_matcher import NameMatcher

log = logging.getLogger(__name__)

_FEWEST_NOTES = 2
"""A context is kept only if it is a mean over this many notes, and so is no one note's."""
_SAMPLING = 8
"""A concept's first notes all give a window. After that, this many do as its count grows by e."""


def adapt_model(
    notes: Iterable[str],
    start: Path,
    folder: Path,
    device: Device,
    permissions: Permissions,
    *,
    force: bool = False,
) -> Manifest:
    """Make a copy of the model at `start` that has learnt from these texts."""
    model = Model(start)
    if not model.manifest.context_weight:
        raise McnError(f"{start}: does not read context. Build a model with --evidence.")
    if model.manifest.adapted:
        log.warning("%s: what it learnt from earlier notes is replaced, not added to.", start)
    with open_staging(folder, force, permissions) as staging:
        matcher, sums = NameMatcher(model.concepts), ContextSums[int](Linker(model, device).embed)
        counts, note_count = np.zeros(model.manifest.concepts, np.int32), 0
        for note in notes:
            note_count += 1
            first_places: dict[int, Span] = {}
            for index, span in matcher.find(note):
                first_places.setdefault(index, span)
            for index, span in first_places.items():
                counts[index] += 1
                if _is_sampled(int(counts[index])) and (window := window_at(note, span)).words:
                    sums.add(index, window)
        contexts = {i: mean for i, mean in sums.means().items() if mean.windows >= _FEWEST_NOTES}
        if not contexts:
            raise McnError(
                f"No concept of the model is named in {_FEWEST_NOTES} notes or more, so there is "
                "nothing to learn. Each file counts as one note, and copies count once."
            )

        draft = copy_weights(start, staging)
        shutil.copyfile(start / CONCEPTS, draft / CONCEPTS)
        write_note_contexts(draft, counts, contexts, mean_of(list(contexts.values())))
        named = int(np.count_nonzero(counts))
        adapted = Adaptation(notes=note_count, concepts=named, contexts=len(contexts))
        manifest = replace(model.manifest, format_version=FORMAT_VERSION, adapted=adapted)
        if not model.manifest.has_lexicon:
            write_lexicon(draft, model.concepts, manifest.concepts)
            write_name_table(draft, manifest)
        manifest.write(draft)
        staging.publish(draft)
    return manifest


def _is_sampled(count: int) -> bool:
    """Whether a concept's `count`th note gives a window. So a common concept costs little more."""
    return count == 1 or int(_SAMPLING * math.log(count)) > int(_SAMPLING * math.log(count - 1))
