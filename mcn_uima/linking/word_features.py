"""The features that compare a text with a candidate word by word.

They cost far more than the others, so only the few candidates that could win are compared. A
candidate that was not compared cannot win.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mcn_uima.compute.arrays import Array, Indices
from mcn_uima.linking.concept_match import ConceptMatcher
from mcn_uima.linking.narrower import is_narrower
from mcn_uima.linking.phrases import Mask, Strings, apply_where
from mcn_uima.linking.word_match import WORD_MATCH
from mcn_uima.model.concepts import ConceptTable
from mcn_uima.model.labels import LabelledTexts
from mcn_uima.model.lexicon import Lexicon

WORD_FEATURES = (
    *("text_words", "name_words", "is_equivalent", "conflict"),
    *("is_preferred", "is_compared", "is_narrower"),
)
"""The columns that `WordFeatures` returns. The first four are a `WORD_MATCH`."""

_COMPARED = 3
"""Candidates are compared, best first, until this many have no conflict."""
_ROUNDS = (_COMPARED, 2 * _COMPARED, 2**31)
"""Each round of comparisons has a fixed cost, so the later ones go further than they may need."""


class RankedCandidates(NamedTuple):
    """The candidates of a batch of texts, sorted by text and then with the best first."""

    text_indices: Indices
    concept_indices: Indices
    scores: Array
    """From the text features alone."""
    nearest_names: Indices
    """The number of the best spelt name. Labelled texts are numbered after a concept's names."""
    is_required: Mask
    """Whether it must be compared in any case."""


class WordFeatures:
    """Computes the word features, from each candidate's nearest name."""

    def __init__(self, concepts: ConceptTable, labels: LabelledTexts, lexicon: Lexicon) -> None:
        self._concepts, self._match = concepts, ConceptMatcher(concepts, labels, lexicon)
        self._cuiless_index = len(concepts)

    def __call__(self, texts: Strings, candidates: RankedCandidates) -> NDArray[np.float32]:
        """A row for each candidate."""
        owners, concept_indices, _, nearest, is_required = candidates
        texts, is_concept = texts[owners], concept_indices != self._cuiless_index
        matches, name_numbers = np.zeros(len(owners), WORD_MATCH), nearest.copy()
        is_done = np.zeros(len(owners), bool)

        def to_compare(count: int) -> Mask:
            """It assumes that a candidate which is not compared yet has no conflict."""
            return _leading(candidates, is_concept & (matches["conflict"] == 0), count)

        for count in _ROUNDS:
            if not (is_open := np.isin(owners, owners[to_compare(_COMPARED) & ~is_done])).any():
                break
            at = np.flatnonzero(is_open & to_compare(count) & ~is_done)
            matches[at], name_numbers[at] = self._match(
                texts[at], concept_indices[at], nearest[at], is_required[at]
            )
            is_done[at] = True

        is_compared = to_compare(_COMPARED)
        is_named = is_compared & matches["is_equivalent"]
        is_shared = is_named & is_concept & (np.bincount(owners, is_named)[owners] > 1)
        narrower = apply_where(is_shared, self._is_narrower, texts, concept_indices)
        columns = [matches[field] for field in WORD_MATCH.names or ()]
        rows = np.column_stack([*columns, name_numbers == 0, is_compared, narrower])
        return (rows * is_compared[:, None]).astype(np.float32)

    def _is_narrower(self, text: str, concept_index: int) -> bool:
        return is_narrower(text, self._concepts.at(int(concept_index)).names)


def _leading(candidates: RankedCandidates, counts: Mask, count: int) -> Mask:
    """Each text's best candidates until `count` of them count, their ties, and the required."""
    owners, scores = candidates.text_indices, candidates.scores
    firsts, before = owners.searchsorted(owners), counts.cumsum() - counts
    is_leading = before - before[firsts] < count
    lasts = firsts + np.bincount(owners[is_leading])[owners] - 1
    leading: Mask = is_leading | (scores == scores[lasts]) | candidates.is_required
    return leading
