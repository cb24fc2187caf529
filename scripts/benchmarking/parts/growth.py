"""How `annotate`'s time and memory grow with the size and the number of documents."""

from pathlib import Path

from benchmarking import workloads
from benchmarking.bench import Bench, in_process
from benchmarking.tables import Tables, table


def measure(bench: Bench) -> Tables:
    small, large, rows = bench.scaled(10_000), bench.scaled(100_000), []
    for count, each in ((1, small), (1, large), (small, 5), (large, 5)):
        folder = in_process(_write_documents, bench, count, each)
        options = ("--table", bench.scratch / "table.parquet", "--force")
        seconds, peak_mb = workloads.annotate(bench, folder, *options)
        rows.append([f"{count:,}", f"{each:,}", f"{seconds:.1f} s", f"{peak_mb:,.0f} MB"])
    return {"growth": table(["Documents", "Mentions in each", "Time", "Peak memory"], rows)}


def _write_documents(bench: Bench, count: int, each: int) -> Path:
    """Every mention is distinct, which fills the caches."""
    texts = workloads.invented(count * each)
    documents = [workloads.xmi(texts[start : start + each]) for start in range(0, len(texts), each)]
    return workloads.write_documents(bench, documents)
