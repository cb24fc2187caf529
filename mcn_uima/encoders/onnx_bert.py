"""BERT in float32 on ONNX Runtime, straight from a model folder's weights."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import safetensors

from mcn_uima.compute.device import threads
from mcn_uima.compute.onnx_runtime import session
from mcn_uima.encoders.packing import Pack, packs
from mcn_uima.model.embeddings import Embeddings
from mcn_uima.model.manifest import Pooling

_TOKENS_AT_ONCE = 1_024

_GRAPH = """
bert (float[T, H] words, int64[T] positions, float[R, 1, W, W] mask, int64[4] by_heads)
  => (float[T, H] x{layers}) {{
  flat = Shape(words)
  placed = Gather(position_embeddings_weight, positions)
  summed = Add(words, placed)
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
  k_turned# = Transpose<perm = [0, 1, 3, 2]>(k_heads#)
  scores# = MatMul(q_heads#, k_turned#)
  masked# = Add(scores#, mask)
  shares# = Softmax(masked#)
  mixed# = MatMul(shares#, v_heads#)
  joined# = Transpose<perm = [0, 2, 1, 3]>(mixed#)
  seen# = Reshape(joined#, flat)
  told# = Gemm<transB = 1>(
    seen#, l#_attention_output_dense_weight, l#_attention_output_dense_bias)
  sum# = Add(told#, x#)
  half# = LayerNormalization<epsilon = {epsilon}>(
    sum#, l#_attention_output_LayerNorm_weight, l#_attention_output_LayerNorm_bias)
  wide# = Gemm<transB = 1>(half#, l#_intermediate_dense_weight, l#_intermediate_dense_bias)
  bent# = Gelu(wide#)
  narrow# = Gemm<transB = 1>(bent#, l#_output_dense_weight, l#_output_dense_bias)
  total# = Add(narrow#, half#)
  x@ = LayerNormalization<epsilon = {epsilon}>(
    total#, l#_output_LayerNorm_weight, l#_output_LayerNorm_bias)
"""
_RENAMED = {"encoder.layer.": "l", "gamma": "weight", "beta": "bias", ".": "_"}


class OnnxBert:
    def __init__(self, encoder: Path, config: dict[str, Any], pooling: Pooling) -> None:
        weights = _read_weights(encoder / "model.safetensors")
        self._words, self._pooling = weights.pop("word_embeddings_weight"), pooling
        self._heads, layers = config["num_attention_heads"], config["num_hidden_layers"]
        weights["position_embeddings_weight"] += weights.pop("token_type_embeddings_weight")[0]
        epsilon = f"{config.get('layer_norm_eps', 1e-12):e}"
        layer = _LAYER.format(epsilon=epsilon, scale=(self._heads / config["hidden_size"]) ** 0.5)
        body = "".join(layer.replace("#", str(n)).replace("@", str(n + 1)) for n in range(layers))
        graph = _GRAPH.format(layers=layers, epsilon=epsilon, body=body)
        self._session = session(graph, weights)

    def encode(self, tokens: Sequence[Sequence[int]]) -> Embeddings:
        """Not normalized, and for mean pooling not divided either."""
        vectors = np.zeros((len(tokens), self._words.shape[1]), np.float32)
        each = list(packs(tokens, _TOKENS_AT_ONCE, shares=threads()))
        with ThreadPoolExecutor(threads()) as pool:
            for pack, own in zip(each, pool.map(self._embed, each), strict=True):
                vectors[pack.texts] = own
        return vectors

    def _embed(self, pack: Pack) -> Embeddings:
        inputs = {
            "words": self._words[pack.ids.ravel()],
            "positions": pack.positions.ravel(),
            "mask": pack.hidden * np.finfo(np.float32).min,
            "by_heads": np.array([*pack.ids.shape, self._heads, -1]),
        }
        states: Embeddings = self._session.run(None, inputs)[0]
        if self._pooling == "cls":
            return states[pack.starts]
        spans = zip(pack.starts.tolist(), pack.lengths.tolist(), strict=True)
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
