"""BERT on ONNX Runtime: the fast encoder on a CPU, which imports neither torch nor transformers.

The graph is written here, not exported at build time, so that it runs the weights of any model
folder as they are.
"""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import safetensors

from mcn_uima.compute.device import threads
from mcn_uima.compute.onnx_runtime import session
from mcn_uima.encoders import EncodedTexts
from mcn_uima.encoders.packing import PackedBatch, Tokenizer, pack_batches
from mcn_uima.errors import McnError
from mcn_uima.model.embeddings import Embeddings, normalized
from mcn_uima.model.manifest import EncoderSpec

_TOKENS_AT_ONCE = 1_024

_GRAPH = """
bert (float[T, H] words, int64[T] positions, float[R, 1, W, W] mask, int64[4] by_heads)
  => (float[T, H] x{layers}) {{
  flat = Shape(words)
  position_vectors = Gather(position_embeddings_weight, positions)
  summed = Add(words, position_vectors)
  x0 = LayerNormalization<epsilon = {epsilon}>(summed, LayerNorm_weight, LayerNorm_bias)
  {body}
}}"""
# `#` stands for the layer's number, and `@` for the next one's.
_LAYER = """
  q# = Gemm<transB = 1, alpha = {scale}, beta = {scale}>(
    x#, l#_attention_self_query_weight, l#_attention_self_query_bias)
  k# = Gemm<transB = 1>(x#, l#_attention_self_key_weight, l#_attention_self_key_bias)
  v# = Gemm<transB = 1>(x#, l#_attention_self_value_weight, l#_attention_self_value_bias)
  q_split# = Reshape(q#, by_heads)
  k_split# = Reshape(k#, by_heads)
  v_split# = Reshape(v#, by_heads)
  q_heads# = Transpose<perm = [0, 2, 1, 3]>(q_split#)
  k_heads# = Transpose<perm = [0, 2, 1, 3]>(k_split#)
  v_heads# = Transpose<perm = [0, 2, 1, 3]>(v_split#)
  k_transposed# = Transpose<perm = [0, 1, 3, 2]>(k_heads#)
  scores# = MatMul(q_heads#, k_transposed#)
  masked# = Add(scores#, mask)
  attention# = Softmax(masked#)
  mixed# = MatMul(attention#, v_heads#)
  joined# = Transpose<perm = [0, 2, 1, 3]>(mixed#)
  context# = Reshape(joined#, flat)
  attended# = Gemm<transB = 1>(
    context#, l#_attention_output_dense_weight, l#_attention_output_dense_bias)
  sum# = Add(attended#, x#)
  normed# = LayerNormalization<epsilon = {epsilon}>(
    sum#, l#_attention_output_LayerNorm_weight, l#_attention_output_LayerNorm_bias)
  expanded# = Gemm<transB = 1>(
    normed#, l#_intermediate_dense_weight, l#_intermediate_dense_bias)
  activated# = Gelu(expanded#)
  projected# = Gemm<transB = 1>(
    activated#, l#_output_dense_weight, l#_output_dense_bias)
  total# = Add(projected#, normed#)
  x@ = LayerNormalization<epsilon = {epsilon}>(
    total#, l#_output_LayerNorm_weight, l#_output_LayerNorm_bias)
"""
_RENAMED = {"encoder.layer.": "l", "gamma": "weight", "beta": "bias", ".": "_"}


class OnnxBert:
    """The BERT of a model folder, on a CPU."""

    def __init__(self, encoder: Path, config: dict[str, Any], spec: EncoderSpec) -> None:
        weights = _read_weights(encoder / "model.safetensors")
        self._words, self._spec = weights.pop("word_embeddings_weight"), spec
        self._tokenizer = Tokenizer(encoder, spec.max_tokens)
        self._heads, layers = config["num_attention_heads"], config["num_hidden_layers"]
        weights["position_embeddings_weight"] += weights.pop("token_type_embeddings_weight")[0]
        epsilon = f"{config.get('layer_norm_eps', 1e-12):e}"
        layer = _LAYER.format(epsilon=epsilon, scale=(self._heads / config["hidden_size"]) ** 0.5)
        body = "".join(layer.replace("#", str(n)).replace("@", str(n + 1)) for n in range(layers))
        graph = _GRAPH.format(layers=layers, epsilon=epsilon, body=body)
        self._session = session(graph, weights)

    def encode_for_search(
        self, texts: Sequence[str], max_tokens: int | None = None
    ) -> EncodedTexts:
        sequences, rows, truncated = self._tokenizer(texts, max_tokens)
        vectors = np.zeros((len(sequences), self._words.shape[1]), np.float32)
        batches = list(pack_batches(sequences, _TOKENS_AT_ONCE, shares=threads()))
        with ThreadPoolExecutor(threads()) as pool:
            for batch, pooled in zip(batches, pool.map(self._embed, batches), strict=True):
                vectors[batch.texts] = pooled
        if not np.isfinite(vectors).all():
            raise McnError(f"{self._spec.name} gave vectors that are not finite.")
        return EncodedTexts(normalized(vectors), rows, truncated)

    def _embed(self, batch: PackedBatch) -> Embeddings:
        """Mean pooling gives the sum, which normalizes to the same embedding."""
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
        return np.stack([states[start : start + length].sum(axis=0) for start, length in spans])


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
