"""Retrieval: it encodes texts, and finds their nearest concepts. Only this can run on a GPU."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple, Protocol

import numpy as np

from mcn_uima.device import Device, prefetched, threads
from mcn_uima.encoders import load_encoder
from mcn_uima.linking.cache import BatchCache
from mcn_uima.linking.model import Model
from mcn_uima.model.embeddings import Embeddings, normalized, open_embeddings
from mcn_uima.model.manifest import reading
from mcn_uima.search import Neighbours, Search
from mcn_uima.search.cpu_search import CpuSearch
from mcn_uima.search.index import check_index, host_search
from mcn_uima.text.windows import WINDOW_TOKENS

SHORTLIST = 8
"""How many of the nearest concepts the ranker gets, and how many more by their labelled texts."""
_TEXTS_AT_ONCE = {False: 128, True: 4_096}
"""The size of a batch of texts: for each thread of a CPU, and on a GPU."""
_Embedded = tuple[Embeddings, bool]
"""A text's embedding, and whether the text was cut at the token limit."""


class Found(NamedTuple):
    """A text's embedding, and what the searches found for it."""

    embedding: Embeddings
    truncated: bool
    neighbours: Neighbours
    """One row of the search's result."""
    labelled: Sequence[int]
    """The concepts with the nearest labelled texts."""


class Retriever(Protocol):
    """A model's encoder and search, in this process or in another. Threads must not share one."""

    @property
    def device(self) -> Device: ...

    def search(self, texts: Sequence[str], count: int) -> Iterable[Found]:
        """Encode texts, and find the `count` nearest concepts of each."""

    def embed(self, texts: Sequence[str]) -> Embeddings:
        """The embeddings of texts that may be as long as a context window."""


class LocalRetriever:
    """The `Retriever` that holds the encoder and the embeddings on a device."""

    def __init__(self, model: Model, device: Device, *, exact: bool = False) -> None:
        self._model, self.device = model, replace(device, half=False) if exact else device
        spec = replace(model.manifest.encoder, int8=model.manifest.allows_int8)
        self._encoder = load_encoder(model.folder, spec, self.device, exact=exact)
        with reading(model.folder):
            self._search = self._open_search(with_torch=exact or device.half)
        self._label_search = CpuSearch(model.labels.matrix)
        model.check_unchanged()
        self._cache = BatchCache[tuple[str, int | None], _Embedded]()
        self.known: Mapping[str, Embeddings] = {}
        """Texts whose embeddings the model has stored, and which need not be encoded again."""

    def search(self, texts: Sequence[str], count: int) -> Iterator[Found]:
        """While the caller uses one batch, the next is encoded and searched."""
        size = _TEXTS_AT_ONCE[self.device.half] * (1 if self.device.half else threads())
        batches = [texts[start : start + size] for start in range(0, len(texts), size)]
        apply: Any = prefetched if len(batches) > 1 and threads() > 1 else map
        for embeddings, truncated, finish in apply(partial(self._start, count=count), batches):
            neighbours = map(Neighbours, *finish())
            yield from map(Found, embeddings, truncated, neighbours, self._labelled(embeddings))

    def embed(self, texts: Sequence[str]) -> Embeddings:
        return np.array([embedding for embedding, _ in self._encode(texts, WINDOW_TOKENS)])

    def _open_search(self, *, with_torch: bool) -> Search:
        folder, manifest = self._model.folder, self._model.manifest
        matrix = open_embeddings(folder, manifest, manifest.layout)
        if not with_torch:
            if self._model.stored:  # a draft has no checksums yet
                check_index(folder, self._model.stored)
            return host_search(matrix, folder, manifest)
        from mcn_uima.search.torch_search import TorchSearch

        return TorchSearch(matrix, self.device)

    def _start(
        self, texts: Sequence[str], count: int
    ) -> tuple[Embeddings, Sequence[bool], Callable[[], Neighbours]]:
        encoded = iter(self._encode([text for text in texts if text not in self.known], None))
        embedded = ((self.known[t], False) if t in self.known else next(encoded) for t in texts)
        rows, truncated = zip(*embedded, strict=True)
        embeddings, manifest = np.array(rows), self._model.manifest
        temperature = None if manifest.reranks else manifest.temperature
        return embeddings, truncated, self._search.start(embeddings, count, temperature)

    def _encode(self, texts: Sequence[str], max_tokens: int | None) -> list[_Embedded]:
        def encode(keys: Sequence[tuple[str, int | None]]) -> Iterator[_Embedded]:
            vectors, truncated = self._encoder.encode([text for text, _ in keys], max_tokens)
            return zip(map(np.copy, normalized(vectors)), truncated, strict=True)

        # A run's workers ask in no fixed order, and a result must not depend on who asked first.
        cache = self._cache if self._encoder.is_batch_invariant else BatchCache()
        embedded = cache.get([(text, max_tokens) for text in texts], encode)
        return [embedded[text, max_tokens] for text in texts]

    def _labelled(self, embeddings: Embeddings) -> list[Sequence[int]]:
        if not (labels := self._model.labels):
            return [()] * len(embeddings)
        places = self._label_search.nearest(embeddings, SHORTLIST, None).concept_indices
        return list(labels.concept_indices[places].tolist())
