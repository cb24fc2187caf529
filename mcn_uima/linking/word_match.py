"""Comparing a mention with a name, word by word.

An encoder rates "left femur" and "right femur" as nearly the same. This module finds the terms that
only one of the two texts has, and tells whether they conflict. docs/method.md lists the rules.
"""

import re
from collections.abc import Sequence
from os.path import commonprefix
from typing import NamedTuple

from mcn_uima.model.lexicon import NOTHING, Lexicon, Relation
from mcn_uima.text import english
from mcn_uima.text.spelling import consonants
from mcn_uima.text.terms import AND, NOT, is_number, stem_of, term_of, terms_of

CONFLICTS = (
    *("side", "negation", "direction", "number", "grade", "unit"),
    *("contrast", "look-alike", "acronym", "coordination"),
)

_GROUP_OF = {
    term_of(word): (kind, group[0])
    for kind, groups in english.CONTRASTS.items()
    for group in groups
    for word in group
}
_UPWARD, _DOWNWARD = ({*map(term_of, words)} for words in (english.UPWARD, english.DOWNWARD))
_DENIALS = (term_of("negative"), term_of("normal"))
_SOUNDS = {"tion": "sion", "ph": "f", "k": "c", "z": "s", "y": "i"}
_SOUND_ALIKE = re.compile("|".join(_SOUNDS))
_VOWELS = re.compile("[aeiouy]")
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
    text_terms = _join_compounds(terms_of(text), terms_of(name))
    name_terms = _join_compounds(terms_of(name), text_terms)
    text_only = [term for term in text_terms if term not in name_terms and term not in (AND, "to")]
    name_only = [term for term in name_terms if term not in text_terms and term not in (AND, "to")]
    is_equivalent = bool(text_terms and name_terms)
    for term in list(text_only):
        for other in name_only:
            if _qualifier_conflict([term], [other]):
                continue  # even if a broad concept has both among its names
            is_same = _is_same_word(term, other, lexicon, in_context=len(name_terms) > 1)
            if is_same or _is_related(term, other, lexicon):
                is_equivalent &= is_same
                text_only.remove(term)
                name_only.remove(other)
                break

    conflict = _qualifier_conflict(text_only, name_only) or _order_conflict(text_terms, name_terms)
    if not conflict and AND in text_terms and AND not in name_terms and text_only:
        conflict = "coordination"
    if not conflict and any(
        term in text_only for term in _DENIALS if term in (*text_terms[:1], *text_terms[-1:])
    ):
        conflict = "negation"  # "HIV negative"
    text_only, name_only = (
        [term for term in terms if not _is_optional(term, lexicon)]
        for terms in (text_only, name_only)
    )
    if not conflict and len(name_only) == 1:
        conflict = _swap_conflict(text_only, name_only[0], lexicon)
    return WordMatch(
        _share_matched(text_terms, text_only, lexicon),
        _share_matched(name_terms, name_only, lexicon),
        is_equivalent and not (text_only or name_only or conflict),
        conflict,
    )


def _join_compounds(terms: Sequence[str], others: Sequence[str]) -> Sequence[str]:
    """Make one term of "auto immune", if the other text has "autoimmune"."""
    joined = list(terms[:1])
    for term in terms[1:]:
        if joined[-1] + term in others and not is_number(joined[-1]):
            joined[-1] += term
        else:
            joined.append(term)
    return joined


def _share_matched(terms: Sequence[str], unmatched: Sequence[str], lexicon: Lexicon) -> float:
    def weight(term: str) -> float:
        """A side, a grade or a number is common, but counts as much as the rarest term."""
        return lexicon.weight(NOTHING if term in _GROUP_OF or is_number(term) else term)

    total = sum(map(weight, terms))
    return 1 - sum(map(weight, unmatched)) / total if total else 0


def _is_same_word(term: str, other: str, lexicon: Lexicon, *, in_context: bool) -> bool:
    """Whether the vocabulary uses the two alike, or the mention's is a typo of the name's."""
    if lexicon.knows(term) is False and _could_be_typo(term, other):
        return True
    # "Lung cancer" is "lung carcinoma", but "cancer" alone is not "carcinoma".
    return in_context and lexicon.relation(term, other) == Relation.EQUIVALENT


def _could_be_typo(term: str, other: str) -> bool:
    """Letters that are exchanged, doubled or dropped. Another letter mostly makes another word."""
    if term[0] != other[0] or len(other) < _SHORTEST_TYPO or not other.isalpha():
        return False
    term, other = (
        _SOUND_ALIKE.sub(lambda match: _SOUNDS[match[0]], word) for word in (term, other)
    )
    if len(term) == len(other):
        return sorted(term) == sorted(other) or (len(term) > 8 and _same_consonants(term, other))
    shorter, longer = sorted((term, other), key=len)
    at = len(commonprefix([term, other]))
    one_more = len(shorter) > 5 and 1 < at < len(shorter) and longer[at + 1 :] == shorter[at:]
    return one_more or (len(longer) - len(shorter) == 1 and _same_consonants(term, other))


def _is_optional(term: str, lexicon: Lexicon) -> bool:
    """Whether names mean the same without this term, as "diabetes mellitus" without "mellitus"."""
    is_qualifier = term in _GROUP_OF or term.startswith(NOT) or len(term) == 1 or _direction([term])
    return not is_qualifier and lexicon.relation(term, NOTHING) == Relation.EQUIVALENT


def _is_related(term: str, other: str, lexicon: Lexicon) -> bool:
    """Whether the two are forms of one word, such as "femur" and "femoral"."""
    if lexicon.knows(term) is None and _could_be_typo(term, other):
        return True
    if relation := lexicon.relation(term, other):
        return relation != Relation.CONTRAST
    if term[:3] != other[:3] or is_number(term):
        return False
    stem, other_stem = stem_of(term), stem_of(other)
    same_suffix = term[len(stem) :] == other[len(other_stem) :]
    same_consonants = _VOWELS.sub("", stem) == _VOWELS.sub("", other_stem)
    return stem == other_stem or (same_consonants and not same_suffix)


def _same_consonants(first: str, second: str) -> bool:
    return consonants(first) == consonants(second)


def _qualifier_conflict(text_only: Sequence[str], name_only: Sequence[str]) -> str | None:
    """A conflict in one of the things that general English marks: side, number and so on."""
    text_groups = {_GROUP_OF[term] for term in text_only if term in _GROUP_OF}
    for term in name_only:
        if is_number(term) or (len(term) == 1 and term.isalpha()):
            return "number"
        if group := _GROUP_OF.get(term):
            # A name may not contradict the mention, nor state what the mention leaves open.
            if group in text_groups or group[0] == "side" or (group[0] != "unit" and not text_only):
                return group[0]
        elif term.startswith(NOT) and not text_only:
            return "negation"
    text_direction, name_direction = _direction(text_only), _direction(name_only)
    if text_direction * name_direction < 0:
        return "direction"
    for term in text_only:
        for other in name_only:
            # "No appetite" is a "loss of appetite", not its opposite.
            if _negates(term, other) and name_direction >= 0:
                return "negation"
            if _negates(other, term) and text_direction >= 0:
                return "negation"
    return None


def _direction(terms: Sequence[str]) -> int:
    """1 for more of something, -1 for less, and 0 for neither or both."""
    upward = any(term in _UPWARD or term.startswith("hyper") for term in terms)
    return upward - any(term in _DOWNWARD or term.startswith("hypo") for term in terms)


def _negates(term: str, other: str) -> bool:
    if term.startswith(NOT):
        return stem_of(term.removeprefix(NOT)) == stem_of(other)
    return term.endswith(other) and term.removesuffix(other) in english.NEGATING_PREFIXES


def _order_conflict(text_terms: Sequence[str], name_terms: Sequence[str]) -> str | None:
    """The same terms in other roles: "left to right", or two doses exchanged."""
    if text_terms == name_terms or sorted(text_terms) != sorted(name_terms):
        return None
    if all(
        a == b or is_number(a) == is_number(b) is True
        for a, b in zip(text_terms, name_terms, strict=True)
    ):
        return "number"
    if "to" in text_terms[1:-1] and "to" in name_terms[1:-1]:
        text_at, name_at = text_terms.index("to"), name_terms.index("to")
        if (
            text_terms[text_at + 1] in name_terms[:name_at]
            and text_terms[text_at - 1] in name_terms[name_at:]
        ):
            return "direction"
    return None


def _swap_conflict(text_only: Sequence[str], other: str, lexicon: Lexicon) -> str | None:
    """A conflict with the one term of the name that the mention lacks."""
    for term in text_only:
        if lexicon.relation(term, other) == Relation.CONTRAST:
            return "contrast"
        stem, other_stem = stem_of(term), stem_of(other)
        if stem.endswith(other_stem):
            continue  # the name is more general, as "carcinoma" is than "adenocarcinoma"
        same_start = len(commonprefix([stem, other_stem]))
        same_end = len(commonprefix([term[::-1], other[::-1]]))
        if (
            same_start >= 3
            or len(commonprefix([stem[::-1], other_stem[::-1]])) >= 4
            or (same_start and same_end >= 3)
        ):
            return "look-alike"
    return None
