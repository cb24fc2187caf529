"""The map from an old model's concepts to a new model's, which follows merged ids."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from mcn_uima.model.concepts import ConceptTable
from mcn_uima.records import Concept

NONE = -1
"""The index of a concept that the other model lacks."""

_EXAMPLES = 3


class ConceptMap:
    """Which new concept each old concept became, and how the vocabulary changed."""

    def __init__(self, old: ConceptTable, new: ConceptTable) -> None:
        self._old, self._new = old, new
        self.new_indices = np.full(len(old) + 1, NONE, np.int64)
        """For each old concept, its new index or `NONE`. As in the labels, CUI-less comes last."""
        self.new_indices[-1] = len(new)
        self.old_indices = np.full(len(new), NONE, np.int64)
        """For each new concept, the old one with its id, or else the first that merged into it."""
        self.has_same_names, self._has_same_tuis = np.zeros((2, len(new)), np.bool_)
        """For each new concept, whether that old one has the same, in the same order."""
        self._merged: list[int] = []
        self.lost_merged_cuis = 0
        """How many retired CUIs led to an old concept, and do not lead to its new one."""
        for old_index, concept in enumerate(old):
            if (index := self._new_index(concept)) != NONE:
                successor, self.new_indices[old_index] = new.at(index), index
                lost_ids = set(concept.alternate_ids).difference(successor.ids)
                self.lost_merged_cuis += sum(map(concept.supersedes, lost_ids))
                if successor.id != concept.id:
                    self._merged.append(old_index)
                if successor.id == concept.id or self.old_indices[index] == NONE:
                    self.old_indices[index] = old_index
                    self.has_same_names[index] = successor.names == concept.names
                    self._has_same_tuis[index] = successor.tuis == concept.tuis

    def _new_index(self, concept: Concept) -> int:
        # An ontology's term keeps its own id, as an alternate one, when it gains or loses a CUI.
        # A plain number may be a row number, and an id that several concepts share tells nothing.
        alternates = (
            id_
            for id_ in concept.alternate_ids
            if not id_.isdecimal() and len(self._old.with_id(id_)) == 1
        )
        for ids in ([concept.id], alternates):
            for indices in map(self._new.named, ids):
                if len(indices) == 1:
                    return indices[0]
        return NONE

    @property
    def removed(self) -> NDArray[np.intp]:
        """The old indices of the concepts that the new model lacks."""
        return np.flatnonzero(self.new_indices == NONE)

    @property
    def unchanged(self) -> NDArray[np.int64]:
        """`old_indices`, but `NONE` for a concept whose names or TUIs changed."""
        return np.where(self.has_same_names & self._has_same_tuis, self.old_indices, NONE)

    def report(self) -> Iterator[tuple[str, str]]:
        """The label and the text of each line that says what changed."""
        added, removed = np.flatnonzero(self.old_indices == NONE), self.removed
        merges = [
            f"{self._old.at(index).id} into {self._new.at(int(self.new_indices[index])).id}"
            for index in self._merged[:_EXAMPLES]
        ]
        yield "Added", _concepts(len(added), _first_ids(self._new, added))
        yield "Removed", _concepts(len(removed), _first_ids(self._old, removed))
        yield "Merged", _concepts(len(self._merged), merges)
        gained = lost = 0
        for _, before, after in self._changed_names():
            gained, lost = gained + len(after - before), lost + len(before - after)
        yield "Names", f"{gained:,} added and {lost:,} removed, in the concepts that stay"

    def new_names(self) -> Iterator[tuple[int, str]]:
        """Each name that a concept did not have before, with that concept's new index."""
        for index in np.flatnonzero(self.old_indices == NONE).tolist():
            yield from ((index, name) for name in self._new.at(index).names)
        for index, before, after in self._changed_names():
            yield from ((index, name) for name in after - before)

    def _changed_names(self) -> Iterator[tuple[int, set[str], set[str]]]:
        """A changed concept's new index, its names before, merges included, and its names now."""
        merged_into: dict[int, list[int]] = defaultdict(list)
        for old_index in self._merged:
            merged_into[int(self.new_indices[old_index])].append(old_index)
        changed = np.flatnonzero((self.old_indices != NONE) & ~self.has_same_names).tolist()
        for index in {*changed, *merged_into}:
            sources = (int(self.old_indices[index]), *merged_into.get(index, ()))
            before = {name for source in sources for name in self._old.at(source).names}
            yield index, before, set(self._new.at(index).names)


def _first_ids(concepts: ConceptTable, indices: NDArray[np.intp]) -> list[str]:
    return [concepts.at(index).id for index in indices[:_EXAMPLES].tolist()]


def _concepts(count: int, examples: Sequence[str]) -> str:
    if not count:
        return "no concept"
    more = ", ..." if count > len(examples) else ""
    return f"{count:,} concept{'s' * (count > 1)}: {', '.join(examples)}{more}"
