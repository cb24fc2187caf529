"""The product's `Trainer` without its model folders, for runs that are only compared."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import torch

from mcn_uima.compute.device import Device
from mcn_uima.corpora.gold import Gold
from mcn_uima.evaluation.answers import CANDIDATES, Answer
from mcn_uima.files import atomic
from mcn_uima.model.concepts import ConceptTable
from mcn_uima.model.manifest import Manifest
from mcn_uima.progress import progress
from mcn_uima.text import squeeze
from mcn_uima.training.examples import TrainingExamples
from mcn_uima.training.settings import Settings
from mcn_uima.training.trainer import Trainer, trainable_encoder


class Start:
    """What the runs of one comparison share."""

    def __init__(self, model: Path, golds: Sequence[Gold], device: Device) -> None:
        self.manifest = Manifest.read(model)
        self._model, self._device = model, device
        self.examples = TrainingExamples(ConceptTable(model), golds)
        self.seen = set(self.examples.labels[self.examples.names :].tolist())

    def mean_rows(self) -> torch.Tensor:
        if not (path := self._model.with_suffix(".mean-rows")).exists():
            encoder = trainable_encoder(self._model, self.manifest.encoder, self._device)
            with atomic.new_file(path) as file:
                torch.save(self.examples.mean_rows(encoder), file)
        rows: torch.Tensor = torch.load(path, weights_only=True)
        return rows

    def epochs(self, layer: torch.nn.Module, settings: Settings) -> Iterator[Trainer]:
        """Yield before the first epoch, and after each."""
        encoder = trainable_encoder(self._model, self.manifest.encoder, self._device)
        trainer = Trainer(encoder, layer, self.examples, settings, self._device)
        yield trainer
        with progress("Training", total=trainer.steps, unit=" steps") as bar:
            for number in range(1, settings.epochs + 1):
                for _ in trainer.run_epoch(number):
                    bar.update()
                yield trainer


@torch.inference_mode()
def scores_of(trainer: Trainer, golds: Sequence[Gold]) -> torch.Tensor:
    """Mentions by concepts."""
    vectors = trainer.encoder.encode([squeeze(gold.text) for gold in golds]).vectors
    scores: torch.Tensor = trainer.layer(vectors)
    return scores.cpu()


def answers_of(scores: torch.Tensor, golds: Sequence[Gold]) -> list[Answer]:
    best = scores.topk(CANDIDATES)
    return list(map(Answer, golds, best.indices.tolist(), best.values.tolist()))
