"""Examples made from a vocabulary alone, by holding names out of a small copy of its model.

- A held-out *synonym* should link to its concept.
- A name of a held-out *concept* should be CUI-less.
- A name that stays in the copy should link to its concept.
"""

import random
from collections.abc import Sequence
from dataclasses import replace
from itertools import compress
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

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
from mcn_uima.records import Concept, Mention
from mcn_uima.search.indexed_search import host_search
from mcn_uima.text.terms import terms_of
from mcn_uima.training.absent import rows_of

_MOST_CONCEPTS, _MOST_SYNONYMS = 1_000, 400
"""How many are held out, up to a fifth of the vocabulary's concepts."""
_NAMES_PER_SYNONYM = 6
"""Most real mentions are names, and the others are easier than a held-out synonym."""
_NEIGHBOURS = 10
"""The copy has this many of the nearest concepts for each held-out name."""


class _HeldOut(NamedTuple):
    concept_index: int
    name_number: int
    is_synonym: bool


class Examples(NamedTuple):
    """Names as labelled mentions, with their candidates' features in the copy."""

    golds: list[Gold]
    features: FeatureBatch

    def where(self, chosen: NDArray[np.bool_]) -> "Examples":
        return Examples(list(compress(self.golds, chosen)), rows_of(self.features, chosen))


def make_examples(
    folder: Path, manifest: Manifest, scratch: Path, device: Device
) -> tuple[Examples, NDArray[np.bool_]]:
    """The examples, and which of them are held out. The copy is written to `scratch`."""
    concepts = ConceptTable(folder)
    held_out = _choose(concepts, with_synonyms=manifest.layout == "names")
    new_index = _write_copy(folder, manifest, scratch, held_out)
    copy = Model(scratch)
    golds = [
        _gold(concepts.at(index).names[number], new_index[index] if is_synonym else None)
        for index, number, is_synonym in held_out
    ]
    draw = random.Random(0)
    synonyms = sum(each.is_synonym for each in held_out)
    for index in draw.choices(range(len(new_index)), k=synonyms):
        golds += [_gold(draw.choice(copy.concepts.at(index).names), index)] * _NAMES_PER_SYNONYM
    features = Linker(copy, device).features([Query(gold.text) for gold in golds])
    is_held_out = np.arange(len(golds)) < len(held_out)
    # A held-out name that another concept has too was not really held out.
    usable = ~(is_held_out & features.is_name.any(axis=1))
    return Examples(golds, features).where(usable), is_held_out[usable]


def _gold(text: str, concept_index: int | None) -> Gold:
    labelled = LabelledMention(Mention(text), (), "", "")
    if concept_index is None:
        return Gold(labelled, GoldKind.CUILESS)
    return Gold(labelled, GoldKind.CONCEPT, (concept_index,))


def _choose(concepts: ConceptTable, *, with_synonyms: bool) -> list[_HeldOut]:
    draw, wanted = random.Random(0), min(_MOST_CONCEPTS, len(concepts) // 5)
    indices = draw.sample(range(len(concepts)), min(len(concepts), 5 * _MOST_CONCEPTS))
    held_out = [
        _HeldOut(i, draw.randrange(len(concepts.at(i).names)), False) for i in indices[:wanted]
    ]
    for index in indices[wanted:] if with_synonyms else ():
        names = concepts.at(index).names
        if len(set(map(_sorted_terms, names))) > 1 and len(held_out) < wanted + _MOST_SYNONYMS:
            held_out.append(_HeldOut(index, draw.randrange(len(names)), True))
    return held_out


def _write_copy(
    folder: Path, manifest: Manifest, scratch: Path, held_out: Sequence[_HeldOut]
) -> dict[int, int]:
    """Write the model of the held-out names' neighbours. Returns each concept's index in it."""
    concepts, layout = ConceptTable(folder), manifest.layout
    matrix, by_names = open_embeddings(folder, manifest, layout), layout == "names"
    rows = [matrix.starts[each.concept_index] + each.name_number * by_names for each in held_out]
    search = host_search(matrix, folder, manifest)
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
