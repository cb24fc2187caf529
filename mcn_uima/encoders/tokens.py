"""A plain BERT's configuration and tokenizer, read without importing transformers."""

import json
from collections.abc import Sequence
from itertools import chain, count
from operator import attrgetter
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
import tokenizers

from mcn_uima.model.embeddings import Indices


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
    """An encoder's tokenizer."""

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


def plain_bert_config(encoder: Path) -> dict[str, Any] | None:
    """The configuration of a plain BERT, such as SapBERT. It is None for any other network."""
    config: dict[str, Any] = json.loads((encoder / "config.json").read_bytes())
    plain = {"model_type": "bert", "hidden_act": "gelu", "position_embedding_type": "absolute"}
    is_plain = all(config.get(name, value) == value for name, value in plain.items())
    has_files = all((encoder / name).is_file() for name in ("tokenizer.json", "model.safetensors"))
    return config if is_plain and has_files and not config.get("is_decoder") else None
