"""Finds the abbreviations that a document defines, and expands abbreviations in a mention.

As in Schwartz and Hearst (2003), a definition is found by matching the short form's letters.
"""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from functools import lru_cache

from mcn_uima.text import squeeze
from mcn_uima.text.language import is_common_word, is_english_word

_BRACKETED = re.compile(
    r"[(\[]((?:[^()\[\];,:]|(?<=\d),(?=\d)){2,90})"  # a comma only as in "5,7-DHT"
    # A remark may follow a semicolon, as "; n = 17", and a reference a comma, as ", MIM 208900".
    # After any other comma it is mostly a lab value, a dose or a year: "anemia (Na, 130)".
    r"(?:[)\]]|;(?! ?[A-Z]{2,}[)\];,])|, ?O?MIM\b)"
)
# Brackets end a long form, unless they are inside a word, as in "N-(2-propylpentanoyl)urea".
_BOUNDARY = re.compile(r"[.;:]\s|(?<!\S)[(\[](?:[^()\[\]]*[)\]])?|[)\]](?![\w-])|\n *(?![ a-z])")
_WORD = re.compile(r"[^\W_]+(?:['\u2019]\w+)?")
_STOP_WORDS = frozenset({"a", "and", "for", "in", "of", "the", "to", "with"})
_LOOK_BACK = 200
_MAX_SHORT_FORM_WORDS = 5
"""The most words that a short form can have. "A-T 1" has three."""


@lru_cache(maxsize=16)
def definitions(document: str) -> dict[str, str]:
    """Map each short form to its first definition: "long form (SHORT)" or "SHORT (long form)"."""
    long_forms: dict[str, str] = {}
    for match in _BRACKETED.finditer(document):
        inside, start = squeeze(match[1]), match.start()
        before = squeeze(_BOUNDARY.split(document[max(0, start - _LOOK_BACK) : start])[-1])
        last = before.rpartition(" ")[2]
        if _can_be_defined(inside) and (long := _long_form(inside, before)):
            short = inside
        elif _can_be_defined(last) and _has_initials(inside, last):
            short, long = last, inside
        else:
            continue
        long = spell_out(long, long_forms)
        long_forms.setdefault(short, long)
        if short.endswith("s") and short[:-1].isupper():
            long_forms.setdefault(short[:-1], long.removesuffix("s"))
    return long_forms


def looks_like_abbreviation(text: str) -> bool:
    """Whether the text is one short word that could stand for many things, as "CT" or "copd"."""
    most_letters = 6 if sum(map(str.isupper, text)) > 1 else 4
    is_short = " " not in text and sum(map(str.isalpha, text)) <= most_letters
    return is_short and not is_common_word(text)


def is_short_form(text: str) -> bool:
    """Whether the text `looks_like_abbreviation`, and is no rarer word such as "data"."""
    if not looks_like_abbreviation(text):
        return False
    return not (len(text) > 3 and text[1:].islower() and is_english_word(text.lower()))


def is_acronym_among(name: str, names: Sequence[str]) -> bool:
    """Whether a concept with these names has this one as an acronym, and not as a word.

    Some vocabularies write every name in capitals, or none, so letter case alone cannot tell.
    """
    if names[0].lower().startswith(name.lower()):  # as "LAB" for the laboratory
        return False
    if name.isupper() and not names[0].isupper():
        return not any(other.upper() == name and not other.isupper() for other in names)
    return any(_has_initials(other, name) for other in names)


def stands_for(short: str, long: str) -> bool:
    """Whether a short form could be defined as this long form, and as no less of it."""
    return _can_be_defined(short) and _long_form(short, long) == long


def is_sure_definition(short: str, long: str, document: str) -> bool:
    """Whether the short form follows in brackets, and has the initials of several words.

    That is so in "mitral stenosis (MS)". But "carvedilol (CAD)" and "DM (diet managed)" could be
    mere remarks.
    """
    initials = [word[0] for word in _WORD.findall(long.lower()) if word not in _STOP_WORDS]
    has_initials = len(initials) > 1 and not Counter(initials) - Counter(short.lower())
    return has_initials and _is_bracketed(short, document)


@lru_cache(maxsize=1_024)
def _is_bracketed(short: str, document: str) -> bool:
    return any(f"{bracket}{short}" in document for bracket in "([")


def _can_be_defined(text: str) -> bool:
    capitals = sum(map(str.isupper, text))
    shaped = 2 <= len(text) <= 10 and text.count(" ") <= 1 and text[0].isalnum()
    return shaped and (capitals > 1 or (capitals == 1 and len(text) <= 4))


def _has_initials(long: str, short: str) -> bool:
    """Whether the short form is exactly the long form's initials.

    The test is strict because brackets after a short form mostly hold a remark: "MR (moderate)".
    """
    words = _WORD.findall(long.lower())
    initials = ("".join(w[0] for w in words if w not in skip) for skip in ((), _STOP_WORDS))
    return short.lower() in initials


def _by_initials(short: str, before: str) -> str | None:
    """The last words of `before`, if the short form or its singular is exactly their initials."""
    letters, words = short.removesuffix("s").lower(), before.split()
    last = words[-len(letters) :]
    has_initials = len(last) > 1 and "".join(word[0] for word in last).lower() == letters
    starts_a_term = has_initials and len(last[0]) > 3 and last[0].lower() not in _STOP_WORDS
    return " ".join(last) if starts_a_term else None


def _long_form(short: str, before: str) -> str | None:
    """The shortest suffix of `before` that holds the short form's letters in order.

    The first letter must start a word. Initials come first, since "myeloma" alone holds "MM" too.
    """
    letters = [letter for letter in short.lower() if letter.isalnum()]
    text = " ".join(before.split()[-min(len(letters) + 5, 2 * len(letters) + 1) :])
    if long := _by_initials(short, text):
        return long
    position, matched_words = len(text), set()
    for remaining, letter in reversed(list(enumerate(letters))):
        starts = (i for i in range(position - 1, -1, -1) if text[i].lower() == letter)
        position = next((i for i in starts if remaining or not text[i - 1 : i].isalnum()), -1)
        if position < 0:
            break
        matched_words.add(text.count(" ", 0, position))
    else:
        words = text.split()[min(matched_words) :]
        numbered = enumerate(words, min(matched_words))
        unmatched = [word for n, word in numbered if n not in matched_words and len(word) > 3]
        long = " ".join(words)
        if len(long) > len(short) + 1 and short not in words and len(unmatched) <= 1:
            return long
    # Otherwise accept the initials in another order, as in "myotonic dystrophy (DM)".
    last = list(_WORD.finditer(text))[-len(letters) :]
    if len(letters) > 1 and sorted(word[0][0].lower() for word in last) == sorted(letters):
        return text[last[0].start() :]
    return None


def spell_out(text: str, long_forms: Mapping[str, str]) -> str:
    """Expand the short forms in a text. Matches are whole words, case-sensitive, longest first."""
    words, pieces, copied = list(_WORD.finditer(text)), [], 0
    for index, first in enumerate(words):
        if first.start() < copied:
            continue
        for last in reversed(words[index : index + _MAX_SHORT_FORM_WORDS]):
            end = last.end() + (text[first.start() : last.end() + 1] in long_forms)  # as in "w/"
            short = text[first.start() : end]
            plural = short.endswith("s") and short[:-1].isupper()
            long = long_forms.get(short) or (plural and long_forms.get(short[:-1]))
            if long:
                before, after = text[copied : first.start()], text[end:]
                copied = min(end, len(text))
                if before.rstrip().endswith("(") and after.lstrip().startswith(")") and index:
                    # The mention holds the definition itself.
                    pieces.append(before.rstrip()[:-1].rstrip())
                    copied += after.index(")") + 1
                else:
                    pieces += [before, _drop_repeated_word(long, after)]
                break
    return "".join([*pieces, text[copied:]])


def _drop_repeated_word(long: str, after: str) -> str:
    """Drop the long form's last word if the text repeats it, to avoid "... disease disease"."""
    start, _, last = long.rpartition(" ")
    return start if start and after.lower().split()[:1] == [last.lower()] else long
