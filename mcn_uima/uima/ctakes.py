"""cTAKES's type system: its mention classes and their semantic types, and how it holds concepts."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property, lru_cache

from mcn_uima.records import Concept

CLAMP_TAGS = {
    "problem": ("DiseaseDisorderMention", "SignSymptomMention"),
    "treatment": ("MedicationMention", "ProcedureMention"),
    "test": ("LabMention", "ProcedureMention"),
    "drug": ("MedicationMention",),
}
"""The semantic tags that make a CLAMP entity a mention, each with its cTAKES mention classes."""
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
"""The classes whose annotations are mentions only if they already have concepts."""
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


@lru_cache(maxsize=256)
def short_class(name: str | None) -> str:
    """A key for a mention class: "lab" for "Lab", "LabMention" and that type's full name."""
    return (name or "").removeprefix(TEXTSEM).lower().removesuffix("mention")


def _tuis(numbers: str) -> frozenset[str]:
    spans = ([*map(int, span.split("-"))] for span in numbers.split())
    return frozenset(f"T{n:03}" for span in spans for n in range(span[0], span[-1] + 1))


# These are cTAKES's semantic groups, except that LabMention also gets T059 (laboratory procedure):
# cTAKES lists only lab results, but such a mention usually names the test.
_DRUGS = _tuis("87-88 103-104 109-110 114-116 118-127 129-131 167-168 195-197 200")
_CTAKES = {
    "MedicationMention": _DRUGS,
    "MedicationEventMention": _DRUGS,
    "DiseaseDisorderMention": _tuis("5-6 19-20 37 47-50 190-191"),
    "SignSymptomMention": _tuis("28 31 33 39-46 53-56 77-78 85-86 169-170 184-185 192 201"),
    "ProcedureMention": _tuis("58-63 65-66"),
    "AnatomicalSiteMention": _tuis("17-18 21-26 29-30"),
    "LabMention": _tuis("34 59"),
}
_TUIS = {short_class(name): tuis for name, tuis in _CTAKES.items()} | {
    tag: frozenset().union(*map(_CTAKES.__getitem__, names)) for tag, names in CLAMP_TAGS.items()
}
DISORDERS = _CTAKES["DiseaseDisorderMention"]
_CONDITIONS = DISORDERS | _CTAKES["SignSymptomMention"]
_WITH_A_SITE = _CONDITIONS | _CTAKES["ProcedureMention"]
_CLASS_OF_TUI = {
    tui: name for name, tuis in _CTAKES.items() for tui in tuis if name != "MedicationEventMention"
} | {"T059": "ProcedureMention"}


def class_of(concept: Concept) -> str | None:
    """The mention class that cTAKES gives a concept, by the first of its TUIs that has one."""
    return next(filter(None, map(_CLASS_OF_TUI.get, concept.tuis)), None)


def is_condition(tuis: tuple[str, ...]) -> bool:
    """Whether a concept with these TUIs is a disorder or a finding."""
    return not _CONDITIONS.isdisjoint(tuis)


@lru_cache(maxsize=256)
def excludes_disorders(tuis: frozenset[str]) -> bool:
    """Whether these likely TUIs are those of a body part, a drug, a procedure or a lab test."""
    return bool(tuis) and tuis.isdisjoint(_CONDITIONS)


def likely_tuis(mention_class: str | None) -> frozenset[str]:
    """The likely TUIs for a mention class. Empty if the class is unknown or implies none."""
    return _TUIS.get(short_class(mention_class), frozenset())


def is_body_part(mention_class: str | None) -> bool:
    return short_class(mention_class) == "anatomicalsite"


def takes_a_site(mention_class: str | None) -> bool:
    """Whether a mention of this class may be a finding or a procedure, which has a body site."""
    return not _WITH_A_SITE.isdisjoint(likely_tuis(mention_class))
