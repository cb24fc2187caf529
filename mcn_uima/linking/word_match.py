"""Comparing a mention with a name, word by word.

An encoder rates "left femur" and "right femur" as nearly the same. This module finds the terms that
only one of the two texts has, and `conflicts.py` tells whether those rule the name out.
"""

import re
from collections.abc import Sequence
from typing import NamedTuple

from mcn_uima.linking import conflicts
from mcn_uima.model.lexicon import NOTHING, Lexicon, Relation
from mcn_uima.text import english
from mcn_uima.text.spelling import common_prefix_length, consonants
from mcn_uima.text.terms import AND, NOT, TO, is_number, stem_of, term_of, terms_of

_SOUNDS = {"tion": "sion", "ph": "f", "k": "c", "z": "s", "y": "i"}
_SOUND_ALIKE = re.compile("|".join(_SOUNDS))
_VOWELS = re.compile("[aeiouy]")
_LONGEST_ABBREVIATION = 4
_OPERATION = re.compile("|".join(term_of(ending) + "$" for ending in english.OPERATIONS))
_SHORTEST_TYPO = 5
"""In a shorter word, a change of one letter mostly gives another word."""


class WordMatch(NamedTuple):
    """How well a mention's terms and a name's agree."""

    text_words: float
    """The share of the mention's terms that the name has, weighted by their rarity."""
    name_words: float
    """The share of the name's terms that the mention has."""
    is_equivalent: bool = False
    """Whether they differ only in inflection, word order, typos and equivalent terms."""
    conflict: str | None = None
    """One of `CONFLICTS`."""


def match_words(text: str, name: str, lexicon: Lexicon) -> WordMatch:
    if _only_look_inflected(text, name):
        return WordMatch(0, 0, conflict="look-alike")
    text_terms = _join_compounds(terms_of(text), terms_of(name))
    name_terms = _join_compounds(terms_of(name), text_terms)
    text_only, name_only = _without(text_terms, name_terms), _without(name_terms, text_terms)
    is_equivalent = bool(text_terms and name_terms)
    for term in list(text_only):
        for other in name_only:
            is_same = _is_same_word(term, other, lexicon, in_context=len(name_terms) > 1)
            # A broad concept can have opposites among its names, which makes them look related.
            if (is_same or _is_related(term, other, lexicon)) and not conflicts.contradiction(
                [term], [other]
            ):
                is_equivalent &= is_same
                text_only.remove(term)
                name_only.remove(other)
                break

    conflict = conflicts.by_english(text_terms, name_terms, text_only, name_only)
    text_only = [term for term in text_only if not _is_optional(term, lexicon)]
    name_only = [term for term in name_only if not _is_optional(term, lexicon)]
    if not conflict and len(name_only) == 1:
        conflict = conflicts.by_swap(text_only, name_only[0], lexicon, shared=len(name_terms) - 1)
    return WordMatch(
        _share_matched(text_terms, text_only, lexicon),
        _share_matched(name_terms, name_only, lexicon),
        is_equivalent and not (text_only or name_only or conflict),
        conflict,
    )


def contradicts(text: str, name: str, lexicon: Lexicon) -> str | None:
    """The kind of conflict, if the name states the opposite of something in the text."""
    text_terms, name_terms = terms_of(text), terms_of(name)
    text_only, name_only = _without(text_terms, name_terms), _without(name_terms, text_terms)
    is_swap = len(text_only) == len(name_only) == 1 < len(name_terms)
    if is_swap and conflicts.contrast(text_only[0], name_only[0], lexicon):
        return "contrast"
    return conflicts.contradiction(text_only, name_only)


def _only_look_inflected(text: str, name: str) -> bool:
    """Whether two words have one term by chance, as "lice" and "LICS", or "test" and "testis"."""
    word, other = text.lower(), name.lower()
    if word == other or not (word + other).isalpha() or terms_of(text) != terms_of(name):
        return False
    if other.endswith("is") and not other.endswith(("itis", "osis")):
        return not word.endswith(("is", "es"))
    # A short name is often an abbreviation, so only its regular plural is accepted.
    plural = other + ("es" if other.endswith(("s", "x", "ch", "sh")) else "s")
    return len(other) <= _LONGEST_ABBREVIATION and word[:1] == other[:1] and word != plural


def _join_compounds(terms: Sequence[str], others: Sequence[str]) -> Sequence[str]:
    """Make one term of "auto immune", if the other text has "autoimmune"."""
    joined = list(terms[:1])
    for term in terms[1:]:
        if joined[-1] + term in others and not is_number(joined[-1]):
            joined[-1] += term
        else:
            joined.append(term)
    return joined


def _without(terms: Sequence[str], others: Sequence[str]) -> list[str]:
    """The terms that the other text lacks. A side or a number must be there as often."""
    return [
        term
        for index, term in enumerate(terms)
        if term not in (AND, TO)
        and (
            term not in others
            or (
                term in terms[:index]
                and conflicts.is_qualifier(term)
                and terms[:index].count(term) >= others.count(term)
            )
        )
    ]


def _share_matched(terms: Sequence[str], unmatched: Sequence[str], lexicon: Lexicon) -> float:
    def weight(term: str) -> float:
        """A side, a grade or a number is common, but counts as much as the rarest term."""
        return lexicon.weight(NOTHING if conflicts.is_qualifier(term) else term)

    if not unmatched:
        return float(bool(terms))
    return 1 - sum(map(weight, unmatched)) / sum(map(weight, terms))


def _is_same_word(term: str, other: str, lexicon: Lexicon, *, in_context: bool) -> bool:
    """Whether the mention's term is a typo of the name's, or the vocabulary uses the two alike."""
    if term[0] == other[0] and lexicon.knows(term) is False and _could_be_typo(term, other):
        return True
    # "Lung cancer" is "lung carcinoma", but "cancer" alone is not "carcinoma".
    return in_context and lexicon.relation(term, other) == Relation.EQUIVALENT


def _is_related(term: str, other: str, lexicon: Lexicon) -> bool:
    """Whether the two are close enough to count as matched, as "femur" and "femoral" are."""
    if relation := lexicon.relation(term, other):
        return relation != Relation.CONTRAST
    if term[0] != other[0] or is_number(term):
        return False
    if lexicon.knows(term) is None and _could_be_typo(term, other):
        return True
    stem, other_stem = stem_of(term), stem_of(other)
    if stem == other_stem:
        return True
    has_other_suffix = term[len(stem) :] != other[len(other_stem) :]
    same_consonants = _VOWELS.sub("", stem) == _VOWELS.sub("", other_stem)
    return has_other_suffix and same_consonants and term[:3] == other[:3] != NOT


def _is_optional(term: str, lexicon: Lexicon) -> bool:
    """Whether names mean the same without this term, as "diabetes mellitus" without "mellitus"."""
    return lexicon.relation(term, NOTHING) == Relation.EQUIVALENT and not conflicts.is_qualifier(
        term
    )


def _could_be_typo(term: str, other: str) -> bool:
    """Letters that are exchanged, doubled or dropped. Another letter mostly makes another word."""
    if term.startswith(NOT) and other.startswith(NOT):
        term, other = term.removeprefix(NOT), other.removeprefix(NOT)
    if term[:1] != other[:1] or len(other) < _SHORTEST_TYPO or not other.isalpha():
        return False
    if len({ending[0] for ending in map(_OPERATION.search, (term, other)) if ending}) > 1:
        return False
    # One slip only: "hypokalemia" is not "hypocalcemia" spelt by ear and with a letter dropped.
    by_ear = {_SOUND_ALIKE.sub(lambda match: _SOUNDS[match[0]], word) for word in (term, other)}
    if len(by_ear) == 1:
        return True
    shorter, longer = sorted((term, other), key=len)
    if len(longer) == len(shorter):
        has_other_vowel = len(term) > 8 and consonants(term) == consonants(other)
        return sorted(term) == sorted(other) or has_other_vowel
    if len(longer) > len(shorter) + 1:
        return False
    at = common_prefix_length(term, other)
    lacks_a_letter = len(shorter) > 5 and 1 < at < len(shorter) and longer[at + 1 :] == shorter[at:]
    return lacks_a_letter or consonants(term) == consonants(other)
