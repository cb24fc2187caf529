"""The time and memory of `build` on a generated UMLS release, with the wide encoder.

The release has a tenth of the n2c2 2019 vocabulary. `--scale 100` gives about all of UMLS.
"""

from benchmarking import workloads
from benchmarking.bench import Bench, generated_encoder
from benchmarking.tables import Tables, table


def measure(bench: Bench) -> Tables:
    concepts, names = bench.scaled(workloads.CONCEPTS // 10), bench.scaled(workloads.NAMES // 10)
    release = workloads.write_umls(bench.fresh("META"), concepts, names)
    encoder = ("--encoder", generated_encoder(bench.work, "wide"), "--pooling", "mean")
    run = bench.command("build", release, *encoder, "-o", bench.fresh("model"))
    row: list[str | int] = [concepts, names, f"{run.seconds:,.0f} s", f"{run.peak_mb:,.0f} MB"]
    return {"build": table(["Concepts", "Names", "Time", "Peak memory"], [row])}
