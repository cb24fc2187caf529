"""Reads the lines of a text file, which may be gzipped or split into parts."""

import gzip
import hashlib
import io
import os
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import IO, Any

from mcn_uima import limits
from mcn_uima.errors import McnError
from mcn_uima.files.other_formats import other_than_a_table

HAS_NUL = "has a NUL character, so it is UTF-16, binary or damaged. Save it as UTF-8 text."

_HEAD_LINES = 200


@dataclass(frozen=True)
class SourceFile:
    """The name and checksum of an input file, as a model's manifest records them."""

    name: str
    sha256: str


@dataclass(frozen=True)
class TextFile:
    """A text file that can be read more than once. Decoding errors give the line number."""

    parts: tuple[Path, ...]
    """Concatenated as bytes, since a UMLS release splits its files in the middle of a line."""
    encoding: str = "utf-8-sig"
    errors: str = "strict"
    """With any other value, the caller must check for undecodable and NUL characters."""
    newline: str | None = None
    """As for `open`."""
    is_streamed: bool = True
    """False if its reader keeps it all in memory, so that it has a document's limit on its size."""
    member: str = ""
    """If `parts` is a ZIP archive, the name of the file in it."""

    def __post_init__(self) -> None:
        for part in self.parts:
            if not part.is_file():
                raise McnError(
                    f"{part}: is not a regular file. It must be read twice, so save it to disk "
                    "first."
                )

    def __str__(self) -> str:
        first, *others = self.parts
        if any(other.parent != first.parent for other in others):
            return os.path.commonpath([part.absolute() for part in self.parts])
        return f"{first} to {others[-1].name}" if others else str(first)

    @property
    def name(self) -> str:
        """The file name in lower case, without `.gz`."""
        return self.parts[0].name.lower().removesuffix(".gz")

    @property
    def size(self) -> int:
        return sum(part.stat().st_size for part in self.parts)

    def sources(self) -> Iterator[SourceFile]:
        for part in self.parts:
            with part.open("rb") as file:
                yield SourceFile(part.name, hashlib.file_digest(file, "sha256").hexdigest())

    @contextmanager
    def named_in_errors(self) -> Iterator[None]:
        """Put the file's path in front of any `McnError` that the block raises."""
        try:
            yield
        except McnError as error:
            raise McnError(f"{self}: {str(error).removeprefix(f'{self}: ')}") from None

    @cached_property
    def head(self) -> list[str]:
        """The first lines, for detecting the format or the header, and any comments above them.

        A format that is no table, such as a workbook or an OWL file, is refused by its name.
        """
        if description := other_than_a_table(self.parts[0]):
            raise McnError(description)
        head: list[str] = []
        size = comments = 0
        for line in self.lines():
            comments += comments == len(head) and is_comment(line)
            head.append(line)
            size += len(line)
            if len(head) == comments + _HEAD_LINES or size > limits.LONGEST_LINE:
                break
        return head

    def lines(self, on_bytes: Callable[[int], object] = int) -> Iterator[str]:
        """Yield each line. `on_bytes` gets the size of each read from disk, for a progress bar."""
        number = size = 0
        most = None if self.is_streamed else limits.most_document_bytes()
        with self._open(on_bytes) as stream:
            try:
                with io.TextIOWrapper(stream, self.encoding, self.errors, self.newline) as text:
                    for line in bounded_lines(text):
                        number += 1
                        if most is not None and (size := size + len(line)) > most:
                            raise McnError(limits.too_large(most))
                        if "\0" in line and self.errors == "strict":
                            raise McnError(f"line {number}: {HAS_NUL}")
                        yield line
            except UnicodeDecodeError as error:
                number += error.object.count(b"\n", 0, error.start)
                raise McnError(
                    f"line {number + 1}: is not UTF-8 text. Unpack an archive, and save a "
                    'spreadsheet as "CSV UTF-8".'
                ) from None
            except UnicodeError:
                raise McnError(f"is not {self.encoding} text.") from None
            except EOFError:
                raise McnError(f"line {number + 1}: is cut off: the gzip stream ends.") from None
            except (gzip.BadGzipFile, zlib.error) as error:
                raise McnError(f"line {number + 1}: is not valid gzip data: {error}.") from None
            except zipfile.BadZipFile as error:
                raise McnError(f"is damaged: {error}.") from None

    def read_bytes(self) -> bytes:
        """All of the file, unzipped, for a parser of XML or JSON."""
        with self._open(int) as stream:
            try:
                return bytes(stream.read())
            except (EOFError, gzip.BadGzipFile, zlib.error) as error:
                raise McnError(f"is cut off, or is not valid gzip data: {error}.") from None

    @contextmanager
    def _open(self, on_bytes: Callable[[int], object]) -> Iterator[Any]:
        if self.member:
            with zipfile.ZipFile(self.parts[0]) as archive, archive.open(self.member) as stream:
                yield stream
            return
        with closing(io.BufferedReader(_ConcatenatedFiles(self.parts, on_bytes))) as joined:
            yield gzip.GzipFile(fileobj=joined) if self.parts[0].suffix.lower() == ".gz" else joined


def is_comment(line: str) -> bool:
    """Whether a line above a table's header is a comment. A spreadsheet may have quoted it."""
    return line.startswith(("#", '"#')) or not line.strip("\t,; \r\n")


def bounded_lines(text: IO[str]) -> Iterator[str]:
    """Yield a stream's lines. One that is too long is refused before all of it is read."""
    for number, line in enumerate(iter(partial(text.readline, limits.LONGEST_LINE + 1), ""), 1):
        if len(line) > limits.LONGEST_LINE:
            raise McnError(
                f"line {number}: has more than {limits.LONGEST_LINE:,} characters, which is the "
                "limit."
            )
        yield line


class _ConcatenatedFiles(io.RawIOBase):
    """Several files, read as one stream of bytes."""

    def __init__(self, parts: tuple[Path, ...], on_bytes: Callable[[int], object]) -> None:
        self._on_bytes = on_bytes
        self._files = [part.open("rb", buffering=0) for part in parts]

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        while self._files:
            if size := self._files[0].readinto(buffer):
                self._on_bytes(size)
                return size
            self._files.pop(0).close()
        return 0

    def close(self) -> None:
        while self._files:
            self._files.pop().close()
        super().close()
