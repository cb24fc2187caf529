"""The cTAKES mentions of an XMI file, edited in place so that all else stays as it was."""

import math
from copy import deepcopy

from mcn_uima.records import Mention
from mcn_uima.uima import xml
from mcn_uima.uima.ctakes import CONCEPTS_FEATURE, PACKAGE, Types, concept_shapes, held_id
from mcn_uima.uima.document import Edit, Held, Marked, MentionFault
from mcn_uima.uima.xmi import FS_ARRAY, XMI_ID, Element, Xmi, references, set_feature, type_of


class XmiDocument:
    def __init__(self, data: bytes, types: Types) -> None:
        self.xmi = Xmi(data)
        self.mentions: list[Marked] = []
        self._types = types
        self._separate_arrays = types.separate_arrays
        self._unedited: bytes | None = data
        self._elements: list[tuple[Element, list[Element]]] = []
        self._replaced: set[Element] = set()

        # Only elements of a mention's type, or with concepts, are worth a closer look.
        tags = {element.tag: element for element in self.xmi.elements()}
        always = {
            tag
            for tag, element in tags.items()
            if types.mention_class(type_of(element), carries_concepts=False)
        }
        for element in self.xmi.elements():
            if element.tag in always or element.get(CONCEPTS_FEATURE) or len(element):
                self._read(element)

    def edit(self, index: int, edit: Edit) -> None:
        mention, old = self._elements[index]
        # Even a concept that is kept becomes a new element, since others may share the old one.
        new = [deepcopy(old[position]) for position in edit.keep]
        if edit.concept:
            new += [self.xmi.create(*shape) for shape in concept_shapes(edit.concept)]
        for concept in new:
            set_feature(concept, "score", f"{edit.score:.6f}")
            set_feature(concept, "disambiguated", "true")
        ids = [self.xmi.add(concept, before=mention) for concept in new]
        if self._separate_arrays:
            array = self.xmi.create(FS_ARRAY, {"elements": " ".join(ids)})
            ids = [self.xmi.add(array, before=mention)]
        set_feature(mention, CONCEPTS_FEATURE, " ".join(ids))
        self._replaced.update(e for e in old if self._types.is_concept(type_of(e)))
        self._unedited = None

    def to_bytes(self) -> bytes:
        if self._unedited is not None:
            return self._unedited
        self.xmi.remove_if_unused(self._replaced)
        self._replaced.clear()
        return xml.serialize(self.xmi.root)

    def _read(self, element: Element) -> None:
        targets = self._concepts_of(element)
        # Another producer's `ontologyConceptArr` points at types of its own, and cannot take ours.
        type_name = type_of(element)
        carries = any(
            type_name.startswith(PACKAGE) or any(self._types.is_concept(type_of(e)) for e in found)
            for found in targets
        )
        mention_class = self._types.mention_class(type_name, carries_concepts=carries)
        if mention_class is None:
            return
        id_ = element.get(XMI_ID, "?")
        concepts = [found[0] for found in targets if found]
        try:
            self.xmi.check_reachable(element)
            if any(len(found) != 1 or found[0].get("sofa") for found in targets):
                raise MentionFault("refers to a concept that is missing or shares its id.")
            text, document = self.xmi.covered_text(element)
            marked = Marked(
                id_, Mention(text, mention_class, document), tuple(map(_held, concepts))
            )
        except MentionFault as fault:
            marked = Marked(id_, Mention("", mention_class), fault=str(fault))
        self.mentions.append(marked)
        self._elements.append((element, concepts))

    def _concepts_of(self, mention: Element) -> list[list[Element]]:
        """For each reference to a concept, the elements that have that id."""
        targets = [self.xmi.find(id_) for id_ in references(mention, CONCEPTS_FEATURE)]
        match targets:
            case [[array]] if type_of(array) == FS_ARRAY:
                self._separate_arrays = True
                return [self.xmi.find(id_) for id_ in references(array, "elements")]
        return targets


def _held(concept: Element) -> Held:
    def feature(name: str) -> str:
        return concept.get(name) or concept.findtext(name, "")

    try:
        score = float(feature("score"))
    except ValueError:
        score = math.nan
    return Held(held_id(feature("cui"), feature("code")), score, feature("disambiguated") == "true")
