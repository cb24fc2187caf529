"""The `build` command: it encodes a vocabulary's names, and writes a model folder."""

import hashlib
import logging
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mcn_uima.device import Device
from mcn_uima.encoders import NameEncoder, checked_for_int8, load_name_encoder
from mcn_uima.encoders.checkpoint import default_pooling, fetch_checkpoint, revision_of
from mcn_uima.linking.model import Model
from mcn_uima.messages import progress
from mcn_uima.model.concepts import Unchanged, write_concepts
from mcn_uima.model.embeddings import Embeddings, EmbeddingWriter, normalized, write_name_concepts
from mcn_uima.model.fuzzy_index import write_fuzzy_index
from mcn_uima.model.lexicon import write_lexicon
from mcn_uima.model.manifest import ENCODER, EncoderSpec, Layout, Manifest, MatrixSpec
from mcn_uima.model.staging import open_staging
from mcn_uima.records import Concept
from mcn_uima.search.index import add_search_index
from mcn_uima.training.fit import fit_ranker, unfitted
from mcn_uima.training.settings import (
    PAPER_TEMPERATURE,
    PAPER_THRESHOLD,
    BuildConfig,
)
from mcn_uima.vocabulary import Vocabulary

log = logging.getLogger(__name__)

MOST_NAME_ROWS = 5_000_000
_CONCEPTS_AT_ONCE = 1_024
_NAMES_CHECKED_IN_INT8 = 256

NameCounts = NDArray[np.int32]
"""How many names each concept has."""


class EmbeddedBlock(NamedTuple):
    """The rows of some concepts, and how many of their names were cut at the token limit."""

    rows: Embeddings
    truncated: int


def build_model(
    vocabulary: Vocabulary,
    folder: Path,
    config: BuildConfig,
    device: Device,
    *,
    force: bool = False,
) -> Manifest:
    concepts, layout = vocabulary.concepts, config.layout
    with open_staging(folder, force) as staging:
        checkpoint = fetch_checkpoint(config.encoder)
        spec = EncoderSpec(
            name=config.encoder,
            revision=revision_of(config.encoder),
            pooling=config.pooling or default_pooling(config.encoder),
            max_tokens=config.max_tokens,
        )
        checkpoint.check_token_limit(spec)
        checkpoint.save(saved := staging.scratch(ENCODER), spec.pooling)
        del checkpoint  # its memory is needed for the encoder that runs
        for line in vocabulary.report:
            log.info("%s", line)

        settings = (spec.max_tokens, layout, device.dtype, _CONCEPTS_AT_ONCE)
        fingerprint, name_counts = fingerprint_inputs(concepts, saved, settings)
        draft = staging.draft(fingerprint)
        saved.rename(draft / ENCODER)
        encoder = load_name_encoder(draft, spec, device)
        if layout == "names" and (names := int(name_counts.sum())) > MOST_NAME_ROWS:
            _warn_of_size(names, len(name_counts), encoder.dimensions)
        write_concepts(draft, concepts, vocabulary.deleted_cuis)
        matrix = write_embeddings(draft, concepts, name_counts, encoder, layout)
        manifest = new_manifest(vocabulary, config, spec, {layout: matrix}, len(name_counts))
        manifest = write_indexes(draft, manifest, concepts)
        manifest = fitted(draft, manifest, config, device)
        manifest.write(draft)
        staging.publish(draft)
    return manifest


def new_manifest(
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


def write_indexes(
    draft: Path, manifest: Manifest, concepts: Iterable[Concept], unchanged: Unchanged | None = None
) -> Manifest:
    """Write all that follows from the draft's concepts and embeddings."""
    if manifest.reranks:
        is_current = unchanged and Manifest.read(unchanged.folder).slope
        write_fuzzy_index(draft, concepts, unchanged if is_current else None)
        write_lexicon(draft, concepts, manifest.concepts)
    return add_fast_paths(draft, manifest, concepts, unchanged)


def add_fast_paths(
    draft: Path, manifest: Manifest, concepts: Iterable[Concept], unchanged: Unchanged | None = None
) -> Manifest:
    """Write the search index, and check whether the encoder may run in int8."""
    step = math.ceil(manifest.concepts / _NAMES_CHECKED_IN_INT8)
    names = (concept.name for concept in islice(concepts, 0, None, step))
    manifest = replace(manifest, encoder=checked_for_int8(draft, manifest.encoder, names))
    return add_search_index(draft, manifest, unchanged)


def fitted(draft: Path, manifest: Manifest, config: BuildConfig, device: Device) -> Manifest:
    """The manifest with its ranker fitted, if it has one."""
    if not manifest.reranks:
        return manifest
    manifest = fit_ranker(Model(draft, manifest=unfitted(manifest)), device)
    return manifest.with_given(config.threshold, config.temperature)


def _warn_of_size(names: int, concepts: int, dimensions: int) -> None:
    log.warning(
        "%s names are too many for an embedding each: the model would take %.0f GB. Stop, "
        "and pass --rows concepts for %s embeddings, or choose fewer names with --source or --tui.",
        f"{names:,}",
        names * dimensions * 4 / 1e9,
        f"{concepts:,}",
    )


def fingerprint_inputs(
    concepts: Iterable[Concept], encoder: Path, settings: object
) -> tuple[str, NameCounts]:
    """A hash of all that the embeddings depend on, and each concept's number of names."""
    digest = hashlib.sha256(repr(settings).encode())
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
    encoder: NameEncoder,
    layout: Layout,
) -> MatrixSpec:
    def embed(block: Sequence[Concept], _: int) -> EmbeddedBlock:
        return encode_groups(encoder, name_groups(block, layout))

    return write_matrix(draft, concepts, name_counts, layout, encoder.dimensions, embed)


def name_groups(concepts: Iterable[Concept], layout: Layout) -> list[tuple[str, ...]]:
    """For each row that these concepts have in a matrix, the names that it is the mean of."""
    if layout == "concepts":
        return [concept.names for concept in concepts]
    return [(name,) for concept in concepts for name in concept.names]


def encode_groups(encoder: NameEncoder, groups: Sequence[tuple[str, ...]]) -> EmbeddedBlock:
    vectors, truncated = encoder.encode_names([name for names in groups for name in names])
    if len(vectors) > len(groups):
        # The paper's mean of raw vectors. Once normalized, their sum is the same.
        vectors = np.add.reduceat(vectors, np.cumsum([0, *map(len, groups[:-1])]))
    return EmbeddedBlock(normalized(vectors), truncated)


def write_matrix(
    draft: Path,
    concepts: Iterable[Concept],
    name_counts: NameCounts,
    layout: Layout,
    dimensions: int,
    embed: Callable[[Sequence[Concept], int], EmbeddedBlock],
) -> MatrixSpec:
    """Write the rows, in blocks that always start alike, so an interruption changes no byte.

    `embed` gets a block of concepts, and the index of its first.
    """
    rows = name_counts if layout == "names" else np.ones_like(name_counts)
    matrix = MatrixSpec(dtype="float32", rows=int(rows.sum()), dimensions=dimensions)
    writer = EmbeddingWriter(draft, layout, matrix)
    blocks = np.add.reduceat(rows, np.arange(0, len(rows), _CONCEPTS_AT_ONCE))
    start = writer.resume(blocks) * _CONCEPTS_AT_ONCE
    done, remaining, truncated = int(name_counts[:start].sum()), islice(concepts, start, None), 0
    if done:
        log.info("Continuing an interrupted build, which encoded %s names.", f"{done:,}")
    with progress("Encoding", total=int(name_counts.sum()), initial=done, unit=" names") as bar:
        while block := list(islice(remaining, _CONCEPTS_AT_ONCE)):
            embedded = embed(block, start)
            writer.append_units(embedded.rows)
            truncated += embedded.truncated
            bar.update(int(name_counts[start : start + len(block)].sum()))
            start += len(block)
    if truncated:
        since = " since the interruption" if done else ""
        log.info("Names cut at the token limit%s: %s.", since, f"{truncated:,}")
    if layout == "names":
        write_name_concepts(draft, name_counts)
    return matrix
