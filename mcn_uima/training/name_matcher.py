"""Finds the places where a text names a concept unambiguously."""

import re
from collections.abc import Generator, Iterable, Iterator
from itertools import islice

import numpy as np

from mcn_uima.records import Concept
from mcn_uima.text.abbreviations import looks_like_abbreviation
from mcn_uima.text.occurrences import Span
from mcn_uima.text.windows import WORD

_MOST_WORDS = 6
_WORDS_AT_ONCE = 16_384
"""A word takes about 700 bytes while it is looked up, so a long note goes in blocks."""


class NameMatcher:
    """A dictionary lookup over a vocabulary's names, except short forms. It holds only hashes."""

    def __init__(self, concepts: Iterable[Concept]) -> None:
        entries = (
            (hash(words), index)
            for index, concept in enumerate(concepts)
            for words in {_words(n) for n in concept.names if not looks_like_abbreviation(n)}
            if 0 < len(words) <= _MOST_WORDS
        )
        table = np.fromiter(entries, np.dtype((np.int64, 2)))
        self._hashes, self._concept_indices = table[table[:, 0].argsort(kind="stable")].T.copy()

    def find(self, text: str) -> Iterator[tuple[int, Span]]:
        """Each concept that the text names, with the place. The longest name wins.

        One word that names several concepts is ambiguous. A longer name that several share is
        nearly always one meaning under several ids, so it counts for each.
        """
        all_matches, matches = WORD.finditer(text), list[re.Match[str]]()
        while matches := [*matches, *islice(all_matches, _WORDS_AT_ONCE)]:
            # A name that starts in the last few words may go on in the next block.
            is_last = len(matches) < _WORDS_AT_ONCE
            starts = len(matches) if is_last else len(matches) - _MOST_WORDS
            taken = yield from self._find_in_block(matches, starts)
            matches = matches[max(taken, starts) :]

    def _find_in_block(
        self, matches: list[re.Match[str]], starts: int
    ) -> Generator[tuple[int, Span], None, int]:
        """The names that start in the first `starts` words. Returns how many words they reach."""
        words, taken = tuple(match[0].lower() for match in matches), 0
        sizes = range(_MOST_WORDS, 0, -1)
        hashes = np.array(
            [hash(words[at : at + size]) for at in range(starts) for size in sizes], np.int64
        )
        lows, highs = (self._hashes.searchsorted(hashes, side) for side in ("left", "right"))
        for hit in np.flatnonzero(highs > lows).tolist():
            first = hit // _MOST_WORDS
            if first < taken:
                continue
            taken = min(first + sizes[hit % _MOST_WORDS], len(words))
            if taken - first > 1 or highs[hit] - lows[hit] == 1:
                span = matches[first].start(), matches[taken - 1].end()
                for index in self._concept_indices[lows[hit] : highs[hit]].tolist():
                    yield index, span
        return taken


def _words(name: str) -> tuple[str, ...]:
    return tuple(word.lower() for word in WORD.findall(name))
