"""The annotations that `--find` adds, in each producer's own type, and the XMI of a plain note."""

import json
import re
from collections.abc import Set
from typing import NamedTuple
from xml.sax.saxutils import quoteattr

from mcn_uima.errors import DocumentError
from mcn_uima.uima.concept_feature import (
    CLAMP_ENTITY,
    CLAMP_FOUND_KEY,
    CLAMP_TAG_FEATURE,
    FOUND_TECHNIQUE,
    FeatureGetter,
)
from mcn_uima.uima.ctakes import PACKAGE, TEXTSEM
from mcn_uima.uima.document import FINDER, Assertion, MentionAnnotation
from mcn_uima.uima.mention_types import (
    DocumentSettings,
    MentionKind,
    MentionRecognizer,
    resolve_type,
)

_CLASSES = {
    "MedicationMention": (1, "treatment"),
    "DiseaseDisorderMention": (2, "problem"),
    "SignSymptomMention": (3, "problem"),
    "ProcedureMention": (5, "treatment"),
    "AnatomicalSiteMention": (6, "BDL"),
    "LabMention": (9, "test"),
}
"""Each class's `typeID` in cTAKES, and its semantic tag in CLAMP."""
_UNTYPED = (0, "term")
_NOT_IN_XML = re.compile("[\0-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufeff\ufffe\uffff]")
_SUFFIXES = re.compile(r"\.txt(\.xmi)?(\.gz)?$", re.IGNORECASE)
_CTAKES_URI = f"http:///{PACKAGE.replace('.', '/')}"
_NOTE = f"""<?xml version="1.0" encoding="UTF-8"?>
<xmi:XMI xmlns:xmi="http://www.omg.org/XMI" xmlns:cas="http:///uima/cas.ecore" \
xmlns:tcas="http:///uima/tcas.ecore" xmlns:structured="{_CTAKES_URI}structured.ecore" \
xmlns:textsem="{_CTAKES_URI}textsem.ecore" xmlns:refsem="{_CTAKES_URI}refsem.ecore" \
xmlns:textspan="{_CTAKES_URI}textspan.ecore" xmi:version="2.0">
<cas:NULL xmi:id="0"/>
<cas:Sofa xmi:id="1" sofaNum="1" sofaID="_InitialView" mimeType="text" sofaString={{text}}/>
<tcas:DocumentAnnotation xmi:id="2" sofa="1" begin="0" end="{{end}}" language="x-unspecified"/>
<structured:DocumentID xmi:id="3" documentID={{id}}/>
<structured:DocumentIdPrefix xmi:id="4" documentIdPrefix={{prefix}}/>
<textspan:Segment xmi:id="5" sofa="1" begin="0" end="{{end}}" id="SIMPLE_SEGMENT" \
preferredText="SIMPLE_SEGMENT"/>
<cas:View sofa="1" members="2 3 4 5"/>
</xmi:XMI>
"""
"""A note's XMI. cTAKES's writers find mentions by their segment, and name their files by the id."""
Features = dict[str, str | int | bool]


class Note(NamedTuple):
    """A note in plain text. Its `path` gives its `DocumentID`, and the folder of its prefix."""

    text: str
    path: str = "note"

    def to_xmi(self) -> bytes:
        """The note as cTAKES's XMI. What XML cannot hold becomes white space, so offsets stay."""
        text, path = (_NOT_IN_XML.sub(" ", re.sub("[\v\f]", "\n", each)) for each in self)
        prefix, _, id_ = _SUFFIXES.sub("", path).rpartition("/")
        end = len(text.encode("utf-16-le")) // 2
        return _NOTE.format(
            text=quoteattr(text), end=end, id=quoteattr(id_), prefix=quoteattr(prefix)
        ).encode()


class MentionFormat:
    """How a document's producer writes a mention."""

    def __init__(self, settings: DocumentSettings, used: Set[str], declared: Set[str]) -> None:
        """Tell the producer by the types that a document uses, or else by those that it declares.

        `declared` may have packages too. CLAMP's documents declare cTAKES's types as well.
        """
        self._named: str | None = None
        type_names = used | declared
        has_mentions = not used.isdisjoint(TEXTSEM + name for name in _CLASSES)
        self._is_clamp = any(
            name.startswith(_package(CLAMP_ENTITY))
            for name in (used if has_mentions else type_names)
        )
        if settings.mention_types:
            wanted = settings.mention_types[0]
            known = resolve_type(wanted, {*type_names, *settings.types.supertypes})
            if not (known or "." in wanted):
                raise DocumentError(f"has no {wanted} yet. Give --mention-type its full name.")
            self._named = (*known, wanted)[0]
            self._is_clamp = self._named == CLAMP_ENTITY
        elif not self._is_clamp:
            has_ctakes = any(name.startswith(PACKAGE) for name in type_names)
            if not (has_ctakes or all(name.startswith("uima.") for name in type_names)):
                raise DocumentError(
                    "is neither cTAKES's nor CLAMP's, so --find needs --mention-type and "
                    "--concept-feature."
                )
        present = (self._named or CLAMP_ENTITY,)
        self._recognizer = MentionRecognizer(settings, settings.types, present)

    def of(self, annotation: MentionAnnotation) -> tuple[str, Features]:
        """The type and the features of a new mention, less its span and its concepts."""
        mention_class, assertion = annotation.mention.mention_class or "", annotation.assertion
        type_id, tag = _CLASSES.get(mention_class, _UNTYPED)
        if self._is_clamp:
            mark = json.dumps({CLAMP_FOUND_KEY: FINDER})
            status = _clamp_status(assertion)
            return CLAMP_ENTITY, {CLAMP_TAG_FEATURE: tag, "attribute": mark} | status
        if self._named:
            return self._named, {}
        marks: Features = {"typeID": type_id, "discoveryTechnique": FOUND_TECHNIQUE}
        return TEXTSEM + mention_class, marks | _ctakes_attributes(assertion)

    def kind(self, type_name: str, get: FeatureGetter) -> MentionKind:
        """The kind that a new mention has once it holds a concept, and so when it is read again."""
        kind = self._recognizer.kind(type_name, get, carries_concepts=True)
        assert kind
        return kind


def _package(type_name: str) -> str:
    return type_name.rpartition(".")[0]


def _ctakes_attributes(assertion: Assertion) -> Features:
    negated, uncertain, conditional, _, subject, history = assertion
    values = {
        "polarity": None if negated is None else -1 if negated else 1,
        "uncertainty": None if uncertain is None else int(uncertain),
        "conditional": conditional,
        "subject": subject,
        "historyOf": None if history is None else int(history),
    }
    return {name: value for name, value in values.items() if value is not None}


def _clamp_status(assertion: Assertion) -> Features:
    """CLAMP has one value for all. Beside its own two, these are i2b2's."""
    statuses = {
        "absent": assertion.negated,
        "associated_with_someone_else": assertion.subject not in (None, "patient"),
        "hypothetical": assertion.conditional,
        "possible": assertion.uncertain,
        "present": assertion.negated is False,
    }
    return next(({"assertion": name} for name, holds in statuses.items() if holds), {})
