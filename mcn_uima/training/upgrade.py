"""Opening a model of an older format: the one place that makes up for what those lack.

Formats 2 to 6 have no ranker. Their encoder, embeddings, labels and contexts are read as they are.
What the ranker needs is derived from those once, and kept in the cache folder: the lexicon,
the fuzzy name index and the fitted weights. The model's own folder is never written to.
"""

import atexit
import logging
import shutil
import tempfile
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import msgspec

from mcn_uima.device import Device
from mcn_uima.linking.model import Model
from mcn_uima.linking.site_tables import SiteTables
from mcn_uima.model.checksums import cache_folder
from mcn_uima.model.fuzzy_index import write_fuzzy_index
from mcn_uima.model.lexicon import write_lexicon
from mcn_uima.model.manifest import FORMAT_VERSION, MANIFEST, ROWS, Manifest, reading
from mcn_uima.training.fit import fit_ranker, unfitted
from mcn_uima.training.settings import PAPER_TEMPERATURE, PAPER_THRESHOLD

log = logging.getLogger(__name__)

OBSOLETE_FILES = ("table-*", "sketch*")
"""What older formats have among their rows, and nothing reads."""


def open_any_format(
    folder: Path,
    threshold: float | None = None,
    site: SiteTables | None = None,
    *,
    context: bool = True,
) -> Model:
    """The model in this folder, ready to link."""
    stored = Model(folder, threshold, site, context=context)
    if stored.manifest.slope or not stored.manifest.reranks:
        return stored
    indexes = _upgrade(stored)
    with reading(indexes):
        manifest = msgspec.json.decode((indexes / MANIFEST).read_bytes(), type=Manifest)
    return Model(folder, threshold, site, context=context, manifest=manifest, indexes=indexes)


def with_given_settings(old: Manifest) -> Manifest:
    """Says whether the user gave the threshold and the temperature. Early formats do not record
    that, but `build` did not calibrate them, so any value but the default was the user's."""
    was_calibrated = old.format_version > 4 or f"{ROWS}/lexicon.npy" in old.checksums
    if old.is_trained or (was_calibrated and old.reranks):
        return old
    return replace(
        old,
        threshold_given=old.threshold_given or old.threshold != PAPER_THRESHOLD,
        calibrated_temperature=old.temperature if old.temperature == PAPER_TEMPERATURE else None,
    )


def _upgrade(old: Model) -> Path:
    """The folder of what was derived. Without a cache, it lasts as long as the process."""
    cached = cache_folder() / "upgrades" / f"{old.id}-{FORMAT_VERSION}"
    if (cached / MANIFEST).exists():
        return cached
    log.info("%s: has an older format, so a ranker is fitted for it, once.", old.folder)
    try:
        cached.parent.mkdir(parents=True, exist_ok=True)
        draft = Path(tempfile.mkdtemp(dir=cached.parent))
    except OSError:
        draft = Path(tempfile.mkdtemp())
    atexit.register(shutil.rmtree, draft, ignore_errors=True)
    (draft / ROWS).mkdir()
    write_fuzzy_index(draft, old.concepts)
    write_lexicon(draft, old.concepts, old.manifest.concepts)
    (draft / MANIFEST).write_text(_fitted(old, draft).to_json(), encoding="utf-8")
    with suppress(OSError):  # the cache is read-only, or another process came first
        return draft.rename(cached)
    return draft


def _fitted(old: Model, indexes: Path) -> Manifest:
    stored = with_given_settings(old.manifest)
    start = Model(old.folder, manifest=unfitted(stored), indexes=indexes)
    fitted = fit_ranker(start, Device("cpu"))
    if stored.is_trained:
        return fitted
    return fitted.with_given(
        stored.threshold if stored.threshold_given else None,
        None if stored.calibrated_temperature else stored.temperature,
    )
