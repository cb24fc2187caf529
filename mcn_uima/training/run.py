"""Gradient training: its epochs, which are scored on dev and saved as they go."""

import logging
import time
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np
import torch

from mcn_uima.compute.device import Device, choose_device
from mcn_uima.corpora.gold import Gold
from mcn_uima.encoders.checkpoint import model_checkpoint
from mcn_uima.encoders.torch_encoder import TorchEncoder
from mcn_uima.errors import McnError
from mcn_uima.evaluation.answers import Answer, best_threshold
from mcn_uima.files import atomic
from mcn_uima.model.embeddings import EmbeddingMatrix, EmbeddingWriter
from mcn_uima.model.manifest import ENCODER, Epoch, Manifest, MatrixSpec, TrainingRecord
from mcn_uima.progress import progress
from mcn_uima.search.torch_search import TorchSearch
from mcn_uima.text import squeeze
from mcn_uima.training.examples import TrainingExamples
from mcn_uima.training.layer import NtSoftmaxLayer
from mcn_uima.training.settings import Settings
from mcn_uima.training.trainer import Trainer, trainable_encoder

log = logging.getLogger(__name__)

SECONDS_BETWEEN_SAVES = 300

_LATEST = "latest.pt"


@dataclass
class TrainingRun:
    """The epochs of one training. It continues from its saved state after an interruption."""

    examples: TrainingExamples
    dev: Sequence[Gold]
    manifest: Manifest
    settings: Settings
    device: Device
    stored_names: EmbeddingMatrix | None = None
    """The starting encoder's embeddings of the names, to spare encoding them."""
    epochs: list[Epoch] = field(default_factory=list)

    @property
    def best(self) -> Epoch:
        """The epoch that is most accurate on dev. Among equals, or without dev, the latest."""
        return max(self.epochs, key=lambda epoch: (epoch.accuracy or 0, epoch.number))

    def finish(self, encoder: TorchEncoder, folder: Path) -> dict[str, Any]:
        """Go on from the state in this folder, if any, and return the best epoch's weights."""
        trainer, due = self._trainer(encoder, folder), time.monotonic() + SECONDS_BETWEEN_SAVES
        done = len(trainer.losses)
        with progress("Training", total=trainer.steps, initial=done, unit=" steps") as bar:
            # Epoch 0 is the starting rows, which win if training only does harm.
            for number in range(len(self.epochs), self.settings.epochs + 1):
                for _ in trainer.run_epoch(number) if number else ():
                    bar.update()
                    if time.monotonic() >= due:
                        due = self._save_state(trainer, folder)
                self.epochs.append(epoch := self._score(number, trainer))
                if number or self.dev:
                    log.info("Epoch %s: %s.", number, epoch)
                if self.best is epoch:
                    weights = {name: part.state_dict() for name, part in trainer.weights.items()}
                    _save(self._best_file(folder), weights)
                due = self._save_state(trainer, folder)
        return _load(self._best_file(folder))

    def _trainer(self, encoder: TorchEncoder, folder: Path) -> Trainer:
        state = _load(folder / _LATEST) if (folder / _LATEST).exists() else None
        layer = self._layer(encoder, is_restored=bool(state))
        trainer = Trainer(encoder, layer, self.examples, self.settings, self.device)
        if state:
            trainer.restore(state)
            self.epochs = [Epoch(**epoch) for epoch in state["epochs"]]
            step = f"{len(trainer.losses):,}"
            log.info("Continuing an interrupted training after step %s.", step)
        return trainer

    def _layer(self, encoder: TorchEncoder, *, is_restored: bool) -> torch.nn.Module:
        if self.settings.objective == "sapbert":
            from mcn_uima.training.similarity_loss import SimilarityLoss  # slow to import

            return SimilarityLoss()
        if is_restored:
            rows = torch.empty(self.examples.concepts, encoder.dimensions)
        elif self.stored_names:
            rows = self.examples.mean_rows_from(self.stored_names, encoder)
        else:
            rows = self.examples.mean_rows(encoder)
        return NtSoftmaxLayer(rows, self.manifest.temperature, self.settings.threshold)

    def _score(self, number: int, trainer: Trainer) -> Epoch:
        loss = fmean(trainer.losses[-trainer.steps_per_epoch :]) if number else None
        if not self.dev:
            return Epoch(number=number, loss=loss)
        point = best_threshold(list(self._answers(trainer)), near=self.settings.threshold)
        return Epoch(number=number, loss=loss, accuracy=point.accuracy, threshold=point.threshold)

    def _answers(self, trainer: Trainer) -> Iterator[Answer]:
        """Ranked as the finished model will rank them, ties included."""
        matrix = EmbeddingMatrix(trainer.layer.unit_rows(), self.manifest.concepts)
        texts = list(dict.fromkeys(squeeze(gold.text) for gold in self.dev))
        embeddings = trainer.encoder.encode_for_search(texts).embeddings
        nearest = TorchSearch(matrix, self.device).nearest(embeddings, 1, None)
        rows = {text: row for row, text in enumerate(texts)}
        for gold in self.dev:
            row = rows[squeeze(gold.text)]
            yield Answer(gold, nearest.concept_indices[row].tolist(), nearest.cosines[row].tolist())

    def _best_file(self, folder: Path) -> Path:
        return folder / f"epoch-{self.best.number}.pt"

    def _save_state(self, trainer: Trainer, folder: Path) -> float:
        """Returns the time at which the next save is due."""
        _save(folder / _LATEST, trainer.state() | {"epochs": list(map(asdict, self.epochs))})
        for stale in set(folder.iterdir()) - {folder / _LATEST, self._best_file(folder)}:
            stale.unlink()
        return time.monotonic() + SECONDS_BETWEEN_SAVES


def _save(path: Path, state: dict[str, Any]) -> None:
    try:
        with atomic.new_file(path) as file:
            torch.save(state, file)
    except RuntimeError as error:  # torch hides the OSError behind its own
        raise OSError(f"{path}: cannot be written: {error.__context__ or error}") from error


def _load(path: Path) -> dict[str, Any]:
    try:
        return dict(torch.load(path, map_location="cpu", weights_only=True, mmap=True))
    except RuntimeError as error:
        raise OSError(f"{path}: is damaged. Remove {path.parent} to start afresh.") from error


def train_encoder(
    run: TrainingRun, start: Path, draft: Path, state: Path
) -> tuple[TrainingRecord, list[torch.Tensor]]:
    """Write the encoder of the run's best epoch. Returns its blocks of concept embeddings too."""
    spec = run.manifest.encoder
    try:
        weights = run.finish(trainable_encoder(start, spec, run.device), state)
    except torch.OutOfMemoryError:
        raise McnError(
            "The GPU's memory is full. Try a smaller --batch-size, or --freeze-rows."
        ) from None
    checkpoint = model_checkpoint(start)
    TorchEncoder(checkpoint, spec, choose_device("cpu")).network.load_state_dict(weights["encoder"])
    checkpoint.save(draft / ENCODER, spec.pooling)
    record = TrainingRecord(
        settings=asdict(run.settings),
        mentions=run.examples.mentions,
        epochs=tuple(run.epochs),
        kept=run.best.number,
    )
    return record, list(weights["layer"].values())


def write_concept_rows(draft: Path, blocks: Sequence[torch.Tensor]) -> MatrixSpec:
    matrix = MatrixSpec(dtype="float32", rows=sum(map(len, blocks)), dimensions=blocks[0].shape[1])
    writer = EmbeddingWriter(draft, "concepts", matrix)
    writer.resume(np.empty(0, np.int32))
    for block in blocks:
        writer.append(block.numpy())
    return matrix
