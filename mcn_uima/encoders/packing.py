"""Sequence packing, for a GPU: short texts share a row of tokens, so that little is padding.

An attention mask keeps the texts of a row from seeing each other.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from mcn_uima.encoders.tokens import Tokens
from mcn_uima.model.embeddings import Indices, ranges

_WIDTH = 32
"""The number of tokens in a row. Wider rows waste less, but attention costs more."""


class PackedBatch(NamedTuple):
    """The input of one pass through the network. The matrices are rows by tokens."""

    texts: Indices
    ids: Indices
    positions: Indices
    segments: Indices
    """Each token's text, as an index into `texts`. For padding it is `len(texts)`."""
    starts: Indices
    """Each text's first token, counted through the rows."""
    lengths: Indices


def pack_batches(tokens: Tokens, most_tokens: int) -> Iterator[PackedBatch]:
    """Pack sequences into batches of equal size, with at most about `most_tokens`."""
    width = int(max(tokens.lengths.max(initial=1), min(_WIDTH, tokens.lengths.sum())))
    texts, sizes = _rows(tokens.lengths, width)
    count = math.ceil(len(sizes) * width / most_tokens)
    firsts = np.append(0, sizes.cumsum())
    for part in range(count):
        start, stop = len(sizes) * part // count, len(sizes) * (part + 1) // count
        if start < stop:
            yield _pack(texts[firsts[start] : firsts[stop]], sizes[start:stop], tokens, width)


def _rows(lengths: Indices, width: int) -> tuple[Indices, Indices]:
    """The texts in the order of their rows, and how many texts each row has.

    Each pattern of lengths is used for as many rows as there are texts for.
    """
    waiting = {n: np.flatnonzero(lengths == n) for n in np.unique(lengths).tolist()[::-1] if n}
    texts, sizes = [np.empty(0, np.int64)], [np.empty(0, np.int64)]
    while pattern := _pattern({n: len(each) for n, each in waiting.items()}, width):
        count = min(len(waiting[length]) // pattern.count(length) for length in pattern)
        columns = []
        for length in pattern:
            columns.append(waiting[length][:count])
            waiting[length] = waiting[length][count:]
        texts.append(np.column_stack(columns).ravel())
        sizes.append(np.full(count, len(pattern)))
    return np.concatenate(texts), np.concatenate(sizes)


def _pattern(counts: dict[int, int], free: int) -> list[int]:
    """Choose the lengths of the texts that fill one row.

    A row takes the longest text that fits, unless that leaves a gap that none could fill.
    """
    pattern = []
    while fitting := [length for length, count in counts.items() if count and length <= free]:
        clean = (n for n in fitting if n == free or free - n >= fitting[-1])
        pattern.append(length := next(clean, fitting[0]))
        counts[length] -= 1
        free -= length
    return pattern


def _pack(texts: Indices, sizes: Indices, tokens: Tokens, width: int) -> PackedBatch:
    lengths, rows = tokens.lengths[texts], len(sizes)
    before = lengths.cumsum() - lengths
    starts = before + (np.arange(rows) * width - before[sizes.cumsum() - sizes]).repeat(sizes)
    matrices = np.zeros((3, rows * width), np.int64)
    matrices[2] = len(texts)
    matrices[:, ranges(starts, lengths)] = (
        tokens.ids[ranges(tokens.starts[texts], lengths)],
        ranges(np.zeros_like(lengths), lengths),
        np.arange(len(texts)).repeat(lengths),
    )
    ids, positions, segments = matrices.reshape(3, rows, width)
    return PackedBatch(texts, ids, positions, segments, starts, lengths)
