"""Concepts that are stored in a string feature of the mention, as CLAMP and INCEpTION do it."""

import json
import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any
from urllib.parse import quote, unquote

from mcn_uima.records import UMLS, Concept, is_cui
from mcn_uima.uima.coding_schemes import OBO, scheme_of
from mcn_uima.uima.ctakes import CUILESS
from mcn_uima.uima.document import Edit, ExistingConcept, MentionFault, Storage

FeatureGetter = Callable[[str], str]
"""A function that gives an annotation's string feature by name, and "" for null."""
_IRI_PUNCTUATION = "/:@!$&'()*+,;="


@dataclass(frozen=True, kw_only=True)
class ConceptFeature:
    """A string feature that holds a mention's concept id, and the format of its values."""

    name: str
    iri_prefix: str = ""
    """If set, a value is this prefix followed by the id, or by a code of the prefix's scheme."""
    cleared_value: str | None = None
    """What the producer writes for a mention without a concept. None is null."""
    source_codes: re.Pattern[str] | None = None
    """Matches the source codes that the producer may write after a CUI."""
    concept_name_at: tuple[str, str] | None = None
    """Where the concept's name is: a feature that holds a JSON object, and a key in that object."""

    @cached_property
    def storage(self) -> Storage:
        return Storage(holds_several=False, iri_scheme=scheme_of(self.iri_prefix))

    def existing(self, get: FeatureGetter) -> tuple[ExistingConcept, ...]:
        """The concepts in an annotation's feature."""
        self._json_object(get)  # raises now, if the concept's name could not be rewritten later
        value, prefix = get(self.name).strip(), self.iri_prefix
        if prefix and value.startswith(prefix):
            return (self._from_iri(unquote(value.removeprefix(prefix))),)
        # A value may list several CUIs. Any other word in such a list counts as an unknown concept.
        without_codes = self.source_codes.sub("", value) if self.source_codes else value
        words = re.findall(r"[^\s,;|]+", without_codes)
        ids = words if any(map(is_cui, words)) else filter(None, [value])
        return tuple(ExistingConcept(id_, final=not prefix or id_ == CUILESS.id) for id_ in ids)

    def changes(self, get: FeatureGetter, edit: Edit) -> dict[str, str | None]:
        """The features that the edit sets, with their new values. None is null."""
        if not edit.assignments:
            return {self.name: self.cleared_value} | self._name_changes(get, None)
        [(id_, concept, _)] = edit.assignments
        if concept == CUILESS:
            return {self.name: id_} | self._name_changes(get, None)
        value = self._to_iri(id_) if self.iri_prefix else id_
        return {self.name: value} | self._name_changes(get, concept)

    def _to_iri(self, id_: str) -> str:
        if (scheme := self.storage.iri_scheme) and scheme.name == OBO:
            id_ = id_.replace(":", "_", 1)
        return self.iri_prefix + quote(id_, _IRI_PUNCTUATION)

    def _from_iri(self, local_name: str) -> ExistingConcept:
        """The concept in an IRI, given without its prefix. It may be a CUI after any prefix."""
        scheme = self.storage.iri_scheme
        if scheme is None or scheme.name == UMLS or is_cui(local_name):
            return ExistingConcept(local_name)
        if scheme.name == OBO:
            return ExistingConcept(local_name.replace("_", ":", 1))
        return ExistingConcept(local_name, scheme=scheme.name, code=local_name)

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
FOUND_TECHNIQUE = 100
"""The `discoveryTechnique` of a found cTAKES mention. cTAKES's own components use 1 to 3."""
CLAMP_FOUND_KEY = "foundBy"
"""The key that marks a found CLAMP entity, in the JSON of its `attribute`."""


def is_found(get: FeatureGetter) -> bool:
    """Whether an annotation has the mark of one that `--find` added."""
    technique = str(get("discoveryTechnique"))
    return technique == str(FOUND_TECHNIQUE) or f'"{CLAMP_FOUND_KEY}"' in str(get("attribute"))
