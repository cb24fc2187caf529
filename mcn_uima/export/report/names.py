"""What the page can say of an id: its name, and whether the table of overrides may hold it."""

from collections.abc import Mapping
from typing import Any

from mcn_uima.corpora.labelled import gold_ids
from mcn_uima.export.report import budget
from mcn_uima.export.report.budget import clip
from mcn_uima.model.concepts import ConceptTable
from mcn_uima.records import Concept


class Names:
    def __init__(self, in_table: Mapping[str, str], concepts: ConceptTable | None) -> None:
        self._in_table, self._concepts = in_table, concepts

    def concept(self, id_: str) -> dict[str, Any]:
        """`valid` is null where only the model could tell."""
        name = self._in_table.get(id_)
        valid = None if name is None else True
        if self._concepts is not None:
            concept_indices = self._concepts.named(id_)
            name = self._concepts.at(concept_indices[0]).name if concept_indices else name
            valid = len(concept_indices) == 1
        if gold_ids(clip(id_)) != (id_,):
            valid = False
        return {"id": clip(id_), "name": name and clip(name), "valid": valid}

    def vocabulary(self) -> list[list[str]] | None:
        """Each concept's name and valid ids, if there is a model and they all fit."""
        if self._concepts is None:
            return None
        taken = budget.within(budget.VOCABULARY, map(self._listed, self._concepts))
        return taken if len(taken) == len(self._concepts) else None

    def _listed(self, concept: Concept) -> list[str]:
        name, each = clip(concept.name), map(self.concept, concept.ids)
        return [name, *(one["id"] for one in each if one["valid"] and one["name"] == name)]
