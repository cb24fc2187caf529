"""Distinct mentions a second with the large encoder, against `--exact` and the peers."""

import json
from collections.abc import Sequence
from pathlib import Path
from statistics import median

from benchmarking import workloads
from benchmarking.bench import Bench, MissingLibrary
from benchmarking.internals import concept_ids, without_ranker
from benchmarking.tables import Tables, percent_of, table

HEADER = ["Linking", "Distinct mentions a second", "mcn-uima is faster by", "Same answer"]
_BACKENDS = ("torch", "onnx", "openvino", "onnx-int8")


def measure(bench: Bench) -> Tables:
    size = workloads.CONCEPTS
    timed = judged = workloads.random_model(bench, bench.large_encoder, size, size)
    if bench.data.folder:
        judged = workloads.large_encoder_model(bench)
    rate, rows = compare(bench, timed, judged, _BACKENDS[:1] if bench.gpu else _BACKENDS)

    texts = workloads.mentions(bench)
    try:
        usual = bench.peer("rate", timed, _write(bench, texts[: len(texts) // 4 + 1])).json()
        rows.append(["The usual script", f"{usual:,.0f}", f"{rate / usual:.2f}", "-"])
    except MissingLibrary as error:
        rows.append(["The usual script", f"not run: {error.message}", "-", "-"])
    columns = None if bench.data.folder else -1  # agreement on random embeddings means nothing
    return {"mentions": table(HEADER[:columns], (row[:columns] for row in rows))}


def compare(
    bench: Bench, timed: Path, judged: Path, backends: Sequence[str]
) -> tuple[float, list[list[str]]]:
    """mcn-uima's rate, and the table's rows. Rates are on `timed`, and agreement on `judged`.

    mcn-uima runs at its defaults, with its ranker. A peer only finds the nearest concept.
    """
    texts = workloads.mentions(bench)

    def link(model: Path, exact: bool = False) -> workloads.Linking:
        return workloads.link(bench, model, texts, exact=exact)

    # A machine's speed drifts, so mcn-uima runs before, between and after the others.
    fast, peers, missing = [link(timed)], {}, []
    try:
        peers = bench.peer("tuned", _write(bench, texts), ",".join(backends), timed, judged).json()
    except MissingLibrary as error:
        missing.append(["The tuned peer", f"not run: {error.message}", "-", "-"])
    fast.append(link(timed))
    exact = link(timed, exact=True)
    fast.append(link(timed))
    rates = [each.rate for each in fast]
    rate = median(rates)

    ours, reference = (fast[0], exact) if judged == timed else (link(judged), link(judged, True))
    same = sum(map(workloads.same_answer, ours.links, reference.links))
    spread = f"{rate:,.0f} ({min(rates):,.0f} to {max(rates):,.0f})"
    rows = [
        ["mcn-uima", spread, "-", percent_of(same, len(texts))],
        ["mcn-uima `--exact`", f"{exact.rate:,.0f}", f"{rate / exact.rate:.2f}", "-"],
    ]
    ids, nearest = concept_ids(judged), _nearest(bench, judged, texts)
    for name, (other, indices) in peers.items():
        same = sum(ids[index] in right for index, right in zip(indices, nearest, strict=True))
        agreement = percent_of(same, len(texts))
        rows.append([f"The tuned peer, {name}", f"{other:,.0f}", f"{rate / other:.2f}", agreement])
    return rate, rows + missing


def _nearest(bench: Bench, model: Path, texts: Sequence[str]) -> list[set[str]]:
    """The ids of each text's nearest concept by exact search, and of any that tie with it."""
    plain = without_ranker(model, bench.fresh("plain"))
    links = workloads.link(bench, plain, texts, threshold=-1, exact=True).links
    return [{each.id for each in (link.concept, *link.tied) if each} for link in links]


def _write(bench: Bench, texts: Sequence[str]) -> Path:
    (path := bench.scratch / "mentions.json").write_text(json.dumps(texts), "utf-8")
    return path
