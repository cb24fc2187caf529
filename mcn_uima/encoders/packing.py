"""Tokenizing and sequence packing: short texts share a row of tokens, so that little is padding.

An attention mask keeps the texts of a row from seeing each other.
"""

import json
import math
from collections.abc import Iterator, Sequence
from itertools import chain, count
from operator import attrgetter
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
import tokenizers
from numpy.typing import NDArray

from mcn_uima.model.embeddings import Indices, ranges

_WIDTH = 32
"""The number of tokens in a row. Wider rows waste less, but attention costs more."""


class Tokens(NamedTuple):
    """Sequences of token ids, end to end."""

    ids: Indices
    lengths: Indices
    starts: Indices

    @classmethod
    def of(cls, sequences: Sequence[Sequence[int]]) -> Self:
        lengths = np.fromiter(map(len, sequences), np.int64)
        ids = np.fromiter(chain.from_iterable(sequences), np.int64)
        return cls(ids, lengths, lengths.cumsum() - lengths)


class TokenizedTexts(NamedTuple):
    """The token ids of a batch of texts."""

    tokens: Tokens
    """The distinct sequences. Texts that differ only in letter case often have the same one."""
    rows: list[int]
    """The number of each text's sequence."""
    truncated: list[bool]


class Tokenizer:
    """An encoder's tokenizer, loaded without importing transformers."""

    def __init__(self, encoder: Path, max_tokens: int) -> None:
        self._tokenizer = tokenizers.Tokenizer.from_file(str(encoder / "tokenizer.json"))
        side = json.loads((encoder / "tokenizer_config.json").read_bytes()).get("truncation_side")
        self._tokenizer.no_padding()
        self._max_tokens, self._side = max_tokens, side or "right"
        config = json.loads((encoder / "config.json").read_bytes())
        self._positions = config.get("max_position_embeddings", 512)
        self._tokenizer.encode_special_tokens = True  # a "[SEP]" in a note is text

    def __call__(self, texts: Sequence[str], max_tokens: int | None = None) -> TokenizedTexts:
        """Tokenize texts. It loops with `map`, so that no Python code runs for each text."""
        limit = min(max_tokens or self._max_tokens, self._positions)
        self._tokenizer.enable_truncation(limit, direction=self._side)
        encodings = self._tokenizer.encode_batch_fast(list(texts))
        sequences = list(map(tuple, map(attrgetter("ids"), encodings)))
        numbers = dict(zip(dict.fromkeys(sequences), count()))
        return TokenizedTexts(
            Tokens.of(list(numbers)),
            list(map(numbers.__getitem__, sequences)),
            list(map(bool, map(attrgetter("overflowing"), encodings))),
        )


def packable_config(encoder: Path) -> dict[str, Any] | None:
    """The configuration of a plain BERT, such as SapBERT. It is None for any other network."""
    config: dict[str, Any] = json.loads((encoder / "config.json").read_bytes())
    plain = {"model_type": "bert", "hidden_act": "gelu", "position_embedding_type": "absolute"}
    is_plain = all(config.get(name, value) == value for name, value in plain.items())
    has_files = all((encoder / name).is_file() for name in ("tokenizer.json", "model.safetensors"))
    return config if is_plain and has_files and not config.get("is_decoder") else None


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

    @property
    def masked(self) -> NDArray[np.bool_]:
        """Rows by 1 by tokens by tokens: true where a token must not attend to another."""
        return np.not_equal(self.segments[:, None, :, None], self.segments[:, None, None, :])


def pack_batches(tokens: Tokens, most_tokens: int, shares: int = 1) -> Iterator[PackedBatch]:
    """Pack sequences into batches of at most about `most_tokens`.

    The number of batches is a multiple of `shares`, so that as many threads finish together.
    """
    width = int(max(tokens.lengths.max(initial=1), min(_WIDTH, tokens.lengths.sum())))
    return _split(*_rows(tokens.lengths, width), tokens, width, most_tokens, shares)


def unpacked_batches(tokens: Tokens, most_tokens: int, shares: int = 1) -> Iterator[PackedBatch]:
    """Batches of equally long texts, one to a row. No text then depends on the others at all."""
    most_tokens = min(most_tokens, math.ceil(len(tokens.ids) / shares))
    for length in filter(None, np.unique(tokens.lengths).tolist()):
        texts = np.flatnonzero(tokens.lengths == length)
        yield from _split(texts, np.ones_like(texts), tokens, length, most_tokens, 1)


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


def _split(
    texts: Indices, sizes: Indices, tokens: Tokens, width: int, most_tokens: int, shares: int
) -> Iterator[PackedBatch]:
    """Batches of equal size, since a small pass reads all the weights for little."""
    count = shares * math.ceil(len(sizes) * width / most_tokens / shares)
    firsts = np.append(0, sizes.cumsum())
    for part in range(count):
        start, stop = len(sizes) * part // count, len(sizes) * (part + 1) // count
        if start < stop:
            yield _pack(texts[firsts[start] : firsts[stop]], sizes[start:stop], tokens, width)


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
