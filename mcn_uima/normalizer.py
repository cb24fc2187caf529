"""The Python API: a loaded model that links texts and annotates documents."""

import os
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from mcn_uima.errors import DocumentError
from mcn_uima.loading import Files, load_linker
from mcn_uima.pipeline.batch import AnnotatedDocument, annotate
from mcn_uima.pipeline.policy import Cuiless, Existing, Nested, Result, UpdatePolicy
from mcn_uima.records import Link, Mention
from mcn_uima.uima.mention_types import AnnotationConfig

if TYPE_CHECKING:
    from cassis import Cas


@dataclass(frozen=True)
class Annotated:
    """An annotated XMI document, with what was done to each of its mentions."""

    xmi: bytes = field(repr=False)
    results: list[Result]


class Normalizer:
    """A loaded model. `model` is a folder or the string "starter".

    The other arguments mean what the options of `mcn-uima annotate` mean.
    """

    def __init__(
        self,
        model: str | os.PathLike[str],
        *,
        device: str = "auto",
        threshold: float | None = None,
        existing: Existing = "revise",
        cuiless: Cuiless = "leave",
        nested: Nested = "clear",
        typesystems: Iterable[str | os.PathLike[str]] = (),
        mention_types: Iterable[str] = (),
        concept_feature: str | None = None,
        iri_prefix: str | None = None,
        views: Iterable[str] = (),
        standoff: bool = False,
        top_k: int | None = None,
        abbreviations: str | os.PathLike[str] | None = None,
        overrides: Files = None,
        exact: bool = False,
        context: bool = True,
    ) -> None:
        self._policy = UpdatePolicy(existing=existing, cuiless=cuiless, nested=nested)
        self._config = AnnotationConfig.of(
            typesystems=typesystems,
            mention_types=mention_types,
            concept_feature=concept_feature,
            iri_prefix=iri_prefix,
            views=views,
            standoff=standoff,
            top_k=top_k,
        )
        self._linker = load_linker(
            model, device, threshold, abbreviations, overrides, exact, context
        )

    def link(
        self, mentions: Iterable[str | Mention], *, top_k: int = 5, explain: bool = False
    ) -> list[Link]:
        """A link for each text or mention, in order. One call for many is much faster."""
        if isinstance(mentions, str | Mention):
            raise TypeError("link takes a list of texts or mentions: link([text])")
        each = [_as_mention(mention, index) for index, mention in enumerate(mentions)]
        return self._linker.link(each, top_k, explain=explain)

    def annotate_xmi(self, xmi: bytes) -> Annotated:
        """Annotate uncompressed XMI or JSON CAS. Raises `DocumentError` if it is neither."""
        if not isinstance(xmi, bytes | bytearray):
            raise TypeError(f"annotate_xmi takes bytes, not {type(xmi).__name__}")
        annotated = self._annotate(bytes(xmi))
        return Annotated(annotated.xmi, annotated.results)

    def annotate_cas(self, cas: "Cas") -> list[Result]:
        """Annotate a cassis CAS in place."""
        return self._annotate(cas).results

    def _annotate(self, source: "bytes | Cas") -> AnnotatedDocument:
        [annotated] = annotate([source], self._linker, self._policy, self._config)
        if isinstance(annotated, DocumentError):
            raise annotated
        return annotated


def _as_mention(given: object, index: int) -> Mention:
    text = given.text if isinstance(given, Mention) else given
    if not isinstance(text, str):
        kind = "None" if text is None else f"a {type(text).__name__}"
        raise TypeError(
            f"link takes texts or mentions, but the text at index {index} is {kind}. Leave out a "
            'missing value, or pass "", which is CUI-less.'
        )
    return given if isinstance(given, Mention) else Mention(text)
