"""Accuracy on three public corpora: at the defaults, after fitting, and for each feature."""

from functools import partial
from pathlib import Path

from mcn_uima.model.manifest import Manifest
from reproduction.bench import Bench, Result, percent, table, with_weights
from reproduction.corpora import CORPORA, Corpus, label_rows, scored, summary_rows
from reproduction.opposites import count_opposites, opposites_row

DEFAULTS = "`build`, at its defaults"
BUILT = "+ spelling, words, conflicts and exact names: `build`'s reranker"
FITTED = "+ the fitted threshold: `train --fit-only`"


def report(bench: Bench, out: Path) -> dict[str, str]:
    columns = [bench.result(f"evidence-{c.name}", partial(measure, bench, c)) for c in CORPORA]
    names = [corpus.name for corpus in CORPORA]

    def accuracies(row: str) -> list[str]:
        scores = [column[row] for column in columns]
        return [f"{percent(s['accuracy'])} ({percent(s['lenient']['accuracy'])})" for s in scores]

    rows = [[row, *accuracies(row)] for row in columns[0] if row != DEFAULTS]
    rows.append(["Published: BioSyn; with SapBERT", *(f"({c.published})" for c in CORPORA)])
    built, fitted = ([column[row] for column in columns] for row in (DEFAULTS, FITTED))
    return {
        "defaults": table(
            ["No labels, default settings", *names], [*summary_rows(built), opposites_row(built)]
        ),
        "fitted": table(
            ["After `train --fit-only`", *names],
            [*summary_rows(fitted), *label_rows(fitted), opposites_row(fitted)],
        ),
        "evidence": table(["Strict (lenient)", *names], rows),
    }


def measure(bench: Bench, corpus: Corpus) -> Result:
    built, fitted = bench.model(corpus.vocabulary), corpus.model(bench)
    *_, test = corpus.parts(bench)
    no_prior = Manifest.read(fitted).weights | {"prior": 0.0}
    return {
        DEFAULTS: scored(bench, built, test) | count_opposites(bench, built),
        "Nearest name": scored(bench, with_weights(built, {}), test, 0),
        "+ abbreviations": scored(bench, with_weights(built, {"abbreviations": 1.0}), test, 0),
        BUILT: scored(bench, built, test, 0),
        "+ labelled mentions": scored(bench, with_weights(fitted, no_prior), test, 0),
        "+ how often a concept is labelled": scored(bench, fitted, test, 0),
        FITTED: scored(bench, fitted, test) | count_opposites(bench, fitted),
    }
