"""Gradient steps, with the defaults of the Hugging Face Trainer, which the paper used."""

import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import torch

from mcn_uima.compute.device import Device
from mcn_uima.encoders.checkpoint import model_checkpoint
from mcn_uima.encoders.torch_encoder import TorchEncoder
from mcn_uima.errors import McnError
from mcn_uima.model.manifest import EncoderSpec
from mcn_uima.training.examples import TrainingExamples
from mcn_uima.training.settings import Settings

_BATCHES_IN_A_WINDOW = 16
"""A window of shuffled examples is cut into batches by length, so that little is padded."""
_PARTS_OF_A_BATCH_OF_PAIRS = 4
"""Such a batch has texts of all lengths, so it is encoded in parts, to the same end."""

Batch = tuple[list[list[int]], list[int]]
"""Tokens and labels."""


def trainable_encoder(model: Path, spec: EncoderSpec, device: Device) -> TorchEncoder:
    """Its weights are in float32. Where the device works in half precision, only the steps do."""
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
