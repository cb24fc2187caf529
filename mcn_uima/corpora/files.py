"""Finds the files of labels among a corpus's paths, and gives each to its format's reader."""

import logging
from collections.abc import Iterator, Sequence
from pathlib import Path

from mcn_uima.corpora.anafora import AnaforaReader, is_anafora
from mcn_uima.corpora.brat import is_brat, read_brat
from mcn_uima.corpora.labelled import LabelledMention
from mcn_uima.corpora.notes import NoteFinder
from mcn_uima.corpora.pipes import is_pipes, read_pipes
from mcn_uima.corpora.pubtator import is_pubtator, read_pubtator
from mcn_uima.corpora.reading import CorpusConfig
from mcn_uima.corpora.table import read_table, table_header
from mcn_uima.corpora.usagi import read_usagi
from mcn_uima.corpora.xmi import XmiReader
from mcn_uima.errors import McnError
from mcn_uima.files.cells import IsKnown, none_known
from mcn_uima.files.documents import is_document, is_hidden, real_path, unzipped_name, walk
from mcn_uima.files.other_formats import INCEPTION_PROJECT, first_of_other_format, other_format
from mcn_uima.files.permissions import UNRESTRICTED, permissions_below
from mcn_uima.files.text_file import TextFile
from mcn_uima.text import counted
from mcn_uima.vocabulary.usagi import usagi_header

log = logging.getLogger(__name__)

_XML_SUFFIXES = (".xmi", ".xml")
_PIPE_SUFFIXES = (".norm", ".pipe", ".pipe.txt")
_LABEL_SUFFIXES = (*_PIPE_SUFFIXES, ".ann", ".csv", ".tsv", ".pubtator")
_LINES_PER_UNREADABLE_LINE = 1_000


class CorpusFiles:
    """The labelled mentions in some files and folders."""

    def __init__(
        self, paths: Sequence[Path], reading: CorpusConfig, is_known: IsKnown = none_known
    ) -> None:
        self.paths, self.reading, self._is_known = paths, reading, is_known
        self.permissions = UNRESTRICTED
        """Once they are read: the most access that the labels and their notes all give."""

    def __iter__(self) -> Iterator[LabelledMention]:
        reading = self.reading
        notes = NoteFinder(reading.notes, reading.encoding)
        xmi, anafora = XmiReader(reading.config), AnaforaReader(notes.read, reading.annotator)
        already_read: set[Path] = set()
        passed_over: list[Path] = []
        for top in self.paths:
            if (top / INCEPTION_PROJECT).exists():
                raise McnError(
                    f"{top}: is a whole INCEpTION project, with several versions of each document. "
                    "Pass its folder `curation`, or one annotator's files from `annotation`."
                )
            for path in walk(top) if top.is_dir() else [top]:
                # Published corpora have stray bytes, as AskAPatient does.
                file = TextFile((path,), reading.encoding, errors="replace", is_streamed=False)
                if path != top and (is_hidden(path.name) or not _holds_labels(file)):
                    passed_over.append(path)
                elif real_path(path) not in already_read:
                    already_read.add(real_path(path))
                    self.permissions &= permissions_below(top, path)
                    if description := other_format(path):
                        raise McnError(f"{path}: {description}")
                    if file.name.endswith(".json") and is_document(path):
                        yield from xmi.read(path)
                    elif not file.name.endswith(_XML_SUFFIXES):
                        yield from _read_text_file(file, notes, self._is_known)
                    elif is_anafora(path):
                        anafora.add(path, named=path == top)
                    else:
                        yield from xmi.read(path)
        if not already_read and (description := first_of_other_format(passed_over)):
            raise McnError(f"No file of labels can be read.{description}")
        yield from anafora.read()
        self.permissions &= notes.permissions
        if unused := sum(real_path(path) not in notes.used for path in passed_over):
            log.info("Passed over: %s of other kinds.", counted(unused, "file"))
        for warning in (*xmi.warnings(), *anafora.warnings()):
            log.warning("%s", warning)


def _holds_labels(file: TextFile) -> bool:
    """In a folder, a `.txt` file is mostly a note."""
    if file.name.endswith(_LABEL_SUFFIXES):
        return True
    if not file.name.endswith(".txt"):
        return is_document(file.parts[0])
    if unzipped_name(file.parts[0]).with_suffix(".ann").exists():
        return False
    head = _head(file)
    header = usagi_header(head) or table_header(head)
    return is_pubtator(head) or is_pipes(head) or bool(header and header.separator == "\t")


def _head(file: TextFile) -> list[str]:
    with file.named_in_errors():
        head = file.head()
        if any("\0" in line for line in head):
            raise McnError("is not text, or is in another encoding. Try --encoding utf-16.")
    return head


def _read_text_file(
    file: TextFile, notes: NoteFinder, is_known: IsKnown
) -> Iterator[LabelledMention]:
    head = _head(file)
    with file.named_in_errors():
        _check_characters(file)
        if file.name.endswith(".ann"):
            yield from read_brat(file, notes.read)
        elif is_pubtator(head) or file.name.endswith(".pubtator"):
            yield from read_pubtator(file)
        elif is_pipes(head) or file.name.endswith(_PIPE_SUFFIXES):
            yield from read_pipes(file, notes.read)
        elif header := usagi_header(head):
            yield from read_usagi(file, header)
        elif is_brat(head):
            raise McnError("holds brat's annotations. Name it NOTE.ann, beside NOTE.txt.")
        elif any(map(str.strip, head)):
            yield from read_table(file, is_known)


def _check_characters(file: TextFile) -> None:
    unreadable = ["\ufffd" in line or "\0" in line for line in file.lines()]
    if any(unreadable):
        fault = (
            f"has unreadable characters in {counted(sum(unreadable), 'line')}, from line "
            f"{unreadable.index(True) + 1}. Name its encoding, as in --encoding cp1252."
        )
        if sum(unreadable) * _LINES_PER_UNREADABLE_LINE > len(unreadable):
            raise McnError(fault)
        log.warning("%s: %s", file, fault)
