"""Comparing mentions with names, word by word, for many pairs at once.

An encoder rates "left femur" and "right femur" as nearly the same. This module finds the terms that
only one of the two texts has, and `conflicts.py` tells whether those rule the name out.
"""

from dataclasses import replace
from operator import itemgetter

import numpy as np
from numpy.typing import NDArray

from mcn_uima.compute.arrays import Indices
from mcn_uima.linking import conflicts
from mcn_uima.linking.phrases import Mask, Phrases, Strings, TermPairs, TermTable, apply_where
from mcn_uima.model.lexicon import NOTHING, Lexicon, Relation
from mcn_uima.text import english
from mcn_uima.text.similar_words import could_be_typo, only_look_inflected, share_a_stem
from mcn_uima.text.terms import AND, TO, is_number, term_of

WORD_MATCH = np.dtype(
    [
        # The share of the mention's terms that the name has, weighted by their rarity.
        ("text_words", float),
        # The share of the name's terms that the mention has.
        ("name_words", float),
        # Whether they differ only in inflection, word order, typos and equivalent terms.
        ("is_equivalent", bool),
        # A `conflict_code`.
        ("conflict", int),
    ]
)
"""How well a mention's terms and a name's agree."""
WordMatches = NDArray[np.void]

_MOST_TERMS = 65_536
_FAULTS, _DISORDERS = ({*map(term_of, words)} for words in (english.FAULTS, english.DISORDERS))
_FIRST_LETTER, _FIRST_LETTERS = itemgetter(0), itemgetter(slice(3))


class WordMatcher:
    """Compares texts with names, by one vocabulary's lexicon. Threads must not share one."""

    def __init__(self, lexicon: Lexicon) -> None:
        self._lexicon, self._table = lexicon, TermTable()

    def match(self, texts: Strings, names: Strings) -> WordMatches:
        """A `WORD_MATCH` for each pair of a text and a name."""
        matches = np.zeros(len(texts), WORD_MATCH)
        if not len(matches):
            return matches
        (text, name), lexicon = self._phrases(texts, names), self._lexicon
        text = _join_compounds(text, name)
        name = _join_compounds(name, text)
        text_only, name_only = _without(text, name), _without(name, text)
        have_same_terms = text_only.sizes + name_only.sizes == 0
        text_only, name_only, is_loose = _without_similar(text_only, name_only, name, lexicon)

        conflict = conflicts.by_english(text, name, text_only, name_only)
        text_only, name_only = (_without_optional(each, lexicon) for each in (text_only, name_only))
        conflict = conflicts.first_of(
            conflict, conflicts.by_swap(name, text_only, name_only, lexicon)
        )
        differs = is_loose | (text_only.sizes + name_only.sizes + conflict > 0)
        matches["text_words"] = _share_matched(text, text_only, lexicon)
        matches["name_words"] = _share_matched(name, name_only, lexicon)
        matches["is_equivalent"] = (text.sizes > 0) & (name.sizes > 0) & ~differs
        matches["conflict"] = conflict
        is_chance = apply_where(have_same_terms, only_look_inflected, texts, names)
        matches[is_chance] = 0, 0, False, conflicts.conflict_code("look-alike")
        return matches

    def contradictions(self, texts: Strings, names: Strings) -> Indices:
        """The conflict of each name that states the opposite of something in its text."""
        if not len(texts):
            return np.zeros(0, np.int64)
        text, name = self._phrases(texts, names)
        text_only, name_only = _without(text, name), _without(name, text)
        is_swap = (text_only.sizes == 1) & (name_only.sizes == 1) & (name.sizes > 1)
        swaps = TermPairs.of(text_only[is_swap[text_only.owners]], name_only)
        return conflicts.first_of(
            conflicts.where(swaps.left.any(conflicts.contrast(swaps, self._lexicon)), "contrast"),
            conflicts.contradiction(text_only, name_only),
        )

    def _phrases(self, texts: Strings, names: Strings) -> tuple[Phrases, Phrases]:
        if len(self._table) > _MOST_TERMS:
            self._table = TermTable()
        return Phrases.of(texts, self._table), Phrases.of(names, self._table)


def _join_compounds(phrases: Phrases, others: Phrases) -> Phrases:
    """Make one term of "auto immune", if the other text has "autoimmune"."""
    while True:
        at = np.flatnonzero(~phrases.is_last & ~phrases.map(is_number))
        ids = phrases.table.ids_of(phrases[at].terms + phrases[at + 1].terms)
        at, compounds = at[ids >= 0], replace(phrases[at], ids=ids)[ids >= 0]
        is_used = compounds.count_in(others) > 0
        if not is_used.any():
            return phrases
        # One for each phrase at a time, since two compounds may overlap.
        chosen = np.flatnonzero(is_used)[compounds[is_used].is_first]
        ids = phrases.ids.copy()
        ids[at[chosen]] = compounds.ids[chosen]
        phrases = replace(phrases, ids=ids)[np.delete(np.arange(len(ids)), at[chosen] + 1)]


def _without(phrases: Phrases, others: Phrases) -> Phrases:
    """The terms that the other text lacks. A side or a number must be there as often."""
    earlier = phrases.count_earlier() * phrases.map(conflicts.is_qualifier)
    return phrases[(earlier >= phrases.count_in(others)) & ~phrases.is_among(AND, TO)]


def _without_similar(
    text_only: Phrases, name_only: Phrases, name: Phrases, lexicon: Lexicon
) -> tuple[Phrases, Phrases, Mask]:
    """Both without the terms that match a similar one, and where such a match is only loose."""
    pairs = TermPairs.of(text_only, name_only)
    is_same, is_related = _similarity(pairs, name.sizes[pairs.left.owners] > 1, lexicon)
    found = np.flatnonzero(is_same | is_related)
    if len(found):
        # A broad concept can have opposites among its names, which makes them look related.
        left, right = pairs.left[found].singly(), pairs.right[found].singly()
        found = found[conflicts.contradiction(left, right) == 0]
    is_left, is_right = np.ones(len(text_only.ids), bool), np.ones(len(name_only.ids), bool)
    is_loose = np.zeros(name.count, bool)
    # Each term matches one other at most: the first that is free.
    while len(found):
        taken = found[pairs.left[found].is_first]
        is_left[pairs.left_indices[taken]] = is_right[pairs.right_indices[taken]] = False
        is_loose[pairs.left.owners[taken]] |= ~is_same[taken]
        found = found[is_left[pairs.left_indices[found]] & is_right[pairs.right_indices[found]]]
    return text_only[is_left], name_only[is_right], is_loose


def _similarity(pairs: TermPairs, in_context: Mask, lexicon: Lexicon) -> tuple[Mask, Mask]:
    """Whether each pair is the same word, and whether it is close enough to count as matched.

    It is the same word if the mention's term is a typo, or the vocabulary uses the two alike.
    """
    is_known = pairs.left.map(lexicon.knows)
    relations = np.zeros(len(is_known), np.int64)
    relations[is_known] = lexicon.relations(pairs.left[is_known].terms, pairs.right[is_known].terms)
    is_typo = pairs.test(~is_known & pairs.agree_in(_FIRST_LETTER), could_be_typo)
    is_word = ~pairs.left.map(is_number)
    is_form = pairs.test(is_word & pairs.agree_in(_FIRST_LETTERS), share_a_stem)
    # "Lung cancer" is "lung carcinoma", but "cancer" alone is not "carcinoma".
    is_same = in_context & (relations == Relation.EQUIVALENT)
    if lexicon:  # an empty one cannot tell a typo from a rare word
        is_same |= is_typo
    is_related = is_form | (is_typo & is_word)
    # "Heart damage" is a heart disease, but not the reverse.
    is_implied = pairs.left.map(_FAULTS.__contains__) & pairs.right.map(_DISORDERS.__contains__)
    return is_same, is_implied | np.where(relations, relations != Relation.CONTRAST, is_related)


def _without_optional(phrases: Phrases, lexicon: Lexicon) -> Phrases:
    """Without the terms that names mean the same without, as "mellitus" after "diabetes"."""
    return phrases[~phrases.map(lexicon.is_optional) | phrases.map(conflicts.is_qualifier)]


def _share_matched(phrases: Phrases, unmatched: Phrases, lexicon: Lexicon) -> NDArray[np.float64]:
    def weight(terms: Phrases) -> NDArray[np.float64]:
        """A side, a grade or a number is common, but counts as much as the rarest term."""
        is_qualifier, rarest = terms.map(conflicts.is_qualifier), lexicon.weight(NOTHING)
        return terms.sum(np.where(is_qualifier, rarest, terms.map(lexicon.weight, float)))

    whole = weight(phrases)
    return 1 - np.divide(weight(unmatched), whole, out=np.ones_like(whole), where=whole > 0)
