"""From a shortlist to scores and probabilities, under the same NT-softmax."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from mcn_uima.linking.candidates import Shortlist
from mcn_uima.linking.ranking import Ranking, in_order
from mcn_uima.model.manifest import TERMS
from mcn_uima.records import ScoreParts


@dataclass(frozen=True)
class Scales:
    weights: Mapping[str, float]
    temperature: float
    threshold: float
    cuiless: int
    """The position that stands for mentions that were labelled CUI-less."""

    def rank(self, shortlist: Shortlist, top_k: int, *, explain: bool = False) -> Ranking:
        added = shortlist.leads * np.array([self.weights.get(term, 0) for term in TERMS])
        scores = (shortlist.cosines + added.sum(axis=1)).clip(-1, 1)

        def parts(concept_index: int) -> ScoreParts:
            at = shortlist.concept_indices.index(concept_index)
            each = zip(TERMS, added[at].tolist(), strict=True)
            weighed = ((term, part) for term, part in each if self.weights.get(term))
            return (("cosine", float(shortlist.cosines[at])), *weighed)

        concept_indices, rival = shortlist.concept_indices, -1.0
        if concept_indices[-1] == self.cuiless:
            concept_indices, scores, rival = concept_indices[:-1], scores[:-1], float(scores[-1])
        best, order = in_order(scores[None], np.array([concept_indices]))
        scores, concept_indices = best[0], order[0].tolist()
        logits = np.append(scores, max(self.threshold, rival)) / self.temperature
        probabilities = np.exp(logits - np.logaddexp.reduce(logits))
        return Ranking(
            concept_indices[:top_k],
            scores[:top_k].tolist(),
            probabilities[:-1][:top_k].tolist(),
            float(probabilities[-1]),
            tied=concept_indices[1 : int((scores == scores[0]).sum())],
            rival=rival,
            evidence=list(map(parts, concept_indices[:top_k])) if explain else (),
        )
