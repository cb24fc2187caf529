"""Measure the memory of training at the size of the n2c2 2019 space. It needs no network.

Usage: .venv/bin/python scripts/benchmark_train.py [DEVICE]

The encoder has SapBERT's shape, the rows are random, and every text has the full 32 tokens.
"""

import resource
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

import torch
from tiny_encoder import save_tiny_encoder

from mcn_uima import Concept, Mention
from mcn_uima.compute.device import choose_device
from mcn_uima.corpora.gold import Gold, GoldKind
from mcn_uima.corpora.labelled import LabelledMention
from mcn_uima.encoders.torch_encoder import TorchEncoder
from mcn_uima.training.build import build_model
from mcn_uima.training.examples import TrainingExamples
from mcn_uima.training.run import TrainingRun
from mcn_uima.training.settings import BuildConfig, Settings
from mcn_uima.training.trainer import trainable_encoder
from mcn_uima.vocabulary import Vocabulary

CONCEPTS = 434_056
TEXT = "x" * 40


class OneBatch(TrainingExamples):
    """One batch of the longest texts, with as many concepts as the real task has."""

    def __init__(self) -> None:
        super().__init__([Concept(id="1", name=TEXT)] * Settings.batch_size, [])
        self.concepts = CONCEPTS

    def mean_rows(self, encoder: TorchEncoder) -> torch.Tensor:
        return torch.randn(CONCEPTS, encoder.dimensions)


def main(name: str) -> None:
    device = choose_device(name)
    with tempfile.TemporaryDirectory() as scratch:
        encoder, model = (
            save_tiny_encoder(Path(scratch, "bert"), full_size=True),
            Path(scratch, "m"),
        )
        vocabulary = Vocabulary([Concept(id="1", name=TEXT)], ())
        manifest = build_model(
            vocabulary, model, BuildConfig(encoder=str(encoder), pooling="mean"), device
        )
        dev = [Gold(LabelledMention(Mention(TEXT), ("1",), "", ""), GoldKind.CONCEPT, (0,))]
        # The second step is the first that starts with the optimizer's state in memory.
        run = TrainingRun(
            OneBatch(), dev, replace(manifest, concepts=CONCEPTS), Settings(epochs=2), device
        )
        run.finish(trainable_encoder(model, manifest.encoder, device), Path(scratch, "state"))
    print(f"Peak memory: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9:.1f} GB")
    if device.torch_device.type == "cuda":
        print(
            f"Peak on the GPU: {torch.cuda.max_memory_reserved(device.torch_device) / 1e9:.1f} GB"
        )


if __name__ == "__main__":
    main(sys.argv[1] if len(sys.argv) > 1 else "auto")
