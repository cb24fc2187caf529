"""Finds the places where a text names a concept unambiguously."""

from collections.abc import Iterable, Iterator

import numpy as np

from mcn_uima.records import Concept
from mcn_uima.text.abbreviations import looks_like_abbreviation
from mcn_uima.text.occurrences import Span
from mcn_uima.text.windows import WORD

_MOST_WORDS = 6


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
        matches = list(WORD.finditer(text))
        words, taken = tuple(match[0].lower() for match in matches), 0
        sizes = range(_MOST_WORDS, 0, -1)
        hashes = np.array(
            [hash(words[at : at + size]) for at in range(len(words)) for size in sizes], np.int64
        )
        starts, stops = (self._hashes.searchsorted(hashes, side) for side in ("left", "right"))
        for hit in np.flatnonzero(stops > starts).tolist():
            first = hit // _MOST_WORDS
            if first < taken:
                continue
            taken = min(first + sizes[hit % _MOST_WORDS], len(words))
            if taken - first > 1 or stops[hit] - starts[hit] == 1:
                span = matches[first].start(), matches[taken - 1].end()
                for index in self._concept_indices[starts[hit] : stops[hit]].tolist():
                    yield index, span


def _words(name: str) -> tuple[str, ...]:
    return tuple(word.lower() for word in WORD.findall(name))
