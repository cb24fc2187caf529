"""The ranker against the plain cosine with two large encoders, one of them multilingual."""

from pathlib import Path

from benchmarking.bench import Bench
from benchmarking.data import ASKAPATIENT, E3C_LAYER, E3C_SPANISH, OPEN_CLINICAL
from benchmarking.internals import read_labels
from benchmarking.parts import encoder
from benchmarking.tables import Tables, table

MPNET = "sentence-transformers/all-mpnet-base-v2"
MULTILINGUAL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"


def measure(bench: Bench) -> Tables:
    rows = [encoder.row(bench, MPNET, ASKAPATIENT)]
    if not bench.data.dev:  # the Spanish case reports have no dev set
        model, gold = bench.built(OPEN_CLINICAL, encoder=MULTILINGUAL), bench.data[E3C_SPANISH]
        options = ["--mention-type", E3C_LAYER[0], "--concept-feature", E3C_LAYER[1]]
        labels = [label for label in read_labels(gold, layer=E3C_LAYER) if label.ids]
        counts = encoder.counts(bench, model, gold, labels, options)
        rows.append([Path(MULTILINGUAL).name, "E3C, Spanish", *counts])
    return {"encoders": table(encoder.HEADER, rows)}
