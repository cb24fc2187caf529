"""The mentions of an XMI file. Their concepts are edited in the tree, and all else is kept.

docs/reference/documents.md says what is read and written, and docs/reference/producers.md says how
that differs for producers other than cTAKES.
"""

from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property, partial

from lxml import etree

from mcn_uima.errors import DocumentError
from mcn_uima.records import Mention
from mcn_uima.text.windows import Passages
from mcn_uima.uima.config import AnnotationConfig, MentionKind, MentionRecognizer
from mcn_uima.uima.ctakes import CONCEPTS_FEATURE
from mcn_uima.uima.document import (
    ASSERTION_FEATURES,
    ConceptAccessor,
    Edit,
    ExistingConcept,
    MentionAnnotation,
    MentionFault,
    assertion_of,
)
from mcn_uima.uima.passages import (
    HEADING_FEATURE,
    SEGMENT,
    SENTENCE,
    PassageAnnotation,
    passages_of,
)
from mcn_uima.uima.xmi import XMI_ID, Element, Xmi, get_feature, offset, type_of
from mcn_uima.uima.xmi_accessors import XmiArrayAccessor, XmiStandoffAccessor, XmiStringAccessor

_SPAN_FEATURES = {"sofa", "begin", "end"}
_ASSERTION_FEATURES = list(map(str.encode, ASSERTION_FEATURES))  # lxml is faster with bytes


class XmiDocument:
    """A `Document` read from the bytes of an XMI file."""

    def __init__(self, data: bytes, config: AnnotationConfig) -> None:
        self.xmi = xmi = Xmi(data)
        self.mentions: list[MentionAnnotation] = []
        self._accessors: list[tuple[Element, ConceptAccessor]] = []
        self._passages: dict[str, Passages] = {}
        self._unedited: bytes | None = data

        recognizer = config.recognizer
        if config.mention_types:  # the user's short names may stand for types that only it has
            recognizer = MentionRecognizer(config, config.types, xmi.type_names())
        arrays = XmiArrayAccessor(xmi, config.types)
        standoff = XmiStandoffAccessor(xmi) if config.standoff else None
        for element in self._possible_mentions(recognizer):
            features, has_concepts = partial(get_feature, element), arrays.resolve(element)
            kind = recognizer.kind(type_of(element), features, carries_concepts=has_concepts)
            if kind and config.reads(xmi.view_names.get(element.get("sofa"), "")):
                native = XmiStringAccessor(kind.feature) if kind.feature else arrays
                self._read_mention(element, kind, native, standoff)
        if config.concept_feature:
            self._check_spelling(config.concept_feature)

    def edit(self, index: int, edit: Edit) -> None:
        element, accessor = self._accessors[index]
        accessor.write(element, edit)
        self._unedited = None

    def passages(self, index: int) -> Passages:
        sofa_id = self._accessors[index][0].get("sofa", "")
        if sofa_id not in self._passages:
            self._passages[sofa_id] = passages_of(self._passage_annotations(sofa_id))
        return self._passages[sofa_id]

    def _passage_annotations(self, sofa_id: str) -> Iterator[PassageAnnotation]:
        for element in self.xmi.with_short_names([SENTENCE, SEGMENT]):
            begin, end = offset(element, "begin"), offset(element, "end")
            if element.get("sofa") == sofa_id and begin is not None and end is not None:
                short_type = type_of(element).rpartition(".")[2]
                span = self.xmi.sofa(sofa_id).span(begin, end)
                yield PassageAnnotation(short_type, *span, element.get(HEADING_FEATURE))

    def sofa_texts(self) -> list[str]:
        texts = []
        for sofa_id in self.xmi.view_names:
            with suppress(MentionFault):  # a view without text
                texts.append(self.xmi.sofa(sofa_id or "").text)
        return texts

    def to_bytes(self) -> bytes:
        return self._unedited or self.xmi.to_bytes()

    @cached_property
    def features(self) -> dict[str, set[str]]:
        """For each type of mention, the features that its mentions had set at the first access."""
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
        """`native` is the accessor for the producer's own concepts."""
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
        )
        self.mentions.append(annotation)
        self._accessors.append((element, accessor))

    def _check_spelling(self, feature: str) -> None:
        """Refuse a feature name in the wrong letter case, for which Java would refuse the file."""
        for present in self.features.values():
            alike = sorted(name for name in present if name.lower() == feature.lower())
            if alike and feature not in present:
                raise DocumentError(f"spells the feature `{feature}` as `{alike[0]}`.")
