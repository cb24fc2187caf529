"""Gradient training and then the fit, and which part of a trained model loses unseen concepts."""

from pathlib import Path

from benchmarking.bench import Bench
from benchmarking.data import ASKAPATIENT, DISEASES, NCBI
from benchmarking.internals import without_ranker
from benchmarking.parts.accuracy import by_seen, opposites, summary, write_spelt_out
from benchmarking.tables import Tables, percent, table, table_of_columns

_RATE = ("--learning-rate", 0.0001)
_SHORT_RUN = (*_RATE, "--epochs", 2, "--max-names", 5_000, "--mention-share", 0.6)
"""The short run for a CPU that the guide to training recommends."""
_SAPBERT = (*_RATE, "--objective", "sapbert", "--epochs", 1, "--batch-size", 64)


def measure(bench: Bench) -> Tables:
    columns = {}
    for corpus in (NCBI, ASKAPATIENT):
        model = bench.trained(corpus, *_SHORT_RUN)
        scores = bench.evaluate(model, bench.data.scored(corpus), *corpus.options)
        columns[corpus.title] = summary(scores) | by_seen(scores) | opposites(bench, corpus, model)

    trained = bench.trained(NCBI, *_SHORT_RUN)
    sapbert = bench.trained(NCBI, *_SAPBERT, "--max-names", 3_000)
    searches = {
        "NT-softmax, nearest concept": without_ranker(trained, bench.fresh("a"), "concepts"),
        "NT-softmax, nearest name": without_ranker(trained, bench.fresh("b"), "names"),
        "SapBERT's objective, nearest name": without_ranker(sapbert, bench.fresh("c"), "names"),
    }
    rows = ([name, *_search_alone(bench, model, trained)] for name, model in searches.items())
    header = ["NCBI Disease, no ranker, threshold 0", "Strict", "Seen", "Unseen", DISEASES.title]
    return {
        "trained": table_of_columns("After `train`", columns),
        "forgetting": table(header, rows),
    }


def _search_alone(bench: Bench, model: Path, with_ranker: Path) -> list[str]:
    """Accuracies with abbreviations expanded, on the training corpus and on another."""
    own, other = (
        bench.evaluate(model, write_spelt_out(bench, corpus, with_ranker), "--threshold", 0)
        for corpus in (NCBI, DISEASES)
    )
    return [percent(own["accuracy"]), *by_seen(own).values(), percent(other["accuracy"])]
