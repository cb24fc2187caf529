"""A `ConceptAccessor` for each way in which an XMI file can hold a mention's concepts."""

import math
from functools import partial

from mcn_uima.uima.concept_feature import ConceptFeature
from mcn_uima.uima.ctakes import (
    CONCEPTS_FEATURE,
    PACKAGE,
    TypeDeclarations,
    concept_structures,
    existing_id,
    successor_features,
)
from mcn_uima.uima.document import Edit, ExistingConcept, MentionFault, Storage
from mcn_uima.uima.standoff import (
    CANDIDATE,
    LINK,
    FeatureValues,
    standoff_features,
    standoff_storage,
)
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

_CONCEPT_FEATURES = b"cui code score disambiguated tui codingScheme sofa".split()
_ARRAY = Storage()


class XmiArrayAccessor:
    """Reads and writes cTAKES's concept array, `ontologyConceptArr`."""

    def __init__(self, xmi: Xmi, types: TypeDeclarations) -> None:
        self._xmi, self._concept_types = xmi, types.concept_types
        self._writes_separate_arrays = types.separate_arrays
        self._targets: dict[Element, list[list[Element]]] = {}
        self._have_separate_array: set[Element] = set()
        xmi.preload((*self._concept_types, FS_ARRAY))

    def resolve(self, annotation: Element) -> bool:
        """Follow an annotation's references, once, and say whether it carries cTAKES concepts.

        This must come before `existing` and `write`.
        """
        find = self._xmi.find
        targets = list(map(find, references(annotation, CONCEPTS_FEATURE)))
        match targets:
            case [[array]] if type_of(array) == FS_ARRAY:
                self._writes_separate_arrays = True
                self._have_separate_array.add(annotation)
                targets = list(map(find, references(array, "elements")))
        self._targets[annotation] = targets
        if type_of(annotation).startswith(PACKAGE):
            return bool(targets)
        # Another producer's `ontologyConceptArr` points at types of its own, and cannot take ours.
        return any(type_of(e) in self._concept_types for elements in targets for e in elements)

    def existing(self, mention: Element) -> tuple[ExistingConcept, ...]:
        return tuple(map(self._read_concept, self._targets[mention]))

    def storage(self, mention: Element) -> Storage:
        return _ARRAY

    def _read_concept(self, elements: list[Element]) -> ExistingConcept:
        """`elements` are those that have the id in one reference."""
        if len(elements) == 1:
            values = self._xmi.get_features(elements[0], _CONCEPT_FEATURES)
            cui, code, score, disambiguated, tui, scheme, sofa = values
            if not sofa:  # or else the id belongs to an annotation
                id_, final = existing_id(cui, code), disambiguated == "true"
                return ExistingConcept(id_, _number(score), final, None, tui, scheme, code)
        raise MentionFault("refers to a concept that is missing or shares its id.")

    def write(self, mention: Element, edit: Edit) -> None:
        xmi, old = self._xmi, [concept for [concept] in self._targets[mention]]
        marks, new = {}, []
        if edit.link:
            disambiguated = "true" if edit.is_disambiguated else "false"
            marks = {"score": f"{edit.link.probability:.6f}", "disambiguated": disambiguated}
        for id_, concept, keep in edit.assignments:
            for kept in (old[index] for index in keep):
                # A kept concept is copied too, since other mentions may share the old element.
                changes = successor_features(partial(get_feature, kept), id_, concept) | marks
                new.append(_set_features(xmi.add_copy(kept, before=mention), changes))
            for type_name, features in () if keep else concept_structures(concept):
                new.append(xmi.add(type_name, features | marks, before=mention))
        if self._writes_separate_arrays:
            new = [xmi.add(FS_ARRAY, {"elements": _ids(new)}, before=mention)]
        set_feature(mention, CONCEPTS_FEATURE, _ids(new))
        if mention not in self._have_separate_array:  # an old array stays, and so do its concepts
            xmi.discard([concept for concept in old if type_of(concept) in self._concept_types])


class XmiStringAccessor:
    """Reads and writes a concept in one of the mention's string features."""

    def __init__(self, feature: ConceptFeature) -> None:
        self._feature = feature

    def existing(self, mention: Element) -> tuple[ExistingConcept, ...]:
        children = mention.findall(self._feature.name) if len(mention) else []
        if len(children) > 1 or any(child.get("href") for child in children):
            raise MentionFault(f"has a list or a reference in `{self._feature.name}`.")
        return self._feature.existing(partial(get_feature, mention))

    def storage(self, mention: Element) -> Storage:
        return self._feature.storage

    def write(self, mention: Element, edit: Edit) -> None:
        _set_features(mention, self._feature.changes(partial(get_feature, mention), edit))


class XmiStandoffAccessor:
    """Reads and writes a `ConceptLink` annotation beside each mention, reusing an earlier one."""

    def __init__(self, xmi: Xmi) -> None:
        self._xmi = xmi
        links = xmi.select([LINK])
        self._links = {id_: link for link in links for id_ in references(link, "mention")}
        xmi.preload([CANDIDATE])

    def existing(self, mention: Element) -> tuple[ExistingConcept, ...]:
        link = self._read_link(mention)
        return (link,) if link and link.id else ()

    def storage(self, mention: Element) -> Storage:
        return standoff_storage(self._read_link(mention))

    def _read_link(self, mention: Element) -> ExistingConcept | None:
        if (link := self._links.get(mention.get(XMI_ID, ""))) is None:
            return None
        score, same_span = _number(get_feature(link, "probability")), _span(link) == _span(mention)
        candidates = len(references(link, "candidates"))
        return ExistingConcept(get_feature(link, "conceptId"), score, same_span, candidates)

    def write(self, mention: Element, edit: Edit) -> None:
        xmi, mention_id = self._xmi, mention.attrib[XMI_ID]
        link = self._links.get(mention_id)
        if link is None:
            link = xmi.add(LINK, {"mention": mention_id}, before=mention)
            xmi.add_to_view(link, beside=mention)
        old = (element for id_ in references(link, "candidates") for element in xmi.find(id_))
        xmi.discard(element for element in old if type_of(element) == CANDIDATE)
        link_features, candidates = standoff_features(edit)
        new = [_set_features(xmi.add(CANDIDATE, {}, before=link), values) for values in candidates]
        _set_features(link, {**_span(mention), **link_features, "candidates": _ids(new)})


def _ids(elements: list[Element]) -> str:
    return " ".join([element.get(XMI_ID, "") for element in elements])


def _span(annotation: Element) -> dict[str, str]:
    return {name: annotation.get(name, "0") for name in ("sofa", "begin", "end")}


def _set_features(element: Element, values: FeatureValues) -> Element:
    for feature, value in values.items():
        set_feature(element, feature, f"{value:.6f}" if isinstance(value, float) else value)
    return element


def _number(text: str) -> float:
    try:
        return float(text or "nan")
    except ValueError:
        return math.nan
