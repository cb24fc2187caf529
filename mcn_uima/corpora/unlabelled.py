"""Reader for unlabelled notes: the texts of XMI documents and of `.txt` files."""

import logging
from collections.abc import Iterator, Sequence
from pathlib import Path

from mcn_uima.errors import DocumentError, McnError
from mcn_uima.files.documents import MAX_MIB, is_document, read_file, unpack, unzipped_name, walk
from mcn_uima.files.permissions import UNRESTRICTED, permissions_of
from mcn_uima.files.text_file import HAS_NUL
from mcn_uima.progress import progress
from mcn_uima.uima.config import AnnotationConfig
from mcn_uima.uima.json_document import parse_document

log = logging.getLogger(__name__)


class UnlabelledNotes:
    """The notes in some files and folders, read one at a time. A faulty one is logged."""

    def __init__(self, paths: Sequence[Path], encoding: str) -> None:
        self._paths, self._encoding = paths, encoding
        self.files = self.failed = 0
        self.permissions = UNRESTRICTED
        """The most access that all the files give."""
        for file, depth in self._files():
            self.files += 1
            self.permissions &= permissions_of(file, depth)
        if not self.files:
            raise McnError(f"{', '.join(map(str, paths))}: has no .txt or .xmi file.")

    def __iter__(self) -> Iterator[str]:
        for file, _ in progress("Notes", iterable=self._files(), total=self.files, unit=" notes"):
            try:
                yield self._read(file)
            except DocumentError as error:
                self.failed += 1
                log.error("%s: %s", file, error)

    def _files(self) -> Iterator[tuple[Path, int]]:
        """Each note's file, and how many folders above it were named or searched."""
        for path in self._paths:
            if path.is_dir():
                notes = (file for file in walk(path) if _is_text(file) or is_document(file))
                yield from ((file, len(file.relative_to(path).parts)) for file in notes)
            elif _is_text(path) or is_document(path):
                yield path, 1
            else:
                raise McnError(f"{path}: is not a .txt or .xmi file. Save each note as its own.")

    def _read(self, file: Path) -> str:
        data = unpack(file.name, read_file(file, MAX_MIB * 2**20)[0], MAX_MIB * 2**20)
        if not _is_text(file):
            texts = parse_document(data, AnnotationConfig()).sofa_texts()
            return "\n\n".join(dict.fromkeys(texts))
        try:
            text = data.decode(self._encoding)
        except UnicodeError:
            raise DocumentError("is in another encoding. Pass --encoding.") from None
        if "\0" in text:
            raise DocumentError(HAS_NUL)
        return text


def _is_text(file: Path) -> bool:
    return unzipped_name(file).suffix.lower() == ".txt" and not file.name.startswith(".")
