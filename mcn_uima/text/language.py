"""Facts of languages: negations, sides, opposites, units and everyday words.

They come from the tables in `languages/`, and the frequencies of English words from `wordfreq`.

All the tables apply at once, since a mention and a name may be in different languages. A value is
a string of words, or a list of such groups. A table may leave out any key.

Only `[assertions]` applies to one language at a time. docs/reference/assertions.md has its keys.
"""

import re
import tomllib
import unicodedata
from collections import Counter
from collections.abc import Iterable
from functools import cache
from importlib.resources import files
from itertools import product
from typing import Any, NamedTuple

_ACCENTS = re.compile("[\u0300-\u036f]")


def without_accents(text: str) -> str:
    return text if text.isascii() else _ACCENTS.sub("", unicodedata.normalize("NFKD", text))


_LANGUAGES = {
    file.name.removesuffix(".toml"): tomllib.loads(without_accents(file.read_text("utf-8")))
    for file in sorted(files("mcn_uima.text").joinpath("languages").iterdir(), key=str)
}
_TABLES = list(_LANGUAGES.values())


def _words(key: str) -> frozenset[str]:
    return frozenset(word for table in _TABLES for word in table.get(key, "").split())


def _groups(key: str) -> list[list[str]]:
    return [group.split() for table in _TABLES for group in table.get(key, ())]


STOP_WORDS, CONJUNCTIONS = _words("stop_words"), _words("conjunctions")
DENIALS = _words("denials")
"""Words that say that what follows is not there."""
NEGATIONS = DENIALS | _words("negations")
"""The denials, and words that may name a complaint, as in "unable to sleep"."""
EXCLUSIONS = _words("exclusions")
"""Words that deny the rest if they come first or last, as in "HIV negative"."""
POSSESSIVES = _words("possessives")
JOINING_WORDS = _words("joining_words") | POSSESSIVES
"""Words that join the parts of one term, as in "ringing in the ears"."""
FUNCTION_WORDS = _words("function_words").union(
    JOINING_WORDS, STOP_WORDS - {"type"}, CONJUNCTIONS, DENIALS
)
"""Words with which no mention starts or ends."""
MODIFIER_ENDINGS = tuple(_words("modifier_endings"))
NEGATING_PREFIXES = _words("negating_prefixes")
SCOPE_ENDS = _words("scope_ends")
"""A negation reaches no further than one of these."""
UPWARD, DOWNWARD = _words("upward"), _words("downward")
UPWARD_PREFIXES, DOWNWARD_PREFIXES = _words("upward_prefixes"), _words("downward_prefixes")
"""Words and prefixes that say that there is more or less of something."""
OPPOSITES = [
    (kind, group.split())
    for table in _TABLES
    for kind, groups in table.get("opposites", {}).items()
    for group in groups
]
"""Groups of words that exclude each other, each with its kind of veto."""
OPPOSITE_PREFIXES = _groups("opposite_prefixes")
SYNONYMS: dict[str, str] = {
    word: english
    for table in _TABLES
    for english, words in table.get("synonyms", {}).items()
    for word in words.split()
} | {word: str(value) for group in _groups("numerals") for value, word in enumerate(group, 1)}
"""The English word or the number that stands for a word. So opposites are listed only once."""
MILLIGRAMS: dict[str, float] = {
    unit: size for table in _TABLES for unit, size in table.get("milligrams", {}).items()
}
"""The size of each unit of mass."""
RARE = 1e-6
"""The frequency of a word that is not among the 30,000 commonest."""
EVERYDAY = 6.3e-6
"""The lowest frequency of an everyday word. About the 9,000 commonest words have it."""
SUBSTANCES = _words("everyday_substances")
BODY_PARTS = _words("everyday_body_parts")
DISORDERS = _words("everyday_disorders")
"""The few everyday words that are also names of substances, body parts or disorders."""
EVERYDAY_TERMS = SUBSTANCES | BODY_PARTS | DISORDERS
_SHORT_WORDS = _words("short_words")
"""Everyday words, titles and dates of up to four letters. Frequencies cannot tell those from
acronyms such as "hiv"."""
ENGLISH, OTHER_LANGUAGES = "en", "other"
_ASSERTIONS: dict[str, Any] = {name: table["assertions"] for name, table in _LANGUAGES.items()}
_LANGUAGE_OF = {
    word: name for name, table in _ASSERTIONS.items() for word in table["common_words"].split()
}
ABBREVIATIONS, LINKING_WORDS = (
    frozenset(word for table in _ASSERTIONS.values() for word in table.get(key, "").split())
    for key in ("abbreviations", "linking_words")
)
"""Words after which a period, or a line break, ends no sentence."""


class Cue(NamedTuple):
    """A phrase that starts or ends the scope of an assertion."""

    slots: tuple[frozenset[str], ...]
    """The tokens that may stand at each place."""
    kind: str
    role: str
    """The two keys that it is listed under, such as "negated" and "before"."""


@cache
def cues_of(language: str) -> dict[str, list[Cue]]:
    """A language's cues by their first token, the longest first, and then the terminators."""
    table = _ASSERTIONS[language]
    sets = {f"${name}": words.split() for name, words in table.get("sets", {}).items()}

    @cache
    def choices(slot: str) -> list[frozenset[str]]:
        tokens = (token for name in slot.strip("[]").split("|") for token in sets.get(name, [name]))
        return [frozenset(tokens), *([frozenset()] if slot.startswith("[") else [])]

    cues = [
        Cue(tuple(filter(None, slots)), kind, role)
        for kind, roles in table.get("cues", {}).items()
        for role, phrases in roles.items()
        for phrase in phrases
        for slots in product(*map(choices, phrase.split()))
    ]
    index: dict[str, list[Cue]] = {}
    for cue in sorted(cues, key=lambda cue: (-len(cue.slots), cue.role != "ends")):
        for token in cue.slots[0]:
            index.setdefault(token, []).append(cue)
    return index


def language_of(words: Iterable[str]) -> str:
    """The table whose common words a text uses most. A text with none is English, if in Latin."""
    votes = Counter(
        OTHER_LANGUAGES if word[1:2] >= "\u0370" else _LANGUAGE_OF.get(word) for word in words
    )
    return max((ENGLISH, *_ASSERTIONS), key=votes.__getitem__)


def is_common_word(text: str) -> bool:
    """Whether the text is an everyday word and no acronym, and is not written in capitals."""
    word = text.lower().rstrip(".")
    if not (text[1:].islower() and word.isalpha()):
        return False
    return is_listed(word, _SHORT_WORDS) or (len(word) > 4 and is_everyday_word(word))


def is_english_word(word: str) -> bool:
    """Whether it is one of the 30,000 commonest, and so is no typo."""
    return word in _frequencies()


def is_everyday_word(word: str) -> bool:
    return frequency(word) >= EVERYDAY


def frequency(word: str) -> float:
    """The word's share of the words in general English, and at least `RARE`."""
    return max(_frequencies().get(word.lower(), 0), RARE)


def is_listed(word: str, words: frozenset[str]) -> bool:
    """Whether the word or its singular is in one of the lists."""
    word = word.lower()
    singulars = (word.removesuffix("s"), word.removesuffix("es"), word.removesuffix("ies") + "y")
    return word in words or not words.isdisjoint(singulars)


@cache
def _frequencies() -> dict[str, float]:
    from wordfreq import get_frequency_dict  # only runs that meet such a word wait for it

    frequencies: dict[str, float] = get_frequency_dict("en", "small")
    return frequencies
