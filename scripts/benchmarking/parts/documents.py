"""XMI in and out: `annotate` with cached mentions, against lxml's bare parse and write."""

import time
from pathlib import Path
from statistics import median

from lxml import etree

from benchmarking import workloads
from benchmarking.bench import Bench, all_cores, in_process
from benchmarking.tables import Tables, table

_COPIES, _ROUNDS = 10, 3


def measure(bench: Bench) -> Tables:
    notes = workloads.thirty_notes(bench) * bench.scaled(_COPIES)
    folder, core_counts = workloads.write_documents(bench, notes), sorted({1, all_cores()})
    rounds = [
        [
            in_process(_parse_and_write, folder, bench.fresh("out")),
            *(workloads.annotate(bench, folder, cores=cores)[0] for cores in core_counts),
        ]
        for _ in range(_ROUNDS)
    ]
    times = list(map(median, zip(*rounds, strict=True)))
    names = ["lxml, 1 core", *(f"mcn-uima, {n} core{'s' * (n > 1)}" for n in core_counts)]
    rows = (
        [name, f"{len(notes) / seconds:,.1f}", f"{seconds / times[0]:.2f}"]
        for name, seconds in zip(names, times, strict=True)
    )
    header = ["XMI in and out", "Documents a second", "Time, relative to lxml's"]
    return {"documents": table(header, rows)}


def _parse_and_write(source: Path, target: Path) -> float:
    """The seconds that lxml takes."""
    target.mkdir()
    start = time.perf_counter()
    for path in sorted(source.iterdir()):
        etree.parse(path).write(target / path.name, encoding="UTF-8", xml_declaration=True)
    return time.perf_counter() - start
