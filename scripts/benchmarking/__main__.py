"""The command line of scripts/benchmark."""

import sys
from pathlib import Path

import click

from benchmarking.bench import MINILM, ROOT, Bench
from benchmarking.data import Data
from benchmarking.parts import PARTS
from benchmarking.runner import describe_run, run_parts
from benchmarking.tables import with_blocks

_FOLDER = click.Path(file_okay=False, resolve_path=True, path_type=Path)


@click.command(context_settings={"help_option_names": ["-h", "--help"], "show_default": True})
@click.argument("data", type=_FOLDER, required=False)
@click.option("--data", "data_option", type=_FOLDER, default=ROOT.parent / "shared", hidden=True)
@click.option(
    "--only",
    multiple=True,
    type=click.Choice(list(PARTS)),
    help="Run this part, even if it has a stored result. May be repeated.",
)
@click.option("--dev", is_flag=True, help="Score the development sets, for choosing settings.")
@click.option(
    "--encoder",
    default=MINILM,
    metavar="NAME|FOLDER",
    help="The encoder for every part that does not name its own.",
)
@click.option(
    "--work",
    type=_FOLDER,
    default=ROOT / "out/benchmark",
    help="The folder for cached models, cTAKES's output and each part's result.",
)
@click.option(
    "--page",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="The page whose tables are rewritten.  [default: docs/benchmarks.md, after a whole run "
    "with the default settings]",
)
@click.option("--offline", is_flag=True, help="Generate the encoder, mentions and documents.")
@click.option("--tiny", is_flag=True, help="Use a tiny random encoder, to test the harness.")
@click.option(
    "--scale",
    type=click.FloatRange(0, min_open=True),
    default=1.0,
    help="Multiply the sizes of samples and of generated inputs.",
)
@click.option("--device", default="auto", metavar="auto|cpu|cuda[:N]", help="Where to compute.")
@click.option(
    "--peers",
    metavar="PYTHON",
    help="The interpreter that runs the peers.  [default: those of .venv/peers and "
    ".venv/fasthpocr, which are installed when first needed; with --offline, this one]",
)
def main(
    data: Path | None,
    data_option: Path,
    only: tuple[str, ...],
    dev: bool,
    encoder: str,
    work: Path,
    page: Path | None,
    offline: bool,
    tiny: bool,
    scale: float,
    device: str,
    peers: str | None,
) -> None:
    """Measure mcn-uima on the public files under DATA, by default ../shared, and print tables.

    Without --only, this runs the parts that docs/benchmarks.md shows. Run the same command again
    to resume an interrupted run.
    """
    names = list(dict.fromkeys(only)) or [name for name, part in PARTS.items() if part.on_page]
    if offline:
        if needy := [name for name in only if not PARTS[name].offline]:
            raise click.UsageError(f"{needy[0]} needs the public files, so it cannot be --offline.")
        names = [name for name in names if PARTS[name].offline]
    if not (page or only or dev or offline or tiny) and (encoder, scale) == (MINILM, 1):
        page = ROOT / "docs/benchmarks.md"

    peers = peers or (sys.executable if offline else None)
    files = Data(None if offline else data or data_option, dev)
    bench = Bench.prepare(files, work, encoder, tiny, scale, device, peers)
    click.echo(run := describe_run(bench))
    tables = run_parts(bench, names, resume=not only)
    if page:
        page.write_text(with_blocks(page.read_text("utf-8"), {"run": run} | tables), "utf-8")


if __name__ == "__main__":
    main(prog_name="scripts/benchmark")
