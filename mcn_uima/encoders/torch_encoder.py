"""Any Hugging Face encoder, with torch: the reference, and the encoder that builds and trains."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import torch
from torch.nn.attention import SDPBackend, sdpa_kernel

from mcn_uima.compute.device import Device
from mcn_uima.compute.gpu_memory import AdaptiveBatchSize, must_fit
from mcn_uima.encoders import EncodedTexts, NameVectors
from mcn_uima.encoders.checkpoint import Checkpoint
from mcn_uima.errors import McnError
from mcn_uima.model.manifest import EncoderSpec

_BATCH_TOKENS = {"cpu": 2_048, "cuda": 32_768}
# Not cuDNN's, which some GPUs prefer, but which makes a plan for each new shape of batch.
_ATTENTION = [SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]


@dataclass(frozen=True)
class PooledVectors:
    """The pooled vectors of some texts."""

    vectors: torch.Tensor
    """float32 on the encoder's device, a row for each text, not normalized."""
    truncated: list[bool]


class TorchEncoder:
    """A transformer and its tokenizer, on a device."""

    def __init__(self, checkpoint: Checkpoint, spec: EncoderSpec, device: Device) -> None:
        network, self._tokenizer = checkpoint.network, checkpoint.tokenizer
        config = network.config
        checkpoint.check_token_limit(spec)
        if config.is_encoder_decoder:
            network = network.get_encoder()
        with must_fit():
            self.network = network.to(device.torch_device, device.dtype)
        self._spec, self._device, self._positions = spec, device, checkpoint.most_tokens
        self._batch_size = AdaptiveBatchSize(_BATCH_TOKENS[device.torch_device.type])
        self.dimensions: int = config.hidden_size

    @torch.inference_mode()
    def encode(self, texts: Sequence[str], max_tokens: int | None = None) -> PooledVectors:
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
        return PooledVectors(vectors, truncated)

    def encode_for_search(
        self, texts: Sequence[str], max_tokens: int | None = None
    ) -> EncodedTexts:
        encoded = self.encode(texts, max_tokens)
        embeddings = torch.nn.functional.normalize(encoded.vectors)
        return EncodedTexts(embeddings, list(range(len(texts))), encoded.truncated)

    def encode_names(self, names: Sequence[str]) -> NameVectors:
        encoded = self.encode(names)
        return NameVectors(encoded.vectors.cpu().numpy(), sum(encoded.truncated))

    def check_finite(self, vectors: torch.Tensor) -> None:
        if not vectors.isfinite().all():
            raise McnError(
                f"{self._spec.name} gave vectors that are not finite, in {self._device.dtype}. "
                "If it overflows in half precision, use --exact or --device cpu."
            )

    def embed(self, tokens: Sequence[list[int]]) -> torch.Tensor:
        """One pass through the network, which gradients can follow."""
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
