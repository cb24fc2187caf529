"""Writes the table of a model's errors, for `evaluate --errors`."""

from collections.abc import Sequence
from pathlib import Path

from mcn_uima.corpora.labelled import GoldKind
from mcn_uima.evaluation.answers import CANDIDATES, Answer
from mcn_uima.files import atomic
from mcn_uima.files.delimited import csv_lines
from mcn_uima.files.permissions import Permissions
from mcn_uima.model.concepts import ConceptTable
from mcn_uima.text import squeeze
from mcn_uima.uima.ctakes import CUILESS

_HEADER = [
    *("file", "place", "mention", "gold_id", "gold_name", "cause", "answer"),
    *(f"{part}_{n + 1}" for n in range(CANDIDATES) for part in ("id", "name", "similarity")),
]


def write_misses(
    path: Path,
    answers: Sequence[Answer],
    threshold: float,
    concepts: ConceptTable,
    permissions: Permissions,
) -> None:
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
        _cause(answer),
        candidates[0].id if answer.is_linked(threshold) else CUILESS.id,
    ]
    for concept, similarity in zip(candidates, answer.similarities, strict=True):
        row += [concept.id, concept.name, round(similarity, 4)]
    return row


def _cause(answer: Answer) -> str:
    if answer.gold.kind == GoldKind.CONCEPT:
        return (
            "left_cuiless" if answer.best_is_gold or not answer.concept_indices else "other_concept"
        )
    return "linked_cuiless" if answer.gold.kind == GoldKind.CUILESS else answer.gold.kind


def _on_one_line(cell: str | float) -> str | float:
    return squeeze(cell) if isinstance(cell, str) else cell
