"""What each kind of evidence adds, on three public corpora."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

from mcn_uima.corpora.gold import Gold
from mcn_uima.evaluation.answers import answer_all
from mcn_uima.evaluation.scores import score
from mcn_uima.linking.linker import Linker
from mcn_uima.linking.model import Model
from mcn_uima.model.manifest import Manifest
from mcn_uima.training.settings import Settings
from mcn_uima.training.train import TrainingJob, train_model
from reproduction import layers, ncbi
from reproduction.bench import Bench, Result, percent, table, weighing


@dataclass(frozen=True)
class Corpus:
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

BUILT = "+ spelling, exact names and mean rows: `build`'s default"
FITTED = "+ how often a concept is labelled: `train --fit-only`"
TRAINED = "+ the encoder and rows of the paper's model"


def report(bench: Bench, out: Path) -> dict[str, str]:
    columns = [bench.result(f"evidence-{c.name}", partial(measure, bench, c)) for c in CORPORA]

    def cell(scores: Result | None) -> str:
        if scores is None:
            return "-"
        return f"{percent(scores['accuracy'])} ({percent(scores['lenient']['accuracy'])})"

    rows = [[row, *(cell(column.get(row)) for column in columns)] for row in columns[0]]
    rows.append(["Published: BioSyn; with SapBERT", *(f"({c.published})" for c in CORPORA)])
    errors = [
        [
            row,
            *(
                f"{result[row]['calibration_error']:.3f}" if row in result else "-"
                for result in columns
            ),
        ]
        for row in (BUILT, FITTED, TRAINED)
    ]
    names = [corpus.name for corpus in CORPORA]
    return {
        "evidence": table(["Strict (lenient)", *names], rows),
        "calibration": table(["Expected calibration error", *names], errors),
    }


def measure(bench: Bench, corpus: Corpus) -> Result:
    built = bench.model(corpus.vocabulary)
    train, dev, test = (bench.golds(built, name, **corpus.reading) for name in corpus.files)

    def fit(start: Path, golds: list[Gold], held: list[Gold]) -> Path:
        if not (folder := bench.work / f"{corpus.name}, from {start.name}").exists():
            job = TrainingJob(
                start, golds, held, Settings(), bench.device, fit_only=True, add_dev=bool(held)
            )
            train_model(job, folder)
        return folder

    def scored(model: Path, threshold: float | None) -> Result:
        linker = Linker(Model(model, threshold), bench.device)
        return asdict(score(answer_all(test, linker), linker.threshold, ()))

    fitted = fit(built, train, dev)
    no_prior = Manifest.read(fitted).weights | {"prior": 0.0}
    results = {
        "Nearest name": scored(weighing(built, {}), 0),
        "+ abbreviations": scored(weighing(built, {"abbreviations": 1.0}), 0),
        BUILT: scored(built, 0),
        "+ labelled mentions": scored(weighing(fitted, no_prior), None),
        FITTED: scored(fitted, None),
    }
    if corpus.vocabulary == ncbi.MEDIC:
        # That model has seen NCBI Disease's dev set, which so can fit nothing.
        parts = ([*train, *dev], []) if ncbi.DEV in corpus.files else (train, dev)
        results[TRAINED] = scored(fit(ncbi.papers_model(bench), *parts), None if parts[1] else 0)
    return results
