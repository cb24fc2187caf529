"""Going on when a GPU's memory runs out."""

import logging
from collections.abc import Callable
from typing import TypeVar

import torch

from mcn_uima.errors import McnError

log = logging.getLogger(__name__)

Answer = TypeVar("Answer")

FULL = "The GPU's memory is full. Free some, or use --device cpu."


class Room:
    """The size of a batch, which is halved for good whenever it does not fit."""

    def __init__(self, size: int) -> None:
        self.size = size

    def run(self, work: Callable[[int], Answer]) -> Answer:
        while self.size:
            try:
                return work(self.size)
            except torch.OutOfMemoryError:
                self.size //= 2
            # Out here, the failed attempt's tensors are no longer held by its traceback.
            torch.cuda.empty_cache()
            log.info("The GPU's memory ran out, so batches are now half the size.")
        self.size = 1
        raise McnError(FULL)
