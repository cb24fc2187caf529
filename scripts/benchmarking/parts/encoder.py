"""The ranker against the plain cosine with a second encoder, and with the same settings."""

import csv
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from benchmarking.bench import Bench
from benchmarking.data import CORPORA, Corpus
from benchmarking.internals import Label, read_labels, spelt_out, without_ranker
from benchmarking.parts.accuracy import write_labels
from benchmarking.tables import Tables, table

SECOND_ENCODER = "intfloat/e5-small-v2"
HEADER = ["Encoder", "Set", "Wrong links", "Right links", "Right by the cosine alone"]


def measure(bench: Bench) -> Tables:
    encoders = (bench.encoder, SECOND_ENCODER)
    rows = (row(bench, encoder, corpus) for encoder in encoders for corpus in CORPORA)
    return {"encoder": table(HEADER, rows)}


def row(bench: Bench, encoder: str, corpus: Corpus) -> list[str | int]:
    model, gold = bench.built(*corpus.vocabularies, encoder=encoder), bench.data.scored(corpus)
    labels = read_labels(gold, corpus.entity_type, corpus.encoding)
    return [Path(encoder).name, corpus.title, *counts(bench, model, gold, labels, corpus.options)]


def counts(
    bench: Bench, model: Path, gold: Path, labels: Sequence[Label], options: Sequence[str]
) -> list[int]:
    """The model's wrong and right links, and the cosine's right links with no more wrong ones."""
    wrong, right = _wrong_and_right(bench.evaluate(model, gold, *options))
    plain, errors = without_ranker(model, bench.fresh("plain")), bench.scratch / "errors.csv"
    expanded = write_labels(bench.scratch / "spelt-out.csv", spelt_out(labels, model))
    bench.evaluate(plain, expanded, "--threshold", -1, "--errors", errors, "--force")
    with errors.open(encoding="utf-8-sig", newline="") as file:
        cosines = sorted((float(row["similarity_1"]) for row in csv.DictReader(file)), reverse=True)
    # Just above the first wrong link that is one too many. The list rounds to four places.
    threshold = min(cosines[wrong] + 0.00005, 1) if wrong < len(cosines) else -1
    _, by_cosine = _wrong_and_right(bench.evaluate(plain, expanded, "--threshold", threshold))
    return [wrong, right, by_cosine]


def _wrong_and_right(scores: dict[str, Any]) -> tuple[int, int]:
    links = scores["links"]["mentions"]
    right = round(links * (scores["links"]["accuracy"] or 0))
    return links - right, right
