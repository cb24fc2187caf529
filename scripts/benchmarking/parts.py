"""The measurements. Each yields the lines of Markdown tables."""

import json
import statistics
from collections.abc import Callable, Iterator
from pathlib import Path

from benchmarking import material
from benchmarking.bench import ALL_OF_UMLS, CONCEPTS, NAMES, Bench, MissingLibrary

Lines = Iterator[str]

_BACKENDS = ("torch", "onnx", "openvino", "onnx-int8")
_REWRITE_ALL = ("--existing", "replace", "--threshold", "-1")
_ROOT = Path(__file__).parents[2]


def row(*cells: object) -> str:
    return f"| {' | '.join(map(str, cells))} |"


def header(*cells: str) -> str:
    return f"\n{row(*cells)}\n{'|---' * len(cells)}|"


def _count(bench: Bench) -> int:
    return 2_000 if bench.device == "cpu" else 200_000


def mentions(bench: Bench) -> Lines:
    """Ours runs before, among and after the peers, since a machine's speed drifts."""
    model, count = bench.model(CONCEPTS), _count(bench)
    runs, rates = [], dict[str, float | MissingLibrary]()
    for turn, backend in enumerate((*_BACKENDS[: None if bench.device == "cpu" else 1], None)):
        if turn % 2 == 0:
            runs.append(bench.ours("rate", model, bench.mentions(count)).figures)
        name = f"The tuned peer, {backend}" if backend else "The usual script"
        given = (bench.mentions(count), backend) if backend else (bench.mentions(count // 4),)
        try:
            rates[name] = bench.peer("rate", model, *given).figures
        except MissingLibrary as error:
            rates[name] = error
    texts = bench.mentions(count)
    rates["mcn-uima `--exact`"] = bench.ours("rate", model, texts, "exact").figures["distinct"]
    each = sorted(run["distinct"] for run in runs)
    ours = statistics.median(each)
    yield header("Linking", "Distinct mentions a second", "mcn-uima is faster by")
    yield row("mcn-uima", f"{ours:,.1f} ({each[0]:,.1f} to {each[-1]:,.1f})", "")
    for name, rate in rates.items():
        yield row(
            name,
            *(
                (f"not run: {rate}", "")
                if isinstance(rate, MissingLibrary)
                else (f"{rate:,.1f}", f"{ours / rate:.2f}")
            ),
        )
    distinct = json.loads(texts.read_bytes())
    notes = material.write_mentions(bench.fresh("notes"), distinct, 100)
    seconds, _ = _annotate(bench, notes, model=model, cores=None)
    yield (
        f"\nRepeated mentions a second: {statistics.median(run['repeated'] for run in runs):,.0f}. "
        f"Distinct ones through `annotate`, from files to files: {len(distinct) / seconds:,.1f}."
    )


def models(bench: Bench) -> Lines:
    texts = bench.mentions(_count(bench))
    yield header("Embeddings", "Reranker", "Distinct mentions a second", "Peak memory")
    kinds = [(CONCEPTS, 0, False), (CONCEPTS, NAMES, False), (CONCEPTS, NAMES, True)]
    for concepts, names, evidence in [*kinds, (ALL_OF_UMLS, 0, False)]:
        result = bench.ours("rate", bench.model(concepts, names, evidence), texts)
        rows = f"{bench.scaled(names or concepts):,} {'names' if names else 'concepts'}"
        rate = f"{result.figures['distinct']:,.1f}"
        yield row(rows, "All" if evidence else "None", rate, f"{result.peak_mb:,.0f} MB")


def profile(bench: Bench) -> Lines:
    texts, rate = bench.mentions(_count(bench)), bench.ours("machine").figures["flops"]
    stages = ("Encoder", "Search", "Features and reranker", "The rest")
    yield header("ms a distinct mention", *stages, "Encoder's share of the matrix rate")
    for name, names in (("Concept rows", 0), ("`build`'s default", NAMES)):
        figures = bench.ours(
            "rate", bench.model(CONCEPTS, names, bool(names)), texts, "profile"
        ).figures
        seconds, encoder = figures["seconds"], figures["encoder_flop"]
        times = (f"{1_000 * taken / figures['mentions']:.3g}" for taken in seconds.values())
        yield row(name, *times, f"{encoder / seconds['encoder'] / rate:.0%}")
    yield (
        f"\nThe matrix rate is {rate / 1e9:,.0f} GFLOP/s. The {figures['mentions']:,} mentions are "
        f"{figures['encoded']:,} to BERT, of {figures['tokens'] / figures['encoded']:.1f} tokens."
    )


def commands(bench: Bench) -> Lines:
    model, notes = bench.model(CONCEPTS), material.write_notes(bench.fresh("notes"), bench.data, 1)
    types = _ROOT / "typesystems/ctakes.xml"
    if bench.data:
        types = bench.data / "typesystems/ctakes-4.0.0.xml"
    yield header("Whole command", "mcn-uima", "The usual script", "Faster by")

    def compared(
        name: str, ours: Callable[[], float], usual: Callable[[], float], runs: int
    ) -> str:
        seconds = statistics.median(ours() for _ in range(3))
        try:
            other = statistics.median(usual() for _ in range(runs))
        except MissingLibrary as error:
            return row(name, f"{seconds:.1f} s", f"not run: {error}", "")
        return row(name, f"{seconds:.1f} s", f"{other:.1f} s", f"{other / seconds:.1f}")

    yield compared(
        "The first answer",
        lambda: bench.command("link", "heart attack", "--model", model).seconds,
        lambda: bench.peer("first", model).seconds,
        runs=3,
    )
    options = ("--model", model, *_REWRITE_ALL)
    yield compared(
        "30 notes",
        lambda: bench.command("annotate", notes, "-o", bench.fresh("out"), *options).seconds,
        lambda: bench.peer("annotate", model, types, notes, bench.fresh("out")).seconds,
        runs=1,
    )


def _annotate(
    bench: Bench, notes: Path, *options: object, model: Path | None = None, cores: int | None = 1
) -> tuple[float, float]:
    """Seconds without the start, and peak memory. The default model takes next to no time."""
    model, summary = model or bench.model(1_000, small=True), bench.work / "summary.json"
    options = ("--model", model, "--summary", summary, *_REWRITE_ALL, *options)
    result = bench.command("annotate", notes, "-o", bench.fresh("out"), *options, cores=cores)
    return json.loads(summary.read_bytes())["seconds"]["annotating"], result.peak_mb


def documents(bench: Bench) -> Lines:
    copies = bench.scaled(15)
    notes = material.write_notes(bench.fresh("notes"), bench.data, copies)
    counts = (1, 2) if bench.device == "cpu" else (1, 2, 16)
    rounds = [
        [
            bench.peer("bare", notes, bench.fresh("out"), cores=1).figures,
            *(_annotate(bench, notes, cores=cores)[0] for cores in counts),
        ]
        for _ in range(3)
    ]
    bare, *runs = map(statistics.median, zip(*rounds, strict=True))
    yield header("Known mentions", "Documents a second", "Time, to lxml's")
    yield row("lxml's parse and write, 1 core", f"{30 * copies / bare:,.1f}", "")
    for cores, seconds in zip(counts, runs, strict=True):
        name = f"mcn-uima, {cores} core{'s' * (cores > 1)}"
        yield row(name, f"{30 * copies / seconds:,.1f}", f"{seconds / bare:.2f}")


def growth(bench: Bench) -> Lines:
    yield header("Input", "Time", "Peak memory")
    small, large = bench.scaled(10_000), bench.scaled(100_000)
    for count, each in ((1, small), (1, large), (small, 5), (large, 5)):
        notes = material.write_mentions(bench.fresh("notes"), material.invented(count * each), each)
        seconds, peak = _annotate(bench, notes, "--table", bench.work / "table.parquet")
        name = f"{count:,} document{'s' * (count > 1)} of {each:,} mentions"
        yield row(name, f"{seconds:.1f} s", f"{peak:,.0f} MB")


def agreement(bench: Bench) -> Lines:
    if bench.data is None:
        return
    yield header(
        *("MEDIC", "Mentions", "Same concept", "Accuracy", "With `--exact`"),
        *("Largest change in probability", "One at a time: same concept, and largest change"),
    )
    for name, option in (("`build`'s default", "--evidence"), ("No reranker", "--no-evidence")):
        if not (model := bench.work / f"medic{option}").exists():
            encoder = ("--encoder", "sentence-transformers/all-MiniLM-L6-v2")
            vocabulary = bench.data / "vocabularies/medic-2012.tsv"
            bench.command("build", vocabulary, "-o", model, option, *encoder)
        figures = bench.ours("agreement", model, bench.data / "corpora/ncbi-disease", 0.6).figures
        yield row(
            *(name, f"{figures['mentions']:,}", f"{figures['same']:.2%}"),
            *(f"{accuracy:.2%}" for accuracy in figures["accuracies"]),
            f"{figures['probability']:.1g}",
            f"{figures['same_alone']:.2%}, {figures['probability_alone']:.1g}",
        )


PARTS = {p.__name__: p for p in (mentions, models, profile, commands, documents, growth, agreement)}
