"""Nested mentions: pieces of a longer mention, such as "diabetes" in "diabetes insipidus"."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from mcn_uima.text.terms import terms_of
from mcn_uima.uima.document import MentionAnnotation
from mcn_uima.uima.semantic_types import is_body_part, takes_a_site


class _Phrase(NamedTuple):
    """A mention, and where it stands."""

    view: str
    begin: int
    end: int
    mention_class: str | None
    text: str

    def has_as_piece(self, other: "_Phrase") -> bool:
        """Whether it holds the other and says more, as "risk of" does not say more than "risk".

        A body part inside a finding or a procedure is no piece, since cTAKES's relations use it.
        """
        if not (self.begin <= other.begin and other.end <= self.end):
            return False
        is_site = takes_a_site(self.mention_class) and is_body_part(other.mention_class)
        return not is_site and terms_of(self.text) != terms_of(other.text)


def find_pieces(
    mentions: Sequence[MentionAnnotation], has_concept: Callable[[int], bool]
) -> list[int]:
    """The indices of the mentions that are pieces of a longer one that ends up with a concept."""
    phrases = [
        (_Phrase(each.view or "", m.begin, m.end, m.mention_class, m.text), index)
        for index, each in enumerate(mentions)
        if not each.fault and (m := each.mention).begin is not None and m.end
    ]
    phrases.sort(key=lambda pair: (pair[0].view, pair[0].begin, -pair[0].end))
    pieces, around = [], set[_Phrase]()
    for phrase, index in phrases:  # each comes after all that hold it
        around = {each for each in around if each.view == phrase.view and each.end > phrase.begin}
        if any(each.has_as_piece(phrase) for each in around):
            pieces.append(index)
        elif has_concept(index):
            around.add(phrase)
    return pieces
