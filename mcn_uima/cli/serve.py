"""`mcn-uima serve`: runs the HTTP server."""

import logging
import os
import re
import socket
from contextlib import suppress
from ipaddress import ip_address
from typing import Any

import click

from mcn_uima.cli import options
from mcn_uima.errors import McnError
from mcn_uima.normalizer import load_linker
from mcn_uima.settings import RunSettings

log = logging.getLogger(__name__)

_TOKEN_VARIABLE = "MCN_UIMA_TOKEN"


def _check_host(_: click.Context, __: click.Parameter, value: str) -> str:
    if not value.strip():
        raise click.BadParameter("it is empty.")  # which would mean every interface
    return value


@click.command(
    epilog=f"If {_TOKEN_VARIABLE} is set, clients must send it as a bearer token.",
)
@options.writing
@options.model
@options.linking
@click.option("--host", default="127.0.0.1", callback=_check_host, help="The address to listen on.")
@click.option(
    "--port", type=click.IntRange(0, 65_535), default=8000, help="The port. 0 picks a free one."
)
@click.option(
    "--max-body", type=click.IntRange(min=1), default=16, help="The largest request body, in MiB."
)
@click.option(
    "--max-queue",
    type=click.IntRange(min=1),
    default=64,
    help="How many requests may be in progress. Any more get status 503.",
)
@click.option(
    "--timeout",
    type=click.IntRange(min=1),
    default=20,
    help="How many seconds a client may take to send its headers or body, or to read a response.",
)
def serve(
    host: str,
    port: int,
    max_body: int,
    max_queue: int,
    timeout: int,
    **choices: Any,
) -> None:
    """Serve a model over HTTP, to link texts and annotate XMI."""
    settings, token = options.take(RunSettings, choices), _read_token()
    try:
        import uvicorn

        from mcn_uima.server.app import make_app
        from mcn_uima.server.guard import Limits, protocol_with_deadline
    except ModuleNotFoundError as error:
        raise McnError(
            f'The server needs {error.name}. In a clone of mcn-uima, run: pip install ".[serve]"'
        ) from None

    with _listen(host, port) as listener:
        if not (token or ip_address(listener.getsockname()[0]).is_loopback):
            log.warning(
                "Anyone who reaches this address can use the server. Set %s.", _TOKEN_VARIABLE
            )
        limits = Limits(token=token, body_mib=max_body, queue=max_queue, seconds=timeout)
        app = make_app(load_linker(settings), settings, limits)
        # No access log, since it would record any text that a client puts in a URL.
        server = uvicorn.Server(
            uvicorn.Config(
                app,
                http=protocol_with_deadline(timeout),
                access_log=False,
                log_config=None,
                lifespan="off",
                ws="none",
            )
        )
        log.info("Serving on %s", _url(listener))
        with suppress(KeyboardInterrupt):  # uvicorn re-raises it after a graceful shutdown
            server.run([listener])


def _read_token() -> str | None:
    token = os.environ.get(_TOKEN_VARIABLE)
    if token == "":
        raise click.UsageError(
            f"{_TOKEN_VARIABLE} is empty. Set it to a token, or unset it to require none."
        )
    if token and not re.fullmatch(r"[!-~]+", token):
        raise click.UsageError(f"{_TOKEN_VARIABLE} must be printable ASCII, with no white space.")
    return token


def _listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family)
    except OSError as error:
        raise McnError(f"Cannot listen: {error.strerror}. Check --host and --port.") from None
    # asyncio sets TCP_NODELAY only on sockets that it creates. Without it, small replies are slow.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def _url(listener: socket.socket) -> str:
    host, port, *_ = listener.getsockname()
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
