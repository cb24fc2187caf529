"""The terms of many texts as arrays, so that one operation applies a rule to a whole batch.

A *phrase* is some or all of one text's terms. A function of a term runs once for each distinct
term. A function of two terms is slower, so it runs only where a mask allows.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain, count, filterfalse, repeat
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import DTypeLike, NDArray

from mcn_uima.compute.arrays import HOST, Array, Indices
from mcn_uima.text.terms import terms_of

Mask = NDArray[np.bool_]
Strings = NDArray[np.object_]


def objects(values: Iterable[object]) -> NDArray[np.object_]:
    return np.fromiter(values, object)


def apply_where(
    mask: Mask, function: Callable[..., Any], *columns: Array, dtype: DTypeLike = bool
) -> Array:
    """The function of the columns' elements where the mask is true, and 0 elsewhere."""
    results = np.zeros(len(mask), dtype)
    results[mask] = list(map(function, *(column[mask] for column in columns)))
    return results


class TermTable:
    """Numbers terms as it meets them, and remembers what functions of a term returned."""

    def __init__(self) -> None:
        self._terms: list[str] = []
        self._ids: dict[str, int] = {}
        self._columns: dict[object, tuple[Array, Mask]] = {}
        """For each function: its value for each term, and whether that is computed yet."""

    def __len__(self) -> int:
        return len(self._terms)

    def add(self, terms: Sequence[str]) -> Indices:
        new = list(filterfalse(self._ids.__contains__, dict.fromkeys(terms)))
        self._ids.update(zip(new, count(len(self))))
        self._terms += new
        return self.ids_of(terms)

    def ids_of(self, terms: Iterable[str]) -> Indices:
        """-1 for a term that was not added."""
        return np.fromiter(map(self._ids.get, terms, repeat(-1)), np.int64)

    def map(self, function: Callable[[str], object], ids: Indices, dtype: DTypeLike) -> Array:
        values, is_known = self._columns.get(function) or (np.empty(0, dtype), np.empty(0, bool))
        if len(values) < len(self):
            values, is_known = (np.pad(each, (0, len(self))) for each in (values, is_known))
            self._columns[function] = values, is_known
        if missing := list(dict.fromkeys(ids[~is_known[ids]].tolist())):
            terms = map(self._terms.__getitem__, missing)
            values[missing], is_known[missing] = np.fromiter(map(function, terms), dtype), True
        return values[ids]


@dataclass(frozen=True)
class Phrases:
    """A phrase for each of `count` texts, end to end. The arrays have an element for each term."""

    table: TermTable
    count: int
    owners: Indices
    """The number of the term's text. They are in ascending order."""
    ids: Indices

    @classmethod
    def of(cls, texts: Iterable[str], table: TermTable) -> Self:
        """All terms of these texts."""
        phrases = list(map(terms_of, texts))
        owners = np.arange(len(phrases)).repeat(np.fromiter(map(len, phrases), np.int64))
        return cls(table, len(phrases), owners, table.add(list(chain.from_iterable(phrases))))

    def __getitem__(self, selection: Mask | Indices | slice) -> Self:
        """The same phrases, with only the selected terms."""
        return type(self)(self.table, self.count, self.owners[selection], self.ids[selection])

    def singly(self) -> Self:
        """Each term as a phrase of its own."""
        return replace(self, count=len(self.ids), owners=np.arange(len(self.ids)))

    # These give a value for each term.

    @property
    def terms(self) -> Strings:
        return np.asarray(self.map(str, object))

    def map(self, function: Callable[[str], object], dtype: DTypeLike = bool) -> Array:
        return self.table.map(function, self.ids, dtype)

    def is_among(self, *terms: str) -> Mask:
        is_among: Mask = (self.table.ids_of(terms)[:, None] == self.ids).any(axis=0)
        return is_among

    @property
    def is_first(self) -> Mask:
        return np.diff(self.owners, prepend=-1) > 0

    @property
    def is_last(self) -> Mask:
        return np.diff(self.owners, append=self.count) > 0

    def count_in(self, other: Self) -> Indices:
        """How often the term is in the other phrase with the same number."""
        keys = np.sort(other._keys)
        return keys.searchsorted(self._keys, "right") - keys.searchsorted(self._keys)

    def count_earlier(self) -> Indices:
        """How often the term came before, in its own phrase."""
        order, counts = self._keys.argsort(kind="stable"), np.empty_like(self.ids)
        counts[order] = np.arange(len(order)) - self._keys[order].searchsorted(self._keys[order])
        return counts

    @cached_property
    def _keys(self) -> Indices:
        return self.owners << 32 | self.ids

    # These give a value for each phrase.

    @cached_property
    def sizes(self) -> Indices:
        return np.bincount(self.owners, minlength=self.count)

    def sum(self, values: Array) -> NDArray[np.float64]:
        return np.bincount(self.owners, values, self.count).astype(float)

    def any(self, mask: Mask) -> Mask:
        return np.bincount(self.owners[mask], minlength=self.count) > 0

    def first(self, values: Indices) -> Indices:
        """The first of a phrase's values that is not 0, or else 0."""
        given, results = self[values != 0], np.zeros(self.count, np.int64)
        results[given.owners[given.is_first]] = values[values != 0][given.is_first]
        return results

    def terms_of(self, owner: int) -> list[str]:
        start, stop = self.owners.searchsorted([owner, owner + 1])
        return list(self[start:stop].terms)


class TermPairs(NamedTuple):
    """Each term of some phrases, with each term of the other phrase that has the same number."""

    left: Phrases
    right: Phrases
    left_indices: Indices
    """Where each pair's left term is in the phrases that it came from."""
    right_indices: Indices

    @classmethod
    def of(cls, phrases: Phrases, others: Phrases) -> Self:
        sizes = others.sizes[phrases.owners]
        left = np.arange(len(sizes)).repeat(sizes)
        right = HOST.ranges(others.owners.searchsorted(phrases.owners), sizes)
        return cls(phrases[left], others[right], left, right)

    def agree_in(self, function: Callable[[str], Any]) -> Mask:
        """Whether the function, such as a term's first letter, is the same for both terms."""
        agree: Mask = self.left.map(function, object) == self.right.map(function, object)
        return agree

    def test(self, mask: Mask, function: Callable[[str, str], bool]) -> Mask:
        """The function of both terms where the mask is true, and false elsewhere."""
        results = np.zeros_like(mask)
        results[mask] = list(map(function, self.left[mask].terms, self.right[mask].terms))
        return results
