"""Examples of texts whose concept the vocabulary lacks, and the threshold that they ask for.

Labelled mentions seldom include such texts, and a threshold that is chosen on those alone links
anything. An example is made by taking a text's own concept out of its candidates.
"""

import random
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from mcn_uima.linking.linker import Linker
from mcn_uima.linking.mention_features import FeatureBatch, Query
from mcn_uima.linking.reranker import LinearReranker
from mcn_uima.model.manifest import FEATURES
from mcn_uima.search import Floats

FALSE_LINKS = 0.07
"""The share of held-out concepts that the threshold lets link to a concept that is not broader."""
LOWEST_THRESHOLD, HIGHEST_THRESHOLD = 0.79, 0.91
"""A sparse vocabulary shows few near misses, but mentions have them. And a plural must link."""
_STEEPNESS = 2.0
"""Real mentions are nearer to wrong concepts than names are, the more so in a dense vocabulary. So
the threshold rises above its lowest value by this many times what the held-out names ask for."""
SURELY_CUILESS = 0.2
"""The share of held-out concepts whose best score is below that of CUI-less."""
FEWEST_EXAMPLES = 20

_MOST_CONCEPTS = 1_000
_OF_EXACT_NAMES = [FEATURES.index("exact"), FEATURES.index("preferred")]
"""These features have nothing to say once no candidate has the text as a name or a label."""


def absent_names(linker: Linker) -> FeatureBatch:
    """A name of each of some random concepts, without that concept."""
    concepts, draw = linker.model.concepts, random.Random(0)
    indices = draw.sample(range(len(concepts)), min(len(concepts), _MOST_CONCEPTS))
    names = [Query(draw.choice(concepts.at(index).names)) for index in indices]
    return without_concepts(linker.features(names), [[index] for index in indices])


def without_concepts(batch: FeatureBatch, held_out: Sequence[Sequence[int]]) -> FeatureBatch:
    """The batch without each text's concepts. Texts that still have a concept are left out."""
    is_held_out = np.array(list(map(np.isin, batch.concept_indices, held_out)))
    stays, differences = batch.is_candidate & ~is_held_out, batch.differences.copy()
    differences[..., _OF_EXACT_NAMES] = 0
    absent = batch._replace(
        is_candidate=stays, is_compared=batch.is_compared & stays, differences=differences
    )
    has_concept = ((batch.is_name | (batch.label_votes > 0)) & stays).any(axis=1)
    return rows_of(absent, (batch.is_candidate & is_held_out).any(axis=1) & ~has_concept)


def rows_of(batch: FeatureBatch, chosen: NDArray[np.bool_] | NDArray[np.int64]) -> FeatureBatch:
    return FeatureBatch._make(array[chosen] for array in batch)


def best_scores(reranker: LinearReranker, absent: FeatureBatch) -> tuple[Floats, Floats]:
    """Each example's best score, and the same with -1 where a link would not be false.

    A link to a broader concept is not false, and the label CUI-less is no link.
    """
    scores = np.where(absent.is_candidate, reranker.scores(absent), -1)
    best = np.arange(len(scores)), scores.argmax(axis=1)
    is_harmless = absent.is_broader[best] | (absent.concept_indices[best] == reranker.cuiless_index)
    return scores[best], np.where(is_harmless, -1, scores[best])


def cautious_threshold(false_scores: Floats, lowest: float = LOWEST_THRESHOLD) -> float:
    """The threshold for a model of whose mentions nothing is known."""
    asked = float(np.quantile(false_scores, 1 - FALSE_LINKS))
    threshold = LOWEST_THRESHOLD + _STEEPNESS * (asked - LOWEST_THRESHOLD)
    return min(max(threshold, lowest), HIGHEST_THRESHOLD)
