"""`mcn-uima evaluate`: scores a model on labelled mentions."""

import json
import logging
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click

from mcn_uima.cli import options
from mcn_uima.cli.exit_status import stoppable
from mcn_uima.corpora import duplicates_warning, read_corpus
from mcn_uima.corpora.labelled import unmatchable
from mcn_uima.errors import McnError
from mcn_uima.evaluation.answers import answer_all, metrics, precise_threshold
from mcn_uima.evaluation.reports import plot_coverage, write_misses
from mcn_uima.files.documents import real_path
from mcn_uima.messages import counted, in_interval, labelled_lines, percent
from mcn_uima.model.learnt import seen_concepts
from mcn_uima.normalizer import load_linker
from mcn_uima.settings import RunSettings
from mcn_uima.training.starter import model_folder

log = logging.getLogger(__name__)

_FILE = click.Path(dir_okay=False, path_type=Path)


@click.command()
@options.corpora
@options.model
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
    Usagi's export, SSSOM, or a table of mention and id.
    """
    settings = options.take(RunSettings, choices)
    reading = options.take_reading(choices, settings)
    if plot and (plot.suffix.lower() not in (".png", ".svg", ".pdf") or plot == errors):
        raise click.UsageError(
            "--plot takes a .png, .svg or .pdf file, other than that of --errors."
        )
    settings.model = folder = model_folder(settings.model)
    inputs = [*corpora, folder, *settings.override_files]
    inputs += [Path(settings.abbreviations)] if settings.abbreviations else []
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
    figures = metrics(answers, linker.threshold, seen_concepts(folder, linker.manifest))
    figures |= {"unlabelled": corpus.unlabelled, "not_covered": corpus.not_covered}
    if precision:
        point = precise_threshold(answers, precision, near=linker.threshold)
        figures["for_precision"] = point and point._asdict()
    plain = labelled_lines(_describe(figures, precision), width=19)
    click.echo(json.dumps(figures, indent=2) if as_json else plain)
    if errors:
        with stoppable("The list of misses was not written."):
            write_misses(
                errors, answers, linker.threshold, linker.model.concepts, corpus.permissions
            )
        log.info("%s holds the mentions' text. Keep it as confidential as the corpus.", errors)
    if plot:
        plot_coverage(plot, answers, linker.threshold)


def _describe(figures: dict[str, Any], precision: float | None) -> Iterator[tuple[str, str]]:
    """The figures as labelled lines."""

    def subset(each: dict[str, Any], noun: str = "mention") -> str:
        return f"{percent(each['accuracy'])} of {counted(each['mentions'], noun)}"

    yield "Mentions", f"{figures['mentions']:,}, at threshold {figures['threshold']}"
    yield "Strict accuracy", f"{percent(figures['accuracy'])} {in_interval(figures['interval'])}"
    yield "  Seen concepts", subset(figures["seen"])
    yield "  Unseen concepts", subset(figures["unseen"])
    yield "  CUI-less", subset(figures["cuiless"])
    yield "  Unknown id", f"{counted(figures['unknown_id'], 'mention')}, counted as wrong"
    yield "  Several ids", f"{counted(figures['several_ids'], 'mention')}, counted as wrong"
    yield "Lenient accuracy", subset(figures["lenient"])
    yield "Top-5 accuracy", percent(figures["top5_accuracy"])
    yield "Right links", subset(figures["links"], "link")
    if figures["broader_links"] or figures["narrower_links"]:
        yield (
            "Too broad",
            f"{counted(figures['broader_links'], 'link')}, to an ancestor of the gold",
        )
        yield "Too narrow", f"{counted(figures['narrower_links'], 'link')}, to a descendant"
    yield "CUI-less precision", percent(figures["cuiless_precision"])
    yield "CUI-less recall", percent(figures["cuiless_recall"])
    yield "Calibration error", f"{figures['calibration_error']:.3f}"
    if point := figures.get("for_precision"):
        shares = f"links {point['coverage']:.1%}, {point['precision']:.1%} rightly"
        yield f"Precision {precision}", f"threshold {point['threshold']} {shares}"
    elif precision:
        yield f"Precision {precision}", "no threshold gives it"
    if len(figures["by_class"]) > 1:
        yield "By class", "strict accuracy"
        yield from ((f"  {name}", subset(each)) for name, each in figures["by_class"].items())
