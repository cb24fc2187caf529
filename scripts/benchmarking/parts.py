"""The measurements of mcn-uima alone. Each yields the lines of Markdown tables."""

import json
import statistics
from collections.abc import Callable
from pathlib import Path

from benchmarking import material, real
from benchmarking.bench import ALL_OF_UMLS, CONCEPTS, NAMES, Bench, MissingLibrary
from benchmarking.tables import Lines, header, row

_REWRITE_ALL = ("--existing", "replace", "--threshold", "-1")
_ROOT = Path(__file__).parents[2]


def models(bench: Bench) -> Lines:
    texts = bench.mentions(bench.mention_count)
    yield header("Embeddings", "Ranker", "Distinct mentions a second", "Peak memory")
    kinds = [(CONCEPTS, 0, False), (CONCEPTS, NAMES, True)]
    for concepts, names, evidence in [*kinds, (ALL_OF_UMLS, 0, False)]:
        result = bench.ours("rate", bench.model(concepts, names, evidence), texts)
        rows = f"{bench.scaled(names or concepts):,} {'names' if names else 'concepts'}"
        rate = f"{result.figures['distinct']:,.1f}"
        yield row(rows, "All" if evidence else "None", rate, f"{result.peak_mb:,.0f} MB")


def profile(bench: Bench) -> Lines:
    if bench.device != "cpu":
        return  # a GPU's steps always overlap
    texts = bench.mentions(bench.mention_count)
    yield header("ms a distinct mention, on one core", "Encoder", "Search", "Features", "The rest")
    for name, names in (("No ranker", 0), ("`build`'s default", NAMES)):
        model = bench.model(CONCEPTS, names, bool(names))
        figures = bench.ours("profile", model, texts, cores=1).figures
        times = (1_000 * taken / figures["mentions"] for taken in figures["seconds"].values())
        yield row(name, *(f"{each:.2f}" for each in times))
    yield (
        f"\nThe {figures['mentions']:,} mentions are {figures['encoded']:,} to BERT, of "
        f"{figures['tokens'] / figures['encoded']:.1f} tokens."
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


def annotate(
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
            *(annotate(bench, notes, cores=cores)[0] for cores in counts),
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
        seconds, peak = annotate(bench, notes, "--table", bench.work / "table.parquet")
        name = f"{count:,} document{'s' * (count > 1)} of {each:,} mentions"
        yield row(name, f"{seconds:.1f} s", f"{peak:,.0f} MB")


def host(bench: Bench) -> Lines:
    """The GPU's code path. It runs on CPU tensors where there is no GPU."""
    texts = bench.mentions(10_000)
    yield header("The host's µs for a distinct mention", "To its ranking", "To its `Link`")
    models = {
        "1,000 concepts, no ranker": bench.model(1_000, small=True),
        "1,000 concepts, `build`'s default": bench.model(1_000, 3_000, True, small=True),
    }
    for name, model in models.items():
        times = (
            statistics.median(bench.ours("host", model, texts, step).figures for _ in range(3))
            for step in ("rank", "link")
        )
        yield row(name, *(f"{seconds * 1e6:,.0f}" for seconds in times))


def ctakes(bench: Bench) -> Lines:
    """Whole commands at their defaults, on real cTAKES output."""
    if bench.data is None:
        return
    documents, summary = real.ctakes_output(bench), bench.work / "summary.json"
    yield header("Encoder", "Notes", "Whole run", "With `--no-context`", "Ratio", "Peak memory")
    models = {real.MINILM: real.clinical(bench), bench.encoder: real.clinical_part(bench)}
    for encoder, model in models.items():
        command = ("annotate", documents, "--model", model, "--summary", summary, "-o")
        rounds = [
            [bench.command(*command, bench.fresh("out"), *more) for more in ((), ["--no-context"])]
            for _ in range(3)
        ]
        full, plain = (
            statistics.median(r.seconds for r in runs) for runs in zip(*rounds, strict=True)
        )
        yield row(
            *(Path(encoder).name, len(list(documents.glob("*.xmi")))),
            *(f"{full:.1f} s", f"{plain:.1f} s", f"{full / plain:.2f}"),
            f"{rounds[0][0].peak_mb:,.0f} MB",
        )


def agreement(bench: Bench) -> Lines:
    """`build`'s default models of real names, on the fast path and with `--exact`."""
    if bench.data is None:
        return
    texts = bench.mentions(4_000)
    yield header(
        *("Model", "Linked", "Same answer", "... at a threshold of 0.5"),
        *("Change in probability, 99th percentile", "Same answer one at a time"),
        *("Distinct mentions a second", "With `--exact`"),
    )
    models = {"A million names": real.million(bench), "Large encoder": real.clinical_part(bench)}
    for name, model in models.items():
        figures = bench.ours("agreement", model, texts).figures
        yield row(
            name,
            *(f"{figures[key]:.2%}" for key in ("linked", "same", "same_low")),
            *(f"{figures['probability']:.3f}", f"{figures['same_alone']:.2%}"),
            *(f"{rate:,.0f}" for rate in figures["rates"]),
        )
