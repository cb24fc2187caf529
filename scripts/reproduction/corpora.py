"""The public corpora that models are fitted on and scored on."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from mcn_uima.corpora.gold import Gold
from mcn_uima.evaluation.answers import answer_all
from mcn_uima.evaluation.scores import score
from mcn_uima.linking.linker import Linker
from mcn_uima.linking.model import Model
from mcn_uima.model.labels import seen_concepts
from mcn_uima.training.settings import Settings
from mcn_uima.training.train import TrainingJob, train_model
from reproduction import layers, ncbi
from reproduction.bench import Bench, Result, percent


@dataclass(frozen=True)
class Corpus:
    """A public corpus, with its vocabulary and the accuracies that others published."""

    name: str
    vocabulary: str
    """The name of its file, or a pattern for several."""
    files: tuple[str, ...]
    """Train, dev and test."""
    published: str = ""
    reading: Mapping[str, Any] = field(default_factory=dict)

    def parts(self, bench: Bench) -> list[list[Gold]]:
        built = bench.model(self.vocabulary)
        return [bench.golds(built, name, **self.reading) for name in self.files]

    def model(self, bench: Bench, settings: Settings | None = None) -> Path:
        """After `train TRAIN --dev DEV --add-dev`. Without settings, it has `--fit-only`."""
        way = settings.objective if settings else "fitted"
        if not (folder := bench.work / f"{self.name}, {way}").exists():
            built, (train, dev, _) = bench.model(self.vocabulary), self.parts(bench)
            inputs = (built, train, dev, settings or Settings(), bench.device)
            train_model(TrainingJob(*inputs, fit_only=not settings, add_dev=True), folder)
        return folder


_CDR = tuple(f"CDR_{part}Set.PubTator.txt" for part in ("Training", "Development", "Test"))
NCBI = Corpus("NCBI Disease", ncbi.MEDIC, (ncbi.TRAIN, ncbi.DEV, ncbi.TEST), "91.1; 92.4")
DISEASES = Corpus("BC5CDR disease", ncbi.MEDIC, _CDR, "93.2; 93.5", {"entity_types": ("Disease",)})
ASKAPATIENT = Corpus(
    "AskAPatient",
    layers.VOCABULARY,
    (layers.TRAIN, layers.DEV, layers.TEST),
    "82.6",
    {"encoding": layers.ENCODING},
)
CORPORA = [NCBI, DISEASES, ASKAPATIENT]
CHEMICALS = Corpus("BC5CDR chemical", "mesh-*.tsv.gz", _CDR, "", {"entity_types": ("Chemical",)})


def scored(bench: Bench, model: Model, golds: Sequence[Gold]) -> Result:
    """`evaluate`'s figures."""
    linker = Linker(model, bench.device)
    answers, seen = answer_all(golds, linker), seen_concepts(model.folder, linker.manifest)
    at_zero = sum(answer.is_right(0) for answer in answers) / len(answers)
    return asdict(score(answers, linker.threshold, seen)) | {"at_zero": at_zero}


def summary_rows(columns: Sequence[Result]) -> list[list[str]]:
    return [
        ["Strict accuracy", *(percent(s["accuracy"]) for s in columns)],
        ["Share of links that are right", *(percent(s["links"]["accuracy"]) for s in columns)],
        ["Expected calibration error", *(f"{s['calibration_error']:.3f}" for s in columns)],
        ["Threshold", *(f"{s['threshold']:.2f}" for s in columns)],
    ]


def label_rows(columns: Sequence[Result]) -> list[list[str]]:
    """The further rows for models that have labelled mentions."""
    return [
        ["Strict accuracy, seen concepts", *(percent(s["seen"]["accuracy"]) for s in columns)],
        ["Strict accuracy, unseen concepts", *(percent(s["unseen"]["accuracy"]) for s in columns)],
        ["Strict accuracy at threshold 0", *(percent(s["at_zero"]) for s in columns)],
    ]
