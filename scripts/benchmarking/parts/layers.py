"""The paper's five output layers, on AskAPatient with some of its concepts withheld.

Withholding makes CUI-less mentions. The product has only the last layer, so this part drives its
`Trainer` directly. It also prints the paper's Figure 2 as a table: how training moves the cosines.
"""

import csv
import random
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import torch
from torch.nn.functional import cross_entropy

from benchmarking.bench import Bench
from benchmarking.data import ASKAPATIENT
from benchmarking.internals import read_concepts, read_labels
from benchmarking.tables import Tables, percent, table, with_interval
from mcn_uima.corpora import read_corpus
from mcn_uima.corpora.labelled import CorpusConfig, Gold, GoldKind
from mcn_uima.device import choose_device
from mcn_uima.evaluation.answers import CANDIDATES, Answer, best_threshold, metrics, sweep
from mcn_uima.model.concepts import ConceptTable
from mcn_uima.model.manifest import Manifest
from mcn_uima.training.gradient import NtSoftmaxLayer, Trainer, TrainingExamples, trainable_encoder
from mcn_uima.training.settings import Settings

LAYERS = {
    "class": "Plain softmax, CUI-less as a class",
    "threshold": "Plain softmax, CUI-less by a threshold",
    "random": "NT-softmax, random concept embeddings",
    "frozen": "NT-softmax, frozen concept embeddings",
    "trained": "NT-softmax",
}
_FROM_MEANS = ("frozen", "trained")
_RATES = (1e-4, 4e-4)
"""A layer that starts at random has further to go, and gets whichever is better on dev."""
_SETTINGS = Settings(epochs=3, batch_size=64, threshold=0.9)
_CUILESS_SHARE = 0.3
_INITIAL_SPREAD = 0.02  # as BERT's classification heads start


@dataclass(frozen=True)
class Epoch:
    """A layer's results after one epoch, at the threshold that is best on dev."""

    rate: float
    number: int
    dev_accuracy: float
    scores: dict[str, Any]
    cosines: list[float]


def measure(bench: Bench) -> Tables:
    model, rows, cosines = model_of_some_concepts(bench), [], []
    for layer, title in LAYERS.items():
        rates = _RATES[:1] if layer in _FROM_MEANS else _RATES
        epochs = [epoch for rate in rates for epoch in train_layer(bench, model, layer, rate)]
        best = max(epochs, key=lambda epoch: (epoch.dev_accuracy, epoch.number))
        scores = best.scores
        chosen = [str(best.rate), str(scores["threshold"] or "-"), percent(best.dev_accuracy)]
        shares = map(
            percent,
            [scores["seen"]["accuracy"], scores["cuiless_recall"], scores["cuiless_precision"]],
        )
        rows.append(
            [title, *chosen, with_interval(scores["accuracy"], scores["interval"]), *shares]
        )
        if layer == "trained":
            cosines = [[str(e.number), *(f"{each:.2f}" for each in e.cosines)] for e in epochs]
    header = ["Layer", "Learning rate", "Threshold", "Dev", "Strict (95% interval)", "Concepts"]
    of_cosines = ["Epoch", "Gold concept", "Ten best wrong concepts", "Best for a CUI-less mention"]
    return {
        "layers": table([*header, "CUI-less recall", "CUI-less precision"], rows),
        "cosines": table(of_cosines, cosines),
    }


def model_of_some_concepts(bench: Bench) -> Path:
    """The model less random concepts, which have about `_CUILESS_SHARE` of the training labels."""
    labels = read_labels(bench.data[ASKAPATIENT.train], encoding=ASKAPATIENT.encoding)
    counts = Counter(label.ids[0] for label in labels)
    withheld, room = set(), len(labels) * _CUILESS_SHARE
    for id_ in random.Random(_SETTINGS.seed).sample(sorted(counts), len(counts)):
        if counts[id_] <= room:
            withheld.add(id_)
            room -= counts[id_]
    concepts = read_concepts(*(bench.data[name] for name in ASKAPATIENT.vocabularies))
    with (path := bench.scratch / "kept.csv").open("w", encoding="utf-8", newline="") as file:
        rows = ([concept.id, concept.name] for concept in concepts if concept.id not in withheld)
        csv.writer(file).writerows([["id", "name"], *rows])
    return bench.built(path)


def train_layer(bench: Bench, model: Path, name: str, rate: float) -> Iterator[Epoch]:
    """Train one layer, and yield its results before the first epoch and after each."""
    reading = CorpusConfig(unknown_is_cuiless=True, encoding=ASKAPATIENT.encoding)
    files = bench.data[ASKAPATIENT.train], bench.data[ASKAPATIENT.dev]
    train, dev, scored = (
        read_corpus([path], model, reading).golds
        for path in (*files, bench.data.scored(ASKAPATIENT))
    )
    manifest, device = Manifest.read(model), choose_device(bench.device)
    encoder = trainable_encoder(model, manifest.encoder, device)
    examples = TrainingExamples(ConceptTable(model), train)
    seen = set(examples.labels[examples.names :].tolist())
    layer = _layer(name, examples.mean_rows(encoder), manifest.temperature)
    settings = replace(_SETTINGS, learning_rate=rate, freeze_rows=name == "frozen")
    trainer = Trainer(encoder, layer, examples, settings, device)

    for number in range(settings.epochs + 1):
        if number:
            list(trainer.run_epoch(number))
        dev_scores = _scores(trainer, dev)
        answers = _answers(dev_scores, dev)
        [at_zero] = sweep(answers, [0.0])
        point = at_zero if name == "class" else best_threshold(answers, near=settings.threshold)
        scores = metrics(_answers(_scores(trainer, scored), scored), point.threshold, seen)
        yield Epoch(rate, number, point.accuracy, scores, mean_cosines(dev_scores, dev))


def _layer(name: str, means: torch.Tensor, temperature: float) -> torch.nn.Module:
    (concepts, dimensions), generator = means.shape, torch.Generator().manual_seed(_SETTINGS.seed)
    shape = (concepts + (name == "class"), dimensions)
    at_random = torch.randn(shape, generator=generator) * _INITIAL_SPREAD
    if name == "class":
        return SoftmaxWithClass(at_random)
    if name == "threshold":
        return SoftmaxWithThreshold(at_random)
    rows = means if name in _FROM_MEANS else at_random
    return NtSoftmaxLayer(rows, temperature, _SETTINGS.threshold)


@torch.inference_mode()
def _scores(trainer: Trainer, golds: Sequence[Gold]) -> torch.Tensor:
    """The layer's scores, mentions by concepts."""
    vectors = trainer.encoder.encode([" ".join(gold.text.split()) for gold in golds]).vectors
    scores: torch.Tensor = trainer.layer(
        torch.from_numpy(vectors).to(trainer.encoder.network.device)
    )
    return scores.cpu()


def _answers(scores: torch.Tensor, golds: Sequence[Gold]) -> list[Answer]:
    best = scores.topk(CANDIDATES)
    return list(map(Answer, golds, best.indices.tolist(), best.values.tolist()))


def mean_cosines(scores: torch.Tensor, golds: Sequence[Gold]) -> list[float]:
    """The mean score of the gold concept, of the ten best others, and of a CUI-less one's best."""
    has_concept = torch.tensor([gold.kind == GoldKind.CONCEPT for gold in golds])
    right = torch.tensor([g.concept_indices[:1] for g in golds if g.kind == GoldKind.CONCEPT])
    wrong = scores[has_concept].scatter(1, right, -torch.inf).topk(10).values
    parts = scores[has_concept].gather(1, right), wrong, scores[~has_concept].amax(dim=1)
    return [part.mean().item() for part in parts]


class _Linear(torch.nn.Module):
    """A linear layer with a row for each class, as the paper's plain softmaxes have."""

    def __init__(self, rows: torch.Tensor) -> None:
        super().__init__()
        self.rows = torch.nn.Parameter(rows)
        self.bias = torch.nn.Parameter(torch.zeros(len(rows)))

    def logits(self, vectors: torch.Tensor) -> torch.Tensor:
        return torch.nn.functional.linear(vectors, self.rows, self.bias)


class SoftmaxWithClass(_Linear):
    """A softmax whose last class is CUI-less. A concept scores by its lead on that class."""

    def forward(self, vectors: torch.Tensor) -> torch.Tensor:
        probabilities = self.logits(vectors).softmax(dim=1)
        return probabilities[:, :-1] - probabilities[:, -1:]

    def loss(self, vectors: torch.Tensor, labels: torch.Tensor) -> torch.Tensor:
        return cross_entropy(self.logits(vectors), labels)


class SoftmaxWithThreshold(_Linear):
    """A softmax over the concepts alone, which learns nothing from CUI-less mentions."""

    def forward(self, vectors: torch.Tensor) -> torch.Tensor:
        return self.logits(vectors).softmax(dim=1)

    def loss(self, vectors: torch.Tensor, labels: torch.Tensor) -> torch.Tensor:
        losses = cross_entropy(
            self.logits(vectors), labels, ignore_index=len(self.rows), reduction="none"
        )
        return losses.mean()
