"""The exceptions that a user can act on. Their messages never hold a document's text."""

import traceback
from pathlib import Path


class McnError(Exception):
    """The work cannot be done as asked. The message gives the cause."""


class GpuMemoryError(McnError):
    """The model, or even the smallest batch, does not fit in the GPU's memory."""


class DamagedIndex(McnError):
    """A model's search index is damaged. The rest of the model may be sound."""


class EncoderUnavailable(McnError):
    """An encoder is not in the cache, and cannot be downloaded."""


class MissingLibrary(McnError):
    """A library cannot be imported: the fault is the installation's, not the model's."""

    def __str__(self) -> str:
        cause = str(self.args[0]).strip().partition("\n")[0].rstrip(".")
        return f"A library cannot be imported: {cause}. Install mcn-uima again."


class DocumentError(McnError):
    """One document cannot be read. Other documents are not affected."""


class DocumentCrash(DocumentError):
    """An unexpected error in one document: the fault is the program's, not the input's."""


class OutOfMemory(DocumentCrash):
    """The memory ran out while one document was read. The document itself may be sound."""

    def __init__(self, message: str = "could not be processed: the memory ran out.") -> None:
        super().__init__(message)


def describe_crash(error: BaseException) -> str:
    """An exception's type and traceback, without its message, which may quote a note."""
    frames = reversed(traceback.extract_tb(error.__traceback__))
    locations = (f"{'/'.join(Path(frame.filename).parts[-2:])}:{frame.lineno}" for frame in frames)
    return f"{type(error).__name__} at {' < '.join(locations)}"
