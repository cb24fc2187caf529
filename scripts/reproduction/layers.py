"""The paper's five output layers, on AskAPatient with some of its concepts withheld."""

import random
from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path

import torch

from mcn_uima.corpora.table import read_table
from mcn_uima.evaluation.answers import best_threshold, sweep
from mcn_uima.evaluation.scores import score
from mcn_uima.files.text_file import TextFile
from mcn_uima.training.layer import NtSoftmaxLayer
from mcn_uima.training.settings import Settings
from reproduction.bench import Bench, Result, percent, table, with_interval
from reproduction.cosines import mean_cosines, plot_cosines
from reproduction.fitting import Start, answers_of, scores_of
from reproduction.softmaxes import SoftmaxWithClass, SoftmaxWithThreshold, random_rows

TRAIN, DEV, TEST = (f"AskAPatient.fold-0.{part}.txt" for part in ("train", "validation", "test"))
VOCABULARY = "askapatient.tsv"
ENCODING = "latin-1"
CUILESS_SHARE = 0.3

SETTINGS = Settings(epochs=3, batch_size=64, threshold=0.9)
RATES = (1e-4, 4e-4)
"""Layers that start at random have further to go, and get the better of both on dev."""
_FROM_MEANS = ("frozen", "trained")
LAYERS = {
    "class": "Plain softmax, CUI-less as a class",
    "threshold": "Plain softmax, CUI-less by a threshold",
    "random": "NT-softmax, random rows",
    "frozen": "NT-softmax, frozen rows",
    "trained": "NT-softmax",
}


def report(bench: Bench, out: Path) -> dict[str, str]:
    """The table by name. The plot goes into `out`."""
    runs = {layer: _best_run(bench, layer) for layer in LAYERS}
    cosines = {
        LAYERS[layer]: result["cosines"] for layer, result in runs.items() if result["cosines"]
    }
    plot_cosines(out / "cosines.png", cosines, SETTINGS.threshold)
    header = ["Layer", "Learning rate", "Threshold", "Dev", "Test (95% interval)"]
    header += ["Concepts", "CUI-less recall", "CUI-less precision"]
    return {
        "layers": table(
            header, [[LAYERS[layer], *_cells(result)] for layer, result in runs.items()]
        )
    }


def _best_run(bench: Bench, layer: str) -> Result:
    rates = RATES[:1] if layer in _FROM_MEANS else RATES
    return max((run(bench, layer, rate) for rate in rates), key=lambda result: result["dev"])


def _cells(run: Result) -> list[str]:
    test = run["test"]
    shares = [test["seen"]["accuracy"], test["cuiless_recall"], test["cuiless_precision"]]
    chosen = [str(run["rate"]), str(test["threshold"] or "-"), percent(run["dev"])]
    return [*chosen, with_interval(test), *map(percent, shares)]


def withheld(ids: Sequence[str], seed: int) -> set[str]:
    """Concepts, drawn at random, that have as near as can be `CUILESS_SHARE` of these labels."""
    counts, chosen, room = Counter(ids), set(), len(ids) * CUILESS_SHARE
    for id_ in random.Random(seed).sample(sorted(counts), len(counts)):
        if counts[id_] <= room:
            chosen.add(id_)
            room -= counts[id_]
    return chosen


def _model(bench: Bench) -> Path:
    labels = [each.ids[0] for each in read_table(TextFile((bench.file(TRAIN),), ENCODING))]
    return bench.model(VOCABULARY, without=withheld(labels, SETTINGS.seed))


def run(bench: Bench, name: str, rate: float) -> Result:
    """Dev chooses the epoch and the threshold, as in `train`."""

    def fit() -> Result:
        model = _model(bench)
        train, dev, test = (
            bench.golds(model, f, unknown_is_cuiless=True, encoding=ENCODING)
            for f in (TRAIN, DEV, TEST)
        )
        start = Start(model, train, bench.device)
        settings = replace(SETTINGS, learning_rate=rate, freeze_rows=name == "frozen")
        epochs: list[Result] = []
        cosines = []
        for trainer in start.epochs(_layer(name, start), settings):
            scores = scores_of(trainer, dev)
            answers = answers_of(scores, dev)
            [fixed], tuned = sweep(answers, [0.0]), best_threshold(answers, near=settings.threshold)
            point = fixed if name == "class" else tuned
            tested = score(answers_of(scores_of(trainer, test), test), point.threshold, start.seen)
            epochs.append({"dev": point.accuracy, "test": asdict(tested)})
            if isinstance(trainer.layer, NtSoftmaxLayer):
                cosines.append(mean_cosines(scores, dev))
        kept = max(reversed(epochs), key=lambda epoch: epoch["dev"])
        return {
            "rate": rate,
            **kept,
            "devs": [epoch["dev"] for epoch in epochs],
            "cosines": cosines,
        }

    return bench.result(f"layer-{name}-{rate}", fit)


def _layer(name: str, start: Start) -> torch.nn.Module:
    rows = start.mean_rows()
    (concepts, dimensions), seed = rows.shape, SETTINGS.seed
    if name == "class":
        return SoftmaxWithClass(random_rows(concepts + 1, dimensions, seed))
    if name == "threshold":
        return SoftmaxWithThreshold(random_rows(concepts, dimensions, seed))
    rows = rows if name in _FROM_MEANS else random_rows(concepts, dimensions, seed)
    return NtSoftmaxLayer(rows, start.manifest.temperature, SETTINGS.threshold)
