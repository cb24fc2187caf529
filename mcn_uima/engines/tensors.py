"""On torch: the float32 reference, and the fast path on CUDA, in half precision."""

from collections.abc import Sequence

import torch

from mcn_uima.compute.device import Device
from mcn_uima.compute.gpu_memory import AdaptiveBatchSize
from mcn_uima.encoders.checkpoint import model_checkpoint
from mcn_uima.encoders.packing import Pack, Tokenizer, packable_config, packs
from mcn_uima.encoders.torch_encoder import Encoder
from mcn_uima.engines import Nearest
from mcn_uima.linking.model import Model
from mcn_uima.model.embeddings import open_embeddings
from mcn_uima.model.manifest import ENCODER, reading
from mcn_uima.search.torch_search import NtSoftmax

_TOKENS_AT_ONCE = 65_536


class TensorEngine:
    def __init__(self, model: Model, device: Device, *, packed: bool) -> None:
        folder, manifest = model.folder, model.manifest
        self._device, self._pooling = device, manifest.encoder.pooling
        self._tokenizer: Tokenizer | None = None
        with reading(folder):
            rows = open_embeddings(folder, manifest, manifest.layout)
            if packed and packable_config(folder / ENCODER):
                self._tokenizer = Tokenizer(folder / ENCODER, manifest.encoder.max_tokens)
        self._encoder = Encoder(model_checkpoint(folder), manifest.encoder, device)
        self._layer = NtSoftmax(rows, manifest.temperature, model.threshold, device)
        self._room = AdaptiveBatchSize(_TOKENS_AT_ONCE)

    @torch.inference_mode()
    def nearest(self, texts: Sequence[str], count: int) -> Nearest:
        if self._tokenizer:
            distinct, places, truncated = self._tokenizer(texts)
            vectors = self._room.run(lambda size: self._encode(distinct, size))
        else:
            encoded, places = self._encoder.encode_distinct(texts)
            vectors, truncated = encoded.vectors, [encoded.truncated[place] for place in places]
        rankings = self._layer.rank(vectors, count)
        units = torch.nn.functional.normalize(vectors).cpu().numpy()
        return Nearest(units[places], [rankings[place] for place in places], truncated)

    def _encode(self, tokens: Sequence[Sequence[int]], size: int) -> torch.Tensor:
        vectors = torch.zeros(len(tokens), self._encoder.dimensions, device=self._device.place)
        for pack in packs(tokens, size):
            vectors[torch.tensor(pack.texts)] = self._embed(pack)
        self._encoder.check_finite(vectors)
        return vectors

    def _embed(self, pack: Pack) -> torch.Tensor:
        place, dtype = self._device.place, self._device.dtype
        arrays = (pack.ids, pack.positions, pack.owners, pack.starts, pack.lengths)
        ids, positions, owners, starts, lengths = (
            torch.from_numpy(array).to(place, non_blocking=True) for array in arrays
        )
        hidden = owners[:, None, :, None] != owners[:, None, None, :]
        states = self._encoder.states(
            input_ids=ids,
            position_ids=positions,
            token_type_ids=torch.zeros_like(ids),
            attention_mask=hidden.to(dtype) * torch.finfo(dtype).min,
        )
        if self._pooling == "cls":
            return states.flatten(0, 1)[starts]
        # Each token gets its text's sum. Adding by index would add in no fixed order on a GPU.
        return ((~hidden[:, 0]).float() @ states).flatten(0, 1)[starts] / lengths[:, None]
