"""Going on when a GPU's memory runs out."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TypeVar

import torch

from mcn_uima.errors import McnError

log = logging.getLogger(__name__)

Answer = TypeVar("Answer")

_FULL = "The GPU's memory is full. Free some, or use --device cpu."


@contextmanager
def loading() -> Iterator[None]:
    try:
        yield
    except torch.OutOfMemoryError:
        raise McnError(_FULL) from None


class AdaptiveBatchSize:
    """The size of a batch, which is halved until it fits, and then stays so."""

    def __init__(self, size: int) -> None:
        self.size = size

    def run(self, work: Callable[[int], Answer]) -> Answer:
        before = self.size
        while self.size:
            try:
                return work(self.size)
            except torch.OutOfMemoryError:
                self.size //= 2
            # Out here, the failed attempt's tensors are no longer held by its traceback.
            torch.cuda.empty_cache()
            log.info("The GPU's memory ran out, so batches are now half the size.")
        self.size = before  # the shortage may pass
        raise McnError(_FULL)
