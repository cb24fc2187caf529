"""cTAKES's type system: which types are mentions, and how a concept is written."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property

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
UNTYPED_CLASS = "IdentifiedAnnotation"
"""What cTAKES's dictionary gives a concept that has no TUI."""
GENERAL_CLASSES = ("EntityMention", "EventMention", UNTYPED_CLASS)
"""An annotation of one of these classes is a mention only if it already has concepts."""

CUILESS = Concept(id="CUI-less", name="CUI-less")
"""The label that shared tasks give to a mention without a concept."""


@dataclass(frozen=True)
class TypeDeclarations:
    """The declarations of a site's type system, which add to the cTAKES types that are built in.

    The names of the fields are part of the settings hash in resume state.
    """

    supertypes: Mapping[str, str] = field(default_factory=dict)
    features: Mapping[str, Mapping[str, str]] = field(default_factory=dict)
    """For each type, the features that it declares itself, with their range types."""
    separate_arrays: bool = False
    """Whether the site declares `ontologyConceptArr` with `multipleReferencesAllowed`."""

    def mention_class(self, type_name: str, *, carries_concepts: bool) -> str | None:
        """The class of an annotation of this type, or None if it is not a mention."""
        for name in self.lineage(type_name):
            if name.startswith(TEXTSEM) and name.removeprefix(TEXTSEM) in MENTION_CLASSES:
                return name.removeprefix(TEXTSEM)
        name = type_name.removeprefix(TEXTSEM)
        # The other types in that package are dates, numerals, markables and modifiers.
        eligible = name in GENERAL_CLASSES or not type_name.startswith(TEXTSEM)
        return name if eligible and carries_concepts else None

    @cached_property
    def concept_types(self) -> frozenset[str]:
        """cTAKES's two concept types, and their subtypes."""
        built_in = frozenset((ONTOLOGY_CONCEPT, UMLS_CONCEPT))
        return built_in.union(t for t in self.supertypes if built_in.intersection(self.lineage(t)))

    def features_of(self, type_name: str) -> dict[str, str]:
        """The type's known features, including inherited ones, with their range types."""
        declared = (self.features.get(name, {}) for name in self.lineage(type_name))
        return {feature: range_ for features in declared for feature, range_ in features.items()}

    def lineage(self, type_name: str) -> Iterator[str]:
        """The type and its known supertypes, nearest first."""
        name: str | None = type_name
        for _ in range(len(self.supertypes) + 1):  # bounded, since a descriptor may have a cycle
            if name is None:
                return
            yield name
            name = self.supertypes.get(name)


def concept_structures(concept: Concept) -> list[tuple[str, dict[str, str]]]:
    """The type and the string features of each feature structure to write for a concept.

    As in cTAKES's dictionary, there is one `UmlsConcept` for each pair of a TUI and a source code.
    """
    if concept.cui is None:
        if concept == CUILESS:
            return [(UMLS_CONCEPT, {"cui": concept.id})]
        # A UmlsConcept without a CUI crashes cTAKES's text writer.
        prefix, colon, _ = concept.id.partition(":")
        schemes = [scheme for scheme, code in concept.codes if code == concept.id]
        scheme = {"codingScheme": (*schemes, prefix)[0]} if schemes or colon else {}
        return [(ONTOLOGY_CONCEPT, scheme | {"code": concept.id})]
    codes = [{"codingScheme": scheme, "code": code} for scheme, code in concept.codes] or [{}]
    tuis = [{"tui": tui} for tui in concept.tuis] or [{}]
    return [
        (UMLS_CONCEPT, {**code, "cui": concept.id, **tui, "preferredText": concept.name})
        for tui in tuis
        for code in codes
    ]


def successor_features(get: Callable[[str], str], id_: str, concept: Concept) -> dict[str, str]:
    """What changes in a kept concept if it has a retired CUI. Its source code and TUI stay."""
    old_id = existing_id(get("cui"), get("code"))
    if old_id == id_:
        return {}
    features = {name: id_ for name in ("cui", "code") if get(name).strip() == old_id}
    return features | {"preferredText": concept.name} if get("preferredText") else features


def existing_id(cui: str | None, code: str | None) -> str:
    """The id of a concept in a document: its CUI, or else its code, where YTEX puts the CUI."""
    return (cui or code or "").strip()
