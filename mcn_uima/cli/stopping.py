"""Ending a long command on Ctrl-C or SIGTERM."""

import logging
import signal
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress

import click

log = logging.getLogger(__name__)


class Terminated(KeyboardInterrupt):
    pass


@contextmanager
def stoppable(remark: str) -> Iterator[None]:
    """Both unwind the work, so that it cleans up. The exit status is a shell's for the signal."""

    def terminate(*_: object) -> None:
        raise Terminated

    with ExitStack() as stack:
        with suppress(ValueError):  # only the main thread gets signals
            stack.callback(signal.signal, signal.SIGTERM, signal.signal(signal.SIGTERM, terminate))
        try:
            yield
        except KeyboardInterrupt as stop:
            number = signal.SIGTERM if isinstance(stop, Terminated) else signal.SIGINT
            log.error("Stopped by %s. %s", number.name, remark)
            raise click.exceptions.Exit(128 + number) from None
