"""The paper's model on NCBI Disease: settings chosen on dev, and then trained on train and dev."""

from pathlib import Path

from benchmarking.bench import Bench
from benchmarking.data import NCBI
from benchmarking.parts.accuracy import Cells, by_seen
from benchmarking.tables import Tables, percent, table_of_columns, with_interval

_TRIALS = ("", "--mention-share 0.2", "--mention-share 0.2 --learning-rate 0.0001")
"""The options of `train`. The first trial has the paper's settings."""


def measure(bench: Bench) -> Tables:
    built = bench.built(*NCBI.vocabularies)
    train, dev = bench.data[NCBI.train], bench.data[NCBI.dev]

    def trained(options: str, epochs: int, *corpora: Path) -> Path:
        settings = ("--no-evidence", "--epochs", epochs, *options.split())
        return bench.model("train", *corpora, "--model", built, *settings)

    trials = {options: _score(bench, trained(options, 1, train), dev) for options in _TRIALS}
    columns = {options or "The paper's settings": cells for options, (_, cells) in trials.items()}
    tables = {"ncbi-dev": table_of_columns("One epoch, on dev", columns)}
    if not bench.data.dev:
        best = max(trials, key=lambda options: trials[options][0])
        _, cells = _score(bench, trained(best, 2, train, dev), bench.data[NCBI.test])
        tables["ncbi-test"] = table_of_columns("Two epochs, on test", {"The paper's model": cells})
    return tables


def _score(bench: Bench, model: Path, gold: Path) -> tuple[float, Cells]:
    """The threshold is 0, since the corpus has no CUI-less mention."""
    scores = bench.evaluate(model, gold, "--threshold", 0)
    return scores["accuracy"], {
        "Strict accuracy (95% interval)": with_interval(scores["accuracy"], scores["interval"]),
        "Lenient accuracy": percent(scores["lenient"]["accuracy"]),
        "Top-5 accuracy": percent(scores["top5_accuracy"]),
        **by_seen(scores),
    }
