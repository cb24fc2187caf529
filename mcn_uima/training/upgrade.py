"""Opening a model folder of any format. This module knows how the formats differ.

| Formats | Differ from today's in that they have                                             |
|---------|-----------------------------------------------------------------------------------|
| 1, 2    | No checksums                                                                      |
| 3       | SHA-256 checksums, of only a sample of a large file, and none of the manifest     |
| 5       | A search index with its lists inside, which FAISS reads into memory               |
| 3 to 6  | Files that nothing reads any more                                                 |
| 2 to 6  | No ranker                                                                         |

An older model's encoder, embeddings, labels and contexts are read as they are. Its ranker is
derived from those once, and kept in the cache folder: the lexicon, the fuzzy name index and the
fitted weights. The model's own folder is never written to.
"""

import atexit
import hashlib
import json
import logging
import shutil
import tempfile
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import msgspec

from mcn_uima.device import Device
from mcn_uima.errors import McnError
from mcn_uima.files import cache_folder
from mcn_uima.linking.model import Model
from mcn_uima.messages import printable
from mcn_uima.model.checksums import CRC, file_names, verify
from mcn_uima.model.manifest import (
    CONCEPTS,
    ENCODER,
    FORMAT_VERSION,
    MANIFEST,
    ROWS,
    Manifest,
    reading,
)
from mcn_uima.model.names import write_name_indexes
from mcn_uima.model.staging import copy_part
from mcn_uima.search import index
from mcn_uima.training.fit import fit_ranker, unfitted
from mcn_uima.training.settings import PAPER_TEMPERATURE, PAPER_THRESHOLD

log = logging.getLogger(__name__)

_OBSOLETE_FILES = ("table-*", "sketch*")
"""What older formats have among their rows, and nothing reads."""
_SAMPLE_BYTES, _SAMPLES = 2**16, 512


def open_model_folder(folder: Path, *, to_link: bool = True) -> Model:
    """Verify and open a model. Unless it is `to_link`, an older one gets no ranker."""
    if printable(str(folder)) != str(folder):  # the libraries that read a model need UTF-8
        raise McnError(f"{printable(str(folder))}: a model's path must be UTF-8. Rename it.")
    manifest = verified_manifest(folder)
    model = Model(folder, manifest, model_id(folder), stored=manifest)
    if manifest.slope or not (manifest.reranks and to_link):
        return model
    indexes = _upgrade(model)
    with reading(indexes):
        manifest = msgspec.json.decode((indexes / MANIFEST).read_bytes(), type=Manifest)
    return replace(model, manifest=manifest, indexes=indexes)


def verified_manifest(folder: Path, *, reread: bool = False) -> Manifest:
    """Read a model's manifest, and check its files against their checksums.

    The search index is checked only by a search that opens it, or with `reread`.
    """
    manifest = Manifest.read(folder)
    crcs = {name: each for name, each in manifest.file_checksums.items() if each.startswith(CRC)}
    with reading(folder):
        if manifest.format_version >= 3 and not manifest.checksums:
            raise ValueError(f"{MANIFEST} has no checksums")
        if crcs and MANIFEST not in manifest.checksums:
            raise ValueError(f"{MANIFEST} is not as it was written")
        verify(
            folder, {name: crcs[name] for name in crcs if name not in index.FILES}, reread=reread
        )
        for name, checksum in manifest.file_checksums.items():
            if name not in crcs and _sampled_sha256(folder / name) != checksum:
                raise ValueError(f"{name} is not as it was written")
    if reread:
        index.check_index(folder, manifest, reread=True)
    return manifest


def unverified_files(folder: Path, manifest: Manifest) -> set[str]:
    """The files, of the manifest and those that it lists, that no checksum wholly covers."""
    if MANIFEST in manifest.checksums:
        return set()
    sizes = {name: (folder / name).stat().st_size for name in manifest.checksums}
    return {MANIFEST, *(name for name, size in sizes.items() if size > _SAMPLE_BYTES * _SAMPLES)}


def model_id(folder: Path) -> str:
    """A hash of the model's content: the same for every copy, and in every release."""
    fields = json.loads((folder / MANIFEST).read_bytes())
    if not fields.get("checksums"):
        names = file_names(folder, (CONCEPTS, ENCODER, ROWS))
        fields["checksums"] = {name: _sampled_sha256(folder / name) for name in names}
    return hashlib.sha256(json.dumps(fields, sort_keys=True).encode()).hexdigest()[:16]


def copy_in_current_format(model: Model, draft: Path) -> None:
    """Copy a model's encoder, concepts and rows, as today's format has them."""
    index.check_index(model.folder, model.manifest)  # the copy gets checksums of its own
    copy_part(model.folder, ENCODER, draft)
    for folder in filter(None, (model.folder, model.indexes)):
        copy_part(folder, ROWS, draft)
    for file in (file for pattern in _OBSOLETE_FILES for file in (draft / ROWS).glob(pattern)):
        file.unlink()
    shutil.copyfile(model.folder / CONCEPTS, draft / CONCEPTS)


def with_given_settings(old: Manifest) -> Manifest:
    """The manifest, saying whether the user gave its threshold and its temperature.

    Early formats do not record that, but `build` did not calibrate them, so any value but the
    default was the user's.
    """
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
    write_name_indexes(draft, old.concepts, old.manifest.concepts)
    (draft / MANIFEST).write_text(_fitted(old, draft).to_json(), encoding="utf-8")
    with suppress(OSError):  # the cache is read-only, or another process came first
        return draft.rename(cached)
    return draft


def _fitted(old: Model, indexes: Path) -> Manifest:
    stored = with_given_settings(old.manifest)
    start = replace(old, manifest=unfitted(stored), indexes=indexes)
    fitted = fit_ranker(start, Device("cpu"))
    if stored.is_trained:
        return fitted
    return fitted.with_given(
        stored.threshold if stored.threshold_given else None,
        None if stored.calibrated_temperature else stored.temperature,
    )


def _sampled_sha256(path: Path) -> str:
    size = path.stat().st_size
    digest = hashlib.sha256(str(size).encode())
    with path.open("rb") as file:
        if size <= _SAMPLE_BYTES * _SAMPLES:
            digest.update(file.read())
        else:
            for sample in range(_SAMPLES):
                file.seek((size - _SAMPLE_BYTES) * sample // (_SAMPLES - 1))
                digest.update(file.read(_SAMPLE_BYTES))
    return digest.hexdigest()[:32]
