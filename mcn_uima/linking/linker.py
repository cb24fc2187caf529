"""A model on a device, which turns mentions into links."""

import threading
from collections import OrderedDict
from collections.abc import Iterator, Sequence

from mcn_uima.compute.device import Device
from mcn_uima.engines import Nearest, load_engine
from mcn_uima.linking.candidates import NEAREST, Shortlist, Shortlister
from mcn_uima.linking.model import Model, queries_of
from mcn_uima.linking.ranking import Query, Ranking
from mcn_uima.linking.reranker import Scales
from mcn_uima.model.manifest import reading
from mcn_uima.records import Link, Mention

_CACHED_CANDIDATES = 250_000
_TEXTS_AT_ONCE = 8_192


class Linker:
    def __init__(self, model: Model, device: Device, *, exact: bool = False) -> None:
        self.model, self.device = model, Device(device.name) if exact else device
        self.manifest, self.threshold = manifest, threshold = model.manifest, model.threshold
        with reading(model.folder):
            self._shortlister = Shortlister(model) if manifest.has_terms else None
        self._engine = load_engine(model, self.device, exact=exact)
        model.check_unchanged()
        temperature = manifest.calibrated_temperature or manifest.temperature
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

    def _nearest(self, queries: Sequence[Query]) -> Nearest:
        """By the model's rows alone."""
        top_k = queries[0].top_k
        count = max(NEAREST, top_k) if self._shortlister else top_k
        return self._engine.nearest([query.text for query in queries], count)

    def _shortlists(self, queries: Sequence[Query], nearest: Nearest) -> Iterator[Shortlist]:
        assert self._shortlister
        texts, tuis, *_ = zip(*queries, strict=True)
        return self._shortlister.shortlists(texts, tuis, nearest.units, nearest.rankings)

    def _score(self, queries: Sequence[Query]) -> list[Ranking]:
        nearest = self._nearest(queries)
        rankings = nearest.rankings
        if self._shortlister:
            lists = self._shortlists(queries, nearest)
            top_k, explain = queries[0].top_k, queries[0].explain
            rankings = [self._scales.rank(one, top_k, explain=explain) for one in lists]
        both = zip(rankings, nearest.truncated, strict=True)
        return [ranking._replace(truncated=True) if cut else ranking for ranking, cut in both]

    def _remember(self, rankings: dict[Query, Ranking]) -> None:
        """Keep the most recently used, up to a total of candidates."""
        for query, ranking in rankings.items():
            if self._cache.pop(query, None) is None:
                self._cached_candidates += len(ranking.concept_indices)
            self._cache[query] = ranking
        while self._cached_candidates > _CACHED_CANDIDATES:
            self._cached_candidates -= len(self._cache.popitem(last=False)[1].concept_indices)


def _batches(queries: Sequence[Query]) -> Iterator[Sequence[Query]]:
    return (
        queries[start : start + _TEXTS_AT_ONCE] for start in range(0, len(queries), _TEXTS_AT_ONCE)
    )
