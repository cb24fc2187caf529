"""The reranker: a weighted sum of each candidate's features, and the NT-softmax over the sums."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from mcn_uima.compute.arrays import HOST, Indices
from mcn_uima.linking.mention_features import FeatureBatch
from mcn_uima.linking.softmax import nt_log_softmax
from mcn_uima.model.manifest import FEATURES
from mcn_uima.records import ScoreParts
from mcn_uima.search import Floats, sort_scores


class Ranking(NamedTuple):
    """One mention's best concepts, best first, in plain values that are quick to pickle."""

    concept_indices: list[int]
    """As many as were asked for, and all that tie with the first."""
    scores: list[float]
    probabilities: list[float]
    cuiless_score: float
    """The threshold, or the score of the texts that were labelled CUI-less if that is higher."""
    cuiless_probability: float
    like_cuiless: bool
    """Whether those texts score as high as any concept."""
    score_parts: Sequence[ScoreParts] = ()
    truncated: bool = False


@dataclass(frozen=True)
class LinearReranker:
    """Scores a candidate as cosine + sum of weight * (feature - cosine)."""

    weights: Mapping[str, float]
    temperature: float
    threshold: float
    cuiless_index: int
    """The concept index that stands for the texts that were labelled CUI-less."""

    def rank(self, batch: FeatureBatch, top_k: int, *, explain: bool = False) -> list[Ranking]:
        weights = np.array([self.weights.get(name, 0.0) for name in FEATURES])
        scores = (batch.cosines + batch.differences @ weights).clip(-1, 1)
        is_cuiless = batch.is_candidate & (batch.concept_indices == self.cuiless_index)
        is_concept = batch.is_candidate & ~is_cuiless
        labelled_cuiless = np.where(is_cuiless, scores, -1).max(axis=1)
        cuiless_scores = np.maximum(labelled_cuiless, self.threshold)

        scores, columns = sort_scores(np.where(is_concept, scores, -np.inf), batch.concept_indices)
        # The concepts that are not candidates enter the softmax as one further score.
        with_rest = np.column_stack([scores, batch.log_rest * self.temperature])
        probabilities = np.exp(nt_log_softmax(HOST, with_rest, cuiless_scores, self.temperature))

        ties = (scores == scores[:, :1]).sum(axis=1)
        lengths = np.minimum(np.maximum(ties, top_k), is_concept.sum(axis=1)).tolist()
        concept_indices = np.take_along_axis(batch.concept_indices, columns, axis=1)
        rankings = map(
            Ranking,
            *(_row_starts(each, lengths) for each in (concept_indices, scores, probabilities)),
            cuiless_scores.tolist(),
            probabilities[:, -1].tolist(),
            (labelled_cuiless >= scores[:, 0]).tolist(),
        )
        if not explain:
            return list(rankings)
        return [
            ranking._replace(score_parts=self._parts(batch, row, columns[row, : lengths[row]]))
            for row, ranking in enumerate(rankings)
        ]

    def _parts(self, batch: FeatureBatch, row: int, columns: Indices) -> list[ScoreParts]:
        used = [(n, name) for n, name in enumerate(FEATURES) if self.weights.get(name)]
        cosines = batch.cosines[row, columns].tolist()
        return [
            (("cosine", cosine), *((name, self.weights[name] * differences[n]) for n, name in used))
            for cosine, differences in zip(
                cosines, batch.differences[row, columns].tolist(), strict=True
            )
            if used
        ]


def _row_starts(matrix: Floats | Indices, lengths: list[int]) -> list[list[float]]:
    rows = matrix[:, : max(lengths)].tolist()
    return [row[:length] for row, length in zip(rows, lengths, strict=True)]
