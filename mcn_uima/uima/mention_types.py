"""Which annotations are mentions: the user's settings, and the recognizer that applies them."""

import os
import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

from mcn_uima.errors import DocumentError
from mcn_uima.text import squeeze
from mcn_uima.uima.coding_schemes import scheme_of
from mcn_uima.uima.concept_feature import (
    CLAMP_CUI,
    CLAMP_ENTITY,
    CLAMP_TAG_FEATURE,
    ConceptFeature,
    FeatureGetter,
    is_found,
)
from mcn_uima.uima.ctakes import (
    CLAMP_TAGS,
    CONCEPTS_FEATURE,
    GENERAL_CLASSES,
    MENTION_CLASSES,
    TEXTSEM,
    TypeDeclarations,
)
from mcn_uima.uima.descriptors import read_types
from mcn_uima.uima.document import ConceptAccessor, ExistingConcept, MentionFault

CANDIDATES = 5
"""The default number of candidates that are reported for a mention."""
_NOT_STRINGS = ("begin", "end", "sofa", CONCEPTS_FEATURE)


@dataclass(kw_only=True, eq=False)
class DocumentSettings:
    """The user's options for reading mentions from documents and for writing concepts to them.

    By default, cTAKES's and CLAMP's mentions are read, and get concepts in their producer's format.
    Incompatible options raise `ValueError`.
    """

    typesystems: Sequence[str | os.PathLike[str]] = ()
    mention_types: Sequence[str] = ()
    concept_feature: str | None = None
    iri_prefix: str | None = None
    views: Sequence[str] = ()
    standoff: bool = False
    top_k: int | None = None

    def __post_init__(self) -> None:
        for name in ("typesystems", "mention_types", "views"):
            if isinstance(given := getattr(self, name), str | os.PathLike):
                raise TypeError(f"{name} takes a list")
            setattr(self, name, tuple(given))
        self.types = read_types(self.typesystems)
        feature, prefix = self.concept_feature, self.iri_prefix
        is_string = feature is None or (
            re.fullmatch(r"[^\W\d_]\w*", feature) and feature not in _NOT_STRINGS
        )
        faults = {
            f"--concept-feature needs a string feature's name, not {feature!r}.": not is_string,
            "--concept-feature needs --mention-type.": feature and not self.mention_types,
            "--mention-type needs a place for the concept: --concept-feature or --standoff.": (
                self.mention_types and not (feature or self.standoff)
            ),
            "The concept goes to --concept-feature or --standoff, not both.": (
                feature and self.standoff
            ),
            "--iri-prefix needs --concept-feature.": prefix is not None and not feature,
            "--iri-prefix is the start of an IRI, with no white space.": (
                prefix is not None and (not prefix or squeeze(prefix).replace(" ", "") != prefix)
            ),
            "--top-k must be at least 1.": self.top_k is not None and self.top_k < 1,
        }
        if fault := next((message for message, applies in faults.items() if applies), None):
            raise ValueError(fault)
        scheme_of(prefix or "")  # raises for a near miss of a well-known prefix
        try:
            _ = self.recognizer
        except DocumentError as error:
            raise ValueError(f"The type system {error}") from None

    @property
    def candidates(self) -> int:
        """How many candidates are listed for a mention."""
        return self.top_k or CANDIDATES

    @cached_property
    def recognizer(self) -> "MentionRecognizer":
        """The recognizer for the types that are known without seeing a document."""
        built_in = () if self.mention_types else (CLAMP_ENTITY,)
        return MentionRecognizer(self, self.types, (*self.types.supertypes, *built_in))

    def reads(self, view: str) -> bool:
        return not self.views or view in self.views


class MentionKind(NamedTuple):
    """What an annotation's type says about it as a mention."""

    mention_class: str
    classes: tuple[str, ...]
    """The mention classes of which a model must cover one."""
    feature: ConceptFeature | None
    """The string feature that holds its concept, or None for cTAKES's concept array."""

    def producer_concepts(
        self, annotation: Any, native: ConceptAccessor
    ) -> tuple[ExistingConcept, ...]:
        """The concepts that the producer gave an annotation, beside any stand-off link."""
        try:
            return () if self.feature and not self.feature.name else native.existing(annotation)
        except MentionFault:
            return ()


class MentionRecognizer:
    """Decides which annotations are mentions, under one settings and for one set of types."""

    def __init__(
        self, settings: DocumentSettings, types: TypeDeclarations, present: Collection[str]
    ) -> None:
        """Resolve the settings. `present` names the types that the document has, or may have."""
        self._types = types
        self.reads_ctakes = not settings.mention_types
        self.features: dict[str, ConceptFeature] = {}
        """The concept feature of each mention type that does not use cTAKES's concept array."""
        known = {*present, *types.supertypes}
        named = {name for wanted in settings.mention_types for name in resolve_type(wanted, known)}
        for name in present:
            lineage = set(types.lineage(name))
            if self.reads_ctakes and CLAMP_ENTITY in lineage:
                self.features[name] = CLAMP_CUI
            elif lineage & named:
                feature_name = settings.concept_feature or ""
                _check_feature(types, name, feature_name)
                is_clamp = CLAMP_ENTITY in lineage and feature_name == CLAMP_CUI.name
                feature = CLAMP_CUI if is_clamp else ConceptFeature(name=feature_name)
                self.features[name] = replace(feature, iri_prefix=settings.iri_prefix or "")

        self._ctakes_kinds: dict[str, MentionKind] = {}
        self.type_names = set(self.features)
        """The types to look for. A mention of any other type has a cTAKES concept array."""
        if self.reads_ctakes:
            for name in {*known, *(TEXTSEM + name for name in MENTION_CLASSES)} - self.type_names:
                if mention_class := types.mention_class(name, carries_concepts=False):
                    self._ctakes_kinds[name] = MentionKind(mention_class, (mention_class,), None)
            self.type_names.update(self._ctakes_kinds, (TEXTSEM + name for name in GENERAL_CLASSES))

    def kind(
        self, type_name: str, get: FeatureGetter, *, carries_concepts: bool
    ) -> MentionKind | None:
        """What mention an annotation is, if any. `carries_concepts` is about cTAKES's concepts."""
        if kind := self._ctakes_kinds.get(type_name):
            return kind
        feature = self.features.get(type_name)
        if feature and self.reads_ctakes:  # so it is a CLAMP entity, whose tag decides
            tag = get(CLAMP_TAG_FEATURE)
            classes = CLAMP_TAGS.get(tag.lower())
            if not (classes or get(feature.name).strip() or is_found(get)):
                return None
            return MentionKind(tag or type_name, classes or (type_name,), feature)
        mention_class = self._types.mention_class(type_name, carries_concepts=carries_concepts)
        if feature:
            return MentionKind(mention_class or type_name, (), feature)
        if mention_class and self.reads_ctakes:
            return MentionKind(mention_class, (mention_class,), None)
        return None


def is_named(type_name: str, wanted: str) -> bool:
    """Whether `wanted` is the type's full or short name, in any letter case."""
    return wanted.lower() in (type_name.lower(), type_name.rpartition(".")[2].lower())


def resolve_type(wanted: str, type_names: Collection[str]) -> list[str]:
    """The full name of the type that the user means, in a list that is empty if there is none."""
    matches = sorted(name for name in type_names if is_named(name, wanted))
    matches = [name for name in matches if name.endswith(wanted)] or matches
    if len(matches) > 1 and wanted not in matches:
        raise DocumentError(f"has several types {wanted}. Name one of {', '.join(matches)}.")
    return [wanted] if wanted in matches else matches


def _check_feature(types: TypeDeclarations, type_name: str, feature: str) -> None:
    """Refuse a feature that the type lacks, for which Java would refuse the whole document."""
    *declared, root_type = types.lineage(type_name)
    if not (feature and declared and root_type.startswith("uima.")):
        return  # not all of its features are known
    ranges = types.features_of(type_name)
    strings = [f for f, range_ in ranges.items() if "uima.cas.String" in types.lineage(range_)]
    if feature not in strings:
        raise DocumentError(
            f"gives {type_name} no string feature `{feature}`. It has: "
            f"{', '.join(strings) or 'none, so use --standoff'}."
        )
