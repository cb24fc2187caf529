"""Nearest-neighbour search: from the embeddings of texts to the most similar concepts."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from mcn_uima.errors import McnError
from mcn_uima.model.embeddings import EmbeddingMatrix, Embeddings, Indices

TIE_MARGIN = 1e-6
"""The difference within which scores are equal but for rounding."""

_LARGEST_COSINE = 1.05
"""The highest possible score, with room for the rounding of half precision."""

Floats = NDArray[np.float64]


class Neighbours(NamedTuple):
    """The nearest concepts of a batch of texts: a row for each text, with the best first."""

    concept_indices: Indices
    cosines: Floats
    log_rest: Floats
    """The log of the sum of exp(cosine / temperature) over all other concepts."""


class Search(ABC):
    """An embedding matrix on a device. A concept with several rows scores as its best row."""

    def __init__(self, matrix: EmbeddingMatrix) -> None:
        self._matrix = matrix

    @abstractmethod
    def nearest(self, embeddings: Embeddings, count: int, temperature: float | None) -> Neighbours:
        """Find the nearest concepts. Without a temperature it skips `log_rest`, which is faster."""

    def start(
        self, embeddings: Embeddings, count: int, temperature: float | None
    ) -> Callable[[], Neighbours]:
        """Start `nearest`, and return the function that finishes it.

        This may run in a background thread, so it does only long steps that release the GIL. Short
        ones are left to the caller, since each would wait for the GIL again.
        """
        return partial(self.nearest, embeddings, count, temperature)


def _sort_scores(scores: NDArray[Any], concept_indices: Indices) -> tuple[Floats, Indices]:
    """Sort each row's scores in descending order, and give the columns that they came from.

    Scores that tie are made equal, and are in the order of their concepts.
    """
    check_scores(scores)
    rows, by_score = np.arange(len(scores))[:, None], np.argsort(-scores, axis=1)
    scores = scores[rows, by_score].astype(float)
    starts_a_tie = scores[:, :-1] > scores[:, 1:] + TIE_MARGIN
    first_of_tie = np.zeros(scores.shape, np.int64)
    first_of_tie[:, 1:] = np.maximum.accumulate(starts_a_tie * np.arange(1, scores.shape[1]), 1)
    by_concept = np.argsort(first_of_tie << 32 | concept_indices[rows, by_score], axis=1)
    return scores[rows, first_of_tie], by_score[rows, by_concept]


def check_scores(scores: NDArray[Any]) -> None:
    """Refuse a score that is NaN or too large for unit vectors. Its concept would always win."""
    if not (scores <= _LARGEST_COSINE).all():
        raise McnError(
            "The model is damaged: its embeddings give impossible scores. Copy or build it again."
        )


def sorted_neighbours(
    concept_indices: Indices, cosines: NDArray[Any], log_rest: Floats
) -> Neighbours:
    """The result of a search, from its unsorted concepts and cosines."""
    check_scores(cosines)  # before clipping hides an impossible one
    cosines, columns = _sort_scores(cosines.clip(-1, 1), concept_indices)
    return Neighbours(np.take_along_axis(concept_indices, columns, 1), cosines, log_rest)


def log_remainder(log_sum: Floats, cosines: NDArray[Any], temperature: float | None) -> Floats:
    """The log of what is left of a sum of exp(cosine / temperature), without these cosines."""
    if temperature is None:
        return np.full(len(cosines), -np.inf)
    log_part = np.logaddexp.reduce(cosines.astype(float) / temperature, axis=1)
    share_left = -np.expm1((log_part - log_sum).clip(max=0))
    remainder: Floats = log_sum + np.log(share_left.clip(min=1e-300))
    return remainder
