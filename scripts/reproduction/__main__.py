"""The command line of scripts/reproduce."""

import logging
import re
from pathlib import Path

import click
from doc_tables import with_tables

from mcn_uima import McnError
from mcn_uima.cli import options
from mcn_uima.compute.device import choose_device
from mcn_uima.files import atomic
from reproduction import curve, encoders, evidence, large, layers, ncbi, training
from reproduction.bench import Bench

ROOT = Path(__file__).resolve().parents[2]
PARTS = {
    "ncbi": ncbi.report,
    "layers": layers.report,
    "evidence": evidence.report,
    "encoders": encoders.report,
    "training": training.report,
    "large": large.report,
    "curve": curve.report,
}

_FOLDER = click.Path(file_okay=False, path_type=Path)


@click.command(context_settings={"help_option_names": ["-h", "--help"], "show_default": True})
@click.argument("data", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--only", type=click.Choice(list(PARTS)), help="Run one part.")
@click.option("--encoder", default="sentence-transformers/all-MiniLM-L6-v2", metavar="NAME|FOLDER")
@click.option(
    "--work", type=_FOLDER, default=ROOT / "out/reproduce", help="For models and results."
)
@click.option(
    "--docs", type=_FOLDER, default=ROOT / "docs", help="Where benchmarks.md and its plots go."
)
@options.device
def main(data: Path, only: str | None, encoder: str, work: Path, docs: Path, device: str) -> None:
    """Regenerate the tables and plots of docs/benchmarks.md from the public files under DATA.

    Finished runs are kept in the work folder, and not run again.
    """
    logging.basicConfig(format="%(message)s")
    logging.getLogger("mcn_uima").setLevel(logging.INFO)
    page = docs / "benchmarks.md"
    try:
        bench = Bench(data, work / re.sub(r"\W+", "-", encoder), encoder, choose_device(device))
        for part in [only] if only else PARTS:
            tables = PARTS[part](bench, docs / "images")
            click.echo("\n\n".join(tables.values()) + "\n")
            text = (page if page.exists() else ROOT / "docs/benchmarks.md").read_text("utf-8")
            atomic.write_file(page, with_tables(text, tables).encode())
    except (McnError, OSError) as error:
        raise click.ClickException(str(error)) from error


if __name__ == "__main__":
    main(prog_name="scripts/reproduce")
