"""The ranker: a weighted sum of each candidate's features, and the NT-softmax over the sums.

With s_i the score of concept i, and s_0 that of CUI-less, as in Xu and Miller (2022):

    P(i | mention) = exp(s_i / temperature) / sum over j = 0..n of exp(s_j / temperature)
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mcn_uima.linking.candidates import Candidates, MentionCandidate
from mcn_uima.linking.false_hits import OTHER_SENSE
from mcn_uima.linking.features import CONTEXT, FEATURES, LABELS
from mcn_uima.linking.vetoes import Veto
from mcn_uima.model.manifest import Manifest
from mcn_uima.records import ScoreParts

_IS_EVIDENCE = np.array([name in LABELS or name in CONTEXT for name in FEATURES])
_COMPETING = (None, Veto(OTHER_SENSE))
"""The vetoes with which a candidate keeps its probability."""
_RIGHT_VETOES = 0.9
"""The share of vetoes that are taken to be right. It is assumed, not fitted."""


class Ranking(NamedTuple):
    """One mention's candidates, scored and sorted."""

    concepts: list[MentionCandidate]
    """The candidates that are concepts, best first. Those with a veto are last."""
    without_concept: list[MentionCandidate]
    """Its senses that have no concept: the label CUI-less, or an expansion that does not link."""
    cuiless_probability: float
    truncated: bool
    ruled_out: MentionCandidate | None
    """The nearest concept, if it has a veto."""


class Ranker:
    """A model's weights. Without any, a score is the cosine, and this is the paper's model."""

    def __init__(self, manifest: Manifest, threshold: float) -> None:
        self._cuiless_index, self._threshold = manifest.concepts, threshold
        self._temperature = manifest.calibrated_temperature or manifest.temperature
        self._explains, self.slope = manifest.reranks, manifest.slope or manifest.temperature
        cuiless = {"cuiless": (threshold - 1) / self.slope}
        self._weights = np.array([(manifest.weights | cuiless).get(name, 0.0) for name in FEATURES])
        lowest = threshold if manifest.cuiless_score is None else manifest.cuiless_score
        self._absence = min(lowest - threshold, 0) / self._temperature

    def rank(self, candidates: Candidates, *, explain: bool = False) -> Ranking:
        """Score and sort a mention's candidates. With `explain`, each gets its score's parts."""
        items, terms = candidates.items, candidates.features * self._weights
        log_odds = terms.sum(axis=1)
        log_odds += [*(each.offset for each in items), candidates.cuiless_offset]
        is_concept = [each.concept_index != self._cuiless_index for each in items]
        lags = (-log_odds.round(5)).tolist()
        order = sorted(
            range(len(items)), key=lambda n: (bool(items[n].veto), lags[n], items[n].concept_index)
        )
        best = next(n for n in order if is_concept[n] and items[n].is_own)

        # A perfect match has log-odds of 0 and a score of 1. No score is higher.
        scores = 1 + self.slope * log_odds
        is_fixed = items[best].exactness and candidates.top_score is not None
        scores += (candidates.top_score if is_fixed else min(scores[best], 1)) - scores[best]
        *probabilities, cuiless = self._probabilities(candidates, scores)

        own = [n for n in order if is_concept[n] and items[n].is_own]
        first = max(own, key=lambda n: (items[n].exactness, items[n].cosine))
        if items[first].veto and (items[best].veto or scores[best] <= self._threshold):
            *probabilities, cuiless = (each * _RIGHT_VETOES for each in (*probabilities, cuiless))
            probabilities[first] = 1 - _RIGHT_VETOES

        evidence = (terms @ _IS_EVIDENCE).tolist()
        concepts, without_concept = list[MentionCandidate](), list[MentionCandidate]()
        for n in order:
            score = -1.0 if items[n].veto else max(min(float(scores[n]), 1.0), -1.0)
            parts = self._parts(items[n], terms[n], score) if explain and self._explains else ()
            scored = items[n]._replace(
                score=score,
                probability=probabilities[n],
                log_odds=float(log_odds[n]),
                evidence=evidence[n],
                parts=parts,
            )
            (concepts if is_concept[n] else without_concept).append(scored)
        cuiless += sum(each.probability for each in without_concept)
        ruled_out = items[first] if items[first].veto else None
        return Ranking(concepts, without_concept, cuiless, candidates.truncated, ruled_out)

    def _probabilities(self, candidates: Candidates, scores: NDArray[np.float64]) -> list[float]:
        """The softmax: the probability of each candidate, and then of CUI-less."""
        items = candidates.items
        counts = [each.is_own and each.veto in _COMPETING for each in items]
        logits = scores / self._temperature
        log_sum = np.logaddexp.reduce(logits[[*counts, True]], initial=candidates.log_rest)
        probabilities = np.exp(
            logits - np.where([*counts, True], log_sum, np.logaddexp(logits, log_sum))
        )
        if not any(each.exactness and not each.veto for each in items):
            # That no candidate is right does not yet mean that the vocabulary has no such concept.
            absent = logits[-1] + self._absence
            rest = np.logaddexp.reduce(logits[:-1][counts], initial=candidates.log_rest)
            probabilities[-1] = np.exp(absent - np.logaddexp(absent, rest))
        probabilities[:-1] *= [each.veto in _COMPETING for each in items]
        return list(probabilities.tolist())

    def _parts(
        self, candidate: MentionCandidate, terms: NDArray[np.float64], score: float
    ) -> ScoreParts:
        """The cosine, and what each feature adds to it to make the score."""
        parts = {
            "cosine": candidate.cosine,
            "distance": 0.0 if candidate.exactness else 1 - candidate.cosine,
        }
        for name, term in zip(FEATURES, (self.slope * terms).tolist(), strict=True):
            name = "context" if name in CONTEXT else "distance" if "distance" in name else name
            parts[name] = parts.get(name, 0) + term
        rest = f"conflict:{candidate.veto.kind}" if candidate.veto else "anchor"
        parts[rest] = score - sum(parts.values())
        return tuple(
            (name, part) for name, part in parts.items() if name == "cosine" or abs(part) > 1e-7
        )
