"""The `build` command: it encodes a vocabulary's names, and writes a model folder."""

import hashlib
import logging
import time
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from itertools import compress, islice
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mcn_uima.device import Device
from mcn_uima.encoders import Encoder, checked_for_int8, load_encoder
from mcn_uima.encoders.checkpoint import default_pooling, fetch_checkpoint, revision_of
from mcn_uima.files.permissions import UNRESTRICTED, permissions_of
from mcn_uima.linking.model import Model
from mcn_uima.messages import duration, progress
from mcn_uima.model.concepts import ConceptTable, write_concepts
from mcn_uima.model.embeddings import Embeddings, EmbeddingWriter, normalized, write_name_concepts
from mcn_uima.model.manifest import ENCODER, MANIFEST, EncoderSpec, Layout, Manifest, MatrixSpec
from mcn_uima.model.names import write_name_indexes
from mcn_uima.model.staging import copy_part, open_staging
from mcn_uima.records import Concept
from mcn_uima.search.index import add_search_index
from mcn_uima.training.fit import fit_ranker, unfitted
from mcn_uima.training.reuse import NONE, EmbeddingCache, Reuse
from mcn_uima.training.settings import (
    PAPER_TEMPERATURE,
    PAPER_THRESHOLD,
    BuildConfig,
)
from mcn_uima.vocabulary import Vocabulary

log = logging.getLogger(__name__)

MOST_NAME_ROWS = 5_000_000
_CONCEPTS_AT_ONCE = 1_024
_NAMES_CHECKED_IN_INT8, _NAMES_TIMED = 256, 2_048
_FEWEST_NAMES_TIMED = 100_000
"""The size from which a build says how long it will take."""

NameCounts = NDArray[np.int32]
"""How many names each concept has."""


class Built(NamedTuple):
    """The result of a build."""

    manifest: Manifest
    changes: list[tuple[str, str]]
    """With `--reuse`, the label and the text of each line that says what changed."""


def build_model(
    vocabulary: Vocabulary,
    folder: Path,
    config: BuildConfig,
    device: Device,
    *,
    old: Model | None = None,
    force: bool = False,
) -> Built:
    """Make a model in `folder`.

    `old` is a model to reuse. `config` must then have its encoder and layout.
    """
    concepts, permissions = vocabulary.concepts, UNRESTRICTED
    precision = (device.dtype, config.int8 and config.evidence)
    if old and (old.manifest.is_trained or old.manifest.adapted):  # it is made from notes
        permissions = permissions_of(old.folder / MANIFEST, folders=1)
    with open_staging(folder, force, permissions) as staging:
        encoder_folder = staging.scratch(ENCODER)
        if old:
            copy_part(old.folder, ENCODER, staging.path)
            # Ids count too, since they decide which concept gets a trained embedding.
            ids = [concept.ids for concept in concepts] if old.manifest.training else None
            spec, inputs = old.manifest.encoder, repr((old.id, precision, ids))
        else:
            spec = _fetch_encoder(config, encoder_folder)
            inputs = repr((spec.max_tokens, config.layout, precision, _CONCEPTS_AT_ONCE))
        for line in vocabulary.report:
            log.info("%s", line)
        fingerprint, name_counts = fingerprint_inputs(concepts, encoder_folder, inputs)
        draft = staging.draft(fingerprint)
        encoder_folder.rename(draft / ENCODER)
        write_concepts(draft, concepts, vocabulary.deleted_cuis, vocabulary.edges)

        reuse = Reuse(old, vocabulary, draft, folder) if old else None
        spec = _checked(draft, replace(spec, int8=config.int8))
        int8 = spec.int8 and config.evidence  # as `Manifest.allows_int8` will say
        encoder = load_encoder(draft, replace(spec, int8=int8), device)
        if not reuse and (names := int(name_counts.sum())) >= _FEWEST_NAMES_TIMED:
            _tell_time_needed(encoder, _sample(draft, _NAMES_TIMED), names, device)
        caches = reuse.caches if reuse else {config.layout: None}
        matrices: dict[str, MatrixSpec] = {
            layout: write_embeddings(draft, concepts, name_counts, encoder, layout, cache)
            for layout, cache in caches.items()
        }
        del encoder  # the fit loads its own
        manifest = _new_manifest(vocabulary, config, spec, matrices, len(name_counts))
        if reuse:
            manifest = reuse.carry_over(manifest)
        if manifest.reranks:
            write_name_indexes(draft, concepts, manifest.concepts)
        similar = reuse.similar_folder if reuse else None
        manifest = add_search_index(draft, manifest, similar)
        if manifest.reranks and not manifest.is_trained:
            manifest = fit_ranker(Model(draft, unfitted(manifest)), device)
        manifest = manifest.with_given(config.threshold, config.temperature)

        changes = list(reuse.report(manifest, int(name_counts.sum()))) if reuse else []
        manifest.write(draft)
        if old:
            old.check_unchanged()
        staging.publish(draft)
    return Built(manifest, changes)


def _fetch_encoder(config: BuildConfig, folder: Path) -> EncoderSpec:
    """Fetch the encoder that `config` names, and save it in `folder`."""
    checkpoint = fetch_checkpoint(config.encoder)
    spec = EncoderSpec(
        name=config.encoder,
        revision=revision_of(config.encoder),
        pooling=config.pooling or default_pooling(config.encoder),
        max_tokens=config.max_tokens,
    )
    checkpoint.check_token_limit(spec)
    checkpoint.save(folder, spec.pooling)
    return spec


def _new_manifest(
    vocabulary: Vocabulary,
    config: BuildConfig,
    encoder: EncoderSpec,
    matrices: dict[str, MatrixSpec],
    concepts: int,
) -> Manifest:
    """The manifest of a model that is not yet fitted."""
    manifest = Manifest(
        encoder=encoder,
        layout=config.layout,
        matrices=matrices,
        concepts=concepts,
        temperature=config.temperature or PAPER_TEMPERATURE,
        threshold=PAPER_THRESHOLD if config.threshold is None else config.threshold,
        threshold_fitted=False,
        threshold_given=config.threshold is not None,
        mention_classes=config.mention_classes,
        sources=vocabulary.sources,
        filters=vocabulary.filters,
    )
    return unfitted(manifest) if config.evidence else manifest


def add_fast_paths(draft: Path, manifest: Manifest) -> Manifest:
    """Write the search index, and check whether the encoder may still run in int8."""
    return add_search_index(draft, replace(manifest, encoder=_checked(draft, manifest.encoder)))


def _checked(draft: Path, spec: EncoderSpec) -> EncoderSpec:
    return checked_for_int8(draft, spec, _sample(draft, _NAMES_CHECKED_IN_INT8))


def _sample(draft: Path, count: int) -> list[str]:
    """About so many names, of evenly spread concepts."""
    concepts = ConceptTable(draft)
    return [concepts.at(i).name for i in range(0, len(concepts), -(-len(concepts) // count))]


def _tell_time_needed(encoder: Encoder, sample: list[str], names: int, device: Device) -> None:
    encoder.encode(sample[:64])  # the first call is slow
    start = time.perf_counter()
    encoder.encode(sample)
    needed = duration((time.perf_counter() - start) * names / len(sample))
    log.info("Encoding all %s names takes about %s on %s.", f"{names:,}", needed, device.name)


def _warn_of_size(names: int, concepts: int, dimensions: int) -> None:
    log.warning(
        "%s names are too many for an embedding each: the model would take %.0f GB. Stop, "
        "and pass --rows concepts for %s embeddings, or choose fewer names with --source or --tui.",
        f"{names:,}",
        names * dimensions * 4 / 1e9,
        f"{concepts:,}",
    )


def fingerprint_inputs(
    concepts: Iterable[Concept], encoder: Path, settings: str
) -> tuple[str, NameCounts]:
    """A hash of all that the embeddings depend on, and each concept's number of names."""
    digest = hashlib.sha256(settings.encode())
    for path in sorted(filter(Path.is_file, encoder.rglob("*"))):
        with path.open("rb") as file:
            digest.update(hashlib.file_digest(file, "sha256").digest())

    def name_counts() -> Iterator[int]:
        for concept in concepts:
            digest.update(ascii(concept.names).encode())
            yield len(concept.names)

    counts = np.fromiter(name_counts(), np.int32)
    return digest.hexdigest()[:16], counts


def write_embeddings(
    draft: Path,
    concepts: Iterable[Concept],
    name_counts: NameCounts,
    encoder: Encoder,
    layout: Layout,
    cache: EmbeddingCache | None = None,
) -> MatrixSpec:
    """Write a matrix, in blocks that always start alike, so an interruption changes no byte."""
    rows = name_counts if layout == "names" else np.ones_like(name_counts)
    matrix = MatrixSpec(dtype="float32", rows=int(rows.sum()), dimensions=encoder.dimensions)
    if layout == "names" and matrix.rows > MOST_NAME_ROWS and not cache:
        _warn_of_size(matrix.rows, len(name_counts), matrix.dimensions)
    writer = EmbeddingWriter(draft, layout, matrix)
    blocks = np.add.reduceat(rows, np.arange(0, len(rows), _CONCEPTS_AT_ONCE))
    start = writer.resume(blocks) * _CONCEPTS_AT_ONCE
    done, truncated = int(name_counts[:start].sum()), 0
    if done:
        log.info("Continuing an interrupted build, which encoded %s names.", f"{done:,}")
    remaining = islice(enumerate(concepts), start, None)
    with progress("Encoding", total=int(name_counts.sum()), initial=done, unit=" names") as bar:
        while block := dict(islice(remaining, _CONCEPTS_AT_ONCE)):
            embeddings, cut = _embed(block, layout, encoder, cache)
            writer.append(embeddings)
            truncated += cut
            bar.update(int(name_counts[list(block)].sum()))
    if truncated:
        since = " since the interruption" if done else ""
        log.info("Names cut at the token limit%s: %s.", since, f"{truncated:,}")
    if layout == "names":
        write_name_concepts(draft, name_counts)
    return matrix


def _embed(
    block: Mapping[int, Concept], layout: Layout, encoder: Encoder, cache: EmbeddingCache | None
) -> tuple[Embeddings, int]:
    """The rows of some concepts, and how many of their names were cut at the token limit."""
    groups = [concept.names for concept in block.values()]  # each row is the mean of one
    if layout == "names":
        groups = [(name,) for names in groups for name in names]
    embeddings = np.empty((len(groups), encoder.dimensions), np.float32)
    is_new = np.ones(len(groups), np.bool_)
    if cache:
        old_rows = np.concatenate([cache.rows_of(*each) for each in block.items()])
        is_new = old_rows == NONE
        embeddings[~is_new] = cache.matrix.take(old_rows[~is_new])
    if not (groups := list(compress(groups, is_new))):
        return embeddings, 0
    vectors, truncated = encoder.encode([name for names in groups for name in names])
    # The paper takes the mean of the raw vectors. Once normalized, their sum is the same.
    sums = np.add.reduceat(vectors, np.cumsum([0, *map(len, groups[:-1])]))
    embeddings[is_new] = normalized(sums)
    return embeddings, sum(truncated)
