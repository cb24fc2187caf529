"""The mentions of an XMI file. Their concepts are edited in the tree, and all else is kept.

docs/reference/documents.md says what is read and written, and docs/reference/producers.md says how
that differs for producers other than cTAKES.
"""

import math
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property, partial

from lxml import etree

from mcn_uima.errors import DocumentError
from mcn_uima.records import Mention
from mcn_uima.text.windows import Passages
from mcn_uima.uima.concept_feature import ConceptFeature, is_found
from mcn_uima.uima.ctakes import (
    CONCEPTS_FEATURE,
    PACKAGE,
    TypeDeclarations,
    concept_structures,
    existing_id,
    successor_features,
)
from mcn_uima.uima.document import (
    ASSERTION_FEATURES,
    HEADING_FEATURE,
    SEGMENT,
    SENTENCE,
    ConceptAccessor,
    Edit,
    ExistingConcept,
    MentionAnnotation,
    MentionFault,
    SofaText,
    Storage,
    as_in_xmi,
    assertion_of,
    passages_of,
)
from mcn_uima.uima.mention_types import DocumentSettings, MentionKind, MentionRecognizer
from mcn_uima.uima.new_mentions import MentionFormat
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
    offset,
    references,
    set_feature,
    type_of,
)

_SPAN_FEATURES = {"sofa", "begin", "end"}
_ASSERTION_FEATURES = list(map(str.encode, ASSERTION_FEATURES))  # lxml is faster with bytes
_CONCEPT_FEATURES = b"cui code score disambiguated tui codingScheme sofa".split()
_ARRAY = Storage()


class XmiDocument:
    """A `Document` read from the bytes of an XMI file."""

    def __init__(self, data: bytes, settings: DocumentSettings) -> None:
        self.xmi = xmi = Xmi(data)
        self.mentions: list[MentionAnnotation] = []
        self._accessors: list[tuple[Element, ConceptAccessor]] = []
        self._passages: dict[str, Passages] = {}
        self._unedited: bytes | None = data
        self._settings = settings
        self._sofa_ids = {name: id_ or "" for id_, name in reversed(xmi.view_names.items())}

        recognizer = settings.recognizer
        if settings.mention_types:  # the user's short names may stand for types that only it has
            recognizer = MentionRecognizer(settings, settings.types, xmi.type_names())
        self._arrays = arrays = XmiArrayAccessor(xmi, settings.types)
        standoff = XmiStandoffAccessor(xmi) if settings.standoff else None
        for element in self._possible_mentions(recognizer):
            features, has_concepts = partial(get_feature, element), arrays.resolve(element)
            kind = recognizer.kind(type_of(element), features, carries_concepts=has_concepts)
            if kind and settings.reads(xmi.view_names.get(element.get("sofa"), "")):
                native = XmiStringAccessor(kind.feature) if kind.feature else arrays
                self._read_mention(element, kind, native, standoff)
        if settings.concept_feature:
            self._check_spelling(settings.concept_feature)

    def edit(self, index: int, edit: Edit) -> None:
        element, accessor = self._accessors[index]
        accessor.write(element, edit)
        self._unedited = None

    @cached_property
    def _format(self) -> MentionFormat:
        return MentionFormat(self._settings, self.xmi.type_names(), self.xmi.packages())

    def add(self, annotation: MentionAnnotation) -> None:
        type_name, values = self._format.of(annotation)
        sofa_id, mention = self._sofa_ids[annotation.view or ""], annotation.mention
        offsets = map(self.xmi.sofa(sofa_id).utf16_offset, (mention.begin or 0, mention.end or 0))
        values = dict(zip(("begin", "end"), offsets, strict=True)) | values
        features = {name: as_in_xmi(value) for name, value in values.items()}
        element = self.xmi.add_annotation(type_name, sofa_id, features)
        self._arrays.resolve(element)
        kind = self._format.kind(type_name, partial(get_feature, element))
        native = XmiStringAccessor(kind.feature) if kind.feature else self._arrays
        self._read_mention(element, kind, native, None)
        self.mentions[-1] = self.mentions[-1]._replace(found=True)
        self._unedited = None

    def passages(self, view: str | None) -> Passages:
        sofa_id = self._sofa_ids[view or ""]
        if sofa_id not in self._passages:
            self._passages[sofa_id] = passages_of(self._passage_annotations(sofa_id))
        return self._passages[sofa_id]

    def _passage_annotations(self, sofa_id: str) -> Iterator[tuple[str, int, int, str | None]]:
        for element in self.xmi.with_short_names([SENTENCE, SEGMENT]):
            begin, end = offset(element, "begin"), offset(element, "end")
            if element.get("sofa") == sofa_id and begin is not None and end is not None:
                short_type = type_of(element).rpartition(".")[2]
                span = self.xmi.sofa(sofa_id).span(begin, end)
                yield (short_type, *span, element.get(HEADING_FEATURE))

    def sofas(self) -> dict[str, SofaText]:
        sofas = {}
        for name in self.xmi.view_names.values():
            with suppress(MentionFault):  # a view without text
                sofas[name] = self.xmi.sofa(self._sofa_ids[name])
        return sofas

    def to_bytes(self) -> bytes:
        return self._unedited or self.xmi.to_bytes()

    @cached_property
    def features(self) -> dict[str, set[str]]:
        """The features that each type's mentions had set, when this was first read."""
        features: dict[str, set[str]] = {}
        for element, _ in self._accessors:
            names = {*element.keys(), *(str(child.tag) for child in element)} - _SPAN_FEATURES
            features.setdefault(type_of(element), set()).update(filter(str.isidentifier, names))
        return features

    def views(self) -> set[str]:
        return set(self.xmi.view_names.values())

    def count_annotation_types(self) -> Counter[str]:
        return self.xmi.count_annotation_types()

    def _possible_mentions(self, recognizer: MentionRecognizer) -> list[Element]:
        """The elements that have a mention's type or may have a concept array, in order."""
        elements = self.xmi.select(recognizer.type_names)
        arrays = sum([element.get(CONCEPTS_FEATURE) is not None for element in elements])
        if not recognizer.reads_ctakes or arrays == self.xmi.occurrences(CONCEPTS_FEATURE):
            return elements
        selected = set(elements)
        return [
            element
            for element in self.xmi.root.iterchildren(etree.Element)
            if element in selected or element.get(CONCEPTS_FEATURE) or len(element)
        ]

    def _read_mention(
        self,
        element: Element,
        kind: MentionKind,
        native: ConceptAccessor,
        standoff: ConceptAccessor | None,
    ) -> None:
        """Add a mention. `native` is the accessor for the producer's own concepts."""
        id_, sofa_id, accessor = element.get(XMI_ID), element.get("sofa"), standoff or native
        begin, end = offset(element, "begin"), offset(element, "end")
        existing: tuple[ExistingConcept, ...] = ()
        try:
            self.xmi.check_reachable(id_)
            existing = accessor.existing(element)
            if begin is None or end is None:
                raise MentionFault("has offsets that are not integers.")
            mention, fault = self.xmi.mention(sofa_id or "", begin, end, kind.mention_class), None
        except MentionFault as error:
            mention, fault = Mention("", kind.mention_class), str(error)
        annotation = MentionAnnotation(
            "?" if id_ is None else id_,
            mention,
            existing,
            kind.classes,
            fault,
            self.xmi.view_names.get(sofa_id),
            begin,
            end,
            assertion_of(*map(element.get, _ASSERTION_FEATURES)),
            kind.producer_concepts(element, native) if standoff else None,
            accessor.storage(element),
            is_found(partial(get_feature, element)),
        )
        self.mentions.append(annotation)
        self._accessors.append((element, accessor))

    def _check_spelling(self, feature: str) -> None:
        """Refuse a feature name in the wrong letter case, for which Java would refuse the file."""
        for present in self.features.values():
            alike = sorted(name for name in present if name.lower() == feature.lower())
            if alike and feature not in present:
                raise DocumentError(f"spells the feature `{feature}` as `{alike[0]}`.")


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
        """Read a concept, from the elements that have the id in one reference."""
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
