"""Ways in which two different words can resemble each other. Most functions here take terms."""

import re
from functools import lru_cache

from mcn_uima.text import english
from mcn_uima.text.spelling import common_prefix_length, consonants
from mcn_uima.text.terms import NOT, stem_of, term_of, terms_of

_SOUNDS = {"tion": "sion", "ph": "f", "k": "c", "z": "s", "y": "i"}
_SOUND_ALIKE = re.compile("|".join(_SOUNDS))
_VOWELS = re.compile("[aeiouy]")
_LONGEST_ABBREVIATION = 4
_OPERATION = re.compile("|".join(term_of(ending) + "$" for ending in english.OPERATIONS))
_DERIVATIONS = [[term_of(f"stem{end}")[4:] for end in pair] for pair in english.DERIVATIONS]
_SHORTEST_TYPO = 5
"""In a shorter word, a change of one letter mostly gives another word."""


def could_be_typo(term: str, other: str) -> bool:
    """Letters that are exchanged, doubled or dropped. Another letter mostly makes another word."""
    if term.startswith(NOT) and other.startswith(NOT):
        term, other = term.removeprefix(NOT), other.removeprefix(NOT)
    if term[:1] != other[:1] or len(other) < _SHORTEST_TYPO or not other.isalpha():
        return False
    return _differ_by_one_slip(term, other) and not _are_other_operations(term, other)


def share_a_stem(term: str, other: str) -> bool:
    """Whether they are forms of one word, as "femur" and "femoral" are."""
    stem, other_stem = stem_of(term), stem_of(other)
    if stem == other_stem or _is_derived(term, other):
        return True
    has_other_suffix = term[len(stem) :] != other[len(other_stem) :]
    same_consonants = _VOWELS.sub("", stem) == _VOWELS.sub("", other_stem)
    return has_other_suffix and same_consonants and term[:3] == other[:3] != NOT


def look_alike(term: str, other: str) -> bool:
    """Two different words that share a start or an end, which an encoder confuses."""
    term, other = term.removeprefix(NOT), other.removeprefix(NOT)
    stem, other_stem = stem_of(term), stem_of(other)
    if stem.endswith(other_stem):
        return False  # the other is more general, as "carcinoma" is than "adenocarcinoma"
    start = common_prefix_length(term, other)
    end, stem_end = (
        common_prefix_length(a[::-1], b[::-1]) for a, b in ((term, other), (stem, other_stem))
    )
    one_letter_apart = start > 0 and start + end + 1 == len(term) == len(other)
    return start >= 3 or stem_end >= 4 or (start > 0 and end >= 3) or one_letter_apart


def negates(term: str, other: str) -> bool:
    if term.startswith(NOT):
        return stem_of(term.removeprefix(NOT)) == stem_of(other)
    return term.endswith(other) and term.removesuffix(other) in english.NEGATING_PREFIXES


def only_look_inflected(text: str, name: str) -> bool:
    """Whether two words have one term by chance, as "lice" and "LICS", or "test" and "testis"."""
    word, other = text.lower(), name.lower()
    if word == other or not (word + other).isalpha() or terms_of(text) != terms_of(name):
        return False
    if other.endswith("is") and not other.endswith(("itis", "osis")):
        return not word.endswith(("is", "es"))
    # A short name is often an abbreviation, so only its regular plural is accepted.
    plural = other + ("es" if other.endswith(("s", "x", "ch", "sh")) else "s")
    return len(other) <= _LONGEST_ABBREVIATION and word[:1] == other[:1] and word != plural


def _is_derived(term: str, noun: str) -> bool:
    return any(
        term.endswith(ending) and term.removesuffix(ending) + noun_ending == noun
        for ending, noun_ending in _DERIVATIONS
    )


def _differ_by_one_slip(term: str, other: str) -> bool:
    """One only: "hypokalemia" is not "hypocalcemia" spelt by ear and with a letter dropped."""
    if _by_ear(term) == _by_ear(other):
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


def _are_other_operations(term: str, other: str) -> bool:
    """As "colotomy" and "colostomy" are."""
    return len({ending[0] for ending in map(_OPERATION.search, (term, other)) if ending}) > 1


@lru_cache(maxsize=16_384)
def _by_ear(word: str) -> str:
    return _SOUND_ALIKE.sub(lambda match: _SOUNDS[match[0]], word)
