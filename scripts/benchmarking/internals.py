"""What the parts need of mcn-uima that its command line and public API do not offer.

The imports of internals are gathered here, so that a refactoring has one file to mend. Only
substitution.py and the parts `layers`, `host` and `training-memory` have others.
"""

import os
import random
import shutil
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from mcn_uima import Concept, Link, Mention
from mcn_uima.corpora import read_mentions
from mcn_uima.corpora.labelled import CorpusConfig
from mcn_uima.device import choose_device
from mcn_uima.encoders import Encoder, load_encoder
from mcn_uima.evaluation.alignment import document_key
from mcn_uima.evaluation.outputs import OutputReader
from mcn_uima.export.report.entries import REASON_WEIGHTS, UNCERTAIN
from mcn_uima.finding.assertions import assess
from mcn_uima.model.concepts import write_concepts
from mcn_uima.model.embeddings import EmbeddingWriter, normalized, write_name_concepts
from mcn_uima.model.manifest import Layout, Manifest
from mcn_uima.model.names import write_name_indexes
from mcn_uima.training.settings import BuildConfig
from mcn_uima.training.upgrade import open_model_folder
from mcn_uima.uima.mention_types import DocumentSettings
from mcn_uima.vocabulary import Vocabulary, read_vocabulary

_ROWS_AT_ONCE = 50_000


class Label(NamedTuple):
    """A gold mention, with its ids and the name of its document."""

    mention: Mention
    ids: tuple[str, ...]
    document: str | None = None

    @property
    def document_name(self) -> str:
        """The document's name without folders and suffixes."""
        return Path(self.document or "").name.partition(".")[0]


def store_vocabulary(release: Path, folder: Path) -> None:
    """Do what `build` does before it encodes."""
    vocabulary = read_vocabulary([release])
    write_concepts(folder, vocabulary.concepts, vocabulary.deleted_cuis, vocabulary.edges)


def read_labels(
    path: Path,
    entity_type: str | None = None,
    encoding: str = "utf-8",
    layer: tuple[str, str] | None = None,
) -> list[Label]:
    """A corpus's mentions. `layer` is the mention type and the concept feature of gold XMI."""
    xmi = DocumentSettings()
    if layer:
        xmi = DocumentSettings(mention_types=layer[:1], concept_feature=layer[1])
    entity_types = (entity_type,) if entity_type else ()
    config = CorpusConfig(documents=xmi, entity_types=entity_types, encoding=encoding)
    return [Label(each.mention, each.ids, each.document) for each in read_mentions([path], config)]


def read_output(folder: Path) -> dict[str, list[tuple[int, int, list[str]]]]:
    """The begin, end and ids of a run's mentions, as `compare` reads them, by document."""
    return {
        document_key(name): [(each.begin, each.end, sorted(each.ids)) for each in read().mentions]
        for name, read in OutputReader(folder, DocumentSettings()).documents()
    }


def texts_of(labels: Sequence[Label]) -> dict[str, str]:
    """The texts of these mentions' documents, by name."""
    return {label.document_name: label.mention.document or "" for label in labels}


def read_concepts(*vocabularies: Path) -> list[Concept]:
    return list(read_vocabulary(vocabularies).concepts)


def concept_ids(model: Path) -> list[str]:
    """The ids of a model's concepts, in the order of its embeddings."""
    return [concept.id for concept in open_model_folder(model).concepts]


def spelt_out(labels: Sequence[Label], model: Path) -> list[Label]:
    """The mentions without their documents, with the abbreviations expanded that those define."""
    expand = open_model_folder(model).expand_abbreviations
    return [label._replace(mention=Mention(expand(label.mention))) for label in labels]


def queue_weight(link: Link) -> int:
    """The weight that the review queue gives a mention that has no producer's concept."""
    reasons = {
        "ambiguous": link.tied,
        "cuiless": not link.concept,
        "uncertain": link.probability < UNCERTAIN,
    }
    return max((REASON_WEIGHTS[reason] for reason, holds in reasons.items() if holds), default=0)


def without_ranker(model: Path, copy: Path, layout: Layout | None = None) -> Path:
    """Copy a model so that it scores by cosines alone, and perhaps searches its other matrix."""
    manifest = replace(
        Manifest.read(model),
        weights={},
        slope=None,
        calibrated_temperature=None,
        labels=0,
        label_contexts=0,
    )
    if layout and layout != manifest.layout:
        manifest = replace(manifest, layout=layout, matrices={layout: manifest.matrices[layout]})
    ignore = shutil.ignore_patterns("manifest.json")
    shutil.copytree(model, copy, copy_function=os.link, ignore=ignore)
    manifest.write(copy)
    return copy


def cpu_encoder(model: Path, *, int8: bool) -> Encoder:
    spec = replace(Manifest.read(model).encoder, int8=int8)
    return load_encoder(model, spec, choose_device("cpu"))


def write_random_model(
    folder: Path, encoder: str, count: int, names: int, texts: Sequence[str]
) -> None:
    """Write a model of `count` concepts whose embeddings are random, so that nothing is encoded.

    With `names`, it is like `build`'s default: an embedding for each name, and a ranker. Without,
    it is like the paper's model. A name is two of `texts`.
    """
    # This imports torch, whose memory would count towards the peak of every command that we start.
    from mcn_uima.training.build import add_fast_paths, build_model

    layout: Layout = "names" if names else "concepts"
    sizes = np.diff(np.arange(count + 1) * (names or count) // count).astype(np.int32)

    class Concepts:
        """The generated concepts, which can be read several times and take no memory."""

        def __iter__(self) -> Iterator[Concept]:
            draw = random.Random(0)
            for number, size in enumerate(sizes.tolist()):
                name, *others = (" ".join(draw.choices(texts, k=2)) for _ in range(size))
                yield Concept(id=f"C{number:07}", name=name, synonyms=tuple(others), tuis=("T047",))

    config = BuildConfig(encoder=encoder, pooling="mean", layout=layout, evidence=bool(names))
    one_concept = Vocabulary([Concept(id="1", name="x")], ())
    small = build_model(one_concept, folder, config, choose_device("cpu")).manifest
    (folder / "concepts.sqlite").unlink()
    write_concepts(folder, Concepts())
    if names:
        write_name_concepts(folder, sizes)
        write_name_indexes(folder, Concepts(), count)
    matrix, draw = replace(small.matrices[layout], rows=names or count), np.random.default_rng(0)
    writer = EmbeddingWriter(folder, layout, matrix)
    writer.resume(np.empty(0, np.int32))
    for start in range(0, matrix.rows, _ROWS_AT_ONCE):
        shape = (min(_ROWS_AT_ONCE, matrix.rows - start), matrix.dimensions)
        writer.append(normalized(draw.random(shape, np.float32) - 0.5))
    whole = replace(small, concepts=count, matrices={layout: matrix})
    add_fast_paths(folder, whole).write(folder)


def are_negated(mentions: Sequence[Mention]) -> list[bool]:
    """Whether the cues negate each mention. No section changes that, so none is given."""
    return [bool(each.negated) for each in assess(mentions, [None] * len(mentions))]
