"""The time and memory of `build` on a generated UMLS release, with the tiny encoder.

The release has a tenth of the n2c2 2019 vocabulary. `--scale 100` gives about all of UMLS.
"""

import random
from pathlib import Path

from benchmarking import workloads
from benchmarking.bench import Bench
from benchmarking.tables import Tables, table


def measure(bench: Bench) -> Tables:
    concepts, names = bench.scaled(workloads.CONCEPTS // 10), bench.scaled(workloads.NAMES // 10)
    release = _write_release(bench.fresh("META"), concepts, names)
    encoder = ("--encoder", bench.tiny_encoder, "--pooling", "mean")
    run = bench.command("build", release, *encoder, "-o", bench.fresh("model"))
    row: list[str | int] = [concepts, names, f"{run.seconds:,.0f} s", f"{run.peak_mb:,.0f} MB"]
    return {"build": table(["Concepts", "Names", "Time", "Peak memory"], [row])}


def _write_release(folder: Path, concepts: int, names: int) -> Path:
    draw, words = random.Random(0), workloads.random_words(9_999)
    folder.mkdir()
    with (folder / "MRCONSO.RRF").open("w") as conso, (folder / "MRSTY.RRF").open("w") as sty:
        for number in range(concepts):
            cui, source = f"C{number:07}", draw.choice(["SNOMEDCT_US", "RXNORM"])
            sty.write(f"{cui}|T047|B2.2.1.2.1|Disease or Syndrome|AT{number}||\n")
            for atom in range(names * number // concepts, names * (number + 1) // concepts):
                name = " ".join(draw.choices(words, k=draw.randint(2, 6)))
                ids = f"L{atom}|PF|S{atom}|Y|A{atom}||{number}|"
                conso.write(f"{cui}|ENG|P|{ids}|{source}|PT|{number}|{name}|9|N||\n")
    return folder
