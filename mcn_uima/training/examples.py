"""The examples of gradient training: every name of the vocabulary, and the labelled mentions."""

from collections.abc import Iterable, Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from torch.nn.functional import normalize

from mcn_uima.corpora.gold import Gold, label_of
from mcn_uima.encoders.torch_encoder import TorchEncoder
from mcn_uima.model.embeddings import EmbeddingMatrix
from mcn_uima.progress import progress
from mcn_uima.records import Concept
from mcn_uima.text import squeeze

_TEXTS_AT_ONCE = 8_192


class TrainingExamples:
    """Texts and their labels. The names come first, and the mentions after them."""

    def __init__(self, concepts: Iterable[Concept], golds: Sequence[Gold]) -> None:
        self.texts: list[str] = []
        sizes = []
        for concept in concepts:
            self.texts += concept.names
            sizes.append(len(concept.names))
        self.concepts, self.names = len(sizes), len(self.texts)
        trained = [gold for gold in golds if label_of(gold, self.concepts) is not None]
        self.mentions = len(trained)
        self.texts += (squeeze(gold.text) for gold in trained)
        mention_labels = np.array([label_of(gold, self.concepts) for gold in trained], np.int64)
        self.labels = np.concatenate([np.arange(self.concepts).repeat(sizes), mention_labels])

    def epoch_size(self, mention_share: float, max_names: int | None = None) -> int:
        names = min(self.names, max_names or self.names)
        return names + max(self.mentions, round(names * mention_share / (1 - mention_share)))

    def shuffled(
        self, mention_share: float, random: np.random.Generator, max_names: int | None = None
    ) -> NDArray[np.int64]:
        """The indices of an epoch's examples."""
        names = np.arange(self.names)
        if max_names and max_names < self.names:
            names = random.choice(names, max_names, replace=False)
        mentions = self.names + random.permutation(self.mentions)
        repeated = np.resize(mentions, self.epoch_size(mention_share, max_names) - len(names))
        return random.permutation(np.concatenate([names, repeated]))

    def partners(
        self, indices: NDArray[np.int64], random: np.random.Generator
    ) -> NDArray[np.int64]:
        """For each example, a random other one with its label, or itself if there is none."""
        by_label = self.labels.argsort(kind="stable")
        sizes = np.bincount(self.labels)[self.labels[indices]]
        starts = self.labels[by_label].searchsorted(self.labels[indices])
        places = by_label.argsort()[indices] - starts
        steps = random.integers(1, sizes.clip(min=2))
        partners: NDArray[np.int64] = by_label[starts + (places + steps) % sizes]
        return partners

    def mean_rows(self, encoder: TorchEncoder) -> torch.Tensor:
        """For each concept, the mean of the raw vectors of its distinct names and mentions."""
        pairs = dict.fromkeys(zip(self.texts, self.labels.tolist(), strict=True))
        distinct = [(text, label) for text, label in pairs if label < self.concepts]
        sums, counts = torch.zeros(self.concepts, encoder.dimensions), torch.zeros(self.concepts)
        with progress("Starting rows", total=len(distinct), unit=" texts") as bar:
            for start in range(0, len(distinct), _TEXTS_AT_ONCE):
                texts, labels = zip(*distinct[start : start + _TEXTS_AT_ONCE], strict=True)
                sums.index_add_(0, torch.tensor(labels), encoder.encode(texts).vectors.cpu())
                counts.index_add_(0, torch.tensor(labels), torch.ones(len(labels)))
                bar.update(len(texts))
        return sums.div_(counts[:, None])

    def mean_rows_from(self, names: EmbeddingMatrix, encoder: TorchEncoder) -> torch.Tensor:
        """As `mean_rows`, but the names are not encoded again.

        Their stored embeddings are unit vectors, so all texts count as long as a typical mention.
        """
        pairs = zip(self.texts[self.names :], self.labels[self.names :].tolist(), strict=True)
        texts, labels = zip(*(p for p in dict.fromkeys(pairs) if p[1] < self.concepts), strict=True)
        vectors = encoder.encode(texts).vectors.cpu()
        owners = torch.cat([torch.tensor(self.labels[: self.names]), torch.tensor(labels)])
        sums = torch.zeros(self.concepts, encoder.dimensions)
        for start in range(0, self.names, _TEXTS_AT_ONCE):
            stop = min(start + _TEXTS_AT_ONCE, self.names)
            sums.index_add_(0, owners[start:stop], torch.tensor(names.read(start, stop)))
        sums.index_add_(0, owners[self.names :], normalize(vectors))
        return sums.mul_(vectors.norm(dim=1).mean() / owners.bincount()[:, None])
