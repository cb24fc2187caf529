"""The features that compare a text with a candidate word by word.

They cost far more than the others, so only the few candidates that could win are compared. A
candidate that was not compared cannot win.
"""

from functools import lru_cache
from itertools import chain
from operator import getitem, itemgetter
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mcn_uima.compute.arrays import HOST, Array, Indices
from mcn_uima.linking.conflicts import adds_recurrence, conflict_code
from mcn_uima.linking.narrower import is_narrower
from mcn_uima.linking.phrases import Mask, Strings, apply_where, objects
from mcn_uima.linking.word_match import WORD_MATCH, WordMatcher, WordMatches
from mcn_uima.model.concepts import ConceptTable
from mcn_uima.model.labels import LabelledTexts
from mcn_uima.model.lexicon import Lexicon
from mcn_uima.text.abbreviations import is_acronym_among, is_common_word
from mcn_uima.text.spelling import fold

WORD_FEATURES = (
    *("text_words", "name_words", "is_equivalent", "conflict"),
    *("is_preferred", "is_compared", "is_narrower"),
)
"""The columns that `WordFeatures` returns. The first four are a `WORD_MATCH`."""

_COMPARED = 3
"""Candidates are compared, best first, until this many have no conflict."""
_ROUNDS = (_COMPARED, 2 * _COMPARED, 2**31)
"""Each round of comparisons has a fixed cost, so the later ones go further than they may need."""
_EXACT, _ACRONYM = (1, 1, True, 0), (0, 0, False, conflict_code("acronym"))
_ALSO_AGAINST_A_LABEL = list(map(conflict_code, ("negation", "direction", "coordination")))
_CACHED_CONCEPTS = 16_384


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
        self._concepts, self._labels, self._matcher = concepts, labels, WordMatcher(lexicon)
        self._cuiless_index = len(concepts)
        self._names_of = lru_cache(_CACHED_CONCEPTS)(self._read_names)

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
            is_due = is_open & to_compare(count) & ~is_done
            sizes = map(len, map(self._names_of, concept_indices[is_due].tolist()))
            label_numbers = np.full(len(owners), -1)
            label_numbers[is_due] = nearest[is_due] - np.fromiter(sizes, np.int64)
            at = np.flatnonzero(is_due & (label_numbers < 0))
            matches[at], name_numbers[at] = self._compare(
                texts[at], concept_indices[at], nearest[at], is_required[at]
            )
            at = np.flatnonzero(label_numbers >= 0)
            matches[at] = self._compare_labelled(texts[at], concept_indices[at], label_numbers[at])
            is_done |= is_due

        is_compared = to_compare(_COMPARED)
        is_named = is_compared & matches["is_equivalent"]
        is_shared = is_named & is_concept & (np.bincount(owners, is_named)[owners] > 1)
        narrower = apply_where(is_shared, self._is_narrower, texts, concept_indices)
        columns = [matches[field] for field in WORD_MATCH.names or ()]
        rows = np.column_stack([*columns, is_concept & (name_numbers == 0), is_compared, narrower])
        return (rows * is_compared[:, None]).astype(np.float32)

    def _compare(
        self, texts: Strings, concept_indices: Indices, nearest: Indices, is_required: Mask
    ) -> tuple[WordMatches, Indices]:
        """Each candidate's best match, and the number of the name that gave it."""
        names = objects(map(self._names_of, concept_indices.tolist()))
        nearest_names, numbers = objects(map(getitem, names, nearest.tolist())), nearest.copy()
        matches = self._match(texts, nearest_names)

        # "all" is not ALL, the leukemia, unless it was labelled so.
        is_common = np.fromiter(map(is_common_word, texts), bool)
        is_acronym = apply_where(is_common, is_acronym_among, nearest_names, names)
        matches[is_acronym] = _ACRONYM
        matches[apply_where(is_acronym, self._is_labelled, texts, concept_indices)] = _EXACT
        is_open = ~is_acronym  # marks the candidates that no rule has settled yet

        at = np.flatnonzero(is_open & is_required & ~matches["is_equivalent"])
        found, equivalent, found_numbers = self._equivalent_names(texts[at], names[at])
        at = at[found]
        matches[at], numbers[at], is_open[at] = equivalent, found_numbers, False

        # A concept may list its subtypes as synonyms, and still be the right general answer.
        preferred_names, is_synonym = objects(map(itemgetter(0), names)), nearest > 0
        at = np.flatnonzero(is_open & is_synonym & (matches["conflict"] > 0))
        preferred = self._match(texts[at], preferred_names[at])
        fits = (preferred["name_words"] == 1) & (preferred["conflict"] == 0)
        matches[at[fits]], numbers[at[fits]], is_open[at[fits]] = preferred[fits], 0, False

        is_open &= ~_are_exact(texts, nearest_names)
        recurs = is_open & adds_recurrence(texts, preferred_names)
        matches["is_equivalent"][recurs] = False
        matches["conflict"][recurs] = conflict_code("recurrence")

        # A synonym may leave out what the preferred name states, such as "chronic".
        is_open &= is_synonym & (matches["conflict"] == 0) & ~matches["is_equivalent"]
        matches["conflict"][is_open] = self._matcher.contradictions(
            texts[is_open], preferred_names[is_open]
        )
        return matches, numbers

    def _compare_labelled(
        self, texts: Strings, concept_indices: Indices, numbers: Indices
    ) -> WordMatches:
        """Each candidate's match with one of its labelled texts."""
        labelled = map(getitem, map(self._labels.texts_of, concept_indices.tolist()), numbers)
        matches = self._match(texts, objects(labelled))
        # A labelled text is only an example, such as "gained 20 lbs". A name defines.
        is_doubtful = ~np.isin(matches["conflict"], [0, *_ALSO_AGAINST_A_LABEL])
        is_doubtful &= concept_indices != self._cuiless_index
        names = map(self._names_of, concept_indices[is_doubtful].tolist())
        preferred = self._match(texts[is_doubtful], objects(map(itemgetter(0), names)))
        matches["conflict"][is_doubtful] = preferred["conflict"]
        return matches

    def _equivalent_names(
        self, texts: Strings, names: Array
    ) -> tuple[Indices, WordMatches, Indices]:
        """The texts that are equivalent to one of their names, with its match and its number."""
        sizes = np.fromiter(map(len, names), np.int64)
        matches = self._match(texts.repeat(sizes), objects(chain.from_iterable(names)))
        at = np.flatnonzero(matches["is_equivalent"])
        found, firsts = np.unique(np.arange(len(texts)).repeat(sizes)[at], return_index=True)
        return found, matches[at[firsts]], HOST.ranges(np.zeros_like(sizes), sizes)[at[firsts]]

    def _match(self, texts: Strings, names: Strings) -> WordMatches:
        matches, differ = (
            np.full(len(texts), np.array(_EXACT, WORD_MATCH)),
            ~_are_exact(texts, names),
        )
        matches[differ] = self._matcher.match(texts[differ], names[differ])
        return matches

    def _read_names(self, concept_index: int) -> tuple[str, ...]:
        is_concept = concept_index != self._cuiless_index
        return self._concepts.at(concept_index).names if is_concept else ()

    def _is_labelled(self, text: str, concept_index: int) -> bool:
        return concept_index in self._labels.votes(text)

    def _is_narrower(self, text: str, concept_index: int) -> bool:
        return is_narrower(text, self._names_of(int(concept_index)))


def _leading(candidates: RankedCandidates, counts: Mask, count: int) -> Mask:
    """Each text's best candidates until `count` of them count, their ties, and the required."""
    owners, scores = candidates.text_indices, candidates.scores
    firsts, before = owners.searchsorted(owners), counts.cumsum() - counts
    is_leading = before - before[firsts] < count
    lasts = firsts + np.bincount(owners[is_leading])[owners] - 1
    leading: Mask = is_leading | (scores == scores[lasts]) | candidates.is_required
    return leading


def _are_exact(texts: Strings, names: Strings) -> Mask:
    folded, folded_names = (objects(map(fold, each)) for each in (texts, names))
    are_exact: Mask = (folded == folded_names) & ((folded != "") | (texts == names))
    return are_exact
