"""Whole commands with the large encoder, including their start, against the usual script."""

from collections.abc import Callable
from statistics import median

from benchmarking import workloads
from benchmarking.bench import ROOT, Bench, MissingLibrary, Run
from benchmarking.data import CTAKES_TYPES
from benchmarking.tables import Tables, table


def measure(bench: Bench) -> Tables:
    model = workloads.random_model(bench, bench.large_encoder, workloads.CONCEPTS)
    notes = workloads.write_documents(bench, workloads.thirty_notes(bench))
    types = bench.data[CTAKES_TYPES] if bench.data.folder else ROOT / "typesystems/ctakes.xml"
    options = ("--model", model, *workloads.REWRITE_ALL)
    rows = [
        _row(
            "The first answer",
            lambda: bench.command("link", "heart attack", "--model", model),
            lambda: bench.peer("first", model),
        ),
        _row(
            "30 notes, every mention rewritten",
            lambda: bench.command("annotate", notes, "-o", bench.fresh("out"), *options),
            lambda: bench.peer("annotate", model, types, notes, bench.fresh("out")),
        ),
    ]
    return {"commands": table(["Whole command", "mcn-uima", "The usual script", "Faster by"], rows)}


def _row(name: str, ours: Callable[[], Run], usual: Callable[[], Run]) -> list[str]:
    seconds = median(ours().seconds for _ in range(3))
    try:
        other = median(usual().seconds for _ in range(3))
    except MissingLibrary as error:
        return [name, f"{seconds:.1f} s", f"not run: {error.message}", "-"]
    return [name, f"{seconds:.1f} s", f"{other:.1f} s", f"{other / seconds:.1f}"]
