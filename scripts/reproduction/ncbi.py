"""NCBI Disease with MEDIC: two baselines, a choice of settings on dev, and the paper's model."""

from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path

from mcn_uima.corpora.gold import Gold
from mcn_uima.evaluation.answers import Answer, answer_all
from mcn_uima.evaluation.plot import plot_coverage
from mcn_uima.evaluation.scores import score
from mcn_uima.linking.linker import Linker
from mcn_uima.linking.model import Model
from mcn_uima.model.concepts import ConceptTable
from mcn_uima.model.labels import seen_concepts
from mcn_uima.training.layer import NtSoftmaxLayer
from mcn_uima.training.settings import Settings
from mcn_uima.training.train import TrainingJob, train_model
from reproduction.bench import Bench, Result, percent, table, with_interval, without_ranker
from reproduction.fitting import Start, answers_of, scores_of

MEDIC = "medic-2012.tsv"
TRAIN, DEV, TEST = (f"NCBI{part}set_corpus.txt" for part in ("train", "develop", "test"))
ALWAYS_LINK = 0.0
"""The threshold, since the corpus has no CUI-less mention."""

TRIALS = [
    Settings(epochs=1),
    Settings(epochs=1, mention_share=0.2),
    Settings(epochs=1, mention_share=0.2, learning_rate=1e-4),
]
FINAL_EPOCHS = 2


def report(bench: Bench, out: Path) -> dict[str, str]:
    """The tables by name. The plot goes into `out`."""
    medic, trials, paper = bench.model(MEDIC), _trials(bench), papers_model(bench)
    trained = Linker(Model(paper), bench.device)

    test = bench.golds(medic, TEST)
    systems = {
        "Exact name, in any letter case": exact_answers(test, ConceptTable(medic)),
        "Nearest name, untrained": answer_all(test, Linker(without_ranker(medic), bench.device)),
        "The paper's model": (answers := answer_all(test, trained)),
    }
    plot_coverage(out / "coverage.png", answers, trained.threshold)
    seen = seen_concepts(paper, trained.manifest)
    scores = {name: asdict(score(result, ALWAYS_LINK, seen)) for name, result in systems.items()}
    columns = ["Lenient", "Top 5", "Seen", "Unseen"]
    return {
        "ncbi-test": table(
            ["Model", "Strict (95% interval)", *columns],
            [[name, with_interval(result), *_cells(result)] for name, result in scores.items()],
        ),
        "ncbi-dev": table(
            ["Learning rate", "Mentions", "Strict", *columns],
            [
                [*_named(s), percent(result["accuracy"]), *_cells(result)]
                for s, result in trials.items()
            ],
        ),
    }


def _cells(scores: Result) -> list[str]:
    lenient, seen, unseen = (scores[part]["accuracy"] for part in ("lenient", "seen", "unseen"))
    return list(map(percent, (lenient, scores["top5_accuracy"], seen, unseen)))


def _named(settings: Settings) -> list[str]:
    share = f"{settings.mention_share:.0%} of an epoch" if settings.mention_share else "Once each"
    return [f"{settings.learning_rate:f}".rstrip("0"), share]


def trial(bench: Bench, medic: Path, settings: Settings) -> Result:
    def run() -> Result:
        start, dev = Start(medic, bench.golds(medic, TRAIN), bench.device), bench.golds(medic, DEV)
        layer = NtSoftmaxLayer(start.mean_rows(), start.manifest.temperature, settings.threshold)
        *_, trainer = start.epochs(layer, settings)
        return asdict(score(answers_of(scores_of(trainer, dev), dev), ALWAYS_LINK, start.seen))

    return bench.result(f"ncbi-dev-{settings.learning_rate}-{settings.mention_share}", run)


def _trials(bench: Bench) -> dict[Settings, Result]:
    return {settings: trial(bench, bench.model(MEDIC), settings) for settings in TRIALS}


def papers_model(bench: Bench) -> Path:
    """Trained on train and dev, with the settings that did best on dev."""
    if not (folder := bench.work / "medic-trained").exists():
        medic, trials = bench.model(MEDIC), _trials(bench)
        best = replace(
            max(trials, key=lambda result: trials[result]["accuracy"]), epochs=FINAL_EPOCHS
        )
        golds = bench.golds(medic, TRAIN, DEV)
        train_model(TrainingJob(medic, golds, [], best, bench.device, evidence=False), folder)
    return folder


def exact_answers(golds: Sequence[Gold], concepts: ConceptTable) -> list[Answer]:
    """Concepts that share the name tie, as in a model. A mention that is no name gets no link."""
    owners: dict[str, list[int]] = {}
    for concept_index, concept in enumerate(concepts):
        for name in {name.lower() for name in concept.names}:
            owners.setdefault(name, []).append(concept_index)
    matches = (owners.get(gold.text.lower()) for gold in golds)
    return [
        Answer(gold, result, [1.0] * len(result)) if result else Answer(gold, [-1], [-1.0])
        for gold, result in zip(golds, matches, strict=True)
    ]
