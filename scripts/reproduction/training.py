"""Gradient training and then the fit, and which part of a trained model loses unseen concepts."""

from collections.abc import Sequence
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path

from mcn_uima.corpora.gold import Gold
from mcn_uima.evaluation.answers import answer_all
from mcn_uima.evaluation.scores import score
from mcn_uima.linking.linker import Linker
from mcn_uima.linking.model import Model
from mcn_uima.model.labels import seen_concepts
from mcn_uima.model.manifest import Layout, Manifest
from mcn_uima.training.settings import Settings
from reproduction.bench import Bench, Result, percent, spelt_out, table, without_ranker
from reproduction.corpora import (
    ASKAPATIENT,
    DISEASES,
    NCBI,
    Corpus,
    label_rows,
    scored,
    summary_rows,
)
from reproduction.opposites import count_opposites, opposites_rows

_CORPORA = (NCBI, ASKAPATIENT)
RECIPE = Settings(epochs=2, learning_rate=1e-4, max_names=5_000, mention_share=0.6)
SAPBERT = replace(
    RECIPE, objective="sapbert", epochs=1, batch_size=64, max_names=3_000, mention_share=0
)


def report(bench: Bench, out: Path) -> dict[str, str]:
    columns = [bench.result(f"trained-{c.name}", partial(measure, bench, c)) for c in _CORPORA]
    searches: dict[str, tuple[Path, Layout]] = {
        "Untrained, nearest name": (bench.model(NCBI.vocabulary), "names"),
        "NT-softmax, nearest concept embedding": (NCBI.model(bench, RECIPE), "concepts"),
        "NT-softmax, nearest name": (NCBI.model(bench, RECIPE), "names"),
        "SapBERT's objective, nearest name": (NCBI.model(bench, SAPBERT), "names"),
    }
    rows = [
        [name, *map(percent, bench.result(name, partial(search_alone, bench, *search)).values())]
        for name, search in searches.items()
    ]
    header = ["At threshold 0", "Strict", "Seen", "Unseen", "Unseen, as written", DISEASES.name]
    return {
        "trained": table(
            ["After `train`", *(corpus.name for corpus in _CORPORA)],
            [*summary_rows(columns), *label_rows(columns), *opposites_rows(columns)],
        ),
        "forgetting": table(header, rows),
    }


def measure(bench: Bench, corpus: Corpus) -> Result:
    model, (*_, test) = corpus.model(bench, RECIPE), corpus.parts(bench)
    return scored(bench, Model(model), test) | count_opposites(bench, model)


def search_alone(bench: Bench, model: Path, layout: Layout) -> Result:
    """The accuracies of a search in one of the model's matrices, with no ranker."""
    fitted = NCBI.model(bench)
    seen = seen_concepts(fitted, Manifest.read(fitted))

    def scores(golds: Sequence[Gold]) -> Result:
        linker = Linker(without_ranker(model, layout), bench.device)
        return asdict(score(answer_all(golds, linker), 0, seen))

    (*_, test), (*_, other_test) = NCBI.parts(bench), DISEASES.parts(bench)
    expanded = scores(spelt_out(test, fitted))
    return {
        "strict": expanded["accuracy"],
        "seen": expanded["seen"]["accuracy"],
        "unseen": expanded["unseen"]["accuracy"],
        "unseen_as_written": scores(test)["unseen"]["accuracy"],
        "other_corpus": scores(spelt_out(other_test, fitted))["accuracy"],
    }
