"""Mentions that overlap: rivals, which cover the same span, and pieces of a longer mention.

A dictionary marks a span once for each class of its concepts, as "CVA" is both a disorder and a
body part. Such rivals are linked as one mention, and each keeps the winners that are its own.
A piece, as "diabetes" is in "diabetes insipidus", loses its concepts.
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Hashable, Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple

from mcn_uima.linking.false_hits import OTHER_SENSE
from mcn_uima.pipeline.policy import Outcome, by_ids
from mcn_uima.records import Concept, Link
from mcn_uima.text.terms import terms_of
from mcn_uima.uima.ctakes import UNTYPED_CLASS, is_body_part, likely_tuis, takes_a_site
from mcn_uima.uima.document import MentionAnnotation


def sharing_a_span(mentions: Sequence[MentionAnnotation], among: Iterable[int]) -> list[list[int]]:
    """The groups of these indices whose mentions cover the same span. Each has two or more."""
    by_span: dict[Hashable, list[int]] = defaultdict(list)
    for index in among:
        annotation = mentions[index]
        by_span[annotation.view, annotation.mention.begin, annotation.mention.end].append(index)
    return [group for group in by_span.values() if len(group) > 1]


def find_rivals(mentions: Sequence[MentionAnnotation]) -> list[list[int]]:
    """The groups of mentions that compete for one span, as their indices."""
    return sharing_a_span(mentions, (i for i, each in enumerate(mentions) if _competes(each)))


def _competes(annotation: MentionAnnotation) -> bool:
    """Whether its class is a clinical one, or is cTAKES's for concepts without a semantic type.

    The concepts of any other class would lose merely for not suiting the clinical classes.
    """
    name = annotation.mention.mention_class
    has_known_class = bool(likely_tuis(name)) or name == UNTYPED_CLASS
    return bool(annotation.classes) and has_known_class and not annotation.fault


def share_out(
    mentions: Sequence[MentionAnnotation],
    answers: Sequence[Link | Outcome],
    groups: Iterable[list[int]],
) -> list[Link | Outcome]:
    """The answers, with each group's common link shared out. A site's choice beats its rivals."""
    shared = list(answers)
    for group in groups:
        links = {index: link for index in group if isinstance(link := answers[index], Link)}
        chosen = {link.concept for link in links.values() if link.overridden and link.concept}
        competing = [index for index, link in links.items() if not link.overridden]
        for index in competing:
            shared[index] = _share_of(
                links[index], mentions[index], [mentions[each] for each in competing], chosen
            )
    return shared


def _share_of(
    link: Link,
    annotation: MentionAnnotation,
    rivals: Sequence[MentionAnnotation],
    chosen: Collection[Concept],
) -> Link:
    """What one of the rivals gets of their common link."""
    if link.concept is None:
        return link
    winners = (link.concept, *link.tied)
    if chosen:
        own = [each for each in winners if each in chosen and _holds(annotation, each)]
    else:
        own = [each for each in winners if annotation in _owners(each, rivals)]
    if not own:
        return replace(link, concept=None, tied=(), conflict=OTHER_SENSE)
    candidates = sorted(link.candidates, key=lambda each: each.concept not in own)
    scores = candidates[0] if candidates[0].concept == own[0] else link
    return replace(
        link,
        concept=own[0],
        tied=tuple(own[1:]),
        candidates=tuple(candidates),
        similarity=scores.similarity,
        probability=scores.probability,
    )


def _owners(concept: Concept, rivals: Sequence[MentionAnnotation]) -> Sequence[MentionAnnotation]:
    """The rivals that have the concept, or else those whose class suits it, or else all."""
    holders = [each for each in rivals if _holds(each, concept)]
    suited = [
        each
        for each in rivals
        if not likely_tuis(each.mention.mention_class).isdisjoint(concept.tuis)
    ]
    return holders or suited or rivals


def _holds(annotation: MentionAnnotation, concept: Concept) -> bool:
    return any(assignment.keep for assignment in by_ids(concept, annotation.held))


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
