"""Candidate generation: the step of linking that depends on a mention's text alone.

It encodes a batch of texts, finds each one's candidate concepts, and computes their text features.
"""

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from mcn_uima.compute.arrays import HOST, Array, Arrays, Indices, TorchArrays
from mcn_uima.compute.device import Device, threads
from mcn_uima.compute.prefetch import prefetched
from mcn_uima.encoders import EncodedTexts, load_encoder
from mcn_uima.linking.model import Model
from mcn_uima.linking.phrases import objects
from mcn_uima.linking.text_features import TEXT_FEATURES, TextFeatures
from mcn_uima.linking.word_features import WORD_FEATURES, RankedCandidates, WordFeatures
from mcn_uima.model.embeddings import EmbeddingMatrix, Embeddings, open_embeddings
from mcn_uima.model.labels import LabelledTexts, read_priors
from mcn_uima.model.lexicon import Lexicon
from mcn_uima.model.manifest import LAYOUTS, reading
from mcn_uima.model.name_table import open_names
from mcn_uima.search import Neighbours, Search
from mcn_uima.search.cpu_search import CpuSearch
from mcn_uima.search.indexed_search import host_search
from mcn_uima.text.windows import WINDOW_TOKENS

NEIGHBOURS = 64
"""How many concepts a search returns. Ties for first place are looked for among these."""
CANDIDATES = 16
"""How many of those the reranker gets, and how many more by their labelled texts."""
COLUMNS = (*TEXT_FEATURES, *WORD_FEATURES)
"""Of `TextCandidates.features`, in a model with a reranker."""

_TEXTS_AT_ONCE = {False: 512, True: 4_096}
"""By `Device.half`, which is true on a GPU."""
_SAME_NAME = 1e-3
"""Two embeddings of one name give cosines this close, even if a GPU computed them."""


class TextCandidates(NamedTuple):
    """The candidates of one text. This is what the linker caches."""

    concept_indices: NDArray[np.int32]
    features: NDArray[np.float32]
    """A row of text features for each candidate. Without a reranker, the cosine is the only one."""
    neighbours: NDArray[np.int32]
    neighbour_cosines: NDArray[np.float32]
    """The nearest concepts, best first. They fill a `top_k` that is longer than the candidates."""
    log_rest: float
    """See `Neighbours.log_rest`. A reranker's softmax is over the candidates alone, without it."""
    truncated: bool


class CandidateGenerator:
    """A model's encoder, embeddings and name table, on a device."""

    def __init__(self, model: Model, device: Device, *, exact: bool) -> None:
        folder, manifest = model.folder, model.manifest
        self._model, self._device = model, device
        self._arrays: Arrays = TorchArrays(device) if exact or device.half else HOST
        spec = replace(manifest.encoder, int8=manifest.allows_int8)
        self._encoder = load_encoder(folder, spec, device, exact=exact)
        with reading(folder):
            layouts = [layout for layout in LAYOUTS if layout in manifest.matrices]
            searches: dict[str, Search] = {
                layout: self._search_of(open_embeddings(folder, manifest, layout), layout)
                for layout in (layouts if manifest.reranks else [manifest.layout])
            }
            self._search = searches[manifest.layout]
            if manifest.reranks:
                self.labels = LabelledTexts(folder, manifest)
                self.names = open_names(folder, manifest, self._arrays)
                self.priors = read_priors(folder, manifest)
                lexicon = Lexicon(folder, manifest)
                self._word_features = WordFeatures(model.concepts, self.labels, lexicon)
                self._label_search = searches["labels"] = self._search_of(self.labels.matrix)
                self._text_features = TextFeatures(
                    self._arrays, searches, self.names, self.labels, manifest.concepts
                )

    def generate(
        self, texts: Sequence[str], required: Sequence[Sequence[int]]
    ) -> list[TextCandidates]:
        """`required` has, for each text, any concepts that must be among its candidates.

        The texts go in batches through three steps, which overlap: while one batch gets its
        features, the next is searched, and the one after it is tokenized and encoded.
        """
        size = _TEXTS_AT_ONCE[self._device.half]
        batches = [slice(start, start + size) for start in range(0, len(texts), size)]
        overlaps = len(batches) > 1 and (self._device.half or threads() > 1)
        apply: Any = prefetched if overlaps else map
        encoded = apply(self._encode, (texts[batch] for batch in batches))
        searched = apply(lambda each: (each, self._nearest(each, NEIGHBOURS)), encoded)
        candidates = []
        for batch, results in zip(batches, searched, strict=True):
            candidates += self._with_features(texts[batch], required[batch], *results)
        return candidates

    def _with_features(
        self,
        texts: Sequence[str],
        required: Sequence[Sequence[int]],
        encoded: EncodedTexts,
        nearest: Neighbours,
    ) -> list[TextCandidates]:
        neighbours = _copied_rows(nearest.concept_indices.astype(np.int32))
        cosines = _copied_rows(nearest.cosines.astype(np.float32))
        pairs = np.array(
            [_pairs(n, index) for n, each in enumerate(required) for index in each], np.int64
        )
        concept_indices, features = neighbours, [row[:, None] for row in cosines]
        if self._model.manifest.reranks:
            concept_indices, features = self._candidates(texts, encoded, nearest, pairs)
        elif len(pairs):
            concept_indices, features = self._cosines(encoded, pairs)
        fields = (concept_indices, features, neighbours, cosines, nearest.log_rest.tolist())
        return list(map(TextCandidates, *fields, encoded.truncated))

    def search(self, texts: Sequence[str], count: int) -> Neighbours:
        """The nearest concepts by cosine alone."""
        return self._nearest(self._encode(texts), count)

    def embed(self, texts: Sequence[str]) -> Embeddings:
        """The embeddings of texts that may be as long as a context window, on the host."""
        encoded = self._encoder.encode_for_search(texts, WINDOW_TOKENS)
        embeddings: Embeddings = self._arrays.to_host(self._arrays.to_device(encoded.embeddings))
        return embeddings[encoded.rows]

    def _encode(self, texts: Sequence[str]) -> EncodedTexts:
        encoded = self._encoder.encode_for_search(texts)
        return encoded._replace(embeddings=self._arrays.to_device(encoded.embeddings))

    def _nearest(self, encoded: EncodedTexts, count: int) -> Neighbours:
        manifest = self._model.manifest
        temperature = None if manifest.reranks else manifest.temperature
        nearest = self._search.nearest(encoded.embeddings, count, temperature)
        return Neighbours._make(array[encoded.rows] for array in nearest)

    def _cosines(self, encoded: EncodedTexts, pairs: Indices) -> tuple[list[Array], list[Array]]:
        """Without a reranker: just these candidates, with their cosines."""
        text_indices, concept_indices = _unpair(pairs)
        rows = self._arrays.to_device(np.array(encoded.rows)[text_indices])
        cosines, _ = self._search.pair_cosines(
            encoded.embeddings, rows, self._arrays.to_device(concept_indices)
        )
        return _by_text(text_indices, concept_indices, self._arrays.to_host(cosines)[:, None])

    def _candidates(
        self, texts: Sequence[str], encoded: EncodedTexts, nearest: Neighbours, required: Indices
    ) -> tuple[list[Array], list[Array]]:
        """Each text's candidates, and their features."""
        assert self._model.fuzzy_index
        wanted = nearest.cosines == nearest.cosines[:, :1]
        wanted[:, :CANDIDATES] = True
        dense = _pairs(wanted.nonzero()[0], nearest.concept_indices[wanted])
        fuzzy = _pairs(*self._model.fuzzy_index.matches(texts))
        near_labels, own_labels = self._labelled(texts, encoded)
        pairs = np.sort(np.concatenate([dense, fuzzy, near_labels, own_labels, required]))
        pairs = pairs[np.diff(pairs, prepend=-1) > 0]
        text_indices, concept_indices = _unpair(pairs)
        is_fuzzy, is_required = np.zeros((2, len(pairs)), np.bool_)
        is_fuzzy[pairs.searchsorted(fuzzy)] = True
        is_required[pairs.searchsorted(np.concatenate([fuzzy, own_labels, required]))] = True

        features = self._text_features(texts, encoded, text_indices, concept_indices, is_fuzzy)
        _level_shared_names(text_indices, features)
        scores = self._first_scores(concept_indices, features)
        order = np.lexsort((-scores, text_indices))
        concept_indices, features = concept_indices[order], features[order]
        nearest_names = features[:, COLUMNS.index("nearest_name")].astype(int)
        ranked = RankedCandidates(
            text_indices, concept_indices, scores[order], nearest_names, is_required[order]
        )
        features = np.hstack([features, self._word_features(objects(texts), ranked)])
        return _by_text(text_indices, concept_indices, features)

    def _first_scores(self, concept_indices: Indices, features: Array) -> Array:
        """The reranker's score from the features so far, to choose what to compare by words."""
        manifest = self._model.manifest
        name, row, spelling, *_ = features.T
        cosine = name if manifest.layout == "names" else row
        known = {
            "name": name,
            "row": row,
            "spelling": spelling,
            "prior": self.priors[concept_indices],
        }
        return cosine + sum(
            manifest.weights.get(f, 0) * (value - cosine) for f, value in known.items()
        )

    def _labelled(self, texts: Sequence[str], encoded: EncodedTexts) -> tuple[Indices, Indices]:
        """The labels of each text's nearest labelled texts, and the labels of the text itself."""
        if not self.labels:
            return np.empty(0, np.int64), np.empty(0, np.int64)
        nearest = self._label_search.nearest(encoded.embeddings, NEIGHBOURS, None)
        near = self.labels.concept_indices[nearest.concept_indices[encoded.rows, :CANDIDATES]]
        same = [
            _pairs(n, index) for n, text in enumerate(texts) for index in self.labels.votes(text)
        ]
        return _pairs(np.arange(len(texts))[:, None], near).ravel(), np.array(same, np.int64)

    def _search_of(self, matrix: EmbeddingMatrix, layout: str | None = None) -> Search:
        if self._arrays is not HOST:
            from mcn_uima.search.torch_search import TorchSearch

            return TorchSearch(matrix, self._device)
        folder, manifest = self._model.folder, self._model.manifest
        if layout == manifest.layout:
            return host_search(matrix, folder, manifest)
        return CpuSearch(matrix)


def _pairs(text_indices: Array, concept_indices: Array) -> Array:
    """A text and a concept as one number, so that pairs can be sorted and compared."""
    return text_indices << 32 | concept_indices


def _unpair(pairs: Indices) -> tuple[Indices, Indices]:
    return pairs >> 32, pairs & (2**32 - 1)


def _spans(text_indices: Indices) -> list[slice]:
    """Where each text's pairs are."""
    bounds = text_indices.searchsorted(np.arange(text_indices[-1] + 2)).tolist()
    return [slice(*bound) for bound in pairwise(bounds)]


def _by_text(
    text_indices: Indices, concept_indices: Indices, features: Array
) -> tuple[list[Array], list[Array]]:
    spans = _spans(text_indices)
    return [concept_indices[span].astype(np.int32) for span in spans], [
        features[span].copy() for span in spans
    ]


def _level_shared_names(text_indices: Indices, features: Array) -> None:
    """Give the same cosines to a text's candidates whose nearest name is the same.

    So they tie. Their other names, which move their mean embeddings, are no reason to choose.
    """
    name, _, spelling, *_ = features.T
    order = np.lexsort((name, spelling, text_indices))
    is_other_name = (
        (np.diff(text_indices[order], prepend=-1) > 0)
        | (np.diff(spelling[order], prepend=-1) != 0)
        | (np.diff(name[order], prepend=-9) > _SAME_NAME)
    )
    highest = np.maximum.reduceat(features[order, :2], np.flatnonzero(is_other_name))
    features[order, :2] = highest[is_other_name.cumsum() - 1]


def _copied_rows(matrix: Array) -> list[Array]:
    """Copies, since one row in the cache would otherwise keep its whole batch in memory."""
    return [row.copy() for row in matrix]
