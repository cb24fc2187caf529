"""The rate and memory of linking with the large encoder, for models up to the size of UMLS."""

from benchmarking import workloads
from benchmarking.bench import Bench
from benchmarking.tables import Tables, table
from benchmarking.workloads import CONCEPTS, NAMES

_ALL_OF_UMLS = 4_500_000


def measure(bench: Bench) -> Tables:
    texts, rows = workloads.mentions(bench), []
    for concepts, names in ((CONCEPTS, 0), (CONCEPTS, NAMES), (_ALL_OF_UMLS, 0)):
        model = workloads.random_model(bench, bench.large_encoder, concepts, names)
        _, rate, peak_mb = workloads.link(bench, model, texts)
        embeddings = f"{bench.scaled(names or concepts):,} {'names' if names else 'concepts'}"
        rows.append([embeddings, "Yes" if names else "No", f"{rate:,.0f}", f"{peak_mb:,.0f} MB"])
    header = ["Embeddings", "Ranker", "Distinct mentions a second", "Peak memory"]
    return {"models": table(header, rows)}
