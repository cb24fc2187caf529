"""The command behind scripts/benchmark-context."""

import re
from pathlib import Path

import click
from doc_tables import markdown_table, with_tables

from context_benchmark import abbreviations, false_hits
from mcn_uima.files import atomic

ROOT = Path(__file__).resolve().parents[2]
ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
PARTS = {
    "abbreviations": (abbreviations.HEADER, abbreviations.abbreviation_rows),
    "false-hits": (false_hits.HEADER, false_hits.false_hit_rows),
}


@click.command(context_settings={"help_option_names": ["-h", "--help"], "show_default": True})
@click.argument("data", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--dev", is_flag=True, help="Score the development sets, which are for tuning.")
@click.option("--only", type=click.Choice(list(PARTS)), help="Run only this part.")
@click.option("--encoder", default=ENCODER, metavar="NAME|FOLDER")
@click.option(
    "--work",
    type=click.Path(file_okay=False, path_type=Path),
    default=ROOT / "out/context",
    help="For the models, which a second run reuses.",
)
def main(data: Path, dev: bool, only: str | None, encoder: str, work: Path) -> None:
    """Measure what context adds, on the corpora under DATA.

    A run of the test sets with the default encoder rewrites their tables in docs/benchmarks.md.
    """
    work = work / re.sub(r"\W+", "-", encoder) / ("dev" if dev else "test")
    work.mkdir(parents=True, exist_ok=True)
    tables = {
        name: markdown_table(header, rows(data, work, encoder, dev))
        for name, (header, rows) in PARTS.items()
        if only in (None, name)
    }
    click.echo("\n\n".join(tables.values()))
    if not dev and encoder == ENCODER:
        page = ROOT / "docs/benchmarks.md"
        atomic.write_file(page, with_tables(page.read_text("utf-8"), tables).encode())


if __name__ == "__main__":
    main(prog_name="scripts/benchmark-context")
