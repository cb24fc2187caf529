"""Array operations that run on numpy or on torch, so that one piece of code serves each device.

The CPU path uses numpy, because importing torch would take most of a short command's time. Most
operations are spelt alike in both libraries, and come from `Arrays.xp`. The others are methods.

A *segment* is a run of consecutive values, such as the scores of one concept's names.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from mcn_uima.compute.device import Device

Array = Any
"""A numpy array or a torch tensor."""
Indices = NDArray[np.int64]


class Arrays:
    """The operations on numpy arrays, in the host's memory."""

    xp: Any = np
    rows_at_once = 256
    """How many embeddings to gather in one step. This many stay in the processor's cache."""

    def to_device(self, array: Array) -> Array:
        return np.asarray(array)

    def to_host(self, array: Array) -> NDArray[Any]:
        return np.asarray(array)

    def arange(self, count: int) -> Array:
        return np.arange(count)

    def repeat(self, values: Array, counts: Array) -> Array:
        return values.repeat(counts)

    def ranges(self, starts: Array, sizes: Array) -> Array:
        """The integers of `range(start, start + size)` for each pair, end to end."""
        shifts = self.repeat(starts - (sizes.cumsum(0) - sizes), sizes)
        return shifts + self.arange(len(shifts))

    def segment_max(self, values: Array, sizes: Array) -> Array:
        """The largest value of each segment, in float32. It is -1 for an empty one."""
        return _reduce_segments(np.maximum, values, sizes, -1)

    def segment_sum(self, values: Array, sizes: Array) -> Array:
        return _reduce_segments(np.add, values, sizes, 0)

    def dot_rows(self, left: Array, right: Array) -> Array:
        """The dot product of each row of `left` with the same row of `right`."""
        return np.einsum("rd,rd->r", left, right)

    def log_softmax(self, logits: Array) -> Array:
        shifted = logits - logits.max(axis=1, keepdims=True)
        return shifted - np.log(np.exp(shifted).sum(axis=1, keepdims=True))


class TorchArrays(Arrays):
    """The operations on torch tensors, in the memory of one device."""

    def __init__(self, device: Device) -> None:
        import torch

        self.xp, self._device = torch, device.torch_device
        self.rows_at_once = 65_536 if self._device.type == "cuda" else 2_048

    def to_device(self, array: Array) -> Array:
        return self.xp.as_tensor(array, device=self._device)

    def to_host(self, array: Array) -> NDArray[Any]:
        return np.asarray(array.cpu())

    def arange(self, count: int) -> Array:
        return self.xp.arange(count, device=self._device)

    def repeat(self, values: Array, counts: Array) -> Array:
        return values.repeat_interleave(counts)

    # Unlike a scatter, `segment_reduce` adds in a fixed order, so a GPU repeats its results.
    def segment_max(self, values: Array, sizes: Array) -> Array:
        return self.xp.segment_reduce(values.float(), "max", lengths=sizes, initial=-1)

    def segment_sum(self, values: Array, sizes: Array) -> Array:
        return self.xp.segment_reduce(values.float(), "sum", lengths=sizes, initial=0)

    def dot_rows(self, left: Array, right: Array) -> Array:
        return (left.float() * right).sum(dim=1)

    def log_softmax(self, logits: Array) -> Array:
        return logits.log_softmax(dim=1)


HOST = Arrays()


def _reduce_segments(operation: np.ufunc, values: Array, sizes: Array, empty: float) -> Array:
    results, filled = np.full(len(sizes), empty, np.float32), sizes > 0
    starts = sizes.cumsum() - sizes
    results[filled] = operation.reduceat(values, starts[filled], dtype=np.float32)
    return results
