"""Which annotations are mentions, and where their concepts go."""

import os
import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Self

from mcn_uima.errors import DocumentError
from mcn_uima.text import squeeze
from mcn_uima.uima.ctakes import CONCEPTS_FEATURE, Types
from mcn_uima.uima.descriptors import read_types
from mcn_uima.uima.layers import CLAMP, CLAMP_ENTITY, Features, Layer

CANDIDATES = 5

_NOT_STRINGS = ("begin", "end", "sofa", CONCEPTS_FEATURE)


@dataclass(frozen=True, kw_only=True)
class AnnotationConfig:
    """A user's choices. With none, cTAKES's and CLAMP's mentions get concepts in their own way."""

    types: Types = field(default_factory=Types)
    mention_types: tuple[str, ...] = ()
    concept_feature: str | None = None
    iri_prefix: str | None = None
    views: tuple[str, ...] = ()
    standoff: bool = False
    top_k: int | None = None

    def __post_init__(self) -> None:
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
        if fault := next((message for message, holds in faults.items() if holds), None):
            raise ValueError(fault)
        try:
            MentionRecognizer(self, self.types, self.types.supertypes)
        except DocumentError as error:
            raise ValueError(f"The type system {error}") from None

    @classmethod
    def of(
        cls,
        typesystems: Iterable[str | os.PathLike[str]] = (),
        mention_types: Iterable[str] = (),
        views: Iterable[str] = (),
        **others: Any,
    ) -> Self:
        """From the arguments of the Python API."""
        lists = {"typesystems": typesystems, "mention_types": mention_types, "views": views}
        for name, given in lists.items():
            if isinstance(given, str | os.PathLike):
                raise TypeError(f"{name} takes a list")
        types = read_types(typesystems)
        return cls(types=types, mention_types=tuple(mention_types), views=tuple(views), **others)

    @property
    def candidates(self) -> int:
        return self.top_k or CANDIDATES

    def reads(self, view: str) -> bool:
        return not self.views or view in self.views


class MentionKind(NamedTuple):
    """Of a mention."""

    mention_class: str
    classes: tuple[str, ...]
    """See `Marked.classes`."""
    layer: Layer | None
    """None for cTAKES's own concept array."""


class MentionRecognizer:
    """A profile, applied to the types of one document."""

    def __init__(self, config: AnnotationConfig, types: Types, present: Collection[str]) -> None:
        self._types = types
        self.reads_ctakes = not config.mention_types
        self.layers: dict[str, Layer] = {}
        """For each present type whose mentions are not cTAKES's."""
        known = {*present, *types.supertypes}
        named = {name for wanted in config.mention_types for name in _resolve(wanted, known)}
        for name in present:
            lineage = set(types.lineage(name))
            if self.reads_ctakes and CLAMP_ENTITY in lineage:
                self.layers[name] = CLAMP
            elif lineage & named:
                feature = config.concept_feature or ""
                _check_feature(types, name, feature)
                is_clamp = CLAMP_ENTITY in lineage and feature == CLAMP.feature
                layer = replace(CLAMP, tag_feature=None) if is_clamp else Layer(feature=feature)
                self.layers[name] = replace(layer, prefix=config.iri_prefix or "")

    def kind(
        self, type_name: str, features: Features, *, carries_concepts: bool
    ) -> MentionKind | None:
        """None if the annotation is not a mention. `carries_concepts` means cTAKES's."""
        layer = self.layers.get(type_name)
        if layer and layer.tag_feature:
            tag = features(layer.tag_feature)
            classes = layer.tags.get(tag.lower())
            is_mention = classes or features(layer.feature).strip()
            return (
                MentionKind(tag or type_name, classes or (type_name,), layer)
                if is_mention
                else None
            )
        found = self._types.mention_class(type_name, carries_concepts=carries_concepts)
        if layer:
            return MentionKind(found or type_name, (), layer)
        return MentionKind(found, (found,), None) if found and self.reads_ctakes else None


def is_named(type_name: str, wanted: str) -> bool:
    """Users may give a type's full or short name, in any letter case."""
    return wanted.lower() in (type_name.lower(), type_name.rpartition(".")[2].lower())


def _resolve(wanted: str, names: Collection[str]) -> list[str]:
    """The type that a user means, or none."""
    found = sorted(name for name in names if is_named(name, wanted))
    found = [name for name in found if name.endswith(wanted)] or found
    if len(found) > 1 and wanted not in found:
        raise DocumentError(f"has several types {wanted}. Name one of {', '.join(found)}.")
    return [wanted] if wanted in found else found


def _check_feature(types: Types, type_name: str, feature: str) -> None:
    """An undeclared feature would fail the whole document in Java."""
    *own, top = types.lineage(type_name)
    if not (feature and own and top.startswith("uima.")):
        return  # not all of its features are known
    ranges = types.features_of(type_name)
    strings = [f for f, kind in ranges.items() if "uima.cas.String" in types.lineage(kind)]
    if feature not in strings:
        raise DocumentError(
            f"gives {type_name} no string feature `{feature}`. It has: "
            f"{', '.join(strings) or 'none, so use --standoff'}."
        )
