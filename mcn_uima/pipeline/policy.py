"""What happens to one mention, given its link and the concepts that it already has."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from enum import StrEnum
from typing import Literal, get_args

from mcn_uima.records import Concept, Link, Mention
from mcn_uima.uima.ctakes import CUILESS
from mcn_uima.uima.document import Edit, ExistingConcept, MentionAnnotation

Existing = Literal["revise", "replace", "skip"]
Cuiless = Literal["leave", "clear", "label"]


class Outcome(StrEnum):
    LINKED = "linked"
    """It had no concept, and now has one."""
    CONFIRMED = "confirmed"
    """It had the winning concept, and now has only that."""
    CHANGED = "changed"
    """The winning concept replaced others."""
    CUILESS = "cuiless"
    """No concept passed the threshold."""
    OVERRIDDEN = "overridden"
    """The site's table gave it a concept, or cleared its concepts."""
    NOT_COVERED = "not_covered"
    """Left alone: the model does not cover its class."""
    KEPT = "kept"
    """Left alone: `existing` protects the concepts that it has."""
    FAULTY = "faulty"
    """Left alone: the document marks it wrongly or ambiguously."""


@dataclass(frozen=True, slots=True)
class Result:
    """What was done to one mention of a document."""

    id: str
    """The mention's `xmi:id`."""
    mention: Mention
    outcome: Outcome
    link: Link | None = None
    """None for a mention that was left alone."""
    fault: str | None = None
    """What is wrong with a faulty mention."""


@dataclass(frozen=True, kw_only=True)
class UpdatePolicy:
    existing: Existing = "revise"
    cuiless: Cuiless = "leave"

    def __post_init__(self) -> None:
        for name, kind in (("existing", Existing), ("cuiless", Cuiless)):
            if (value := getattr(self, name)) not in get_args(kind):
                raise ValueError(f"{name} must be one of {get_args(kind)}, not {value!r}")

    def protects(self, annotation: MentionAnnotation, knows: Callable[[str], bool]) -> bool:
        if self.existing == "revise":
            # The model has no ground to overrule a concept that it never saw.
            return not all(knows(existing.id) for existing in annotation.existing)
        return self.existing == "skip" and bool(annotation.existing)

    def settle_tie(self, annotation: MentionAnnotation, link: Link) -> Link:
        """A tie is no ground to revise: of tied concepts, one that the mention has wins."""
        if self.existing == "revise" and link.concept and link.tied:
            existing_ids = {existing.id for existing in annotation.existing}
            tied = (link.concept, *link.tied)
            winner, *others = sorted(tied, key=lambda concept: existing_ids.isdisjoint(concept.ids))
            return replace(link, concept=winner, tied=tuple(others))
        return link

    def decide(
        self, annotation: MentionAnnotation, link: Link, tolerance: float
    ) -> tuple[Outcome, Edit | None]:
        if link.overridden:
            clearing = replace(self, cuiless="label" if self.cuiless == "label" else "clear")
            _, edit = clearing.decide(annotation, replace(link, overridden=False), tolerance)
            return Outcome.OVERRIDDEN, edit
        if link.concept:
            edit = _assign(annotation, link, link.concept, tolerance)
            if edit is None or edit.keep:
                return Outcome.CONFIRMED, edit
            return Outcome.CHANGED if annotation.existing else Outcome.LINKED, edit
        if self.cuiless == "label":
            return Outcome.CUILESS, _assign(annotation, link, CUILESS, tolerance)
        return Outcome.CUILESS, Edit(
            link
        ) if self.cuiless == "clear" and annotation.existing else None


def matching_id(annotation: MentionAnnotation, concept: Concept) -> str | None:
    """Of several ids for the one concept, one is kept: a second would be a second fact."""
    existing_ids = {existing.id for existing in annotation.existing}
    return next((id_ for id_ in concept.ids if id_ in existing_ids), None)


def _assign(
    annotation: MentionAnnotation, link: Link, concept: Concept, tolerance: float
) -> Edit | None:
    """The edit that leaves the mention with this concept alone, or None if it is so already."""
    match = matching_id(annotation, concept)
    if match is None:
        return Edit(link, concept)
    if all(
        existing.id == match and _is_current(existing, link, tolerance)
        for existing in annotation.existing
    ):
        return None
    return Edit(
        link,
        concept,
        tuple(i for i, existing in enumerate(annotation.existing) if existing.id == match),
    )


def _is_current(existing: ExistingConcept, link: Link, tolerance: float) -> bool:
    # A second run forms other batches, whose rounding must not rewrite the first run's scores.
    same_score = existing.score is None or abs(existing.score - link.probability) <= tolerance
    return existing.final and same_score and existing.candidates in (None, len(link.candidates))
