"""The lexicon: what a vocabulary shows about its own terms.

It counts the concepts that use each term. It also looks at *minimal pairs*, two names that differ
in one term, and counts how often that difference keeps the concept or changes it:

    "renal cyst", "kidney cyst"        one concept: "renal" and "kidney" are equivalent
    "broad thumb", "narrow thumb"      two concepts: "broad" and "narrow" contrast
    "diabetes", "diabetes mellitus"    one concept: "mellitus" is equivalent to nothing

The file is a sorted table from hashes to numbers, so it opens at once at any size.
"""

import math
from array import array
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from enum import IntEnum
from functools import lru_cache
from itertools import combinations, pairwise
from pathlib import Path

import numpy as np

from mcn_uima.model.embeddings import map_array
from mcn_uima.model.manifest import ROWS, Manifest
from mcn_uima.records import Concept
from mcn_uima.text.spelling import text_hash
from mcn_uima.text.terms import is_number, terms_of

NOTHING = ""
"""Stands for the missing term, in a minimal pair of which one name is shorter."""

_FILE = "lexicon.npy"
_MOST_MINED_CONCEPTS, _RUN = 100_000, 1_000
"""Of a larger vocabulary, evenly spread runs of concepts are mined. That bounds the memory."""
_MOST_TERMS, _MOST_ALTERNATIVES = 8, 40
"""Longer names are not mined, nor patterns such as "... syndrome" that very many terms complete."""


class Relation(IntEnum):
    """What the minimal pairs say of two terms."""

    UNKNOWN = 0
    EQUIVALENT = 1
    CONTRAST = 2


class Lexicon:
    """A model's lexicon. A model of format 3 or older has an empty one."""

    def __init__(self, folder: Path, manifest: Manifest) -> None:
        self._keys = self._values = np.empty(0, np.int64)
        if manifest.format_version >= 4:
            self._keys, self._values = map_array(folder / ROWS / _FILE)
        self._concepts = manifest.concepts
        self._look_up = lru_cache(maxsize=65_536)(self._read)
        self.weight = lru_cache(maxsize=65_536)(self._weight)

    def knows(self, term: str) -> bool | None:
        """Whether any name has this term. It is None for an empty lexicon, which cannot tell."""
        return self._look_up(term) > 0 if len(self._keys) else None

    def relation(self, first: str, second: str) -> int:
        return self._look_up(_pair(first, second))

    def _weight(self, term: str) -> float:
        """The term's inverse document frequency, which is small for a common term."""
        return math.log(1 + self._concepts / (1 + self._look_up(term)))

    def _read(self, entry: str) -> int:
        key = text_hash(entry)
        index = self._keys.searchsorted(key)
        return (
            int(self._values[index]) if index < len(self._keys) and self._keys[index] == key else 0
        )


def write_lexicon(folder: Path, concepts: Iterable[Concept], count: int) -> None:
    entries: Counter[str] = Counter()
    pairs, stride = _MinimalPairs(), math.ceil(count / _MOST_MINED_CONCEPTS)
    for index, concept in enumerate(concepts):
        names = {frozenset(terms_of(name)) for name in concept.names}
        entries.update(frozenset().union(*names))
        if index // _RUN % stride == 0:
            pairs.add(index, names)
    for pair, relation in pairs.relations():
        entries[pair] = relation
    table = np.array([list(map(text_hash, entries)), list(entries.values())], np.int64)
    np.save(folder / ROWS / _FILE, np.ascontiguousarray(table[:, table[0].argsort()]))


class _MinimalPairs:
    """Finds minimal pairs by their *pattern*: the terms that the two names share."""

    def __init__(self) -> None:
        self._patterns, self._concepts, self._terms = array("q"), array("q"), list[str]()

    def add(self, concept_index: int, names: Iterable[frozenset[str]]) -> None:
        for terms in names:
            for term in (*terms, NOTHING) if len(terms) <= _MOST_TERMS else ():
                if (pattern := terms - {term}) and not (term and is_number(term)):
                    self._patterns.append(hash(pattern))
                    self._concepts.append(concept_index)
                    self._terms.append(term)

    def relations(self) -> Iterator[tuple[str, Relation]]:
        keeps, changes = Counter[str](), Counter[str]()
        for concepts_by_term in self._alternatives():
            for (first, firsts), (second, seconds) in combinations(concepts_by_term.items(), 2):
                (changes if firsts.isdisjoint(seconds) else keeps)[_pair(first, second)] += 1
        for pair, count in keeps.items():
            if count >= 2 and count >= 2 * changes[pair]:
                yield pair, Relation.EQUIVALENT
        for pair, count in changes.items():
            if count >= 2 and count >= 10 * keeps[pair]:
                yield pair, Relation.CONTRAST

    def _alternatives(self) -> Iterator[dict[str, set[int]]]:
        """For each pattern, the terms that complete it, and the concepts that each one gives."""
        patterns = np.asarray(self._patterns)
        order = patterns.argsort()
        starts = np.flatnonzero(patterns[order][1:] != patterns[order][:-1]) + 1
        for start, stop in pairwise([0, *starts.tolist(), len(order)]):
            if stop - start > 1:
                concepts_by_term = defaultdict(set)
                for entry in order[start:stop].tolist():
                    concepts_by_term[self._terms[entry]].add(self._concepts[entry])
                if len(concepts_by_term) <= _MOST_ALTERNATIVES:
                    yield concepts_by_term


def _pair(first: str, second: str) -> str:
    return f"{first} {second}" if first < second else f"{second} {first}"
