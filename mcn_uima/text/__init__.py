"""Pure text functions: white space normalization, spreadsheet escaping, and message wording."""

import os
import re
from collections.abc import Iterable, Sequence

# White space, the characters that XML cannot hold, and the byte-order mark.
_BLANKS = re.compile(r"[\s\x00-\x1f\x7f-\x9f\ud800-\udfff\ufeff\ufffe\uffff]+")
_FORMULA = r"""'*(?:(?![\t\r\n])[\s\x00-\x1f\ufeff"])*[-+=@\uff0b\uff0d\uff1d\uff20]"""
_RISKY_START = re.compile(rf"'*\s*[\t\r\n]|{_FORMULA}")
# A spreadsheet that splits on semicolons or tabs ignores CSV's quotes. So for it, a cell also
# starts after one of those, or after a line break.
_BEFORE_FORMULA = re.compile(rf"[;\t\r\n](?={_FORMULA})")
_ESCAPE = re.compile(rf"^'(?={_RISKY_START.pattern})|(?<=[;\t\r\n])'(?={_FORMULA})")


def squeeze(text: str) -> str:
    """Collapse each run of white space or control characters to one space, and trim the ends."""
    return _BLANKS.sub(" ", text).strip()


def words_of(text: str) -> frozenset[str]:
    return frozenset(text.split())


def as_cell(text: str) -> str:
    """Put a single quote before each part that a spreadsheet might run as a formula."""
    cell = f"'{text}" if _RISKY_START.match(text) else text
    return _BEFORE_FORMULA.sub(r"\g<0>'", cell) if _BEFORE_FORMULA.search(cell) else cell


def from_cell(cell: str) -> str:
    """Undo `as_cell`."""
    return _ESCAPE.sub("", cell)


def printable(path: str) -> str:
    """The path, with backslash escapes for any bytes that are not UTF-8."""
    return os.fsencode(path).decode(errors="backslashreplace")


def counted(number: int, noun: str) -> str:
    """A number with its noun, such as "1 concept" or "1,200 concepts"."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def left_alone(faults: Sequence[str]) -> str:
    """A warning about a document's faulty mentions: the first fault, and their number."""
    return f"{faults[0]} Left alone: {counted(len(faults), 'mention')}."


def listed(names: Iterable[str]) -> str:
    """The names, sorted and separated by commas, or "none"."""
    return ", ".join(sorted(names)) or "none"
