"""The check that lets a model's encoder run in int8 on a CPU."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from mcn_uima.compute.device import has_onnx_runtime
from mcn_uima.encoders.packing import packable_config
from mcn_uima.model.manifest import ENCODER, EncoderSpec

FEWEST_DIMENSIONS = 512
"""A narrower encoder is fast already, and gains too little to be worth any change of an answer."""
_LEAST_MEAN_COSINE, _LEAST_COSINE = 0.9985, 0.995
"""Between a text's embeddings in int8 and in float32."""


def checked_for_int8(model: Path, spec: EncoderSpec, names: Iterable[str]) -> EncoderSpec:
    """The spec, with `int8` set if that keeps the embeddings of these names."""
    config = packable_config(model / ENCODER)
    if not config or config["hidden_size"] < FEWEST_DIMENSIONS or not has_onnx_runtime():
        return replace(spec, int8=False)
    from mcn_uima.encoders.bert_graph import can_quantize
    from mcn_uima.encoders.onnx_bert import OnnxBert

    if not can_quantize(config):
        return replace(spec, int8=False)
    texts = list(names)
    exact, quantized = (
        OnnxBert(model / ENCODER, config, spec, int8=int8).encode_for_search(texts).embeddings
        for int8 in (False, True)
    )
    cosines = (exact * quantized).sum(axis=1)
    keeps = cosines.mean() >= _LEAST_MEAN_COSINE and cosines.min() >= _LEAST_COSINE
    return replace(spec, int8=bool(keeps))
