"""Models of any size at once: their rows are random, which takes as long to search."""

import random
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from mcn_uima import Concept
from mcn_uima.compute.device import choose_device
from mcn_uima.model.concepts import write_concepts
from mcn_uima.model.embeddings import EmbeddingWriter, write_name_concepts
from mcn_uima.model.fuzzy_index import write_fuzzy_index
from mcn_uima.model.lexicon import write_lexicon
from mcn_uima.model.manifest import CONCEPTS, Layout
from mcn_uima.training.build import add_fast_paths, build_model
from mcn_uima.training.settings import BuildConfig
from mcn_uima.vocabulary import Vocabulary

_AT_ONCE = 50_000


def write_model(
    folder: Path, encoder: str, count: int, names: int | None, evidence: bool, texts: list[str]
) -> None:
    """With `names` it has a row for each, and else one for each concept. Names are of `texts`."""
    layout: Layout = "names" if names else "concepts"
    sizes = np.diff(np.arange(count + 1) * (names or count) // count).astype(np.int32)

    def concepts() -> Iterator[Concept]:
        draw = random.Random(0)
        for concept_index, size in enumerate(sizes.tolist()):
            name, *others = (" ".join(draw.choices(texts, k=2)) for _ in range(size))
            yield Concept(
                id=f"C{concept_index:07}", name=name, synonyms=tuple(others), tuis=("T047",)
            )

    recipe = BuildConfig(encoder=encoder, pooling="mean", layout=layout, evidence=evidence)
    vocabulary = Vocabulary([Concept(id="1", name="x")], ())
    small = build_model(vocabulary, folder, recipe, choose_device("cpu"))
    (folder / CONCEPTS).unlink()
    write_concepts(folder, concepts())
    if evidence:
        write_fuzzy_index(folder, concepts())
        write_lexicon(folder, concepts(), count)
    if names:
        write_name_concepts(folder, sizes)
    matrix, draw = replace(small.matrices[layout], rows=names or count), np.random.default_rng(0)
    writer = EmbeddingWriter(folder, layout, matrix)
    writer.resume(np.empty(0, np.int32))
    for start in range(0, matrix.rows, _AT_ONCE):
        shape = (min(_AT_ONCE, matrix.rows - start), matrix.dimensions)
        writer.append(draw.random(shape, np.float32) - 0.5)
    whole = replace(small, concepts=count, matrices={layout: matrix})
    add_fast_paths(folder, whole, concepts()).write(folder)
