"""Finds and reads document files. A file whose name ends in .gz is gzipped."""

import gzip
import io
import logging
import os
import stat
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from io import BufferedIOBase
from pathlib import Path

from mcn_uima import limits
from mcn_uima.errors import DocumentError, McnError, OutOfMemory
from mcn_uima.files.other_formats import other_format
from mcn_uima.files.text_file import HAS_NUL
from mcn_uima.uima import xml
from mcn_uima.uima.descriptors import is_descriptor
from mcn_uima.uima.json_cas import is_json_cas
from mcn_uima.uima.mention_types import DocumentSettings
from mcn_uima.uima.xmi_document import XmiDocument

log = logging.getLogger(__name__)

STATE_FOLDER = ".mcn-uima"
"""The name of the folder that holds resume state, inside an output folder."""

_DOCUMENT_SUFFIXES = (".xmi", ".xml", ".json")
_SYSTEM_FOLDERS = frozenset({"$recycle.bin", "#recycle", "#snapshot", "~snapshot", "lost+found"})
"""The folders, without a leading dot, in which Windows, file servers and fsck keep copies."""
_GZIP_RATIO = 10
"""About how much gzip shrinks cTAKES's XMI."""


def _is_gzipped(path: str | Path) -> bool:
    return os.path.splitext(path)[1].lower() == ".gz"


def unzipped_name(path: Path) -> Path:
    return path.with_suffix("") if _is_gzipped(path) else path


def real_path(path: Path) -> Path:
    return Path(os.path.realpath(path))  # unlike Path.resolve, it survives a loop of links


def walk(
    folder: Path, check_folder: Callable[[Path], object] = str, ancestors: tuple[Path, ...] = ()
) -> Iterator[Path]:
    """Yield every file below a folder, in sorted order.

    Hidden folders are left out. Links are followed, except in a loop.
    """
    real = real_path(folder)
    if real in ancestors:
        return
    check_folder(folder)
    try:
        names = sorted(os.listdir(folder))
    except OSError as error:
        raise McnError(f"{folder}: this folder cannot be read: {error.strerror}.") from None
    if not names and folder.is_symlink():
        log.warning("%s: is a link to an empty folder. Is a drive not mounted there?", folder)
    for name in names:
        if not is_folder(path := folder / name):
            yield path
        elif not is_hidden(name):
            yield from walk(path, check_folder, (*ancestors, real))


def is_hidden(name: str) -> bool:
    return name.startswith(".") or name.lower() in _SYSTEM_FOLDERS


def is_folder(path: Path) -> bool:
    """Whether a path is a folder. What may be a lost folder, such as a broken link, is an error."""
    try:
        return stat.S_ISDIR(path.stat().st_mode)
    except OSError as error:
        is_missing_file = (
            isinstance(error, FileNotFoundError) and path.suffix and not os.path.islink(path)
        )
        has_document_name = unzipped_name(path).suffix.lower() in (*_DOCUMENT_SUFFIXES, ".txt")
        if is_missing_file or has_document_name or is_hidden(path.name):
            return False  # a document's error is reported when it is read
        raise McnError(
            f"{path}: cannot be read, and may be a folder of documents: {error.strerror}. "
            "Is a drive not mounted?"
        ) from None


def is_document(path: Path) -> bool:
    """Whether a run should read this file: .xmi, JSON CAS, or .xml that is no descriptor."""
    suffix = unzipped_name(path).suffix.lower()
    # Like cTAKES, pass over hidden files, such as the `._note.xmi` that macOS leaves.
    if path.name.startswith(".") or suffix not in _DOCUMENT_SUFFIXES:
        return False
    if suffix == ".xmi":
        return True
    try:
        with open_document(path) as file:
            if suffix == ".json":
                head = file.read(4096)
                return is_json_cas(head) or not head.strip()  # an empty file must fail by name
            return not is_descriptor(xml.root_tag(iter(lambda: file.read(4096), b"")))
    except DocumentError:
        return True  # the error is reported when the file is read


def is_note(path: Path) -> bool:
    """Whether a file is named like a note in plain text."""
    return unzipped_name(path).suffix.lower() == ".txt" and not path.name.startswith(".")


def decode_note(data: bytes, encoding: str) -> str:
    try:
        text = data.decode(encoding)
    except UnicodeError:
        raise DocumentError("is in another encoding. Pass --encoding.") from None
    if "\0" in text:
        raise DocumentError(HAS_NUL)
    return text


@contextmanager
def open_document(path: Path) -> Iterator[BufferedIOBase]:
    with _as_document_error(), gzip.open(path) if _is_gzipped(path) else path.open("rb") as file:
        yield file


def read_unzipped(path: Path) -> bytes:
    """The bytes of a document or a note, within the limit on their size."""
    most_bytes = limits.most_document_bytes()
    with open_document(path) as file:
        data = file.read(most_bytes + 1)
    if len(data) > most_bytes:
        raise DocumentError(limits.too_large(most_bytes))
    return data


def read_file(path: Path, max_bytes: int) -> tuple[bytes, os.stat_result]:
    """The file's bytes, not unzipped, and its status from before they were read."""
    with _as_document_error(), path.open("rb") as file:
        status = os.fstat(file.fileno())
        _check_size(status.st_size, max_bytes)
        return file.read(status.st_size or max_bytes + 1), status  # a pipe has no size


def xml_size(path: str) -> int:
    """An estimate of a document's size in bytes, after unzipping."""
    try:
        size = os.stat(path).st_size
        if not (size and _is_gzipped(path)):
            return size
        with open(path, "rb") as file:
            file.seek(-4, os.SEEK_END)  # gzip ends with the size of its last part
            return max(int.from_bytes(file.read(), "little"), size * _GZIP_RATIO)
    except OSError:
        return 0  # the error is reported when the file is read


def unpack(name: str, data: bytes, max_bytes: int) -> bytes:
    """Unzip the data if the file's name asks for that, and check its size."""
    if _is_gzipped(name):
        with _as_document_error(), gzip.open(io.BytesIO(data)) as file:
            data = file.read(max_bytes + 1)
    _check_size(len(data), max_bytes)
    return data


def pack(name: str, data: bytes) -> bytes:
    """Gzip the data if the file's name asks for that. Without a date, output is repeatable."""
    return gzip.compress(data, compresslevel=6, mtime=0) if _is_gzipped(name) else data


def _check_size(size: int, max_bytes: int) -> None:
    if size > max_bytes:
        raise DocumentError(limits.too_large(max_bytes, "--max-document-mib"))


@contextmanager
def _as_document_error() -> Iterator[None]:
    try:
        yield
    except MemoryError:
        raise OutOfMemory from None
    except EOFError:
        raise DocumentError("is cut off: its gzip stream ends early.") from None
    except (gzip.BadGzipFile, zlib.error):
        raise DocumentError("is named .gz, but is not a valid gzip file.") from None
    except OSError as error:
        raise DocumentError(f"cannot be read: {error.strerror}.") from None


def read_xmi_document(path: Path, settings: DocumentSettings) -> XmiDocument:
    """Parse an XMI or JSON CAS file, which may be gzipped. An error names the file."""
    try:
        return XmiDocument(read_unzipped(path), settings)
    except DocumentError as error:
        raise DocumentError(f"{path}: {other_format(path) or error}") from None
