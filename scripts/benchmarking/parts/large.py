"""Accuracy on BC5CDR's chemicals against all of MeSH, and on MedMentions with CUI-less mentions.

A MedMentions mention is CUI-less if the scoreboard's dictionary lacks its concept.
"""

from typing import Any

from benchmarking.bench import Bench
from benchmarking.data import CHEMICALS
from benchmarking.parts import scoreboard
from benchmarking.parts.accuracy import Cells, by_seen, summary
from benchmarking.tables import Tables, percent, percent_of, table_of_columns


def measure(bench: Bench) -> Tables:
    chemicals = {
        "no labels": bench.built(*CHEMICALS.vocabularies),
        "fitted": bench.trained(CHEMICALS, "--fit-only"),
    }
    columns = {
        f"{CHEMICALS.title}, {way}": _cells(
            bench.evaluate(model, bench.data.scored(CHEMICALS), *CHEMICALS.options)
        )
        for way, model in chemicals.items()
    }
    abstracts = scoreboard.medmentions(bench, one_in=1)
    built = bench.built(abstracts.vocabulary)
    fitted = bench.model("train", abstracts.training, "--fit-only", "--model", built)
    scores = bench.evaluate(fitted, abstracts.gold, "--unknown-ids", "cuiless")
    return {"large": table_of_columns("", columns | {f"{abstracts.title}, fitted": _cells(scores)})}


def _cells(scores: dict[str, Any]) -> Cells:
    return {
        **summary(scores),
        **by_seen(scores),
        "CUI-less share": percent_of(scores["cuiless"]["mentions"], scores["mentions"]),
        "CUI-less recall": percent(scores["cuiless_recall"]),
        "CUI-less precision": percent(scores["cuiless_precision"]),
    }
