"""The Python API, and the loading of a model from the settings, which every front end shares."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING

from mcn_uima.corpora.abbreviations import read_abbreviations
from mcn_uima.corpora.overrides import read_overrides
from mcn_uima.device import choose_device
from mcn_uima.errors import DocumentError
from mcn_uima.finding.finder import check_can_find
from mcn_uima.linking.linker import Linker
from mcn_uima.linking.model import Model
from mcn_uima.linking.retrieval import LocalRetriever, Retriever
from mcn_uima.linking.site_tables import SiteTables
from mcn_uima.pipeline.batch import AnnotatedDocument, annotate
from mcn_uima.pipeline.policy import Result
from mcn_uima.records import Link, Mention
from mcn_uima.settings import RunSettings
from mcn_uima.training.starter import STARTER, model_folder
from mcn_uima.training.upgrade import open_model_folder
from mcn_uima.uima.new_mentions import Note

if TYPE_CHECKING:
    from cassis import Cas


@dataclass(frozen=True)
class Annotated:
    """An annotated XMI document, with what was done to each of its mentions."""

    xmi: bytes = field(repr=False)
    results: list[Result]


@dataclass(eq=False)
class Normalizer(RunSettings):
    """A loaded model that links texts and annotates documents. Threads may share one.

    `model` is a folder or the string "starter". The other arguments are the options of
    `mcn-uima annotate`.
    """

    def __post_init__(self) -> None:
        super().__post_init__()
        self._linker = load_linker(self)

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

    def annotate_text(self, text: str) -> Annotated:
        """Find and link the mentions of a plain note, which becomes XMI in cTAKES's types."""
        if not isinstance(text, str):
            raise TypeError(f"annotate_text takes a string, not {type(text).__name__}")
        annotated = self._annotate(Note(text))
        return Annotated(annotated.xmi, annotated.results)

    def annotate_cas(self, cas: "Cas") -> list[Result]:
        """Annotate a cassis CAS in place."""
        return self._annotate(cas).results

    def _annotate(self, source: "bytes | Note | Cas") -> AnnotatedDocument:
        [annotated] = annotate([source], self._linker, self)
        if isinstance(annotated, DocumentError):
            raise annotated
        return annotated


def open_model(settings: RunSettings) -> Model:
    """Open the settings' model with the site's tables. This is quick, and loads no encoder."""
    model = open_model_folder(model_folder(settings.model))
    if settings.find:
        check_can_find(model)
    path = settings.abbreviations
    abbreviations = {} if path is None else read_abbreviations(Path(path))
    site = SiteTables(abbreviations, read_overrides(settings.override_files, model.concepts))
    if settings.threshold is None and settings.model != STARTER:  # it has a warning of its own
        model.manifest.warn_of_threshold()
    return replace(model, site=site, given_threshold=settings.threshold, context=settings.context)


def load_linker(settings: RunSettings, model: Model | None = None) -> Linker:
    """Load the settings' model, which may be open already."""
    model = model or open_model(settings)
    return Linker(model, load_retriever(settings, model))


def load_retriever(settings: RunSettings, model: Model) -> Retriever:
    """Load the encoder and the embeddings on the settings' device."""
    return LocalRetriever(model, choose_device(settings.device), exact=settings.exact)


def _as_mention(given: object, index: int) -> Mention:
    text = given.text if isinstance(given, Mention) else given
    if not isinstance(text, str):
        kind = "None" if text is None else f"a {type(text).__name__}"
        raise TypeError(
            f"link takes texts or mentions, but the text at index {index} is {kind}. Leave out a "
            'missing value, or pass "", which is CUI-less.'
        )
    return given if isinstance(given, Mention) else Mention(text)
