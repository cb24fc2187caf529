"""Gradient training: it fine-tunes the encoder and the concept embeddings, as in the paper.

The optimizer has the defaults of the Hugging Face Trainer, which the paper used.
"""

import logging
import math
import time
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch.nn.functional import cross_entropy, linear, normalize

from mcn_uima.corpora.labelled import Gold, label_of
from mcn_uima.device import Device, choose_device, must_fit
from mcn_uima.encoders.checkpoint import model_checkpoint
from mcn_uima.encoders.torch_encoder import TorchEncoder
from mcn_uima.errors import McnError
from mcn_uima.evaluation.answers import Answer, best_threshold
from mcn_uima.files import atomic
from mcn_uima.messages import progress
from mcn_uima.model.embeddings import EmbeddingMatrix, Embeddings, EmbeddingWriter, normalized
from mcn_uima.model.manifest import (
    ENCODER,
    EncoderSpec,
    Epoch,
    Manifest,
    MatrixSpec,
    TrainingRecord,
)
from mcn_uima.records import Concept
from mcn_uima.search.torch_search import TorchSearch
from mcn_uima.text import squeeze
from mcn_uima.training.settings import Settings

log = logging.getLogger(__name__)

_TEXTS_AT_ONCE = 8_192
# Autograd's temporary copies are the size of one parameter, so the matrix is cut into blocks.
_ROWS_IN_A_BLOCK = 16_384
_BATCHES_IN_A_WINDOW = 16
"""How many batches are cut by length from a run of shuffled examples, to spare padding."""
_PARTS_OF_A_BATCH_OF_PAIRS = 4
"""The parts in which a batch of pairs is encoded, since it has texts of all lengths."""
Batch = tuple[list[list[int]], list[int]]
"""Tokens and labels."""
SECONDS_BETWEEN_SAVES = 300
_LATEST = "latest.pt"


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
        """Draw for each example another one with its label, or itself if there is none."""
        by_label = self.labels.argsort(kind="stable")
        sizes = np.bincount(self.labels)[self.labels[indices]]
        starts = self.labels[by_label].searchsorted(self.labels[indices])
        places = by_label.argsort()[indices] - starts
        steps = random.integers(1, sizes.clip(min=2))
        partners: NDArray[np.int64] = by_label[starts + (places + steps) % sizes]
        return partners

    def mean_rows(self, encoder: TorchEncoder) -> torch.Tensor:
        """The starting rows: each concept's mean raw vector of its distinct names and mentions."""
        pairs = dict.fromkeys(zip(self.texts, self.labels.tolist(), strict=True))
        distinct = [(text, label) for text, label in pairs if label < self.concepts]
        sums, counts = torch.zeros(self.concepts, encoder.dimensions), torch.zeros(self.concepts)
        with progress("Starting rows", total=len(distinct), unit=" texts") as bar:
            for start in range(0, len(distinct), _TEXTS_AT_ONCE):
                texts, labels = zip(*distinct[start : start + _TEXTS_AT_ONCE], strict=True)
                sums.index_add_(
                    0, torch.tensor(labels), torch.from_numpy(encoder.encode(texts).vectors)
                )
                counts.index_add_(0, torch.tensor(labels), torch.ones(len(labels)))
                bar.update(len(texts))
        return sums.div_(counts[:, None])

    def mean_rows_from(self, names: EmbeddingMatrix, encoder: TorchEncoder) -> torch.Tensor:
        """The starting rows, from the names' stored embeddings, which are not encoded again.

        Those are unit vectors, so all texts count as long as a typical mention.
        """
        pairs = zip(self.texts[self.names :], self.labels[self.names :].tolist(), strict=True)
        texts, labels = zip(*(p for p in dict.fromkeys(pairs) if p[1] < self.concepts), strict=True)
        vectors = torch.from_numpy(encoder.encode(texts).vectors)
        owners = torch.cat([torch.tensor(self.labels[: self.names]), torch.tensor(labels)])
        sums = torch.zeros(self.concepts, encoder.dimensions)
        for start in range(0, self.names, _TEXTS_AT_ONCE):
            stop = min(start + _TEXTS_AT_ONCE, self.names)
            sums.index_add_(0, owners[start:stop], torch.tensor(names.read(start, stop)))
        sums.index_add_(0, owners[self.names :], normalize(vectors))
        return sums.mul_(vectors.norm(dim=1).mean() / owners.bincount()[:, None])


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
        """The cross-entropy. The label after the last concept's is CUI-less, scored as s_0."""
        scores = self(vectors).float()
        cuiless_scores = scores.new_full((len(scores), 1), self._threshold)
        return cross_entropy(torch.cat([scores, cuiless_scores], 1) / self._temperature, labels)


class SimilarityLoss(torch.nn.Module):
    """SapBERT's objective: the multi-similarity loss over the hard pairs among a batch's texts.

    It takes the place of the NT-softmax layer. It has no parameters, so only the encoder learns.
    """

    def __init__(self) -> None:
        # Imported here, since that is slow.
        from pytorch_metric_learning.losses import MultiSimilarityLoss
        from pytorch_metric_learning.miners import TripletMarginMiner

        super().__init__()
        # The values in SapBERT's code.
        self._miner = TripletMarginMiner(margin=0.2, type_of_triplets="all")
        self._loss = MultiSimilarityLoss(alpha=1, beta=60, base=0.5)

    def loss(self, vectors: torch.Tensor, labels: torch.Tensor) -> torch.Tensor:
        """Texts with the same label are positives for each other, and all others are negatives."""
        with torch.autocast(vectors.device.type, enabled=False):
            loss: torch.Tensor = self._loss(vectors, labels, self._miner(vectors, labels))
        return loss


def trainable_encoder(model: Path, spec: EncoderSpec, device: Device) -> TorchEncoder:
    """A model's encoder with its weights in float32. Only the steps may be in half precision."""
    return TorchEncoder(model_checkpoint(model), spec, Device(device.name))


class Trainer:
    """Takes the gradient steps that minimize `layer.loss(vectors, labels)`.

    Order and dropout follow from the seed and the step, so resuming changes nothing.
    """

    def __init__(
        self,
        encoder: TorchEncoder,
        layer: Any,
        examples: TrainingExamples,
        settings: Settings,
        device: Device,
    ) -> None:
        self.encoder, self.layer = encoder, layer.to(device.torch_device)
        self._examples, self._settings, self._device = examples, settings, device
        self._in_pairs = settings.objective == "sapbert"
        self.layer.requires_grad_(not settings.freeze_rows)
        self.weights = torch.nn.ModuleDict({"encoder": encoder.network, "layer": self.layer})
        self._optimizer = torch.optim.AdamW(self.weights.parameters(), weight_decay=0, fused=True)
        self._dtype = torch.bfloat16 if settings.bfloat16 else device.dtype
        self._may_overflow = self._dtype == torch.float16
        self._scaler = torch.amp.GradScaler(device.torch_device.type, enabled=self._may_overflow)
        size = examples.epoch_size(settings.mention_share, settings.max_names)
        self.steps_per_epoch = math.ceil(size / settings.batch_size)
        self.steps = self.steps_per_epoch * settings.epochs
        self.losses: list[float] = []
        """One for each step so far."""

    def run_epoch(self, number: int) -> Iterator[None]:
        """Take what steps remain of this epoch, counted from 1, and yield after each."""
        earlier = number - 1
        for batch in self._batches(earlier, len(self.losses) - earlier * self.steps_per_epoch):
            self.losses.append(self._step(*batch))
            yield

    def state(self) -> dict[str, Any]:
        parts = {name: part.state_dict() for name, part in self._stateful().items()}
        return parts | {"losses": self.losses}

    def restore(self, state: dict[str, Any]) -> None:
        for name, part in self._stateful().items():
            part.load_state_dict(state[name])
        self.losses = state["losses"]

    def _stateful(self) -> dict[str, Any]:
        return {"weights": self.weights, "optimizer": self._optimizer, "scaler": self._scaler}

    def _batches(self, epoch: int, done: int) -> Iterator[Batch]:
        examples, size, seed = self._examples, self._settings.batch_size, self._settings.seed
        random = np.random.default_rng([seed, epoch])
        order = examples.shuffled(self._settings.mention_share, random, self._settings.max_names)
        partners = examples.partners(order, random) if self._in_pairs else order[:0]
        first = done - done % _BATCHES_IN_A_WINDOW
        for start in range(first, self.steps_per_epoch, _BATCHES_IN_A_WINDOW):
            span = slice(start * size, (start + _BATCHES_IN_A_WINDOW) * size)
            window, count = np.concatenate([order[span], partners[span]]), len(order[span])
            tokens = self.encoder.tokenize([examples.texts[index] for index in window])
            lengths = np.array(list(map(len, tokens)))
            by_length = lengths[:count].argsort(kind="stable")
            cuts = np.random.default_rng([seed, epoch, start + 1]).permutation(
                np.arange(0, count, size)
            )
            for cut in cuts[max(0, done - start) :]:
                batch = by_length[cut : cut + size]
                if self._in_pairs:  # they are each other's negatives, so they stay shuffled
                    batch = np.arange(count)[cut : cut + size]
                    batch = np.concatenate([batch, count + batch])
                    batch = batch[lengths[batch].argsort(kind="stable")]
                yield [tokens[i] for i in batch], examples.labels[window[batch]].tolist()

    def _embed(self, tokens: list[list[int]]) -> torch.Tensor:
        size = math.ceil(len(tokens) / (_PARTS_OF_A_BATCH_OF_PAIRS if self._in_pairs else 1))
        parts = (tokens[start : start + size] for start in range(0, len(tokens), size))
        return torch.cat(list(map(self.encoder.embed, parts)))

    def _step(self, tokens: list[list[int]], labels: list[int]) -> float:
        step, device = len(self.losses), self._device.torch_device
        self._optimizer.param_groups[0]["lr"] = self._settings.learning_rate * (
            1 - step / self.steps
        )
        torch.manual_seed(
            int(np.random.SeedSequence([self._settings.seed, step]).generate_state(1)[0])
        )
        self.weights.train()
        with torch.autocast(device.type, self._dtype, enabled=self._dtype != torch.float32):
            loss = self.layer.loss(self._embed(tokens), torch.tensor(labels, device=device))
        self.weights.eval()
        if not math.isfinite(value := loss.item()):
            other = ", or if the encoder overflows, use --device cpu" if self._may_overflow else ""
            raise McnError(
                f"The loss is {value} at step {step + 1:,}. Lower --learning-rate{other}."
            )
        self._scaler.scale(loss).backward()
        self._scaler.unscale_(self._optimizer)
        torch.nn.utils.clip_grad_norm_(self.weights.parameters(), 1.0)
        self._scaler.step(self._optimizer)
        self._scaler.update()
        self._optimizer.zero_grad()
        return float(value)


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
            from mcn_uima.training.gradient import SimilarityLoss  # slow to import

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
        """Yield the answers on dev, ranked as the finished model will rank them, ties included."""
        matrix = EmbeddingMatrix(trainer.layer.unit_rows(), self.manifest.concepts)
        texts = list(dict.fromkeys(squeeze(gold.text) for gold in self.dev))
        embeddings = normalized(trainer.encoder.encode(texts).vectors)
        nearest = TorchSearch(matrix, self.device).nearest(embeddings, 1, None)
        rows = {text: row for row, text in enumerate(texts)}
        for gold in self.dev:
            row = rows[squeeze(gold.text)]
            yield Answer(gold, nearest.concept_indices[row].tolist(), nearest.cosines[row].tolist())

    def _best_file(self, folder: Path) -> Path:
        return folder / f"epoch-{self.best.number}.pt"

    def _save_state(self, trainer: Trainer, folder: Path) -> float:
        """Save the run's state, and return the time at which the next save is due."""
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
    encoder, settings = trainable_encoder(start, spec, run.device), run.settings
    # A trained weight takes four floats: itself, its gradient, and AdamW's two moments.
    rows = run.manifest.concepts * encoder.dimensions * (settings.objective == "nt-softmax")
    floats = 4 * encoder.network.num_parameters() + rows * (1 if settings.freeze_rows else 4)
    remedy = "A batch needs more. Try a smaller --batch-size, or --freeze-rows."
    with must_fit("training", 4 * floats, remedy):
        weights = run.finish(encoder, state)
    del encoder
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
    """Store the trained concept embeddings."""
    matrix = MatrixSpec(dtype="float32", rows=sum(map(len, blocks)), dimensions=blocks[0].shape[1])
    writer = EmbeddingWriter(draft, "concepts", matrix)
    writer.resume(np.empty(0, np.int32))
    for block in blocks:
        writer.append(normalized(block.numpy()))
    return matrix
