"""Document files, plain or gzipped according to their names, and trees of them."""

import gzip
import io
import os
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from io import BufferedIOBase
from pathlib import Path

from mcn_uima.errors import DocumentError, McnError
from mcn_uima.uima import xml
from mcn_uima.uima.descriptors import is_descriptor

STATE = ".mcn-uima"
"""The folder of resume state, in an output folder."""

MAX_MIB = 256
"""Of a document. cTAKES writes about 200 bytes for each character of a note."""


def is_gzipped(path: str | Path) -> bool:
    return os.path.splitext(path)[1].lower() == ".gz"


def unzipped_name(path: Path) -> Path:
    return path.with_suffix("") if is_gzipped(path) else path


def real_path(path: Path) -> Path:
    return Path(os.path.realpath(path))  # unlike Path.resolve, it survives a loop of links


def walk(
    folder: Path, check: Callable[[Path], object] = str, above: tuple[Path, ...] = ()
) -> Iterator[Path]:
    """Every file of a tree, in order, through links to folders but not round their loops."""
    real = real_path(folder)
    if real in above or folder.name == STATE:
        return
    check(folder)
    try:
        names = sorted(os.listdir(folder))
    except OSError as error:
        raise McnError(f"{folder}: this folder cannot be read: {error.strerror}.") from None
    for name in names:
        if (path := folder / name).is_dir():
            yield from walk(path, check, (*above, real))
        else:
            yield path


def is_document(path: Path) -> bool:
    suffix = unzipped_name(path).suffix.lower()
    # Like cTAKES, pass over hidden files, such as the `._note.xmi` that macOS leaves.
    if path.name.startswith(".") or suffix not in (".xmi", ".xml"):
        return False
    if suffix == ".xmi":
        return True
    try:
        with open_document(path) as file:
            return not is_descriptor(xml.root_tag(iter(lambda: file.read(4096), b"")))
    except DocumentError:
        return True  # it is reported when its turn comes


@contextmanager
def open_document(path: Path) -> Iterator[BufferedIOBase]:
    with _explained(), gzip.open(path) if is_gzipped(path) else path.open("rb") as file:
        yield file


def read_file(path: Path, max_bytes: int) -> tuple[bytes, os.stat_result]:
    """Its bytes as they lie, and its status before they were read."""
    with _explained(), path.open("rb") as file:
        status = os.fstat(file.fileno())
        _check_size(status.st_size, max_bytes)
        return file.read(status.st_size or max_bytes + 1), status  # a pipe has no size


def unpack(name: str, data: bytes, max_bytes: int) -> bytes:
    if is_gzipped(name):
        with _explained(), gzip.open(io.BytesIO(data)) as file:
            data = file.read(max_bytes + 1)
    _check_size(len(data), max_bytes)
    return data


def pack(name: str, data: bytes) -> bytes:
    # No date, so that equal runs give equal bytes.
    return gzip.compress(data, compresslevel=6, mtime=0) if is_gzipped(name) else data


def _check_size(size: int, max_bytes: int) -> None:
    if size > max_bytes:
        raise DocumentError(
            f"has more than {max_bytes // 2**20:,} MiB of XML, which is the limit. "
            "--max-document-mib raises it."
        )


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except EOFError:
        raise DocumentError("is cut off: its gzip stream ends early.") from None
    except (gzip.BadGzipFile, zlib.error):
        raise DocumentError("is named .gz, but is not a sound gzip file.") from None
    except OSError as error:
        raise DocumentError(f"cannot be read: {error.strerror}.") from None
