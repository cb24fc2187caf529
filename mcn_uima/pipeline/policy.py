"""The update policy: what is written for a mention, given its link and its existing concepts."""

from dataclasses import dataclass
from enum import StrEnum
from typing import Literal, get_args

from mcn_uima.model.concepts import ConceptTable
from mcn_uima.records import Concept, Link, Mention
from mcn_uima.uima.ctakes import CUILESS
from mcn_uima.uima.document import Edit, ExistingConcept, MentionAnnotation

Existing = Literal["revise", "replace", "skip"]
Cuiless = Literal["leave", "clear", "label"]


class Outcome(StrEnum):
    """What happened to a mention."""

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
    """The options `--existing` and `--cuiless`. The fields' names are part of resume state."""

    existing: Existing = "revise"
    cuiless: Cuiless = "leave"

    def __post_init__(self) -> None:
        for name, kind in (("existing", Existing), ("cuiless", Cuiless)):
            if (value := getattr(self, name)) not in get_args(kind):
                raise ValueError(f"{name} must be one of {get_args(kind)}, not {value!r}")

    def protects(self, annotation: MentionAnnotation, concepts: ConceptTable) -> bool:
        """Whether the mention must keep its existing concepts, whatever its link."""
        if self.existing == "revise":
            # The model has no ground to overrule a concept that it does not know.
            return not all(concepts.with_id(existing.id) for existing in annotation.existing)
        return self.existing == "skip" and bool(annotation.existing)

    def preferred_ids(self, annotation: MentionAnnotation) -> list[str]:
        """The existing concepts that win a tie."""
        return [each.id for each in annotation.existing] if self.existing == "revise" else []

    def plan_edit(
        self, annotation: MentionAnnotation, link: Link, tolerance: float
    ) -> tuple[Outcome, Edit | None]:
        """The outcome, and the edit that writes the link. It is None if nothing changes."""
        if link.concept:
            edit = _assign(annotation, link, link.concept, tolerance)
            outcome = Outcome.CHANGED if annotation.existing else Outcome.LINKED
            if edit is None or edit.keep:
                outcome = Outcome.CONFIRMED
        elif self.cuiless == "label":
            outcome, edit = Outcome.CUILESS, _assign(annotation, link, CUILESS, tolerance)
        else:
            clears = annotation.existing and (self.cuiless == "clear" or link.overridden)
            outcome, edit = Outcome.CUILESS, Edit(link) if clears else None
        return Outcome.OVERRIDDEN if link.overridden else outcome, edit


def matching_id(annotation: MentionAnnotation, concept: Concept) -> str | None:
    """The first of the concept's ids that the mention has. Keeping two would state two facts."""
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
