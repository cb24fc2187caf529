"""What happens when a GPU's memory runs out: smaller batches, or a clear error."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TypeVar

import torch

from mcn_uima.errors import GpuMemoryError

log = logging.getLogger(__name__)

Result = TypeVar("Result")

_FULL = "The GPU's memory is full. Free some, or use --device cpu."


@contextmanager
def must_fit() -> Iterator[None]:
    """For work that cannot be made smaller, such as loading a matrix."""
    try:
        yield
    except torch.OutOfMemoryError:
        raise GpuMemoryError(_FULL) from None


class AdaptiveBatchSize:
    """A batch size that is halved until the work fits in memory, and then stays there."""

    def __init__(self, size: int) -> None:
        self.size = size

    def run(self, work: Callable[[int], Result]) -> Result:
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
        raise GpuMemoryError(_FULL)
