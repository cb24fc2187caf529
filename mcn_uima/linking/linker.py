"""The linker: a model on a device, which turns mentions into links.

texts ─► candidates and text features ─► mention features ─► reranker ─► decision
         └──── cached by text ───────┘   └────────── for each mention ──────────┘
"""

import math
import threading
from collections.abc import Iterable, Iterator, Sequence

from cachetools import LRUCache

from mcn_uima.compute.device import Device
from mcn_uima.linking.candidates import NEIGHBOURS, CandidateGenerator, TextCandidates
from mcn_uima.linking.decision import decide, make_query
from mcn_uima.linking.mention_features import FeatureBatch, MentionFeatures, Query
from mcn_uima.linking.model import Model
from mcn_uima.linking.reranker import LinearReranker, Ranking
from mcn_uima.records import Link, Mention

_CACHED_TEXTS = 32_768
_QUERIES_AT_ONCE = 8_192


class Linker:
    """Links mentions with one model. Threads may share a linker."""

    def __init__(self, model: Model, device: Device, *, exact: bool = False) -> None:
        self.model, self.device = model, Device(device.name) if exact else device
        self.manifest, self.threshold = manifest, threshold = model.manifest, model.threshold
        self._generator = CandidateGenerator(model, self.device, exact=exact)
        self._mention_features = MentionFeatures(model, self._generator)
        model.check_unchanged()
        calibrated = manifest.calibrated_temperature if manifest.reranks else None
        temperature = calibrated or manifest.temperature
        self._reranker = LinearReranker(manifest.weights, temperature, threshold, manifest.concepts)
        self._cache: LRUCache[str, TextCandidates] = LRUCache(_CACHED_TEXTS)
        self._lock = threading.Lock()

    def link(self, mentions: Sequence[Mention], top_k: int, *, explain: bool = False) -> list[Link]:
        if top_k < 1:
            raise ValueError(f"top_k must be at least 1, not {top_k}")
        queries = [make_query(self.model, mention) for mention in mentions]
        rankings = self.rank(distinct_queries(queries), top_k, explain=explain)
        links = {query: decide(self.model, query, r, top_k) for query, r in rankings.items()}
        return [links[query] if isinstance(query, Query) else query for query in queries]

    def rank(
        self, queries: Sequence[Query], top_k: int, *, explain: bool = False
    ) -> dict[Query, Ranking]:
        """`top_k` says how many concepts to list. It changes no score."""
        rankings: dict[Query, Ranking] = {}
        for start in range(0, len(queries), _QUERIES_AT_ONCE):
            batch = queries[start : start + _QUERIES_AT_ONCE]
            candidates = self._candidates(batch)
            features = self._mention_features(batch, candidates)
            ranked = self._reranker.rank(features, top_k, explain=explain)
            neighbours = self._neighbours(batch, candidates, top_k)
            for query, ranking, each, nearest in zip(
                batch, ranked, candidates, neighbours, strict=True
            ):
                if len(ranking.scores) < top_k:
                    self._lengthen(ranking, nearest, top_k)
                rankings[query] = ranking._replace(truncated=True) if each.truncated else ranking
        return rankings

    def features(self, queries: Sequence[Query]) -> FeatureBatch:
        """What the reranker scores, for fitting its weights."""
        return self._mention_features(queries, self._candidates(queries))

    def _candidates(self, queries: Sequence[Query]) -> list[TextCandidates]:
        texts = dict.fromkeys(query.text for query in queries)
        with self._lock:
            by_text = {text: self._cache[text] for text in texts if text in self._cache}
            missing = [text for text in texts if text not in by_text]
            for start in range(0, len(missing), _QUERIES_AT_ONCE):
                batch = missing[start : start + _QUERIES_AT_ONCE]
                generated = dict(zip(batch, self._generator.generate(batch), strict=True))
                by_text |= generated
                self._cache.update(generated)
        return [by_text[query.text] for query in queries]

    def _neighbours(
        self, queries: Sequence[Query], candidates: Sequence[TextCandidates], top_k: int
    ) -> Iterator[Iterable[tuple[int, float]]]:
        """For each query, at least `top_k` of its nearest concepts, with their cosines."""
        if min(top_k, self.manifest.concepts) <= NEIGHBOURS:
            return (zip(c.neighbours, c.neighbour_cosines, strict=True) for c in candidates)
        with self._lock:
            nearest = self._generator.search([query.text for query in queries], top_k)
        return map(zip, nearest.concept_indices, nearest.cosines)

    def _lengthen(
        self, ranking: Ranking, neighbours: Iterable[tuple[int, float]], top_k: int
    ) -> None:
        """List further neighbours after the candidates.

        They cannot win, so each is shown with at most the score of the concept before it.
        """
        listed, best = set(ranking.concept_indices), ranking.scores[0]
        for index, cosine in neighbours:
            if index in listed or len(ranking.scores) >= top_k:
                continue
            score = min(float(cosine), ranking.scores[-1], math.nextafter(best, -2))
            odds = math.exp((score - best) / self._reranker.temperature)
            ranking.concept_indices.append(int(index))
            ranking.scores.append(score)
            # A reranker's softmax is over its candidates alone.
            ranking.probabilities.append(
                0 if self.manifest.reranks else odds * ranking.probabilities[0]
            )
            if isinstance(parts := ranking.score_parts, list) and parts:
                parts.append(
                    (("cosine", float(cosine)), ("not_a_candidate", score - float(cosine)))
                )


def distinct_queries(queries: Iterable[Query | object]) -> list[Query]:
    return list(dict.fromkeys(query for query in queries if isinstance(query, Query)))
