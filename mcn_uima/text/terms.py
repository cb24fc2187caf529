"""Terms: a text's words in a normal form, so that different spellings of one word are equal.

    "Type II diabetes, w/o R-sided ulcers"  ─►  2, diabet, nonright, nonsided, nonulcer

Stored models depend on these forms.
"""

import re
from functools import lru_cache

from mcn_uima.text import language
from mcn_uima.text.spelling import ROMAN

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


@lru_cache(maxsize=65_536)
def terms_of(text: str) -> tuple[str, ...]:
    """In the order of the text, without stop words."""
    if _MAY_NEED_REWRITING.search(text):
        for pattern, replacement in _REWRITES:
            text = pattern.sub(replacement, text)
    words = _words(text)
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


def is_denial(text: str) -> bool:
    """Whether the text starts by saying that something is not there, as "no fever" does."""
    words = _words(text)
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


def _words(text: str) -> list[str]:
    return _TOKEN.findall(language.without_accents(text).casefold())


def _negated(term: str) -> str:
    return term if term in (AND, TO) else NOT + term


def _is_article(words: list[str], index: int) -> bool:
    """Tells "pain in a knee" from "vitamin A deficiency"."""
    starts_a_phrase = index == 0 or words[index - 1] in _BEFORE_AN_ARTICLE
    return words[index] == "a" and starts_a_phrase and index < len(words) - 1


_BEFORE_AN_ARTICLE = (language.STOP_WORDS | language.NEGATIONS | {"like", "to"}) - {"type"}
