"""Accuracy on three public corpora: at the defaults, after fitting, and for each feature."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

from mcn_uima.evaluation.answers import answer_all
from mcn_uima.evaluation.scores import score
from mcn_uima.linking.linker import Linker
from mcn_uima.linking.model import Model
from mcn_uima.model.manifest import Manifest
from mcn_uima.training.settings import Settings
from mcn_uima.training.train import TrainingJob, train_model
from reproduction import layers, ncbi
from reproduction.bench import Bench, Result, percent, table, with_weights


@dataclass(frozen=True)
class Corpus:
    """A public corpus, with its vocabulary and the accuracies that others published."""

    name: str
    vocabulary: str
    files: tuple[str, ...]
    """Train, dev and test."""
    published: str
    reading: Mapping[str, Any] = field(default_factory=dict)


_CDR = tuple(f"CDR_{part}Set.PubTator.txt" for part in ("Training", "Development", "Test"))
CORPORA = [
    Corpus("NCBI Disease", ncbi.MEDIC, (ncbi.TRAIN, ncbi.DEV, ncbi.TEST), "91.1; 92.4"),
    Corpus("BC5CDR disease", ncbi.MEDIC, _CDR, "93.2; 93.5", {"entity_types": ("Disease",)}),
    Corpus(
        "AskAPatient",
        layers.VOCABULARY,
        (layers.TRAIN, layers.DEV, layers.TEST),
        "82.6",
        {"encoding": layers.ENCODING},
    ),
]

DEFAULTS = "`build`, at its defaults"
BUILT = "+ spelling, words, conflicts and exact names: `build`'s reranker"
FITTED = "+ how often a concept is labelled: `train --fit-only`"


def report(bench: Bench, out: Path) -> dict[str, str]:
    columns = [bench.result(f"evidence-{c.name}", partial(measure, bench, c)) for c in CORPORA]
    names = [corpus.name for corpus in CORPORA]

    def accuracies(row: str) -> list[str]:
        scores = [column[row] for column in columns]
        return [f"{percent(s['accuracy'])} ({percent(s['lenient']['accuracy'])})" for s in scores]

    def summary(row: str) -> list[list[str]]:
        scores = [column[row] for column in columns]
        return [
            ["Strict accuracy", *(percent(s["accuracy"]) for s in scores)],
            ["Share of links that are right", *(percent(s["links"]["accuracy"]) for s in scores)],
            ["Expected calibration error", *(f"{s['calibration_error']:.3f}" for s in scores)],
            ["Threshold", *(f"{s['threshold']:.2f}" for s in scores)],
        ]

    rows = [[row, *accuracies(row)] for row in columns[0] if row != DEFAULTS]
    rows.append(["Published: BioSyn; with SapBERT", *(f"({c.published})" for c in CORPORA)])
    return {
        "defaults": table(["No labels, default settings", *names], summary(DEFAULTS)),
        "fitted": table(["After `train --fit-only`", *names], summary(FITTED)),
        "evidence": table(["Strict (lenient)", *names], rows),
    }


def measure(bench: Bench, corpus: Corpus) -> Result:
    built = bench.model(corpus.vocabulary)
    train, dev, test = (bench.golds(built, name, **corpus.reading) for name in corpus.files)

    if not (fitted := bench.work / f"{corpus.name}, from {built.name}").exists():
        job = TrainingJob(built, train, dev, Settings(), bench.device, fit_only=True, add_dev=True)
        train_model(job, fitted)

    def scored(model: Path, threshold: float | None) -> Result:
        linker = Linker(Model(model, threshold), bench.device)
        return asdict(score(answer_all(test, linker), linker.threshold, ()))

    no_prior = Manifest.read(fitted).weights | {"prior": 0.0}
    return {
        DEFAULTS: scored(built, None),
        "Nearest name": scored(with_weights(built, {}), 0),
        "+ abbreviations": scored(with_weights(built, {"abbreviations": 1.0}), 0),
        BUILT: scored(built, 0),
        "+ labelled mentions": scored(with_weights(fitted, no_prior), None),
        FITTED: scored(fitted, None),
    }
