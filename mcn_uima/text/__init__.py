"""The one spelling of white space that texts are compared in, and text for cells and messages."""

import os
import re
from collections.abc import Iterable, Sequence

# With white space go the characters that XML cannot hold, and the byte-order mark.
_BLANKS = re.compile(r"[\s\x00-\x1f\x7f-\x9f\ud800-\udfff\ufeff\ufffe\uffff]+")
_FORMULA = re.compile(r"'*(?:[\t\r\n]|[\s\x00-\x1f\ufeff]*[-+=@\uff0b\uff0d\uff1d\uff20])")


def squeeze(text: str) -> str:
    """Put the text on one line, with single spaces between its words."""
    return _BLANKS.sub(" ", text).strip()


def as_cell(text: str) -> str:
    """With a quote before it, if a spreadsheet might run it as a formula."""
    return f"'{text}" if _FORMULA.match(text) else text


def from_cell(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell[1:]) else cell


def printable(path: str) -> str:
    """A file's name can have bytes that are not UTF-8."""
    return os.fsencode(path).decode(errors="backslashreplace")


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def left_alone(faults: Sequence[str]) -> str:
    """A document's first faulty mention, and how many it has."""
    return f"{faults[0]} Left alone: {counted(len(faults), 'mention')}."


def listed(names: Iterable[str]) -> str:
    return ", ".join(sorted(names)) or "none"
