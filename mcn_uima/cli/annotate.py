"""`mcn-uima annotate`: links the mentions in XMI files and writes the annotated copies."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, TextIO

import click

from mcn_uima.cli import options
from mcn_uima.cli.exit_status import SOME_DOCUMENTS_FAILED, stoppable
from mcn_uima.device import cores
from mcn_uima.errors import McnError
from mcn_uima.files.documents import real_path
from mcn_uima.limits import DOCUMENT_MIB, DOCUMENT_MIB_VARIABLE
from mcn_uima.runs.plan import Shard, read_list
from mcn_uima.runs.run import AnnotationRun
from mcn_uima.runs.summary import delete_finished_summary
from mcn_uima.settings import RunSettings
from mcn_uima.tables.mention_table import FORMATS

log = logging.getLogger(__name__)

_MAX_DEFAULT_WORKERS = 16
_ARGUMENTS = f"{__name__}.arguments"
_NEW_FILE = click.Path(dir_okay=False, path_type=Path)


def _parse_shard(_: click.Context, __: click.Parameter, text: str | None) -> Shard:
    try:
        return Shard() if text is None else Shard.parse(text)
    except ValueError as error:
        raise click.BadParameter(str(error)) from None


def _read_file_list(_: click.Context, __: click.Parameter, file: TextIO | None) -> list[str] | None:
    return None if file is None else read_list(file)


class _AnnotateCommand(click.Command):
    """Deletes the previous summary after a usage error too, such as a missing input folder."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        ctx.meta[_ARGUMENTS] = list(args)
        with self._failure_deletes_summary(ctx):
            return super().parse_args(ctx, args)

    def invoke(self, ctx: click.Context) -> Any:
        with self._failure_deletes_summary(ctx):
            return super().invoke(ctx)

    @contextmanager
    def _failure_deletes_summary(self, ctx: click.Context) -> Iterator[None]:
        try:
            yield
        except (click.UsageError, McnError):
            lenient = click.Context(self, resilient_parsing=True, ignore_unknown_options=True)
            given, _, _ = self.make_parser(lenient).parse_args(ctx.meta[_ARGUMENTS])
            shard = Shard()
            with suppress(ValueError):
                shard = Shard.parse(str(given.get("shard")))
            if isinstance(summary := given.get("summary"), str):
                delete_finished_summary(Path(summary), shard)
            raise


@click.command(cls=_AnnotateCommand)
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
    help="The folder for the annotated documents. It must be separate from the input.",
)
@options.model
@options.writing
@options.linking
@options.encoding
@click.option("--gunzip", is_flag=True, help="Write gzipped input as plain XMI, for cTAKES.")
@click.option(
    "--force",
    is_flag=True,
    help="Redo every document, and overwrite files that mcn-uima did not write.",
)
@click.option(
    "--table",
    type=_NEW_FILE,
    help="Also write a table with a row for each mention: .parquet, .csv or .jsonl.",
)
@click.option("--with-text", is_flag=True, help="Put each mention's text in the table.")
@click.option("--summary", type=_NEW_FILE, help="Also write counts, timings and failures as JSON.")
@click.option(
    "--shard",
    metavar="I/N",
    callback=_parse_shard,
    help="Process only shard I of N. Number the shards from 1 to N, or from 0 to N-1.",
)
@click.option(
    "--files-from",
    "listed",
    type=click.File(encoding="utf-8-sig", errors="surrogateescape"),
    callback=_read_file_list,
    help="A file that lists the inputs, one on each line, or - for standard input. With an INPUT "
    "folder, it lists the documents to take from that folder.",
)
@click.option(
    "--workers",
    type=click.IntRange(min=1),
    default=lambda: min(cores(), _MAX_DEFAULT_WORKERS),
    show_default=f"one for each core, up to {_MAX_DEFAULT_WORKERS}",
    help="How many processes read, rank and write documents.",
)
@click.option(
    "--max-document-mib",
    type=click.IntRange(1, 4_096),
    default=DOCUMENT_MIB,
    envvar=DOCUMENT_MIB_VARIABLE,
    show_envvar=True,
    help="The size limit for a document, after decompression. A larger one fails.",
)
def annotate(**choices: Any) -> None:
    """Link the mentions in XMI or JSON CAS files, or in folders of them.

    With --find, the mentions that the producer missed are added, and a note NAME.txt becomes
    NAME.txt.xmi.

    Run the same command again to resume an interrupted run. It redoes only what has changed.
    """
    settings = options.take(RunSettings, choices)
    run = AnnotationRun(settings=settings, **choices)
    _check_usage(run)
    if settings.top_k and not (settings.standoff or run.table):
        raise click.UsageError("--top-k needs --standoff or --table, which list the candidates.")
    with stoppable("The same command continues the run."):
        summary = run.start()
    if run.with_text:
        log.warning("%s holds text from the notes.", run.table)
    click.echo(summary)
    if summary.failed:
        raise click.exceptions.Exit(SOME_DOCUMENTS_FAILED)


def _check_usage(run: AnnotationRun) -> None:
    if not run.inputs and run.listed is None:
        raise click.UsageError("Name an INPUT, or pass --files-from.")
    is_one_folder = len(run.inputs) == 1 and run.inputs[0].is_dir()
    if run.inputs and run.listed is not None and not is_one_folder:
        raise click.UsageError(
            "With --files-from, INPUT must be the one folder that the list chooses from."
        )
    if run.table and run.table.suffix.lower() not in FORMATS:
        raise click.UsageError(f"--table takes a name that ends in {', '.join(FORMATS)}.")
    if run.with_text and not run.table:
        raise click.UsageError("--with-text needs --table.")
    reports = [real_path(path) for path in (run.table, run.summary) if path]
    if len(set(reports)) < len(reports):
        raise click.UsageError("--table and --summary must name different files.")
    if any(path.is_relative_to(real_path(run.output)) for path in reports):
        raise click.UsageError(
            "Keep --table and --summary out of the output folder, where cTAKES would parse them."
        )
    if run.summary and run.summary.suffix.lower() in (".xmi", ".xml", ".gz"):
        raise click.UsageError("--summary must not be named like a document: .xmi, .xml or .gz.")
    if any(path.exists() and not path.is_file() for path in reports):
        raise click.UsageError("--table and --summary take regular files.")
