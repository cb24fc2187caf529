"""Dynamic batching: requests that arrive while the model is busy share its next batch."""

import asyncio
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any, TypeVar

Item = TypeVar("Item")
Output = TypeVar("Output")

# A batch takes no more jobs once it reaches this size. Parsed XMI needs many times as much memory.
_BATCH_BYTES = 8 * 2**20


@dataclass(eq=False)
class _Job:
    work: Callable[[list[Any]], Sequence[Any]]
    item: Any
    size: int
    future: Future[Any]


class Batcher:
    """A queue of jobs, which one thread runs in batches."""

    def __init__(self) -> None:
        self._thread = ThreadPoolExecutor(1)
        self._waiting: list[_Job] = []
        self._lock = threading.Lock()

    async def submit(
        self, work: Callable[[list[Item]], Sequence[Output]], item: Item, size: int
    ) -> Output:
        """Queue an item of `size` bytes, and wait for its output.

        Items with equal `work` are passed to it as one list. `work` must not change them, since
        they are retried if the batch fails.
        """
        future: Future[Output] = Future()
        with self._lock:
            self._waiting.append(_Job(work, item, size, future))
        self._thread.submit(self._next_batch)
        return await asyncio.wrap_future(future)

    def _next_batch(self) -> None:
        """Run the oldest job together with others of the same `work`, if any are still waiting."""
        batch, size = [], 0
        with self._lock:
            for job in self._waiting:
                if job.work == self._waiting[0].work and size < _BATCH_BYTES:
                    batch.append(job)
                    size += job.size
            self._waiting = [job for job in self._waiting if job not in batch]
        if batch := [job for job in batch if job.future.set_running_or_notify_cancel()]:
            _run(batch)


def _run(batch: list[_Job]) -> None:
    """Run a batch. If it fails, retry each job alone, so that only the faulty job fails."""
    try:
        outputs = batch[0].work([job.item for job in batch])
    except Exception as error:
        if len(batch) == 1:
            batch[0].future.set_exception(error)
        else:
            for job in batch:
                _run([job])
    else:
        for job, output in zip(batch, outputs, strict=True):
            job.future.set_result(output)
