"""The concepts worth a closer look for one mention, and what each kind of evidence says of them.

Only these are compared by their letters, so the cost does not grow with the vocabulary.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mcn_uima.linking.model import Model
from mcn_uima.linking.ranking import Ranking
from mcn_uima.model.embeddings import Embeddings, open_embeddings
from mcn_uima.model.labels import Labels
from mcn_uima.model.manifest import SKETCH, TERMS
from mcn_uima.text.spelling import Spelling, fold, key, likenesses

NEAREST = 16
"""Concepts by the model's own rows, and by labelled mentions: up to this many each."""

_VOTES_OF_A_NAME = 0.5
"""So that one label outweighs the vocabulary."""
_BEST_MISSPELLING = 0.85
"""Below the default threshold, since "ileum" is no misspelling of "ilium"."""
_REACH_OF_A_CLASS = 0.1
"""A class chooses among near concepts. It does not make a mention CUI-less for want of one."""
_CACHED_CONCEPTS = 4_096

Numbers = NDArray[np.float64]


@dataclass(frozen=True)
class Shortlist:
    concept_indices: list[int]
    """Ascending. The last can be CUI-less, if mentions with that label are near."""
    cosines: Numbers
    """With the rows that the model scores by."""
    leads: Numbers
    """Concepts by `TERMS`: how far each is above that cosine. 0 where it has nothing to say."""


class _Texts(NamedTuple):
    """A concept's names, and the mentions that it labels."""

    names: tuple[str, ...]
    spellings: tuple[Spelling, ...]
    """The names first."""
    tuis: frozenset[str]
    vectors: tuple[Embeddings, ...]
    row: Embeddings


class Shortlister:
    def __init__(self, model: Model) -> None:
        assert model.skeletons
        folder, manifest = model.folder, model.manifest
        self._concepts, self._cuiless = model.concepts, manifest.concepts
        self._by_names = manifest.layout == "names"
        whole = manifest.matrices.keys() - {SKETCH}
        self._matrices = {name: open_embeddings(folder, manifest, name) for name in whole}
        self._labels, self._skeletons = Labels(folder, manifest), model.skeletons
        self._texts = lru_cache(maxsize=_CACHED_CONCEPTS)(self._read_texts)

    def shortlists(
        self,
        texts: Sequence[str],
        tuis: Sequence[frozenset[str]],
        units: Embeddings,
        rankings: Sequence[Ranking],
    ) -> Iterator[Shortlist]:
        labelled = self._labels.nearest(units, NEAREST)
        for text, likely, unit, ranking, near in zip(
            texts, tuis, units, rankings, labelled, strict=True
        ):
            alike = self._skeletons.owners(text)
            votes = self._labels.votes(text, likely)
            found = sorted({*ranking.concept_indices, *ranking.tied, *near, *alike, *votes})
            yield self._shortlist(text, likely, unit, found, alike, votes)

    def _shortlist(
        self,
        text: str,
        likely: frozenset[str],
        unit: Embeddings,
        concept_indices: list[int],
        alike: list[int],
        votes: Counter[int],
    ) -> Shortlist:
        each, labelled = (
            list(map(self._texts, concept_indices)),
            np.array([votes[p] for p in concept_indices]),
        )
        spelling = likenesses(Spelling.of(text), [own.spellings for own in each])
        # An encoder's word pieces make nothing of a misspelling, which is not against the name.
        floor = np.where(
            [concept_index in alike for concept_index in concept_indices],
            spelling.clip(max=_BEST_MISSPELLING),
            -1,
        )
        name = np.maximum(
            [max(max((v @ unit).tolist()) for v in own.vectors) for own in each], floor
        )
        row = np.maximum([max((own.row @ unit).tolist()) for own in each], floor)
        exact = labelled + _VOTES_OF_A_NAME * _has_as_name(each, text)
        if exact.any():
            exact /= exact.max()
            row[exact == 1] = 1  # a row lies between a concept's names, which is not against any
        cosines = (name if self._by_names else row).clip(-1, 1)
        suits = np.array([not likely.isdisjoint(own.tuis) for own in each])
        contested = (suits & (cosines > cosines.max() - _REACH_OF_A_CLASS)).any()
        misfits = contested & ~suits & np.array([bool(own.tuis) for own in each]) & (labelled == 0)
        terms = {
            "row": row,
            "name": name,
            "spelling": spelling,
            "exact": exact if exact.any() else cosines,
            "class": np.where(misfits, cosines.clip(max=0), cosines),
            "prior": np.where(misfits, 0, self._labels.priors[concept_indices]),
        }
        values = np.stack([terms[term] for term in TERMS], axis=1).clip(-1, 1)
        return Shortlist(concept_indices, cosines, values - cosines[:, None])

    def _read_texts(self, concept_index: int) -> _Texts:
        mentions, labelled = self._labels.of(concept_index)
        if concept_index == self._cuiless:
            # They have nothing in common, so their nearest stands in for a row.
            return _Texts((), tuple(map(Spelling.of, mentions)), frozenset(), (labelled,), labelled)
        concept = self._concepts.at(concept_index)
        rows = {name: matrix.of(concept_index) for name, matrix in self._matrices.items()}
        vectors = tuple(filter(len, (rows["names" if "names" in rows else "concepts"], labelled)))
        row = np.concatenate([rows["concepts"]] if "concepts" in rows else vectors).sum(axis=0)
        spellings = tuple(map(Spelling.of, (*concept.names, *mentions)))
        unit = row / max(np.linalg.norm(row), 1e-12)
        return _Texts(concept.names, spellings, frozenset(concept.tuis), vectors, unit[None])


def _has_as_name(concepts: list[_Texts], text: str) -> NDArray[np.bool_]:
    """In the text's own case, or where none has that, in any."""
    folded = fold(text)
    matches = [
        [name for name, own in zip(one.names, one.spellings, strict=False) if own.folded == folded]
        for one in concepts
    ]
    in_its_case = np.array([key(text) in map(key, names) for names in matches])
    return in_its_case if in_its_case.any() or not folded else np.array(list(map(bool, matches)))
