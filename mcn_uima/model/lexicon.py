"""The lexicon: what a vocabulary shows about its own terms.

It counts the concepts that use each term. It also looks at *minimal pairs*, two names that differ
in one term, and counts how often that difference keeps the concept or changes it:

    "renal cyst", "kidney cyst"        one concept: "renal" and "kidney" are equivalent
    "broad thumb", "narrow thumb"      two concepts: "broad" and "narrow" contrast
    "diabetes", "diabetes mellitus"    one concept: "mellitus" is equivalent to nothing

The file is a sorted table from hashes to numbers, so it opens at once at any size.
"""

import math
import shutil
from array import array
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator
from enum import IntEnum
from functools import lru_cache
from itertools import combinations, pairwise
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from mcn_uima.compute.arrays import Indices
from mcn_uima.model.embeddings import map_array
from mcn_uima.model.manifest import LEXICON, ROWS, Manifest
from mcn_uima.records import Concept
from mcn_uima.text.spelling import text_digests, text_hash
from mcn_uima.text.terms import is_number, terms_of

NOTHING = ""
"""Stands for the missing term, in a minimal pair of which one name is shorter."""

_CACHED_TERMS = 65_536
_ALL_CONCEPTS, _RELATED_PAIRS = "*", "**"
"""The entries for the number of concepts, and of pairs of terms that keep a concept."""
_ENOUGH_RELATED_PAIRS, _COMMON = 500, 3
_MOST_MINED_CONCEPTS, _RUN = 100_000, 1_000
"""Of a larger vocabulary, evenly spread runs of concepts are mined. That bounds the memory."""
_EQUIVALENT_SHARE, _OPTIONAL_SHARE = 0.2, 0.4
"""Of the concepts that use the rarer of two terms, how many must have a pair that keeps them.
The second is for a term that is equivalent to nothing."""
_MOST_TERMS, _MOST_ALTERNATIVES = 8, 40
"""Longer names are not mined, nor patterns such as "... syndrome" that very many terms complete."""


class Relation(IntEnum):
    """What the minimal pairs say of two terms."""

    UNKNOWN = 0
    EQUIVALENT = 1
    """Many of the concepts that use one of them have the same name with the other."""
    RELATED = 2
    """Some do. A broad concept can list both "liver injury" and "liver failure"."""
    CONTRAST = 3


class Lexicon:
    """A model's lexicon. An older model that lacks one has an empty one."""

    def __init__(self, folder: Path, manifest: Manifest) -> None:
        self._keys = self._values = np.empty(0, np.int64)
        if manifest.has_lexicon:
            self._keys, self._values = map_array(folder / ROWS / LEXICON)
        self._look_up = lru_cache(_CACHED_TERMS)(self._read)
        self._concepts = self._look_up(_ALL_CONCEPTS) or 1
        self.has_synonyms = self._look_up(_RELATED_PAIRS) >= _ENOUGH_RELATED_PAIRS
        """Whether the vocabulary has enough of them to show which terms are alike."""

    def __len__(self) -> int:
        return len(self._keys)

    def knows(self, term: str) -> bool:
        """Whether any name has this term."""
        return self._look_up(term) > 0

    def is_common(self, term: str) -> bool:
        """Whether the term is so common that minimal pairs would show its common synonyms."""
        return self.has_synonyms and self._look_up(term) >= _COMMON

    def relations(self, firsts: NDArray[np.object_], seconds: NDArray[np.object_]) -> Indices:
        """The `Relation` of each pair of terms."""
        entries = np.minimum(firsts, seconds) + " " + np.maximum(firsts, seconds)
        if not len(self):
            return np.zeros(len(entries), np.int64)
        keys = _hashes(entries)
        at = self._keys.searchsorted(keys).clip(max=len(self) - 1)
        return np.where(self._keys[at] == keys, self._values[at], 0)

    def is_optional(self, term: str) -> bool:
        """Whether names mean the same without this term, as "diabetes" without "mellitus"."""
        return self._read(_pair(term, NOTHING)) == Relation.EQUIVALENT

    def weight(self, term: str) -> float:
        """The term's inverse document frequency, which is small for a common term."""
        return math.log(1 + self._concepts / (1 + self._look_up(term)))

    def _read(self, entry: str) -> int:
        key = text_hash(entry)
        index = self._keys.searchsorted(key)
        return int(self._values[index]) if index < len(self) and self._keys[index] == key else 0


def write_lexicon(folder: Path, concepts: Iterable[Concept], count: int) -> None:
    entries = Counter({_ALL_CONCEPTS: count})
    pairs, stride = _MinimalPairs(), math.ceil(count / _MOST_MINED_CONCEPTS)
    for index, concept in enumerate(concepts):
        names = {frozenset(terms_of(name)) for name in concept.names}
        entries.update(frozenset().union(*names))
        if index // _RUN % stride == 0:
            pairs.add(index, names)
    for pair, relation in pairs.relations():
        entries[pair] = relation
        entries[_RELATED_PAIRS] += relation != Relation.CONTRAST
    table = np.array([_hashes(entries), list(entries.values())], np.int64)
    np.save(folder / ROWS / LEXICON, np.ascontiguousarray(table[:, table[0].argsort()]))


def copy_lexicon(source: Path, folder: Path) -> None:
    shutil.copyfile(source / ROWS / LEXICON, folder / ROWS / LEXICON)


class _MinimalPairs:
    """Finds minimal pairs by their *pattern*: the terms that the two names share."""

    def __init__(self) -> None:
        self._patterns, self._concepts, self._terms = array("q"), array("q"), list[str]()
        self._uses: Counter[str] = Counter()

    def add(self, concept_index: int, names: Collection[frozenset[str]]) -> None:
        self._uses.update(frozenset().union(*names))
        for terms in names:
            for term in (*terms, NOTHING) if len(terms) <= _MOST_TERMS else ():
                if (pattern := terms - {term}) and not (term and is_number(term)):
                    self._patterns.append(hash(pattern))
                    self._concepts.append(concept_index)
                    self._terms.append(term)

    def relations(self) -> Iterator[tuple[str, Relation]]:
        keeping: dict[tuple[str, str], set[int]] = defaultdict(set)
        changes: Counter[tuple[str, str]] = Counter()
        for concepts_by_term in self._alternatives():
            for first, second in combinations(sorted(concepts_by_term), 2):
                if shared := concepts_by_term[first] & concepts_by_term[second]:
                    keeping[first, second].add(min(shared))
                else:
                    changes[first, second] += 1
        for terms, concepts in keeping.items():
            keeps, uses = len(concepts), min(self._uses[term] for term in terms if term)
            share = _OPTIONAL_SHARE if NOTHING in terms else _EQUIVALENT_SHARE
            if keeps >= max(3, 4 * changes[terms], share * uses):
                yield _pair(*terms), Relation.EQUIVALENT
            elif keeps >= 2 * changes[terms]:
                yield _pair(*terms), Relation.RELATED
        for terms, count in changes.items():
            if count >= max(2, 10 * len(keeping.get(terms, ()))):
                yield _pair(*terms), Relation.CONTRAST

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


def _hashes(entries: Iterable[str]) -> Indices:
    return np.frombuffer(text_digests(entries), ">i8").astype(np.int64)


def _pair(first: str, second: str) -> str:
    return f"{first} {second}" if first < second else f"{second} {first}"
