"""Rows of cells, as a script writes them or a spreadsheet saves them."""

import csv
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, islice

from mcn_uima.errors import McnError
from mcn_uima.text import squeeze

_SEPARATORS = "\t,;|"
_LINES_ABOVE_HEADER = 20
_CELL = re.compile(r'(?:^|\t)(?: *"((?:[^"]|"")*+)" *(?=\t|$)|([^\t]*))')
_OPENS_A_CELL = re.compile(r'"(?:[^"]|"")*+')
_CLOSES_A_CELL = re.compile(r'(?:[^"\t]|"")*+"(?:\t|$)')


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
    """The first line whose headings are accepted, under any separator."""
    for number, line in enumerate(head[: _LINES_ABOVE_HEADER + 1], 1):
        for separator in _SEPARATORS:
            cells = line.split(separator)
            if accepts(list(map(heading, cells))):
                return Header(separator, list(map(squeeze, cells)), number)
    return None


def read_rows(lines: Iterable[str], header: Header) -> Iterator[tuple[int, list[str]]]:
    """The rows below the header that are not empty, each with its line."""
    below = islice(lines, header.line, None)
    rows = _between_tabs(below) if header.separator == "\t" else _as_csv(below, header)
    for number, raw in rows:
        cells = list(map(squeeze, raw))
        if any(cells[len(header.cells) :]):
            raise McnError(
                f"line {header.line + number}: has more than {len(header.cells)} columns. Quote a "
                "name that holds the separator, and name every column in a header."
            )
        if any(cells):
            yield header.line + number, cells


def _as_csv(lines: Iterable[str], header: Header) -> Iterator[tuple[int, list[str]]]:
    reader = csv.reader(lines, delimiter=header.separator, skipinitialspace=True, strict=True)
    done = 0
    try:
        for cells in reader:
            yield done + 1, cells
            done = reader.line_num
    except csv.Error as error:
        raise McnError(f"line {header.line + done + 1}: {error}. Check the quotes.") from None


def _between_tabs(lines: Iterable[str]) -> Iterator[tuple[int, list[str]]]:
    """Here a quote is mostly part of a name, and must not swallow the rows after it.

    So a cell goes on over a line break only if it closes before the next tab.
    """
    numbered: Iterator[tuple[int, str]] = enumerate(lines, 1)
    source = numbered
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
        cells = _CELL.findall(row.rstrip("\n"))
        yield number, [quoted.replace('""', '"') or bare for quoted, bare in cells]
