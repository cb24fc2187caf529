"""Candidate generation: the step of linking that depends on a mention's text alone.

It encodes a batch of texts, finds each one's candidate concepts, and computes their text features.
"""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mcn_uima.compute.arrays import HOST, Array, Arrays, Indices, TorchArrays
from mcn_uima.compute.device import Device
from mcn_uima.encoders import EncodedTexts, load_encoder
from mcn_uima.linking.model import Model
from mcn_uima.linking.text_features import TextFeatures
from mcn_uima.model.embeddings import EmbeddingMatrix, open_embeddings
from mcn_uima.model.labels import LabelledTexts
from mcn_uima.model.manifest import LAYOUTS, reading
from mcn_uima.model.name_table import open_names
from mcn_uima.model.quantized_index import open_quantized_index
from mcn_uima.search import Neighbours, Search
from mcn_uima.search.cpu_search import CpuSearch

NEIGHBOURS = 64
"""How many concepts a search returns. Ties for first place are looked for among these."""
CANDIDATES = 16
"""How many of those the reranker gets, and how many more by their labelled texts."""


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
        self._encoder = load_encoder(folder, manifest.encoder, device, exact=exact)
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
                self._label_search = searches["labels"] = self._search_of(self.labels.matrix)
                self._text_features = TextFeatures(
                    self._arrays, searches, self.names, self.labels, manifest.concepts
                )

    def generate(self, texts: Sequence[str]) -> list[TextCandidates]:
        encoded = self._encode(texts)
        nearest = self._nearest(encoded, NEIGHBOURS)
        neighbours = _copied_rows(nearest.concept_indices.astype(np.int32))
        cosines = _copied_rows(nearest.cosines.astype(np.float32))
        concept_indices, features = neighbours, [row[:, None] for row in cosines]
        if self._model.manifest.reranks:
            concept_indices, features = self._candidates(texts, encoded, nearest)
        fields = (concept_indices, features, neighbours, cosines, nearest.log_rest.tolist())
        return list(map(TextCandidates, *fields, encoded.truncated))

    def search(self, texts: Sequence[str], count: int) -> Neighbours:
        """The nearest concepts by cosine alone."""
        return self._nearest(self._encode(texts), count)

    def _encode(self, texts: Sequence[str]) -> EncodedTexts:
        encoded = self._encoder.encode_for_search(texts)
        return encoded._replace(embeddings=self._arrays.to_device(encoded.embeddings))

    def _nearest(self, encoded: EncodedTexts, count: int) -> Neighbours:
        manifest = self._model.manifest
        temperature = None if manifest.reranks else manifest.temperature
        nearest = self._search.nearest(encoded.embeddings, count, temperature)
        return Neighbours._make(array[encoded.rows] for array in nearest)

    def _candidates(
        self, texts: Sequence[str], encoded: EncodedTexts, nearest: Neighbours
    ) -> tuple[list[Array], list[Array]]:
        """Each text's candidates, in ascending order, and their features."""
        assert self._model.fuzzy_index
        wanted = nearest.cosines == nearest.cosines[:, :1]
        wanted[:, :CANDIDATES] = True
        dense = _pairs(wanted.nonzero()[0], nearest.concept_indices[wanted])
        fuzzy = _pairs(*self._model.fuzzy_index.matches(texts))
        pairs = np.sort(np.concatenate([dense, fuzzy, *self._labelled(texts, encoded)]))
        pairs = pairs[np.diff(pairs, prepend=-1) > 0]
        text_indices, concept_indices = pairs >> 32, pairs & (2**32 - 1)
        is_fuzzy = np.zeros(len(pairs), np.bool_)
        is_fuzzy[pairs.searchsorted(fuzzy)] = True

        features = self._text_features(texts, encoded, text_indices, concept_indices, is_fuzzy)
        bounds = text_indices.searchsorted(np.arange(len(texts) + 1)).tolist()
        spans = [slice(*bound) for bound in pairwise(bounds)]
        return (
            [concept_indices[span].astype(np.int32) for span in spans],
            [features[span].copy() for span in spans],
        )

    def _labelled(self, texts: Sequence[str], encoded: EncodedTexts) -> list[Indices]:
        """The labels of each text's nearest labelled texts, and the labels of the text itself."""
        if not self.labels:
            return []
        nearest = self._label_search.nearest(encoded.embeddings, NEIGHBOURS, None)
        near = self.labels.concept_indices[nearest.concept_indices[encoded.rows, :CANDIDATES]]
        same = [
            _pairs(n, index) for n, text in enumerate(texts) for index in self.labels.votes(text)
        ]
        return [_pairs(np.arange(len(texts))[:, None], near).ravel(), np.array(same, np.int64)]

    def _search_of(self, matrix: EmbeddingMatrix, layout: str | None = None) -> Search:
        if self._arrays is not HOST:
            from mcn_uima.search.torch_search import TorchSearch

            return TorchSearch(matrix, self._device)
        folder, manifest = self._model.folder, self._model.manifest
        index = open_quantized_index(folder, manifest) if layout == manifest.layout else None
        return CpuSearch(matrix, index)


def _pairs(text_indices: Array, concept_indices: Array) -> Array:
    """A text and a concept as one number, so that pairs can be sorted and compared."""
    return text_indices << 32 | concept_indices


def _copied_rows(matrix: Array) -> list[Array]:
    """Copies, since one row in the cache would otherwise keep its whole batch in memory."""
    return [row.copy() for row in matrix]
