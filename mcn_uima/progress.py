"""Progress bars for work that may take hours."""

import logging
import sys
from typing import Any

from tqdm import tqdm

log = logging.getLogger(__name__)

_FORMAT = "{desc}: {percentage:3.0f}%|{bar}| {n_fmt}/{total_fmt}{unit}, {remaining} left"


def progress(description: str, shown: bool = True, **options: Any) -> "tqdm[Any]":
    """A progress bar on standard error, shown only if the logger's level includes `INFO`."""
    return tqdm(
        desc=description,
        bar_format=_FORMAT,
        smoothing=0,  # the time left follows the average so far, not the latest step
        disable=not (shown and log.isEnabledFor(logging.INFO)),
        mininterval=0.2 if sys.stderr.isatty() else 10,
        **options,
    )
