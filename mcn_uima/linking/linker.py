"""The linker: a model on a device, which turns mentions into links.

text ─► candidates and their features ─► class, labels and context ─► ranker ─► decision
        └──────── cached by text ───┘    └───────────────── for each mention ─────────┘
"""

import math
import threading
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import starmap
from operator import attrgetter
from typing import Self, cast

from mcn_uima.device import Device
from mcn_uima.linking.cache import BatchCache
from mcn_uima.linking.candidates import EXACT, Candidates, MentionCandidate
from mcn_uima.linking.context import ContextFeatures, doubt_of
from mcn_uima.linking.decision import decide
from mcn_uima.linking.false_hits import OTHER_SENSE
from mcn_uima.linking.features import FeatureMaker, as_matrix, is_unsuited
from mcn_uima.linking.model import Model
from mcn_uima.linking.query import Query, distinct_queries, make_query
from mcn_uima.linking.ranker import Ranker, Ranking
from mcn_uima.linking.retrieval import LocalRetriever, Retriever
from mcn_uima.linking.vetoes import Veto
from mcn_uima.records import Link, Mention

_NEIGHBOURS = 64
"""How many concepts a search returns."""
_QUERIES_AT_ONCE = 4_096
_DOUBTS_AT_ONCE = 512
_LEAST_PROBABILITY = 1e-9


class Linker:
    """Links mentions with one model. Threads may share a linker."""

    def __init__(self, model: Model, retriever: Retriever) -> None:
        self.model, self.retriever = model, retriever
        self.manifest, self.threshold = model.manifest, model.threshold
        self._features = FeatureMaker(model)
        self._context = ContextFeatures(model, retriever.embed)
        self._ranker = Ranker(model.manifest, model.threshold)
        model.check_unchanged()
        self._candidates = BatchCache[Query, Candidates]()
        self._rankings = BatchCache[tuple[Query, int, bool], Ranking]()
        self._lock = threading.RLock()

    @classmethod
    def load(cls, model: Model, device: Device, *, exact: bool = False) -> Self:
        """A linker with its own encoder and search."""
        return cls(model, LocalRetriever(model, device, exact=exact))

    @property
    def device(self) -> Device:
        return self.retriever.device

    def link(self, mentions: Sequence[Mention], top_k: int, *, explain: bool = False) -> list[Link]:
        """Link mentions that hold no concepts yet. Each link lists `top_k` candidates."""
        if top_k < 1:
            raise ValueError(f"top_k must be at least 1, not {top_k}")
        queries = [make_query(self.model, mention) for mention in mentions]
        rankings = self.rank(distinct_queries(queries), top_k, explain=explain)
        links = {query: decide(self.model, query, rankings[query], top_k) for query in rankings}
        # Only a mention with existing concepts can be left without a link.
        return cast(list[Link], [links[q] if isinstance(q, Query) else q for q in queries])

    def rank(
        self, queries: Sequence[Query], top_k: int, *, explain: bool = False
    ) -> dict[Query, Ranking]:
        """Score each query's candidates. `top_k` says how many to list, and changes no score."""
        with self._lock:
            keys = ((query, top_k, explain) for query in queries if not query.context)
            cached = self._rankings.get(
                keys, lambda new: self._rank([key[0] for key in new], top_k, explain)
            )
            rankings = {key[0]: ranking for key, ranking in cached.items()}
            in_context = [query for query in queries if query.context]  # these seldom come again
            rankings.update(zip(in_context, self._rank(in_context, top_k, explain), strict=True))

            wanted = min(top_k, self.manifest.concepts)
            short = [q for q in queries if len(rankings[q].concepts) < wanted and not q.readings]
            searched = self.retriever.search([q.text for q in short], max(top_k, _NEIGHBOURS))
            for query, found in zip(short, searched, strict=True):
                indices, cosines, _ = found.neighbours
                further = dict(zip(indices.tolist(), cosines.tolist(), strict=True))
                rankings[query] = self._lengthened(rankings[query], further, top_k)
        return rankings

    def candidates(self, queries: Sequence[Query]) -> Iterator[Candidates]:
        """Yield each query's candidates with all their features, for the ranker or its fit."""
        for start in range(0, len(queries), _QUERIES_AT_ONCE):
            with self._lock:
                batch = queries[start : start + _QUERIES_AT_ONCE]
                candidates = self._with_context(batch, self._without_context(batch))
            yield from candidates

    def _rank(self, queries: Sequence[Query], top_k: int, explain: bool) -> Iterator[Ranking]:
        for query, candidates in zip(queries, self.candidates(queries), strict=True):
            yield _shortened(self._ranker.rank(candidates, explain=explain), query, top_k)

    def _without_context(self, queries: Sequence[Query]) -> list[Candidates]:
        plain = [query._replace(context=None) for query in queries]
        readings = {query: _reading_queries(query) for query in plain}
        wanted = dict.fromkeys(each for query in readings for each in (query, *readings[query]))
        texts = self._candidates.get(map(_text_query, wanted), self._of_texts)
        ready = {
            query: self._features.of_mention(query, texts[_text_query(query)]) for query in wanted
        }
        for query in filter(attrgetter("readings"), readings):
            rankings = [self._ranker.rank(ready[each]) for each in readings[query]]
            # If no reading has a concept, the first one is the answer.
            otherwise = ready[query if query.existing else readings[query][0]]
            ready[query] = (
                _senses_of_readings(self.model, query, rankings, ready[query]) or otherwise
            )
        return [ready[query] for query in plain]

    def _of_texts(self, queries: Sequence[Query]) -> Iterator[Candidates]:
        searched = self.retriever.search([query.text for query in queries], _NEIGHBOURS)
        return starmap(self._features.of_text, zip(queries, searched, strict=True))

    def _with_context(self, queries: Sequence[Query], ready: list[Candidates]) -> list[Candidates]:
        all_doubts = (doubt_of(self.model, q, each) for q, each in zip(queries, ready, strict=True))
        doubts = [(row, doubt) for row, doubt in enumerate(all_doubts) if doubt]
        for start in range(0, len(doubts), _DOUBTS_AT_ONCE):
            rows, some = zip(*doubts[start : start + _DOUBTS_AT_ONCE], strict=True)
            for row, doubt, by_sense in zip(rows, some, self._context(some), strict=True):
                features = ready[row].features.copy()
                features[[sense.number for sense in doubt.senses]] += as_matrix(by_sense)
                ready[row] = ready[row]._replace(features=features)
        return ready

    def _lengthened(self, ranking: Ranking, further: Mapping[int, float], top_k: int) -> Ranking:
        """The ranking with further neighbours after its candidates.

        They cannot win, so each is shown with at most the score of the concept before it.
        """
        concepts, first = list(ranking.concepts), ranking.concepts[0]
        listed = {each.concept_index for each in concepts}
        for index in [index for index in further if index not in listed][: top_k - len(listed)]:
            cosine, probability = further[index], 0.0
            score = min(cosine, concepts[-1].score)
            if not self.manifest.reranks:  # the paper's softmax is over all concepts
                probability = first.probability * math.exp(
                    (score - first.score) / self._ranker.slope
                )
            parts = first.parts and (("cosine", cosine), ("not_a_candidate", score - cosine))
            neighbour = MentionCandidate(index, cosine, name="", group=str(index), is_own=False)
            concepts.append(neighbour._replace(score=score, probability=probability, parts=parts))
        return ranking._replace(concepts=concepts)


def _text_query(query: Query) -> Query:
    """The part of a query that its candidates depend on."""
    return Query(query.text, existing=query.existing, hidden=query.hidden)


def _reading_queries(query: Query) -> list[Query]:
    return [Query(reading.text, query.likely_tuis) for reading in query.readings]


def _shortened(ranking: Ranking, query: Query, top_k: int) -> Ranking:
    """The ranking without the candidates that the decision has no use for."""
    first = ranking.concepts[0]
    concepts = [
        each
        for rank, each in enumerate(ranking.concepts)
        if rank < top_k + len(query.existing)
        or each.group == first.group
        or each.concept_index in query.existing
    ]
    return ranking._replace(concepts=concepts)


def _senses_of_readings(
    model: Model, query: Query, rankings: Sequence[Ranking], as_written: Candidates
) -> Candidates | None:
    """The candidates of an abbreviation that can be spelt out in several ways, or *readings*.

    They are the best concepts of each reading, with its share. None if no reading has a concept.
    """
    senses: dict[int | str, MentionCandidate] = {}
    probabilities: dict[int | str, float] = defaultdict(float)
    top_score, cuiless = -1.0, _LEAST_PROBABILITY
    for (text, share), ranking in zip(query.readings, rankings, strict=True):
        first = ranking.concepts[0]
        sense = MentionCandidate(model.manifest.concepts, 0, text, EXACT, exactness=2, is_name=True)
        if first.score > model.threshold and first.probability > ranking.cuiless_probability:
            top_score = max(top_score, first.score)
            cuiless += share * ranking.cuiless_probability
            for candidate in ranking.concepts:
                if candidate.group == first.group and not candidate.veto:
                    index = candidate.concept_index
                    senses[index] = sense._replace(concept_index=index, cosine=candidate.cosine)
                    probabilities[index] += share * candidate.probability
        elif not query.has_doubtful_definition:  # a sense without a concept still competes
            senses[text], probabilities[text] = sense._replace(veto=Veto(OTHER_SENSE)), share
    if top_score <= model.threshold:
        return None
    items = [
        candidate._replace(offset=math.log(max(probabilities[key], _LEAST_PROBABILITY)))
        for key, candidate in senses.items()
    ]
    # The producer may know a sense that no reading has.
    items += [
        each._replace(is_own=False, is_name=False, offset=math.log(cuiless))
        for each in as_written.items
        if each.concept_index in query.existing and each.concept_index not in senses
    ]
    concepts = (model.concept_or_none(each.concept_index) for each in items)
    features = as_matrix([*({"class": is_unsuited(c, query.likely_tuis)} for c in concepts), {}])
    return Candidates(items, features, as_written.truncated, top_score, math.log(cuiless))
