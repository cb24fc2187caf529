"""The naming conventions of SNOMED CT and RxNorm, and the names that they imply.

They hold wherever those terminologies' names are found: in their own releases, and in UMLS, OMOP
and the dictionaries that are made from those.
"""

import re
from collections.abc import Iterable, Iterator, Sequence

from mcn_uima.text.abbreviations import stands_for
from mcn_uima.text.terms import sorted_terms

_TAGS_BY_TUI = {
    "T001": "organism, living organism",
    "T017": "body structure",
    "T025": "cell",
    "T026": "cell structure",
    "T033": "finding, situation, context-dependent category, symptom, physical finding",
    "T047": "disorder, diagnosis",
    "T051": "event",
    "T058": "procedure, lab test",
    "T061": "regime/therapy, treatment",
    "T071": "attribute, special concept, navigational concept, inactive concept, supplier",
    "T072": "physical object, specimen",
    "T070": "physical force",
    "T080": "qualifier value, dose form, basic dose form, disposition, role, unit of presentation, "
    "administration method, intended site, release characteristic, state of matter, "
    "transformation, social concept, life style, religion/philosophy",
    "T082": "environment, geographic location, environment / location",
    "T090": "occupation",
    "T098": "person, ethnic group, racial group",
    "T121": "product, product name, medicinal product, medicinal product form, "
    "real medicinal product, medication",
    "T167": "substance",
    "T170": "assessment scale, staging scale, tumor staging, record artifact",
    "T190": "morphologic abnormality",
    "T200": "clinical drug, real clinical drug, virtual clinical drug",
    "T201": "observable entity",
}
"""The semantic tags that end a fully specified name, as in "Fever (finding)", by semantic type.

MEDCIN, a source of UMLS, adds a few of its own.
"""
_TUIS = {tag: tui for tui, tags in _TAGS_BY_TUI.items() for tag in tags.split(", ")}
_TAGGED = re.compile(rf"(.+) \( ?({'|'.join(_TUIS)}) ?\)", re.IGNORECASE)
_WITH_LONG_FORM = re.compile(r"(\w{2,10}) - (.+)")
_STRUCTURE = re.compile(r"(?:Structure of (.+)|(.+) structure) \(body structure\)")
_ENTIRE = re.compile(r"entire (.+)", re.IGNORECASE)
_RELEASE_TIME = re.compile(r"[0-9]+ HR (.+)")


def tuis_of_tags(names: Iterable[str]) -> tuple[str, ...]:
    """The semantic types that the tags of these names stand for."""
    return tuple(_TUIS[match[2].lower()] for match in map(_TAGGED.fullmatch, names) if match)


def usual_names(names: Sequence[str]) -> list[str]:
    """A concept's names as people write them. The first is still the preferred one."""
    untagged = [match[1] if (match := _TAGGED.fullmatch(name)) else name for name in names]
    usual = [each for name in untagged for each in _written_forms(name, untagged)]
    usual += [match[1] or match[2] for match in map(_STRUCTURE.fullmatch, names) if match]
    # "Heart" means the heart or any part of it. SNOMED CT calls that "Heart structure", but gives
    # the name to "Entire heart" as well. UMLS sometimes makes one concept of the two.
    wholes = {sorted_terms(match[1]) for match in map(_ENTIRE.fullmatch, usual) if match}
    if wholes and not any(map(_is_a_structure, usual)):
        return [name for name in usual if sorted_terms(name) not in wholes]
    return usual


def _written_forms(name: str, names: Sequence[str]) -> Iterator[str]:
    if match := _WITH_LONG_FORM.fullmatch(name):
        short, long = match.groups()
        head, of, rest = long.partition(" of ")
        if of and _is_abbreviated(short, head, ()):  # "CA - Cancer of colon"
            yield from (long, f"{short} of {rest}")
            return
        if _is_abbreviated(short, long, names):
            yield from (long, short)
            return
    yield name
    if match := _RELEASE_TIME.fullmatch(name):
        yield match[1]


def _is_abbreviated(short: str, long: str, names: Sequence[str]) -> bool:
    """Whether a name is as "CHF - Congestive heart failure", and not as "ECG - normal".

    The short form must reach the last word, which "TB - Tuberculous meningitis" does not.
    """
    words = long.upper().split()
    if not (short[0] == words[0][0] and words[-1][0] in short.upper()[len(words) > 1 :]):
        return False
    return stands_for(short, long) or long.casefold() in map(str.casefold, names)


def _is_a_structure(name: str) -> bool:
    return name.lower().startswith("structure of ") or name.lower().endswith(" structure")
