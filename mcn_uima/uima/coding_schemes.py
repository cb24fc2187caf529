"""Coding schemes, such as SNOMED CT: the spellings of their names, and their IRI prefixes."""

import re
from typing import NamedTuple

from mcn_uima.records import UMLS, Concept, is_cui

Code = tuple[str, str]
"""A coding scheme and a code, from `normal_code`. The scheme is empty if the table names none."""
OBO = "OBO"
"""The one scheme of all OBO ontologies. A code has its ontology's prefix, as in HP:0001945."""
_OMOP_NAMES = {
    "snomedct_us": "snomed",
    "snomedct": "snomed",
    "sctid": "snomed",
    "sct": "snomed",
    "snomed ct": "snomed",
    "snomed-ct": "snomed",
    "snomed_ct": "snomed",
    "http://snomed.info/sct": "snomed",
    "lnc": "loinc",
    "rxcui": "rxnorm",
    "msh": "mesh",
    "cpt": "cpt4",
    "mdr": "meddra",
}
# The hosts that publish many schemes, each under its name.
_REGISTRY = r"(?:identifiers\.org|bioregistry\.io|purl\.bioontology\.org/ontology)/"
_ONE_OBO_ONTOLOGY = re.compile(r"(https?://purl\.obolibrary\.org/obo/).+")


def normal_code(scheme: str, code: str) -> tuple[str, str]:
    """A code with its scheme in one spelling: OMOP's, in lower case.

    A prefix such as that of "MESH:D003924" gives the scheme.
    """
    prefix, colon, bare = code.partition(":")
    if colon and scheme.lower() in ("", prefix.lower()):
        scheme, code = prefix, bare
    return _OMOP_NAMES.get(scheme.lower(), scheme.lower()), code


class CodingScheme(NamedTuple):
    """The scheme whose codes follow a well-known IRI prefix."""

    name: str
    code_pattern: str = r"[^:]+"
    """Recognizes a code in a vocabulary whose ids do not say which scheme they are of."""

    def codes_of(self, concept: Concept) -> list[str]:
        """The concept's codes in this scheme, in the vocabulary's order."""
        if self.name == OBO:
            ids = (*concept.ids, *(code for _, code in concept.codes))
            return [id_ for id_ in ids if re.fullmatch(self.code_pattern, id_)]
        wanted, _ = normal_code(self.name, "")
        declared = [*concept.codes, *(("", id_) for id_ in concept.ids if ":" in id_)]
        codes = [normal_code(scheme, code) for scheme, code in declared]
        if not (codes or is_cui(concept.id)) and re.fullmatch(self.code_pattern, concept.id):
            return [concept.id]
        return [code for scheme, code in codes if scheme == wanted]


_PREFIXES = {
    rf"snomed\.info/(?:id|sct)/|{_REGISTRY}snomedct[:/]": CodingScheme("SNOMEDCT_US", r"\d{6,18}"),
    rf"(?:[\w.]+\.)?nlm\.nih\.gov/.*(?:rxnorm|rxcui)/|{_REGISTRY}rxnorm[:/]": CodingScheme(
        "RXNORM", r"\d+"
    ),
    rf"loinc\.org/(?:rdf/)?|{_REGISTRY}(?:loinc|lnc)[:/]": CodingScheme("LNC", r"\w+-\d"),
    rf"id\.nlm\.nih\.gov/mesh/(?:\d+/)?|{_REGISTRY}(?:mesh|msh)[:/]": CodingScheme(
        "MSH", r"[CDMQ]\d{6,9}"
    ),
    rf"uts\.nlm\.nih\.gov/uts/umls/concept/|linkedlifedata\.com/resource/umls/id/"
    rf"|{_REGISTRY}umls[:/]": CodingScheme(UMLS),
    r"purl\.obolibrary\.org/obo/": CodingScheme(OBO, r"(?!MESH:|OMIM:|UMLS:|SNOMED)\w+:\S+"),
    r"athena\.ohdsi\.org/search-terms/terms/": CodingScheme("OMOP", r"\d+"),
    r"hl7\.org/fhir/sid/icd-10-cm/": CodingScheme("ICD10CM", r"[A-Z]\d\w(\.\w{1,4})?"),
    r"id\.who\.int/icd/entity/": CodingScheme("ICD11", r"\d{6,10}"),
    r"wikidata\.org/(?:entity|wiki)/": CodingScheme("Wikidata", r"Q\d+"),
}


def scheme_of(iri_prefix: str) -> CodingScheme | None:
    """The scheme of a well-known IRI prefix, or None for any other, such as a site's own.

    Raises `ValueError` for a prefix that would put a concept under the wrong OBO ontology.
    """
    if match := _ONE_OBO_ONTOLOGY.fullmatch(iri_prefix):
        raise ValueError(f"For OBO ontologies, --iri-prefix is just {match[1]}")
    address = re.sub(r"^https?://(www\.)?", "", iri_prefix)
    for pattern, scheme in _PREFIXES.items():
        if re.fullmatch(pattern, address, re.IGNORECASE):
            return scheme
        if re.fullmatch(pattern, f"{address}/", re.IGNORECASE):
            raise ValueError(f"--iri-prefix lacks its last character. Use {iri_prefix}/")
    match = re.fullmatch(rf"{_REGISTRY}([\w.-]+)[:/]", address)
    return CodingScheme(match[1]) if match else None
