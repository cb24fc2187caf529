"""Conflicts: differences between a mention and a name that rule the name's concept out.

A near miss, such as the other side or the other dose, is a wrong fact. No answer is not. The
functions here take the `Phrases` of many pairs of a mention and a name: `text_only` are the
mention's terms that the name lacks, and `name_only` the name's that the mention lacks. They return
a `conflict_code` for each pair. docs/method.md has an example of each kind.
"""

from collections.abc import Sequence
from functools import reduce
from itertools import repeat
from operator import and_, contains, itemgetter

import numpy as np

from mcn_uima.compute.arrays import Indices
from mcn_uima.linking.phrases import Mask, Phrases, Strings, TermPairs, apply_where
from mcn_uima.model.lexicon import Lexicon, Relation
from mcn_uima.text import english
from mcn_uima.text.similar_words import look_alike, negates
from mcn_uima.text.terms import AND, NOT, TO, is_number, stem_of, term_of, terms_of

CONFLICTS = (
    *("side", "negation", "direction", "number", "grade", "unit"),
    *("contrast", "look-alike", "acronym", "coordination", "class", "recurrence"),
)

_GROUP_OF = {
    term_of(word): (kind, group[0])
    for kind, groups in english.CONTRASTS.items()
    for group in groups
    for word in group
}
"""For each term that excludes others: its kind of conflict, and the first word of its group."""
_UPWARD, _DOWNWARD = ({*map(term_of, words)} for words in (english.UPWARD, english.DOWNWARD))
_RECURRENT, _RECURRENCE = term_of("recurrent"), {*map(term_of, english.RECURRENCE)}
_DENIALS = term_of("negative"), term_of("normal")
_LAST_LETTER = itemgetter(-1)
_STATED_CONFLICTS = ("side", "direction", "number", "grade", "unit")
_UNILATERAL, _ONE_SIDE = term_of("unilateral"), {term_of("left"), term_of("right")}


def conflict_code(name: str | None) -> int:
    """A conflict as a number, for arrays. 0 is none."""
    return CONFLICTS.index(name) + 1 if name else 0


def conflict_name(code: int) -> str | None:
    return CONFLICTS[code - 1] if code else None


def where(mask: Mask, name: str) -> Indices:
    """This conflict where the mask is true, and none elsewhere."""
    return mask * np.int64(conflict_code(name))


def first_of(*codes: Indices) -> Indices:
    """For each pair, the conflict from the first array that has one."""
    return reduce(lambda earlier, later: np.where(earlier, earlier, later), codes)


def is_qualifier(term: str) -> bool:
    """Whether the term is a side, a number, a grade, a direction or the like."""
    return bool(_added_kind(term)) or term in _UPWARD or term in _DOWNWARD


def is_sure_conflict(conflict: str | None, text: str, names: Sequence[str]) -> bool:
    """Whether a conflict shows that the concept with these names is wrong, and not just unproven.

    The other kinds are too often mistaken for that. See docs/benchmarks.md.
    """
    if conflict == "acronym":  # "lab" is not an acronym that happens to spell a word
        return not any(
            name.lower().startswith(text.lower()) and len(name) > len(text) for name in names
        )
    if conflict not in _STATED_CONFLICTS:
        return conflict == "class"
    # The text must state another qualifier. If it has none, the producer may have read one nearby.
    in_names = {term for name in names for term in terms_of(name)}
    in_names |= _ONE_SIDE if _UNILATERAL in in_names else set()
    return any(is_qualifier(term) or _direction_of(term) for term in {*terms_of(text)} - in_names)


def adds_recurrence(texts: Strings, preferred_names: Strings) -> Mask:
    """Whether each concept is a recurrent one, and its text tells of a single time.

    Vocabularies list "lung infections" as a name of "recurrent lung infections".
    """
    is_recurrent = map(contains, map(terms_of, preferred_names), repeat(_RECURRENT))
    is_single = map(_RECURRENCE.isdisjoint, map(terms_of, texts))
    return np.fromiter(map(and_, is_recurrent, is_single), np.bool_)


def contradiction(text_only: Phrases, name_only: Phrases) -> Indices:
    """The name states the opposite of something in the mention."""
    in_group = (each[each.map(_GROUP_OF.__contains__)] for each in (name_only, text_only))
    pairs = TermPairs.of(*in_group)
    return first_of(
        pairs.left.first(pairs.left.map(_group_kind, int) * pairs.agree_in(_GROUP_OF.get)),
        where(_direction(text_only) * _direction(name_only) < 0, "direction"),
        where(_denies(text_only, name_only) | _denies(name_only, text_only), "negation"),
    )


def by_english(text: Phrases, name: Phrases, text_only: Phrases, name_only: Phrases) -> Indices:
    """A conflict that general English shows, whatever the vocabulary."""
    adds_terms = text_only.sizes > 0
    has_conjunction, name_has_conjunction = (each.any(each.is_among(AND)) for each in (text, name))
    is_denial = text.is_among(*_DENIALS) & (text.is_first | text.is_last)
    return first_of(
        contradiction(text_only, name_only),
        _addition(name_only, adds_terms),
        where(_lists_numbers(text) & ~_lists_numbers(name), "coordination"),
        _other_roles(text, name, ~adds_terms & (name_only.sizes == 0)),
        where(adds_terms & has_conjunction & ~name_has_conjunction, "coordination"),
        # "HIV negative" is not HIV.
        where(text.any(is_denial & (text.count_in(text_only) > 0)), "negation"),
    )


def by_swap(name: Phrases, text_only: Phrases, name_only: Phrases, lexicon: Lexicon) -> Indices:
    """The mention lacks just one term of the name, and has a conflicting term in its place."""
    pairs = TermPairs.of(text_only, name_only[name_only.sizes[name_only.owners] == 1])
    text, other, owners = pairs.left, pairs.right, pairs.left.owners
    may_look_alike = pairs.agree_in(_first_letter) | pairs.agree_in(_stem_ending)
    shared = name.sizes[owners] - 1
    are_common = text.map(lexicon.is_common) & other.map(lexicon.is_common)
    # With several terms in common, the cosine is high whatever the exchanged terms mean.
    is_unrelated = (text_only.sizes[owners] == 1) & ((shared > 1) | ((shared == 1) & are_common))
    return text.first(
        first_of(
            where(contrast(pairs, lexicon), "contrast"),
            where(pairs.test(may_look_alike, look_alike), "look-alike"),
            where(is_unrelated, "contrast"),
        )
    )


def contrast(pairs: TermPairs, lexicon: Lexicon) -> Mask:
    """Whether the vocabulary shows that exchanging the two terms changes the concept."""
    are_negated = pairs.left.map(_is_negated) & pairs.right.map(_is_negated)
    left, right = (
        np.where(are_negated, each.map(_affirmed, object), each.terms) for each in pairs[:2]
    )
    return np.equal(lexicon.relations(left, right), Relation.CONTRAST)


def _addition(name_only: Phrases, adds_terms: Mask) -> Indices:
    """A qualifier that the name states, and the mention leaves open or states otherwise."""
    kinds = name_only.map(_added_kind, int)
    always = (kinds == conflict_code("number")) | (kinds == conflict_code("side"))
    never = (kinds == conflict_code("unit")) | (kinds == conflict_code("contrast"))
    # Where the mention has words of its own, those may say the same: "upper limb" is "arm".
    return name_only.first(kinds * (always | ~(never | adds_terms[name_only.owners])))


def _other_roles(text: Phrases, name: Phrases, have_same_terms: Mask) -> Indices:
    """The same terms in other roles: two doses exchanged, or "left to right" turned round."""
    has_roles = text.any(text.map(is_qualifier) | text.is_among(TO))

    def compare(pair: int) -> int:
        return conflict_code(_exchanged_role(text.terms_of(pair), name.terms_of(pair)))

    codes: Indices = apply_where(
        have_same_terms & has_roles, compare, np.arange(text.count), dtype=int
    )
    return codes


def _exchanged_role(text_terms: Sequence[str], name_terms: Sequence[str]) -> str | None:
    if text_terms == name_terms or sorted(text_terms) != sorted(name_terms):
        return None
    moved = [term for term, other in zip(text_terms, name_terms, strict=True) if term != other]
    if all(map(is_number, moved)):
        return "number"
    if all(_group_kind(term) == conflict_code("side") for term in moved):
        return "side"
    if TO in text_terms[1:-1]:
        text_at, name_at = text_terms.index(TO), name_terms.index(TO)
        targets, name_targets = set(text_terms[text_at + 1 :]), set(name_terms[name_at + 1 :])
        if targets & set(name_terms[:name_at]) and name_targets & set(text_terms[:text_at]):
            return "direction"
    return None


def _lists_numbers(phrases: Phrases) -> Mask:
    """As "stage 3-4" and "types 1 and 2" do."""
    joined = phrases[~phrases.is_among(AND, TO)]
    numbers = joined.map(is_number)
    return joined.any(numbers & np.roll(numbers, 1) & ~joined.is_first)


def _denies(phrases: Phrases, others: Phrases) -> Mask:
    """Whether one text negates what the other states. "No appetite" is a "loss of appetite"."""
    pairs = TermPairs.of(phrases[phrases.map(_may_negate)], others)
    may_negate = pairs.left.map(_is_negated) | pairs.agree_in(_LAST_LETTER)
    is_denied = np.zeros(len(others.ids), np.bool_)
    is_denied[pairs.right_indices[pairs.test(may_negate, negates)]] = True
    return others.any(is_denied) & (_direction(others[~is_denied]) >= 0)


def _direction(phrases: Phrases) -> Indices:
    """1 for more of something, -1 for less, and 0 for neither or both."""
    directions = phrases.map(_direction_of, int)
    return phrases.any(directions > 0).astype(np.int64) - phrases.any(directions < 0)


def _direction_of(term: str) -> int:
    is_upward = term in _UPWARD or term.startswith("hyper")
    return is_upward - (term in _DOWNWARD or term.startswith("hypo"))


def _added_kind(term: str) -> int:
    """The conflict of a name that has this term, with a mention that lacks it."""
    if is_number(term) or (len(term) == 1 and term.isascii() and term.isalpha()):
        return conflict_code("number")  # or a letter, as in "hepatitis B"
    return _group_kind(term) or conflict_code("negation" if _is_negated(term) else None)


def _group_kind(term: str) -> int:
    return conflict_code(_GROUP_OF[term][0]) if term in _GROUP_OF else 0


def _is_negated(term: str) -> bool:
    return term.startswith(NOT)


def _may_negate(term: str) -> bool:
    return term.startswith((NOT, *english.NEGATING_PREFIXES))


def _affirmed(term: str) -> str:
    return term.removeprefix(NOT)


def _first_letter(term: str) -> str:
    return _affirmed(term)[:1]


def _stem_ending(term: str) -> str:
    return stem_of(_affirmed(term))[-4:]
