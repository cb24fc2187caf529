"""Rows of cells, as a script writes them or a spreadsheet saves them."""

import csv
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain, islice, product

from mcn_uima.errors import McnError
from mcn_uima.text import squeeze

_SEPARATORS = "\t,;|"
_LINES_ABOVE_HEADER = 20
_CELL = re.compile(r'(?:^|\t)(?: *"((?:[^"]|"")*+)" *(?=\t|$)|([^\t]*))')
_OPENS_A_CELL = re.compile(r'"(?:[^"]|"")*+')
_CLOSES_A_CELL = re.compile(r'(?:[^"\t]|"")*+"(?:\t|$)')

Rows = Iterator[tuple[int, list[str]]]
"""Each with the line that it starts on."""


@dataclass(frozen=True)
class Header:
    separator: str
    cells: list[str]
    line: int
    """0 where a table has none."""


def heading(cell: str) -> str:
    """In lower case, and without spaces or punctuation."""
    return re.sub(r"[\W_]", "", cell.lower())


def find_header(head: list[str], accepts: Callable[[list[str]], bool]) -> Header | None:
    """The first row whose headings are accepted, under any separator."""
    for above, separator in product(range(min(len(head), _LINES_ABOVE_HEADER + 1)), _SEPARATORS):
        with suppress(McnError):
            line, cells = next(_split(head, above, separator, 0))
            if accepts(list(map(heading, cells))):
                return Header(separator, list(map(squeeze, cells)), line)
    return None


def read_rows(lines: Iterable[str], header: Header) -> Rows:
    """The rows below the header that are not empty."""
    width, last_line, ragged = len(header.cells), "", False

    def watched() -> Iterator[str]:
        nonlocal last_line
        for last_line in lines:  # noqa: UP028
            yield last_line

    for number, raw in _split(watched(), max(header.line - 1, 0), header.separator, width):
        cells = list(map(squeeze, raw))
        if number == header.line or not any(cells):
            continue
        if any(cells[width:]):
            raise McnError(
                f"line {number}: has more than {width} columns. Quote a name that holds the "
                "separator, and name every column in a header."
            )
        if len(cells) < width and not ragged and not last_line.endswith("\n"):
            raise McnError(f"line {number}: is cut off. If it is whole, end it with a line break.")
        ragged |= len(cells) < width
        yield number, cells


def _split(lines: Iterable[str], above: int, separator: str, width: int) -> Rows:
    below = islice(lines, above, None)
    if separator == "\t":
        yield from _between_tabs(enumerate(below, above + 1), width)
        return
    reader = csv.reader(below, delimiter=separator, skipinitialspace=True, strict=True)
    number = above + 1
    try:
        for cells in reader:
            yield number, cells
            number = above + reader.line_num + 1
    except csv.Error as error:
        raise McnError(f"line {number}: {error}. Check the quotes.") from None


def _between_tabs(source: Iterator[tuple[int, str]], width: int) -> Rows:
    """Here a quote is mostly part of a name, and must not swallow the cells after it.

    So a cell goes on over a line break only if it closes before the next tab, and over a tab only
    if the row has too many.
    """
    numbered = source
    while first := next(numbered, None):
        number, row = first
        while _OPENS_A_CELL.fullmatch(row.rpartition("\t")[2]):
            ahead = []
            for line in numbered:
                ahead.append(line)
                if "\t" in line[1] or _CLOSES_A_CELL.match(line[1]):
                    break
            if not (ahead and _CLOSES_A_CELL.match(ahead[-1][1])):
                numbered = chain(ahead, source)
                break
            row += "".join(text for _, text in ahead)
        cells = row.rstrip("\n").split("\t")
        if '"' in row:
            pieces = cells if len(cells) <= width else ["\t".join(cells)]
            found = chain.from_iterable(map(_CELL.findall, pieces))
            cells = [quoted.replace('""', '"') or bare for quoted, bare in found]
        yield number, cells
