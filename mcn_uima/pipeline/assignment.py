"""Matches the concepts of a link with those that a mention has, and chooses the ids to write."""

from collections import defaultdict
from collections.abc import Sequence
from functools import lru_cache

from mcn_uima.model.concepts import ConceptTable
from mcn_uima.records import UMLS, Concept, Link, is_cui
from mcn_uima.uima.coding_schemes import CodingScheme, normal_code
from mcn_uima.uima.document import Assignment, ExistingConcept, MentionAnnotation

NO_CODE = ""
"""The id of an assignment whose concept has no code in the scheme of `--iri-prefix`."""


def assign_link(annotation: MentionAnnotation, link: Link) -> list[Assignment]:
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
    """One assignment, or several for a concept that may be any of several CUIs."""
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


def with_successors(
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


def model_ids(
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
    """A model has no index of codes, so this reads all its concepts."""
    ids = defaultdict(list)
    for concept in concepts:
        for code in scheme.codes_of(concept):
            ids[code].append(concept.id)
    return ids
