"""The peak memory of gradient training with the large encoder, for the n2c2 2019 vocabulary.

The concept embeddings are random, and every text has the full 32 tokens.
"""

import resource
from dataclasses import replace

import torch

from benchmarking import workloads
from benchmarking.bench import Bench
from benchmarking.tables import Tables, table
from mcn_uima import Concept, Mention
from mcn_uima.corpora.labelled import Gold, GoldKind, LabelledMention
from mcn_uima.device import choose_device
from mcn_uima.encoders.torch_encoder import TorchEncoder
from mcn_uima.model.manifest import Manifest
from mcn_uima.training.gradient import TrainingExamples, TrainingRun, trainable_encoder
from mcn_uima.training.settings import Settings

_TEXT = "x " * 40


class OneBatch(TrainingExamples):
    """One batch of the longest texts, for a vocabulary of so many concepts."""

    def __init__(self, concepts: int) -> None:
        super().__init__([Concept(id="1", name=_TEXT)] * Settings.batch_size, [])
        self.concepts = concepts

    def mean_rows(self, encoder: TorchEncoder) -> torch.Tensor:
        return torch.randn(self.concepts, encoder.dimensions)


def measure(bench: Bench) -> Tables:
    concepts, device = bench.scaled(workloads.CONCEPTS), choose_device(bench.device)
    model = workloads.random_model(bench, bench.large_encoder, 2)
    manifest = replace(Manifest.read(model), concepts=concepts)
    dev = [Gold(LabelledMention(Mention(_TEXT), ("1",), "", ""), GoldKind.CONCEPT, (0,))]
    # The second step is the first that starts with the optimizer's state in memory.
    run = TrainingRun(OneBatch(concepts), dev, manifest, Settings(epochs=2), device)
    run.finish(trainable_encoder(model, manifest.encoder, device), bench.scratch / "state")

    host = f"{resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9:.1f} GB"
    gpu = f"{torch.cuda.max_memory_reserved(bench.device) / 1e9:.1f} GB" if bench.gpu else "-"
    header = ["Concepts", "Peak memory", "Peak on the GPU"]
    return {"training-memory": table(header, [[concepts, host, gpu]])}
