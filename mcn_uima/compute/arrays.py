"""Types of arrays. The CPU path uses numpy, since importing torch takes most of a short command."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = Any
"""A numpy array or a torch tensor."""
Indices = NDArray[np.int64]


def on_host(array: Array) -> NDArray[Any]:
    return array if isinstance(array, np.ndarray) else np.asarray(array.cpu())


def ranges(starts: Indices, sizes: Indices) -> Indices:
    """The integers of `range(start, start + size)` for each pair, end to end."""
    shifts = (starts - (sizes.cumsum() - sizes)).repeat(sizes)
    return np.asarray(shifts + np.arange(len(shifts)))
