"""The update policy: what is written for a mention, given its link and its existing concepts."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum
from functools import lru_cache
from typing import Any, NamedTuple

from mcn_uima.linking import false_hits
from mcn_uima.linking.query import BLANK
from mcn_uima.model.concepts import ConceptTable
from mcn_uima.records import UMLS, Concept, Link, Mention, is_cui, link_json
from mcn_uima.settings import RunSettings
from mcn_uima.uima.coding_schemes import CodingScheme, normal_code
from mcn_uima.uima.ctakes import CUILESS
from mcn_uima.uima.document import (
    Assertion,
    Assignment,
    Edit,
    ExistingConcept,
    MentionAnnotation,
    Storage,
)

NO_CODE = ""
"""The id of an assignment whose concept has no code in the scheme of `--iri-prefix`."""


class Outcome(StrEnum):
    """What happened to a mention."""

    LINKED = "linked"
    """It had no concept, and now has one."""
    CONFIRMED = "confirmed"
    """It had one concept, which fits the text and which no other clearly beats."""
    NARROWED = "narrowed"
    """It had several concepts, and now has fewer of them."""
    AMBIGUOUS = "ambiguous"
    """Several concepts tie, in this mention or among those that cover its span."""
    CHANGED = "changed"
    """The winning concept, or a tie of several, replaced others."""
    SUPERSEDED = "superseded"
    """It had a retired CUI, and now has the successor. Its concepts are otherwise the same."""
    CUILESS = "cuiless"
    """The model has no concept for it. Any of the producer's only score low."""
    REJECTED = "rejected"
    """The producer's concepts were found wrong, and removed."""
    NESTED = "nested"
    """It is a piece of a longer mention, and so has no concept."""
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
    """The change to the document, or None if it needs none."""
    assignments: Sequence[Assignment] | None = None
    """The mention's concepts afterwards. None if the link neither gives nor clears any."""

    def ids_after(self, annotation: MentionAnnotation) -> list[str]:
        """The distinct ids of the concepts that the mention has in the output."""
        if self.assignments is not None:
            return [assignment.id for assignment in self.assignments if assignment.id]
        # A tie empties an earlier stand-off link, which stood in for the producer's concepts.
        held = (annotation.producers or ()) if self.edit else annotation.held
        return list(dict.fromkeys(old.id for old in held if old.id and old.id != CUILESS.id))


@dataclass(frozen=True, slots=True)
class Result:
    """What was done to one mention of a document."""

    id: str
    """The mention's `xmi:id`."""
    mention: Mention
    outcome: Outcome
    link: Link | None = None
    """None for a mention that was left alone, or is nested."""
    fault: str | None = None
    """What is wrong with a faulty mention, or with one that has no code."""
    found: bool = False
    """Whether mcn-uima found the mention, and not the producer."""
    assertion: Assertion = Assertion()  # noqa: RUF009
    assessed_by: str | None = None
    """Who assessed the assertion: "producer", "mcn-uima", "both" or nobody."""
    section: str | None = None


def found_json(result: Result) -> dict[str, Any]:
    """A mention of a plain note, as the JSON object that `link --find` and the server give."""
    mention, link = result.mention, result.link or BLANK
    return {
        **link_json(mention.text, link),
        "overridden": link.overridden,
        "mention_id": result.id,
        **{name: getattr(mention, name) for name in ("begin", "end", "mention_class")},
        **{name: value for name, value in result.assertion._asdict().items() if name != "generic"},
        "section": result.section,
    }


def protects(settings: RunSettings, annotation: MentionAnnotation, concepts: ConceptTable) -> bool:
    """Whether the mention must keep its existing concepts, whatever its link."""
    if settings.existing == "revise":
        # The model has no ground to overrule a concept that it does not know.
        scheme = annotation.storage.iri_scheme
        return not all(_model_ids(old, scheme, concepts) for old in annotation.existing)
    return settings.existing == "skip" and bool(annotation.existing)


def preferred_ids(annotation: MentionAnnotation, concepts: ConceptTable) -> list[str]:
    """The ids of the mention's concepts, which stand unless another concept beats them."""
    if scheme := annotation.storage.iri_scheme:
        return [id_ for old in annotation.held for id_ in _model_ids(old, scheme, concepts)]
    return [old.id for old in annotation.held]


def plan_update(
    settings: RunSettings,
    annotation: MentionAnnotation,
    link: Link,
    concepts: ConceptTable,
    tolerance: float,
) -> Update:
    """Decide how a link is written. A stored score within `tolerance` is not rewritten."""
    if link.concept:
        update = _link_update(annotation, link, tolerance)
    else:
        update = _cuiless_update(settings, annotation, link, concepts, tolerance)
    if link.overridden and update.outcome not in LEFT_ALONE:
        return update._replace(outcome=Outcome.OVERRIDDEN)
    return update


def _cuiless_update(
    settings: RunSettings,
    annotation: MentionAnnotation,
    link: Link,
    concepts: ConceptTable,
    tolerance: float,
) -> Update:
    held = annotation.held
    rest = [old for old in held if not _is_rejected(old, annotation, link, concepts)]
    outcome = Outcome.REJECTED if held and not rest else Outcome.CUILESS
    if settings.cuiless == "label":
        [label] = by_ids(CUILESS, annotation.existing)
        return Update(outcome, _sole_edit(annotation, link, label, tolerance), ())
    if outcome is Outcome.REJECTED:
        return Update(outcome, removal(annotation, link), ())
    if settings.cuiless == "clear" or link.overridden:
        return Update(outcome, Edit(link) if annotation.existing else None, ())
    if len(rest) < len(held):
        rest_ids = {old.id for old in rest}
        current = _with_successors(held, concepts)
        standing = [each for each in current if held[each.keep[0]].id in rest_ids]
        if standing and _can_hold(annotation.storage, standing):
            return Update(Outcome.NARROWED, Edit(None, standing), standing)
    return Update(outcome)


def follow_retirements(
    settings: RunSettings, annotation: MentionAnnotation, update: Update, concepts: ConceptTable
) -> Update:
    """The update, unless it leaves the mention as it was with a retired CUI.

    That one CUI was merged into another is the vocabulary's word, which needs no link.
    """
    existing, outcome = annotation.existing, update.outcome
    if update.edit or outcome not in (Outcome.KEPT, Outcome.CUILESS):
        return update
    if settings.existing != "skip" and any(concepts.successor(old.id) for old in existing):
        current = _with_successors(existing, concepts)
        if _can_hold(annotation.storage, current):
            return Update(Outcome.SUPERSEDED, Edit(None, current), current)
    if outcome is Outcome.KEPT and any(concepts.is_deleted(old.id) for old in existing):
        return Update(Outcome.DELETED)
    return update


def removal(annotation: MentionAnnotation, link: Link | None = None) -> Edit | None:
    """The edit that takes a mention's concepts away, if it has any.

    A stand-off annotation cannot, so it says that the mention is CUI-less.
    """
    if not annotation.held:
        return None
    if annotation.storage.is_standoff:
        return Edit(link or BLANK, by_ids(CUILESS, ()))
    return Edit(link)


def as_tie(annotation: MentionAnnotation, update: Update, link: Link) -> Update:
    """The update of a mention with one concept, when a rival keeps another."""
    if not (annotation.storage.holds_several and update.assignments):
        return update._replace(outcome=Outcome.AMBIGUOUS)
    is_written = update.outcome is Outcome.CONFIRMED and not any(
        old.final for old in annotation.existing
    )
    edit = None if is_written else Edit(link, update.assignments, has_rival=True)
    return Update(Outcome.AMBIGUOUS, edit, update.assignments)


def _is_rejected(
    old: ExistingConcept, annotation: MentionAnnotation, link: Link, concepts: ConceptTable
) -> bool:
    """Whether a CUI-less link has found this concept wrong. In a false hit, every concept is."""
    if not link.rejected:
        return link.conflict in false_hits.KINDS
    ids = _model_ids(old, annotation.storage.iri_scheme, concepts)
    return any(id_ in (*each.ids, *each.possible_cuis) for each in link.rejected for id_ in ids)


def _can_hold(storage: Storage, assignments: Sequence[Assignment]) -> bool:
    """Whether these CUIs can be written without a link."""
    holds_cuis = storage.iri_scheme is None or storage.iri_scheme.name == UMLS
    has_room = storage.holds_several or len(assignments) == 1
    return holds_cuis and has_room and not storage.is_standoff


def _link_update(annotation: MentionAnnotation, link: Link, tolerance: float) -> Update:
    assignments, storage = _assign_link(annotation, link), annotation.storage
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
        theirs = {old.id for old in annotation.producers or ()}
        if theirs and not any(theirs.intersection(each.concept.ids) for each in assignments):
            return Update(Outcome.REJECTED, removal(annotation, link), ())
        is_listed = storage.empty_link and _is_current(storage.empty_link, link, tolerance)
        return Update(outcome, None if is_listed else Edit(link))
    if outcome is Outcome.CHANGED:  # its concept is beaten, by a tie that its feature cannot hold
        return Update(Outcome.REJECTED, Edit(link), ())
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


def _assign_link(annotation: MentionAnnotation, link: Link) -> list[Assignment]:
    """What stands for a link's concept and those that tie with it, each id once."""
    existing, scheme = annotation.existing, annotation.storage.iri_scheme
    by_id: dict[str, Assignment] = {}
    for concept in (link.concept, *link.tied) if link.concept else ():
        for assignment in (
            _by_code(concept, existing, scheme) if scheme else by_ids(concept, existing)
        ):
            by_id.setdefault(assignment.id, assignment)
    return list(by_id.values())


def by_ids(concept: Concept, existing: Sequence[ExistingConcept]) -> list[Assignment]:
    """The assignments for a concept: one, or several if it may be any of several CUIs."""
    indices: dict[str, tuple[int, ...]] = {}
    for index, old in enumerate(existing):
        indices[old.id] = (*indices.get(old.id, ()), index)
    possible_cuis = concept.possible_cuis
    if cuis := [cui for cui in possible_cuis if cui in indices]:
        return [Assignment(cui, concept.with_cui(cui), indices[cui]) for cui in cuis]
    for id_ in concept.ids:
        if id_ in indices:  # keeping a second of its ids would state two facts
            return [
                Assignment(concept.id if concept.supersedes(id_) else id_, concept, indices[id_])
            ]
    if possible_cuis:
        return [Assignment(cui, concept.with_cui(cui)) for cui in possible_cuis]
    if existing and not concept.cui:
        # The producer may have this concept under the same source code, with its CUI and TUIs.
        codes = {normal_code(*code) for code in concept.codes}
        same = (old.id for old in existing if normal_code(old.scheme, old.code) in codes)
        if ids := dict.fromkeys(same):
            return [Assignment(id_, concept, indices[id_]) for id_ in ids]
    return [Assignment(concept.id, concept)]


def _with_successors(
    existing: Sequence[ExistingConcept], concepts: ConceptTable
) -> list[Assignment]:
    """The existing concepts as they are, but with each retired CUI's successor in its place."""
    by_id: dict[str, Assignment] = {}
    for index, old in enumerate(existing):
        concept = concepts.successor(old.id) or Concept(id=old.id, name="")
        if concept.id != old.id and any(other.id == concept.id for other in existing):
            continue
        earlier = by_id.get(concept.id, Assignment(concept.id, concept))
        by_id[concept.id] = earlier._replace(keep=(*earlier.keep, index))
    return list(by_id.values())


def _by_code(
    concept: Concept, existing: Sequence[ExistingConcept], scheme: CodingScheme
) -> list[Assignment]:
    if scheme.name == UMLS:
        return [
            each if is_cui(each.id) else each._replace(id=concept.cui or NO_CODE)
            for each in by_ids(concept, existing)
        ]
    codes = scheme.codes_of(concept)
    # A plain number among the concept's ids may be another concept's code.
    ids = {*codes, *concept.possible_cuis, *(id_ for id_ in concept.ids if not id_.isdecimal())}
    keep = [index for index, old in enumerate(existing) if old.id in ids][:1]
    kept_codes = [existing[index].id for index in keep if existing[index].id in codes]
    return [Assignment((*kept_codes, *codes, NO_CODE)[0], concept, tuple(keep))]


def _model_ids(
    existing: ExistingConcept, scheme: CodingScheme | None, concepts: ConceptTable
) -> Sequence[str]:
    """The ids under which the model knows an existing concept. A code can belong to several."""
    if scheme and scheme.name != UMLS and not is_cui(existing.id):
        ids = _ids_by_code(concepts, scheme).get(existing.id, ())
        if ids or existing.code:
            return ids
    return (existing.id,) if concepts.with_id(existing.id) else ()


@lru_cache(maxsize=1)
def _ids_by_code(concepts: ConceptTable, scheme: CodingScheme) -> dict[str, list[str]]:
    """Index a model's concepts by their codes in a scheme. This reads all of them."""
    ids = defaultdict(list)
    for concept in concepts:
        for code in scheme.codes_of(concept):
            ids[code].append(concept.id)
    return ids
