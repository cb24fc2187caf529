"""Document files, plain or gzipped according to their names."""

import gzip
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from io import BufferedIOBase
from pathlib import Path

from mcn_uima import atomic
from mcn_uima.errors import DocumentError, McnError


def is_gzipped(path: Path) -> bool:
    return path.suffix.lower() == ".gz"


def unzipped_name(path: Path) -> Path:
    return path.with_suffix("") if is_gzipped(path) else path


@contextmanager
def open_document(path: Path) -> Iterator[BufferedIOBase]:
    try:
        with gzip.open(path) if is_gzipped(path) else path.open("rb") as file:
            yield file
    except EOFError:
        raise DocumentError("is cut off: its gzip stream ends early.") from None
    except (gzip.BadGzipFile, zlib.error):
        raise DocumentError("is named .gz, but is not a sound gzip file.") from None
    except OSError as error:
        raise DocumentError(f"cannot be read: {error.strerror}.") from None


def write_document(path: Path, data: bytes) -> None:
    if is_gzipped(path):
        # No date, so that equal runs give equal bytes.
        data = gzip.compress(data, compresslevel=6, mtime=0)
    try:
        atomic.write_file(path, data)
    except OSError as error:
        raise McnError(f"{path}: cannot be written: {error.strerror}.") from error
