"""Which files hold labels, and which reader each gets."""

import logging
from collections.abc import Iterator, Sequence
from pathlib import Path

from mcn_uima.corpora.labelled import LabelledMention
from mcn_uima.corpora.notes import Notes
from mcn_uima.corpora.pipes import is_pipes, read_pipes
from mcn_uima.corpora.pubtator import is_pubtator, read_pubtator
from mcn_uima.corpora.reading import CorpusConfig
from mcn_uima.corpora.table import read_table, table_header
from mcn_uima.corpora.xmi import XmiReader
from mcn_uima.errors import McnError
from mcn_uima.files.documents import is_document, real_path, walk
from mcn_uima.files.text_file import TextFile
from mcn_uima.text import counted

log = logging.getLogger(__name__)

_XMI, _PIPES, _OTHERS = (
    (".xmi", ".xml"),
    (".norm", ".pipe", ".pipe.txt"),
    (".csv", ".tsv", ".pubtator"),
)
_LINES_FOR_ONE_SPOILT = 1_000


def read_files(paths: Sequence[Path], reading: CorpusConfig) -> Iterator[LabelledMention]:
    xmi, notes, passed_over = XmiReader(reading.config), Notes(reading.notes, reading.encoding), 0
    done: set[Path] = set()
    for top in paths:
        for path in walk(top) if top.is_dir() else [top]:
            hidden = any(part.startswith(".") for part in path.relative_to(top).parts)
            # Published corpora have stray bytes, as AskAPatient does.
            file = TextFile((path,), reading.encoding, errors="replace")
            if path != top and (hidden or not _holds_labels(file)):
                passed_over += 1
            elif real_path(path) not in done:
                done.add(real_path(path))
                yield from xmi.read(path) if file.name.endswith(_XMI) else _read_text(file, notes)
    if passed_over:
        log.info("Passed over: %s of other kinds.", counted(passed_over, "file"))
    for warning in xmi.warnings():
        log.warning("%s", warning)


def _holds_labels(file: TextFile) -> bool:
    """In a folder, a `.txt` file is mostly a note."""
    if file.name.endswith((*_PIPES, *_OTHERS)):
        return True
    if not file.name.endswith(".txt"):
        return is_document(file.parts[0])
    head = _head(file)
    header = table_header(head)
    return is_pubtator(head) or is_pipes(head) or bool(header and header.separator == "\t")


def _head(file: TextFile) -> list[str]:
    with file.named_in_errors():
        head = file.head()
        if any("\0" in line for line in head):
            raise McnError("is not text, or is in another encoding. Try --encoding utf-16.")
    return head


def _read_text(file: TextFile, notes: Notes) -> Iterator[LabelledMention]:
    head = _head(file)
    with file.named_in_errors():
        _check_characters(file)
        if is_pubtator(head) or file.name.endswith(".pubtator"):
            yield from read_pubtator(file)
        elif is_pipes(head) or file.name.endswith(_PIPES):
            yield from read_pipes(file, notes.text)
        elif any(map(str.strip, head)):
            yield from read_table(file)


def _check_characters(file: TextFile) -> None:
    spoilt = ["\ufffd" in line for line in file.lines()]
    if any(spoilt):
        fault = (
            f"has unreadable characters in {counted(sum(spoilt), 'line')}, from line "
            f"{spoilt.index(True) + 1}. Name its encoding, as in --encoding cp1252."
        )
        if sum(spoilt) * _LINES_FOR_ONE_SPOILT > len(spoilt):
            raise McnError(fault)
        log.warning("%s: %s", file, fault)
