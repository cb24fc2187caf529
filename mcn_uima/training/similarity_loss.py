"""SapBERT's objective: the multi-similarity loss over the hard pairs among a batch's texts."""

import torch
from pytorch_metric_learning.losses import MultiSimilarityLoss
from pytorch_metric_learning.miners import TripletMarginMiner


class SimilarityLoss(torch.nn.Module):
    """Takes the place of the NT-softmax layer. It has no parameters, so only the encoder learns."""

    def __init__(self) -> None:
        super().__init__()
        # The values in SapBERT's code.
        self._miner = TripletMarginMiner(margin=0.2, type_of_triplets="all")
        self._loss = MultiSimilarityLoss(alpha=1, beta=60, base=0.5)

    def loss(self, vectors: torch.Tensor, labels: torch.Tensor) -> torch.Tensor:
        """Texts with the same label are positives for each other, and all others are negatives."""
        with torch.autocast(vectors.device.type, enabled=False):
            loss: torch.Tensor = self._loss(vectors, labels, self._miner(vectors, labels))
        return loss
