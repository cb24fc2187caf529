"""Accuracy on three public corpora: at the defaults, after fitting, and for each step."""

from functools import partial
from pathlib import Path

from mcn_uima.linking.model import Model
from reproduction.bench import Bench, Result, percent, spelt_out, table, without_ranker
from reproduction.corpora import CORPORA, Corpus, label_rows, scored, summary_rows
from reproduction.opposites import count_opposites, opposites_rows

DEFAULTS = "`build`, at its defaults"
BUILT = "+ `build`'s ranker and the vetoes"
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
            ["No labels, default settings", *names], [*summary_rows(built), *opposites_rows(built)]
        ),
        "fitted": table(
            ["After `train --fit-only`", *names],
            [*summary_rows(fitted), *label_rows(fitted), *opposites_rows(fitted)],
        ),
        "evidence": table(["Strict (lenient)", *names], rows),
    }


def measure(bench: Bench, corpus: Corpus) -> Result:
    built, fitted = bench.model(corpus.vocabulary), corpus.model(bench)
    *_, test = corpus.parts(bench)
    return {
        DEFAULTS: scored(bench, Model(built), test) | count_opposites(bench, built),
        "Nearest name": scored(bench, without_ranker(built), test),
        "+ abbreviations": scored(bench, without_ranker(built), spelt_out(test, built)),
        BUILT: scored(bench, Model(built, 0), test),
        "+ labelled mentions": scored(bench, Model(fitted, 0), test),
        FITTED: scored(bench, Model(fitted), test) | count_opposites(bench, fitted),
    }
