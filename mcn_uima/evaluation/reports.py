"""The files that `evaluate` can write: a table of the misses, and a plot of accuracy."""

from collections.abc import Sequence
from pathlib import Path

from mcn_uima.corpora.labelled import GoldKind
from mcn_uima.evaluation.answers import CANDIDATES, THRESHOLDS, Answer, sweep
from mcn_uima.files import atomic
from mcn_uima.files.permissions import Permissions
from mcn_uima.files.tables import csv_lines
from mcn_uima.model.concepts import ConceptTable
from mcn_uima.text import squeeze
from mcn_uima.uima.ctakes import CUILESS

_HEADER = [
    *("file", "place", "mention", "gold_id", "gold_name", "cause", "answer"),
    *(f"{part}_{n + 1}" for n in range(CANDIDATES) for part in ("id", "name", "similarity")),
]
_LABEL_SPACING = 0.08


def write_misses(
    path: Path,
    answers: Sequence[Answer],
    threshold: float,
    concepts: ConceptTable,
    permissions: Permissions,
) -> None:
    """Write a table of the wrong answers, each with its cause and candidates."""
    rows: list[list[str | float]] = [[*_HEADER]]
    for answer in answers:
        if not answer.is_right(threshold):
            cells = _row(answer, threshold, concepts)
            rows.append(list(map(_on_one_line, cells + [""] * (len(_HEADER) - len(cells)))))
    table = csv_lines(rows, "\t" if path.suffix.lower() == ".tsv" else ",")
    atomic.write_file(path, table, permissions)


def _row(answer: Answer, threshold: float, concepts: ConceptTable) -> list[str | float]:
    gold, labelled = answer.gold, answer.gold.labelled
    candidates = list(map(concepts.at, answer.concept_indices))
    row: list[str | float] = [
        *(labelled.file, labelled.place, gold.text, "|".join(labelled.ids)),
        "|".join(concepts.at(concept_index).name for concept_index in gold.concept_indices),
        _cause(answer, threshold),
        candidates[0].id if answer.is_linked(threshold) else CUILESS.id,
    ]
    for concept, similarity in zip(candidates, answer.similarities, strict=True):
        row += [concept.id, concept.name, round(similarity, 4)]
    return row


def _cause(answer: Answer, threshold: float) -> str:
    if answer.relation and answer.is_linked(threshold):
        return f"{answer.relation}_concept"
    if answer.gold.kind == GoldKind.CONCEPT:
        return (
            "left_cuiless" if answer.best_is_gold or not answer.concept_indices else "other_concept"
        )
    return "linked_cuiless" if answer.gold.kind == GoldKind.CUILESS else answer.gold.kind


def _on_one_line(cell: str | float) -> str | float:
    return squeeze(cell) if isinstance(cell, str) else cell


def plot_coverage(path: Path, answers: Sequence[Answer], threshold: float) -> None:
    """Plot accuracy against coverage, as the threshold moves."""
    from matplotlib.figure import Figure  # slow to import
    from matplotlib.ticker import PercentFormatter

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
    with atomic.new_file(path) as file:
        figure.savefig(file, format=path.suffix[1:].lower(), dpi=110)
