from pathlib import Path
from typing import Any, get_args

import click

from mcn_uima.cli import options
from mcn_uima.cli.info import describe
from mcn_uima.model.manifest import Layout, Pooling, check_temperature, check_threshold
from mcn_uima.model.recipe import Recipe
from mcn_uima.uima.ctakes import GENERAL_CLASSES, MENTION_CLASSES, TEXTSEM
from mcn_uima.vocabulary import read_vocabulary


def _classes(_: click.Context, __: click.Parameter, names: tuple[str, ...]) -> tuple[str, ...]:
    """cTAKES's classes go by their short names, and a site's own types by their full ones."""
    known = {name.lower(): name for name in (*MENTION_CLASSES, *GENERAL_CLASSES)}
    classes = set()
    for name in names:
        short = name.removeprefix(TEXTSEM)
        if short.lower() not in known and "." not in short:
            raise click.BadParameter(
                f"{name!r} is neither a full type name nor one of {', '.join(known.values())}."
            )
        classes.add(known.get(short.lower(), name))
    return tuple(sorted(classes))


@click.command()
@click.argument(
    "vocabularies",
    metavar="VOCABULARY...",
    nargs=-1,
    required=True,
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
)
@click.option(
    "-o",
    "--output",
    required=True,
    type=click.Path(file_okay=False, path_type=Path),
    help="The model folder to make.",
)
@click.option(
    "--encoder", default=Recipe.encoder, metavar="NAME|FOLDER", help="A Hugging Face encoder."
)
@click.option(
    "--pooling",
    type=click.Choice(get_args(Pooling), case_sensitive=False),
    help="How token vectors become one.  [default: the encoder's own]",
)
@click.option(
    "--rows",
    "layout",
    type=click.Choice(get_args(Layout), case_sensitive=False),
    default=Recipe.layout,
    help="A row for each name, or the paper's mean row for each concept.",
)
@click.option(
    "--threshold",
    default=Recipe.threshold,
    callback=options.checked(check_threshold),
    help="The cosine that a concept must exceed (s_0).",
)
@click.option(
    "--temperature",
    default=Recipe.temperature,
    callback=options.checked(check_temperature),
    help="The softmax's temperature (tau).",
)
@click.option(
    "--max-tokens",
    type=click.IntRange(min=1),
    default=Recipe.max_tokens,
    help="Where texts are cut, special tokens included.",
)
@click.option(
    "--mention-class",
    "mention_classes",
    multiple=True,
    metavar="CLASS",
    callback=_classes,
    help="A class that the model covers, such as MedicationMention. May be repeated.  "
    "[default: all]",
)
@options.device
@click.option("--force", is_flag=True, help="Replace the model in the output folder.")
def build(
    vocabularies: tuple[Path, ...], output: Path, device: str, force: bool, **recipe: Any
) -> None:
    """Make a model from OBO files or tables of ids and names."""
    vocabulary = read_vocabulary(vocabularies)

    from mcn_uima.model.build import build_model  # slow: it imports torch
    from mcn_uima.model.device import choose_device

    manifest = build_model(vocabulary, output, Recipe(**recipe), choose_device(device), force=force)
    click.echo(describe(output, manifest))
