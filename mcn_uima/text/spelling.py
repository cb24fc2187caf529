"""Comparing texts by their letters."""

import re
import unicodedata
import zlib
from itertools import chain
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

# Signs that change a meaning, as in "HER2-", "↓K", "MI?" and ".5 mg", are words.
_WORD = re.compile(r"[^\W_]+|[+<>=%±≤≥↑↓#?]|(?<=[\w(])-(?!\w)|^-|(?<!\w)\.(?=\d)")
_DASHES = dict.fromkeys([*range(0x2010, 0x2015), 0x2212], "-")
_NUMERALS = "i ii iii iv v vi vii viii ix x xi xii xiii"
_ROMAN = {numeral: str(value) for value, numeral in enumerate(_NUMERALS.split(), 1)}
_VOWELS = re.compile(r"[aeiouy]+")
_DOUBLED = re.compile(r"(.)\1+")
_LONGEST_ACRONYM = 4
"""A longer text in capitals is more likely from a note in capitals."""
_IF_MARKS_DIFFER = 0.8


def _words(text: str) -> str:
    return " ".join(_WORD.findall(unicodedata.normalize("NFC", text).translate(_DASHES)))


def fold(text: str) -> str:
    """Its words, without letter case or punctuation."""
    return _words(text.casefold())


def key(text: str) -> str:
    """Like `fold`, but "MAP" is not "map", nor "Mg" "mg"."""
    letters, capitals = sum(map(str.isalpha, text)), sum(map(str.isupper, text))
    is_acronym = letters <= 2 or (capitals > 1 and letters <= _LONGEST_ACRONYM)
    return (_words(text) if is_acronym else fold(text)) or text


def skeleton(text: str) -> int:
    """A hash that survives plurals, British spellings and many slips."""
    return zlib.crc32(" ".join(map(_bones, fold(text).split())).encode())


def _bones(word: str) -> str:
    """The first vowels stay. They tell "afebrile" from "febrile", and "macro" from "micro"."""
    if len(word) <= 3 or word in _ROMAN or not word.isalpha():
        return word
    word = word.replace("ae", "e").replace("oe", "e").removesuffix("s")
    start = first.end() if (first := _VOWELS.search(word)) else 0
    return "".join(sorted(word[:start])) + _DOUBLED.sub(r"\1", _VOWELS.sub("", word[start:]))


class Spelling(NamedTuple):
    folded: str
    marks: frozenset[str]
    """Numbers, lone letters and signs: little to spell, but all that tells type 1 from type 2."""

    @classmethod
    def of(cls, text: str) -> Self:
        words = (folded := fold(text)).split()
        short = (w for w in words if w in _ROMAN or not w.isalpha() or (len(w) == 1 and w != "s"))
        return cls(folded, frozenset(_ROMAN.get(word, word) for word in short))


def likenesses(text: Spelling, concepts: list[tuple[Spelling, ...]]) -> NDArray[np.float64]:
    """For each concept, the best cosine between the text's pairs of letters and a name's."""
    names = [text, *chain.from_iterable(concepts)]
    owners, pairs = _pairs([name.folded for name in names])
    sizes = np.bincount(owners)
    own = pairs[: sizes[0]]
    shared = np.bincount(owners, own[own.searchsorted(pairs).clip(max=len(own) - 1)] == pairs)
    weights = np.where([name.marks == text.marks for name in names], 1, _IF_MARKS_DIFFER)
    cosines = shared / np.sqrt(sizes * sizes[0]) * weights
    return np.maximum.reduceat(cosines, np.cumsum([1, *map(len, concepts[:-1])]))


def _pairs(texts: list[str]) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """Each text's distinct pairs, a space before and after it included: whose, and as a number."""
    letters = np.frombuffer(f" {' '.join(texts)} ".encode("utf-32-le"), np.uint32).astype(np.int64)
    owners = np.arange(len(texts)).repeat([len(text) + 1 for text in texts])
    keys = np.sort(owners << 42 | letters[:-1] << 21 | letters[1:])
    keys = keys[np.diff(keys, prepend=-1) > 0]
    return keys >> 42, keys & (2**42 - 1)
