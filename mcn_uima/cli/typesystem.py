"""`mcn-uima typesystem`: writes a UIMA type system that includes the stand-off types."""

from pathlib import Path

import click

from mcn_uima.cli import options
from mcn_uima.files import atomic
from mcn_uima.uima import standoff
from mcn_uima.uima.descriptors import merge_descriptors


@click.command()
@click.argument("descriptors", metavar="[DESCRIPTOR]...", nargs=-1, type=options.FILE)
@click.option(
    "-o",
    "--output",
    type=click.Path(dir_okay=False, path_type=Path),
    help="The file to write.  [default: standard output]",
)
@click.option("--force", is_flag=True, help="Overwrite the output file.")
def typesystem(descriptors: tuple[Path, ...], output: Path | None, force: bool) -> None:
    """Merge a producer's type system with the stand-off types."""
    merged = merge_descriptors([*descriptors, standoff.descriptor()])
    if output is None:
        click.echo(merged, nl=False)
    else:
        options.check_new(output, force)
        atomic.write_file(output, merged)
