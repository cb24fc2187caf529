"""Vetoes: differences between a mention and a name that rule the name's concept out.

An encoder rates "left femur" and "right femur" as nearly the same, and a learnt score alone would
link them. The words are in the tables of mcn_uima/text/languages. `text_only` are the mention's
terms that the name lacks, and `name_only` the name's that the mention lacks.
"""

from collections.abc import Sequence
from functools import lru_cache
from itertools import permutations, product
from typing import NamedTuple

from mcn_uima.text import language
from mcn_uima.text.terms import NOT, TO, is_denial, is_number, stem_of, term_of, terms_of

Terms = Sequence[str]

KINDS = ("side", "negation", "direction", "number", "unit", "grade", "contrast")

_KIND_OF = {term_of(word): kind for kind, group in reversed(language.OPPOSITES) for word in group}
_OPPOSITES = {
    (term_of(word), term_of(other)): kind
    for kind, group in language.OPPOSITES
    for word, other in permutations(group, 2)
}
_OPPOSITE_PREFIXES = [p for group in language.OPPOSITE_PREFIXES for p in permutations(group, 2)]
_UPWARD, _DOWNWARD = ({*map(term_of, words)} for words in (language.UPWARD, language.DOWNWARD))
_NEGATING = (NOT, *language.NEGATING_PREFIXES)
_EXCLUSIONS = {*map(term_of, language.EXCLUSIONS)}


class Veto(NamedTuple):
    """Why a candidate cannot be the answer."""

    kind: str
    is_sure: bool = True
    """Whether it shows that the concept is wrong, and not only that it is unproven."""


_NEGATION = Veto("negation", is_sure=False)  # "unable to stand" is a difficulty in standing


def veto(text: str, name: str, text_only: Terms, name_only: Terms) -> Veto | None:
    """The veto of a name that contradicts the mention, or states a qualifier that it does not."""
    terms, name_terms = terms_of(text), terms_of(name)
    if not (text_only or name_only):
        return _other_roles(terms, name_terms)
    return (
        contradiction(text_only, name_only)
        or _denial(text, name, text_only, name_only)
        or _addition(terms, text_only, name_only)
    )


def contradiction(text_only: Terms, name_only: Terms) -> Veto | None:
    """The veto of a name that states the opposite of something in the mention."""
    if not (text_only and name_only):
        return None
    for term, other in product(text_only, name_only):
        if kind := _opposition(term, other):
            return Veto(kind, is_sure=kind not in ("negation", "contrast"))
    if _direction(text_only) * _direction(name_only) < 0:
        return Veto("direction")
    if _negates(text_only, name_only) or _negates(name_only, text_only):
        return _NEGATION
    return None


@lru_cache(maxsize=65_536)
def qualifier_kind(term: str) -> str | None:
    """Whether the term is a side, a grade, a number or the like. So is the B of hepatitis B."""
    if is_number(term) or (len(term) == 1 and term.isascii() and term.isalpha()):
        return "number"
    return "negation" if term.startswith(NOT) else _KIND_OF.get(term)


@lru_cache(maxsize=65_536)
def _opposition(term: str, other: str) -> str | None:
    if term.startswith(NOT) and other.startswith(NOT) and NOT not in (term, other):
        return _opposition(term.removeprefix(NOT), other.removeprefix(NOT))
    if qualifier_kind(term) == qualifier_kind(other) == "number":
        return "number" if is_number(term) == is_number(other) else None
    if term[-3:] == other[-3:] and any(
        term.startswith(prefix) and other == opposite + term[len(prefix) :]
        for prefix, opposite in _OPPOSITE_PREFIXES
    ):
        return "direction"
    return _OPPOSITES.get((term, other))


def _direction(terms: Terms) -> int:
    """The direction of some terms: 1 for more of something, -1 for less, 0 for neither or both."""
    return sum(set(map(_direction_of, terms)))


@lru_cache(maxsize=65_536)
def _direction_of(term: str) -> int:
    is_upward = term in _UPWARD or term.startswith(tuple(language.UPWARD_PREFIXES))
    return is_upward - (term in _DOWNWARD or term.startswith(tuple(language.DOWNWARD_PREFIXES)))


def _negates(terms: Terms, others: Terms) -> bool:
    """Whether one text negates what the other states. "No appetite" is a "loss of appetite"."""
    negating = [term for term in terms if term.startswith(_NEGATING)]
    denied = {other for term in negating for other in others if _is_negation_of(term, other)}
    return bool(denied) and _direction([each for each in others if each not in denied]) >= 0


def _is_negation_of(term: str, other: str) -> bool:
    if term.startswith(NOT):
        return stem_of(term.removeprefix(NOT)) == stem_of(other)
    prefix, stem, ending = term.partition(stem_of(other))
    is_same_word = stem + ending == other or stem_of(stem + ending) == stem
    return bool(stem) and is_same_word and prefix in language.NEGATING_PREFIXES


def _denial(text: str, name: str, text_only: Terms, name_only: Terms) -> Veto | None:
    """The veto if one text denies what the other names in other words: "no pyrexia", "fever"."""
    terms = terms_of(text)
    is_excluded = _EXCLUSIONS.intersection(terms[:1] + terms[-1:], text_only)
    if is_excluded and not any(term in _EXCLUSIONS or _tells_of_a_lack(term) for term in name_only):
        return _NEGATION
    for denial, others in ((text, name_only), (name, text_only)):
        if others and is_denial(denial) and not any(map(_tells_of_a_lack, others)):
            shared = set(terms) & set(terms_of(name))
            if not any(term.startswith(NOT) for term in shared):
                return _NEGATION
    return None


def _tells_of_a_lack(term: str) -> bool:
    return term.startswith(NOT) or _direction_of(term) < 0


def _addition(terms: Terms, text_only: Terms, name_only: Terms) -> Veto | None:
    """The veto of a name that is narrower by a qualifier.

    Words of the mention's own may say the same, as "arm" does for "upper limb", but never a side.
    """
    kinds = [kind for kind in map(qualifier_kind, name_only) if kind not in ("unit", "contrast")]
    if "side" in kinds:
        return Veto("side", is_sure=False)
    if any(map(is_number, terms)):  # it states its own number, and no other contradicts that
        kinds = [kind for kind in kinds if kind != "number"]
    kind = None if text_only else next(filter(None, kinds), None)
    return Veto(kind, is_sure=False) if kind else None


def _other_roles(terms: Terms, name_terms: Terms) -> Veto | None:
    """The veto of the same terms in other roles: doses exchanged, or "left to right" reversed."""
    if terms == name_terms or sorted(terms) != sorted(name_terms):
        return None
    moved = {qualifier_kind(a) for a, b in zip(terms, name_terms, strict=True) if a != b}
    if kind := next((kind for kind in ("number", "side") if moved == {kind}), None):
        return Veto(kind, is_sure=False)
    if TO in terms[1:-1]:
        at, name_at = terms.index(TO), name_terms.index(TO)
        targets, name_targets = set(terms[at + 1 :]), set(name_terms[name_at + 1 :])
        if targets & set(name_terms[:name_at]) and name_targets & set(terms[:at]):
            return Veto("direction", is_sure=False)
    return None
