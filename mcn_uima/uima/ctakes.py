"""cTAKES's types: which of them are mentions, and the shape of its concepts."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from mcn_uima.records import Concept

PACKAGE = "org.apache.ctakes.typesystem.type."
TEXTSEM = f"{PACKAGE}textsem."
IDENTIFIED_ANNOTATION = f"{TEXTSEM}IdentifiedAnnotation"
ONTOLOGY_CONCEPT = f"{PACKAGE}refsem.OntologyConcept"
UMLS_CONCEPT = f"{PACKAGE}refsem.UmlsConcept"
CONCEPTS_FEATURE = "ontologyConceptArr"

MENTION_CLASSES = (
    "AnatomicalSiteMention",
    "DiseaseDisorderMention",
    "LabMention",
    "MedicationEventMention",
    "MedicationMention",
    "ProcedureMention",
    "SignSymptomMention",
)
GENERAL_CLASSES = ("EntityMention", "EventMention", "IdentifiedAnnotation")
"""Mentions only where they already carry concepts."""

CUILESS = Concept(id="CUI-less", name="CUI-less")
"""The label that shared tasks score."""


@dataclass(frozen=True)
class Types:
    """cTAKES's types, and those that a site adds."""

    supertypes: Mapping[str, str] = field(default_factory=dict)
    features: Mapping[str, Mapping[str, str]] = field(default_factory=dict)
    """Each type's own features, with their ranges."""
    separate_arrays: bool = False
    """Whether the site declares `ontologyConceptArr` with `multipleReferencesAllowed`."""

    def mention_class(self, type_name: str, *, carries_concepts: bool) -> str | None:
        """The class of an annotation of this type, or None if it is not a mention."""
        for name in self.lineage(type_name):
            if name.startswith(TEXTSEM) and name.removeprefix(TEXTSEM) in MENTION_CLASSES:
                return name.removeprefix(TEXTSEM)
        name = type_name.removeprefix(TEXTSEM)
        # The rest of that package is dates, numerals, markables and modifiers.
        eligible = name in GENERAL_CLASSES or not type_name.startswith(TEXTSEM)
        return name if eligible and carries_concepts else None

    def is_concept(self, type_name: str) -> bool:
        return not {ONTOLOGY_CONCEPT, UMLS_CONCEPT}.isdisjoint(self.lineage(type_name))

    def features_of(self, type_name: str) -> dict[str, str]:
        """Its known features, inherited ones too, with their ranges."""
        declared = (self.features.get(name, {}) for name in self.lineage(type_name))
        return {feature: kind for own in declared for feature, kind in own.items()}

    def lineage(self, type_name: str) -> Iterator[str]:
        """The type and its known supertypes, nearest first."""
        name: str | None = type_name
        for _ in range(len(self.supertypes) + 1):  # bounded, should a descriptor hold a cycle
            if name is None:
                return
            yield name
            name = self.supertypes.get(name)


def concept_shapes(concept: Concept) -> list[tuple[str, dict[str, str]]]:
    """The type and the string features of each element that stands for the concept.

    Like the cTAKES dictionary, we write one `UmlsConcept` for each TUI and source code.
    """
    if concept == CUILESS:
        return [(UMLS_CONCEPT, {"cui": concept.id})]
    if concept.cui is None:
        # A UmlsConcept without a CUI crashes cTAKES's text writer.
        prefix, colon, _ = concept.id.partition(":")
        schemes = [scheme for scheme, code in concept.codes if code == concept.id]
        scheme = {"codingScheme": (*schemes, prefix)[0]} if schemes or colon else {}
        return [(ONTOLOGY_CONCEPT, scheme | {"code": concept.id})]
    codes = [{"codingScheme": scheme, "code": code} for scheme, code in concept.codes] or [{}]
    tuis = [{"tui": tui} for tui in concept.tuis] or [{}]
    return [
        (UMLS_CONCEPT, {**code, "cui": concept.cui, **tui, "preferredText": concept.name})
        for tui in tuis
        for code in codes
    ]


def existing_id(cui: str | None, code: str | None) -> str:
    """What a concept element stands for. YTEX puts the CUI in `code`."""
    return (cui or code or "").strip()
