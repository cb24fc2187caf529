"""`mcn-uima omop`: exports mention tables to OMOP's NOTE_NLP."""

import logging
import re
from datetime import date, datetime
from pathlib import Path

import click

from mcn_uima.cli import options
from mcn_uima.cli.exit_status import stoppable
from mcn_uima.errors import McnError
from mcn_uima.export.omop import NoteNlpExport
from mcn_uima.export.omop.note_ids import LARGEST_ID, NoteIds
from mcn_uima.export.omop.note_nlp import notes_path, write_csv, write_sql
from mcn_uima.files.documents import real_path
from mcn_uima.files.permissions import permissions_of_all
from mcn_uima.tables.mention_table import table_files

log = logging.getLogger(__name__)


def _compile_pattern(
    _: click.Context, __: click.Parameter, text: str | None
) -> re.Pattern[str] | None:
    try:
        pattern = None if text is None else re.compile(text)
    except re.error as error:
        raise click.BadParameter(f"{error}.") from None
    if pattern and pattern.groups != 1:
        raise click.BadParameter("it needs one group, in parentheses, around the id.")
    return pattern


@click.command()
@options.tables
@click.option(
    "-o",
    "--output",
    required=True,
    type=click.Path(dir_okay=False, path_type=Path),
    help="The file to write: a .sql script that loads the rows with psql, or a .csv file.",
)
@click.option(
    "--athena",
    required=True,
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    help="The folder with the site's CONCEPT.csv and CONCEPT_RELATIONSHIP.csv.",
)
@click.option(
    "--summary",
    "summaries",
    multiple=True,
    type=options.FILE,
    help="The run's summary, to check the tables and to clear notes that now have no mention. "
    "May be repeated.",
)
@click.option(
    "--note-id-pattern",
    metavar="REGEX",
    callback=_compile_pattern,
    help="A regex whose one group captures the note_id from a document's path.  "
    "[default: the file's name]",
)
@click.option(
    "--note-ids", type=options.FILE, help="A table with the columns document and note_id."
)
@click.option(
    "--first-id",
    type=click.IntRange(1, LARGEST_ID),
    help="The first note_nlp_id of a .csv file.  [default: 1]",
)
@click.option(
    "--date",
    "day",
    type=click.DateTime(["%Y-%m-%d"]),
    help="The value of nlp_date.  [default: today]",
)
@click.option("--force", is_flag=True, help="Overwrite the output.")
def omop(
    tables: tuple[Path, ...],
    output: Path,
    athena: Path,
    summaries: tuple[Path, ...],
    note_id_pattern: re.Pattern[str] | None,
    note_ids: Path | None,
    first_id: int | None,
    day: datetime | None,
    force: bool,
) -> None:
    """Export mention tables to OMOP's NOTE_NLP.

    Each TABLE is a table from `annotate --table --with-text`, or a folder of them.
    """
    suffix = output.suffix.lower()
    if suffix not in (".sql", ".csv"):
        raise click.UsageError("--output takes a name that ends in .sql or .csv.")
    if note_id_pattern and note_ids:
        raise click.UsageError("Pass --note-id-pattern or --note-ids, not both.")
    if first_id and suffix == ".sql":
        raise click.UsageError("--first-id is for .csv. The script takes the next free ids.")
    files = table_files(tables)
    inputs = {real_path(path) for path in (*files, *athena.iterdir(), note_ids) if path}
    for path in [output] if suffix == ".sql" else [output, notes_path(output)]:
        if real_path(path) in inputs:
            raise McnError(f"{path}: is one of the inputs. Name another output.")
        options.check_new(path, force)
    with stoppable("Nothing was written."):
        export = NoteNlpExport(files, summaries, NoteIds(note_ids, note_id_pattern))
        rows = export.rows(athena, first_id or 1, day.date() if day else date.today())
        write = write_sql if suffix == ".sql" else write_csv
        write(output, export.notes, rows, permissions_of_all(files))
    if not summaries:
        log.warning("Without --summary, a note that now has no mention keeps its old rows.")
    log.warning("%s holds text from the notes.", output)
    click.echo(export)
