"""The exit status of a command that was interrupted, or in which some documents failed."""

import logging
import signal
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress

import click

log = logging.getLogger(__name__)

SOME_DOCUMENTS_FAILED = 3


class _Terminated(KeyboardInterrupt):
    """Raised on SIGTERM, so that it is handled like Ctrl-C."""


@contextmanager
def stoppable(advice: str) -> Iterator[None]:
    """Handle Ctrl-C and SIGTERM: clean up, log `advice`, and exit with 128 + the signal."""

    def terminate(*_: object) -> None:
        signal.signal(signal.SIGTERM, signal.SIG_IGN)  # a second one would interrupt the cleanup
        raise _Terminated

    with ExitStack() as stack:
        with suppress(ValueError):  # only the main thread gets signals
            stack.callback(signal.signal, signal.SIGTERM, signal.signal(signal.SIGTERM, terminate))
        try:
            yield
        except KeyboardInterrupt as stop:
            number = signal.SIGTERM if isinstance(stop, _Terminated) else signal.SIGINT
            log.error("Stopped by %s. %s", number.name, advice)
            raise click.exceptions.Exit(128 + number) from None
