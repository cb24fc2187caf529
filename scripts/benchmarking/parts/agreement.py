"""The fast paths against `--exact`: their answers and rates, for `build`'s default model."""

from pathlib import Path
from statistics import quantiles

from benchmarking import workloads
from benchmarking.bench import Bench
from benchmarking.data import OPEN_CLINICAL
from benchmarking.tables import Tables, percent_of, table
from mcn_uima import Concept, Link

_HEADER = [
    *("Model", "Linked", "Same answer", "... at a threshold of 0.5"),
    *("Change in probability, 99th percentile", "Mentions a second", "With `--exact`"),
]


def measure(bench: Bench) -> Tables:
    clinical = bench.built(OPEN_CLINICAL)
    large = (workloads.large_encoder_model(bench, *options) for options in ((), ("--no-int8",)))
    rows = [
        _row(bench, "open-clinical", clinical, clinical),
        _row(bench, "The large encoder's", *large),
    ]
    return {"agreement": table(_HEADER, rows)}


def _row(bench: Bench, name: str, model: Path, reference: Path) -> list[str]:
    texts = workloads.mentions(bench, 2_000)
    fast = workloads.link(bench, model, texts)
    exact = workloads.link(bench, reference, texts, exact=True)
    pairs = list(zip(fast.links, exact.links, strict=True))
    same = [(a, b) for a, b in pairs if workloads.same_answer(a, b)]
    changes = [abs(a.probability - b.probability) for a, b in same]
    return [
        name,
        percent_of(sum(bool(link.concept) for link in exact.links), len(texts)),
        f"{len(same) / len(texts) * 100:.2f}",
        percent_of(sum(_at_half(a) == _at_half(b) for a, b in pairs), len(texts)),
        f"{quantiles(changes, n=100, method='inclusive')[-1]:.3f}",
        *(f"{each.rate:,.0f}" for each in (fast, exact)),
    ]


def _at_half(link: Link) -> Concept | None:
    return link.candidates[0].concept if link.similarity > 0.5 else None
