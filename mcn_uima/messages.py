"""What a user reads on the terminal: the wording of counts and lists, and progress bars."""

import logging
import os
import sys
from collections.abc import Iterable, Sequence
from typing import Any

from tqdm import tqdm

log = logging.getLogger(__name__)

_FORMAT = "{desc}: {percentage:3.0f}%|{bar}| {n_fmt}/{total_fmt}{unit}, {remaining} left"


def printable(path: str) -> str:
    """The path, with backslash escapes for any bytes that are not UTF-8."""
    return os.fsencode(path).decode(errors="backslashreplace")


def counted(number: int, noun: str) -> str:
    """A number with its noun, such as "1 concept" or "1,200 concepts"."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def duration(seconds: float) -> str:
    """A rough time, such as "20 minutes" or "3.5 hours"."""
    minutes = max(round(seconds / 60), 1)
    return counted(minutes, "minute") if minutes < 90 else f"{minutes / 60:.1f} hours"


def left_alone(faults: Sequence[str]) -> str:
    """A warning about a document's faulty mentions: the first fault, and their number."""
    return f"{faults[0]} Left alone: {counted(len(faults), 'mention')}."


def labelled_lines(lines: Iterable[tuple[str, object]], width: int = 12) -> str:
    """Lines of the form "Label: value", with the values aligned."""
    return "\n".join(f"{label + ':':<{width}} {value}" for label, value in lines)


def line_numbers(numbers: Sequence[int], most: int) -> str:
    """Some lines of a file, such as "line 3" or "lines 3, 8 and 40 more"."""
    more = f" and {len(numbers) - most:,} more" if len(numbers) > most else ""
    return f"line{'s' * (len(numbers) > 1)} {', '.join(map(str, numbers[:most]))}{more}"


def listed(names: Iterable[str]) -> str:
    """The names, sorted and separated by commas, or "none"."""
    return ", ".join(sorted(names)) or "none"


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


def percent(share: float | None) -> str:
    """A share such as "37.5%", or "-" if there is none."""
    return "-" if share is None else f"{share:.1%}"


def in_interval(interval: tuple[float, float]) -> str:
    """The remark on a share that gives its confidence interval."""
    return "(95% interval: {} to {})".format(*map(percent, interval))
