"""Reads a knowledge base of scispaCy: a JSON list of concepts, or a JSON object on each line."""

import codecs
import re
from collections.abc import Iterable, Iterator

import msgspec

from mcn_uima.errors import McnError
from mcn_uima.files.other_formats import first_bytes
from mcn_uima.files.text_file import TextFile
from mcn_uima.records import is_tui
from mcn_uima.vocabulary.entries import Entry, RowFilter

_START = re.compile(rb'(?:\xef\xbb\xbf)?\s*(\[\s*)?\{(?=.*"concept_id").*"canonical_name"', re.S)


class _Entity(msgspec.Struct):
    concept_id: str | int
    canonical_name: str | None = None
    aliases: list[str] | None = None
    types: list[str] | None = None


def is_scispacy(file: TextFile) -> bool:
    return bool(_START.match(first_bytes(file.parts[0])))


def read_scispacy(file: TextFile, lines: Iterable[str], row_filter: RowFilter) -> Iterator[Entry]:
    """Read each concept's names and semantic types."""
    row_filter.unit = "concept"
    for entity in _entities(file, lines):
        row_filter.read += 1
        name = entity.canonical_name or ""
        names, id_ = tuple(filter(None, (name, *(entity.aliases or ())))), str(entity.concept_id)
        if row_filter.keeps((not id_.strip(), "with no id"), (not names, "with no name")):
            yield Entry(id_.strip(), names, name, tuis=tuple(filter(is_tui, entity.types or ())))


def _entities(file: TextFile, lines: Iterable[str]) -> Iterator[_Entity]:
    place, start = "", _START.match(first_bytes(file.parts[0]))
    try:
        if start and start[1]:
            data = file.read_bytes().removeprefix(codecs.BOM_UTF8)
            yield from msgspec.json.decode(data, type=list[_Entity])
            return
        for number, line in enumerate(lines, 1):
            place = f"line {number}: "
            if line.strip():
                yield msgspec.json.decode(line, type=_Entity)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise McnError(f"{place}is cut off, or is not as scispaCy writes it: {error}.") from None
