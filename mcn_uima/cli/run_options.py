"""The options of `annotate` that say which files it reads and writes."""

from pathlib import Path
from typing import TextIO

import click

from mcn_uima.cli.options import together
from mcn_uima.compute.device import cores
from mcn_uima.files.documents import MAX_MIB, real_path
from mcn_uima.runs.inputs import read_list
from mcn_uima.runs.run import AnnotationRun
from mcn_uima.runs.shard import Shard
from mcn_uima.tables.write import FORMATS

_MOST_WORKERS = 16
_NEW_FILE = click.Path(dir_okay=False, path_type=Path)


def _shard(_: click.Context, __: click.Parameter, text: str | None) -> Shard:
    try:
        return Shard() if text is None else Shard.parse(text)
    except ValueError as error:
        raise click.BadParameter(str(error)) from None


def _listed(_: click.Context, __: click.Parameter, file: TextIO | None) -> list[str] | None:
    return None if file is None else read_list(file)


run = together(
    click.option("--gunzip", is_flag=True, help="Write gzipped input as plain XMI, for cTAKES."),
    click.option(
        "--force",
        is_flag=True,
        help="Redo every document, and overwrite files that mcn-uima did not write.",
    ),
    click.option(
        "--table", type=_NEW_FILE, help="Write a row for each mention: .parquet, .csv or .jsonl."
    ),
    click.option("--with-text", is_flag=True, help="Put each mention's text in the table."),
    click.option("--summary", type=_NEW_FILE, help="Write counts, timings and failures as JSON."),
    click.option(
        "--shard",
        metavar="I/N",
        callback=_shard,
        help="Do one of N shares of the documents. Count from 1 or from 0.",
    ),
    click.option(
        "--files-from",
        "listed",
        type=click.File(encoding="utf-8-sig", errors="surrogateescape"),
        callback=_listed,
        help="A list of inputs, one on each line, or - for standard input. With an INPUT folder, "
        "the documents to take from it.",
    ),
    click.option(
        "--workers",
        type=click.IntRange(min=1),
        default=lambda: min(cores(), _MOST_WORKERS),
        show_default=f"the cores, up to {_MOST_WORKERS}",
        help="How many processes read and write documents.",
    ),
    click.option(
        "--max-document-mib",
        type=click.IntRange(1, 4_096),
        default=MAX_MIB,
        help="A larger document fails, counted after gunzip.",
    ),
)


def check_run(run: AnnotationRun) -> None:
    reports = [real_path(path) for path in (run.table, run.summary) if path]
    one_folder = len(run.inputs) == 1 and run.inputs[0].is_dir()
    faults = {
        "Name an INPUT, or pass --files-from.": not run.inputs and run.listed is None,
        "With --files-from, INPUT is the one folder that the list chooses from.": (
            run.inputs and run.listed is not None and not one_folder
        ),
        f"--table takes a name that ends in {', '.join(FORMATS)}.": (
            run.table and run.table.suffix.lower() not in FORMATS
        ),
        "--with-text needs --table.": run.with_text and not run.table,
        "--table and --summary need a name each.": len(set(reports)) < len(reports),
        "Keep --table and --summary out of the output folder, where cTAKES would parse them.": any(
            path.is_relative_to(real_path(run.output)) for path in reports
        ),
        "--summary must not be named like a document.": (
            run.summary and run.summary.suffix.lower() in (".xmi", ".xml", ".gz")
        ),
        "--table and --summary take regular files.": any(
            path.exists() and not path.is_file() for path in reports
        ),
    }
    if fault := next((message for message, holds in faults.items() if holds), None):
        raise click.UsageError(fault)
