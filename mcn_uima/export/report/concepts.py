"""Describes concepts for the page, and packs as much of the vocabulary as fits for its search."""

from collections.abc import Iterable
from typing import Any, Literal

from mcn_uima.corpora.labelled import look_up
from mcn_uima.corpora.overrides import concepts_named
from mcn_uima.export.report.packing import PackedLines
from mcn_uima.export.report.reading import code_label
from mcn_uima.export.report.stats import RunStats
from mcn_uima.model.concepts import ConceptTable
from mcn_uima.records import UMLS, Concept
from mcn_uima.uima.ctakes import MENTION_CLASSES, likely_tuis

SearchScope = Literal["all", "preferred_names", "run", "page"]
"""What can be searched: every name of the model, each concept's preferred name, the names of the
run's concepts, or, without a model, only the names that the page shows."""
_VOCABULARY_BYTES = 2_600_000
_MOST_CONCEPTS_THAT_FIT = 300_000
_MAX_SYNONYMS = 8
_MAX_CODES = _MAX_PARENTS = 3
_CLASS_OF_TUI = {tui: name for name in MENTION_CLASSES for tui in likely_tuis(name)}


class PageConcepts:
    """Describes concepts from the model if there is one, and else from the table and the XMI."""

    def __init__(self, stats: RunStats, table: ConceptTable | None) -> None:
        self._stats, self._table = stats, table

    def describe(self, id_: str) -> dict[str, Any]:
        """Describe a concept for the page.

        `in_model` is None if only the model could tell. `term` is the id of the ontology term that
        has `id_` as one of its possible CUIs.
        """
        name, theirs = self._stats.model_names.get(id_), self._stats.producer_concepts.get(id_, ())
        tuis, codes = {each.tui for each in theirs}, {each.code for each in theirs}
        description: dict[str, Any] = {
            "name": name or max((each.name for each in theirs), default="") or None,
            "in_model": True if name else None,
        }
        if (table := self._table) is not None:
            description["in_model"] = len(named := concepts_named(id_, table)) == 1
            if description["in_model"]:
                concept, term = named[0], table.at(look_up(id_, table)[0])
                description |= _description(concept, concept.synonyms[:_MAX_SYNONYMS])
                description["parents"] = _parent_names(term, table)
                description["term"] = term.id if id_ in term.possible_cuis else None
                tuis.update(concept.tuis)
                codes.update(code_label(*code) for code in concept.codes if code[0] != UMLS)
        return description | {
            "classes": _classes(sorted(tuis)),
            "tuis": sorted(filter(None, tuis)),
            "codes": sorted(code for code in codes if code and not code.endswith(id_))[:_MAX_CODES],
        }

    def vocabulary(self) -> tuple[SearchScope, PackedLines]:
        """Pack as much of the model's vocabulary as fits, with a line for each concept."""
        if (table := self._table) is None:
            return "page", PackedLines()
        if len(table) <= _MOST_CONCEPTS_THAT_FIT:
            if _pack(table, table, lines := PackedLines(), with_synonyms=True):
                return "all", lines
            if _pack(table, table, lines := PackedLines(), with_synonyms=False):
                return "preferred_names", lines
        stats = self._stats
        commonest = (id_ for id_, _ in stats.concepts.most_common())
        ids = dict.fromkeys([*commonest, *sorted(stats.producer_concepts), *stats.model_names])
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
    """`cuis` are those that an ontology term may be, if several. A reviewer has to choose one."""
    cuis = {"cuis": concept.possible_cuis} if len(concept.possible_cuis) > 1 else {}
    return {"name": concept.name, "synonyms": synonyms, "classes": _classes(concept.tuis), **cuis}


def _classes(tuis: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(_CLASS_OF_TUI[tui] for tui in tuis if tui in _CLASS_OF_TUI))


def _parent_names(concept: Concept, table: ConceptTable) -> list[str]:
    indices = (index for id_ in table.hierarchy.parents(concept.id) for index in table.named(id_))
    return [table.at(index).name for index in indices][:_MAX_PARENTS]
