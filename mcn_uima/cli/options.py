"""The options that several commands share."""

import math
import re
from collections.abc import Callable
from dataclasses import fields
from functools import reduce
from pathlib import Path
from typing import Any, get_args

import click

from mcn_uima.errors import McnError
from mcn_uima.model.manifest import check_threshold
from mcn_uima.pipeline.policy import Cuiless, Existing, Nested, UpdatePolicy
from mcn_uima.uima.config import CANDIDATES, AnnotationConfig
from mcn_uima.uima.descriptors import read_types

Decorator = Callable[[Any], Any]


FILE = click.Path(exists=True, dir_okay=False, path_type=Path)


class Range(click.FloatRange):
    """A `click.FloatRange` that also rejects `nan`."""

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        if math.isnan(number := super().convert(value, param, ctx)):
            self.fail("it is not a number.", param, ctx)
        return number


def together(*decorators: Decorator) -> Decorator:
    """Combine several options into one decorator."""
    return lambda command: reduce(lambda inner, outer: outer(inner), reversed(decorators), command)


def words(_: click.Context, __: click.Parameter, values: tuple[str, ...]) -> tuple[str, ...]:
    """A callback for a list option. It splits at commas, and returns the words in upper case."""
    items = [word.strip().upper() for value in values for word in value.split(",")]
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


model = click.option(
    "--model",
    envvar="MCN_UIMA_MODEL",
    show_envvar=True,
    metavar="FOLDER|starter",
    callback=_require_model,
    help="A model folder, or the word `starter`. Required.",
)
device = click.option(
    "--device",
    default="auto",
    metavar="auto|cpu|cuda[:N]",
    callback=_check_device,
    help="Where to compute. A GPU works in half precision.",
)
exact = click.option(
    "--exact",
    is_flag=True,
    help="Use exact search, which scores every embedding in float32 and is slower.",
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
    default=True,
    help="Read the words around a mention that is in doubt, such as an ambiguous abbreviation.",
)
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
annotation_config = together(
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
        default=UpdatePolicy.existing,
        help="For a mention that has concepts: a clearly better one replaces them if the model "
        "knows them all (revise), even if it does not (replace), or never (skip).",
    ),
    click.option(
        "--cuiless",
        type=click.Choice(get_args(Cuiless), case_sensitive=False),
        default=UpdatePolicy.cuiless,
        help="For a CUI-less mention: keep the concepts that only score low (leave), empty its "
        "concepts (clear), or write the literal CUI-less (label).",
    ),
    click.option(
        "--nested",
        type=click.Choice(get_args(Nested), case_sensitive=False),
        default=UpdatePolicy.nested,
        help="For a piece of a longer mention that has a concept: empty its concepts (clear), or "
        "link it like any other (keep).",
    ),
    annotation_config,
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


def check_new(path: Path, force: bool) -> None:
    """Refuse to overwrite an output file without --force."""
    if path.exists() and not force:
        raise McnError(f"{path}: already exists. Pass --force to overwrite.")


def take_policy(choices: dict[str, Any]) -> UpdatePolicy:
    """Remove the `UpdatePolicy` options from a command's arguments, and build the policy."""
    return UpdatePolicy(**{field.name: choices.pop(field.name) for field in fields(UpdatePolicy)})


def take_annotation_config(choices: dict[str, Any]) -> AnnotationConfig:
    """Remove the `AnnotationConfig` options from a command's arguments, and build the config."""
    values = {
        field.name: choices.pop(field.name)
        for field in fields(AnnotationConfig)
        if field.name in choices
    }
    try:
        return AnnotationConfig(types=read_types(choices.pop("typesystems")), **values)
    except ValueError as error:
        raise click.UsageError(str(error)) from None
