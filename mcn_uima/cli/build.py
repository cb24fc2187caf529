"""`mcn-uima build`: builds a model from vocabularies."""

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
from mcn_uima.vocabulary import AUTO, READERS, read_vocabulary
from mcn_uima.vocabulary.filters import Filters


def _parse_classes(
    _: click.Context, __: click.Parameter, names: tuple[str, ...]
) -> tuple[str, ...]:
    """Accept the short name of a cTAKES class, or the full name of a site's own type."""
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


def _filter_option(*names: str, metavar: str, help: str) -> Callable[[Callable[..., None]], Any]:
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
    help="The vocabularies' format. Pass it once for all, or once for each in order.  "
    "[default: auto]",
)
@_filter_option("--source", metavar="SAB", help="Keep these UMLS sources or OMOP vocabularies.")
@_filter_option("--language", metavar="LAT", help="Keep these languages, or `all`.  [default: ENG]")
@_filter_option("--tui", "--semantic-type", metavar="TUI", help="Keep these semantic types.")
@_filter_option("--domain", metavar="DOMAIN", help="Keep these OMOP domains.")
@click.option("--standard", is_flag=True, help="Keep only OMOP's standard concepts.")
@click.option(
    "--keep-suppressed",
    is_flag=True,
    help="Keep the names that UMLS suppresses, and the concepts that OMOP marks invalid.",
)
@click.option(
    "--encoder",
    default=BuildConfig.encoder,
    metavar="NAME|FOLDER",
    help="The encoder: a Hugging Face model name, or a folder.",
)
@click.option(
    "--pooling",
    type=click.Choice(get_args(Pooling), case_sensitive=False),
    help="How token vectors are pooled into one embedding.  [default: the encoder's own]",
)
@click.option(
    "--rows",
    "layout",
    type=click.Choice(get_args(Layout), case_sensitive=False),
    default=BuildConfig.layout,
    help="Store an embedding for each name, or the mean for each concept, as in the paper.",
)
@click.option(
    "--threshold",
    type=float,
    callback=options.checked(check_threshold),
    help="The score that a concept must exceed.  [default: calibrated on held-out names]",
)
@click.option(
    "--temperature",
    type=float,
    callback=options.checked(check_temperature),
    help="The softmax's temperature (tau).  [default: calibrated on held-out names]",
)
@click.option(
    "--max-tokens",
    type=click.IntRange(min=1),
    default=BuildConfig.max_tokens,
    help="Truncate texts to this many tokens, special tokens included.",
)
@click.option(
    "--mention-class",
    "mention_classes",
    multiple=True,
    metavar="CLASS",
    callback=_parse_classes,
    help="A class that the model covers, such as MedicationMention. May be repeated.  "
    "[default: all]",
)
@click.option(
    "--evidence/--no-evidence",
    default=None,
    help="Rerank candidates by abbreviations, spelling and mention class.  "
    "[default: on with --rows names]",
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
    """Build a model from vocabularies, merged by id.

    Each VOCABULARY is a UMLS release, a cTAKES dictionary (.script or BSV), an OBO file, OMOP's
    CONCEPT, or a table of ids and names. Run the same command again to resume an interrupted build.
    """
    if len(formats) not in (0, 1, len(vocabularies)):
        raise click.UsageError("Pass --format once, or once for each vocabulary.")
    filters = Filters(**{field.name: choices.pop(field.name) for field in fields(Filters)})
    check_destination(output, force)
    all_formats = formats * len(vocabularies) if len(formats) == 1 else formats
    vocabulary = read_vocabulary(vocabularies, all_formats, filters)

    from mcn_uima.compute.device import choose_device
    from mcn_uima.training.build import build_model  # slow: it imports torch

    use_evidence = choices["layout"] == "names" if evidence is None else evidence
    config = BuildConfig(**choices, weights=VOCABULARY_WEIGHTS if use_evidence else {})
    manifest = build_model(vocabulary, output, config, choose_device(device), force=force)
    click.echo(describe(output, manifest))
