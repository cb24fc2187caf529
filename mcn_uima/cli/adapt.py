"""`mcn-uima adapt`: adapts a model to a site's unlabelled notes."""

from pathlib import Path

import click

from mcn_uima.cli import options
from mcn_uima.cli.exit_status import SOME_DOCUMENTS_FAILED, stoppable
from mcn_uima.cli.info import describe
from mcn_uima.corpora.notes import UnlabelledNotes
from mcn_uima.device import choose_device
from mcn_uima.files.permissions import permissions_of_all
from mcn_uima.model.manifest import MANIFEST
from mcn_uima.model.staging import check_new_model
from mcn_uima.training.starter import model_folder


@click.command()
@click.argument("paths", metavar="NOTES...", nargs=-1, required=True, type=options.CORPUS)
@options.model
@options.new_model
@options.encoding
@options.device
@options.replace_model
def adapt(
    paths: tuple[Path, ...], model: str, output: Path, encoding: str, device: str, force: bool
) -> None:
    """Make a new model from --model and unlabelled notes.

    NOTES are XMI or .txt files, or folders of them. Where a note names a concept in full, the model
    learns the words around it. That helps it to tell the senses of an abbreviation apart.
    """
    start = model_folder(model)
    check_new_model(output, start, force)
    notes = UnlabelledNotes(paths, encoding)
    permissions = notes.permissions & permissions_of_all([start / MANIFEST])

    from mcn_uima.training.adapt import adapt_model  # slow: it imports the encoder's libraries

    with stoppable("No model was made."):
        adapted = adapt_model(notes, start, output, choose_device(device), permissions, force=force)
    click.echo(describe(output, adapted))
    if notes.failed:
        click.echo(f"Files that could not be read: {notes.failed:,} of {notes.files:,}.", err=True)
        raise click.exceptions.Exit(SOME_DOCUMENTS_FAILED)
