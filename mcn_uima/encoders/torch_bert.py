"""BERT with torch, on packed sequences: the fast encoder on a GPU."""

from collections.abc import Sequence
from pathlib import Path

import torch

from mcn_uima.compute.arrays import Indices
from mcn_uima.compute.device import Device
from mcn_uima.compute.gpu_memory import AdaptiveBatchSize
from mcn_uima.encoders import EncodedTexts
from mcn_uima.encoders.checkpoint import model_checkpoint
from mcn_uima.encoders.packing import PackedBatch, pack_batches
from mcn_uima.encoders.tokenizer import Tokenizer
from mcn_uima.encoders.torch_encoder import TorchEncoder
from mcn_uima.model.manifest import ENCODER, EncoderSpec, reading

_TOKENS_AT_ONCE = 65_536


class TorchBert:
    """The BERT of a model folder, on a device."""

    def __init__(self, model: Path, spec: EncoderSpec, device: Device) -> None:
        with reading(model):
            self._tokenizer = Tokenizer(model / ENCODER, spec.max_tokens)
        self._encoder = TorchEncoder(model_checkpoint(model), spec, device)
        self._device, self._pooling = device, spec.pooling
        self._batch_size = AdaptiveBatchSize(_TOKENS_AT_ONCE)

    @torch.inference_mode()
    def encode_for_search(
        self, texts: Sequence[str], max_tokens: int | None = None
    ) -> EncodedTexts:
        sequences, rows, truncated = self._tokenizer(texts, max_tokens)
        shape = (len(sequences.lengths), self._encoder.dimensions)
        vectors = torch.zeros(shape, device=self._device.torch_device)

        def fill(size: int) -> None:
            for batch in pack_batches(sequences, size):
                vectors[self._to_device(batch.texts)] = self._embed(batch)

        self._batch_size.run(fill)
        self._encoder.check_finite(vectors)
        return EncodedTexts(torch.nn.functional.normalize(vectors), rows, truncated)

    def _to_device(self, array: Indices) -> torch.Tensor:
        """From pinned memory, a copy to a GPU does not wait for the passes before it."""
        tensor, device = torch.from_numpy(array), self._device.torch_device
        return (tensor.pin_memory() if device.type == "cuda" else tensor).to(
            device, non_blocking=True
        )

    def _embed(self, batch: PackedBatch) -> torch.Tensor:
        dtype = self._device.dtype
        arrays = (batch.ids, batch.positions, batch.segments, batch.starts, batch.lengths)
        ids, positions, segments, starts, lengths = map(self._to_device, arrays)
        masked = segments[:, None, :, None] != segments[:, None, None, :]
        states = self._encoder.hidden_states(
            input_ids=ids,
            position_ids=positions,
            token_type_ids=torch.zeros_like(ids),
            attention_mask=masked.to(dtype) * torch.finfo(dtype).min,
        )
        if self._pooling == "cls":
            return states.flatten(0, 1)[starts]
        # Each token gets its text's sum. Adding by index would add in no fixed order on a GPU.
        return ((~masked[:, 0]).float() @ states).flatten(0, 1)[starts] / lengths[:, None]
