"""The update policy: what is written for a mention, given its link and its existing concepts."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import Literal, NamedTuple, get_args

from mcn_uima.model.concepts import ConceptTable
from mcn_uima.pipeline.assignment import NO_CODE, assign_link, by_ids, model_ids, with_successors
from mcn_uima.records import UMLS, Link, Mention
from mcn_uima.uima.ctakes import CUILESS
from mcn_uima.uima.document import Assignment, Edit, ExistingConcept, MentionAnnotation, Storage

Existing = Literal["revise", "replace", "skip"]
Cuiless = Literal["leave", "clear", "label"]


class Outcome(StrEnum):
    """What happened to a mention."""

    LINKED = "linked"
    """It had no concept, and now has one."""
    CONFIRMED = "confirmed"
    """It had the winning concept, and no other."""
    NARROWED = "narrowed"
    """It had several concepts, and now has fewer of them."""
    AMBIGUOUS = "ambiguous"
    """Several concepts tie. They all stand, unless its feature holds only one value."""
    CHANGED = "changed"
    """The winning concept, or a tie of several, replaced others."""
    SUPERSEDED = "superseded"
    """It had a retired CUI, and now has the successor. Its concepts are otherwise the same."""
    CUILESS = "cuiless"
    """No concept passed the threshold, or the mention is a false hit."""
    OVERRIDDEN = "overridden"
    """The site's table gave it a concept, or cleared its concepts."""
    NOT_COVERED = "not_covered"
    """Left alone: the model does not cover its class."""
    KEPT = "kept"
    """Left alone: `existing` protects its concepts, or the evidence against them is too weak."""
    DELETED = "deleted"
    """Left alone, as `KEPT` is, but with a CUI that UMLS retired without a successor."""
    NO_CODE = "no_code"
    """Left alone: its concept has no code in the coding scheme of the IRI prefix."""
    FAULTY = "faulty"
    """Left alone: the document marks it wrongly or ambiguously."""


LEFT_ALONE = frozenset(
    {Outcome.NOT_COVERED, Outcome.KEPT, Outcome.DELETED, Outcome.NO_CODE, Outcome.FAULTY}
)


class Update(NamedTuple):
    """The policy's decision for one mention."""

    outcome: Outcome
    edit: Edit | None = None
    """None if the document need not change."""
    assignments: Sequence[Assignment] | None = None
    """The mention's concepts afterwards. None if the link neither gives nor clears any."""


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
    """What is wrong with a faulty mention, or with one that has no code."""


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
            scheme = annotation.storage.iri_scheme
            return not all(model_ids(old, scheme, concepts) for old in annotation.existing)
        return self.existing == "skip" and bool(annotation.existing)

    def preferred_ids(self, annotation: MentionAnnotation, concepts: ConceptTable) -> list[str]:
        """The ids of the existing concepts, which stand unless another concept beats them."""
        if scheme := annotation.storage.iri_scheme:
            return [id_ for old in annotation.existing for id_ in model_ids(old, scheme, concepts)]
        return [old.id for old in annotation.existing]

    def plan_update(self, annotation: MentionAnnotation, link: Link, tolerance: float) -> Update:
        """Decide how a link is written. A stored score within `tolerance` is not rewritten."""
        if link.concept:
            update = _link_update(annotation, link, tolerance)
        elif self.cuiless == "label":
            [label] = by_ids(CUILESS, annotation.existing)
            update = Update(Outcome.CUILESS, _sole_edit(annotation, link, label, tolerance), ())
        elif self.cuiless == "clear" or link.overridden:
            update = Update(Outcome.CUILESS, Edit(link) if annotation.existing else None, ())
        else:
            update = Update(Outcome.CUILESS)
        if link.overridden and update.outcome not in LEFT_ALONE:
            return update._replace(outcome=Outcome.OVERRIDDEN)
        return update

    def follow_retirements(
        self, annotation: MentionAnnotation, update: Update, concepts: ConceptTable
    ) -> Update:
        """The update, unless it leaves the mention as it was with a retired CUI.

        That one CUI was merged into another is the vocabulary's word, which needs no link.
        """
        existing, outcome = annotation.existing, update.outcome
        if update.edit or outcome not in (Outcome.KEPT, Outcome.CUILESS):
            return update
        if self.existing != "skip" and any(concepts.successor(old.id) for old in existing):
            current = with_successors(existing, concepts)
            if _can_hold(annotation.storage, current):
                return Update(Outcome.SUPERSEDED, Edit(None, current), current)
        if outcome is Outcome.KEPT and any(concepts.is_deleted(old.id) for old in existing):
            return Update(Outcome.DELETED)
        return update


def _can_hold(storage: Storage, assignments: Sequence[Assignment]) -> bool:
    """Whether these CUIs can be written without a link."""
    holds_cuis = storage.iri_scheme is None or storage.iri_scheme.name == UMLS
    has_room = storage.holds_several or len(assignments) == 1
    return holds_cuis and has_room and not storage.is_standoff


def _link_update(annotation: MentionAnnotation, link: Link, tolerance: float) -> Update:
    assignments, storage = assign_link(annotation, link), annotation.storage
    outcome = _outcome(annotation.existing, assignments)
    if len(assignments) == 1:
        [sole] = assignments
        if sole.id == NO_CODE:
            return Update(Outcome.NO_CODE)
        return Update(outcome, _sole_edit(annotation, link, sole, tolerance), assignments)
    if storage.holds_several:
        is_written = outcome == Outcome.AMBIGUOUS and bool(annotation.existing)
        return Update(outcome, None if is_written else Edit(link, assignments), assignments)
    if storage.is_standoff:  # the link gets no concept, and only lists its candidates
        is_listed = storage.empty_link and _is_current(storage.empty_link, link, tolerance)
        return Update(outcome, None if is_listed else Edit(link))
    return Update(Outcome.AMBIGUOUS)


def _outcome(existing: Sequence[ExistingConcept], assignments: Sequence[Assignment]) -> Outcome:
    is_tie = len(assignments) > 1
    if not existing:
        return Outcome.AMBIGUOUS if is_tie else Outcome.LINKED
    if not all(assignment.keep for assignment in assignments):
        return Outcome.CHANGED
    ids = {old.id for old in existing}
    retired = {id_ for id_ in ids for each in assignments if each.concept.supersedes(id_)}
    if len(ids) > 1 and ids - retired - {existing[each.keep[0]].id for each in assignments}:
        return Outcome.NARROWED
    if retired:
        return Outcome.SUPERSEDED
    return Outcome.AMBIGUOUS if is_tie else Outcome.CONFIRMED


def _sole_edit(
    annotation: MentionAnnotation, link: Link, assignment: Assignment, tolerance: float
) -> Edit | None:
    """The edit that leaves the mention with this concept alone, or None if it is so already."""
    is_written = assignment.keep and all(
        old.id == assignment.id and _is_current(old, link, tolerance) for old in annotation.existing
    )
    return None if is_written else Edit(link, (assignment,))


def _is_current(existing: ExistingConcept, link: Link, tolerance: float) -> bool:
    # A second run forms other batches, whose rounding must not rewrite the first run's scores.
    same_score = existing.score is None or abs(existing.score - link.probability) <= tolerance
    return existing.final and same_score and existing.candidates in (None, len(link.candidates))
