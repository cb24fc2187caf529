"""Concepts that are stored in a string feature of the mention, as CLAMP and INCEpTION do it."""

import json
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any
from urllib.parse import quote, unquote

from mcn_uima.records import Concept, is_cui
from mcn_uima.uima.ctakes import CUILESS
from mcn_uima.uima.document import Edit, ExistingConcept, MentionFault

FeatureGetter = Callable[[str], str]
"""Returns a string feature of one annotation by name. Null gives the empty string."""

_OBO_PREFIX = "http://purl.obolibrary.org/obo/"
_IRI_PUNCTUATION = "/:@!$&'()*+,;="


@dataclass(frozen=True, kw_only=True)
class ConceptFeature:
    """A string feature that holds a mention's concept id, and the format of its values."""

    name: str
    iri_prefix: str = ""
    """If set, a value is this prefix followed by the id."""
    cleared_value: str | None = None
    """What the producer writes for a mention without a concept. None is null."""
    source_codes: re.Pattern[str] | None = None
    """Matches the source codes that the producer may write after a CUI."""
    concept_name_at: tuple[str, str] | None = None
    """Where the concept's name is: a feature that holds a JSON object, and a key in that object."""

    def existing(self, get: FeatureGetter) -> tuple[ExistingConcept, ...]:
        self._json_object(get)  # raises now, if the concept's name could not be rewritten later
        value, prefix = get(self.name).strip(), self.iri_prefix
        if prefix and value.startswith(prefix):
            id_ = unquote(value.removeprefix(prefix))
            return (ExistingConcept(id_.replace("_", ":", 1) if prefix == _OBO_PREFIX else id_),)
        # A value may list several CUIs. Any other word in such a list counts as an unknown concept.
        without_codes = self.source_codes.sub("", value) if self.source_codes else value
        words = re.findall(r"[^\s,;|]+", without_codes)
        ids = words if any(map(is_cui, words)) else filter(None, [value])
        return tuple(ExistingConcept(id_, final=not prefix or id_ == CUILESS.id) for id_ in ids)

    def changes(self, get: FeatureGetter, edit: Edit) -> dict[str, str | None]:
        """The features that the edit sets, with their new values. None is null."""
        concept, prefix = edit.concept, self.iri_prefix
        if concept is None:
            return {self.name: self.cleared_value} | self._name_changes(get, None)
        if concept == CUILESS:
            return {self.name: concept.id} | self._name_changes(get, None)
        id_ = self.existing(get)[edit.keep[0]].id if edit.keep else concept.id
        if prefix == _OBO_PREFIX:  # OBO has no IRIs for CUIs, so prefer an id such as HP:0001945
            id_ = next((i for i in (id_, *concept.ids) if ":" in i), id_).replace(":", "_", 1)
        value = prefix + quote(id_, _IRI_PUNCTUATION) if prefix else id_
        return {self.name: value} | self._name_changes(get, concept)

    def _name_changes(self, get: FeatureGetter, concept: Concept | None) -> dict[str, str | None]:
        if self.concept_name_at is None:
            return {}
        (feature, key), fields = self.concept_name_at, self._json_object(get)
        if concept:
            fields[key] = concept.name
        elif fields.pop(key, None) is None:
            return {}
        return {feature: json.dumps(fields, separators=(",", ":")) if fields else None}

    def _json_object(self, get: FeatureGetter) -> dict[str, Any]:
        if self.concept_name_at is None:
            return {}
        feature, _ = self.concept_name_at
        try:
            fields = json.loads(get(feature).strip() or "{}", strict=False)
        except (ValueError, RecursionError):
            fields = None
        if not isinstance(fields, dict):
            raise MentionFault(f"has no JSON object in its feature `{feature}`.")
        return fields


CLAMP_ENTITY = "edu.uth.clamp.nlp.typesystem.ClampNameEntityUIMA"
CLAMP_CUI = ConceptFeature(
    name="cui",
    cleared_value="",
    source_codes=re.compile(r"[\w.-]+=?\[[^\]]*\]"),  # as in "C0004057, RxNorm=[1191]"
    concept_name_at=("attribute", "umlsCuiDesc"),
)
CLAMP_TAG_FEATURE = "semanticTag"
CLAMP_TAGS = {
    "problem": ("DiseaseDisorderMention", "SignSymptomMention"),
    "treatment": ("MedicationMention", "ProcedureMention"),
    "test": ("LabMention", "ProcedureMention"),
    "drug": ("MedicationMention",),
}
"""The semantic tags that make a CLAMP entity a mention, each with its cTAKES mention classes."""
