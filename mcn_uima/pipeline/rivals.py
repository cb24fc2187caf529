"""Rivals: mentions that cover the same span, such as "CVA" as a disorder and as a body part.

A dictionary marks a span once for each class of its concepts. The rivals are linked as one mention,
so their concepts compete as senses do, and each then keeps the winners that are its own.
"""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import replace

from mcn_uima.linking.false_hits import OTHER_SENSE
from mcn_uima.pipeline.assignment import by_ids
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


def share_of(
    link: Link, annotation: MentionAnnotation, rivals: Sequence[MentionAnnotation]
) -> Link:
    """What one of the rivals gets of their common link."""
    if link.concept is None:
        return link
    winners = (link.concept, *link.tied)
    own = [concept for concept in winners if annotation in _owners(concept, rivals)]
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
    holders = [each for each in rivals if any(a.keep for a in by_ids(concept, each.held))]
    suited = [
        each
        for each in rivals
        if not likely_tuis(each.mention.mention_class).isdisjoint(concept.tuis)
    ]
    return holders or suited or rivals
