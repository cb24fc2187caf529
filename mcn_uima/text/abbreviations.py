"""Abbreviations, as a document defines them or a site lists them.

Definitions are found as Schwartz and Hearst (2003) find them: by the short form's letters.
"""

import re
from collections.abc import Mapping
from functools import lru_cache

from mcn_uima.text import squeeze

# After the short form may come a reference, such as "; MIM 208900", but not a list of others.
_BRACKETED = re.compile(r"[(\[]([^()\[\];,]{2,90})(?:[)\]]|[;,][^()\[\];,0-9]{0,20}[0-9]{3})")
_BOUNDARY = re.compile(r"[.;:]\s|[()\[\]]|\n *(?![ a-z])")
_WORD = re.compile(r"[^\W_]+(?:['\u2019]\w+)?")
_SMALL_WORDS = frozenset({"a", "and", "for", "in", "of", "the", "to", "with"})
_LOOK_BACK = 200
_MOST_PARTS = 5
"""Of a short form, such as the three of "A-T 1"."""


@lru_cache(maxsize=16)
def definitions(document: str) -> dict[str, str]:
    """Each short form's first long form, from "long form (SHORT)" or "SHORT (long form)"."""
    found: dict[str, str] = {}
    for match in _BRACKETED.finditer(document):
        inside, start = squeeze(match[1]), match.start()
        before = squeeze(_BOUNDARY.split(document[max(0, start - _LOOK_BACK) : start])[-1])
        last = before.rpartition(" ")[2]
        if _is_short(inside) and (long := _long_form(inside, before)):
            short = inside
        elif _is_short(last) and _has_initials(inside, last):
            short, long = last, inside
        else:
            continue
        long = spell_out(long, found)
        found.setdefault(short, long)
        if short.endswith("s") and short[:-1].isupper():
            found.setdefault(short[:-1], long.removesuffix("s"))
    return found


def _is_short(text: str) -> bool:
    capitals = sum(map(str.isupper, text))
    shaped = 2 <= len(text) <= 10 and text.count(" ") <= 1 and text[0].isalnum()
    return shaped and (capitals > 1 or (capitals == 1 and len(text) <= 4))


def _has_initials(long: str, short: str) -> bool:
    """Strictly, since what follows a short form is mostly a remark, as in "MR (moderate)"."""
    words = _WORD.findall(long.lower())
    initials = ("".join(w[0] for w in words if w not in skip) for skip in ((), _SMALL_WORDS))
    return short.lower() in initials


def _long_form(short: str, before: str) -> str | None:
    """The shortest end of the text that has the letters in order, the first starting a word."""
    letters = [letter for letter in short.lower() if letter.isalnum()]
    text = " ".join(before.split()[-min(len(letters) + 5, 2 * len(letters) + 1) :])
    at, used = len(text), set()
    for remaining, letter in reversed(list(enumerate(letters))):
        starts = (i for i in range(at - 1, -1, -1) if text[i].lower() == letter)
        at = next((i for i in starts if remaining or not text[i - 1 : i].isalnum()), -1)
        if at < 0:
            break
        used.add(text.count(" ", 0, at))
    else:
        words = text.split()[min(used) :]
        unused = [w for n, w in enumerate(words, min(used)) if n not in used and len(w) > 3]
        long = " ".join(words)
        if len(long) > len(short) + 1 and short not in words and len(unused) <= 1:
            return long
    # Or the initials in another order, as in "myotonic dystrophy (DM)".
    last = list(_WORD.finditer(text))[-len(letters) :]
    if len(letters) > 1 and sorted(word[0][0].lower() for word in last) == sorted(letters):
        return text[last[0].start() :]
    return None


def spell_out(text: str, long_forms: Mapping[str, str]) -> str:
    """Replace whole words, in their own letter case, and the longest short form first."""
    words, pieces, done = list(_WORD.finditer(text)), [], 0
    for index, first in enumerate(words):
        for last in reversed(words[index : index + _MOST_PARTS] if first.start() >= done else []):
            end = last.end() + (text[first.start() : last.end() + 1] in long_forms)  # as in "w/"
            short = text[first.start() : end]
            plural = short.endswith("s") and short[:-1].isupper()
            long = long_forms.get(short) or (plural and long_forms.get(short[:-1]))
            if long:
                before, after = text[done : first.start()], text[end:]
                done = min(end, len(text))
                if before.rstrip().endswith("(") and after.lstrip().startswith(")") and index:
                    # The mention holds the definition itself.
                    pieces.append(before.rstrip()[:-1].rstrip())
                    done += after.index(")") + 1
                else:
                    pieces += [before, _without_echo(long, after)]
                break
    return "".join([*pieces, text[done:]])


def _without_echo(long: str, after: str) -> str:
    """ "CF disease" must not become "cystic fibrosis disease disease"."""
    start, _, last = long.rpartition(" ")
    return start if start and after.lower().split()[:1] == [last.lower()] else long
