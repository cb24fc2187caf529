"""The options that several commands share, and the making of settings from them."""

import codecs
import math
import re
from collections.abc import Callable
from dataclasses import fields
from functools import reduce
from pathlib import Path
from typing import Any, TypeVar, get_args

import click

from mcn_uima.corpora.labelled import CorpusConfig
from mcn_uima.errors import McnError
from mcn_uima.model.manifest import check_threshold
from mcn_uima.settings import Cuiless, Existing, Nested, RunSettings
from mcn_uima.uima.mention_types import CANDIDATES, DocumentSettings

Decorator = Callable[[Any], Any]
Taken = TypeVar("Taken", bound=DocumentSettings)
FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
CORPUS = click.Path(exists=True, path_type=Path)


class Range(click.FloatRange):
    """A `click.FloatRange` that also rejects `nan`."""

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        if math.isnan(number := super().convert(value, param, ctx)):
            self.fail("it is not a number.", param, ctx)
        return number


def together(*decorators: Decorator) -> Decorator:
    """Combine several options into one decorator."""
    return lambda command: reduce(lambda inner, outer: outer(inner), reversed(decorators), command)


def words(
    context: click.Context, option: click.Parameter, values: tuple[str, ...]
) -> tuple[str, ...]:
    """A callback for a list option. It splits at commas, and returns the words in upper case."""
    return _listed(context, option, tuple(map(str.upper, values)))


def _listed(_: click.Context, __: click.Parameter, values: tuple[str, ...]) -> tuple[str, ...]:
    items = [word.strip() for value in values for word in value.split(",")]
    if not all(any(word.strip() for word in value.split(",")) for value in values):
        raise click.BadParameter("it is empty.")  # as from a shell variable that is not set
    return tuple(dict.fromkeys(filter(None, items)))


def checked(
    check: Callable[[float], float],
) -> Callable[[click.Context, click.Parameter, float | None], float | None]:
    """Make a callback that reports a failure of `check` as a usage error."""

    def callback(_: click.Context, __: click.Parameter, value: float | None) -> float | None:
        try:
            return None if value is None else check(value)
        except McnError as error:
            raise click.BadParameter(str(error)) from None

    return callback


def _require_model(_: click.Context, __: click.Parameter, value: str | None) -> str:
    if not value:
        raise click.UsageError(
            "No model was named. Pass --model (or set MCN_UIMA_MODEL) with a folder that "
            "`mcn-uima build` made, or with `starter` to try mcn-uima out."
        )
    return value


def _check_device(_: click.Context, __: click.Parameter, value: str) -> str:
    if not re.fullmatch(r"auto|cpu|cuda(:[0-9]+)?", value.lower()):
        raise click.BadParameter(f"{value!r} is not auto, cpu, cuda or cuda:N.")
    return value.lower()


def _encoding(_: click.Context, __: click.Parameter, name: str) -> str:
    try:
        "".encode(name)
    except LookupError:
        raise click.BadParameter(f"{name!r} is not a text encoding.") from None
    return CorpusConfig.encoding if codecs.lookup(name).name == "utf-8" else name


model = click.option(
    "--model",
    envvar="MCN_UIMA_MODEL",
    show_envvar=True,
    metavar="FOLDER|starter",
    callback=_require_model,
    help="A model folder, or the word `starter`. Required.",
)
under = click.option(
    "--under",
    multiple=True,
    metavar="ID",
    callback=_listed,
    help="Keep only this concept and its descendants. ID may be a source code. May be repeated.",
)
device = click.option(
    "--device",
    default=RunSettings.device,
    metavar="auto|cpu|cuda[:N]",
    callback=_check_device,
    help="Where to compute. A GPU works in half precision.",
)
exact = click.option(
    "--exact",
    is_flag=True,
    help="Encode texts and score every embedding in float32, which is slower.",
)
threshold = click.option(
    "--threshold",
    type=float,
    callback=checked(check_threshold),
    help="The score that a concept must exceed, in place of the model's own.",
)
abbreviations = click.option(
    "--abbreviations", type=FILE, help="A table of the site's abbreviations and their expansions."
)
site = together(
    abbreviations,
    click.option(
        "--overrides",
        multiple=True,
        type=FILE,
        help="A table of answers that override the model's: a text, an optional class, and an id "
        "or CUI-less. May be repeated, and the later file wins.",
    ),
)
context = click.option(
    "--context/--no-context",
    default=RunSettings.context,
    help="Read the words around a mention that is in doubt, such as an ambiguous abbreviation.",
)
linking = together(site, context, threshold, device, exact)
"""The options that say how a model links."""
documents = together(
    click.option(
        "--typesystem",
        "typesystems",
        multiple=True,
        type=FILE,
        help="A type system descriptor with a site's own mention types. May be repeated.",
    ),
    click.option(
        "--mention-type",
        "mention_types",
        multiple=True,
        metavar="TYPE",
        help="A type whose annotations are the mentions. May be repeated.  "
        "[default: cTAKES's and CLAMP's]",
    ),
    click.option(
        "--concept-feature",
        metavar="NAME",
        help="The string feature of --mention-type that holds the concept's id.",
    ),
    click.option("--iri-prefix", metavar="IRI", help="A prefix for the id in --concept-feature."),
    click.option(
        "--view",
        "views",
        multiple=True,
        metavar="NAME",
        help="A view to read. May be repeated.  [default: all]",
    ),
)
writing = together(
    click.option(
        "--existing",
        type=click.Choice(get_args(Existing), case_sensitive=False),
        default=RunSettings.existing,
        help="For a mention that has concepts: a clearly better one replaces them if the model "
        "knows them all (revise), even if it does not (replace), or never (skip).",
    ),
    click.option(
        "--cuiless",
        type=click.Choice(get_args(Cuiless), case_sensitive=False),
        default=RunSettings.cuiless,
        help="For a CUI-less mention: keep the concepts that only score low (leave), empty its "
        "concepts (clear), or write the literal CUI-less (label).",
    ),
    click.option(
        "--nested",
        type=click.Choice(get_args(Nested), case_sensitive=False),
        default=RunSettings.nested,
        help="For a piece of a longer mention that has a concept: empty its concepts (clear), or "
        "link it like any other (keep).",
    ),
    click.option(
        "--find",
        is_flag=True,
        help="Also add the mentions that the producer missed. `annotate` then reads .txt notes.",
    ),
    documents,
    click.option(
        "--standoff",
        is_flag=True,
        help="Leave the mentions alone, and add an annotation with the concept and candidates.",
    ),
    click.option(
        "--top-k",
        type=int,
        help=f"How many candidates to list for each mention.  [default: {CANDIDATES}]",
    ),
)
"""The options that say which annotations to read, and how to write the links."""
tables = click.argument(
    "tables",
    metavar="TABLE...",
    nargs=-1,
    required=True,
    type=click.Path(exists=True, path_type=Path),
)
new_model = click.option(
    "-o",
    "--output",
    required=True,
    type=click.Path(file_okay=False, path_type=Path),
    help="The model folder to make.",
)
replace_model = click.option(
    "--force", is_flag=True, help="Replace the model in the output folder."
)
corpora = click.argument("corpora", metavar="CORPUS...", nargs=-1, required=True, type=CORPUS)
encoding = click.option(
    "--encoding", default="utf-8", callback=_encoding, help="The encoding of text files."
)
labels = together(
    click.option(
        "--entity-type",
        "entity_types",
        multiple=True,
        metavar="TYPE,...",
        callback=words,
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
reading = together(
    labels,
    click.option(
        "--unknown-ids",
        type=click.Choice(["wrong", "cuiless"], case_sensitive=False),
        default="wrong",
        help="A mention whose id the vocabulary lacks counts as wrong and is not trained on, "
        "or is CUI-less.",
    ),
    documents,
    click.option("--standoff", is_flag=True, help="Take the gold concepts from stand-off links."),
)


def take(kind: type[Taken], choices: dict[str, Any]) -> Taken:
    """Make settings of the command's arguments that are their fields, and remove those."""
    values = {each.name: choices.pop(each.name) for each in fields(kind) if each.name in choices}
    try:
        return kind(**values)
    except ValueError as error:
        raise click.UsageError(str(error)) from None


def take_reading(choices: dict[str, Any], settings: DocumentSettings | None = None) -> CorpusConfig:
    """Make a `CorpusConfig` of a command's arguments, and remove those."""
    return CorpusConfig(
        documents=settings or take(DocumentSettings, choices),
        entity_types=choices.pop("entity_types"),
        notes=choices.pop("notes"),
        annotator=choices.pop("annotator"),
        encoding=choices.pop("encoding"),
        unlabelled_is_cuiless=choices.pop("unlabelled") == "cuiless",
        unknown_is_cuiless=choices.pop("unknown_ids", None) == "cuiless",
    )


def check_new(path: Path, force: bool) -> None:
    """Refuse to overwrite an output file without --force."""
    if path.exists() and not force:
        raise McnError(f"{path}: already exists. Pass --force to overwrite.")
