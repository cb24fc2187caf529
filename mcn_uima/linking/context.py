"""The context step: it ranks again the senses of the mentions that are in doubt."""

import threading
from collections.abc import Mapping, Sequence

import numpy as np

from mcn_uima.linking.context_embeddings import Embed
from mcn_uima.linking.context_evidence import ContextEvidence
from mcn_uima.linking.mention_features import Query
from mcn_uima.linking.model import Model
from mcn_uima.linking.reranker import Ranking
from mcn_uima.linking.sense_ranking import SenseRanking
from mcn_uima.linking.senses import Doubt, Sense, doubt_of, table_senses

_DOUBTS_AT_ONCE = 512


class ContextStep:
    """Turns the rankings of texts into those of mentions. Threads may share one."""

    def __init__(self, model: Model, embed: Embed, temperature: float) -> None:
        self._model, self._temperature = model, temperature
        self._evidence = ContextEvidence(model, embed)
        self._lock = threading.Lock()

    def __call__(
        self,
        queries: Sequence[Query],
        text_rankings: Mapping[Query, Ranking],
        text_senses: Mapping[Query, Sequence[Sense]],
        top_k: int,
    ) -> dict[Query, Ranking]:
        """Both mappings are by `Query.without_context`."""
        rankings, doubts = {}, []
        for query in queries:
            plain = query.without_context
            rankings[query] = text_rankings[plain]
            senses = text_senses[plain] if query.context else ()
            if query.readings:
                senses = table_senses(self._model, query, text_rankings)
                if not query.existing:  # the answer, if no reading has a concept
                    rankings[query] = text_rankings[query.reading_queries[0]]
            if senses and (doubt := doubt_of(self._model, query, senses, rankings[query])):
                doubts.append((query, doubt))
        for start in range(0, len(doubts), _DOUBTS_AT_ONCE):
            self._rank_again(dict(doubts[start : start + _DOUBTS_AT_ONCE]), rankings, top_k)
        return rankings

    def _rank_again(
        self, doubts: Mapping[Query, Doubt], rankings: dict[Query, Ranking], top_k: int
    ) -> None:
        with self._lock:
            all_evidence = self._evidence(list(doubts.values()))
        for (query, doubt), evidence in zip(doubts.items(), all_evidence, strict=True):
            if evidence is None and not query.readings:
                continue
            senses = SenseRanking(
                doubt,
                rankings[query],
                np.zeros(len(doubt.senses))
                if evidence is None
                else evidence * self._model.context_weight,
                self._temperature,
                has_labels=self._model.has_label_contexts(query.text),
            )
            rankings[query] = senses.ranking(top_k, keep_others=not query.readings)
