"""The `evaluate` command."""

import json
import logging
from dataclasses import asdict
from pathlib import Path
from typing import Any

import click

from mcn_uima.cli import options
from mcn_uima.cli.exit_status import stoppable
from mcn_uima.corpora import duplicates_warning, read_corpus
from mcn_uima.corpora.labelled import unmatchable
from mcn_uima.errors import McnError
from mcn_uima.evaluation.answers import OperatingPoint, answer_all, precise_threshold
from mcn_uima.evaluation.misses import write_misses
from mcn_uima.evaluation.scores import Scores, SubsetScore, score
from mcn_uima.files.documents import real_path
from mcn_uima.messages import counted
from mcn_uima.model.labels import seen_concepts
from mcn_uima.normalizer import load_linker
from mcn_uima.settings import RunSettings
from mcn_uima.training.starter import model_folder

log = logging.getLogger(__name__)

_FILE = click.Path(dir_okay=False, path_type=Path)


@click.command()
@options.corpora
@click.option("--json", "as_json", is_flag=True, help="Print the figures as a JSON object.")
@click.option(
    "--errors", type=_FILE, help="List the misses, with their text, as CSV or in a .tsv file."
)
@click.option("--plot", type=_FILE, help="Draw accuracy against coverage, as .png, .svg or .pdf.")
@click.option(
    "--precision",
    type=options.Range(0, 1, min_open=True),
    help="Also find the threshold at which this share of the links is right.",
)
@options.reading
@options.linking
@click.option("--force", is_flag=True, help="Overwrite the files of --errors and --plot.")
def evaluate(
    corpora: tuple[Path, ...],
    as_json: bool,
    errors: Path | None,
    plot: Path | None,
    precision: float | None,
    force: bool,
    **choices: Any,
) -> None:
    """Score a model on labelled mentions.

    Each corpus is a file or a folder: XMI, PubTator, brat, Anafora, n2c2 .norm, ShARe pipe files,
    Usagi's export, or a table of mention and id.
    """
    settings = options.take(RunSettings, choices)
    reading = options.take_reading(choices, settings)
    if plot and (plot.suffix.lower() not in (".png", ".svg", ".pdf") or plot == errors):
        raise click.UsageError(
            "--plot takes a .png, .svg or .pdf file, other than that of --errors."
        )
    settings.model = folder = model_folder(settings.model)
    site_files = filter(None, (settings.abbreviations, *settings.override_files))
    inputs = [*corpora, folder, *map(Path, site_files)]
    for path in filter(None, (errors, plot)):
        if any(real_path(path).is_relative_to(real_path(read)) for read in inputs):
            raise McnError(f"{path}: is among the inputs. Name a file apart.")
        options.check_new(path, force)
    corpus = read_corpus(corpora, folder, reading)
    for phrase in unmatchable(corpus.golds):
        log.warning("Counted as wrong: %s.", phrase)
    if warning := duplicates_warning([gold.labelled for gold in corpus.golds]):
        log.warning("%s Each is scored.", warning)

    linker = load_linker(settings)
    answers = answer_all(corpus.golds, linker)
    scores = score(answers, linker.threshold, seen_concepts(folder, linker.manifest))
    record = asdict(scores) | {"unlabelled": corpus.unlabelled, "not_covered": corpus.not_covered}
    lines = _describe(scores)
    if precision:
        point = precise_threshold(answers, precision, near=linker.threshold)
        record["for_precision"] = point and point._asdict()
        lines.append((f"Precision {precision}", _describe_point(point)))
    if len(scores.by_class) > 1:
        lines.append(("By class", "strict accuracy"))
        lines += [(f"  {name}", _describe_subset(s)) for name, s in scores.by_class.items()]
    plain = "\n".join(f"{label + ':':<19} {value}" for label, value in lines)
    click.echo(json.dumps(record, indent=2) if as_json else plain)
    if errors:
        with stoppable("The list of misses was not written."):
            write_misses(
                errors, answers, linker.threshold, linker.model.concepts, corpus.permissions
            )
        log.info("%s holds the mentions' text. Keep it as confidential as the corpus.", errors)
    if plot:
        from mcn_uima.evaluation.plot import plot_coverage  # slow: it imports matplotlib

        plot_coverage(plot, answers, linker.threshold)


def _describe_point(point: OperatingPoint | None) -> str:
    if point is None:
        return "no threshold gives it"
    return f"threshold {point.threshold} links {point.coverage:.1%}, {point.precision:.1%} rightly"


def percent(share: float | None) -> str:
    return "-" if share is None else f"{share:.1%}"


def _describe_subset(subset: SubsetScore, noun: str = "mention") -> str:
    return f"{percent(subset.accuracy)} of {counted(subset.mentions, noun)}"


def _describe(scores: Scores) -> list[tuple[str, str]]:
    low, high = map(percent, scores.interval)
    return [
        ("Mentions", f"{scores.mentions:,}, at threshold {scores.threshold}"),
        ("Strict accuracy", f"{percent(scores.accuracy)} (95% interval: {low} to {high})"),
        ("  Seen concepts", _describe_subset(scores.seen)),
        ("  Unseen concepts", _describe_subset(scores.unseen)),
        ("  CUI-less", _describe_subset(scores.cuiless)),
        ("  Unknown id", f"{counted(scores.unknown_id, 'mention')}, counted as wrong"),
        ("  Several ids", f"{counted(scores.several_ids, 'mention')}, counted as wrong"),
        ("Lenient accuracy", _describe_subset(scores.lenient)),
        ("Top-5 accuracy", percent(scores.top5_accuracy)),
        ("Right links", _describe_subset(scores.links, "link")),
        ("CUI-less precision", percent(scores.cuiless_precision)),
        ("CUI-less recall", percent(scores.cuiless_recall)),
        ("Calibration error", f"{scores.calibration_error:.3f}"),
    ]
