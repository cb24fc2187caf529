"""Reads a cTAKES custom dictionary in BSV (bar-separated values).

A row is `cui|text`, `cui|tui|text` or `cui|tui|text|preferred`.
"""

import logging
import re
from collections.abc import Iterable, Iterator

from mcn_uima.errors import McnError
from mcn_uima.files.cells import visible
from mcn_uima.files.text_file import TextFile
from mcn_uima.vocabulary.filters import RowFilter
from mcn_uima.vocabulary.merge import Entry

log = logging.getLogger(__name__)

_CUI = re.compile(r"[Cc]?0*([0-9]{1,7})")
_TUI = re.compile(r"[Tt]?([0-9]{1,3})")
_CUSTOM_ID = re.compile(r"[A-Za-z]{2,}[0-9]+|[ABD-Z][0-9]+")  # cTAKES allows other prefixes
_HEADER = re.compile(
    r"cui\|(text|term|name)|cui\|tui\|(text|term|name)(\|pref[^|]*)?", re.IGNORECASE
)


def ctakes_cui(text: str) -> str | None:
    """Parse a CUI as cTAKES does, as a number: 5, C5 and C00000005 are all C0000005."""
    match = _CUI.fullmatch(text)
    return f"C{match[1]:0>7}" if match else None


def ctakes_tui(text: str, line: int) -> tuple[str, ...]:
    """Parse a list of TUIs as cTAKES does: 47 is T047, and 0 means unknown."""
    matches = [_TUI.fullmatch(word) for word in text.replace(",", " ").split()]
    if not all(matches):
        raise McnError(f"line {line}: {text!r} is not a TUI, such as T047 or 47.")
    return tuple(f"T{match[1]:0>3}" for match in matches if match and int(match[1]))


def is_bsv(name: str, head: list[str]) -> bool:
    _, row = next(_rows(head), (0, [""]))
    first = "|".join(row)
    if name.endswith(".bsv"):  # with a header that is not BSV's, it is a name table
        return not re.match(r"[^|0-9]+\|", first) or bool(_HEADER.fullmatch(first))
    # Without the extension, ask for more evidence, so that numeric local ids do not become CUIs.
    has_cui = re.match(r"C[0-9]{7,}\|(?!C[0-9]{7})|[0-9]+\|T[0-9]{3}\|", first)
    commented = any(line.startswith("//") for line in head)
    return bool(has_cui or (commented and len(row) > 1 and ctakes_cui(row[0])))


def read_bsv(file: TextFile, lines: Iterable[str], row_filter: RowFilter) -> Iterator[Entry]:
    # Only the whole file can tell `cui|tui` from `cui|text`, since T3 and T4 are hormones too.
    only_tuis = all(len(row) == 2 and _TUI.fullmatch(row[1]) for _, row in _rows(file.lines()))
    for number, row in _rows(lines):
        if _HEADER.fullmatch("|".join(row)):
            continue
        if len(row) < 2 or any(row[4:]):
            raise McnError(f"line {number}: needs 2 to 4 fields, as in cui|tui|text|preferred.")
        id_ = ctakes_cui(row[0]) or row[0]
        if not _CUI.fullmatch(id_) and not _CUSTOM_ID.fullmatch(id_):
            raise McnError(f"line {number}: {id_!r} is not a CUI, such as C0015967 or 15967.")
        if len(row) == 2 and not only_tuis:
            row.insert(1, "")
        tui, text, preferred = (*row, "", "")[1:4]
        if not (tui or text or preferred):
            raise McnError(f"line {number}: has nothing but an id.")
        row_filter.read += 1
        names = tuple(filter(None, (text, preferred)))
        yield Entry(id_, names, preferred, tuis=ctakes_tui(tui, number))
    if only_tuis and row_filter.read:
        row_filter.only_describes = True
        log.warning("%s: is read as cui|tui, and gives no names.", file)


def _rows(lines: Iterable[str]) -> Iterator[tuple[int, list[str]]]:
    for number, line in enumerate(map(str.strip, lines), 1):
        if line.strip("| ") and not line.startswith(("//", "#")):
            yield number, [visible(field.strip()) for field in line.split("|")]
