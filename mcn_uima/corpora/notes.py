"""Readers for the texts of notes: those that stand-off labels point into, and unlabelled ones."""

import hashlib
import logging
import re
from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path

from mcn_uima.corpora.pipes import is_pipes
from mcn_uima.errors import DocumentError, McnError
from mcn_uima.files.documents import (
    decode_note,
    is_document,
    is_note,
    read_unzipped,
    real_path,
    unzipped_name,
    walk,
)
from mcn_uima.files.permissions import UNRESTRICTED, permissions_below
from mcn_uima.messages import progress
from mcn_uima.uima.file_document import parse_document
from mcn_uima.uima.mention_types import DocumentSettings

log = logging.getLogger(__name__)


class NoteFinder:
    """Finds notes by name: in the given trees, or else beside the labels or in sibling folders."""

    def __init__(self, trees: Sequence[Path], encoding: str) -> None:
        self._trees, self._encoding = trees, encoding
        self._files = cache(self._files_by_name)
        self._logged_folders: set[Path] = set()
        self.used: set[Path] = set()
        """The real paths of the notes that were read."""
        self.permissions = UNRESTRICTED
        """The most access that all of those give."""

    def read(self, name: str, labels: Path) -> str:
        """Find and read the note with this name, for a file of labels."""
        for folders in [self._trees] if self._trees else _nearby_folders(labels.absolute().parent):
            paths = (
                path for folder in folders for path in self._files(folder).get(name.lower(), ())
            )
            # ShARe's label files can bear the name of their note.
            texts = {
                text: path
                for path in paths
                if not is_pipes((text := self._decode(path)).split("\n"))
            }
            if len(texts) > 1:
                first, second, *_ = texts.values()
                raise McnError(f"its note could be {first} or {second}. Pass --notes FOLDER.")
            for text, path in texts.items():
                self.used.add(real_path(path))
                top = next(folder for folder in folders if path.is_relative_to(folder))
                self.permissions &= permissions_below(top, path)
                is_beside = path.parent == labels.absolute().parent
                if not is_beside and path.parent not in self._logged_folders:
                    self._logged_folders.add(path.parent)
                    log.info("Reading notes from %s.", path.parent)
                return text
        where = "the --notes folders" if self._trees else "its folder or a sibling. Pass --notes"
        raise McnError(f"its note {name} is not in {where}.")

    def _files_by_name(self, folder: Path) -> dict[str, list[Path]]:
        files: dict[str, list[Path]] = {}
        for path in walk(folder) if self._trees else sorted(folder.glob("*")):
            files.setdefault(unzipped_name(path).name.lower(), []).append(path)
        return files

    def _decode(self, note: Path) -> str:
        try:
            return read_unzipped(note).decode(self._encoding)
        except UnicodeError:
            raise McnError(f"its note {note} is in another encoding. Pass --encoding.") from None
        except McnError as error:
            raise McnError(f"its note {note} {error}") from None


def _nearby_folders(folder: Path) -> Iterator[list[Path]]:
    """Groups of folders to search, nearest first. n2c2 has `train_norm` beside `train_note`."""
    yield [folder]
    yield [folder.parent / re.sub("(?i)norm", "note", folder.name)]
    yield sorted(filter(Path.is_dir, folder.parent.iterdir()))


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
        """Yield each note's text once, even if several files or views have it."""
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
        """Yield each note's file, after the path that the user gave for it."""
        for path in self._paths:
            if path.is_dir():
                yield from ((path, f) for f in walk(path) if is_note(f) or is_document(f))
            elif is_note(path) or is_document(path):
                yield path, path
            else:
                raise McnError(f"{path}: is not a .txt or .xmi file. Save each note as its own.")

    def _read(self, file: Path) -> list[str]:
        """The text of a `.txt` file, or of each of a document's views."""
        data = read_unzipped(file)
        if is_note(file):
            return [decode_note(data, self._encoding)]
        return [sofa.text for sofa in parse_document(data, DocumentSettings()).sofas().values()]


def _digest(text: str) -> bytes:
    """The same for copies that differ in white space, control characters or a byte-order mark."""
    data = text.removeprefix("\ufeff").encode(errors="surrogatepass")
    return hashlib.sha256(data.translate(None, bytes(range(33)))).digest()
