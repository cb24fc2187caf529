"""Normal forms of a text, in which different spellings of the same words are equal.

`fold` and `key` compare texts by their letters, and `skeleton` by their consonants. *Terms* are a
text's words without inflection, and with their negation:

    "Type II diabetes, w/o R-sided ulcers"  ─►  2, diabet, nonright, nonsided, nonulcer

Stored models depend on these forms.
"""

import re
import unicodedata
import zlib
from functools import lru_cache
from hashlib import blake2b

from mcn_uima.text import language

# Signs that change a meaning, as in "HER2-", "↓K", "MI?" and ".5 mg", are words.
_WORD = re.compile(r"[^\W_]+|[+<>=%±≤≥↑↓#?]|(?<=[\w(])-(?!\w)|^-|(?<!\w)\.(?=\d)")
_DASHES = dict.fromkeys([*range(0x2010, 0x2015), 0x2212], "-")
_NUMERALS = "i ii iii iv v vi vii viii ix x xi xii xiii"
ROMAN = {numeral: str(value) for value, numeral in enumerate(_NUMERALS.split(), 1)}
_VOWELS = re.compile(r"[aeiouy]+")
_DOUBLED = re.compile(r"(.)(?=\1)")
_LONGEST_ACRONYM = 4
"""A longer text in capitals is more likely from a note in capitals."""
AND = "&"
"""The term for any conjunction."""
TO = "to"
NOT = "non"
"""The prefix of a negated term."""
_TOKEN = re.compile(
    r"\d+(?:,\d{3})*(?:\.\d+)?(?:st|nd|rd|th)?\b|\d*\.\d+|\d+"  # numbers
    r"|[^\W\d_]+|[+<>%≤≥↑↓&,;]|(?<=\w)-(?![\w ])"  # words and signs
)
_REWRITES = [
    (re.compile(pattern), replacement)
    for pattern, replacement in {
        r"(?<=[A-Z]{2})s\b|['\u2019][sS]\b|\b[dl]['\u2019]|['\u2019]": "",  # "UTIs", "can't"
        r"(?<=\d) \. ?(?=\d)": ".",  # as a tokenized dictionary writes "19.9"
        r"(?i)\bw/o\b": "without",
        r"(?i)\bw/": "with ",
        r"(?i)\bb/l\b": "bilateral",
        r"(?<![\w.-])(?<!\d )R(?:\.? |-(?=sided))(?=[A-Za-z]{3})": "right ",
        r"(?<![\w.-])(?<!\d )L(?:\.? |-(?=sided))(?=[A-Za-z]{3})": "left ",
        r"\bR(?=[UL][EQL]\b)": "right ",  # "RLE", "RUQ"
        r"\bL(?=[UL][EQL]\b)": "left ",
        r"(?i)(?<=\w)(?:[ -]free|frei| ruled out)$": " absent",
        r"\(-\)": " negative ",
        r"(?i)\babsence (?:of|de)\b": "absent",  # but an "absence seizure" is a seizure
        r"(?i)\b(gram|x) ?-? ?(?=pos|neg|ray|link)": r"\1",
        r"\b([IV]{1,3})([ABCabc])\b": r"\1 \2",  # "type IIb"
    }.items()
]
_MAY_NEED_REWRITING = re.compile(
    r"['\u2019/]| \.|-\)|[A-Z]{2}s|\b[RL]\b|[IV][ABCabc]\b|[RL][UL]"
    r"|(?i:(?:free|frei|out)$|bsence |\b(?:gram|x)\b)"
)
_FINAL_AE, _BRITISH_OE = re.compile("ae$"), re.compile("oe(?=...|a)")
_BRITISH_OUR = re.compile("our(?<=...our)(?=s?$)")
_LATIN_PLURALS = {"us": "i", "um": "a"}
_PLURAL = re.compile(r"(?<=...)(?:ies|(?<=[^aeiou])y|is|es|e|(?<![su])s)$")
_SUFFIX = re.compile(
    r"(?<=...)(?:i?ness|(?:at)?ing|(?:at|i)?ed|ation|ish|ion|ity?|ical|ic|ial|al|ar|oi|ous|[ae]n[tc]i?|iv|ful|ism|ia|i|a)$"
)
_AFTER_THE_HEAD = re.compile(rf"(?i)(?:[,;:(]| (?:{'|'.join(sorted(language.STOP_WORDS))}|to) ).*")
_SCOPE_ENDS = language.SCOPE_ENDS | {",", ";"}
_BEFORE_AN_ARTICLE = (language.STOP_WORDS | language.NEGATIONS | {"like", "to"}) - {"type"}


def _spelt_words(text: str) -> str:
    if not text.isascii():
        text = unicodedata.normalize("NFC", text).translate(_DASHES)
    return " ".join(_WORD.findall(text))


@lru_cache(maxsize=16_384)
def fold(text: str) -> str:
    """The text's words, in lower case and without punctuation."""
    return _spelt_words(text.casefold())


@lru_cache(maxsize=16_384)
def key(text: str) -> str:
    """The text as `fold` gives it, but a likely acronym keeps its case: "MAP" is not "map"."""
    letters, capitals = sum(map(str.isalpha, text)), sum(map(str.isupper, text))
    is_acronym = letters <= 2 or (capitals > 1 and letters <= _LONGEST_ACRONYM)
    return (_spelt_words(text) if is_acronym else fold(text)) or text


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
    """A stable hash of a text, as a signed number of 64 bits."""
    digest = blake2b(text.encode("utf-8", "surrogatepass"), digest_size=8).digest()
    return int.from_bytes(digest, signed=True)


@lru_cache(maxsize=65_536)
def terms_of(text: str) -> tuple[str, ...]:
    """The terms of a text, in its order and without stop words."""
    if _MAY_NEED_REWRITING.search(text):
        for pattern, replacement in _REWRITES:
            text = pattern.sub(replacement, text)
    words = _tokens(text)
    terms: list[str] = []
    negated_words = 0
    for index, word in enumerate(words):
        if word in language.NEGATIONS and index and index == len(words) - 1:
            terms = [_negated(term) for term in terms]  # "reflexes absent"
        elif (word in language.NEGATIONS and len(words) > 1) or word == NOT:
            negated_words = 1 if word == NOT else len(words)
        elif word in _SCOPE_ENDS:
            negated_words = 0
        elif word in language.CONJUNCTIONS or word == AND:
            terms.append(AND)
        elif word.rstrip("s") in language.MILLIGRAMS and terms and is_number(terms[-1]):
            terms[-1:] = [f"{float(terms[-1]) * language.MILLIGRAMS[word.rstrip('s')]:g}", "mg"]
        elif not (word in language.STOP_WORDS or _is_article(words, index)):
            # A first word is no Roman numeral: "IV fluids".
            term = ROMAN[word] if index and word in ROMAN else term_of(word)
            terms.append(_negated(term) if negated_words else term)
            negated_words = max(negated_words - 1, 0)
    return tuple(terms)


@lru_cache(maxsize=65_536)
def sorted_terms(text: str) -> str:
    """A key that a text shares with its plurals and its other word orders."""
    return " ".join(sorted(terms_of(text)))


def head_of(text: str) -> str:
    """The term that says what a phrase is a kind of: the last before any preposition or comma."""
    return ("", *terms_of(_AFTER_THE_HEAD.sub("", text)))[-1]


@lru_cache(maxsize=65_536)
def is_denial(text: str) -> bool:
    """Whether the text starts by saying that something is not there, as "no fever" does."""
    words = _tokens(text)
    return len(words) > 1 and words[0] in language.DENIALS


@lru_cache(maxsize=65_536)
def term_of(word: str) -> str:
    """The form that a word shares with its plural and its British spelling."""
    word = language.SYNONYMS.get(word) or language.SYNONYMS.get(word.removesuffix("s"), word)
    if word[0] in "0123456789.":
        return f"{float(re.sub('[a-z,]', '', word)):.12g}"
    word = _FINAL_AE.sub("a", word).replace("ae", "e")
    word = _BRITISH_OUR.sub("or", _BRITISH_OE.sub("e", word))
    word = _PLURAL.sub(lambda ending: "i" if ending[0] in ("ies", "y") else "", word)
    # Latin plurals: embolus and emboli, diverticulum and diverticula.
    return word[:-2] + _LATIN_PLURALS.get(word[-2:], word[-2:]) if len(word) > 4 else word


@lru_cache(maxsize=65_536)
def stem_of(term: str) -> str:
    """The part that a term shares with its other parts of speech, as "dizzy" with "dizziness"."""
    return _SUFFIX.sub("", _SUFFIX.sub("", term))


def is_number(term: str) -> bool:
    return "0" <= term[:1] <= "9"


def _tokens(text: str) -> list[str]:
    return _TOKEN.findall(language.without_accents(text).casefold())


def _negated(term: str) -> str:
    return term if term in (AND, TO) else NOT + term


def _is_article(words: list[str], index: int) -> bool:
    """Whether a word is the article of "pain in a knee", and not as in "vitamin A"."""
    starts_a_phrase = index == 0 or words[index - 1] in _BEFORE_AN_ARTICLE
    return words[index] == "a" and starts_a_phrase and index < len(words) - 1
