import logging
from pathlib import Path

import click

from mcn_uima.cli import options
from mcn_uima.cli.annotate import SOME_DOCUMENTS_FAILED
from mcn_uima.errors import McnError
from mcn_uima.export.report.content import Content
from mcn_uima.export.report.names import Names
from mcn_uima.export.report.page import render
from mcn_uima.export.report.stats import collect_stats
from mcn_uima.files import atomic
from mcn_uima.files.documents import real_path
from mcn_uima.linking.model import Model
from mcn_uima.tables.read import table_files
from mcn_uima.text import counted
from mcn_uima.training.starter import model_folder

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
    help="The run's model, to name the producer's concepts and to check the reviewer's ids.",
)
@click.option("--force", is_flag=True, help="Overwrite the output file.")
def report(
    tables: tuple[Path, ...], documents: Path, output: Path, model: str | None, force: bool
) -> None:
    """Make a page on which to review and correct a run's links.

    Each table is from `annotate --table`, or is a folder of such. The page holds patient text.
    """
    files = table_files(tables)
    if real_path(output).is_relative_to(real_path(documents)):
        raise McnError(f"{output}: is among the documents, where cTAKES would try to read it.")
    if real_path(output) in map(real_path, files):
        raise McnError(f"{output}: is one of the tables. Name another file.")
    options.check_new(output, force)
    opened = Model(model_folder(model)) if model else None
    tally = collect_stats(files, documents)
    if opened and tally.models != {opened.id}:
        log.warning("%s is not the model of every row. Names and ids follow it even so.", model)
    data = Content(tally, Names(tally.names, opened.concepts if opened else None)).data()
    with atomic.writing(output):
        atomic.write_file(output, render(data))
    log.warning("%s holds patient text. Keep it as you keep the notes.", output)
    mentions = counted(tally.outcomes.total(), "mention")
    click.echo(f"{output}: {mentions} in {counted(tally.documents, 'document')}.")
    for line in data["left_out"]:
        click.echo(f"Left out. {line}")
    if tally.failed:
        raise click.exceptions.Exit(SOME_DOCUMENTS_FAILED)
