"""The examples of gradient training: every name of the vocabulary, and the labelled mentions."""

from collections.abc import Iterable, Sequence

import numpy as np
import torch
from numpy.typing import NDArray

from mcn_uima.corpora.gold import Gold, label_of
from mcn_uima.encoders.torch_encoder import TorchEncoder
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

    def epoch_size(self, mention_share: float) -> int:
        wanted = round(self.names * mention_share / (1 - mention_share))
        return self.names + max(self.mentions, wanted)

    def shuffled(self, mention_share: float, random: np.random.Generator) -> NDArray[np.int64]:
        """The indices of an epoch's examples."""
        mentions = self.names + random.permutation(self.mentions)
        repeated = np.resize(mentions, self.epoch_size(mention_share) - self.names)
        return random.permutation(np.concatenate([np.arange(self.names), repeated]))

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
