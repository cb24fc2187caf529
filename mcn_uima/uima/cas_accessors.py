"""The places in a cassis `Cas` where a mention's concept can go."""

from functools import partial
from typing import TYPE_CHECKING, Any

from mcn_uima.errors import DocumentError
from mcn_uima.uima.ctakes import CONCEPTS_FEATURE, concept_shapes, existing_id
from mcn_uima.uima.document import Edit, ExistingConcept
from mcn_uima.uima.layers import Layer
from mcn_uima.uima.standoff import CANDIDATE, LINK, standoff_values

if TYPE_CHECKING:
    from cassis import Cas, TypeSystem

RENAMED = {"type": "type_", "self": "self_"}
"""Features that cassis knows by another name."""


class ConceptArrays:
    def __init__(self, typesystem: "TypeSystem") -> None:
        self._type = typesystem.get_type

    def existing(self, mention: Any) -> tuple[ExistingConcept, ...]:
        return tuple(
            ExistingConcept(
                existing_id(get_feature(c, "cui"), c.code), c.score or 0.0, bool(c.disambiguated)
            )
            for c in concepts_of(mention)
        )

    def write(self, mention: Any, edit: Edit) -> None:
        old = concepts_of(mention)
        # Even a concept that is kept is copied, since others may share the old one.
        new = [_copy(old[position]) for position in edit.keep]
        if edit.concept and not new:
            new = [self._type(name)(**features) for name, features in concept_shapes(edit.concept)]
        for concept in new:
            concept.score, concept.disambiguated = round(edit.link.probability, 6), True
        mention.ontologyConceptArr = self._type("uima.cas.FSArray")(elements=new)


class StringFeature:
    def __init__(self, layer: Layer) -> None:
        self._layer = layer

    def existing(self, mention: Any) -> tuple[ExistingConcept, ...]:
        return self._layer.existing(partial(get_feature, mention))

    def write(self, mention: Any, edit: Edit) -> None:
        for feature, value in self._layer.changes(partial(get_feature, mention), edit).items():
            setattr(mention, RENAMED.get(feature, feature), value)


class StandoffLinks:
    def __init__(self, view: "Cas") -> None:
        if not view.typesystem.contains_type(LINK):
            raise DocumentError(f"lacks the type {LINK}. `mcn-uima typesystem` adds it.")
        self._view, self._type = view, view.typesystem.get_type
        self._links = {id(link.mention): link for link in view.select(LINK)}

    def existing(self, mention: Any) -> tuple[ExistingConcept, ...]:
        link = self._links.get(id(mention))
        if link is None or not link.conceptId:
            return ()
        in_place = (link.begin or 0, link.end) == (mention.begin or 0, mention.end)
        listed = _elements(link.candidates)
        return (ExistingConcept(link.conceptId, link.probability or 0.0, in_place, len(listed)),)

    def write(self, mention: Any, edit: Edit) -> None:
        link = self._links.get(id(mention))
        if link is None:
            link = self._type(LINK)(mention=mention)
        else:
            self._view.remove(link)  # the index sorts by span
        link.begin, link.end = mention.begin or 0, mention.end
        self._view.add(link)
        values, candidates = standoff_values(edit)
        for feature, value in values.items():
            setattr(link, feature, value)
        elements = [self._type(CANDIDATE)(**candidate) for candidate in candidates]
        link.candidates = self._type("uima.cas.FSArray")(elements=elements)


def get_feature(structure: Any, feature: str) -> str:
    return getattr(structure, RENAMED.get(feature, feature), None) or ""


def concepts_of(annotation: Any) -> list[Any]:
    return _elements(getattr(annotation, CONCEPTS_FEATURE, None))


def _elements(array: Any) -> list[Any]:
    elements = getattr(array, "elements", array) or []  # cassis also takes a plain list
    return [element for element in elements if element is not None]


def _copy(concept: Any) -> Any:
    return concept.type(**{f.name: getattr(concept, f.name) for f in concept.type.all_features})
