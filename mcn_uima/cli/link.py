"""`mcn-uima link`: links texts from the command line, standard input or a table's column."""

import json
import logging
import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

import click

from mcn_uima.cli import options
from mcn_uima.cli.exit_status import stoppable
from mcn_uima.errors import DocumentError, McnError
from mcn_uima.files.text_file import HAS_NUL, TextFile, bounded_lines
from mcn_uima.linking.linker import Linker
from mcn_uima.normalizer import load_linker
from mcn_uima.pipeline.batch import annotate, in_batches, size_of
from mcn_uima.pipeline.policy import found_json
from mcn_uima.records import Mention, link_json
from mcn_uima.settings import RunSettings
from mcn_uima.text import squeeze
from mcn_uima.uima.ctakes import likely_tuis
from mcn_uima.uima.new_mentions import Note

log = logging.getLogger(__name__)

_BATCH_LINES = 4_096
_TABLE_SUFFIXES = (".csv", ".tsv", ".parquet")
_ASSERTION_FLAGS = ("negated", "uncertain", "conditional", "history")
_HEADER = re.compile(r'[\w" ]*([,;\t|])(?! )[\w" ,;\t|.-]*')


@click.command()
@click.argument("texts", metavar="[TEXT]...", nargs=-1)
@options.model
@click.option(
    "--input",
    "table",
    metavar="FILE",
    type=click.Path(exists=True, path_type=Path),  # `SiteTable` says what to do with a folder
    help="A CSV, TSV or Parquet table to link.",
)
@click.option("--column", metavar="NAME", help="The table's column of texts.")
@click.option("--class-column", metavar="NAME", help="Its column of mention classes.")
@click.option(
    "--context-column", metavar="NAME", help="Its column of sentences or notes that hold the texts."
)
@click.option(
    "-o",
    "--output",
    type=click.Path(dir_okay=False, path_type=Path),
    help="The table to write, with the input's columns and the answers: .csv, .tsv or .parquet.",
)
@click.option("--force", is_flag=True, help="Overwrite the output table.")
@click.option(
    "--top-k",
    type=click.IntRange(min=1),
    help="How many candidates to list.  [default: 5 with --json, 3 with --explain, else none]",
)
@click.option("--json", "as_json", is_flag=True, help="Print a JSON object for each input.")
@click.option("--explain", is_flag=True, help="Show what each kind of evidence adds to a score.")
@click.option(
    "--mention-class", metavar="CLASS", help="The texts' mention class, such as LabMention."
)
@click.option(
    "--document", type=options.FILE, help="A text file of the document that the texts come from."
)
@click.option(
    "--find", is_flag=True, help="Take each text as a note, and link the mentions found in it."
)
@options.linking
def link(
    texts: tuple[str, ...],
    table: Path | None,
    column: str | None,
    class_column: str | None,
    context_column: str | None,
    output: Path | None,
    force: bool,
    top_k: int | None,
    as_json: bool,
    explain: bool,
    mention_class: str | None,
    document: Path | None,
    **choices: Any,
) -> None:
    """Link each TEXT, or else each line of standard input, to a concept.

    With --input, link one column of a table, and write a copy that has the answers too.
    """
    _check_usage(click.get_current_context().params)
    document_text = None
    if document:
        with (file := TextFile((document,), is_streamed=False)).named_in_errors():
            document_text = "".join(file.lines())
    if mention_class and not likely_tuis(mention_class):
        log.warning("The class %s says nothing of semantic types.", mention_class)
    settings = options.take(RunSettings, choices)
    if table and column and output:
        from mcn_uima.tables.link_column import ColumnLinking  # slow: it imports pyarrow

        options.check_new(output, force)
        linking = ColumnLinking(
            table, column, class_column, context_column, mention_class, document_text, top_k
        )
        with stoppable(f"{output} was not written."):
            click.echo(linking.write(output, load_linker(settings)))
        return
    linker = load_linker(settings)
    if settings.find:
        for batch in [list(texts)] if texts else _stdin_batches():
            _print_found(batch, linker, settings, as_json)
        return
    top_k = top_k or (5 if as_json else 3 if explain else None)
    truncated = 0
    for batch in [list(texts)] if texts else _stdin_batches():
        mentions = [Mention(text, mention_class, document_text) for text in batch]
        links = linker.link(mentions, top_k or 1, explain=explain)
        for mention, answer in zip(mentions, links, strict=True):
            record = link_json(mention.text, answer)
            if not top_k:
                record["candidates"] = []
            if settings.overrides:
                record["overridden"] = answer.overridden
            if explain:
                record["read_as"] = linker.model.expand_abbreviations(mention)
                record["like_cuiless"] = answer.like_cuiless
                for fields, candidate in zip(record["candidates"], answer.candidates, strict=True):
                    fields["evidence"] = dict(candidate.evidence)
            click.echo(json.dumps(record) if as_json else "\n".join(_plain_lines(record)))
            truncated += answer.truncated
    if truncated:
        log.warning("Texts cut at the model's token limit: %s.", f"{truncated:,}")


def _print_found(notes: list[str], linker: Linker, settings: RunSettings, as_json: bool) -> None:
    """Print a line for each mention, or with `as_json` for each note."""
    for batch in in_batches(map(Note, notes), size_of):
        for note in annotate(batch, linker, settings):
            if isinstance(note, DocumentError):
                raise McnError(f"A note {note}")
            records = list(map(found_json, note.results))
            lines = [next(_plain_lines(record)) for record in records]
            for line in [json.dumps({"mentions": records})] if as_json else lines:
                click.echo(line)


def _check_usage(given: dict[str, Any]) -> None:
    table, output = given["table"], given["output"]
    for name in ("table", "top_k", "explain", "mention_class", "document") if given["find"] else ():
        if given[name]:
            flag = "input" if name == "table" else name.replace("_", "-")
            raise click.UsageError(f"--find cannot be used with --{flag}.")
    if not table:
        for name in ("column", "class_column", "context_column", "output", "force"):
            if given[name]:
                raise click.UsageError(f"--{name.replace('_', '-')} needs --input.")
        return
    faults = {
        "--input needs --column and -o.": not (given["column"] and output),
        "Pass TEXT or --input, not both.": given["texts"],
        "--json and --explain are for texts, and cannot be used with --input.": (
            given["as_json"] or given["explain"]
        ),
        "Pass --document or --context-column, not both.": (
            given["document"] and given["context_column"]
        ),
        f"-o takes a name that ends in {', '.join(_TABLE_SUFFIXES)}.": (
            output and output.suffix.lower() not in _TABLE_SUFFIXES
        ),
        "-o must not be the input, which is never changed.": (
            output and output.exists() and output.samefile(table)
        ),
    }
    if fault := next((message for message, applies in faults.items() if applies), None):
        raise click.UsageError(fault)


def _looks_like_a_table(lines: list[str]) -> bool:
    """Whether a first line of short names is followed by rows with at least as many separators."""
    header = _HEADER.fullmatch(lines[0])
    rows = list(filter(None, lines[1:]))
    if not (header and rows):
        return False
    return all(row.count(header[1]) >= lines[0].count(header[1]) for row in rows[:20])


def _stdin_batches() -> Iterator[list[str]]:
    with click.open_file("-", encoding="utf-8-sig") as stream:
        size = 1 if stream.isatty() else _BATCH_LINES
        lines, is_first = bounded_lines(stream), True
        try:
            while batch := [line.rstrip("\r\n") for line in islice(lines, size)]:
                if any("\0" in line for line in batch):
                    raise McnError(f"Standard input {HAS_NUL}")
                if is_first and _looks_like_a_table(batch):
                    log.warning(
                        "Standard input looks like a table, but each whole line is linked. To "
                        "link one column, pass --input TABLE --column NAME -o TABLE."
                    )
                is_first = False
                yield batch
        except UnicodeDecodeError:
            raise McnError("Standard input is not UTF-8 text.") from None


def _remarks(record: dict[str, Any]) -> Iterator[str]:
    """The optional last columns of an answer's line."""
    flags = [name for name in _ASSERTION_FLAGS if record.get(name)]
    if (subject := record.get("subject")) not in (None, "patient"):
        flags.append(f"subject: {subject}")
    if "subject" in record and record["negated"] is None:
        flags.append("not assessed")
    if flags:
        yield ", ".join(flags)
    if record.get("overridden"):
        yield "overridden"
    if record["possible_cuis"]:
        yield f"possible CUIs: {', '.join(record['possible_cuis'])}"
    if record["tied"]:
        yield "tied with: " + "; ".join(f"{tied['id']} {tied['name']}" for tied in record["tied"])
    if record["conflict"]:
        yield f"conflict: {record['conflict']}"


def _plain_lines(record: dict[str, Any]) -> Iterator[str]:
    def line(label: str, answer: dict[str, Any]) -> str:
        concept = f"{answer['id']}\t{answer['name']}" if answer["id"] else "CUI-less\t-"
        return f"{label}\t{concept}\t{answer['similarity']:.3f}\t{answer['probability']:.3f}"

    text = squeeze(record["text"])
    yield "\t".join([line(text, record), *_remarks(record)])
    if record.get("read_as", text) != text and not record.get("overridden"):
        yield f"  read as: {record['read_as']}"
    if record.get("like_cuiless"):
        yield "  nearer to mentions that were labelled CUI-less"
    for rank, candidate in enumerate(record["candidates"], 1):
        yield line(f"  {rank}.", candidate)
        if parts := candidate.get("evidence"):
            yield "\t" + ", ".join(f"{name} {part:+z.3f}" for name, part in parts.items())
