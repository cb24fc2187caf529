"""The errors that a user can act on. Their messages never hold a document's text."""

import traceback
from pathlib import Path


class McnError(Exception):
    """The work cannot be done as asked. The message gives the cause."""


class DocumentError(McnError):
    """One document cannot be read. Other documents are not affected."""


def describe_crash(error: BaseException) -> str:
    """Its type, and the places that it came through, innermost first."""
    frames = reversed(traceback.extract_tb(error.__traceback__))
    places = (f"{'/'.join(Path(frame.filename).parts[-2:])}:{frame.lineno}" for frame in frames)
    return f"{type(error).__name__} at {' < '.join(places)}"
