"""Search with torch, which scores every row: the float32 reference, and half precision on a GPU."""

import logging
import warnings
from collections.abc import Iterator
from dataclasses import dataclass

import torch

from mcn_uima.device import AdaptiveBatchSize, Device
from mcn_uima.model.embeddings import EmbeddingMatrix, Embeddings
from mcn_uima.search import TIE_MARGIN, Neighbours, Search, log_remainder, sorted_neighbours

log = logging.getLogger(__name__)

_BLOCK = {"cpu": (2_048, 512), "cuda": (65_536, 2_048)}
"""The concepts and the texts in one matrix product."""
_GROUP = 32


@dataclass(frozen=True)
class _Block:
    """The rows of some consecutive concepts."""

    first: int
    concepts: int
    vectors: torch.Tensor
    concept_indices: torch.Tensor | None

    def cosines(self, embeddings: torch.Tensor) -> torch.Tensor:
        """A matrix of texts by concepts."""
        if self.concept_indices is None:
            return embeddings @ self.vectors.T
        scores = self.vectors @ embeddings.T
        index = (self.concept_indices.long() - self.first)[:, None].expand_as(scores)
        best = scores.new_full((self.concepts, len(embeddings)), -1)
        return best.scatter_reduce_(0, index, scores, "amax").T.contiguous()


class TorchSearch(Search):
    """An exhaustive search. On a GPU the matrix stays in the GPU's memory, if it fits there."""

    def __init__(self, matrix: EmbeddingMatrix, device: Device) -> None:
        super().__init__(matrix)
        self._device, self._resident = device, list[_Block]()
        self._batch_size = AdaptiveBatchSize(_BLOCK[device.torch_device.type][1])
        try:
            self._resident = list(self._blocks())
        except torch.OutOfMemoryError:
            log.warning(
                "The embeddings need %s MiB, and do not fit in the GPU's memory. Each batch copies "
                "them there a block at a time, which is slow. Free some, or use --device cpu.",
                f"{matrix.vectors.size * device.dtype.itemsize / 2**20:,.0f}",
            )

    @torch.inference_mode()
    def nearest(self, embeddings: Embeddings, count: int, temperature: float | None) -> Neighbours:
        queries = torch.as_tensor(embeddings).to(self._device.torch_device, self._device.dtype)
        results = self._batch_size.run(
            lambda size: [self._scan(part, count, temperature) for part in queries.split(size)]
        )
        # Only now does anything wait for a GPU.
        concept_indices, cosines, log_sum = (
            torch.cat(parts).cpu().numpy() for parts in zip(*results, strict=True)
        )
        log_rest = log_remainder(log_sum, cosines, temperature)
        return sorted_neighbours(concept_indices, cosines, log_rest)

    def _scan(
        self, embeddings: torch.Tensor, count: int, temperature: float | None
    ) -> tuple[torch.Tensor, ...]:
        """The best concepts, their cosines, and the log of the softmax's sum."""
        log_sum = embeddings.new_full((len(embeddings),), -torch.inf, dtype=torch.float64)
        best = embeddings.new_empty((len(embeddings), 0), dtype=torch.float32)
        concept_indices = best.long()
        for block in self._resident or self._blocks():
            scores = block.cosines(embeddings)
            columns = _promising_columns(scores, count)
            promising = scores.gather(1, columns).float()
            best = torch.cat([best, promising], dim=1)
            concept_indices = torch.cat([concept_indices, columns + block.first], dim=1)
            kept = _best_columns(best, count)
            best, concept_indices = best.gather(1, kept), concept_indices.gather(1, kept)
            if temperature:
                block_sum = _log_sum(scores, promising.amax(1, keepdim=True), temperature)
                log_sum = torch.logaddexp(log_sum, block_sum)
        return concept_indices, best, log_sum

    def _blocks(self) -> Iterator[_Block]:
        """Put each block on the device in turn."""
        matrix, size = self._matrix, _BLOCK[self._device.torch_device.type][0]
        for first in range(0, matrix.concepts, size):
            last = min(first + size, matrix.concepts)
            start, stop = matrix.starts[[first, last]].tolist()
            concept_indices = None
            if matrix.concept_indices is not None:
                owners = matrix.concept_indices[start:stop]
                concept_indices = torch.tensor(owners, device=self._device.torch_device)
            vectors = _on_device(matrix, start, stop, self._device)
            yield _Block(first, last - first, vectors, concept_indices)


def _on_device(matrix: EmbeddingMatrix, start: int, stop: int, device: Device) -> torch.Tensor:
    """Some rows as a tensor: in float32 on a CPU a view of the mapped file, and else a copy."""
    rows = matrix.vectors[start:stop] if device == Device("cpu") else matrix.read(start, stop)
    with warnings.catch_warnings(action="ignore"):  # that the map is read-only. Nothing writes.
        return torch.from_numpy(rows).to(device.torch_device, device.dtype)


def _log_sum(scores: torch.Tensor, highest: torch.Tensor, temperature: float) -> torch.Tensor:
    """The log of each row's sum of exp(score / temperature). It overwrites the scores."""
    terms = scores.sub_(highest.to(scores.dtype)).div_(temperature)
    if not terms.is_cuda:
        terms.clamp_(min=-80)  # denormal numbers are slow there, and add nothing
    sums = terms.exp_().sum(dim=1, dtype=torch.float32)
    return sums.double().log() + highest[:, 0].double() / temperature


def _promising_columns(scores: torch.Tensor, count: int) -> torch.Tensor:
    """The columns of the groups with the highest maxima, among which the best columns must be."""
    height, width = scores.shape
    whole = width - width % _GROUP
    steps = torch.arange(_GROUP, device=scores.device)
    rest = (steps[: width - whole] + whole).expand(height, -1)
    if not whole:
        return rest
    groups = _best_columns(scores[:, :whole].unflatten(1, (-1, _GROUP)).amax(2).float(), count)
    return torch.cat([(groups[..., None] * _GROUP + steps).flatten(1), rest], dim=1)


def _best_columns(scores: torch.Tensor, count: int) -> torch.Tensor:
    """The `count` best columns, in ascending order. If too many tie for first, the earliest."""
    width, highest = scores.shape[1], scores.amax(dim=1, keepdim=True)
    above_any_cosine = torch.arange(width + 1, 1, -1, device=scores.device, dtype=scores.dtype)
    keys = torch.where(scores >= highest - TIE_MARGIN, above_any_cosine, scores)
    return keys.topk(min(count, width), sorted=False).indices.sort().values
