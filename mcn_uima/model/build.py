"""From a vocabulary to a model folder."""

import logging
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from tqdm import tqdm

from mcn_uima import atomic
from mcn_uima.errors import McnError
from mcn_uima.model.checkpoint import default_pooling, fetch_checkpoint, revision_of
from mcn_uima.model.concepts import write_concepts
from mcn_uima.model.device import Device
from mcn_uima.model.encoder import Encoder
from mcn_uima.model.manifest import (
    CONCEPTS,
    ENCODER,
    MANIFEST,
    ROWS,
    EncoderSpec,
    Layout,
    Manifest,
    Matrix,
)
from mcn_uima.model.recipe import Recipe
from mcn_uima.model.rows import Vectors, write_owners, write_rows
from mcn_uima.records import Concept
from mcn_uima.vocabulary import Vocabulary

log = logging.getLogger(__name__)

_CONCEPTS_AT_ONCE = 1_024


def build_model(
    vocabulary: Vocabulary, folder: Path, recipe: Recipe, device: Device, *, force: bool = False
) -> Manifest:
    _check_destination(folder, force)
    checkpoint = fetch_checkpoint(recipe.encoder)
    spec = EncoderSpec(
        name=recipe.encoder,
        revision=revision_of(recipe.encoder),
        pooling=recipe.pooling or default_pooling(recipe.encoder),
        max_tokens=recipe.max_tokens,
    )
    concepts, layout = vocabulary.concepts, recipe.layout
    sizes = [len(concept.names) for concept in concepts]

    with atomic.new_folder(folder.resolve(), replace=force) as draft:
        # Saved first, because a GPU's Encoder turns the weights to half precision.
        checkpoint.save(draft / ENCODER, spec.pooling)
        encoder = Encoder(checkpoint, spec, device)
        rows = sum(sizes) if layout == "names" else len(concepts)
        matrix = Matrix(dtype="float32", rows=rows, dimensions=encoder.dimensions)
        write_concepts(draft, concepts)
        write_rows(draft, layout, matrix, _encode(concepts, encoder, layout))
        if layout == "names":
            write_owners(draft, sizes)
        manifest = Manifest(
            encoder=spec,
            layout=layout,
            matrices={layout: matrix},
            concepts=len(concepts),
            temperature=recipe.temperature,
            threshold=recipe.threshold,
            threshold_fitted=recipe.threshold_fitted,
            mention_classes=recipe.mention_classes,
            sources=vocabulary.sources,
        )
        manifest.write(draft)
    return manifest


def _check_destination(folder: Path, force: bool) -> None:
    if folder.is_mount():
        raise McnError(f"{folder}: is a mount point. Name a folder inside it.")
    present = {path.name for path in folder.iterdir()} if folder.exists() else set()
    if present and (MANIFEST not in present or present - {MANIFEST, ENCODER, CONCEPTS, ROWS}):
        raise McnError(f"{folder}: holds files that are not a model's. Name another folder.")
    if present and not force:
        raise McnError(f"{folder}: already holds a model. Pass --force to replace it.")


def _encode(concepts: Sequence[Concept], encoder: Encoder, layout: Layout) -> Iterator[Vectors]:
    truncated = 0
    with tqdm(
        desc="Encoding",
        total=sum(len(concept.names) for concept in concepts),
        unit=" names",
        disable=not log.isEnabledFor(logging.INFO),
        mininterval=0.2 if sys.stderr.isatty() else 10,
    ) as progress:
        for start in range(0, len(concepts), _CONCEPTS_AT_ONCE):
            chunk = concepts[start : start + _CONCEPTS_AT_ONCE]
            encoded = encoder.encode([name for concept in chunk for name in concept.names])
            vectors = encoded.vectors.cpu().numpy()
            if layout == "concepts":
                # The paper's mean of raw vectors. Once normalized, their sum is the same.
                starts = np.cumsum([0, *(len(concept.names) for concept in chunk[:-1])])
                vectors = np.add.reduceat(vectors, starts)
            yield vectors
            truncated += sum(encoded.truncated)
            progress.update(len(encoded.truncated))
    if truncated:
        log.info("Names cut at the token limit: %s.", f"{truncated:,}")
