"""Text encoders: transformers that turn texts into embeddings."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple, Protocol

from mcn_uima.device import Device, has_onnx_runtime
from mcn_uima.encoders.tokens import plain_bert_config
from mcn_uima.model.embeddings import Embeddings, normalized
from mcn_uima.model.manifest import ENCODER, EncoderSpec, reading

FEWEST_DIMENSIONS = 384
"""The narrowest encoder that runs in int8, which is the narrowest that was measured."""
_LEAST_MEAN_COSINE, _LEAST_COSINE = 0.9985, 0.995
"""The lowest cosines allowed between a text's embeddings in int8 and in float32."""


class Encoded(NamedTuple):
    """What an encoder makes of some texts."""

    vectors: Embeddings
    """A pooled vector for each text, in float32 on the host. They are not normalized."""
    truncated: list[bool]
    """For each text, whether it was cut at the token limit."""


class Encoder(Protocol):
    """A transformer and its tokenizer, on a device."""

    dimensions: int
    is_batch_invariant: bool
    """Whether a text's vector is the same in any batch, to the last bit."""

    def encode(self, texts: Sequence[str], max_tokens: int | None = None) -> Encoded:
        """Encode texts. `max_tokens` replaces the model's limit, as far as the network allows."""


def load_encoder(model: Path, spec: EncoderSpec, device: Device, *, exact: bool = False) -> Encoder:
    """The fastest encoder for this device, or with `exact` the reference.

    Each one's libraries are imported only if it is chosen, since torch's take seconds.
    """
    with reading(model):
        bert_config = None if exact else plain_bert_config(model / ENCODER)
        if bert_config and not device.half and has_onnx_runtime():
            from mcn_uima.encoders.onnx_bert import OnnxBert, can_quantize

            int8 = spec.int8 and can_quantize(bert_config)
            return OnnxBert(model / ENCODER, bert_config, spec, int8=int8)
    from mcn_uima.encoders.checkpoint import model_checkpoint
    from mcn_uima.encoders.torch_encoder import TorchBert, TorchEncoder

    if bert_config:
        return TorchBert(model, spec, device)
    return TorchEncoder(model_checkpoint(model), spec, device)


def checked_for_int8(model: Path, spec: EncoderSpec, names: Sequence[str]) -> EncoderSpec:
    """The spec, with `int8` left on only if that keeps the embeddings of these names."""
    config = spec.int8 and has_onnx_runtime() and plain_bert_config(model / ENCODER)
    if not config or config["hidden_size"] < FEWEST_DIMENSIONS:
        return replace(spec, int8=False)
    from mcn_uima.encoders.onnx_bert import OnnxBert, can_quantize

    if not can_quantize(config):
        return replace(spec, int8=False)
    exact, quantized = (
        normalized(OnnxBert(model / ENCODER, config, spec, int8=int8).encode(names).vectors)
        for int8 in (False, True)
    )
    cosines = (exact * quantized).sum(axis=1)
    keeps = cosines.mean() >= _LEAST_MEAN_COSINE and cosines.min() >= _LEAST_COSINE
    return replace(spec, int8=bool(keeps))
