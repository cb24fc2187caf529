"""A cache for values that are computed in batches."""

from collections.abc import Callable, Hashable, Iterable
from typing import Generic, TypeVar

from cachetools import LRUCache

Key = TypeVar("Key", bound=Hashable)
Value = TypeVar("Value")
_SIZE = 16_384


class BatchCache(Generic[Key, Value]):
    """Keeps the most recently used values. Threads must not share one."""

    def __init__(self) -> None:
        self._values: LRUCache[Key, Value] = LRUCache(_SIZE)

    def get(
        self, keys: Iterable[Key], compute: Callable[[list[Key]], Iterable[Value]]
    ) -> dict[Key, Value]:
        """The value of each key. One call of `compute` gives all that the cache lacks."""
        wanted = dict.fromkeys(keys)
        values = {key: self._values[key] for key in wanted if key in self._values}
        if missing := [key for key in wanted if key not in values]:
            for key, value in zip(missing, compute(missing), strict=True):
                values[key] = self._values[key] = value
        return values
