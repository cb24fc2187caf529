"""The options with which `train`, `evaluate` and `compare` read labelled corpora."""

import codecs
from pathlib import Path
from typing import Any

import click

from mcn_uima.cli import options
from mcn_uima.corpora.reading import CorpusConfig
from mcn_uima.uima.config import AnnotationConfig

CORPUS = click.Path(exists=True, path_type=Path)


def _encoding(_: click.Context, __: click.Parameter, name: str) -> str:
    try:
        "".encode(name)
    except LookupError:
        raise click.BadParameter(f"{name!r} is not a text encoding.") from None
    return CorpusConfig.encoding if codecs.lookup(name).name == "utf-8" else name


corpora = click.argument("corpora", metavar="CORPUS...", nargs=-1, required=True, type=CORPUS)
encoding = click.option(
    "--encoding", default="utf-8", callback=_encoding, help="The encoding of text files."
)

labels = options.together(
    click.option(
        "--entity-type",
        "entity_types",
        multiple=True,
        metavar="TYPE,...",
        callback=options.words,
        help="Keep the gold mentions of these entity types or mention classes.  [default: all]",
    ),
    click.option(
        "--unlabelled",
        type=click.Choice(["skip", "cuiless"], case_sensitive=False),
        default="skip",
        help="What a gold mention with no concept is.",
    ),
    click.option(
        "--notes",
        multiple=True,
        type=click.Path(exists=True, file_okay=False, path_type=Path),
        help="A folder of the notes that brat, Anafora, n2c2 or ShARe labels point into. "
        "May be repeated.  [default: their own or a sibling]",
    ),
    click.option(
        "--annotator",
        metavar="NAME",
        help="Whose Anafora files to read.  [default: gold, or a note's only annotator]",
    ),
    encoding,
)
"""The options that need no model."""

reading = options.together(
    labels,
    click.option(
        "--unknown-ids",
        type=click.Choice(["wrong", "cuiless"], case_sensitive=False),
        default="wrong",
        help="A mention whose id the vocabulary lacks counts as wrong and is not trained on, "
        "or is CUI-less.",
    ),
    options.annotation_config,
    click.option("--standoff", is_flag=True, help="Take the gold concepts from stand-off links."),
)


def take_reading(choices: dict[str, Any], config: AnnotationConfig | None = None) -> CorpusConfig:
    """Remove the values of `reading` from a command's, or those of `labels`, given a `config`."""
    return CorpusConfig(
        config=config or options.take_annotation_config(choices),
        entity_types=choices.pop("entity_types"),
        notes=choices.pop("notes"),
        annotator=choices.pop("annotator"),
        encoding=choices.pop("encoding"),
        unlabelled_is_cuiless=choices.pop("unlabelled") == "cuiless",
        unknown_is_cuiless=choices.pop("unknown_ids", None) == "cuiless",
    )
