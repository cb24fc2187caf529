"""Measure what the evidence costs at the size of the n2c2 2019 space, with random rows.

Usage: .venv/bin/python scripts/benchmark_evidence.py MENTIONS ENCODER...

MENTIONS is a corpus table, such as MedMentions's. Its texts are linked, and make up the names.
"""

import random
import sys
import tempfile
import time
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
from benchmark_build import CONCEPTS, NAMES

from mcn_uima import Concept, Mention
from mcn_uima.corpus.table import read_table
from mcn_uima.evidence.labels import Label, write_labels
from mcn_uima.evidence.skeletons import write_skeletons
from mcn_uima.model import manifest as files
from mcn_uima.model.build import build_model
from mcn_uima.model.concepts import write_concepts
from mcn_uima.model.device import choose_device
from mcn_uima.model.linker import Linker
from mcn_uima.model.manifest import Layout, Manifest
from mcn_uima.model.model import Model
from mcn_uima.model.recipe import Recipe
from mcn_uima.model.rows import RowWriter, write_label_counts, write_owners
from mcn_uima.training.evidence import starting_weights
from mcn_uima.vocabulary import Vocabulary
from mcn_uima.vocabulary.files import TextFile

LINKED, WARM_UP, LABELLED = 512, 32, 10_000
SIZES = np.diff(np.arange(CONCEPTS + 1) * NAMES // CONCEPTS).astype(np.int32)


def concepts(texts: list[str]) -> Iterator[Concept]:
    draw = random.Random(0)
    for position, size in enumerate(SIZES):
        name, *synonyms = (" ".join(draw.choices(texts, k=2)) for _ in range(size))
        yield Concept(id=f"C{position:07}", name=name, synonyms=tuple(synonyms), tuis=("T047",))


def write_model(folder: Path, encoder: str, texts: list[str]) -> Manifest:
    """It has name rows, concept rows and labelled mentions, so that every term has work to do."""
    device, draw = choose_device("auto"), np.random.default_rng(0)
    vocabulary = Vocabulary([Concept(id="1", name="x")], ())
    small = build_model(vocabulary, folder, Recipe(encoder=encoder), device)
    (folder / files.CONCEPTS).unlink()
    write_concepts(folder, concepts(texts))
    write_skeletons(folder, concepts(texts))
    write_owners(folder, SIZES)
    counts: dict[Layout, int] = {"names": NAMES, "concepts": CONCEPTS}
    matrices = {str(name): replace(small.matrices["names"], rows=n) for name, n in counts.items()}
    for name, count in counts.items():
        writer, width = RowWriter(folder, name, matrices[name]), matrices[name].dimensions
        writer.resume(np.empty(0, np.int32))
        for start in range(0, count, 50_000):
            writer.append(draw.random((min(50_000, count - start), width), np.float32) - 0.5)
    positions = np.sort(draw.integers(CONCEPTS, size=LABELLED // 4)).repeat(4)
    labels = [
        Label(int(p), text, "", 1) for p, text in zip(positions, texts[-LABELLED:], strict=True)
    ]
    vectors = draw.random((LABELLED, width), np.float32) - 0.5
    write_labels(folder, labels, vectors / np.linalg.norm(vectors, axis=1, keepdims=True))
    write_label_counts(folder, np.bincount(positions, minlength=CONCEPTS + 1).astype(np.int32))
    return replace(small, concepts=CONCEPTS, matrices=matrices, labels=LABELLED)


def rate(folder: Path, manifest: Manifest, texts: list[str]) -> float:
    manifest.write(folder)
    linker = Linker(Model(folder), choose_device("auto"))
    mentions = [Mention(text, "SignSymptomMention") for text in texts[: WARM_UP + LINKED]]
    linker.link(mentions[:WARM_UP], 1)
    start = time.perf_counter()
    linker.link(mentions[WARM_UP:], 1)
    return LINKED / (time.perf_counter() - start)


def main(mentions: Path, encoders: list[str]) -> None:
    texts = list(dict.fromkeys(one.mention.text for one in read_table(TextFile((mentions,)))))
    print("| Encoder | Scores by | Without evidence | With all | Ratio |\n|---|---|---|---|---|")
    for encoder in encoders:
        with tempfile.TemporaryDirectory() as scratch:
            model = write_model(folder := Path(scratch, "model"), encoder, texts)
            layout: Layout
            for layout in ("names", "concepts"):
                bare, full = (
                    rate(folder, replace(model, layout=layout, weights=weights), texts)
                    for weights in ({}, starting_weights(layout))
                )
                print(f"| {encoder} | {layout} | {bare:.0f} | {full:.0f} | {full / bare:.2f} |")


if __name__ == "__main__":
    if len(sys.argv) < 3:
        sys.exit(__doc__)
    main(Path(sys.argv[1]), sys.argv[2:])
