"""One thread for the model. Requests that arrive while it works share its next batch."""

import asyncio
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any, TypeVar

Item = TypeVar("Item")
Answer = TypeVar("Answer")

# A batch takes no more jobs once it has this size. Parsed, XMI takes many times as much.
_BATCH_BYTES = 8 * 2**20


@dataclass(eq=False)
class _Job:
    work: Callable[[list[Any]], Sequence[Any]]
    item: Any
    size: int
    answer: Future[Any]


class Batcher:
    def __init__(self) -> None:
        self._thread = ThreadPoolExecutor(1)
        self._waiting: list[_Job] = []
        self._lock = threading.Lock()

    async def submit(
        self, work: Callable[[list[Item]], Sequence[Answer]], item: Item, size: int
    ) -> Answer:
        """Items with equal `work` go to it together. It must leave them fit for a second try."""
        answer: Future[Answer] = Future()
        with self._lock:
            self._waiting.append(_Job(work, item, size, answer))
        self._thread.submit(self._next_batch)
        return await asyncio.wrap_future(answer)

    def _next_batch(self) -> None:
        """The oldest job and its like. An earlier turn may have left none."""
        batch, size = [], 0
        with self._lock:
            for job in self._waiting:
                if job.work == self._waiting[0].work and size < _BATCH_BYTES:
                    batch.append(job)
                    size += job.size
            self._waiting = [job for job in self._waiting if job not in batch]
        if batch := [job for job in batch if job.answer.set_running_or_notify_cancel()]:
            _run(batch)


def _run(batch: list[_Job]) -> None:
    """If a batch fails, each job is tried alone, so that only the one at fault fails."""
    try:
        answers = batch[0].work([job.item for job in batch])
    except Exception as error:
        if len(batch) == 1:
            batch[0].answer.set_exception(error)
        else:
            for job in batch:
                _run([job])
    else:
        for job, answer in zip(batch, answers, strict=True):
            job.answer.set_result(answer)
