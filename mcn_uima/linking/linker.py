"""The linker: a model on a device, which turns mentions into links.

texts ─► candidates and text features ─► mention features ─► reranker ─► context ─► decision
         └──── cached by text ───────┘   └──────────────── for each mention ───────────────┘
"""

import threading
from collections.abc import Container, Iterable, Iterator, Sequence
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
        with_context = {each for each, query in zip(plain, queries, strict=True) if query.context}
        plain += (reading for query in queries for reading in query.reading_queries)
        rankings, senses = self._rank_texts(
            list(dict.fromkeys(plain)), with_context, top_k, explain
        )
        return self._context(queries, rankings, senses, top_k)

    def embed(self, texts: Sequence[str]) -> Embeddings:
        """The embeddings of texts that may be as long as a context window."""
        with self._lock:
            return self._generator.embed(texts)

    def _rank_texts(
        self, queries: Sequence[Query], with_context: Container[Query], top_k: int, explain: bool
    ) -> tuple[dict[Query, Ranking], dict[Query, list[Sense]]]:
        """The reranker's rankings, and the senses of the queries in `with_context`."""
        rankings: dict[Query, Ranking] = {}
        senses: dict[Query, list[Sense]] = {}
        for start in range(0, len(queries), _QUERIES_AT_ONCE):
            batch = queries[start : start + _QUERIES_AT_ONCE]
            candidates = self._candidates([(query.text, ()) for query in batch])
            features = self._mention_features(batch, candidates)
            ranked = self._reranker.rank(features, top_k, explain=explain)
            neighbours = self._neighbours(batch, candidates, top_k)
            for query, ranking, each, nearest in zip(
                batch, ranked, candidates, neighbours, strict=True
            ):
                if len(ranking.scores) < top_k:
                    ranking = self._reranker.lengthened(ranking, nearest, top_k)
                rankings[query] = ranking._replace(truncated=True) if each.truncated else ranking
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

    def _neighbours(
        self, queries: Sequence[Query], candidates: Sequence[TextCandidates], top_k: int
    ) -> Iterator[Iterable[tuple[int, float]]]:
        """For each query, at least `top_k` of its nearest concepts, with their cosines."""
        if min(top_k, self.manifest.concepts) <= NEIGHBOURS:
            return (zip(c.neighbours, c.neighbour_cosines, strict=True) for c in candidates)
        with self._lock:
            nearest = self._generator.search([query.text for query in queries], top_k)
        return map(zip, nearest.concept_indices, nearest.cosines)


def distinct_queries(queries: Iterable[Query | object]) -> list[Query]:
    """The queries to rank: each one, and its reading as written if it has one."""
    distinct = dict.fromkeys(query for query in queries if isinstance(query, Query))
    as_written = (query.as_written for query in distinct if query.as_written)
    return list(distinct | dict.fromkeys(as_written))
