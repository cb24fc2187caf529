"""Accuracy against the number of labelled mentions, chosen at random or by the review queue."""

import random
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from mcn_uima import Link
from mcn_uima.corpora.gold import Gold
from mcn_uima.corpora.split import can_hold_out, hold_out
from mcn_uima.evaluation.plot import save_figure
from mcn_uima.export.report.entries import REASON_WEIGHTS, UNCERTAIN
from mcn_uima.linking.linker import Linker
from mcn_uima.linking.model import Model
from mcn_uima.text.spelling import key
from mcn_uima.training.settings import Settings
from mcn_uima.training.train import TrainingJob, train_model
from reproduction.bench import Bench, Result, percent, table
from reproduction.corpora import CORPORA, Corpus, scored

SIZES = (50, 200, 1_000)
ORDERS = ("At random", "In the queue's order")


def report(bench: Bench, out: Path) -> dict[str, str]:
    """The table by name. The plot goes into `out`."""
    curves = {c.name: bench.result(f"curve-{c.name}", partial(measure, bench, c)) for c in CORPORA}
    _plot(out / "labels.png", curves)
    rows = [
        [name, order, *map(percent, curve[order])]
        for name, curve in curves.items()
        for order in ORDERS
    ]
    header = ["Corpus", "Labels chosen", "0", *(f"{size:,}" for size in SIZES), "All"]
    return {"curve": table(header, rows)}


def measure(bench: Bench, corpus: Corpus) -> Result:
    built, (train, dev, test) = bench.model(corpus.vocabulary), corpus.parts(bench)
    pool = [*train, *dev]
    links = Linker(Model(built), bench.device).link([gold.labelled.mention for gold in pool], 1)
    orders = (random.Random(Settings.seed).sample(pool, len(pool)), in_queue_order(pool, links))

    def accuracy(model: Path) -> float:
        return float(scored(bench, Model(model), test)["accuracy"])

    without, with_all = accuracy(built), accuracy(corpus.model(bench))
    return {"mentions": len(pool)} | {
        name: [without, *(accuracy(_fit(bench, built, golds[:size])) for size in SIZES), with_all]
        for name, golds in zip(ORDERS, orders, strict=True)
    }


def in_queue_order(golds: Sequence[Gold], links: Sequence[Link]) -> list[Gold]:
    """The first mention of each text, by the weight that the review queue gives the text.

    Texts that the queue does not list follow, the commonest first.
    """
    by_text: dict[str, list[tuple[Gold, int]]] = {}
    for gold, link in zip(golds, links, strict=True):
        reasons = {
            "tie": link.tied,
            "cuiless": not link.concept,
            "uncertain": link.probability < UNCERTAIN,
        }
        weight = max((REASON_WEIGHTS[r] for r, holds in reasons.items() if holds), default=0)
        by_text.setdefault(key(gold.text), []).append((gold, weight))
    entries = sorted(by_text.values(), key=lambda e: (-sum(weight for _, weight in e), -len(e)))
    return [entry[0][0] for entry in entries]


def _fit(bench: Bench, built: Path, golds: Sequence[Gold]) -> Path:
    """As `train --fit-only` does without other options. The model lasts until the next call."""
    train, dev = hold_out(golds, 0.2, Settings.seed) if can_hold_out(golds) else (golds, [])
    job = TrainingJob(built, train, dev, Settings(), bench.device, fit_only=True, add_dev=True)
    train_model(job, folder := bench.work / "few labels", force=True)
    return folder


def _plot(path: Path, curves: dict[str, Result]) -> None:
    figure = Figure(figsize=(9, 3.6), layout="constrained")
    for axes, (name, curve) in zip(figure.subplots(1, len(curves)), curves.items(), strict=True):
        sizes = [*SIZES, curve["mentions"]]
        for order in ORDERS:
            axes.plot(sizes, curve[order][1:], marker="o", label=order)
        axes.axhline(curve[ORDERS[0]][0], color="grey", linestyle=":", label="No labels")
        axes.set(title=name, xlabel="Labelled mentions", xscale="log")
        axes.set_xticks(sizes, [f"{size:,}" for size in sizes])
        axes.minorticks_off()
        axes.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
        axes.spines[["top", "right"]].set_visible(False)
        axes.grid(alpha=0.3)
    figure.axes[0].set(ylabel="Strict accuracy on test")
    figure.legend(*axes.get_legend_handles_labels(), loc="outside lower center", ncols=3)
    save_figure(figure, path)
