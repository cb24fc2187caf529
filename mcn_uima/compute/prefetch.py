"""Running one step of a pipeline ahead of the next, in a thread."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")


def prefetched(step: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    """Like `map`, but the step runs on the next item while the caller uses this result."""
    pool = ThreadPoolExecutor(1)
    previous: Future[Result] | None = None
    try:
        for item in items:
            current = pool.submit(step, item)
            if previous:
                yield previous.result()
            previous = current
        if previous:
            yield previous.result()
    finally:
        pool.shutdown(cancel_futures=True)
