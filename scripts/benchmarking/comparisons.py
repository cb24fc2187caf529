"""mcn-uima beside its peers, with each one's agreement with exact search beside its speed."""

import json
import statistics
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from benchmarking import material, real
from benchmarking.bench import CONCEPTS, Bench, MissingLibrary
from benchmarking.parts import annotate
from benchmarking.tables import Lines, header, row

Result = dict[str, Any]
"""`rate` in mentions a second, and each mention's `nearest` concepts with their `cosine`."""

_BACKENDS = ("torch", "onnx", "openvino", "onnx-int8")
_NEAR = 0.8
"""About the lowest cosine at which a mention is linked."""
_COLUMNS = ("Linking", "Distinct mentions a second", "mcn-uima is faster by")
_AGREEMENT = ("Same nearest concept", f"... where its cosine is over {_NEAR}")


def mentions(bench: Bench) -> Lines:
    """The large encoder. Speed is measured on random embeddings, and agreement on real ones."""
    model, texts = bench.model(CONCEPTS), bench.mentions(bench.mention_count)
    judged = real.without_ranker(real.clinical_part(bench)) if bench.data else None
    yield from _compare(bench, model, judged, _BACKENDS[: None if bench.device == "cpu" else 1])
    distinct = json.loads(texts.read_bytes())
    notes = material.write_mentions(bench.fresh("notes"), distinct, 100)
    seconds, _ = annotate(bench, notes, model=model, cores=None)
    repeated = bench.ours("rate", model, texts).figures["repeated"]
    try:
        usual = (
            f"{bench.peer('rate', model, bench.mentions(bench.mention_count // 4)).figures:,.1f}"
        )
    except MissingLibrary as error:
        usual = f"not run: {error}"
    yield (
        f"\nThe usual script: {usual}. Repeated mentions a second: {repeated:,.0f}. Distinct ones "
        f"through `annotate`, from files to files: {len(distinct) / seconds:,.1f}."
    )


def million(bench: Bench) -> Lines:
    """The small encoder, on a million real names."""
    if bench.data:
        model = real.without_ranker(real.million(bench))
        yield from _compare(bench, model, model, ("onnx", "openvino"))


def _compare(bench: Bench, timed: Path, judged: Path | None, backends: Sequence[str]) -> Lines:
    """Ours runs before, among and after the peers, since a machine's speed drifts."""
    texts = bench.mentions(bench.mention_count)
    models = list(dict.fromkeys(filter(None, (timed, judged))))

    def ours(*mode: str) -> list[Result]:
        return [bench.ours("nearest", model, texts, *mode).figures for model in models]

    fast, others, missing = ours(), dict[str, list[Result]](), []
    rates = [fast[0]["rate"]]
    for backend in backends:
        try:
            searches = bench.peer("tuned", texts, backend, *models).figures
        except MissingLibrary as error:
            missing.append(row(f"The tuned peer, {backend}", f"not run: {error}", "", "", ""))
            continue
        others |= {f"The tuned peer, {backend}, {kind}": each for kind, each in searches.items()}
        rates.append(bench.ours("nearest", timed, texts).figures["rate"])
    rate, exact = statistics.median(rates), ours("exact")

    def agreement(results: list[Result]) -> Sequence[str]:
        return _agreement(results[-1], exact[-1]) if judged else ("-", "-")

    yield header(*_COLUMNS, *_AGREEMENT)
    spread = f"{rate:,.0f} ({min(rates):,.0f} to {max(rates):,.0f})"
    yield row("mcn-uima", spread, "", *agreement(fast))
    for name, results in {"mcn-uima `--exact`": exact, **others}.items():
        other = results[0]["rate"]
        yield row(name, f"{other:,.0f}", f"{rate / other:.2f}", *agreement(results))
    yield from missing


def _agreement(result: Result, exact: Result) -> tuple[str, str]:
    """Where concepts tie in the exact search, any of them will do."""
    same = [a[0] in b for a, b in zip(result["nearest"], exact["nearest"], strict=True)]
    near = [each for each, cosine in zip(same, exact["cosine"], strict=True) if cosine > _NEAR]
    return f"{statistics.mean(same):.1%}", f"{statistics.mean(near):.1%}" if near else "-"
