"""BERT on ONNX Runtime, in float32 or int8: the fast encoder on a CPU.

It imports neither torch nor transformers. The graph is written here, not exported at build time, so
that it runs the weights of any model folder as they are.
"""

import math
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial, reduce
from pathlib import Path
from typing import Any

import numpy as np
import safetensors
from numpy.typing import NDArray

from mcn_uima.device import threads
from mcn_uima.encoders import Encoded
from mcn_uima.encoders.onnx_runtime import session
from mcn_uima.encoders.tokens import Tokenizer, Tokens
from mcn_uima.errors import McnError
from mcn_uima.model.embeddings import Embeddings, Indices, ranges
from mcn_uima.model.manifest import EncoderSpec

_TOKENS_AT_ONCE = 256
_RENAMED = {"encoder.layer.": "l", "gamma": "weight", "beta": "bias", ".": "_"}
Weights = dict[str, NDArray[Any]]
_GRAPH = """
bert (float[T, H] words, int64[T] positions, int64[G] sizes, int64[G, 5] shapes)
  => (float[T, H] x{layers}) {{
  flat = Constant<value_ints = [-1, {dimensions}]>()
  group_shapes = SplitToSequence<keepdims = 0>(shapes)
  position_vectors = Gather(position_embeddings_weight, positions)
  summed = Add(words, position_vectors)
  x0 = LayerNormalization<epsilon = {epsilon}>(summed, LayerNorm_weight, LayerNorm_bias)
  {body}
}}"""
"""The texts lie end to end, with no padding. Attention runs on each group of equally long ones."""
# `#` stands for the layer's number, and `@` for the next one's.
_LAYER = """
  {queries_keys_values}
  groups# = SplitToSequence(qkv#, sizes)
  contexts# = SequenceMap(groups#, group_shapes) <
    body = attend# (float[N, D] group, int64[5] shape) => (float[N, H] context) {{
      by_texts = Reshape(group, shape)
      by_heads = Transpose<perm = [2, 0, 3, 1, 4]>(by_texts)
      q, k, v = Split<num_outputs = 3>(by_heads)
      scores = com.microsoft.FusedMatMul<transB = 1>(q, k)
      attention = Softmax(scores)
      mixed = MatMul(attention, v)
      joined = Transpose<perm = [0, 1, 3, 2, 4]>(mixed)
      context = Reshape(joined, flat)
    }}>
  context# = ConcatFromSequence<axis = 0>(contexts#)
  {attention_output}
  sum# = Add(attended#, x#)
  normed# = LayerNormalization<epsilon = {epsilon}>(
    sum#, l#_attention_output_LayerNorm_weight, l#_attention_output_LayerNorm_bias)
  {intermediate}
  activated# = Gelu(expanded#)
  {output}
  total# = Add(projected#, normed#)
  x@ = LayerNormalization<epsilon = {epsilon}>(
    total#, l#_output_LayerNorm_weight, l#_output_LayerNorm_bias)
"""
_LINEAR_LAYERS = {
    "queries_keys_values": ("x#", "qkv#", "l#_qkv"),
    "attention_output": ("context#", "attended#", "l#_attention_output_dense"),
    "intermediate": ("normed#", "expanded#", "l#_intermediate_dense"),
    "output": ("activated#", "projected#", "l#_output_dense"),
}
"""The names of each linear layer's input, output and weights."""
_FLOAT_LINEAR = "{y} = Gemm<transB = 1>({x}, {w}_weight, {w}_bias)"
_INT8_LINEAR = """
  {y}_shape = Shape({x})
  {y}_blocks = Reshape({x}, by_blocks)
  {y}_rotated = MatMul({y}_blocks, rotation)
  {y}_input = Reshape({y}_rotated, {y}_shape)
  {y}_sizes = Abs({y}_input)
  {y}_largest = ReduceMax({y}_sizes, last_axis)
  {y}_scale = Add({y}_largest, tiny)
  {y}_scaled = Div({y}_input, {y}_scale)
  {y}_bytes = QuantizeLinear({y}_scaled, step, middle)
  {y}_sums = com.microsoft.MatMulIntegerToFloat({y}_bytes, {w}_weight, step, {w}_scale, middle)
  {y}_product = Mul({y}_sums, {y}_scale)
  {y} = Add({y}_product, {w}_bias)
"""
_BLOCK = 32
"""How many dimensions are rotated together, which spreads an outlier over them."""
_ROTATION = reduce(np.kron, [np.array([[1, 1], [1, -1]]) / 2**0.5] * 5).astype(np.float32)
"""A Hadamard matrix. It is its own inverse."""
_STEPS = 127


class OnnxBert:
    """An `Encoder` for a plain BERT, on a CPU."""

    is_batch_invariant = True

    def __init__(
        self, encoder: Path, config: dict[str, Any], spec: EncoderSpec, *, int8: bool = False
    ) -> None:
        weights = _read_weights(encoder / "model.safetensors")
        self._words, self._spec = weights.pop("word_embeddings_weight"), spec
        self._tokenizer = Tokenizer(encoder, spec.max_tokens)
        self._heads, self.dimensions = config["num_attention_heads"], config["hidden_size"]
        self._session = _bert_session(config, weights, int8=int8)

    def encode(self, texts: Sequence[str], max_tokens: int | None = None) -> Encoded:
        tokens, rows, truncated = self._tokenizer(texts, max_tokens)
        vectors = np.zeros((len(tokens.lengths), self.dimensions), np.float32)
        batches = _batches(tokens.lengths, shares=threads())
        with ThreadPoolExecutor(threads()) as pool:
            embedded = pool.map(partial(self._embed, tokens), batches)
            for batch, pooled in zip(batches, embedded, strict=True):
                vectors[batch] = pooled
        if not np.isfinite(vectors).all():
            raise McnError(f"{self._spec.name} gave vectors that are not finite.")
        return Encoded(vectors[rows], truncated)

    def _embed(self, tokens: Tokens, batch: Indices) -> Embeddings:
        """The pooled vectors of some sequences, which are in the order of their lengths."""
        lengths = tokens.lengths[batch]
        widths, counts = np.unique(lengths, return_counts=True)
        inputs = {
            "words": self._words[tokens.ids[ranges(tokens.starts[batch], lengths)]],
            "positions": ranges(np.zeros_like(lengths), lengths),
            "sizes": counts * widths,
            "shapes": np.column_stack(np.broadcast_arrays(counts, widths, 3, self._heads, -1)),
        }
        states: Embeddings = self._session.run(None, inputs)[0]
        starts = lengths.cumsum() - lengths
        if self._spec.pooling == "cls":
            return np.asarray(states[starts])
        return np.asarray(np.add.reduceat(states, starts) / lengths[:, None], np.float32)


def _batches(lengths: Indices, shares: int) -> list[Indices]:
    """Sort sequences by length, and cut them into batches with about equally many tokens.

    The number of batches is a multiple of `shares`, so that as many threads finish together.
    """
    order = lengths.argsort(kind="stable")[np.count_nonzero(lengths == 0) :]
    total = int(lengths.sum())
    count = shares * math.ceil(total / _TOKENS_AT_ONCE / shares)
    cuts = lengths[order].cumsum().searchsorted(np.arange(1, count) * total / count, "right")
    return [batch for batch in np.split(order, cuts) if len(batch)]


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


def _bert_session(config: dict[str, Any], weights: Weights, *, int8: bool) -> Any:
    """A session from tokens' word vectors to their last hidden states. It changes `weights`."""
    layers, epsilon = config["num_hidden_layers"], f"{config.get('layer_norm_eps', 1e-12):e}"
    weights["position_embeddings_weight"] += weights.pop("token_type_embeddings_weight")[0]
    for number in range(layers):
        _join_projections(weights, f"l{number}", config)
        for *_, name in _LINEAR_LAYERS.values() if int8 else ():
            _quantize(weights, name.replace("#", str(number)))
    linear = _INT8_LINEAR if int8 else _FLOAT_LINEAR
    parts = {part: linear.format(x=x, y=y, w=w) for part, (x, y, w) in _LINEAR_LAYERS.items()}
    layer = _LAYER.format(epsilon=epsilon, **parts)
    body = "".join(layer.replace("#", str(n)).replace("@", str(n + 1)) for n in range(layers))
    if int8:
        weights["rotation"] = _ROTATION
        body = f"""
          by_blocks = Constant<value_ints = [-1, {_BLOCK}]>()
          last_axis = Constant<value_ints = [-1]>()
          tiny = Constant<value_float = 1e-30>()
          step = Constant<value_float = {1 / _STEPS}>()
          middle = Constant<value = uint8 {{128}}>()
          {body}"""
    sizes = {"layers": layers, "dimensions": config["hidden_size"]}
    return session(_GRAPH.format(epsilon=epsilon, body=body, **sizes), weights)


def can_quantize(config: dict[str, Any]) -> bool:
    """Whether this network can run in int8 on this processor."""
    has_whole_blocks = not (config["hidden_size"] % _BLOCK or config["intermediate_size"] % _BLOCK)
    return has_whole_blocks and _has_int8_products()


@cache
def _has_int8_products() -> bool:
    """Whether the processor multiplies bytes without overflow. An x86 without VNNI does not."""
    graph = "g (uint8[4, 64] a) => (int32[4, 64] c) { c = MatMulInteger(a, b) }"
    product = session(graph, {"b": np.full((64, 64), _STEPS, np.int8)})
    [sums] = product.run(None, {"a": np.full((4, 64), 255, np.uint8)})
    return bool((sums == 64 * 255 * _STEPS).all())


def _join_projections(weights: Weights, layer: str, config: dict[str, Any]) -> None:
    """Make one linear layer of the queries, keys and values, with the attention's scale in it."""
    scale = np.float32((config["num_attention_heads"] / config["hidden_size"]) ** 0.5)
    for kind in ("weight", "bias"):
        query, key, value = (
            weights.pop(f"{layer}_attention_self_{name}_{kind}")
            for name in ("query", "key", "value")
        )
        weights[f"{layer}_qkv_{kind}"] = np.concatenate([query * scale, key, value])


def _quantize(weights: Weights, name: str) -> None:
    """Rotate a layer's weights as its input will be, and give each output a scale of its own."""
    matrix = weights[f"{name}_weight"]
    rotated = (matrix.reshape(-1, _BLOCK) @ _ROTATION).reshape(matrix.shape)
    scale = np.maximum(rotated.max(axis=1), -rotated.min(axis=1)).clip(min=1e-30) / _STEPS
    rotated /= scale[:, None]
    weights[f"{name}_weight"] = np.rint(rotated, out=rotated).astype(np.int8).T.copy()
    weights[f"{name}_scale"] = scale
