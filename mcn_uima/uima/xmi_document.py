"""The mentions of an XMI file, edited in place so that all else stays as it was."""

from functools import cached_property, partial

from mcn_uima.errors import DocumentError
from mcn_uima.records import Mention
from mcn_uima.uima.assertion import read_assertion
from mcn_uima.uima.config import AnnotationConfig, MentionKind, MentionRecognizer
from mcn_uima.uima.ctakes import CONCEPTS_FEATURE
from mcn_uima.uima.document import (
    ConceptAccessor,
    Edit,
    ExistingConcept,
    MentionAnnotation,
    MentionFault,
)
from mcn_uima.uima.xmi import XMI_ID, Element, Xmi, get_feature, offset, type_of
from mcn_uima.uima.xmi_accessors import ConceptArrays, StandoffLinks, StringFeature

_EVERY_MENTIONS = {"sofa", "begin", "end"}


class XmiDocument:
    def __init__(self, data: bytes, config: AnnotationConfig) -> None:
        self.xmi = xmi = Xmi(data)
        self.mentions: list[MentionAnnotation] = []
        self._places: list[tuple[Element, ConceptAccessor]] = []
        self._unedited: bytes | None = data

        tags = [element.tag for element in xmi.elements]
        samples = dict(zip(tags, xmi.elements, strict=True))
        names = {tag: type_of(element) for tag, element in samples.items()}
        recognizer = MentionRecognizer(config, config.types, set(names.values()))
        arrays = ConceptArrays(xmi, config.types)
        standoff = StandoffLinks(xmi) if config.standoff else None
        # Only elements of a mention's type, or with concepts, are worth a closer look.
        likely = {
            tag
            for tag, name in names.items()
            if name in recognizer.layers or config.types.mention_class(name, carries_concepts=False)
        }
        for tag, element in zip(tags, xmi.elements, strict=True):
            if tag in likely or element.get(CONCEPTS_FEATURE) or len(element):
                features, carries = partial(get_feature, element), arrays.carries(element)
                kind = recognizer.kind(names[tag], features, carries_concepts=carries)
                if kind and config.reads(xmi.view_names.get(element.get("sofa"), "")):
                    own = StringFeature(kind.layer) if kind.layer else arrays
                    self._read(element, kind, own, standoff)
        if config.concept_feature:
            self._check_spelling(config.concept_feature)

    def edit(self, index: int, edit: Edit) -> None:
        mention, place = self._places[index]
        place.write(mention, edit)
        self._unedited = None

    def to_bytes(self) -> bytes:
        return self._unedited or self.xmi.to_bytes()

    @cached_property
    def features(self) -> dict[str, set[str]]:
        """For each type of its mentions, the features that any of them had set when first asked."""
        found: dict[str, set[str]] = {}
        for mention, _ in self._places:
            names = {*mention.keys(), *(str(child.tag) for child in mention)} - _EVERY_MENTIONS
            found.setdefault(type_of(mention), set()).update(filter(str.isidentifier, names))
        return found

    def texts(self) -> dict[str, str]:
        return {annotation.id: annotation.mention.text for annotation in self.mentions}

    def _read(
        self,
        element: Element,
        kind: MentionKind,
        own: ConceptAccessor,
        standoff: ConceptAccessor | None,
    ) -> None:
        place, begin, end = standoff or own, offset(element, "begin"), offset(element, "end")
        existing: tuple[ExistingConcept, ...] = ()
        try:
            self.xmi.check_reachable(element)
            existing = place.existing(element)
            if begin is None or end is None:
                raise MentionFault("has offsets that are not integers.")
            (text, document), fault = self.xmi.covered_text(element, begin, end), None
        except MentionFault as error:
            text, document, fault = "", None, str(error)
        annotation = MentionAnnotation(
            element.get(XMI_ID, "?"),
            Mention(text, kind.mention_class, document),
            existing,
            kind.classes,
            fault,
            view=self.xmi.view_names.get(element.get("sofa")),
            begin=begin,
            end=end,
            assertion=read_assertion(element.get),
            producers=_producers(element, kind, own) if standoff else None,
        )
        self.mentions.append(annotation)
        self._places.append((element, place))

    def _check_spelling(self, feature: str) -> None:
        """Java would refuse the misspelt feature, and so the whole document."""
        for present in self.features.values():
            alike = sorted(name for name in present if name.lower() == feature.lower())
            if alike and feature not in present:
                raise DocumentError(f"spells the feature `{feature}` as `{alike[0]}`.")


def _producers(
    element: Element, kind: MentionKind, own: ConceptAccessor
) -> tuple[ExistingConcept, ...]:
    try:
        return () if kind.layer and not kind.layer.feature else own.existing(element)
    except MentionFault:
        return ()
