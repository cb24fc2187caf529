"""The names that `build` encodes in a second on a CPU, with the large encoder."""

from pathlib import Path
from statistics import median

from benchmarking import workloads
from benchmarking.bench import Bench, in_process, timed
from benchmarking.data import OPEN_CLINICAL
from benchmarking.internals import cpu_encoder, read_concepts
from benchmarking.tables import Tables, table

_NAMES, _ROUNDS = 2_000, 3


def measure(bench: Bench) -> Tables:
    every = [name for each in read_concepts(bench.data[OPEN_CLINICAL]) for name in each.names]
    names = every[:: max(len(every) // bench.scaled(_NAMES), 1)]
    in_int8, in_float32 = in_process(_rates, workloads.large_encoder_model(bench), names)
    header = ["Names a second, in int8", "In float32", "Ratio"]
    row = [f"{in_int8:,.0f}", f"{in_float32:,.0f}", f"{in_int8 / in_float32:.2f}"]
    return {"encoding": table(header, [row])}


def _rates(model: Path, names: list[str]) -> list[float]:
    encoders = [cpu_encoder(model, int8=each) for each in (True, False)]
    rounds = [[timed(each.encode, names)[0] for each in encoders] for _ in range(_ROUNDS)]
    return [len(names) / median(seconds) for seconds in zip(*rounds, strict=True)]
