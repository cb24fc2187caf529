"""The hierarchy of a vocabulary: which concept is a kind of which, or a product of which.

It is an SQLite table of edges between ids. An id need not be a concept: one that a filter dropped
stays in the table, so that its descendants still reach their ancestors.
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable
from functools import lru_cache
from typing import Any

from mcn_uima.errors import McnError
from mcn_uima.messages import listed
from mcn_uima.records import Concept
from mcn_uima.uima.coding_schemes import normal_code

EDGES = "parents (id TEXT, parent TEXT, source TEXT)"
"""The table's definition. Its columns are the fields of an `Edge`."""
INDEXES = """
CREATE INDEX upward ON parents (id, parent, source);
CREATE INDEX downward ON parents (parent, id, source);
"""
# The sources of UMLS disagree, and a path that switches between them soon leads anywhere. So a
# path stays in the first source that it uses. UNION ends a cycle.
_WALK = """
WITH RECURSIVE walk (id, source) AS (
    SELECT ?, ''
    UNION
    SELECT edge.{to}, max(edge.source, walk.source)
    FROM walk JOIN parents AS edge ON edge.{start} = walk.id
    WHERE walk.source = '' OR edge.source IN ('', walk.source)
)
SELECT DISTINCT id FROM walk
"""
_UP, _DOWN = _WALK.format(start="id", to="parent"), _WALK.format(start="parent", to="id")


class Hierarchy:
    """Answers questions about the table of edges. `select` runs a query with one column."""

    def __init__(self, select: Callable[..., list[Any]]) -> None:
        self._select = select
        self.ancestors = lru_cache(4_096)(self._ancestors)

    def __bool__(self) -> bool:
        return bool(self._select("SELECT 1 FROM parents LIMIT 1"))

    def __contains__(self, id_: str) -> bool:
        query = "SELECT 1 FROM parents WHERE id = ? OR parent = ? LIMIT 1"
        return bool(self._select(query, id_, id_))

    def parents(self, id_: str) -> list[str]:
        """The ids directly above this one."""
        return self._select("SELECT DISTINCT parent FROM parents WHERE id = ?", id_)

    def _ancestors(self, id_: str) -> frozenset[str]:
        """The ids above this one."""
        return frozenset(self._select(_UP, id_)) - {id_}

    def is_above(self, broader: str, narrower: str) -> bool:
        """Whether one id is an ancestor of another. In a cycle, neither is."""
        return broader in self.ancestors(narrower) and narrower not in self.ancestors(broader)

    def broadest(self, ids: Collection[str]) -> str | None:
        """The one of several ids that is above all the others, if there is one."""
        for id_ in ids:
            if all(self.is_above(id_, other) for other in ids if other != id_):
                return id_
        return None

    def under(self, wanted: Iterable[str], concepts: Iterable[Concept]) -> set[str]:
        """The ids that `--under` names, and all their descendants."""
        if not self:
            raise McnError(
                "--under needs a hierarchy, and the vocabulary has none. `build` reads one from "
                "MRREL.RRF, RXNREL.RRF, RF2, ICD-10-CM, OBO, OMOP's CONCEPT_ANCESTOR and "
                "CONCEPT_RELATIONSHIP, or a table's column `parents`."
            )
        roots = (root for id_ in wanted for root in self._roots(id_, concepts))
        return {id_ for root in roots for id_ in self._select(_DOWN, root)}

    def _roots(self, wanted: str, concepts: Iterable[Concept]) -> set[str]:
        """The ids that a user means by an id, an alternate id or a source code."""
        if spelling := next((each for each in (wanted, wanted.upper()) if each in self), None):
            return {spelling}
        scheme, code = normal_code("", wanted.lower())
        by_id, by_scheme = set(), defaultdict(set)
        for concept in concepts:
            if concept.id == wanted:
                return {wanted}
            if wanted.lower() in map(str.lower, concept.ids + concept.possible_cuis):
                by_id.add(concept.id)
            for name, own in concept.codes:
                if own.lower() == code and scheme in ("", normal_code(name, own)[0]):
                    by_scheme[name].add(concept.id)
        if by_id:
            return by_id
        if len(by_scheme) > 1:
            choices = listed(f"{name}:{wanted}" for name in by_scheme)
            raise McnError(f"--under {wanted} is a code in several schemes. Choose: {choices}.")
        if not by_scheme:
            raise McnError(
                f"--under {wanted} is neither an id nor a source code of the chosen sources. "
                "`mcn-uima link` finds the id of a name."
            )
        return by_scheme.popitem()[1]
