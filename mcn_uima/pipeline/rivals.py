"""Rivals: mentions that cover the same span, such as "CVA" as a disorder and as a body part.

A dictionary marks a span once for each class of its concepts. The rivals are linked as one mention,
so their concepts compete as senses do, and each then keeps the winners that are its own.
"""

from collections import defaultdict
from collections.abc import Collection, Hashable, Iterable, Sequence
from dataclasses import replace

from mcn_uima.linking.false_hits import OTHER_SENSE
from mcn_uima.pipeline.assignment import by_ids
from mcn_uima.pipeline.policy import Outcome
from mcn_uima.records import Concept, Link
from mcn_uima.uima.ctakes import UNTYPED_CLASS
from mcn_uima.uima.document import MentionAnnotation
from mcn_uima.uima.semantic_types import likely_tuis


def sharing_a_span(mentions: Sequence[MentionAnnotation], among: Iterable[int]) -> list[list[int]]:
    """The groups of these indices whose mentions cover the same span. Each has two or more."""
    by_span: dict[Hashable, list[int]] = defaultdict(list)
    for index in among:
        annotation = mentions[index]
        by_span[annotation.view, annotation.mention.begin, annotation.mention.end].append(index)
    return [group for group in by_span.values() if len(group) > 1]


def find_rivals(mentions: Sequence[MentionAnnotation]) -> list[list[int]]:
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
