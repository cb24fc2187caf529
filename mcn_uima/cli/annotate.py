import logging
from functools import partial
from pathlib import Path
from typing import Any

import click

from mcn_uima.cli import options, run_options
from mcn_uima.cli.stopping import stoppable
from mcn_uima.loading import open_model
from mcn_uima.pipeline.policy import Cuiless, Existing, UpdatePolicy
from mcn_uima.runs.run import AnnotationRun

log = logging.getLogger(__name__)

SOME_DOCUMENTS_FAILED = 3


@click.command()
@click.argument(
    "inputs",
    metavar="INPUT...",
    nargs=-1,
    type=click.Path(exists=True, readable=False, path_type=Path),
)
@click.option(
    "-o",
    "--output",
    required=True,
    type=click.Path(file_okay=False, path_type=Path),
    help="The folder to write to, apart from the input.",
)
@options.model
@options.writing
@options.site
@options.threshold
@options.device
@options.exact
@run_options.run
def annotate(
    model: str,
    existing: Existing,
    cuiless: Cuiless,
    abbreviations: Path | None,
    overrides: Path | None,
    threshold: float | None,
    **choices: Any,
) -> None:
    """Link the mentions of XMI files or folder trees.

    The same command again finishes an interrupted run, and redoes only what has changed.
    """
    config = options.take_annotation_config(choices)
    run_options.check_run(run := AnnotationRun(**choices))
    if config.top_k and not (config.standoff or run.table):
        raise click.UsageError("--top-k needs --standoff or --table, the places for runners-up.")
    with stoppable("The same command continues the run."):
        opener = partial(open_model, model, threshold, abbreviations, overrides)
        summary = run.start(opener, UpdatePolicy(existing=existing, cuiless=cuiless), config)
    if run.with_text:
        log.warning("%s holds text from the notes.", run.table)
    click.echo(summary)
    if summary.failed:
        raise click.exceptions.Exit(SOME_DOCUMENTS_FAILED)
