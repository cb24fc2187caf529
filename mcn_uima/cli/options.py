"""The options that several commands share."""

import re
from collections.abc import Callable

import click

from mcn_uima.errors import McnError
from mcn_uima.model.manifest import check_threshold


def checked(
    check: Callable[[float], float],
) -> Callable[[click.Context, click.Parameter, float | None], float | None]:
    """A callback that reports one of the model's own checks as wrong usage."""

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
threshold = click.option(
    "--threshold",
    type=float,
    callback=checked(check_threshold),
    help="The cosine that a concept must exceed, in place of the model's own.",
)
