"""BERT on ONNX Runtime: the fast encoder on a CPU. It imports neither torch nor transformers."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import safetensors

from mcn_uima.compute.device import threads
from mcn_uima.encoders import EncodedTexts, NameVectors
from mcn_uima.encoders.bert_graph import bert_session
from mcn_uima.encoders.packing import PackedBatch, pack_batches, unpacked_batches
from mcn_uima.encoders.tokenizer import Tokenizer, Tokens
from mcn_uima.errors import McnError
from mcn_uima.model.embeddings import Embeddings, normalized
from mcn_uima.model.manifest import EncoderSpec

_TOKENS_AT_ONCE = 512
_RENAMED = {"encoder.layer.": "l", "gamma": "weight", "beta": "bias", ".": "_"}


class OnnxBert:
    """The BERT of a model folder, on a CPU."""

    def __init__(
        self, encoder: Path, config: dict[str, Any], spec: EncoderSpec, *, int8: bool = False
    ) -> None:
        weights = _read_weights(encoder / "model.safetensors")
        self._words, self._spec = weights.pop("word_embeddings_weight"), spec
        self._tokenizer = Tokenizer(encoder, spec.max_tokens)
        self._heads, self.dimensions = config["num_attention_heads"], config["hidden_size"]
        self._session = bert_session(config, weights, int8=int8)
        # A text's place in a row changes last bits, which rounding to int8 would magnify.
        self._batches = unpacked_batches if int8 else pack_batches

    def encode_for_search(
        self, texts: Sequence[str], max_tokens: int | None = None
    ) -> EncodedTexts:
        sequences, rows, truncated = self._tokenizer(texts, max_tokens)
        return EncodedTexts(normalized(self._encode(sequences)), rows, truncated)

    def encode_names(self, names: Sequence[str]) -> NameVectors:
        sequences, rows, truncated = self._tokenizer(names)
        return NameVectors(self._encode(sequences)[rows], sum(truncated))

    def _encode(self, sequences: Tokens) -> Embeddings:
        vectors = np.zeros((len(sequences.lengths), self.dimensions), np.float32)
        batches = list(self._batches(sequences, _TOKENS_AT_ONCE, shares=threads()))
        with ThreadPoolExecutor(threads()) as pool:
            for batch, pooled in zip(batches, pool.map(self._embed, batches), strict=True):
                vectors[batch.texts] = pooled
        if not np.isfinite(vectors).all():
            raise McnError(f"{self._spec.name} gave vectors that are not finite.")
        return vectors

    def _embed(self, batch: PackedBatch) -> Embeddings:
        inputs = {
            "words": self._words[batch.ids.ravel()],
            "positions": batch.positions.ravel(),
            "mask": batch.masked * np.finfo(np.float32).min,
            "by_heads": np.array([*batch.ids.shape, self._heads, -1]),
        }
        states: Embeddings = self._session.run(None, inputs)[0]
        if self._spec.pooling == "cls":
            return states[batch.starts]
        spans = zip(batch.starts.tolist(), batch.lengths.tolist(), strict=True)
        return np.stack([states[at : at + length].sum(axis=0) / length for at, length in spans])


def _read_weights(path: Path) -> dict[str, Embeddings]:
    weights = {}
    with safetensors.safe_open(path, "numpy") as file:
        for key in file.keys():  # noqa: SIM118
            name = key.removeprefix("bert.").removeprefix("embeddings.")
            for old, new in _RENAMED.items():
                name = name.replace(old, new)
            if not name.startswith("pooler"):
                weights[name] = file.get_tensor(key)
    return weights
