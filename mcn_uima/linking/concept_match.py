"""Comparing texts with concepts word by word: which of a concept's names counts, and how."""

from functools import lru_cache
from itertools import chain
from operator import getitem, itemgetter

import numpy as np

from mcn_uima.compute.arrays import HOST, Array, Indices
from mcn_uima.linking.conflicts import adds_recurrence, conflict_code
from mcn_uima.linking.phrases import Mask, Strings, apply_where, objects
from mcn_uima.linking.word_match import WORD_MATCH, WordMatcher, WordMatches
from mcn_uima.model.concepts import ConceptTable
from mcn_uima.model.labels import LabelledTexts
from mcn_uima.model.lexicon import Lexicon
from mcn_uima.text.abbreviations import is_acronym_among, is_common_word
from mcn_uima.text.spelling import fold
from mcn_uima.text.terms import terms_of

_EXACT, _ACRONYM = (1, 1, True, 0), (0, 0, False, conflict_code("acronym"))
_ALSO_AGAINST_A_LABEL = list(map(conflict_code, ("negation", "direction", "coordination")))
_CACHED_CONCEPTS = 16_384


class ConceptMatcher:
    """Compares pairs of a text and a concept, starting from the concept's nearest name."""

    def __init__(self, concepts: ConceptTable, labels: LabelledTexts, lexicon: Lexicon) -> None:
        self._concepts, self._labels, self._matcher = concepts, labels, WordMatcher(lexicon)
        self._lexicon, self._cuiless_index = lexicon, len(concepts)
        self._names_of = lru_cache(_CACHED_CONCEPTS)(self._read_names)

    def __call__(
        self, texts: Strings, concept_indices: Indices, nearest: Indices, try_all_names: Mask
    ) -> tuple[WordMatches, Indices]:
        """Each pair's best match, and the number of its name, which is -1 for a labelled text."""
        matches, numbers = np.zeros(len(texts), WORD_MATCH), np.full(len(texts), -1)
        name_counts = map(len, map(self._names_of, concept_indices.tolist()))
        label_numbers = nearest - np.fromiter(name_counts, np.int64)
        at = label_numbers < 0
        matches[at], numbers[at] = self._with_names(
            texts[at], concept_indices[at], nearest[at], try_all_names[at]
        )
        at = ~at
        matches[at] = self._with_labelled(texts[at], concept_indices[at], label_numbers[at])
        return matches, numbers

    def _with_names(
        self, texts: Strings, concept_indices: Indices, nearest: Indices, try_all_names: Mask
    ) -> tuple[WordMatches, Indices]:
        names = objects(map(self._names_of, concept_indices.tolist()))
        nearest_names, numbers = objects(map(getitem, names, nearest.tolist())), nearest.copy()
        matches = self._match(texts, nearest_names)

        # "all" is not ALL, the leukemia, unless it was labelled so.
        is_common = np.fromiter(map(is_common_word, texts), bool)
        is_acronym = apply_where(is_common, is_acronym_among, nearest_names, names)
        matches[is_acronym] = _ACRONYM
        matches[apply_where(is_acronym, self._is_labelled, texts, concept_indices)] = _EXACT
        is_open = ~is_acronym  # marks the pairs that no rule has settled yet

        at = np.flatnonzero(is_open & try_all_names & ~matches["is_equivalent"])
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
        is_open &= _is_partial(matches)
        at = is_open & is_synonym
        matches["conflict"][at] = self._matcher.contradictions(texts[at], preferred_names[at])

        # Without synonyms, a vocabulary shows few contrasts. And labels let a concept link from
        # further away, through its prior and the fitted threshold.
        if not self._lexicon.has_synonyms:
            is_open &= (matches["conflict"] == 0) & np.isin(
                concept_indices, self._labels.concept_indices
            )
            is_open &= (matches["text_words"] < 1) & (matches["name_words"] < 1)
            is_other = apply_where(is_open, self._has_other_modifier, texts, nearest_names)
            matches["conflict"][is_other] = conflict_code("contrast")
        return matches, numbers

    def _with_labelled(
        self, texts: Strings, concept_indices: Indices, numbers: Indices
    ) -> WordMatches:
        texts_of = map(self._labels.texts_of, concept_indices.tolist())
        labelled = objects(map(getitem, texts_of, numbers.tolist()))
        matches = self._match(texts, labelled)
        is_concept = concept_indices != self._cuiless_index
        is_partial = is_concept & _is_partial(matches)
        is_doubtful = is_concept & ~np.isin(matches["conflict"], [0, *_ALSO_AGAINST_A_LABEL])

        def preferred_names(at: Mask) -> Strings:
            return objects(map(itemgetter(0), map(self._names_of, concept_indices[at].tolist())))

        # A labelled text is only an example, such as "gained 20 lbs". A name defines.
        preferred = self._match(texts[is_doubtful], preferred_names(is_doubtful))
        opposites = self._matcher.contradictions(texts[is_doubtful], labelled[is_doubtful])
        # But the opposite of an example needs the whole name: "slow heart rate" is no Tachycardia.
        is_opposite = (opposites == conflict_code("contrast")) & (preferred["name_words"] < 1)
        matches["conflict"][is_doubtful] = np.where(is_opposite, opposites, preferred["conflict"])
        # Like a synonym, it may leave out what the preferred name states.
        matches["conflict"][is_partial] = self._matcher.contradictions(
            texts[is_partial], preferred_names(is_partial)
        )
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
        matches = np.full(len(texts), np.array(_EXACT, WORD_MATCH))
        differ = ~_are_exact(texts, names)
        matches[differ] = self._matcher.match(texts[differ], names[differ])
        return matches

    def _has_other_modifier(self, text: str, name: str) -> bool:
        """Whether the name's noun follows another known word: "dry cough" and "barking cough"."""
        terms = terms_of(text)
        return len(terms) == 2 and terms[1:] == terms_of(name)[1:] and self._lexicon.knows(terms[0])

    def _read_names(self, concept_index: int) -> tuple[str, ...]:
        is_concept = concept_index != self._cuiless_index
        return self._concepts.at(concept_index).names if is_concept else ()

    def _is_labelled(self, text: str, concept_index: int) -> bool:
        return concept_index in self._labels.votes(text)


def _is_partial(matches: WordMatches) -> Mask:
    is_partial: Mask = (matches["conflict"] == 0) & ~matches["is_equivalent"]
    return is_partial


def _are_exact(texts: Strings, names: Strings) -> Mask:
    folded, folded_names = (objects(map(fold, each)) for each in (texts, names))
    are_exact: Mask = (folded == folded_names) & ((folded != "") | (texts == names))
    return are_exact
