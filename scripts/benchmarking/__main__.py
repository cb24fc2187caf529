"""The command line of scripts/benchmark."""

import re
import sys
from pathlib import Path

import click

from benchmarking import comparisons, parts
from benchmarking.bench import Bench, in_subprocess, save_encoders
from mcn_uima.cli import options
from mcn_uima.compute.device import choose_device, cores

PARTS = {
    part.__name__: part
    for part in (
        *(comparisons.mentions, comparisons.million, parts.agreement, parts.models, parts.profile),
        *(parts.host, parts.ctakes, parts.commands, parts.documents, parts.growth),
    )
}


@click.command(context_settings={"help_option_names": ["-h", "--help"], "show_default": True})
@click.option("--offline", is_flag=True, help="Make the encoder, mentions and documents here.")
@click.option(
    "--data",
    type=click.Path(file_okay=False, path_type=Path),
    default="../shared",
    help="The public mentions, notes and vocabularies.",
)
@click.option("--only", multiple=True, type=click.Choice(list(PARTS)), help="May be repeated.")
@click.option(
    "--work",
    type=click.Path(file_okay=False, path_type=Path),
    default="out/benchmark",
    help="For the models, which take 30 GB and are kept.",
)
@click.option("--peers", default=sys.executable, metavar="PYTHON", help="The one for the peers.")
@click.option("--scale", type=options.Range(0, min_open=True), default=1.0, help="Of all sizes.")
@click.option("--tiny", is_flag=True, help="Use a tiny encoder, to try the benchmark itself.")
@options.device
def main(
    offline: bool,
    data: Path,
    only: tuple[str, ...],
    work: Path,
    peers: str,
    scale: float,
    tiny: bool,
    device: str,
) -> None:
    """Measure mcn-uima beside its peers, and print tables of the results."""
    if not (offline or (data / "corpora/medmentions").is_dir()):
        raise click.UsageError(f"{data} lacks corpora/medmentions. Pass --data, or --offline.")
    work.mkdir(parents=True, exist_ok=True)
    small, full = work.absolute() / "tiny", work.absolute() / "full"
    in_subprocess(save_encoders, small, full if offline and not tiny else None)
    encoder = str(small) if tiny else str(full) if offline else "google-bert/bert-base-uncased"
    chosen = choose_device(device).name
    bench = Bench(work, None if offline else data, encoder, str(small), chosen, peers, scale)
    processor = re.search(r"model name\s*: (.*)|$", Path("/proc/cpuinfo").read_text())
    gpu = bench.ours("gpu_name").figures
    click.echo(f"{cores()} cores of {processor and processor[1]}, {gpu or 'no GPU'}. {encoder}")
    for name in only or PARTS:
        for line in PARTS[name](bench):
            click.echo(line)


if __name__ == "__main__":
    main()
