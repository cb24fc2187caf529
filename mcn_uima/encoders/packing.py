"""Rows of tokens with next to no padding: short texts share a row, unseen by each other."""

import json
import math
from collections.abc import Iterator, Sequence
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import tokenizers
from numpy.typing import NDArray

Numbers = NDArray[np.int64]

_WIDTH = 32
"""Wider rows waste less, but attention costs more."""


def packable_config(encoder: Path) -> dict[str, Any] | None:
    """The configuration of a plain BERT, such as SapBERT. Other networks run as they come."""
    config: dict[str, Any] = json.loads((encoder / "config.json").read_bytes())
    plain = {"model_type": "bert", "hidden_act": "gelu", "position_embedding_type": "absolute"}
    is_plain = all(config.get(name, value) == value for name, value in plain.items())
    has_files = all((encoder / name).is_file() for name in ("tokenizer.json", "model.safetensors"))
    return config if is_plain and has_files and not config.get("is_decoder") else None


class Tokens(NamedTuple):
    distinct: list[tuple[int, ...]]
    """Texts that the tokenizer reads alike, as in another letter case, are encoded once."""
    places: list[int]
    """For each text, where it is in `distinct`."""
    truncated: list[bool]


class Tokenizer:
    def __init__(self, encoder: Path, max_tokens: int) -> None:
        self._own = tokenizers.Tokenizer.from_file(str(encoder / "tokenizer.json"))
        side = json.loads((encoder / "tokenizer_config.json").read_bytes()).get("truncation_side")
        self._own.no_padding()
        self._own.enable_truncation(max_tokens, direction=side or "right")
        self._own.encode_special_tokens = True  # a "[SEP]" in a note is text

    def __call__(self, texts: Sequence[str]) -> Tokens:
        encodings, seen = self._own.encode_batch_fast(list(texts)), dict[tuple[int, ...], int]()
        places = [seen.setdefault(tuple(one.ids), len(seen)) for one in encodings]
        return Tokens(list(seen), places, [bool(one.overflowing) for one in encodings])


class Pack(NamedTuple):
    """One pass through the network. The matrices are rows by tokens."""

    texts: list[int]
    ids: Numbers
    positions: Numbers
    owners: Numbers
    """Each token's place in `texts`. For padding it is the place after the last."""
    starts: Numbers
    """Each text's first token, counted through the rows."""
    lengths: Numbers

    @property
    def hidden(self) -> NDArray[np.bool_]:
        """Rows by 1 by tokens by tokens: whom each token must not attend to."""
        return np.not_equal(self.owners[:, None, :, None], self.owners[:, None, None, :])


def packs(tokens: Sequence[Sequence[int]], most_tokens: int, shares: int = 1) -> Iterator[Pack]:
    """Their number is a multiple of `shares`, so that as many threads finish together."""
    lengths = list(map(len, tokens))
    width = max(*lengths, min(_WIDTH, sum(lengths)), 1)
    rows = _rows(lengths, width)
    # Of equal size, since a small pass reads all the weights for little.
    count = shares * math.ceil(len(rows) * width / most_tokens / shares)
    for part in range(count):
        if own := rows[len(rows) * part // count : len(rows) * (part + 1) // count]:
            yield _pack(own, tokens, width)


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


def _pack(rows: list[list[int]], tokens: Sequence[Sequence[int]], width: int) -> Pack:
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
    ids, positions, owners = matrices.reshape(3, len(rows), width)
    return Pack(texts, ids, positions, owners, starts, lengths)
