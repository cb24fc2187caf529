"""Normal forms of a text, for comparing texts by their letters."""

import re
import unicodedata
import zlib
from functools import lru_cache
from hashlib import blake2b

# Signs that change a meaning, as in "HER2-", "↓K", "MI?" and ".5 mg", are words.
_WORD = re.compile(r"[^\W_]+|[+<>=%±≤≥↑↓#?]|(?<=[\w(])-(?!\w)|^-|(?<!\w)\.(?=\d)")
_DASHES = dict.fromkeys([*range(0x2010, 0x2015), 0x2212], "-")
_NUMERALS = "i ii iii iv v vi vii viii ix x xi xii xiii"
ROMAN = {numeral: str(value) for value, numeral in enumerate(_NUMERALS.split(), 1)}
_VOWELS = re.compile(r"[aeiouy]+")
_DOUBLED = re.compile(r"(.)(?=\1)")
_LONGEST_ACRONYM = 4
"""A longer text in capitals is more likely from a note in capitals."""


def _words(text: str) -> str:
    if not text.isascii():
        text = unicodedata.normalize("NFC", text).translate(_DASHES)
    return " ".join(_WORD.findall(text))


@lru_cache(maxsize=16_384)
def fold(text: str) -> str:
    """The text's words, in lower case and without punctuation."""
    return _words(text.casefold())


@lru_cache(maxsize=16_384)
def key(text: str) -> str:
    """Like `fold`, except that a likely acronym keeps its case: "MAP" is not "map"."""
    letters, capitals = sum(map(str.isalpha, text)), sum(map(str.isupper, text))
    is_acronym = letters <= 2 or (capitals > 1 and letters <= _LONGEST_ACRONYM)
    return (_words(text) if is_acronym else fold(text)) or text


def skeleton(text: str) -> int:
    """A hash of the text's consonants, which plurals, British spellings and many typos share.

    Stored models depend on its values.
    """
    return zlib.crc32(" ".join(map(consonants, fold(text).split())).encode())


@lru_cache(maxsize=65_536)
def consonants(word: str) -> str:
    """A word's skeleton. The first vowels stay: they tell "macro" from "micro"."""
    if len(word) <= 3 or word in ROMAN or not word.isalpha():
        return word
    word = word.replace("ae", "e").replace("oe", "e").removesuffix("s")
    start = first.end() if (first := _VOWELS.search(word)) else 0
    return "".join(sorted(word[:start])) + _DOUBLED.sub("", _VOWELS.sub("", word[start:]))


def common_prefix_length(first: str, second: str) -> int:
    differences = (at for at, (a, b) in enumerate(zip(first, second, strict=False)) if a != b)
    return next(differences, min(len(first), len(second)))


def text_hash(text: str) -> int:
    """64 bits, as a signed number."""
    digest = blake2b(text.encode("utf-8", "surrogatepass"), digest_size=8).digest()
    return int.from_bytes(digest, signed=True)
