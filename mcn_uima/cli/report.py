"""`mcn-uima report`: writes the HTML page for reviewing a run's links."""

import logging
from pathlib import Path

import click

from mcn_uima.cli import options
from mcn_uima.cli.exit_status import SOME_DOCUMENTS_FAILED, stoppable
from mcn_uima.corpora.overrides import read_override_rows
from mcn_uima.device import rare_garbage_collection
from mcn_uima.errors import McnError
from mcn_uima.export.report import render_page
from mcn_uima.export.report.content import page_data
from mcn_uima.export.report.stats import collect_stats
from mcn_uima.files import atomic
from mcn_uima.files.documents import real_path
from mcn_uima.files.permissions import permissions_of_all
from mcn_uima.messages import counted
from mcn_uima.tables.mention_table import table_files
from mcn_uima.training.starter import model_folder
from mcn_uima.training.upgrade import open_model_folder

log = logging.getLogger(__name__)


@click.command()
@options.tables
@click.option(
    "--documents",
    required=True,
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    help="The output folder of the run that wrote the tables.",
)
@click.option(
    "-o",
    "--output",
    required=True,
    type=click.Path(dir_okay=False, path_type=Path),
    help="The HTML file to write.",
)
@click.option(
    "--model",
    envvar="MCN_UIMA_MODEL",
    show_envvar=True,
    metavar="FOLDER|starter",
    help="The run's model, so that the page can search its concepts and check ids.",
)
@click.option(
    "--overrides",
    multiple=True,
    type=options.FILE,
    help="A file of earlier decisions, which the page starts with. May be repeated, and the page "
    "shows where they disagree.",
)
@click.option(
    "--summary",
    "summaries",
    multiple=True,
    type=options.FILE,
    help="The run's summary, to count the documents that failed or have no mention. May be "
    "repeated.",
)
@click.option("--force", is_flag=True, help="Overwrite the output file.")
def report(
    tables: tuple[Path, ...],
    documents: Path,
    output: Path,
    model: str | None,
    overrides: tuple[Path, ...],
    summaries: tuple[Path, ...],
    force: bool,
) -> None:
    """Make an HTML page on which to review and correct a run's links.

    Each TABLE is a table from `annotate --table`, or a folder of them. The page holds patient text.
    """
    files = table_files(tables)
    inputs = [*files, *overrides, *summaries]
    if real_path(output).is_relative_to(real_path(documents)):
        raise McnError(f"{output}: is among the documents, where cTAKES would try to read it.")
    if real_path(output) in map(real_path, inputs):
        raise McnError(f"{output}: is one of the tables. Name another file.")
    options.check_new(output, force)
    run_model = open_model_folder(model_folder(model), to_link=False) if model else None
    decisions = read_override_rows(overrides, run_model.concepts if run_model else None)
    with rare_garbage_collection():
        stats = collect_stats(files, documents)
        data = page_data(stats, run_model, list(decisions.values()), summaries)
    if run_model and stats.models != {run_model.id}:
        log.warning(
            "%s is not the model of every row. The page takes names and ids from it anyway.", model
        )
    with stoppable("Nothing was written."), atomic.writing(output):
        atomic.write_file(output, render_page(data), stats.permissions & permissions_of_all(inputs))
    log.warning("%s holds patient text. Protect it as you do the notes.", output)
    mentions = counted(stats.outcomes.total(), "mention")
    click.echo(f"{output}: {mentions} in {counted(stats.documents, 'document')}.")
    for line in data["left_out"]:
        click.echo(f"Left out. {line}")
    if stats.failed:
        raise click.exceptions.Exit(SOME_DOCUMENTS_FAILED)
