"""Plots accuracy against coverage, as the threshold moves."""

from collections.abc import Sequence
from pathlib import Path

from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from mcn_uima.evaluation.answers import THRESHOLDS, Answer, sweep
from mcn_uima.files import atomic

_LABEL_SPACING = 0.08


def plot_coverage(path: Path, answers: Sequence[Answer], threshold: float) -> None:
    points = sweep(answers, sorted({*THRESHOLDS, threshold}, reverse=True))
    linked = [point for point in points if point.precision is not None]
    [current] = (point for point in points if point.threshold == threshold)

    figure = Figure(figsize=(7, 4.2), layout="constrained")
    axes = figure.subplots()
    axes.plot(
        [p.coverage for p in linked], [p.precision or 0 for p in linked], label="Of the links"
    )
    axes.plot([p.coverage for p in points], [p.accuracy for p in points], label="Of all mentions")
    axes.axvline(current.coverage, color="grey", linestyle=":", label=f"Threshold {threshold}")
    last_labelled = -1.0
    for point in linked:
        if point.coverage >= last_labelled + _LABEL_SPACING:
            last_labelled, position = point.coverage, (point.coverage, point.precision or 0)
            axes.plot(*position, "o", color="C0", markersize=4)
            axes.annotate(
                f"{point.threshold:.2f}", position, (0, 6), textcoords="offset points", ha="center"
            )
    axes.set(xlim=(0, 1.04), ylim=(0, 1.08), ylabel="Strict accuracy")
    axes.set_xlabel(f"Coverage: the share of {len(answers):,} mentions linked, at each threshold")
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_formatter(PercentFormatter(1))
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(alpha=0.3)
    axes.legend(loc="lower right")
    save_figure(figure, path)


def save_figure(figure: Figure, path: Path) -> None:
    with atomic.new_file(path) as file:
        figure.savefig(file, format=path.suffix[1:].lower(), dpi=110)
