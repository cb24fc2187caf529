"""Ways in which two different terms can resemble each other."""

import re
from functools import lru_cache

from mcn_uima.text.spelling import common_prefix_length
from mcn_uima.text.terms import NOT, stem_of, term_of

_SOUNDS = {"tion": "sion", "ph": "f", "k": "c", "z": "s", "y": "i"}
_SOUND_ALIKE = re.compile("|".join(_SOUNDS))
_VOWELS = re.compile("[aeiouy]")
_DERIVATIONS = [
    [term_of(f"stem{ending}")[4:] for ending in pair.split()]
    for pair in ("tic sis", "tic sy", "tic sia", "atous a", "mata ma", "yzed ysis", "atory ation")
]
"""An ending, and that of its noun, where the stem changes too: "cyanotic" and "cyanosis"."""
_SHORTEST_TYPO = 5
"""In a shorter word, a change of one letter mostly gives another word."""


def could_be_typo(term: str, other: str) -> bool:
    """One slip: letters exchanged, doubled, dropped or spelt by ear. Another letter is no slip."""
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


def share_a_stem(term: str, other: str) -> bool:
    """Whether they are forms of one word, as "femur" and "femoral" are."""
    stem, other_stem = stem_of(term), stem_of(other)
    if stem == other_stem or _is_derived(term, other) or _is_derived(other, term):
        return True
    has_other_suffix = term[len(stem) :] != other[len(other_stem) :]
    return (
        has_other_suffix
        and term[:3] == other[:3]
        and not term.startswith(NOT)
        and _VOWELS.sub("", stem) == _VOWELS.sub("", other_stem)
    )


def resemblance(term: str, other: str) -> float:
    """From 0 to 1: how much two different words start or end alike, which misleads an encoder.

    A word and its extension, as "nephrotoxic" and "nephrotoxicity", are not different.
    """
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
