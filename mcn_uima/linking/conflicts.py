"""Conflicts: differences between a mention and a name that rule the name's concept out.

A near miss, such as the other side or the other dose, is a wrong fact. No answer is not. The
functions here take terms: `text_only` are the mention's that the name lacks, and `name_only` the
name's that the mention lacks. docs/method.md has an example of each kind.
"""

from collections.abc import Sequence
from functools import lru_cache
from itertools import pairwise

from mcn_uima.model.lexicon import Lexicon, Relation
from mcn_uima.text import english
from mcn_uima.text.spelling import common_prefix_length
from mcn_uima.text.terms import AND, NOT, TO, is_number, stem_of, term_of, terms_of

CONFLICTS = (
    *("side", "negation", "direction", "number", "grade", "unit"),
    *("contrast", "look-alike", "acronym", "coordination", "class", "recurrence"),
)

Terms = Sequence[str]

_CACHED_TERMS = 65_536
_GROUP_OF = {
    term_of(word): (kind, group[0])
    for kind, groups in english.CONTRASTS.items()
    for group in groups
    for word in group
}
"""For each term that excludes others: its kind of conflict, and the first word of its group."""
_UPWARD, _DOWNWARD = ({*map(term_of, words)} for words in (english.UPWARD, english.DOWNWARD))
_RECURRENT, _RECURRENCE = term_of("recurrent"), {*map(term_of, english.RECURRENCE)}
_DENIALS = {term_of("negative"), term_of("normal")}


def conflict_code(name: str | None) -> int:
    """A conflict as a number, for arrays. 0 is none."""
    return CONFLICTS.index(name) + 1 if name else 0


def conflict_name(code: int) -> str | None:
    return CONFLICTS[code - 1] if code else None


@lru_cache(_CACHED_TERMS)
def is_qualifier(term: str) -> bool:
    """Whether the term is a side, a number, a grade, a direction or the like."""
    return (
        term in _GROUP_OF
        or _is_numbering(term)
        or term in _UPWARD
        or term in _DOWNWARD
        or term.startswith(NOT)
    )


def adds_recurrence(text: str, preferred_name: str) -> bool:
    """Whether the concept is a recurrent one, and the text tells of a single time.

    Vocabularies list "lung infections" as a name of "recurrent lung infections".
    """
    return _RECURRENT in terms_of(preferred_name) and _RECURRENCE.isdisjoint(terms_of(text))


def contradiction(text_only: Terms, name_only: Terms) -> str | None:
    """The kind of conflict, if the name states the opposite of something in the mention."""
    if not (text_only and name_only):
        return None
    text_groups = {_GROUP_OF.get(term) for term in text_only}
    for term in name_only:
        if (group := _GROUP_OF.get(term)) and group in text_groups:
            return group[0]
    if _direction(text_only) * _direction(name_only) < 0:
        return "direction"
    if _denies(text_only, name_only) or _denies(name_only, text_only):
        return "negation"
    return None


def by_english(
    text_terms: Terms, name_terms: Terms, text_only: Terms, name_only: Terms
) -> str | None:
    """A conflict that general English shows, whatever the vocabulary."""
    if conflict := contradiction(text_only, name_only) or _addition(text_only, name_only):
        return conflict
    if _lists_numbers(text_terms) and not _lists_numbers(name_terms):
        return "coordination"  # "stage 3-4", "types 1 and 2"
    if not text_only:
        return _other_roles(text_terms, name_terms)
    if AND in text_terms and AND not in name_terms:
        return "coordination"
    if _DENIALS.intersection(text_only, (text_terms[0], text_terms[-1])):
        return "negation"  # "HIV negative" is not HIV
    return None


def by_swap(text_only: Terms, other: str, lexicon: Lexicon, *, shared: int) -> str | None:
    """A conflict with `other`, the one term of the name that the mention lacks.

    `shared` is the number of the name's other terms, which the mention has too.
    """
    for term in text_only:
        if contrast(term, other, lexicon):
            return "contrast"
        if _look_alike(term.removeprefix(NOT), other.removeprefix(NOT)):
            return "look-alike"
    if len(text_only) != 1 or not shared:
        return None
    # With several terms in common, the cosine is high whatever the exchanged terms mean.
    return "contrast" if shared > 1 or lexicon.would_relate(text_only[0], other) else None


def contrast(term: str, other: str, lexicon: Lexicon) -> bool:
    """Whether the vocabulary shows that exchanging the two terms changes the concept."""
    if term.startswith(NOT) and other.startswith(NOT):
        term, other = term.removeprefix(NOT), other.removeprefix(NOT)
    return lexicon.relation(term, other) == Relation.CONTRAST


def _addition(text_only: Terms, name_only: Terms) -> str | None:
    """A qualifier that the name states, and the mention leaves open or states otherwise."""
    for term in name_only:
        if _is_numbering(term):
            return "number"
        if term in _GROUP_OF:
            kind, _ = _GROUP_OF[term]
        elif term.startswith(NOT):
            kind = "negation"
        else:
            continue
        # Where the mention has words of its own, those may say the same: "upper limb" is "arm".
        if kind == "side" or (kind not in ("unit", "contrast") and not text_only):
            return kind
    return None


def _other_roles(text_terms: Terms, name_terms: Terms) -> str | None:
    """The same terms in other roles: two doses exchanged, or "left to right" turned round."""
    if text_terms == name_terms or sorted(text_terms) != sorted(name_terms):
        return None
    moved = [term for term, other in zip(text_terms, name_terms, strict=True) if term != other]
    if all(map(is_number, moved)):
        return "number"
    if all(_GROUP_OF.get(term, ("",))[0] == "side" for term in moved):
        return "side"
    if TO in text_terms[1:-1]:
        text_at, name_at = text_terms.index(TO), name_terms.index(TO)
        targets, name_targets = set(text_terms[text_at + 1 :]), set(name_terms[name_at + 1 :])
        if targets & set(name_terms[:name_at]) and name_targets & set(text_terms[:text_at]):
            return "direction"
    return None


def _lists_numbers(terms: Terms) -> bool:
    joined = [term for term in terms if term not in (AND, TO)]
    return any(is_number(first) and is_number(second) for first, second in pairwise(joined))


@lru_cache(_CACHED_TERMS)
def _is_numbering(term: str) -> bool:
    """A number, or a letter as in "hepatitis B"."""
    return is_number(term) or (len(term) == 1 and term.isascii() and term.isalpha())


def _direction(terms: Terms) -> int:
    """1 for more of something, -1 for less, and 0 for neither or both."""
    directions = set(map(_direction_of, terms))
    return (1 in directions) - (-1 in directions)


@lru_cache(_CACHED_TERMS)
def _direction_of(term: str) -> int:
    is_upward = term in _UPWARD or term.startswith("hyper")
    return is_upward - (term in _DOWNWARD or term.startswith("hypo"))


def _denies(terms: Terms, others: Terms) -> bool:
    """Whether one text negates what the other states. "No appetite" is a "loss of appetite"."""
    denied = [other for other in others if any(_negates(term, other) for term in terms)]
    return bool(denied) and _direction([other for other in others if other not in denied]) >= 0


def _negates(term: str, other: str) -> bool:
    if term.startswith(NOT):
        return stem_of(term.removeprefix(NOT)) == stem_of(other)
    return term.endswith(other) and term.removesuffix(other) in english.NEGATING_PREFIXES


def _look_alike(term: str, other: str) -> bool:
    """Two different words that share a start or an end, which an encoder confuses."""
    stem, other_stem = stem_of(term), stem_of(other)
    if stem.endswith(other_stem):
        return False  # the name is more general, as "carcinoma" is than "adenocarcinoma"
    start = common_prefix_length(term, other)
    end, stem_end = (
        common_prefix_length(a[::-1], b[::-1]) for a, b in ((term, other), (stem, other_stem))
    )
    one_letter_apart = start > 0 and start + end + 1 == len(term) == len(other)
    return start >= 3 or stem_end >= 4 or (start > 0 and end >= 3) or one_letter_apart


_QUALIFIERS = frozenset(
    term_of(word)
    for kind in ("side", "grade", "contrast")
    for group in (*english.CONTRASTS[kind], ["recurrent"])
    for word in group
)


def is_narrower(text: str, names: Sequence[str]) -> bool:
    """Whether a concept that has the text as a synonym also has it with a qualifier.

    Cancer has the names "tumor" and "malignant tumor". It says more than the text "tumor" does.
    """
    terms = set(terms_of(text))
    preferred, *synonyms = (set(terms_of(name)) for name in names)
    return preferred != terms and any(
        terms < name and name - terms <= _QUALIFIERS for name in (preferred, *synonyms)
    )
