"""From a vocabulary to a model folder."""

import hashlib
import logging
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from mcn_uima.compute.device import Device
from mcn_uima.encoders.checkpoint import default_pooling, fetch_checkpoint, revision_of
from mcn_uima.encoders.torch_encoder import Encoder
from mcn_uima.model.concepts import write_concepts
from mcn_uima.model.embeddings import EmbeddingWriter, write_name_concepts
from mcn_uima.model.fuzzy_index import write_fuzzy_index
from mcn_uima.model.manifest import ENCODER, EncoderSpec, Layout, Manifest, Matrix
from mcn_uima.model.quantized_index import add_quantized_index
from mcn_uima.model.staging import open_staging
from mcn_uima.progress import progress
from mcn_uima.records import Concept
from mcn_uima.training.settings import BuildConfig
from mcn_uima.vocabulary import Vocabulary

log = logging.getLogger(__name__)

MOST_NAME_ROWS = 5_000_000
_CONCEPTS_AT_ONCE = 1_024

Sizes = NDArray[np.int32]
"""How many names each concept has."""


def build_model(
    vocabulary: Vocabulary,
    folder: Path,
    recipe: BuildConfig,
    device: Device,
    *,
    force: bool = False,
) -> Manifest:
    concepts, layout = vocabulary.concepts, recipe.layout
    with open_staging(folder, force) as staging:
        checkpoint = fetch_checkpoint(recipe.encoder)
        spec = EncoderSpec(
            name=recipe.encoder,
            revision=revision_of(recipe.encoder),
            pooling=recipe.pooling or default_pooling(recipe.encoder),
            max_tokens=recipe.max_tokens,
        )
        # Saved first, because a GPU's Encoder turns the weights to half precision.
        checkpoint.save(saved := staging.scratch(ENCODER), spec.pooling)
        encoder = Encoder(checkpoint, spec, device)
        for line in vocabulary.report:
            log.info("%s", line)

        settings = (spec.max_tokens, layout, device.dtype, _CONCEPTS_AT_ONCE)
        fingerprint, sizes = survey(concepts, saved, settings)
        if layout == "names" and (names := int(sizes.sum())) > MOST_NAME_ROWS:
            _warn_of_size(names, len(sizes), encoder.dimensions)
        draft = staging.draft(fingerprint)
        saved.rename(draft / ENCODER)
        write_concepts(draft, concepts)
        matrix = write_rows(draft, concepts, sizes, encoder, layout)
        if recipe.weights:
            write_fuzzy_index(draft, concepts)

        manifest = Manifest(
            encoder=spec,
            layout=layout,
            matrices={layout: matrix},
            concepts=len(sizes),
            temperature=recipe.temperature,
            threshold=recipe.threshold,
            threshold_fitted=recipe.threshold_fitted,
            mention_classes=recipe.mention_classes,
            sources=vocabulary.sources,
            filters=vocabulary.filters,
            weights=dict(recipe.weights),
        )
        manifest = add_quantized_index(draft, manifest)
        manifest.write(draft)
        staging.publish(draft)
    return manifest


def _warn_of_size(names: int, concepts: int, dimensions: int) -> None:
    log.warning(
        "%s names are too many for a row each: the model would take %.0f GB, and every mention is "
        "compared with all of them. Stop, and pass --rows concepts for %s rows, or choose fewer "
        "names with --source or --tui.",
        f"{names:,}",
        names * dimensions * 4.5 / 1e9,
        f"{concepts:,}",
    )


def survey(concepts: Iterable[Concept], encoder: Path, settings: object) -> tuple[str, Sizes]:
    """A fingerprint of all that the rows depend on, and the concepts' sizes."""
    digest = hashlib.sha256(repr(settings).encode())
    for path in sorted(filter(Path.is_file, encoder.rglob("*"))):
        with path.open("rb") as file:
            digest.update(hashlib.file_digest(file, "sha256").digest())

    def sizes() -> Iterator[int]:
        for concept in concepts:
            digest.update(ascii(concept.names).encode())
            yield len(concept.names)

    counts = np.fromiter(sizes(), np.int32)
    return digest.hexdigest()[:16], counts


def write_rows(
    draft: Path, concepts: Iterable[Concept], sizes: Sizes, encoder: Encoder, layout: Layout
) -> Matrix:
    """Blocks always start at the same concepts, so an interruption changes no byte."""
    rows = sizes if layout == "names" else np.ones_like(sizes)
    matrix = Matrix(dtype="float32", rows=int(rows.sum()), dimensions=encoder.dimensions)
    writer = EmbeddingWriter(draft, layout, matrix)
    blocks = np.add.reduceat(rows, np.arange(0, len(rows), _CONCEPTS_AT_ONCE))
    start = writer.resume(blocks) * _CONCEPTS_AT_ONCE
    done, remaining, truncated = int(sizes[:start].sum()), islice(concepts, start, None), 0
    if done:
        log.info("Continuing an interrupted build, which encoded %s names.", f"{done:,}")
    with progress("Encoding", total=int(sizes.sum()), initial=done, unit=" names") as bar:
        while block := list(islice(remaining, _CONCEPTS_AT_ONCE)):
            encoded = encoder.encode([name for concept in block for name in concept.names])
            vectors = encoded.vectors.cpu().numpy()
            if layout == "concepts":
                # The paper's mean of raw vectors. Once normalized, their sum is the same.
                starts = np.cumsum([0, *(len(concept.names) for concept in block[:-1])])
                vectors = np.add.reduceat(vectors, starts)
            writer.append(vectors)
            truncated += sum(encoded.truncated)
            bar.update(len(encoded.truncated))
    if truncated:
        since = " since the interruption" if done else ""
        log.info("Names cut at the token limit%s: %s.", since, f"{truncated:,}")
    if layout == "names":
        write_name_concepts(draft, sizes)
    return matrix
