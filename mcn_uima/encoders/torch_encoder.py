"""The encoders that run on torch: the reference for any network, and a fast BERT for a GPU."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

import torch
from torch.nn.attention import SDPBackend, sdpa_kernel

from mcn_uima.device import AdaptiveBatchSize, Device, must_fit
from mcn_uima.encoders import Encoded
from mcn_uima.encoders.checkpoint import Checkpoint, model_checkpoint
from mcn_uima.encoders.packing import PackedBatch, pack_batches
from mcn_uima.encoders.tokens import Tokenizer
from mcn_uima.errors import McnError
from mcn_uima.model.embeddings import Indices
from mcn_uima.model.manifest import ENCODER, EncoderSpec, reading

_BATCH_TOKENS = {"cpu": 2_048, "cuda": 32_768}
# Not cuDNN's, which some GPUs prefer, but which makes a plan for each new shape of batch.
_ATTENTION = [SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]
_TOKENS_AT_ONCE = 65_536


class TorchEncoder:
    """An `Encoder` for any Hugging Face network. It is the reference, and it can be trained."""

    is_batch_invariant = False

    def __init__(self, checkpoint: Checkpoint, spec: EncoderSpec, device: Device) -> None:
        network, self._tokenizer = checkpoint.network, checkpoint.tokenizer
        config = network.config
        checkpoint.check_token_limit(spec)
        if config.is_encoder_decoder:
            network = network.get_encoder()
        with must_fit("the encoder", network.num_parameters() * device.dtype.itemsize):
            self.network = network.to(device.torch_device, device.dtype)
        self._spec, self._device, self._positions = spec, device, checkpoint.most_tokens
        self._batch_size = AdaptiveBatchSize(_BATCH_TOKENS[device.torch_device.type])
        self.dimensions: int = config.hidden_size

    @torch.inference_mode()
    def encode(self, texts: Sequence[str], max_tokens: int | None = None) -> Encoded:
        limit = min(max_tokens or self._spec.max_tokens, self._positions)
        device = self._device.torch_device
        # One token more than the limit shows which texts are too long.
        tokens = self.tokenize(texts, limit + 1)
        truncated = [len(ids) > limit for ids in tokens]
        for index, cut in enumerate(truncated):
            if cut:
                [tokens[index]] = self.tokenize([texts[index]], limit)

        vectors = torch.zeros(len(texts), self.dimensions, device=device)

        def fill(size: int) -> None:
            for batch in _batches(tokens, size):
                vectors[batch] = self.embed([tokens[index] for index in batch])

        self._batch_size.run(fill)
        self.check_finite(vectors)
        return Encoded(vectors.cpu().numpy(), truncated)

    def check_finite(self, vectors: torch.Tensor) -> None:
        """Refuse vectors that have overflowed."""
        if not vectors.isfinite().all():
            raise McnError(
                f"{self._spec.name} gave vectors that are not finite, in {self._device.dtype}. "
                "If it overflows in half precision, use --exact or --device cpu."
            )

    def embed(self, tokens: Sequence[list[int]]) -> torch.Tensor:
        """Pool the vectors of some token sequences, in one pass that gradients can follow."""
        device, lengths = self._device.torch_device, list(map(len, tokens))
        width, pad = max(lengths), self._tokenizer.pad_token_id or 0
        ids = torch.tensor([ids + [pad] * (width - len(ids)) for ids in tokens], device=device)
        mask = None
        if min(lengths) < width:
            mask = (
                torch.arange(width, device=device) < torch.tensor(lengths, device=device)[:, None]
            )
        states = self.hidden_states(input_ids=ids, attention_mask=mask)
        if self._spec.pooling == "cls":
            return states[:, 0]
        if mask is None:
            return states.mean(dim=1)
        return (states * mask[..., None]).sum(dim=1) / mask.sum(dim=1, keepdim=True).clamp(min=1)

    def hidden_states(self, **inputs: torch.Tensor | None) -> torch.Tensor:
        with sdpa_kernel(_ATTENTION):
            states: torch.Tensor = self.network(**inputs).last_hidden_state
        return states.float()

    def tokenize(self, texts: Sequence[str], limit: int | None = None) -> list[list[int]]:
        """The token ids of each text, cut at the limit."""
        limit = limit or self._spec.max_tokens
        # A "[SEP]" in a note is text, not the tokenizer's separator.
        encoding = self._tokenizer(
            list(texts), truncation=True, max_length=limit, split_special_tokens=True
        )
        return list(encoding["input_ids"])


def _batches(tokens: Sequence[Sequence[int]], batch_tokens: int) -> Iterator[list[int]]:
    """Group texts of equal length, which need no padding and no attention mask."""
    by_length: dict[int, list[int]] = defaultdict(list)
    for index, ids in enumerate(tokens):
        if ids:
            by_length[len(ids)].append(index)
    for length, indices in by_length.items():
        size = max(1, batch_tokens // length)
        for start in range(0, len(indices), size):
            yield indices[start : start + size]


class TorchBert:
    """An `Encoder` for a plain BERT, on packed sequences."""

    is_batch_invariant = False

    def __init__(self, model: Path, spec: EncoderSpec, device: Device) -> None:
        with reading(model):
            self._tokenizer = Tokenizer(model / ENCODER, spec.max_tokens)
        self._encoder = TorchEncoder(model_checkpoint(model), spec, device)
        self._device, self._pooling = device, spec.pooling
        self.dimensions = self._encoder.dimensions
        self._batch_size = AdaptiveBatchSize(_TOKENS_AT_ONCE)

    @torch.inference_mode()
    def encode(self, texts: Sequence[str], max_tokens: int | None = None) -> Encoded:
        sequences, rows, truncated = self._tokenizer(texts, max_tokens)
        shape = (len(sequences.lengths), self.dimensions)
        vectors = torch.zeros(shape, device=self._device.torch_device)

        def fill(size: int) -> None:
            for batch in pack_batches(sequences, size):
                vectors[self._to_device(batch.texts)] = self._embed(batch)

        self._batch_size.run(fill)
        self._encoder.check_finite(vectors)
        return Encoded(vectors.cpu().numpy()[rows], truncated)

    def _to_device(self, array: Indices) -> torch.Tensor:
        """Copy an array to the device.

        From pinned memory, a copy to a GPU does not wait for the passes before it.
        """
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
