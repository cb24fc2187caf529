"""Two indexes of a vocabulary's names, which the ranker needs. Both open at once at any size.

The *fuzzy name index* finds misspelt and reworded names that the encoder misses. It is a sorted
array with two entries for each name. The high 32 bits are a hash of the name's consonant skeleton,
or of its sorted terms. The low 32 are its concept's index.

The *lexicon* is a sorted table from hashes to numbers. It counts the concepts that use each term.
It also looks at *minimal pairs*, two names that differ in one term, and counts how often that
difference keeps the concept and how often it changes it:

    "renal cyst", "kidney cyst"        one concept: "renal" and "kidney" are alike
    "broad thumb", "narrow thumb"      two concepts: "broad" and "narrow" contrast
    "diabetes", "diabetes mellitus"    one concept: "mellitus" is like nothing at all
"""

import math
import zlib
from array import array
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator
from functools import lru_cache
from itertools import combinations, pairwise
from pathlib import Path

import numpy as np

from mcn_uima.model.embeddings import map_array
from mcn_uima.model.manifest import ROWS
from mcn_uima.records import Concept
from mcn_uima.text.terms import is_number, skeleton, sorted_terms, terms_of, text_hash

NOTHING = ""
"""The missing term, in a minimal pair of which one name is shorter."""
_LEXICON_FILE = "lexicon.npy"
_CACHED_ENTRIES = 65_536
_ALL_CONCEPTS = "*"
_KEEPS = 2**32
"""The factor in a pair's value: this times the concepts that it keeps, plus the changes."""
_MOST_MINED_CONCEPTS, _RUN = 100_000, 1_000
"""How many concepts are mined at most, in evenly spread runs. That bounds the memory."""
_MOST_TERMS, _MOST_ALTERNATIVES = 8, 40
"""The limits on a name's terms, and on those that complete a pattern such as "... syndrome"."""
_MOST_HELD_OUT = 1_000
_FUZZY_FILE = "skeletons.npy"
_MOST_MATCHES = 32
_LOW_BITS = np.uint64(2**32 - 1)


def write_name_indexes(folder: Path, concepts: Iterable[Concept], count: int) -> None:
    """Write the fuzzy name index and the lexicon of these `count` concepts."""
    fuzzy = array("Q")
    entries, held_out = Counter({_ALL_CONCEPTS: count}), held_out_concepts(count)
    pairs, stride = _MinimalPairs(), math.ceil(count / _MOST_MINED_CONCEPTS)
    for index, concept in enumerate(concepts):
        names = {frozenset(terms_of(name)) for name in concept.names}
        hashes = {hashed for name in concept.names for hashed in _hashes(name)}
        fuzzy.extend(hashed << 32 | index for hashed in hashes)
        entries.update(frozenset().union(*names))
        if index // _RUN % stride == 0 and index not in held_out:
            pairs.add(index, names)
    np.save(folder / ROWS / _FUZZY_FILE, np.sort(np.asarray(fuzzy, np.uint64)))
    entries.update(pairs.values())
    table = np.array([list(map(text_hash, entries)), list(entries.values())], np.int64)
    np.save(folder / ROWS / _LEXICON_FILE, np.ascontiguousarray(table[:, table[0].argsort()]))


def held_out_concepts(count: int) -> range:
    """The concepts whose names are the ranker's examples. Their minimal pairs are not mined."""
    return range(0, count, max(4, count // _MOST_HELD_OUT))


class FuzzyNameIndex:
    """Finds the concepts that have a name with the same skeleton or terms as a text."""

    def __init__(self, folder: Path) -> None:
        self._entries = map_array(folder / ROWS / _FUZZY_FILE)

    def matches(self, text: str) -> list[int]:
        """The indices of the concepts, each once."""
        lowest = np.array([hashed << 32 for hashed in _hashes(text)], np.uint64)
        starts, stops = self._entries.searchsorted([lowest, lowest | _LOW_BITS]).tolist()
        found = [self._entries[a:b][:_MOST_MATCHES] for a, b in zip(starts, stops, strict=True)]
        return list(dict.fromkeys((np.concatenate(found) & _LOW_BITS).tolist()))


class Lexicon:
    """What a vocabulary shows about its own terms: how rare each is, and which are alike."""

    def __init__(self, folder: Path) -> None:
        self._keys, self._values = map_array(folder / ROWS / _LEXICON_FILE)
        self._look_up = lru_cache(_CACHED_ENTRIES)(self._read)
        self.concepts = self._look_up(_ALL_CONCEPTS)

    def knows(self, term: str) -> bool:
        """Whether any name has this term."""
        return self._look_up(term) > 0

    def count(self, term: str) -> int:
        """How many of the `concepts` have this term in a name."""
        return self._look_up(term)

    def weight(self, term: str) -> float:
        """The term's inverse document frequency, which is small for a common term."""
        return math.log(1 + self.concepts / (1 + self._look_up(term)))

    def likeness(self, term: str, other: str) -> float:
        """Near 1 if exchanging the terms keeps the concept, near -1 if not, and 0 if unknown."""
        keeps, changes = divmod(self._look_up(_pair(term, other)), _KEEPS)
        return (keeps - changes) / (keeps + changes + 1)

    def _read(self, entry: str) -> int:
        key = text_hash(entry)
        index = self._keys.searchsorted(key)
        is_found = index < len(self._keys) and self._keys[index] == key
        return int(self._values[index]) if is_found else 0


class _MinimalPairs:
    """Finds minimal pairs by their *pattern*: the terms that the two names share."""

    def __init__(self) -> None:
        self._patterns, self._concepts, self._terms = array("q"), array("q"), list[str]()

    def add(self, concept_index: int, names: Collection[frozenset[str]]) -> None:
        for terms in names:
            for term in (*terms, NOTHING) if len(terms) <= _MOST_TERMS else ():
                if (pattern := terms - {term}) and not (term and is_number(term)):
                    self._patterns.append(hash(pattern))
                    self._concepts.append(concept_index)
                    self._terms.append(term)

    def values(self) -> dict[str, int]:
        """The value of each pair, except those that were only seen to change one concept."""
        keeping: dict[str, set[int]] = defaultdict(set)
        values: Counter[str] = Counter()
        for concepts_by_term in self._alternatives():
            for first, second in combinations(concepts_by_term, 2):
                if shared := concepts_by_term[first] & concepts_by_term[second]:
                    keeping[_pair(first, second)].add(min(shared))
                else:
                    values[_pair(first, second)] += 1
        values.update({pair: _KEEPS * len(concepts) for pair, concepts in keeping.items()})
        return {pair: value for pair, value in values.items() if value > 1}

    def _alternatives(self) -> Iterator[dict[str, set[int]]]:
        """Yield, for each pattern, the terms that complete it and the concepts that each gives."""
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


def _hashes(text: str) -> tuple[int, int]:
    return skeleton(text), zlib.crc32(f"{sorted_terms(text)}.".encode())
