"""Sequence packing: several short texts share a row of tokens, so that little is padding.

An attention mask keeps the texts of a row from seeing each other.
"""

import json
import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import tokenizers
from numpy.typing import NDArray

from mcn_uima.compute.arrays import Indices

_WIDTH = 32
"""Wider rows waste less, but attention costs more."""


def packable_config(encoder: Path) -> dict[str, Any] | None:
    """The configuration of a plain BERT, such as SapBERT. It is None for any other network."""
    config: dict[str, Any] = json.loads((encoder / "config.json").read_bytes())
    plain = {"model_type": "bert", "hidden_act": "gelu", "position_embedding_type": "absolute"}
    is_plain = all(config.get(name, value) == value for name, value in plain.items())
    has_files = all((encoder / name).is_file() for name in ("tokenizer.json", "model.safetensors"))
    return config if is_plain and has_files and not config.get("is_decoder") else None


class TokenizedTexts(NamedTuple):
    """The token ids of a batch of texts."""

    sequences: list[tuple[int, ...]]
    """The distinct sequences. Texts that differ only in letter case often have the same one."""
    rows: list[int]
    """Each text's index in `sequences`."""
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
        limit = min(max_tokens or self._max_tokens, self._positions)
        self._tokenizer.enable_truncation(limit, direction=self._side)
        encodings, seen = (
            self._tokenizer.encode_batch_fast(list(texts)),
            dict[tuple[int, ...], int](),
        )
        rows = [seen.setdefault(tuple(encoding.ids), len(seen)) for encoding in encodings]
        return TokenizedTexts(
            list(seen), rows, [bool(encoding.overflowing) for encoding in encodings]
        )


class PackedBatch(NamedTuple):
    """The input of one pass through the network. The matrices are rows by tokens."""

    texts: list[int]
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


def pack_batches(
    tokens: Sequence[Sequence[int]], most_tokens: int, shares: int = 1
) -> Iterator[PackedBatch]:
    """The number of batches is a multiple of `shares`, so that as many threads finish together."""
    lengths = list(map(len, tokens))
    width = max(*lengths, min(_WIDTH, sum(lengths)), 1)
    return _split(_rows(lengths, width), tokens, width, most_tokens, shares)


def unpacked_batches(
    tokens: Sequence[Sequence[int]], most_tokens: int, shares: int = 1
) -> Iterator[PackedBatch]:
    """Batches of equally long texts, one to a row. No text then depends on the others at all."""
    by_length: dict[int, list[list[int]]] = defaultdict(list)
    for text, ids in enumerate(tokens):
        by_length[len(ids)].append([text])
    most_tokens = min(most_tokens, math.ceil(sum(map(len, tokens)) / shares))
    for length in filter(None, by_length):
        yield from _split(by_length[length], tokens, length, most_tokens, 1)


def _split(
    rows: list[list[int]],
    tokens: Sequence[Sequence[int]],
    width: int,
    most_tokens: int,
    shares: int,
) -> Iterator[PackedBatch]:
    """Batches of equal size, since a small pass reads all the weights for little."""
    count = shares * math.ceil(len(rows) * width / most_tokens / shares)
    for part in range(count):
        if some_rows := rows[len(rows) * part // count : len(rows) * (part + 1) // count]:
            yield _pack(some_rows, tokens, width)


def _rows(lengths: Sequence[int], width: int) -> list[list[int]]:
    """A row takes the longest text that fits, unless that leaves a gap that none could fill."""
    waiting: list[list[int]] = [[] for _ in range(width + 1)]
    for text, length in enumerate(lengths):
        waiting[length].append(text)
    rows: list[list[int]] = []
    while present := [length for length in range(width, 0, -1) if waiting[length]]:
        rows.append([])
        free = width
        while fitting := [length for length in present if length <= free and waiting[length]]:
            clean = (n for n in fitting if n == free or free - n >= fitting[-1])
            length = next(clean, fitting[0])
            rows[-1].append(waiting[length].pop())
            free -= length
    return rows


def _pack(rows: list[list[int]], tokens: Sequence[Sequence[int]], width: int) -> PackedBatch:
    texts = list(chain.from_iterable(rows))
    lengths = np.array([len(tokens[text]) for text in texts])
    before = np.cumsum(lengths) - lengths
    sizes = np.array(list(map(len, rows)))
    starts = before + (np.arange(len(rows)) * width - before[np.cumsum(sizes) - sizes]).repeat(
        sizes
    )
    steps = np.arange(lengths.sum()) - before.repeat(lengths)
    matrices = np.zeros((3, len(rows) * width), np.int64)
    matrices[2] = len(texts)
    matrices[:, starts.repeat(lengths) + steps] = (
        np.fromiter(chain.from_iterable(tokens[text] for text in texts), np.int64),
        steps,
        np.arange(len(texts)).repeat(lengths),
    )
    ids, positions, segments = matrices.reshape(3, len(rows), width)
    return PackedBatch(texts, ids, positions, segments, starts, lengths)
