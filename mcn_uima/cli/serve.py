import logging
import os
import re
from contextlib import suppress
from ipaddress import ip_address
from pathlib import Path
from typing import Any

import click

from mcn_uima.cli import options
from mcn_uima.errors import McnError
from mcn_uima.loading import load_linker
from mcn_uima.pipeline.policy import UpdatePolicy

log = logging.getLogger(__name__)

TOKEN = "MCN_UIMA_TOKEN"


def _check_host(_: click.Context, __: click.Parameter, value: str) -> str:
    if not value.strip():
        raise click.BadParameter("it is empty.")  # which would mean every interface
    return value


@click.command(
    epilog=f"If {TOKEN} is set, clients must send it as a bearer token.",
)
@options.writing
@options.model
@options.site
@options.threshold
@options.device
@options.exact
@click.option("--host", default="127.0.0.1", callback=_check_host, help="The address to listen on.")
@click.option("--port", type=click.IntRange(0, 65_535), default=8000, help="0 takes a free one.")
@click.option(
    "--max-body", type=click.IntRange(min=1), default=16, help="The largest request, in MiB."
)
@click.option(
    "--max-queue",
    type=click.IntRange(min=1),
    default=64,
    help="How many requests may be under way. Further ones get status 503.",
)
def serve(
    model: str,
    abbreviations: Path | None,
    overrides: Path | None,
    threshold: float | None,
    device: str,
    exact: bool,
    host: str,
    port: int,
    max_body: int,
    max_queue: int,
    **choices: Any,
) -> None:
    """Keep a model loaded, and link texts and XMI over HTTP."""
    config, token = options.take_annotation_config(choices), _token()
    policy = UpdatePolicy(existing=choices["existing"], cuiless=choices["cuiless"])
    try:
        from mcn_uima.server.app import make_app
        from mcn_uima.server.guard import Limits
        from mcn_uima.server.listen import listen, make_server, url_of
    except ModuleNotFoundError as error:
        raise McnError(
            f'The server needs {error.name}. In a clone of mcn-uima, run: pip install ".[serve]"'
        ) from None

    with listen(host, port) as listener:
        if not (token or ip_address(listener.getsockname()[0]).is_loopback):
            log.warning("Anyone who reaches this address can use the server. Set %s.", TOKEN)
        linker = load_linker(model, device, threshold, abbreviations, overrides, exact)
        limits = Limits(token=token, body_mib=max_body, queue=max_queue)
        server = make_server(make_app(linker, policy, config, limits))
        log.info("Serving on %s", url_of(listener))
        with suppress(KeyboardInterrupt):  # uvicorn passes it on, once its requests are answered
            server.run([listener])


def _token() -> str | None:
    token = os.environ.get(TOKEN)
    if token == "":
        raise click.UsageError(f"{TOKEN} is empty. Give it a token, or unset it to ask for none.")
    if token and not re.fullmatch(r"[!-~]+", token):
        raise click.UsageError(f"{TOKEN} must be printable ASCII, with no white space.")
    return token
