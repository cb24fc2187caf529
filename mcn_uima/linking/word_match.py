"""Compares a mention with a name, term by term, allowing for word forms and typos."""

import re
from functools import lru_cache
from itertools import pairwise, product
from typing import NamedTuple

from mcn_uima.linking.vetoes import Terms, Veto, contradiction, veto
from mcn_uima.model.names import Lexicon
from mcn_uima.text.language import is_english_word
from mcn_uima.text.terms import (
    AND,
    NOT,
    TO,
    common_prefix_length,
    is_number,
    stem_of,
    term_of,
    terms_of,
)
from mcn_uima.text.windows import WORD

_SOUNDS = {"tion": "sion", "ph": "f", "k": "c", "z": "s", "y": "i"}
_SOUND_ALIKE = re.compile("|".join(_SOUNDS))
_VOWELS = re.compile("[aeiouy]")
_DERIVATIONS = [
    [term_of(f"stem{ending}")[4:] for ending in pair.split()]
    for pair in ("tic sis", "tic sy", "tic sia", "atous a", "mata ma", "yzed ysis", "atory ation")
]
"""An ending, and that of its noun, where the stem changes too: "cyanotic" and "cyanosis"."""
_INFLAMMATION = term_of("stemitis")[4:]
"""The ending that makes another concept of a stem: a cyst is no cystitis."""
_SHORTEST_TYPO = 5
"""The fewest letters in a word with a typo. In a shorter one, a slip gives another word."""


class WordMatch(NamedTuple):
    """How a mention's terms and a name's differ."""

    text_terms: Terms
    name_terms: Terms
    text_only: Terms = ()
    """The mention's terms that the name lacks in any form."""
    name_only: Terms = ()
    forms: int = 0
    """How many terms match only by their stems, as "dizzy" does "dizziness"."""
    typos: int = 0
    veto: Veto | None = None

    @property
    def is_reworded(self) -> bool:
        """Whether they differ only in word order, inflection and typos."""
        return bool(self.text_terms) and not (self.text_only or self.name_only or self.veto)

    @property
    def shares_a_term(self) -> bool:
        """Whether the two have a term in common, other than a number."""
        return any(not (t in self.text_only or is_number(t)) for t in self.text_terms)


def compare(text: str, name: str, lexicon: Lexicon) -> WordMatch:
    """Compare a mention's text with a name."""
    terms, name_terms = _content(text), _content(name)
    terms = _with_compounds(terms, name_terms)
    name_terms = _with_compounds(name_terms, terms)
    text_only, name_only = _without(terms, name_terms), _without(name_terms, terms)
    forms = typos = 0
    for term, other in product(tuple(text_only), tuple(name_only)):
        if term[0] != other[0] or is_number(term) or not (term in text_only and other in name_only):
            continue
        is_form = _share_a_stem(term, other)
        is_same = is_form or (_could_be_typo(term, other) and not _is_word(term, text, lexicon))
        if is_same and not contradiction([term], [other]):
            forms, typos = forms + is_form, typos + (not is_form)
            text_only.remove(term)
            name_only.remove(other)
    ruling = veto(text, name, text_only, name_only)
    return WordMatch(terms, name_terms, text_only, name_only, forms, typos, ruling)


def _could_be_typo(term: str, other: str) -> bool:
    """Whether a term is one slip from another: letters exchanged, doubled, dropped or by ear.

    Another letter in a letter's place is no slip.
    """
    if len(other) < _SHORTEST_TYPO or not other.isalpha():
        return False
    if _by_ear(term) == _by_ear(other):
        return True
    at = common_prefix_length(term, other)
    rest, other_rest = term[at:], other[at:]
    is_exchanged = len(term) == len(other) and sorted(rest[:3]) == sorted(other_rest[:3])
    is_exchanged &= rest[3:] == other_rest[3:]
    is_doubled = rest[1:] == other_rest and rest[:1] == term[at - 1 : at]
    # A dropped "s" tells "colotomy" from "colostomy".
    is_dropped = rest == other_rest[1:] and len(term) >= _SHORTEST_TYPO and other_rest != "stomi"
    return at > 0 and (is_exchanged or is_doubled or (is_dropped and at > 1 and bool(rest)))


def _share_a_stem(term: str, other: str) -> bool:
    """Whether they are forms of one word, as "femur" and "femoral" are."""
    if _is_derived(term, other) or _is_derived(other, term):
        return True
    if term.endswith(_INFLAMMATION) != other.endswith(_INFLAMMATION):
        return False
    stem, other_stem = stem_of(term), stem_of(other)
    if stem == other_stem:
        return True
    has_other_suffix = term[len(stem) :] != other[len(other_stem) :]
    return (
        has_other_suffix
        and term[:3] == other[:3]
        and not term.startswith(NOT)
        and _VOWELS.sub("", stem) == _VOWELS.sub("", other_stem)
    )


def resemblance(term: str, other: str) -> float:
    """How much two different words start or end alike, from 0 to 1. That misleads an encoder.

    A word and its extension, as "nephrotoxic" and "nephrotoxicity", are not different.
    """
    if term[0] != other[0] and term[-1] != other[-1]:
        return 0
    if term.startswith(stem_of(other)) or other.startswith(stem_of(term)):
        return 0
    start = common_prefix_length(term, other)
    end = common_prefix_length(term[start:][::-1], other[start:][::-1])
    return min(max(4 * (start + end) / max(len(term), len(other)) - 1, 0), 1)


def _is_derived(term: str, noun: str) -> bool:
    return any(
        term.endswith(ending) and term.removesuffix(ending) + noun_ending == noun
        for ending, noun_ending in _DERIVATIONS
    )


@lru_cache(maxsize=16_384)
def _by_ear(word: str) -> str:
    return _SOUND_ALIKE.sub(lambda match: _SOUNDS[match[0]], word)


@lru_cache(maxsize=65_536)
def _content(text: str) -> Terms:
    return tuple(term for term in terms_of(text) if term not in (AND, TO))


def _with_compounds(terms: Terms, others: Terms) -> Terms:
    """Make one term of "auto immune", if the other text has "autoimmune"."""
    for at, (first, second) in enumerate(pairwise(terms)):
        if first + second in others and not is_number(first):
            return _with_compounds((*terms[:at], first + second, *terms[at + 2 :]), others)
    return terms


def _without(terms: Terms, others: Terms) -> list[str]:
    """The terms that the other text lacks. In texts of one length, a repeated term counts twice."""
    if len(terms) == len(others):
        return [term for term in dict.fromkeys(terms) if terms.count(term) > others.count(term)]
    return [term for term in dict.fromkeys(terms) if term not in others]


def _is_word(term: str, text: str, lexicon: Lexicon) -> bool:
    """Whether the term is in the vocabulary or in general English, and so is no typo."""
    words = (word for word in WORD.findall(text.lower()) if word.isalpha())
    return lexicon.knows(term) or any(term_of(w) == term and is_english_word(w) for w in words)
