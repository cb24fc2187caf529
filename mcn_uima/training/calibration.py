"""Calibration from the vocabulary alone, which sets a new model's weights, threshold and temperature.

Names are held out of a small copy of the model, and linked as if they were labelled mentions:

- a held-out *synonym* should link to its concept;
- a name of a held-out *concept* should be CUI-less.
"""

import random
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from mcn_uima.compute.device import Device
from mcn_uima.corpora.gold import Gold, GoldKind
from mcn_uima.corpora.labelled import LabelledMention
from mcn_uima.linking.linker import Linker
from mcn_uima.linking.mention_features import FeatureBatch, Query
from mcn_uima.linking.model import Model
from mcn_uima.model.concepts import ConceptTable, write_concepts
from mcn_uima.model.embeddings import EmbeddingWriter, open_embeddings, write_name_concepts
from mcn_uima.model.fuzzy_index import write_fuzzy_index
from mcn_uima.model.lexicon import copy_lexicon
from mcn_uima.model.manifest import ENCODER, Manifest
from mcn_uima.model.name_table import write_name_table
from mcn_uima.model.quantized_index import open_quantized_index
from mcn_uima.records import Concept, Mention
from mcn_uima.search.cpu_search import CpuSearch
from mcn_uima.text.terms import terms_of

_MOST_HELD_OUT = 500
"""Of each kind. At most a fifth of the concepts are held out."""
_NEIGHBOURS = 12
"""The copy has this many of the nearest concepts for each held-out name."""


class _HeldOut(NamedTuple):
    concept_index: int
    name_number: int
    is_synonym: bool


def held_out_examples(
    folder: Path, manifest: Manifest, scratch: Path, device: Device
) -> tuple[list[Gold], FeatureBatch]:
    """The held-out names as labelled mentions, and their features in the copy without them."""
    concepts = ConceptTable(folder)
    held_out = _choose(concepts, with_synonyms=manifest.layout == "names")
    new_index = _write_copy(folder, manifest, scratch, held_out)
    texts = [concepts.at(each.concept_index).names[each.name_number] for each in held_out]
    golds = [
        Gold(
            LabelledMention(Mention(text), (), "", ""),
            GoldKind.CONCEPT,
            (new_index[each.concept_index],),
        )
        if each.is_synonym
        else Gold(LabelledMention(Mention(text), (), "", ""), GoldKind.CUILESS)
        for text, each in zip(texts, held_out, strict=True)
    ]
    batch = Linker(Model(scratch), device).features(list(map(Query, texts)))
    # A name that another concept has too says nothing of how far a mention may be from a name.
    usable = ~batch.is_name.any(axis=1)
    return [gold for gold, keep in zip(golds, usable, strict=True) if keep], FeatureBatch._make(
        array[usable] for array in batch
    )


def _choose(concepts: ConceptTable, *, with_synonyms: bool) -> list[_HeldOut]:
    draw, wanted = random.Random(0), min(_MOST_HELD_OUT, len(concepts) // 5)
    indices = draw.sample(range(len(concepts)), min(len(concepts), 10 * _MOST_HELD_OUT))
    held_out = [
        _HeldOut(i, draw.randrange(len(concepts.at(i).names)), False) for i in indices[:wanted]
    ]
    for index in indices[wanted:] if with_synonyms else ():
        names = concepts.at(index).names
        if len(set(map(_sorted_terms, names))) > 1 and len(held_out) < 2 * wanted:
            held_out.append(_HeldOut(index, draw.randrange(len(names)), True))
    return held_out


def _write_copy(
    folder: Path, manifest: Manifest, scratch: Path, held_out: Sequence[_HeldOut]
) -> dict[int, int]:
    """Write the model of the held-out names' neighbours. Returns each concept's index in it."""
    concepts, layout = ConceptTable(folder), manifest.layout
    matrix, by_names = open_embeddings(folder, manifest, layout), layout == "names"
    rows = [matrix.starts[each.concept_index] + each.name_number * by_names for each in held_out]
    search = CpuSearch(matrix, open_quantized_index(folder, manifest))
    nearest = search.nearest(matrix.take(np.array(rows)), _NEIGHBOURS, None).concept_indices
    synonyms = {each.concept_index: each.name_number for each in held_out if each.is_synonym}
    absent = {each.concept_index for each in held_out if not each.is_synonym}
    kept = sorted({*nearest.ravel().tolist(), *synonyms} - absent)

    copies: list[Concept] = []
    embeddings = []
    for index in kept:
        concept = concepts.at(index)
        numbers = list(range(len(concept.names)))
        if index in synonyms:  # its plural and its other word orders go with it
            terms = _sorted_terms(concept.names[synonyms[index]])
            numbers = [n for n in numbers if _sorted_terms(concept.names[n]) != terms]
        name, *others = (concept.names[n] for n in numbers)
        copies.append(replace(concept, name=name, synonyms=tuple(others)))
        embeddings.append(matrix.of_concept(index)[numbers if by_names else [0]])

    scratch.mkdir()
    (scratch / ENCODER).symlink_to((folder / ENCODER).resolve())
    spec = replace(manifest.matrices[layout], rows=sum(map(len, embeddings)))
    copy = replace(manifest, concepts=len(kept), matrices={layout: spec})
    write_concepts(scratch, copies)
    writer = EmbeddingWriter(scratch, layout, spec)
    writer.resume(np.empty(0, np.int32))
    writer.append(np.concatenate(embeddings))
    write_name_concepts(scratch, np.array(list(map(len, embeddings)), np.int32))
    write_fuzzy_index(scratch, copies)
    write_name_table(scratch, copy)
    copy_lexicon(folder, scratch)
    copy.write(scratch)
    return {index: number for number, index in enumerate(kept)}


def _sorted_terms(name: str) -> tuple[str, ...]:
    return tuple(sorted(terms_of(name)))
