"""Reader for unlabelled notes: the texts of XMI documents and of `.txt` files."""

import hashlib
import logging
from collections.abc import Iterator, Sequence
from pathlib import Path

from mcn_uima.errors import DocumentError, McnError
from mcn_uima.files.documents import is_document, read_unzipped, unzipped_name, walk
from mcn_uima.files.permissions import UNRESTRICTED, permissions_below
from mcn_uima.files.text_file import HAS_NUL
from mcn_uima.messages import progress
from mcn_uima.uima.file_document import parse_document
from mcn_uima.uima.mention_types import AnnotationConfig

log = logging.getLogger(__name__)


class UnlabelledNotes:
    """The notes in some files and folders, read one at a time. A faulty one is logged."""

    def __init__(self, paths: Sequence[Path], encoding: str) -> None:
        self._paths, self._encoding = paths, encoding
        self.files = self.failed = 0
        self.permissions = UNRESTRICTED
        """The most access that all the files give."""
        for top, file in self._files():
            self.files += 1
            self.permissions &= permissions_below(top, file)
        if not self.files:
            raise McnError(f"{', '.join(map(str, paths))}: has no .txt or .xmi file.")

    def __iter__(self) -> Iterator[str]:
        """Each note's text, once, even if several files or views have it."""
        seen: set[bytes] = set()
        for _, file in progress("Notes", iterable=self._files(), total=self.files, unit=" notes"):
            try:
                texts = {_digest(text): text for text in self._read(file)}
            except DocumentError as error:
                self.failed += 1
                log.error("%s: %s", file, error)
                continue
            if new := [text for digest, text in texts.items() if digest not in seen]:
                seen.update(texts)
                yield "\n\n".join(new)

    def _files(self) -> Iterator[tuple[Path, Path]]:
        """Each note's file, after the path that the user gave for it."""
        for path in self._paths:
            if path.is_dir():
                yield from ((path, f) for f in walk(path) if _is_text(f) or is_document(f))
            elif _is_text(path) or is_document(path):
                yield path, path
            else:
                raise McnError(f"{path}: is not a .txt or .xmi file. Save each note as its own.")

    def _read(self, file: Path) -> list[str]:
        """The text of a `.txt` file, or of each of a document's views."""
        data = read_unzipped(file)
        if not _is_text(file):
            return parse_document(data, AnnotationConfig()).sofa_texts()
        try:
            text = data.decode(self._encoding)
        except UnicodeError:
            raise DocumentError("is in another encoding. Pass --encoding.") from None
        if "\0" in text:
            raise DocumentError(HAS_NUL)
        return [text]


def _digest(text: str) -> bytes:
    """The same for copies that differ in white space, control characters or a byte-order mark."""
    data = text.removeprefix("\ufeff").encode(errors="surrogatepass")
    return hashlib.sha256(data.translate(None, bytes(range(33)))).digest()


def _is_text(file: Path) -> bool:
    return unzipped_name(file).suffix.lower() == ".txt" and not file.name.startswith(".")
