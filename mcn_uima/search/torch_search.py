"""The NT-softmax layer of Xu and Miller (2022) on torch, scored in blocks.

With s_i the cosine between a mention and concept i, and the constant s_0 for CUI-less:

    P(i | mention) = exp(s_i / temperature) / sum over j = 0..n of exp(s_j / temperature)
"""

from collections.abc import Iterator
from dataclasses import dataclass

import torch

from mcn_uima.compute.device import Device
from mcn_uima.compute.gpu_memory import AdaptiveBatchSize, loading
from mcn_uima.linking.ranking import SPARE_RANKS, TIE_MARGIN, Ranking, rankings_of
from mcn_uima.model.embeddings import EmbeddingMatrix

# Concepts and mentions in one matrix product.
_BLOCK = {"cpu": (2_048, 512), "cuda": (65_536, 2_048)}
_GROUP = 32


@dataclass(frozen=True)
class _Block:
    first: int
    concepts: int
    vectors: torch.Tensor
    owners: torch.Tensor | None

    def cosines(self, mentions: torch.Tensor) -> torch.Tensor:
        """A matrix of mentions by concepts. A concept with several rows scores as its best."""
        if self.owners is None:
            return mentions @ self.vectors.T
        scores = self.vectors @ mentions.T
        index = (self.owners.long() - self.first)[:, None].expand_as(scores)
        best = scores.new_full((self.concepts, len(mentions)), -1)
        return best.scatter_reduce_(0, index, scores, "amax").T.contiguous()


class NtSoftmax:
    def __init__(
        self, rows: EmbeddingMatrix, temperature: float, threshold: float, device: Device
    ) -> None:
        self._temperature, self._threshold, self._dtype = temperature, threshold, device.dtype
        concepts, mentions = _BLOCK[device.place.type]
        self._room = AdaptiveBatchSize(mentions)
        with loading():
            self._blocks = list(_blocks(rows, concepts, device))

    @torch.inference_mode()
    def rank(self, vectors: torch.Tensor, top_k: int) -> list[Ranking]:
        mentions = torch.nn.functional.normalize(vectors, dim=1).to(self._dtype)
        keep = top_k + SPARE_RANKS
        found = self._room.run(lambda size: [self._best(one, keep) for one in mentions.split(size)])
        # Only now does anything wait for a GPU.
        best, concept_indices, log_sum = (
            torch.cat(p).cpu().numpy() for p in zip(*found, strict=True)
        )
        return rankings_of(
            best, concept_indices, log_sum, top_k, self._temperature, self._threshold
        )

    def _best(self, mentions: torch.Tensor, keep: int) -> tuple[torch.Tensor, ...]:
        """The best cosines, their positions, and the log of the concepts' sum of exponentials."""
        log_sum = mentions.new_full((len(mentions),), -torch.inf, dtype=torch.float64)
        best = mentions.new_empty((len(mentions), 0), dtype=torch.float32)
        concept_indices = best.long()
        for block in self._blocks:
            scores = block.cosines(mentions)
            columns = _likely_columns(scores, keep)
            found = scores.gather(1, columns).float()
            best = torch.cat([best, found], dim=1)
            concept_indices = torch.cat([concept_indices, columns + block.first], dim=1)
            kept = _best_columns(best, keep)
            best, concept_indices = best.gather(1, kept), concept_indices.gather(1, kept)
            log_sum = torch.logaddexp(log_sum, self._log_sum(scores, found.amax(1, keepdim=True)))
        return best, concept_indices, log_sum

    def _log_sum(self, scores: torch.Tensor, peak: torch.Tensor) -> torch.Tensor:
        terms = scores.sub_(peak.to(scores.dtype)).div_(self._temperature)
        if not terms.is_cuda:
            terms.clamp_(min=-80)  # denormal numbers are slow there, and add nothing
        sums = terms.exp_().sum(dim=1, dtype=torch.float32)
        return sums.double().log() + peak[:, 0].double() / self._temperature


def _likely_columns(scores: torch.Tensor, count: int) -> torch.Tensor:
    """The best columns lie in the groups with the best peaks, which one quick pass finds."""
    height, width = scores.shape
    whole = width - width % _GROUP
    steps = torch.arange(_GROUP, device=scores.device)
    rest = (steps[: width - whole] + whole).expand(height, -1)
    if not whole:
        return rest
    groups = _best_columns(scores[:, :whole].unflatten(1, (-1, _GROUP)).amax(2).float(), count)
    return torch.cat([(groups[..., None] * _GROUP + steps).flatten(1), rest], dim=1)


def _best_columns(scores: torch.Tensor, count: int) -> torch.Tensor:
    """Like `topk`, but ascending. Of more ties for first place than fit, it takes the earliest."""
    width, peak = scores.shape[1], scores.amax(dim=1, keepdim=True)
    above_any_cosine = torch.arange(width + 1, 1, -1, device=scores.device, dtype=scores.dtype)
    keys = torch.where(scores >= peak - TIE_MARGIN, above_any_cosine, scores)
    return keys.topk(min(count, width), sorted=False).indices.sort().values


def _blocks(rows: EmbeddingMatrix, size: int, device: Device) -> Iterator[_Block]:
    """Cut between concepts. On a CPU the blocks are views of the mapped file."""
    for first in range(0, rows.concepts, size):
        last = min(first + size, rows.concepts)
        start, stop = rows.starts[first], rows.starts[last]
        owners = None if rows.owners is None else torch.from_numpy(rows.owners[start:stop])
        own = rows.vectors[start:stop] if device == Device("cpu") else rows.read(start, stop)
        vectors = torch.from_numpy(own).to(device.place, device.dtype)
        yield _Block(
            first, last - first, vectors, None if owners is None else owners.to(device.place)
        )
