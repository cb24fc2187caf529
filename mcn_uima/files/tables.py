"""Delimited text (CSV, TSV and the like): the reader that all tables share, and the writer.

Tables are read as people and spreadsheets save them: with any common separator, a title above the
header, empty rows and stray quotes. Arrow's reader refuses or misreads those. DuckDB's takes a
header below a title for data, and gives no line numbers for errors.
"""

import csv
import json
import re
from collections.abc import Callable, Container, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain, islice, product, takewhile
from typing import Self

from mcn_uima.errors import McnError
from mcn_uima.files.text_file import TextFile, is_comment
from mcn_uima.limits import LONGEST_LINE
from mcn_uima.text import squeeze

_SEPARATORS = "\t,;|"
_MAX_LINES_ABOVE_HEADER = 20
_CELL = re.compile(r'(?:^|\t)(?: *"((?:[^"]|"")*+)" *(?=\t|$)|([^\t]*))')
_OPENS_A_CELL = re.compile(r'"(?:[^"]|"")*+')
_CLOSES_A_CELL = re.compile(r'(?:[^"\t]|"")*+"(?:\t|$)')
# How spreadsheets, in several languages, and databases write a value that they do not have.
_ERROR_VALUES = frozenset(
    """#N/A #REF! #VALUE! #NAME? #DIV/0! #NUM! #NULL! #SPILL! #CALC! #ERROR! #NV #WERT! #BEZUG!
    #N/B #N/D #VALEUR! #NOM? #VALOR! #VALORE! Err:502 Err:504 <NA> \\N""".split()  # noqa: SIM905
)
_NEEDS_QUOTES = re.compile(r'[,;\t"\r\n]')
_BREAKS_TSV = re.compile(r'^ *"|[\t\r\n]')
_to_json = json.JSONEncoder(ensure_ascii=False, separators=(",", ":")).encode
Rows = Iterator[tuple[int, list[str]]]
"""The cells of each row, with the number of the line that the row starts on."""
_FORMULA = r"""'*(?:(?![\t\r\n])[\s\x00-\x1f\ufeff"])*[-+=@\uff0b\uff0d\uff1d\uff20]"""
_RISKY_START = re.compile(rf"'*\s*[\t\r\n]|{_FORMULA}")
# A spreadsheet that splits on semicolons or tabs ignores CSV's quotes. So for it, a cell also
# starts after one of those, or after a line break.
_BEFORE_FORMULA = re.compile(rf"[;\t\r\n](?={_FORMULA})")
_ESCAPE = re.compile(rf"^'(?={_RISKY_START.pattern})|(?<=[;\t\r\n])'(?={_FORMULA})")


@dataclass(frozen=True)
class Table:
    """A delimited file, with the separator that it uses and its header."""

    file: TextFile
    separator: str
    header: list[str]
    line: int = 0
    """The header's line number, or 0 if the file has none and `header` is implied."""

    @classmethod
    def find(cls, file: TextFile, accepts: Callable[[list[str]], object]) -> Self | None:
        """Find the first row whose `heading`s pass `accepts`, trying each separator.

        It is near the top, or near the end of a block of comments of any length.
        """
        comments = sum(1 for _ in takewhile(is_comment, file.head))
        lines = range(min(len(file.head), comments + _MAX_LINES_ABOVE_HEADER + 1))
        offsets = (n for n in lines if n <= _MAX_LINES_ABOVE_HEADER or n >= comments - 1)
        for skipped_lines, separator in product(offsets, _SEPARATORS):
            with suppress(McnError):
                line, cells = next(_split(file.head, skipped_lines, separator, 0))
                if accepts(list(map(heading, cells))):
                    return cls(file, separator, list(map(squeeze, cells)), line)
        return None

    @cached_property
    def headings(self) -> list[str]:
        return list(map(heading, self.header))

    def check_distinct(self, headings: Iterable[str]) -> None:
        """Refuse the table if several of its columns have one of these headings."""
        for name in headings:
            if self.headings.count(name) > 1:
                raise McnError(f"line {self.line}: several columns are `{name}`. Rename one.")

    def rows(
        self,
        columns: Mapping[str, int] | None = None,
        lines: Iterable[str] | None = None,
        verbatim: Container[int] = (),
    ) -> Iterator[tuple[int, dict[str, str]]]:
        """Yield the rows of `cells` as dictionaries: of the chosen columns, or else of all."""
        if columns:
            self.check_distinct(self.headings[index] for index in columns.values())
        columns = columns or {name: index for index, name in enumerate(self.headings)}
        for number, cells in self.cells(lines, verbatim=verbatim):
            cells += [""] * (len(self.header) - len(cells))
            yield number, {name: cells[index] for name, index in columns.items()}

    def cells(
        self,
        lines: Iterable[str] | None = None,
        multiline: Container[int] = (),
        verbatim: Container[int] = (),
    ) -> Rows:
        """Yield the non-empty rows below the header, with each cell's white space collapsed.

        The escape of a formula is undone, and an error value such as `#N/A` becomes an empty cell.
        A repeated header, as concatenated tables have, is left out. Cells in the `multiline`
        columns keep their line breaks, and those in the `verbatim` columns their error values.
        `lines` are the file's, for a caller that shows its progress.
        """
        width, headings = len(self.header), self.headings
        for number, raw in _whole_rows(self.file.lines() if lines is None else lines, self):
            cells = list(map(decode_cell, raw))
            if number == self.line or not any(cells):
                continue
            may_be_header = self.line and heading(cells[0]) == headings[0]
            if may_be_header and list(map(heading, cells)) == headings:
                continue
            if any(cells[width:]):
                raise McnError(
                    f"line {number}: has more than {width} columns. Quote a name that holds the "
                    "separator, and name every column in a header."
                )
            for index, cell in enumerate(raw if multiline or verbatim else ()):
                if index in multiline and "\n" in cell:
                    cells[index] = "\n".join(filter(None, map(decode_cell, cell.split("\n"))))
                elif index in verbatim:
                    cells[index] = cells[index] or squeeze(cell)
            yield number, cells

    def raw_cells(self) -> Iterator[list[str]]:
        """Yield the header and each row below it, even an empty one, with its cells as they were.

        A short row is filled with empty cells.
        """
        file, width, separator = self.file, len(self.header), self.separator
        # A space before a cell is its own, unless the header too has one after each comma.
        is_spaced = width > 1 and file.head[self.line - 1].count(f"{separator} ") >= width - 1
        lines = (file if separator == "\t" else replace(file, newline="")).lines()
        for number, cells in _whole_rows(lines, self, is_spaced):
            if any(map(str.strip, cells[width:])):
                raise McnError(
                    f"line {number}: has more than {width} columns. Quote a cell that holds the "
                    "separator, and name every column in the header."
                )
            yield cells[:width] + [""] * (width - len(cells))


def find_columns(headings: list[str], accepted: Mapping[str, Sequence[str]]) -> dict[str, int]:
    """The index of each column that is present. Of its accepted headings, the earliest counts."""
    present = {name: [h for h in known if h in headings] for name, known in accepted.items()}
    return {name: headings.index(found[0]) for name, found in present.items() if found}


def heading(cell: str) -> str:
    """Normalize a column name: lower case, without spaces or punctuation."""
    return re.sub(r"[\W_]", "", cell.lower())


def decode_cell(raw: str) -> str:
    cell = squeeze(from_cell(raw) if "'" in raw else raw)
    return "" if cell in _ERROR_VALUES else cell


def csv_lines(rows: Iterable[Iterable[object]], separator: str = ",") -> bytes:
    """Encode rows, with text escaped so that a spreadsheet does not run it."""
    return "".join(separator.join(map(encode_cell, row)) + "\r\n" for row in rows).encode()


def encode_cell(value: object) -> str:
    """A value as a cell of CSV, which a spreadsheet does not run."""
    if value is None:
        return ""
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, list):
        value = _to_json(value) if value else "[]"
    if not isinstance(value, str) or value.isalnum():
        return str(value)
    return quoted(_as_cell(value))


def quoted(cell: str) -> str:
    # `csv.writer` would leave a semicolon unquoted, and many spreadsheets split there too.
    return '"' + cell.replace('"', '""') + '"' if _NEEDS_QUOTES.search(cell) else cell


def quoted_for_tsv(cell: str) -> str:
    """Quote a cell only where it must be, since many readers of TSV know no quoting."""
    return quoted(cell) if _BREAKS_TSV.search(cell) else cell


def _as_cell(text: str) -> str:
    """Put a single quote before each part that a spreadsheet might run as a formula."""
    cell = f"'{text}" if _RISKY_START.match(text) else text
    return _BEFORE_FORMULA.sub(r"\g<0>'", cell) if _BEFORE_FORMULA.search(cell) else cell


def from_cell(cell: str) -> str:
    """Undo `_as_cell`."""
    return _ESCAPE.sub("", cell)


def _whole_rows(lines: Iterable[str], table: Table, is_spaced: bool = True) -> Rows:
    """The rows from the header on. A last row that is short and has no line break is refused.

    Some programs leave out a row's empty last cells, so that holds only if no other row is short.
    """
    width, last_line, is_ragged = len(table.header), "", False

    def remember_last_line() -> Iterator[str]:
        nonlocal last_line
        for last_line in lines:  # noqa: UP028
            yield last_line

    skipped = max(table.line - 1, 0)
    for number, cells in _split(remember_last_line(), skipped, table.separator, width, is_spaced):
        if len(cells) < width and any(map(str.strip, cells)):
            if not (is_ragged or last_line.endswith(("\n", "\r"))):
                raise McnError(
                    f"line {number}: is cut off. If it is whole, end it with a line break."
                )
            is_ragged = True
        yield number, cells


def _split(
    lines: Iterable[str], skipped_lines: int, separator: str, width: int, is_spaced: bool = True
) -> Rows:
    below = islice(lines, skipped_lines, None)
    if separator == "\t":
        yield from _split_tsv(enumerate(below, skipped_lines + 1), width)
        return
    csv.field_size_limit(LONGEST_LINE)
    reader = csv.reader(below, delimiter=separator, skipinitialspace=is_spaced, strict=True)
    number = skipped_lines + 1
    try:
        for cells in reader:
            yield number, cells
            number = skipped_lines + reader.line_num + 1
    except csv.Error as error:
        raise McnError(f"line {number}: {error}. Check the quotes.") from None


def _split_tsv(source: Iterator[tuple[int, str]], width: int) -> Rows:
    """Split tab-separated lines, in which a quote is more often part of a name than CSV quoting.

    A stray quote must not swallow the cells after it. So a quoted cell spans a line break only if
    it closes before the next tab, and spans a tab only if the row would have too many cells.
    """
    numbered = source
    while first := next(numbered, None):
        number, row = first
        while _OPENS_A_CELL.fullmatch(row.rpartition("\t")[2]):
            lookahead, size = [], len(row)
            for line in numbered:
                lookahead.append(line)
                if (size := size + len(line[1])) > LONGEST_LINE:
                    raise McnError(f"line {number}: opens a quote that is not closed.")
                if "\t" in line[1] or _CLOSES_A_CELL.match(line[1]):
                    break
            if not (lookahead and _CLOSES_A_CELL.match(lookahead[-1][1])):
                numbered = chain(lookahead, source)
                break
            row += "".join(text for _, text in lookahead)
        cells = row.rstrip("\n").split("\t")
        if '"' in row:
            pieces = cells if len(cells) <= width else ["\t".join(cells)]
            matches = chain.from_iterable(map(_CELL.findall, pieces))
            cells = [inner.replace('""', '"') or bare for inner, bare in matches]
        yield number, cells
