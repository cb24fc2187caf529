"""Text encoders: transformers that turn texts into embeddings."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple, Protocol

from mcn_uima.compute.arrays import Array
from mcn_uima.compute.device import Device, has_onnx_runtime
from mcn_uima.encoders.packing import packable_config
from mcn_uima.model.embeddings import Embeddings
from mcn_uima.model.manifest import ENCODER, EncoderSpec, reading


class EncodedTexts(NamedTuple):
    """The embeddings of a batch of texts."""

    embeddings: Array
    """Unit vectors in float32, on the encoder's device."""
    rows: list[int]
    """Each text's row in `embeddings`. Texts with the same tokens may share one."""
    truncated: list[bool]
    """For each text, whether it was cut at the token limit."""


class NameVectors(NamedTuple):
    """The pooled vectors of some names, on the host and not normalized."""

    vectors: Embeddings
    truncated: int
    """How many names were cut at the token limit."""


class NameEncoder(Protocol):
    """An encoder as `build` uses it."""

    dimensions: int

    def encode_names(self, names: Sequence[str]) -> NameVectors: ...


class TextEncoder(Protocol):
    """An encoder as the linker uses it."""

    def encode_for_search(
        self, texts: Sequence[str], max_tokens: int | None = None
    ) -> EncodedTexts:
        """`max_tokens` replaces the model's limit, as far as the network allows."""


def load_name_encoder(model: Path, spec: EncoderSpec, device: Device) -> NameEncoder:
    """The fastest encoder that is not quantized."""
    with reading(model):
        bert_config = packable_config(model / ENCODER)
        if bert_config and not device.half and has_onnx_runtime():
            from mcn_uima.encoders.onnx_bert import OnnxBert

            return OnnxBert(model / ENCODER, bert_config, spec)
    from mcn_uima.encoders.checkpoint import model_checkpoint
    from mcn_uima.encoders.torch_encoder import TorchEncoder

    return TorchEncoder(model_checkpoint(model), spec, device)


def load_encoder(model: Path, spec: EncoderSpec, device: Device, *, exact: bool) -> TextEncoder:
    """The fastest encoder for this device, or with `exact` the reference.

    Each one's libraries are imported only if it is chosen, since torch's take seconds.
    """
    with reading(model):
        bert_config = None if exact else packable_config(model / ENCODER)
        if bert_config and not device.half:
            from mcn_uima.encoders.bert_graph import can_quantize
            from mcn_uima.encoders.onnx_bert import OnnxBert

            int8 = spec.int8 and can_quantize(bert_config)
            return OnnxBert(model / ENCODER, bert_config, spec, int8=int8)
    from mcn_uima.encoders.checkpoint import model_checkpoint
    from mcn_uima.encoders.torch_bert import TorchBert
    from mcn_uima.encoders.torch_encoder import TorchEncoder

    if bert_config:
        return TorchBert(model, spec, device)
    return TorchEncoder(model_checkpoint(model), spec, device)
