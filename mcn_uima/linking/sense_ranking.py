"""Ranks a mention's senses again, with the evidence of its context. Margins are in log-odds."""

from typing import NamedTuple

import numpy as np

from mcn_uima.linking.decision import NARROWING_MARGIN
from mcn_uima.linking.reranker import ExistingScore, Ranking
from mcn_uima.linking.senses import Doubt, SenseKind
from mcn_uima.records import ScoreParts
from mcn_uima.search import Floats

_TIE_MARGIN = 1.8
"""The senses of a short form that are this near to the best one tie with it."""
_OVERRULING_MARGIN = 3.5
"""The evidence by which another sense must beat the producer's, or the mention's class.
Without labels, no evidence overrules the producer on an ordinary word."""
_MARGIN_OF_LABELS = 1.0
"""Both margins, for an ordinary word that has several labels."""


class _Entry(NamedTuple):
    """One concept of a `Ranking`."""

    concept_index: int
    score: float
    probability: float
    score_parts: ScoreParts


class SenseRanking:
    """The senses of one mention, with the evidence for each."""

    def __init__(
        self,
        doubt: Doubt,
        ranking: Ranking,
        evidence: Floats,
        temperature: float,
        *,
        has_labels: bool,
    ) -> None:
        self._senses = senses = doubt.senses
        self._ranking, self._temperature = ranking, temperature
        self._linkable = self._of_kind(SenseKind.CONCEPT, SenseKind.EXISTING)
        self._odds = np.array([sense.prior for sense in senses]) + evidence
        # A prior from labels is evidence too. That from a name's rank or the class is not.
        self._evidence = self._odds if has_labels else evidence
        if doubt.is_short_form:
            self._margin, self._overruling_margin = _TIE_MARGIN, _OVERRULING_MARGIN
        elif has_labels:
            self._margin = self._overruling_margin = _MARGIN_OF_LABELS
        else:
            self._margin, self._overruling_margin = NARROWING_MARGIN / temperature, np.inf
        self._concepts = sorted(
            self._of_kind(SenseKind.CONCEPT),
            key=lambda n: (-round(self._odds[n], 4), senses[n].concept_index),
        )

    def ranking(self, top_k: int, *, keep_others: bool) -> Ranking:
        """The mention's ranking, with its senses first. `keep_others` keeps its other concepts."""
        senses, ranking, best = self._senses, self._ranking, self._concepts[0]
        entries = {n: self._entry(n) for n in self._concepts}
        tied = [n for n in self._concepts if not self._is_beaten(n, best)]
        known = {sense.concept_index for sense in senses}
        parts = ranking.score_parts or [()] * len(ranking.scores)
        earlier = map(_Entry, ranking.concept_indices, ranking.scores, ranking.probabilities, parts)
        rest = [entries[n] for n in self._concepts if n not in tied]
        rest += [entry for entry in earlier if keep_others and entry.concept_index not in known]
        rest.sort(key=lambda entry: -entry.score)
        listed = [*(entries[n] for n in tied), *rest][: max(top_k, len(tied))]

        without_concept = self._of_kind(SenseKind.NO_CONCEPT, SenseKind.OTHER_CLASS)
        labelled_cuiless = self._of_kind(SenseKind.LABELLED_CUILESS)
        cuiless_probability = sum(map(self._probability, without_concept + labelled_cuiless))
        if keep_others and not labelled_cuiless:
            cuiless_probability += ranking.cuiless_probability
        is_other_sense = any(map(self._rules_out_all, without_concept))
        return ranking._replace(
            concept_indices=[entry.concept_index for entry in listed],
            scores=[entry.score for entry in listed],
            probabilities=[entry.probability for entry in listed],
            score_parts=ranking.score_parts and [entry.score_parts for entry in listed],
            ties=len(tied),
            cuiless_probability=cuiless_probability,
            like_cuiless=any(self._odds[n] >= self._odds[best] for n in labelled_cuiless),
            is_other_sense=is_other_sense,
            existing=self._existing(entries),
        )

    def _entry(self, number: int) -> _Entry:
        """The best sense gets the best score, so the context never lifts one over the threshold."""
        sense, highest = self._senses[number], max(self._senses[n].score for n in self._concepts)
        behind = self._odds[self._concepts[0]] - self._odds[number]
        score = max(highest - self._temperature * float(behind), -1)
        parts = sense.score_parts and (*sense.score_parts, ("context", score - sense.score))
        return _Entry(sense.concept_index, score, self._probability(number), parts)

    def _probability(self, number: int) -> float:
        """The senses share the probability that they had together.

        A concept that only the producer knows takes a share only if it stands, so that a second
        run over the output gives the same probabilities.
        """
        is_rival = [
            sense.kind is not SenseKind.EXISTING or n == number or not self._is_removed(n)
            for n, sense in enumerate(self._senses)
        ]
        share = np.exp(self._odds[number] - np.logaddexp.reduce(self._odds[is_rival]))
        return float(share) * min(sum(sense.probability for sense in self._senses), 1)

    def _existing(self, entries: dict[int, _Entry]) -> list[ExistingScore]:
        """The producer's concepts, with the context's verdict on those that are senses."""
        numbers = {self._senses[n].concept_index: n for n in self._linkable}
        judged = []
        for each in self._ranking.existing:
            if (number := numbers.get(each.concept_index)) is not None:
                each = each._replace(
                    score=entries[number].score if number in entries else each.score,
                    probability=self._probability(number),
                    is_name=each.is_name or number in entries,
                    is_beaten=self._is_removed(number),
                )
            judged.append(each)
        return judged

    def _is_removed(self, number: int) -> bool:
        """Whether one of the producer's concepts is beaten, by another of them or by the best."""
        indices = {each.concept_index for each in self._ranking.existing}
        existing = (n for n in self._linkable if self._senses[n].concept_index in indices)
        return self._is_beaten(number, max(existing, key=self._odds.__getitem__))

    def _is_beaten(self, number: int, peer: int) -> bool:
        """Whether a sense is too far behind its best peer, or is overruled by the best concept."""
        is_behind = self._odds[number] < self._odds[peer] - self._margin
        return bool(is_behind) or self._overrules(self._concepts[0], number)

    def _overrules(self, winner: int, loser: int) -> bool:
        lead = self._evidence[winner] - self._evidence[loser]
        return bool(lead > self._overruling_margin and self._odds[winner] > self._odds[loser])

    def _rules_out_all(self, number: int) -> bool:
        """Whether this sense, which cannot be linked, makes the mention CUI-less."""
        if self._senses[number].kind is SenseKind.OTHER_CLASS or self._ranking.existing:
            return all(self._overrules(number, rival) for rival in self._linkable)
        return bool(self._odds[number] >= self._odds[self._concepts[0]])

    def _of_kind(self, *kinds: SenseKind) -> list[int]:
        return [number for number, sense in enumerate(self._senses) if sense.kind in kinds]
