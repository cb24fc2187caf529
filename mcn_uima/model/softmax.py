"""The NT-softmax layer of Xu and Miller (2022), scored in blocks.

With s_i the cosine between a mention and concept i, and the constant s_0 for CUI-less:

    P(i | mention) = exp(s_i / temperature) / sum over j = 0..n of exp(s_j / temperature)
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import torch

from mcn_uima.model.device import Device
from mcn_uima.model.ranking import TIE_MARGIN, Ranking
from mcn_uima.model.rows import Rows

_SPARE_RANKS = 32
"""Ranks kept beyond those asked for, so that all sides of a tie are there to choose from."""

# Concepts and mentions in one matrix product.
_BLOCK = {"cpu": (2_048, 512), "cuda": (16_384, 2_048)}


@dataclass(frozen=True)
class _Block:
    first: int
    concepts: int
    vectors: torch.Tensor
    owners: torch.Tensor | None

    def cosines(self, mentions: torch.Tensor) -> torch.Tensor:
        """A matrix of mentions by concepts. A concept with several rows scores as its best."""
        scores = (self.vectors @ mentions.T).float()
        if self.owners is not None:
            index = (self.owners.long() - self.first)[:, None].expand_as(scores)
            best = scores.new_full((self.concepts, len(mentions)), -1)
            scores = best.scatter_reduce_(0, index, scores, "amax")
        return scores.T.contiguous().clamp_(-1, 1)


class NtSoftmax:
    def __init__(self, rows: Rows, temperature: float, threshold: float, device: Device) -> None:
        self._temperature, self._threshold, self._dtype = temperature, threshold, device.dtype
        concepts, self._batch = _BLOCK[device.place.type]
        self._blocks = list(_blocks(rows, concepts, device))

    @torch.inference_mode()
    def rank(self, vectors: torch.Tensor, top_k: int) -> list[Ranking]:
        mentions = torch.nn.functional.normalize(vectors, dim=1).to(self._dtype)
        return [one for batch in mentions.split(self._batch) for one in self._rank(batch, top_k)]

    def _rank(self, mentions: torch.Tensor, top_k: int) -> Iterator[Ranking]:
        cuiless = self._threshold / self._temperature
        log_total = mentions.new_full((len(mentions), 1), cuiless, dtype=torch.float64)
        best = mentions.new_empty((len(mentions), 0), dtype=torch.float32)
        positions = best.long()
        keep = top_k + _SPARE_RANKS
        for block in self._blocks:
            scores = block.cosines(mentions)
            peak = scores.amax(dim=1, keepdim=True)
            columns = _best_columns(scores, peak, keep)
            best = torch.cat([best, scores.gather(1, columns)], dim=1)
            positions = torch.cat([positions, columns + block.first], dim=1)
            best, positions = (ranks[:, :keep] for ranks in in_order(best, positions))
            log_total = torch.logaddexp(log_total, self._log_sum(scores, peak))

        ties = (best == best[:, :1]).sum(dim=1).tolist()
        tied = [row[1:count] for row, count in zip(positions.tolist(), ties, strict=True)]
        best, positions = best[:, :top_k], positions[:, :top_k]
        probabilities = (best.double() / self._temperature - log_total).exp().clamp_(max=1)
        none = (cuiless - log_total[:, 0]).exp()
        return map(Ranking, *(t.tolist() for t in (positions, best, probabilities, none)), tied)

    def _log_sum(self, scores: torch.Tensor, peak: torch.Tensor) -> torch.Tensor:
        # The clamp keeps exp() from denormal numbers, which are slow and add nothing.
        terms = scores.sub_(peak).div_(self._temperature).clamp_(min=-80).exp_()
        return terms.sum(dim=1, keepdim=True).double().log() + peak.double() / self._temperature


def _best_columns(scores: torch.Tensor, peak: torch.Tensor, count: int) -> torch.Tensor:
    """Like `topk`, but of more ties for first place than fit, it takes the earliest."""
    width = scores.shape[1]
    above_any_cosine = torch.arange(width + 1, 1, -1, device=scores.device, dtype=scores.dtype)
    keys = torch.where(scores >= peak - TIE_MARGIN, above_any_cosine, scores)
    return keys.topk(min(count, width), sorted=False).indices


def in_order(best: torch.Tensor, positions: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    """Sort by score. Tied concepts get one score, and go by position."""
    best, by_score = best.sort(dim=1, descending=True)
    positions = positions.gather(1, by_score)
    leads = best.diff(prepend=best[:, :1] + 1) < -TIE_MARGIN
    leader = (leads * torch.arange(best.shape[1], device=best.device)).cummax(dim=1).values
    order = (leader * 2**32 + positions).argsort(dim=1)
    return best.gather(1, leader), positions.gather(1, order)


def _blocks(rows: Rows, size: int, device: Device) -> Iterator[_Block]:
    """Cut between concepts. On a CPU the blocks are views of the mapped file."""
    for first in range(0, rows.concepts, size):
        last = min(first + size, rows.concepts)
        span, owners = slice(first, last), None
        if rows.owners is not None:
            span = slice(*rows.owners.searchsorted(np.array([first, last], np.int32)))
            owners = torch.from_numpy(rows.owners[span]).to(device.place)
        vectors = torch.from_numpy(rows.vectors[span]).to(device.place, device.dtype)
        yield _Block(first, last - first, vectors, owners)
