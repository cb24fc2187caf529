"""An open model: its manifest and concepts, with a run's threshold and the site's tables."""

from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

from mcn_uima.errors import McnError
from mcn_uima.linking.site_tables import Expansion, SiteTables
from mcn_uima.messages import printable
from mcn_uima.model.checksums import verify
from mcn_uima.model.concepts import ConceptTable
from mcn_uima.model.contexts import labelled_keys
from mcn_uima.model.fuzzy_index import FuzzyNameIndex
from mcn_uima.model.lexicon import Lexicon
from mcn_uima.model.manifest import Manifest, check_threshold, model_id, reading
from mcn_uima.records import Concept, Mention
from mcn_uima.text import squeeze
from mcn_uima.text.spelling import fold, key

_CACHED_TEXTS = 32_768
_PICKLED = ("folder", "site", "manifest", "threshold", "reads_context", "indexes", "_stored")


class Model:
    """A model without its encoder and embeddings. It opens at once, and can be sent to a worker."""

    def __init__(
        self,
        folder: Path,
        threshold: float | None = None,
        site: SiteTables | None = None,
        *,
        context: bool = True,
        manifest: Manifest | None = None,
        indexes: Path | None = None,
    ) -> None:
        """An unfinished or an upgraded model has its `manifest` given, and is not verified.

        `indexes` is the folder that has an upgraded model's lexicon and fuzzy name index.
        """
        self.folder, self.site, self.indexes = folder, site or SiteTables(), indexes or folder
        if printable(str(folder)) != str(folder):  # the libraries that read a model need UTF-8
            raise McnError(f"{printable(str(folder))}: a model's path must be UTF-8. Rename it.")
        self._stored = Manifest.read(folder) if indexes or not manifest else None
        self.manifest = manifest = manifest or Manifest.read(folder)
        self.threshold = manifest.threshold if threshold is None else check_threshold(threshold)
        self.reads_context = context and manifest.reranks
        if manifest == self._stored:
            with reading(folder):
                verify(folder, manifest.file_checksums)
        self._open()

    def _open(self) -> None:
        with reading(self.folder):
            self.concepts = ConceptTable(self.folder)
            if (count := len(self.concepts)) != self.manifest.concepts:
                raise ValueError(f"it has {count} concepts, not {self.manifest.concepts}")
            keys = labelled_keys(self.folder, self.manifest)
            if self.manifest.slope:
                self.fuzzy_index = FuzzyNameIndex(self.indexes)
                self.lexicon = Lexicon(self.indexes)
        self._labelled_keys = {text_key for text_key, *_ in keys}
        self.may_have_senses = lru_cache(_CACHED_TEXTS)(self._may_have_senses)
        self.check_unchanged()

    def __getstate__(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in _PICKLED}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._open()

    @cached_property
    def id(self) -> str:
        return model_id(self.folder)

    def check_unchanged(self) -> None:
        """Raise if the folder was replaced, which could mix two models' files."""
        if self._stored and Manifest.read(self.folder) != self._stored:
            raise McnError(f"{self.folder}: was replaced while it was loading. Start again.")

    def concept_or_none(self, index: int) -> Concept | None:
        """None for the index after the last concept's, which stands for CUI-less."""
        return self.concepts.at(index) if index < self.manifest.concepts else None

    def expand_abbreviations(self, mention: Mention) -> str:
        """The mention's text, with its abbreviations spelt out."""
        written = squeeze(mention.text)
        expanded = self.site.expand_abbreviations(mention, by_document=self.manifest.reranks)
        if expanded == written or self.site.defines(mention, written):
            return expanded
        # "MS Contin" is a name, whatever "MS" stands for.
        return written if self._is_name(written) else expanded

    def readings(self, mention: Mention) -> tuple[str, tuple[Expansion, ...]]:
        """The text to link, and the ways to spell it out if there are several."""
        written, text = squeeze(mention.text), self.expand_abbreviations(mention)
        if text != written and self.site.is_doubtful(mention, written) and self._is_name(written):
            # "Paresthesia (PE)" may be a definition or a remark.
            return written, (Expansion(text, 2 / 3), Expansion(written, 1 / 3))
        readings = self.site.readings(text)
        is_name = readings and not self.site.defines(mention, text) and self._is_name(text)
        return text, () if is_name else readings

    def _may_have_senses(self, text: str) -> bool:
        """False for a text that can have only one sense, which then needs no context."""
        is_labelled = key(text) in self._labelled_keys
        return is_labelled or len(self.fuzzy_index.matches(text)) > 1

    def _is_name(self, text: str) -> bool:
        indices = self.fuzzy_index.matches(text) if self.manifest.reranks else ()
        names = (name for index in indices for name in self.concepts.at(index).names)
        return fold(text) in map(fold, names)
