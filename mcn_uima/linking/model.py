"""An open model: its manifest and concepts, with a run's threshold and the site's tables."""

from dataclasses import dataclass, field, fields
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

from mcn_uima.errors import McnError
from mcn_uima.linking.site_tables import Expansion, SiteTables
from mcn_uima.model.concepts import ConceptTable
from mcn_uima.model.learnt import LabelledTexts, labelled_keys
from mcn_uima.model.manifest import Manifest, check_threshold, reading
from mcn_uima.model.names import FuzzyNameIndex, Lexicon
from mcn_uima.records import Concept, Mention
from mcn_uima.text import squeeze
from mcn_uima.text.terms import fold, key

_CACHED_TEXTS = 32_768


@dataclass(eq=False, repr=False)
class Model:
    """A model without its encoder and embeddings. It opens at once, and can be sent to a worker."""

    folder: Path
    manifest: Manifest
    id: str = ""
    stored: Manifest | None = None
    """The manifest as the folder has it. A model that is still being made has none, and no id."""
    indexes: Path | None = None
    """The folder with its lexicon and fuzzy name index, if that is not its own."""
    site: SiteTables = field(default_factory=SiteTables)
    given_threshold: float | None = None
    context: bool = True

    def __post_init__(self) -> None:
        folder, manifest, given = self.folder, self.manifest, self.given_threshold
        self.threshold = manifest.threshold if given is None else check_threshold(given)
        self.reads_context = self.context and manifest.reranks
        with reading(folder):
            self.concepts = ConceptTable(folder)
            if (count := len(self.concepts)) != manifest.concepts:
                raise ValueError(f"it has {count} concepts, not {manifest.concepts}")
            self._labelled_keys = {text_key for text_key, *_ in labelled_keys(folder, manifest)}
            if manifest.slope:
                self.fuzzy_index = FuzzyNameIndex(self.indexes or folder)
                self.lexicon = Lexicon(self.indexes or folder)
        self.may_have_senses = lru_cache(_CACHED_TEXTS)(self._may_have_senses)
        self.check_unchanged()

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle only the fields, so that a worker process opens the files for itself."""
        return Model, tuple(getattr(self, each.name) for each in fields(self))

    @cached_property
    def labels(self) -> LabelledTexts:
        with reading(self.folder):
            return LabelledTexts(self.folder, self.manifest)

    def check_unchanged(self) -> None:
        """Raise if the folder was replaced, which could mix two models' files."""
        if self.stored and Manifest.read(self.folder) != self.stored:
            raise McnError(f"{self.folder}: was replaced while it was loading. Start again.")

    def concept_or_none(self, index: int) -> Concept | None:
        """The concept at an index, or None for the one after the last, which is CUI-less."""
        return self.concepts.at(index) if index < self.manifest.concepts else None

    def expand_abbreviations(self, mention: Mention) -> str:
        """The mention's text, with its abbreviations spelt out."""
        written = squeeze(mention.text)
        expanded = self.site.expand_abbreviations(mention, by_document=self.manifest.reranks)
        if expanded == written or self.site.defines(mention, written):
            return expanded
        # "MS Contin" is a name, whatever "MS" stands for.
        return written if self.is_name(written) else expanded

    def readings(self, mention: Mention) -> tuple[str, tuple[Expansion, ...]]:
        """The text to link, and the ways to spell it out if there are several."""
        written, text = squeeze(mention.text), self.expand_abbreviations(mention)
        if text != written and self.site.is_doubtful(mention, written) and self.is_name(written):
            # "Paresthesia (PE)" may be a definition or a remark.
            return written, (Expansion(text, 2 / 3), Expansion(written, 1 / 3))
        readings = self.site.readings(text)
        is_name = readings and not self.site.defines(mention, text) and self.is_name(text)
        return text, () if is_name else readings

    def _may_have_senses(self, text: str) -> bool:
        """Whether a text can have several senses, and so needs its context."""
        is_labelled = key(text) in self._labelled_keys
        return is_labelled or len(self.fuzzy_index.matches(text)) > 1

    def is_name(self, text: str) -> bool:
        """Whether the text is a name of the vocabulary, in any letter case."""
        indices = self.fuzzy_index.matches(text) if self.manifest.reranks else ()
        names = (name for index in indices for name in self.concepts.at(index).names)
        return fold(text) in map(fold, names)
