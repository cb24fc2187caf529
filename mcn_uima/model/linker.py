"""A model on a device, which turns mentions into links."""

import threading
from collections import OrderedDict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import torch

from mcn_uima.evidence.shortlist import NEAREST, Shortlist, Shortlister
from mcn_uima.evidence.weighing import Scales
from mcn_uima.model.checkpoint import model_checkpoint
from mcn_uima.model.device import Device
from mcn_uima.model.encoder import Encoder
from mcn_uima.model.manifest import reading
from mcn_uima.model.model import Model, queries_of
from mcn_uima.model.ranking import Query, Ranking
from mcn_uima.model.rows import open_rows
from mcn_uima.model.softmax import NtSoftmax
from mcn_uima.records import Link, Mention

_CACHED_CANDIDATES = 250_000
_TEXTS_AT_ONCE = 8_192


class Nearest(NamedTuple):
    vector: torch.Tensor
    ranking: Ranking
    truncated: bool


class Linker:
    def __init__(self, model: Model, device: Device) -> None:
        self.model, self.device = model, device
        self.manifest, self.threshold = manifest, threshold = model.manifest, model.threshold
        with reading(model.folder):
            rows = open_rows(model.folder, manifest, manifest.layout)
            self._shortlister = Shortlister(model, device) if manifest.has_terms else None
        self._encoder = Encoder(model_checkpoint(model.folder), manifest.encoder, device)
        model.check_unchanged()
        temperature = manifest.calibrated_temperature or manifest.temperature
        self._layer = NtSoftmax(rows, manifest.temperature, threshold, device)
        self._scales = Scales(manifest.weights, temperature, threshold, manifest.concepts)
        self._cache: OrderedDict[Query, Ranking] = OrderedDict()
        self._cached_candidates = 0
        self._lock = threading.Lock()

    def link(self, mentions: Sequence[Mention], top_k: int, *, explain: bool = False) -> list[Link]:
        asked = self.model.ask(mentions, top_k, explain=explain)
        return self.model.links(asked, self.rank(queries_of(asked)))

    def rank(self, queries: Sequence[Query]) -> dict[Query, Ranking]:
        """They are distinct, and alike in `top_k` and `explain`."""
        with self._lock:
            rankings = {query: self._cache[query] for query in queries if query in self._cache}
            for batch in _batches([query for query in queries if query not in rankings]):
                rankings.update(zip(batch, self._score(batch), strict=True))
            self._remember(rankings)
        return rankings

    def shortlists(self, mentions: Sequence[Mention]) -> list[Shortlist]:
        """What the weights apply to. The model must have some."""
        queries = list(map(self.model.query, mentions))
        found: dict[Query, Shortlist] = {}
        for batch in _batches(queries_of(queries)):
            found.update(zip(batch, self._shortlists(batch, self._nearest(batch)), strict=True))
        return [found[query] for query in queries]

    def _nearest(self, queries: Sequence[Query]) -> list[Nearest]:
        """By the model's rows alone. A text that comes in several classes is scored once."""
        texts = list(dict.fromkeys(query.text for query in queries))
        encoded, top_k = self._encoder.encode(texts), queries[0].top_k
        count = max(NEAREST, top_k) if self._shortlister else top_k
        rankings = self._layer.rank(encoded.vectors, count)
        each = map(Nearest, encoded.vectors, rankings, encoded.truncated)
        found = dict(zip(texts, each, strict=True))
        return [found[query.text] for query in queries]

    def _shortlists(self, queries: Sequence[Query], nearest: list[Nearest]) -> Iterator[Shortlist]:
        assert self._shortlister
        texts, tuis, *_ = zip(*queries, strict=True)
        vectors, rankings, _ = zip(*nearest, strict=True)
        return self._shortlister.shortlists(texts, tuis, torch.stack(vectors), rankings)

    def _score(self, queries: Sequence[Query]) -> list[Ranking]:
        nearest = self._nearest(queries)
        rankings = [one.ranking for one in nearest]
        if self._shortlister:
            lists = self._shortlists(queries, nearest)
            top_k, explain = queries[0].top_k, queries[0].explain
            rankings = [self._scales.rank(one, top_k, explain=explain) for one in lists]
        both = zip(rankings, nearest, strict=True)
        return [ranking._replace(truncated=one.truncated) for ranking, one in both]

    def _remember(self, rankings: dict[Query, Ranking]) -> None:
        """Keep the most recently used, up to a total of candidates."""
        for query, ranking in rankings.items():
            if self._cache.pop(query, None) is None:
                self._cached_candidates += len(ranking.positions)
            self._cache[query] = ranking
        while self._cached_candidates > _CACHED_CANDIDATES:
            self._cached_candidates -= len(self._cache.popitem(last=False)[1].positions)


def _batches(queries: Sequence[Query]) -> Iterator[Sequence[Query]]:
    return (
        queries[start : start + _TEXTS_AT_ONCE] for start in range(0, len(queries), _TEXTS_AT_ONCE)
    )
