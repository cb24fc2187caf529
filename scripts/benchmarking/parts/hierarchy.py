"""The time and memory of reading a generated UMLS release and storing its hierarchy, at two sizes.

Nothing is encoded. With `--scale 10`, the larger MRREL has about as many rows as UMLS's.
"""

import shutil

from benchmarking import workloads
from benchmarking.bench import Bench, in_process
from benchmarking.internals import store_vocabulary
from benchmarking.tables import Tables, table


def measure(bench: Bench) -> Tables:
    rows: list[list[str | int]] = []
    for concepts in map(bench.scaled, (workloads.CONCEPTS // 10, workloads.CONCEPTS)):
        release = workloads.write_umls(bench.fresh("META"), concepts, names=concepts)
        seconds, peak_mb = in_process(workloads.measured, store_vocabulary, release, release)
        shutil.rmtree(release)
        relations = concepts * workloads.RELATIONS_OF_A_CONCEPT
        rows.append([concepts, relations, f"{seconds:,.0f} s", f"{peak_mb:,.0f} MB"])
    return {"hierarchy": table(["Concepts", "Rows of MRREL", "Time", "Peak memory"], rows)}
