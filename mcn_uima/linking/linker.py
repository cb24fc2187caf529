"""The linker: a model on a device, which turns mentions into links.

texts ─► candidates and text features ─► mention features ─► reranker ─► context ─► decision
         └──── cached by text ───────┘   └──────────────── for each mention ───────────────┘
"""

import threading
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import compress, count, repeat
from operator import attrgetter
from typing import cast

import numpy as np
from cachetools import LRUCache

from mcn_uima.compute.device import Device
from mcn_uima.linking.candidates import NEIGHBOURS, CandidateGenerator, TextCandidates
from mcn_uima.linking.conflicts import conflict_name
from mcn_uima.linking.context import ContextStep
from mcn_uima.linking.decision import decide, make_query
from mcn_uima.linking.mention_features import FeatureBatch, MentionFeatures, Query
from mcn_uima.linking.model import Model
from mcn_uima.linking.reranker import ExistingScore, LinearReranker, Ranking
from mcn_uima.linking.senses import Sense, text_senses
from mcn_uima.model.embeddings import Embeddings
from mcn_uima.records import Link, Mention

_CACHED_TEXTS = 32_768
_QUERIES_AT_ONCE = 8_192
_RANKED_AT_ONCE = 512
"""The features of this many queries stay in the processor's cache."""
_NEAR_SHARE = 0.05
"""In a small vocabulary, only this share of the concepts count as near to a text."""

_Key = tuple[str, tuple[int, ...]]
"""A text, and any concepts that must be compared with it besides those that it brings up."""


class Linker:
    """Links mentions with one model. Threads may share a linker."""

    def __init__(self, model: Model, device: Device, *, exact: bool = False) -> None:
        self.model, self.device = model, Device(device.name) if exact else device
        self.manifest, self.threshold = model.manifest, model.threshold
        self._generator = CandidateGenerator(model, self.device, exact=exact)
        self._mention_features = MentionFeatures(model, self._generator)
        self._reranker = LinearReranker.of(model.manifest, model.threshold)
        self._context = ContextStep(model, self.embed, self._reranker.temperature)
        model.check_unchanged()
        self._cache: LRUCache[_Key, TextCandidates] = LRUCache(_CACHED_TEXTS)
        self._lock = threading.Lock()

    def link(self, mentions: Sequence[Mention], top_k: int, *, explain: bool = False) -> list[Link]:
        if top_k < 1:
            raise ValueError(f"top_k must be at least 1, not {top_k}")
        queries = [make_query(self.model, mention) for mention in mentions]
        rankings = self.rank(distinct_queries(queries), top_k, explain=explain)
        links = {query: decide(self.model, query, rankings, top_k) for query in rankings}
        # Only a mention with existing concepts can be left without a link.
        return cast(list[Link], [links[q] if isinstance(q, Query) else q for q in queries])

    def rank(
        self, queries: Sequence[Query], top_k: int, *, explain: bool = False
    ) -> dict[Query, Ranking]:
        """`top_k` says how many concepts to list. It changes no score."""
        plain = [query.without_context for query in queries]
        with_context = set(compress(plain, map(attrgetter("context"), queries)))
        plain += (each for query in queries if query.readings for each in query.reading_queries)
        rankings, senses = self._rank_texts(
            list(dict.fromkeys(plain)), with_context, top_k, explain
        )
        return self._context(queries, rankings, senses, top_k)

    def embed(self, texts: Sequence[str]) -> Embeddings:
        """The embeddings of texts that may be as long as a context window."""
        with self._lock:
            return self._generator.embed(texts)

    def _rank_texts(
        self, queries: Sequence[Query], with_context: Collection[Query], top_k: int, explain: bool
    ) -> tuple[dict[Query, Ranking], dict[Query, list[Sense]]]:
        """The reranker's rankings, and the senses of the queries in `with_context`."""
        rankings: dict[Query, Ranking] = {}
        senses: dict[Query, list[Sense]] = {}
        for batch, candidates in self._in_batches(queries):
            features = self._mention_features(batch, candidates)
            ranked = self._reranker.rank(features, top_k, explain=explain)
            self._complete(ranked, batch, candidates, top_k)
            rankings.update(zip(batch, ranked, strict=True))
            if not (with_context or any(map(attrgetter("existing"), batch))):
                continue
            scores = self._reranker.scores(features)
            for row, query in enumerate(batch):
                if query in with_context:
                    senses[query] = text_senses(
                        self.model,
                        self._reranker,
                        query.text,
                        features,
                        row,
                        scores[row],
                        rankings[query],
                    )

            # Existing concepts that the text does not bring up get a second pass. They stay out of
            # the softmax, so the probabilities are the same when the output is annotated again.
            if incomplete := self._add_existing(batch, candidates, features, rankings):
                candidates = self._candidates([(q.text, q.existing) for q in incomplete])
                features = self._mention_features(incomplete, candidates)
                self._add_existing(incomplete, candidates, features, rankings)
        return rankings, senses

    def _in_batches(
        self, queries: Sequence[Query]
    ) -> Iterator[tuple[Sequence[Query], list[TextCandidates]]]:
        """Batches of queries with their candidates, which are generated for several batches."""
        for start in range(0, len(queries), _QUERIES_AT_ONCE):
            some = queries[start : start + _QUERIES_AT_ONCE]
            candidates = self._candidates(list(zip(map(attrgetter("text"), some), repeat(()))))
            for at in range(0, len(some), _RANKED_AT_ONCE):
                yield some[at : at + _RANKED_AT_ONCE], candidates[at : at + _RANKED_AT_ONCE]

    def features(self, queries: Sequence[Query]) -> FeatureBatch:
        """What the reranker scores, for fitting its weights."""
        return self._mention_features(queries, self._candidates([(q.text, ()) for q in queries]))

    def _candidates(self, keys: Sequence[_Key]) -> list[TextCandidates]:
        with self._lock:
            by_key = {key: self._cache[key] for key in keys if key in self._cache}
            missing = [key for key in dict.fromkeys(keys) if key not in by_key]
            for start in range(0, len(missing), _QUERIES_AT_ONCE):
                batch = missing[start : start + _QUERIES_AT_ONCE]
                texts, required = zip(*batch, strict=True)
                generated = dict(zip(batch, self._generator.generate(texts, required), strict=True))
                by_key |= generated
                self._cache.update(generated)
        return [by_key[key] for key in keys]

    def _add_existing(
        self,
        queries: Sequence[Query],
        candidates: Sequence[TextCandidates],
        features: FeatureBatch,
        rankings: dict[Query, Ranking],
    ) -> list[Query]:
        """Add the scores of each query's existing concepts to its ranking.

        Returns the queries for which `features` lacks one of those.
        """
        scores, incomplete = self._reranker.scores(features), []
        compared = np.where(features.is_compared, features.concept_indices, -1)
        near_count = int(_NEAR_SHARE * self.manifest.concepts)
        for row, query in enumerate(queries):
            if not query.existing:
                continue
            indices, ranking = compared[row].tolist(), rankings[query]
            if not all(index in indices for index in query.existing):
                incomplete.append(query)
                continue
            near, existing = candidates[row].neighbours[:near_count].tolist(), []
            for index in query.existing:
                cell = row, indices.index(index)
                score = float(scores[cell])
                existing.append(
                    ExistingScore(
                        index,
                        score,
                        self._reranker.probability(ranking, score),
                        is_name=bool(features.is_name[cell]),
                        is_broader=bool(features.is_broader[cell]),
                        is_near=index in near,
                        conflict=conflict_name(features.conflicts[cell]),
                    )
                )
            rankings[query] = ranking._replace(existing=existing)
        return incomplete

    def _complete(
        self,
        rankings: list[Ranking],
        queries: Sequence[Query],
        candidates: Sequence[TextCandidates],
        top_k: int,
    ) -> None:
        """Mark the truncated texts, and fill short rankings to `top_k` with the next neighbours."""
        for row in compress(count(), map(attrgetter("truncated"), candidates)):
            rankings[row] = rankings[row]._replace(truncated=True)
        lengths = np.fromiter(map(len, map(attrgetter("scores"), rankings)), np.int64)
        short = np.flatnonzero(lengths < top_k).tolist()
        neighbours = [(candidates[n].neighbours, candidates[n].neighbour_cosines) for n in short]
        if short and min(top_k, self.manifest.concepts) > NEIGHBOURS:
            with self._lock:
                nearest = self._generator.search([queries[row].text for row in short], top_k)
            neighbours = list(zip(nearest.concept_indices, nearest.cosines, strict=True))
        for row, (indices, cosines) in zip(short, neighbours, strict=True):
            further = zip(indices, cosines, strict=True)
            rankings[row] = self._reranker.lengthened(rankings[row], further, top_k)


def distinct_queries(queries: Iterable[Query | object]) -> list[Query]:
    """The queries to rank: each one, and its reading as written if it has one."""
    distinct = dict.fromkeys(query for query in queries if isinstance(query, Query))
    as_written = (query.as_written for query in distinct if query.as_written)
    return list(distinct | dict.fromkeys(as_written))
