"""The UMLS semantic types (TUIs) that a mention of each class is likely to have."""

from functools import lru_cache

from mcn_uima.uima.concept_feature import CLAMP_TAGS
from mcn_uima.uima.ctakes import TEXTSEM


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
