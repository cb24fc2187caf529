"""The reranker: a weighted sum of each candidate's features, and the NT-softmax over the sums."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from operator import getitem
from typing import NamedTuple, Self

import numpy as np

from mcn_uima.compute.arrays import HOST, Indices
from mcn_uima.linking.conflicts import conflict_name
from mcn_uima.linking.mention_features import FeatureBatch
from mcn_uima.linking.softmax import nt_log_softmax
from mcn_uima.model.manifest import FEATURES, Manifest
from mcn_uima.records import ScoreParts
from mcn_uima.search import Floats, sort_scores

_BELOW_THE_COMPARED = 1e-3
_NEAR_MISS = 0.7
"""A conflict with a candidate below this cosine is not reported: it would have lost anyway."""


class ExistingScore(NamedTuple):
    """The score of a concept that a mention already has."""

    concept_index: int
    score: float
    probability: float
    is_name: bool
    """Whether the text is one of its names, or is equivalent to one."""
    is_broader: bool
    """Whether the text has all the words of its name, and more."""
    is_near: bool
    """Whether it is among the few concepts that the encoder puts nearest to the text."""
    conflict: str | None
    is_beaten: bool | None = None
    """The verdict of the mention's context, if that was read."""


class Ranking(NamedTuple):
    """One mention's best concepts, best first, in plain values that are quick to pickle."""

    concept_indices: list[int]
    """As many as were asked for, and all that tie with the first."""
    scores: list[float]
    probabilities: list[float]
    ties: int
    """How many concepts tie for first place."""
    cuiless_probability: float
    like_cuiless: bool
    """Whether the texts that were labelled CUI-less score as high as any concept."""
    is_name: bool
    """Whether the text is a name of the first concept, or is equivalent to one."""
    is_exact: bool
    """Whether the text itself is one of that concept's names."""
    is_labelled: bool
    """Whether training mentions with this text have that concept as their label."""
    conflict: str | None
    """What ruled out the concept that would otherwise have come first."""
    score_parts: Sequence[ScoreParts] = ()
    truncated: bool = False
    existing: Sequence[ExistingScore] = ()
    is_other_sense: bool = False
    """Whether the context shows a sense to which the mention cannot be linked."""


@dataclass(frozen=True)
class LinearReranker:
    """Scores a candidate as cosine + sum of weight * (feature - cosine)."""

    weights: Mapping[str, float]
    temperature: float
    cuiless_score: float
    """The paper's s_0."""
    cuiless_index: int
    """The concept index that stands for the texts that were labelled CUI-less."""

    @classmethod
    def of(cls, manifest: Manifest, threshold: float) -> Self:
        """A model's reranker. Without features, it scores by the cosine alone."""
        calibrated = manifest.calibrated_temperature if manifest.reranks else None
        highest = threshold if manifest.cuiless_score is None else manifest.cuiless_score
        temperature, cuiless_score = calibrated or manifest.temperature, min(threshold, highest)
        return cls(manifest.weights, temperature, cuiless_score, manifest.concepts)

    def rank(self, batch: FeatureBatch, top_k: int, *, explain: bool = False) -> list[Ranking]:
        sums = self._weighted_sums(batch)
        scores = self._scores(batch, sums)
        is_cuiless = batch.is_candidate & (batch.concept_indices == self.cuiless_index)
        is_concept = batch.is_candidate & ~is_cuiless
        labelled_cuiless = np.where(is_cuiless, scores, -1).max(axis=1)
        cuiless_scores = np.maximum(labelled_cuiless, self.cuiless_score)

        scores, columns = sort_scores(np.where(is_concept, scores, -np.inf), batch.concept_indices)
        # The concepts that are not candidates enter the softmax as one further score.
        with_rest = np.column_stack([scores, batch.log_rest * self.temperature])
        probabilities = np.exp(nt_log_softmax(HOST, with_rest, cuiless_scores, self.temperature))

        ties = ((scores == scores[:, :1]) & (scores > -1)).sum(axis=1)
        lengths = np.minimum(np.maximum(ties, top_k), is_concept.sum(axis=1)).tolist()
        concept_indices = np.take_along_axis(batch.concept_indices, columns, axis=1)
        rows = np.arange(len(scores))
        nearest = rows, np.where(is_concept, sums, -2).argmax(axis=1)
        first_conflicts = batch.conflicts[nearest] * (batch.cosines[nearest] >= _NEAR_MISS)
        rankings = map(
            Ranking,
            *(_row_starts(each, lengths) for each in (concept_indices, scores, probabilities)),
            np.maximum(ties, 1).tolist(),
            probabilities[:, -1].tolist(),
            (is_cuiless.any(axis=1) & (labelled_cuiless >= scores[:, 0])).tolist(),
            batch.is_name[rows, columns[:, 0]].tolist(),
            batch.is_exact[rows, columns[:, 0]].tolist(),
            (batch.label_votes[rows, columns[:, 0]] > 0).tolist(),
            map(conflict_name, first_conflicts.tolist()),
        )
        if not (explain and any(map(self.weights.get, FEATURES))):
            return list(rankings)
        return [
            ranking._replace(
                score_parts=[
                    self.parts(batch, row, column, score)
                    for column, score in zip(columns[row].tolist(), ranking.scores, strict=False)
                ]
            )
            for row, ranking in enumerate(rankings)
        ]

    def scores(self, batch: FeatureBatch) -> Floats:
        """A candidate that conflicts with the text scores -1, which is above no threshold."""
        return self._scores(batch, self._weighted_sums(batch))

    def _scores(self, batch: FeatureBatch, sums: Floats) -> Floats:
        scores = np.where(batch.conflicts > 0, -1, sums)
        is_compared_concept = batch.is_compared & (batch.concept_indices != self.cuiless_index)
        best_compared = np.where(is_compared_concept, scores, -1).max(axis=1, keepdims=True)
        highest = np.where(batch.is_compared, 1, best_compared - _BELOW_THE_COMPARED)
        return np.minimum(scores, highest).clip(min=-1)

    def probability(self, ranking: Ranking, score: float) -> float:
        """That of a concept with this score, from its odds against the ranking's first."""
        odds = math.exp(min(score - ranking.scores[0], 0) / self.temperature)
        return odds * ranking.probabilities[0]

    def lengthened(
        self, ranking: Ranking, neighbours: Iterable[tuple[int, float]], top_k: int
    ) -> Ranking:
        """The ranking with further neighbours after its candidates.

        They cannot win, so each is shown with at most the score of the concept before it.
        """
        listed, reranks = set(ranking.concept_indices), any(map(self.weights.get, FEATURES))
        further = [(int(i), float(cosine)) for i, cosine in neighbours if i not in listed]
        further = further[: top_k - len(listed)]
        highest = max(min(ranking.scores[-1], math.nextafter(ranking.scores[0], -2)), -1)
        scores = [min(cosine, highest) for _, cosine in further]
        # With features, the softmax is over the candidates alone.
        probabilities = [0.0 if reranks else self.probability(ranking, score) for score in scores]
        parts = [
            (("cosine", cosine), ("not_a_candidate", score - cosine))
            for (_, cosine), score in zip(further, scores, strict=True)
        ]
        return ranking._replace(
            concept_indices=ranking.concept_indices + [index for index, _ in further],
            scores=ranking.scores + scores,
            probabilities=ranking.probabilities + probabilities,
            score_parts=ranking.score_parts and [*ranking.score_parts, *parts],
        )

    def _weighted_sums(self, batch: FeatureBatch) -> Floats:
        weights = np.array([self.weights.get(name, 0.0) for name in FEATURES])
        sums: Floats = batch.cosines + (batch.differences @ weights if weights.any() else 0)
        return sums.clip(-1, 1)

    def parts(self, batch: FeatureBatch, row: int, column: int, score: float) -> ScoreParts:
        """The cosine of one candidate, and what each feature adds to it to make its score."""
        differences = dict(zip(FEATURES, batch.differences[row, column].tolist(), strict=True))
        parts = [("cosine", float(batch.cosines[row, column]))]
        parts += [(f, self.weights[f] * differences[f]) for f in FEATURES if self.weights.get(f)]
        if (cut := score - sum(part for _, part in parts)) < -_BELOW_THE_COMPARED / 10:
            conflict = conflict_name(batch.conflicts[row, column])
            parts.append((f"conflict:{conflict}" if conflict else "not_compared", cut))
        return tuple(parts)


def _row_starts(matrix: Floats | Indices, lengths: list[int]) -> list[list[float]]:
    rows = matrix[:, : max(lengths)].tolist()
    return list(map(getitem, rows, map(slice, lengths)))
