"""The time and memory of a whole `annotate` run on cTAKES's output, with and without context."""

from statistics import median

from benchmarking import workloads
from benchmarking.bench import Bench, Run
from benchmarking.data import OPEN_CLINICAL
from benchmarking.tables import Tables, table

_ROUNDS = 3


def measure(bench: Bench) -> Tables:
    documents, model = workloads.ctakes_output(bench), bench.built(OPEN_CLINICAL)

    def annotate(option: str) -> Run:
        output = bench.fresh("out")
        return bench.command("annotate", documents, "-o", output, "--model", model, option)

    rounds = [(annotate("--context"), annotate("--no-context")) for _ in range(_ROUNDS)]
    full, plain = (median(run.seconds for run in runs) for runs in zip(*rounds, strict=True))
    peak = max(with_context.peak_mb for with_context, _ in rounds)
    notes = len(list(documents.glob("*.xmi")))
    header = ["Notes", "With context", "With `--no-context`", "Ratio", "Peak memory"]
    times = f"{full:.1f} s", f"{plain:.1f} s", f"{full / plain:.2f}"
    return {"ctakes": table(header, [[notes, *times, f"{peak:,.0f} MB"]])}
