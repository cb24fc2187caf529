"""`mcn-uima build`: builds a model from vocabularies."""

import logging
from collections.abc import Callable
from dataclasses import fields, replace
from pathlib import Path
from typing import Any, get_args

import click
from click.core import ParameterSource

from mcn_uima.cli import options
from mcn_uima.cli.info import describe
from mcn_uima.device import choose_device, rare_garbage_collection
from mcn_uima.messages import labelled_lines
from mcn_uima.model.manifest import Layout, Manifest, Pooling, check_temperature, check_threshold
from mcn_uima.model.staging import check_destination
from mcn_uima.training.reuse import settings_of
from mcn_uima.training.settings import BuildConfig
from mcn_uima.training.starter import model_folder
from mcn_uima.training.upgrade import open_model_folder
from mcn_uima.uima.ctakes import GENERAL_CLASSES, MENTION_CLASSES, TEXTSEM
from mcn_uima.vocabulary import AUTO, FORMATS, read_vocabulary
from mcn_uima.vocabulary.entries import Filters

log = logging.getLogger(__name__)

_EMBEDDING_OPTIONS = {
    "encoder": "--encoder",
    "pooling": "--pooling",
    "max_tokens": "--max-tokens",
    "layout": "--rows",
}
"""The options that the embeddings depend on, which cannot change with --reuse."""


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
    "--reuse",
    metavar="MODEL",
    help="An earlier model. The new one takes its encoder, settings and filters, keeps what it has "
    "learnt, and encodes only the names that it lacks.",
)
@click.option(
    "--format",
    "formats",
    multiple=True,
    type=click.Choice([AUTO, *FORMATS], case_sensitive=False),
    help="The vocabularies' format. Pass it once for all, or once for each in order.  "
    "[default: auto]",
)
@_filter_option(
    "--source", metavar="SAB", help="Keep the concepts of these UMLS sources or OMOP vocabularies."
)
@_filter_option("--language", metavar="LAT", help="Keep these languages, or `all`.  [default: ENG]")
@_filter_option("--tui", "--semantic-type", metavar="TUI", help="Keep these semantic types.")
@_filter_option("--domain", metavar="DOMAIN", help="Keep these OMOP domains.")
@options.under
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
    help="The score that a concept must exceed.  [default: fitted on held-out names]",
)
@click.option(
    "--temperature",
    type=float,
    callback=options.checked(check_temperature),
    help="The softmax's temperature (tau).  [default: fitted on held-out names]",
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
    help="Rank candidates by their words, class and context too, with vetoes.  "
    "[default: on with --rows names]",
)
@click.option(
    "--int8/--no-int8",
    default=BuildConfig.int8,
    help="Let a CPU run the encoder in int8, for the names and for linking. That is faster, "
    "and needs a ranker.",
)
@options.device
@options.replace_model
def build(
    vocabularies: tuple[Path, ...],
    output: Path,
    reuse: str | None,
    formats: tuple[str, ...],
    evidence: bool | None,
    device: str,
    force: bool,
    **choices: Any,
) -> None:
    """Build a model from vocabularies, merged by id.

    Each VOCABULARY is a release of UMLS, SNOMED CT, RxNorm, ICD-10-CM, LOINC or OMOP, a cTAKES
    dictionary (.script or BSV), an OBO file, MedCAT's CSV, a knowledge base of scispaCy, a Usagi
    export, or a table of ids and names. With --reuse too, name them all, and not only what is new.
    Run the same command again to resume an interrupted build.
    """
    if len(formats) not in (0, 1, len(vocabularies)):
        raise click.UsageError("Pass --format once, or once for each vocabulary.")
    filters = Filters(**{field.name: choices.pop(field.name) for field in fields(Filters)})
    check_destination(output, force)
    old = open_model_folder(model_folder(reuse), to_link=False) if reuse is not None else None
    if old and old.manifest.is_trained:  # its ranker carries over, and any other is fitted anew
        old = open_model_folder(old.folder)
    if old:
        config = _reused_config(old.manifest, choices, evidence)
        if old.manifest.filters and filters == Filters():
            log.info("With the filters of %s: %s.", reuse, " ".join(old.manifest.filters))
            filters = Filters.from_options(old.manifest.filters)
    else:
        use_evidence = choices["layout"] == "names" if evidence is None else evidence
        config = BuildConfig(**choices, evidence=use_evidence)
    all_formats = formats * len(vocabularies) if len(formats) == 1 else formats
    vocabulary = read_vocabulary(vocabularies, all_formats, filters)

    from mcn_uima.training.build import build_model  # slow: it imports torch

    with rare_garbage_collection():
        built = build_model(vocabulary, output, config, choose_device(device), old=old, force=force)
    click.echo(describe(output, built.manifest))
    if built.changes:
        click.echo(f"\n{labelled_lines(built.changes)}")


def _reused_config(old: Manifest, choices: dict[str, Any], evidence: bool | None) -> BuildConfig:
    """The old model's settings, with those that the command line gives in their place."""
    config, source_of = settings_of(old), click.get_current_context().get_parameter_source
    given = {k: value for k, value in choices.items() if source_of(k) != ParameterSource.DEFAULT}
    for name, option in _EMBEDDING_OPTIONS.items():
        if name in given and given[name] != getattr(config, name):
            raise click.UsageError(
                f"{option} is {given[name]}, but the embeddings of the reused model were made "
                f"with {getattr(config, name)}. Leave out {option}, or build without --reuse."
            )
    if old.allows_int8 and given.get("int8") is False:
        raise click.UsageError(
            "The embeddings of the reused model may have been made in int8. Leave out --no-int8, "
            "or build without --reuse."
        )
    if evidence not in (None, config.evidence):
        if old.is_trained:
            raise click.UsageError(
                "The reused model was trained, so only `train` can turn its ranker on or off."
            )
        given["evidence"] = evidence
    return replace(config, **given)
