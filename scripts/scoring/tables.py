"""The scoreboard's Markdown tables."""

from collections.abc import Iterator, Mapping
from typing import Any

from doc_tables import markdown_table

Results = Mapping[str, dict[str, Any]]
"""By each set's title: the JSON of `compare`, with `linking`, the counts on the gold's spans, and
for some sets `fitted`, the JSON of `compare` for a fitted model."""


def make_tables(results: Results) -> dict[str, str]:
    """By the name that marks each table's place in the docs."""
    header = ["Set", "Spans", "cTAKES P / R / F1", "mcn-uima P / R / F1", "Fixed", "Broken"]
    linking = ["Set", "Gold mentions", "Ties", "Sole links", "Right", "Recall"]
    return {
        "scoreboard": markdown_table(
            [*header, "Share fixed (95% interval)"], _scoreboard_rows(results)
        ),
        "gold-spans": markdown_table(linking, _linking_rows(results)),
    }


def _runs(results: Results) -> Iterator[tuple[str, dict[str, Any]]]:
    for title, result in results.items():
        yield title, result
        if "fitted" in result:
            yield f"{title}, fitted", result["fitted"]


def _scoreboard_rows(results: Results) -> Iterator[list[str]]:
    for title, result in _runs(results):
        for key, label in (("gold_spans", "gold"), ("all_spans", "all")):
            scores = result["gold"][key]
            sides = (
                " / ".join(_percent(scores[side][name]) for name in ("precision", "recall", "f1"))
                for side in ("before", "after")
            )
            share = _percent(scores["fixed_share"])
            if scores["interval"]:
                share += " ({} to {})".format(*map(_percent, scores["interval"]))
            counts = (f"{scores[name]:,}" for name in ("fixed", "broken"))
            yield [title, f"{scores['spans']:,} {label}", *sides, *counts, share]


def _linking_rows(results: Results) -> Iterator[list[str]]:
    for title, result in results.items():
        counts = result["linking"]
        yield [
            title,
            *(f"{counts[name]:,}" for name in ("mentions", "ties", "sole_links")),
            _percent(counts["right"] / counts["sole_links"] if counts["sole_links"] else None),
            _percent(counts["right"] / counts["with_concept"]),
        ]


def _percent(share: float | None) -> str:
    return "-" if share is None else f"{share * 100:.1f}"
