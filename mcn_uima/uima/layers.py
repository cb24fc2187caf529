"""Producers that keep a mention's concept in a string feature, such as CLAMP and INCEpTION."""

import json
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import quote, unquote

from mcn_uima.records import Concept, is_cui
from mcn_uima.uima.ctakes import CUILESS
from mcn_uima.uima.document import Edit, ExistingConcept, MentionFault

Features = Callable[[str], str]
"""An annotation's string features by name, with null as the empty string."""

_OBO_PREFIX = "http://purl.obolibrary.org/obo/"
_IRI_PUNCTUATION = "/:@!$&'()*+,;="


@dataclass(frozen=True, kw_only=True)
class Layer:
    """Which annotations of a type are mentions, and where their concept goes."""

    feature: str
    prefix: str = ""
    """What makes an IRI of an id."""
    no_concept: str | None = None
    """The producer's value for that."""
    codes: re.Pattern[str] | None = None
    """The source codes that the producer may write after a CUI."""
    name_at: tuple[str, str] | None = None
    """A feature that holds a JSON object, and the key in it for the concept's name."""
    tag_feature: str | None = None
    """If set, an annotation is a mention only if it has a concept, or one of `tags` here."""
    tags: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """Each with the cTAKES classes that such a mention may be of."""

    def existing(self, features: Features) -> tuple[ExistingConcept, ...]:
        self._details(features)  # a name that could not be rewritten is a fault
        value = features(self.feature).strip()
        if self.prefix and value.startswith(self.prefix):
            id_ = unquote(value.removeprefix(self.prefix))
            return (
                ExistingConcept(id_.replace("_", ":", 1) if self.prefix == _OBO_PREFIX else id_),
            )
        # Some list several CUIs. Whatever else is in such a list counts as an unknown concept.
        words = re.findall(r"[^\s,;|]+", self.codes.sub("", value) if self.codes else value)
        ids = words if any(map(is_cui, words)) else filter(None, [value])
        return tuple(
            ExistingConcept(id_, final=not self.prefix or id_ == CUILESS.id) for id_ in ids
        )

    def changes(self, features: Features, edit: Edit) -> dict[str, str | None]:
        """The features to set. None is null."""
        concept = edit.concept
        if concept is None:
            return {self.feature: self.no_concept} | self._naming(features, None)
        if concept == CUILESS:
            return {self.feature: concept.id} | self._naming(features, None)
        id_ = self.existing(features)[edit.keep[0]].id if edit.keep else concept.id
        if self.prefix == _OBO_PREFIX:  # it has no IRIs for CUIs
            id_ = next((i for i in (id_, *concept.ids) if ":" in i), id_).replace(":", "_", 1)
        value = self.prefix + quote(id_, _IRI_PUNCTUATION) if self.prefix else id_
        return {self.feature: value} | self._naming(features, concept)

    def _naming(self, features: Features, concept: Concept | None) -> dict[str, str | None]:
        if self.name_at is None:
            return {}
        (feature, key), details = self.name_at, self._details(features)
        if concept:
            details[key] = concept.name
        elif details.pop(key, None) is None:
            return {}
        return {feature: json.dumps(details, separators=(",", ":")) if details else None}

    def _details(self, features: Features) -> dict[str, Any]:
        if self.name_at is None:
            return {}
        try:
            details = json.loads(features(self.name_at[0]).strip() or "{}", strict=False)
        except (ValueError, RecursionError):
            details = None
        if not isinstance(details, dict):
            raise MentionFault(f"has no JSON object in its feature `{self.name_at[0]}`.")
        return details


CLAMP_ENTITY = "edu.uth.clamp.nlp.typesystem.ClampNameEntityUIMA"
CLAMP = Layer(
    feature="cui",
    no_concept="",
    codes=re.compile(r"[\w.-]+=?\[[^\]]*\]"),  # as in "C0004057, RxNorm=[1191]"
    name_at=("attribute", "umlsCuiDesc"),
    tag_feature="semanticTag",
    tags={
        "problem": ("DiseaseDisorderMention", "SignSymptomMention"),
        "treatment": ("MedicationMention", "ProcedureMention"),
        "test": ("LabMention", "ProcedureMention"),
        "drug": ("MedicationMention",),
    },
)
