"""Finds and reads the note that a file of stand-off labels points into."""

import logging
import re
from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path

from mcn_uima.corpora.pipes import is_pipes
from mcn_uima.errors import McnError
from mcn_uima.files.documents import read_unzipped, real_path, unzipped_name, walk
from mcn_uima.files.permissions import UNRESTRICTED, permissions_below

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
