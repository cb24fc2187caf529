"""What the review page knows of concepts: names for those that it shows, and a list to search."""

from collections.abc import Iterable
from typing import Any, Literal

from mcn_uima.corpora.gold import look_up
from mcn_uima.corpora.overrides import concepts_named
from mcn_uima.export.report.packing import PackedLines
from mcn_uima.export.report.stats import RunStats
from mcn_uima.model.concepts import ConceptTable
from mcn_uima.records import Concept
from mcn_uima.uima.ctakes import MENTION_CLASSES
from mcn_uima.uima.semantic_types import likely_tuis

SearchScope = Literal["all", "preferred_names", "run", "page"]
"""What can be searched: every name of the model, each concept's preferred name, the names of the
run's concepts, or, without a model, only the names that the page shows."""

_VOCABULARY_BYTES = 2_600_000
_MOST_CONCEPTS_THAT_FIT = 300_000
_SYNONYMS_SHOWN = 4
_CODES_SHOWN = 3
_CLASS_OF_TUI = {tui: name for name in MENTION_CLASSES for tui in likely_tuis(name)}


class PageConcepts:
    """Describes concepts from the model if there is one, and else from the table and the XMI."""

    def __init__(self, stats: RunStats, table: ConceptTable | None) -> None:
        self._stats, self._table = stats, table

    def describe(self, id_: str) -> dict[str, Any]:
        """`in_model` is None if only the model could tell.

        `term` is the id of the ontology term that has `id_` as one of its possible CUIs.
        """
        name = self._stats.model_names.get(id_)
        description: dict[str, Any] = {
            "name": name or self._stats.producer_names.get(id_),
            "in_model": True if name else None,
        }
        if codes := self._stats.producer_codes.get(id_):
            description["codes"] = sorted(codes)[:_CODES_SHOWN]
        if self._table is None:
            return description
        if len(named := concepts_named(id_, self._table)) != 1:
            return description | {"in_model": False}
        description = _description(named[0], named[0].synonyms[:_SYNONYMS_SHOWN])
        term = self._table.at(look_up(id_, self._table)[0])
        if id_ in term.possible_cuis:
            description["term"] = term.id
        return description | {"in_model": True}

    def vocabulary(self) -> tuple[SearchScope, PackedLines]:
        """As much of the model's vocabulary as fits, with a line for each concept."""
        if (table := self._table) is None:
            return "page", PackedLines()
        if len(table) <= _MOST_CONCEPTS_THAT_FIT:
            if _pack(table, table, lines := PackedLines(), with_synonyms=True):
                return "all", lines
            if _pack(table, table, lines := PackedLines(), with_synonyms=False):
                return "preferred_names", lines
        stats = self._stats
        commonest = (id_ for id_, _ in stats.concepts.most_common())
        ids = dict.fromkeys([*commonest, *stats.producer_names, *stats.model_names])
        concepts = (table.at(index) for id_ in ids for index in table.named(id_))
        _pack(concepts, table, lines := PackedLines(), with_synonyms=True)
        return "run", lines


def _pack(
    concepts: Iterable[Concept], table: ConceptTable, lines: PackedLines, *, with_synonyms: bool
) -> bool:
    """Add concepts while they fit, and return whether all did."""
    for concept in concepts:
        others = (*concept.alternate_ids, *concept.possible_cuis)
        ids = [concept.id, *(id_ for id_ in others if len(concepts_named(id_, table)) == 1)]
        description = _description(concept, concept.synonyms if with_synonyms else ())
        if not lines.add(description | {"ids": ids}, _VOCABULARY_BYTES):
            return False
    return True


def _description(concept: Concept, synonyms: tuple[str, ...]) -> dict[str, Any]:
    classes = dict.fromkeys(_CLASS_OF_TUI[tui] for tui in concept.tuis if tui in _CLASS_OF_TUI)
    return {"name": concept.name, "synonyms": synonyms, "classes": list(classes)}
