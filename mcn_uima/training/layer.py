"""The trainable NT-softmax layer, whose parameters are the concept embeddings."""

import torch
from torch.nn.functional import cross_entropy, linear, normalize

from mcn_uima.model.embeddings import Embeddings

# Autograd's temporary copies are the size of one parameter, so the matrix is cut into blocks.
_ROWS_IN_A_BLOCK = 16_384


class NtSoftmaxLayer(torch.nn.Module):
    """Gives the cosines between mentions and all concepts, and the paper's loss."""

    def __init__(self, rows: torch.Tensor, temperature: float, threshold: float) -> None:
        super().__init__()
        self.blocks = torch.nn.ParameterList(rows.split(_ROWS_IN_A_BLOCK))
        self._temperature, self._threshold = temperature, threshold

    def forward(self, vectors: torch.Tensor) -> torch.Tensor:
        """Cosines, as mentions by concepts."""
        mentions = normalize(vectors, dim=1)
        # Dividing the products, rather than the rows, spares a second matrix.
        parts = [linear(mentions, rows) / rows.norm(dim=1).clamp(min=1e-12) for rows in self.blocks]
        return torch.cat(parts, dim=1)

    @torch.no_grad()
    def unit_rows(self) -> Embeddings:
        return torch.cat([normalize(rows, dim=1).cpu() for rows in self.blocks]).numpy()

    def loss(self, vectors: torch.Tensor, labels: torch.Tensor) -> torch.Tensor:
        """The label after the last concept's is CUI-less, whose score is the threshold."""
        scores = self(vectors).float()
        cuiless_scores = scores.new_full((len(scores), 1), self._threshold)
        return cross_entropy(torch.cat([scores, cuiless_scores], 1) / self._temperature, labels)
