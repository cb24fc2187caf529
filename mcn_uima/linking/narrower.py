"""Tells whether a concept that has a text among its synonyms means something narrower than it."""

from collections.abc import Sequence

from mcn_uima.text import english
from mcn_uima.text.terms import term_of, terms_of

_QUALIFIERS = frozenset(
    term_of(word)
    for kind in ("side", "grade", "contrast")
    for group in (*english.CONTRASTS[kind], ["recurrent"])
    for word in group
)
_FEWEST_NAMES, _LEAST_SHARE = 2, 0.25
"""Of a concept's names, how many must have a qualifier for it to be a part of the meaning."""


def is_narrower(text: str, names: Sequence[str]) -> bool:
    """Whether the concept also has the text with a qualifier that is a part of its meaning.

    Cancer has the names "tumor" and "malignant tumor", and "malignant" is in many of its others.
    A qualifier in few names marks a subtype, as in glioblastoma's "primary glioblastoma".
    """
    terms, preferred = frozenset(terms_of(text)), frozenset(terms_of(names[0]))
    distinct = {frozenset(terms_of(name)) for name in names}
    enough = max(_FEWEST_NAMES, _LEAST_SHARE * len(distinct))
    additions = (name - terms for name in distinct if terms < name and name - terms <= _QUALIFIERS)
    return preferred != terms and any(
        added <= preferred or sum(added <= name for name in distinct) >= enough
        for added in additions
    )
