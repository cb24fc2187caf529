"""Stand-off labels: those that give offsets into a note, which is in another file."""

import logging
import re
from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

from mcn_uima.corpora.labelled import LabelledMention, digest_of
from mcn_uima.corpora.pipes import is_pipes
from mcn_uima.errors import McnError
from mcn_uima.files.documents import read_unzipped, real_path, unzipped_name, walk
from mcn_uima.files.permissions import UNRESTRICTED, permissions_below
from mcn_uima.messages import counted
from mcn_uima.records import Mention
from mcn_uima.text import Span, squeeze

log = logging.getLogger(__name__)


class SpanLabel(NamedTuple):
    """A stand-off label, before its note is read."""

    place: str
    spans: Sequence[Span]
    """In order. A discontinuous mention has several."""
    mention_class: str | None
    ids: tuple[str, ...]
    text: str | None = None
    """The text that its spans cover, where the format repeats it."""


def locate_labels(
    labels: Sequence[SpanLabel], file: str, document: str, note: str
) -> Iterator[LabelledMention]:
    """The mentions that these labels of `file` mark in `note`, the text of `document`."""
    note = min(saved_versions(note), key=lambda version: _count_misaligned(labels, version))
    digest = digest_of(note)
    for label in labels:
        if not all(begin < end <= len(note) for begin, end in label.spans):
            raise McnError(
                f"{label.place}: has offsets that are empty, or past the end of {document}, "
                f"which has {counted(len(note), 'character')}."
            )
        if not (text := _covered_text(label, note)):
            raise McnError(f"{label.place}: covers no text in {document}.")
        if label.text and not _is_aligned(label, note):
            raise McnError(
                f"{label.place}: its text is not at its offsets in {document}. "
                "Was the note changed after annotation?"
            )
        begin, end = label.spans[0][0], max(end for _, end in label.spans)
        mention = Mention(text, label.mention_class, note, begin, end)
        yield LabelledMention(mention, label.ids, file, label.place, document, digest)
    if _count_misaligned(labels, note) > len(labels) / 4:
        log.warning("%s: many offsets fall inside words. Is %s the right text?", file, document)


def saved_versions(text: str) -> list[str]:
    """The text as it is, then with LF or CRLF and a byte-order mark, which offsets may count."""
    unix = text.removeprefix("\ufeff").replace("\r\n", "\n")
    versions = [mark + v for mark in ("", "\ufeff") for v in (unix, unix.replace("\n", "\r\n"))]
    return list(dict.fromkeys([text, *versions]))


def covers_whole_words(text: str, begin: int, end: int) -> bool:
    edges = (text[offset - 1 : offset + 1] for offset in (begin, end))
    cuts_a_word = any(len(pair) == 2 and pair.isalpha() for pair in edges)
    return not cuts_a_word and len(text[begin:end].strip()) == end - begin


def _covered_text(label: SpanLabel, note: str) -> str:
    return squeeze(" ".join(note[begin:end] for begin, end in label.spans))


def _is_aligned(label: SpanLabel, note: str) -> bool:
    if label.text:  # sorted, since a discontinuous mention may list its parts in any order
        return sorted(_covered_text(label, note).split()) == sorted(squeeze(label.text).split())
    return all(covers_whole_words(note, *span) for span in label.spans)


def _count_misaligned(labels: Sequence[SpanLabel], note: str) -> int:
    return sum(not _is_aligned(label, note) for label in labels)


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
