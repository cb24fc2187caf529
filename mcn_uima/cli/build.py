from collections.abc import Callable
from dataclasses import fields
from pathlib import Path
from typing import Any, get_args

import click

from mcn_uima.cli import options
from mcn_uima.cli.info import describe
from mcn_uima.model.manifest import Layout, Pooling, check_temperature, check_threshold
from mcn_uima.model.staging import check_destination
from mcn_uima.training.settings import VOCABULARY_WEIGHTS, BuildConfig
from mcn_uima.uima.ctakes import GENERAL_CLASSES, MENTION_CLASSES, TEXTSEM
from mcn_uima.vocabulary import read_vocabulary
from mcn_uima.vocabulary.filters import Filters
from mcn_uima.vocabulary.formats import AUTO, READERS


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


def _filter(*names: str, metavar: str, help: str) -> Callable[[Callable[..., None]], Any]:
    return click.option(
        *names, multiple=True, metavar=f"{metavar},...", callback=options.words, help=help
    )


@click.command()
@click.argument(
    "vocabularies",
    metavar="VOCABULARY...",
    nargs=-1,
    required=True,
    type=click.Path(exists=True, path_type=Path),
)
@options.new_model
@click.option(
    "--format",
    "formats",
    multiple=True,
    type=click.Choice([AUTO, *READERS], case_sensitive=False),
    help="Once for all vocabularies, or once for each, in order.  [default: auto]",
)
@_filter("--source", metavar="SAB", help="Keep these UMLS sources or OMOP vocabularies.")
@_filter("--language", metavar="LAT", help="Keep these languages, or `all`.  [default: ENG]")
@_filter("--tui", "--semantic-type", metavar="TUI", help="Keep these semantic types.")
@_filter("--domain", metavar="DOMAIN", help="Keep these OMOP domains.")
@click.option("--standard", is_flag=True, help="Keep only OMOP's standard concepts.")
@click.option(
    "--keep-suppressed",
    is_flag=True,
    help="Keep the names that UMLS suppresses, and the concepts that OMOP marks invalid.",
)
@click.option(
    "--encoder", default=BuildConfig.encoder, metavar="NAME|FOLDER", help="A Hugging Face encoder."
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
    default=BuildConfig.layout,
    help="A row for each name, or the paper's mean row for each concept.",
)
@click.option(
    "--threshold",
    default=BuildConfig.threshold,
    callback=options.checked(check_threshold),
    help="The score that a concept must exceed (s_0).",
)
@click.option(
    "--temperature",
    default=BuildConfig.temperature,
    callback=options.checked(check_temperature),
    help="The softmax's temperature (tau).",
)
@click.option(
    "--max-tokens",
    type=click.IntRange(min=1),
    default=BuildConfig.max_tokens,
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
@click.option(
    "--evidence/--no-evidence",
    default=None,
    help="Weigh abbreviations, spelling and class too.  [default: with --rows names]",
)
@options.device
@options.replace_model
def build(
    vocabularies: tuple[Path, ...],
    output: Path,
    formats: tuple[str, ...],
    evidence: bool | None,
    device: str,
    force: bool,
    **choices: Any,
) -> None:
    """Make a model from vocabularies, merged by id.

    Each is a UMLS release, a cTAKES dictionary (.script or BSV), an OBO file, OMOP's CONCEPT, or a
    table of ids and names. After an interruption, the same command continues.
    """
    if len(formats) not in (0, 1, len(vocabularies)):
        raise click.UsageError("Pass --format once, or once for each vocabulary.")
    filters = Filters(**{field.name: choices.pop(field.name) for field in fields(Filters)})
    check_destination(output, force)
    each = formats * len(vocabularies) if len(formats) == 1 else formats
    vocabulary = read_vocabulary(vocabularies, each, filters)

    from mcn_uima.compute.device import choose_device
    from mcn_uima.training.build import build_model  # slow: it imports torch

    weighs = choices["layout"] == "names" if evidence is None else evidence
    recipe = BuildConfig(**choices, weights=VOCABULARY_WEIGHTS if weighs else {})
    manifest = build_model(vocabulary, output, recipe, choose_device(device), force=force)
    click.echo(describe(output, manifest))
