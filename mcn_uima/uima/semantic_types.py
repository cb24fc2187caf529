"""The semantic types that a mention of each class is likely to have."""

from mcn_uima.uima.ctakes import TEXTSEM
from mcn_uima.uima.layers import CLAMP


def short_class(name: str | None) -> str:
    """The same for "Lab", "LabMention" and its full name."""
    return (name or "").removeprefix(TEXTSEM).lower().removesuffix("mention")


def _tuis(numbers: str) -> frozenset[str]:
    spans = ([*map(int, span.split("-"))] for span in numbers.split())
    return frozenset(f"T{n:03}" for span in spans for n in range(span[0], span[-1] + 1))


# cTAKES's own groups. It has only results for a lab mention, which mostly names the test, T059.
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
    tag: frozenset().union(*map(_CTAKES.__getitem__, names)) for tag, names in CLAMP.tags.items()
}


def likely_tuis(mention_class: str | None) -> frozenset[str]:
    """Empty for a class that says nothing of them."""
    return _TUIS.get(short_class(mention_class), frozenset())
