"""The places in an XMI file where a mention's concept can go."""

import math
from copy import deepcopy
from functools import cache, partial

from mcn_uima.uima.ctakes import CONCEPTS_FEATURE, PACKAGE, Types, concept_shapes, existing_id
from mcn_uima.uima.document import Edit, ExistingConcept, MentionFault
from mcn_uima.uima.layers import Layer
from mcn_uima.uima.standoff import CANDIDATE, LINK, Values, standoff_values
from mcn_uima.uima.xmi import (
    FS_ARRAY,
    XMI_ID,
    Element,
    Xmi,
    get_feature,
    references,
    set_feature,
    type_of,
)


class ConceptArrays:
    """cTAKES's `ontologyConceptArr`."""

    def __init__(self, xmi: Xmi, types: Types) -> None:
        self._xmi = xmi
        self._separate = types.separate_arrays
        self._is_concept_type = cache(types.is_concept)

    def carries(self, annotation: Element) -> bool:
        # Another producer's `ontologyConceptArr` points at types of its own, and cannot take ours.
        is_own, targets = type_of(annotation).startswith(PACKAGE), self._targets(annotation)
        return any(is_own or any(map(self._is_concept, found)) for found in targets)

    def existing(self, mention: Element) -> tuple[ExistingConcept, ...]:
        targets = self._targets(mention)
        if any(len(found) != 1 or found[0].get("sofa") for found in targets):
            raise MentionFault("refers to a concept that is missing or shares its id.")
        return tuple(
            ExistingConcept(
                existing_id(get_feature(concept, "cui"), code := get_feature(concept, "code")),
                _number(get_feature(concept, "score")),
                final=get_feature(concept, "disambiguated") == "true",
                tui=get_feature(concept, "tui"),
                scheme=get_feature(concept, "codingScheme"),
                code=code,
            )
            for [concept] in targets
        )

    def write(self, mention: Element, edit: Edit) -> None:
        xmi, old = self._xmi, [concept for [concept] in self._targets(mention)]
        # Even a concept that is kept becomes a new element, since others may share the old one.
        new = [deepcopy(old[position]) for position in edit.keep]
        if edit.concept and not new:
            new = [xmi.create(*shape) for shape in concept_shapes(edit.concept)]
        for concept in new:
            set_feature(concept, "score", f"{edit.link.probability:.6f}")
            set_feature(concept, "disambiguated", "true")
        ids = [xmi.add(concept, before=mention) for concept in new]
        if self._separate:
            ids = [xmi.add(xmi.create(FS_ARRAY, {"elements": " ".join(ids)}), before=mention)]
        own = set(references(mention, CONCEPTS_FEATURE))  # those of a separate array stay in it
        set_feature(mention, CONCEPTS_FEATURE, " ".join(ids))
        xmi.discard(c for c in old if c.get(XMI_ID) in own and self._is_concept(c))

    def _targets(self, mention: Element) -> list[list[Element]]:
        """For each reference to a concept, the elements that have that id."""
        targets = [self._xmi.find(id_) for id_ in references(mention, CONCEPTS_FEATURE)]
        match targets:
            case [[array]] if type_of(array) == FS_ARRAY:
                self._separate = True
                return [self._xmi.find(id_) for id_ in references(array, "elements")]
        return targets

    def _is_concept(self, element: Element) -> bool:
        return self._is_concept_type(type_of(element))


class StringFeature:
    def __init__(self, layer: Layer) -> None:
        self._layer = layer

    def existing(self, mention: Element) -> tuple[ExistingConcept, ...]:
        children = mention.findall(self._layer.feature)
        if len(children) > 1 or any(child.get("href") for child in children):
            raise MentionFault(f"has a list or a reference in `{self._layer.feature}`.")
        return self._layer.existing(partial(get_feature, mention))

    def write(self, mention: Element, edit: Edit) -> None:
        for feature, value in self._layer.changes(partial(get_feature, mention), edit).items():
            set_feature(mention, feature, value)


class StandoffLinks:
    """An annotation of our own beside each mention. One from an earlier run is rewritten."""

    def __init__(self, xmi: Xmi) -> None:
        self._xmi = xmi
        links = (element for element in xmi.elements if type_of(element) == LINK)
        self._links = {id_: link for link in links for id_ in references(link, "mention")}

    def existing(self, mention: Element) -> tuple[ExistingConcept, ...]:
        link = self._links.get(mention.attrib[XMI_ID])
        if link is None or not (id_ := get_feature(link, "conceptId")):
            return ()
        score, listed = _number(get_feature(link, "probability")), references(link, "candidates")
        return (ExistingConcept(id_, score, _span(link) == _span(mention), len(listed)),)

    def write(self, mention: Element, edit: Edit) -> None:
        xmi, id_ = self._xmi, mention.attrib[XMI_ID]
        link = self._links.get(id_)
        if link is None:
            link = xmi.create(LINK, {"mention": id_})
            xmi.add(link, before=mention)
            xmi.index(link, beside=mention)
        old = (element for ref in references(link, "candidates") for element in xmi.find(ref))
        xmi.discard(element for element in old if type_of(element) == CANDIDATE)
        values, candidates = standoff_values(edit)
        ids = [xmi.add(_filled(xmi.create(CANDIDATE, {}), c), before=link) for c in candidates]
        _filled(link, {**_span(mention), **values, "candidates": " ".join(ids)})


def _span(annotation: Element) -> dict[str, str]:
    return {name: annotation.get(name, "0") for name in ("sofa", "begin", "end")}


def _filled(element: Element, values: Values) -> Element:
    for feature, value in values.items():
        set_feature(element, feature, f"{value:.6f}" if isinstance(value, float) else value)
    return element


def _number(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        return math.nan
