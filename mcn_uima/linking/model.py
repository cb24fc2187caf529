"""An open model folder: all that linking needs but the arithmetic, so it opens at once."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from itertools import repeat
from pathlib import Path
from typing import Any

from mcn_uima.errors import McnError
from mcn_uima.linking.ranking import Query, Ranking
from mcn_uima.linking.site_tables import SiteTables
from mcn_uima.model.checksums import verify
from mcn_uima.model.concepts import ConceptTable
from mcn_uima.model.fuzzy_index import FuzzyNameIndex
from mcn_uima.model.manifest import Manifest, check_threshold, model_id, reading
from mcn_uima.records import Candidate, Link, Mention
from mcn_uima.text import squeeze
from mcn_uima.text.spelling import fold
from mcn_uima.uima.semantic_types import likely_tuis

_BLANK = Link(concept=None, similarity=0.0, probability=1.0)

Asked = Sequence[Query | Link]
"""For each mention, what to score, or its link where there is nothing to score."""


class Model:
    def __init__(
        self, folder: Path, threshold: float | None = None, site: SiteTables | None = None
    ) -> None:
        self.folder, self.site = folder, site or SiteTables()
        self.manifest = manifest = Manifest.read(folder)
        self.threshold = manifest.threshold if threshold is None else check_threshold(threshold)
        with reading(folder):
            verify(folder, manifest.checksums)
        self._open()

    def _open(self) -> None:
        with reading(self.folder):
            self.concepts = ConceptTable(self.folder)
            if (count := len(self.concepts)) != self.manifest.concepts:
                raise ValueError(f"it has {count} concepts, not {self.manifest.concepts}")
            self.skeletons = FuzzyNameIndex(self.folder) if self.manifest.has_terms else None
        self.check_unchanged()

    def __getstate__(self) -> tuple[Any, ...]:
        return self.folder, self.site, self.manifest, self.threshold

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        self.folder, self.site, self.manifest, self.threshold = state
        self._open()

    @cached_property
    def id(self) -> str:
        return model_id(self.folder)

    def check_unchanged(self) -> None:
        """One model's rows must never meet another's concepts."""
        if Manifest.read(self.folder) != self.manifest:
            raise McnError(f"{self.folder}: was replaced while it was loading. Start again.")

    def read_as(self, mention: Mention) -> str:
        """Its text with abbreviations spelt out, as far as this model does that."""
        by_document = bool(self.manifest.weights.get("abbreviations"))
        written, text = squeeze(mention.text), self.site.read_as(mention, by_document=by_document)
        if text == written or not self.skeletons or self.site.defines(mention, written):
            return text
        # "MS Contin" is a name, whatever "MS" stands for.
        names = (name for p in self.skeletons.owners(written) for name in self.concepts.at(p).names)
        return written if fold(written) in map(fold, names) else text

    def query(self, mention: Mention, top_k: int = 1, explain: bool = False) -> Query:
        mention_class = mention.mention_class if self.manifest.weights.get("class") else None
        return Query(self.read_as(mention), likely_tuis(mention_class), top_k, explain)

    def ask(self, mentions: Sequence[Mention], top_k: int, *, explain: bool = False) -> Asked:
        if top_k < 1:
            raise ValueError(f"top_k must be at least 1, not {top_k}")
        each = (self.site.override(one) or self.query(one, top_k, explain) for one in mentions)
        return [_BLANK if isinstance(one, Query) and not one.text else one for one in each]

    def links(self, asked: Asked, rankings: Mapping[Query, Ranking]) -> list[Link]:
        links = {query: self._link(ranking) for query, ranking in rankings.items()}
        return [links[one] if isinstance(one, Query) else one for one in asked]

    def _link(self, ranking: Ranking) -> Link:
        concepts = map(self.concepts.at, ranking.concept_indices)
        numbers = (ranking.similarities, ranking.probabilities, ranking.evidence or repeat(()))
        candidates = tuple(map(Candidate, concepts, *numbers))
        best = candidates[0]
        linked = ranking.is_linked(self.threshold)
        return Link(
            concept=best.concept if linked else None,
            similarity=best.similarity,
            probability=ranking.probability(self.threshold),
            candidates=candidates,
            tied=tuple(map(self.concepts.at, ranking.tied)) if linked else (),
            truncated=ranking.truncated,
            like_cuiless=ranking.like_cuiless,
        )


def queries_of(asked: Asked) -> list[Query]:
    return list(dict.fromkeys(one for one in asked if isinstance(one, Query)))
