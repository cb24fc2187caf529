"""An unexpected error, told without its message, which may quote a note."""

import traceback
from pathlib import Path


def describe_crash(error: BaseException) -> str:
    """Its type, and the places that it came through, innermost first."""
    frames = reversed(traceback.extract_tb(error.__traceback__))
    places = (f"{'/'.join(Path(frame.filename).parts[-2:])}:{frame.lineno}" for frame in frames)
    return f"{type(error).__name__} at {' < '.join(places)}"
