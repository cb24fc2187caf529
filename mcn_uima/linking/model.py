"""An open model: its manifest and concepts, with a run's threshold and the site's tables."""

from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

from mcn_uima.errors import McnError
from mcn_uima.linking.site_tables import Expansion, SiteTables
from mcn_uima.model.checksums import verify
from mcn_uima.model.concepts import ConceptTable
from mcn_uima.model.contexts import labelled_keys
from mcn_uima.model.fuzzy_index import FuzzyNameIndex
from mcn_uima.model.manifest import Manifest, check_threshold, model_id, reading
from mcn_uima.records import Mention
from mcn_uima.text import printable, squeeze
from mcn_uima.text.abbreviations import looks_like_abbreviation
from mcn_uima.text.spelling import fold, key

_CACHED_TEXTS = 32_768


class Model:
    """A model without its encoder and embeddings. It opens at once, and can be sent to a worker."""

    def __init__(
        self,
        folder: Path,
        threshold: float | None = None,
        site: SiteTables | None = None,
        *,
        context: bool = True,
    ) -> None:
        self.folder, self.site = folder, site or SiteTables()
        if printable(str(folder)) != str(folder):  # the libraries that read a model need UTF-8
            raise McnError(f"{printable(str(folder))}: a model's path must be UTF-8. Rename it.")
        self.manifest = manifest = Manifest.read(folder)
        self.threshold = manifest.threshold if threshold is None else check_threshold(threshold)
        self.context_weight = manifest.context_weight if context else 0.0
        with reading(folder):
            verify(folder, manifest.file_checksums)
        self._open()

    def _open(self) -> None:
        with reading(self.folder):
            self.concepts = ConceptTable(self.folder)
            if (count := len(self.concepts)) != self.manifest.concepts:
                raise ValueError(f"it has {count} concepts, not {self.manifest.concepts}")
            self.fuzzy_index = FuzzyNameIndex(self.folder) if self.manifest.reranks else None
            keys = labelled_keys(self.folder, self.manifest)
        self._labelled_keys = {text_key for text_key, *_ in keys}
        self.may_be_in_doubt = lru_cache(_CACHED_TEXTS)(self._may_be_in_doubt)
        self.check_unchanged()

    def __getstate__(self) -> tuple[Any, ...]:
        return self.folder, self.site, self.manifest, self.threshold, self.context_weight

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        self.folder, self.site, self.manifest, self.threshold, self.context_weight = state
        self._open()

    @cached_property
    def id(self) -> str:
        return model_id(self.folder)

    def check_unchanged(self) -> None:
        """Raise if the folder was replaced, which could mix two models' files."""
        if Manifest.read(self.folder) != self.manifest:
            raise McnError(f"{self.folder}: was replaced while it was loading. Start again.")

    def expand_abbreviations(self, mention: Mention) -> str:
        """The text to link: the mention's, with its abbreviations spelt out."""
        written = squeeze(mention.text)
        by_document = bool(self.manifest.weights.get("abbreviations"))
        expanded = self.site.expand_abbreviations(mention, by_document=by_document)
        if expanded == written or self.site.defines(mention, written):
            return expanded
        # "MS Contin" is a name, whatever "MS" stands for.
        return written if self._is_name(written) else expanded

    def readings(self, mention: Mention, text: str) -> tuple[Expansion, ...]:
        """The text spelt out in each of the senses that the site's table gives it."""
        readings = self.site.readings(text)
        is_name = readings and not self.site.defines(mention, text) and self._is_name(text)
        return () if is_name else readings

    def has_label_contexts(self, text: str) -> bool:
        return key(text) in self._labelled_keys

    def _may_be_in_doubt(self, text: str) -> bool:
        """False for a text that can have only one sense, which then needs no context."""
        if looks_like_abbreviation(text) or self.has_label_contexts(text):
            return True
        assert self.fuzzy_index
        return len(set(self.fuzzy_index.matches([text])[1].tolist())) != 1

    def _is_name(self, text: str) -> bool:
        if not self.fuzzy_index:
            return False
        _, indices = self.fuzzy_index.matches([text])
        names = (name for index in indices.tolist() for name in self.concepts.at(index).names)
        return fold(text) in map(fold, names)
