"""A site's own table, such as a problem list: it is read in batches, and copied with new columns.

Delimited text is read as strings, so no cell is taken for a number or a date.
"""

import codecs
import csv
import json
import logging
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches
from itertools import islice
from pathlib import Path
from typing import BinaryIO

import pyarrow as pa
import pyarrow.parquet as pq

from mcn_uima.errors import McnError
from mcn_uima.files import atomic
from mcn_uima.files.cells import is_placeholder, visible
from mcn_uima.files.permissions import permissions_of
from mcn_uima.files.tables import (
    Table,
    decode_cell,
    encode_cell,
    from_cell,
    heading,
    quoted,
    quoted_for_tsv,
)
from mcn_uima.files.text_file import TextFile
from mcn_uima.messages import counted, listed
from mcn_uima.tables.mention_table import parquet_writer
from mcn_uima.text import squeeze

log = logging.getLogger(__name__)

AddBatch = Callable[[pa.RecordBatch], None]

_BATCH_ROWS, _BATCH_CHARACTERS = 4_096, 2**25
_TEXT_TYPES = ("string", "large_string", "string_view", "null")


class SiteTable:
    """A Parquet file, or delimited text whose header has the column `main_column`."""

    def __init__(self, path: Path, main_column: str) -> None:
        if path.is_dir():
            raise McnError(
                f"{path}: is a folder. Pass each of its part files in turn, or write the table as "
                "one file, as Spark does after `coalesce(1)`."
            )
        self._path, self._file = path, TextFile((path,))
        with path.open("rb") as stream:
            start = stream.read(4)
        self._has_bom = start.startswith(codecs.BOM_UTF8)
        self._delimited, self.schema = None, pa.schema([])
        with self._reading():
            if start == b"PAR1" or path.suffix.lower() == ".parquet":
                with _open_parquet(path) as table:
                    self.schema = table.schema_arrow
                return
            head = self._file.head
            self._delimited = Table.find(
                self._file, lambda headings: heading(main_column) in headings
            )
            if self._delimited is None:
                raise McnError(_no_header(head, main_column))
            _check_titles(self._delimited, main_column)
            names = next(self._delimited.raw_cells())
        self.schema = pa.schema([(name, pa.string()) for name in names])
        if above := sum(bool(line.strip()) for line in head[: self._delimited.line - 1]):
            log.warning("%s: not copied: %s above the header.", path, counted(above, "line"))

    def text_column(self, name: str) -> int:
        """The index of a column of text. Letter case and punctuation count only if they must."""
        names = self.schema.names
        exact = [index for index, each in enumerate(names) if each == name]
        indices = exact or [i for i, each in enumerate(names) if heading(each) == heading(name)]
        if not indices:
            if self._delimited:
                header = self._file.head[self._delimited.line - 1 :]
                raise McnError(f"{self._path}: {_no_header(header, name)}")
            raise McnError(f"{self._path}: has no column `{name}`. It has: {listed(names)}.")
        if len(indices) > 1:
            raise McnError(f"{self._path}: several columns are named `{name}`. Rename one.")
        type_ = self.schema.types[indices[0]]
        type_ = type_.value_type if pa.types.is_dictionary(type_) else type_
        if str(type_) not in _TEXT_TYPES:
            raise McnError(
                f"{self._path}: its column `{name}` holds {type_}, not text. If it is the right "
                "column, cast it to a string and write the table again."
            )
        return indices[0]

    def texts(self, batch: pa.RecordBatch, column: int | None) -> list[str]:
        """A column's cells, with "" for one that is empty or stands for a missing value."""
        if column is None:
            return [""] * len(batch)
        cells = (visible(cell or "") for cell in batch.column(column).to_pylist())
        return [
            "" if is_placeholder(decode_cell(cell)) else self._unescaped(cell) for cell in cells
        ]

    def _unescaped(self, cell: str) -> str:
        return from_cell(cell) if self._delimited else cell

    def batches(self) -> Iterator[pa.RecordBatch]:
        with self._reading():
            if self._delimited is None:
                with _open_parquet(self._path) as table:
                    yield from table.iter_batches(_BATCH_ROWS)
                return
            rows = islice(self._delimited.raw_cells(), 1, None)
            while batch := list(_next_batch(rows)):
                yield pa.record_batch(list(map(list, zip(*batch, strict=True))), schema=self.schema)

    @contextmanager
    def new_copy(self, path: Path, schema: pa.Schema) -> Iterator[AddBatch]:
        """Yield a function that adds rows. `schema` starts with this table's own columns."""
        permissions = permissions_of(self._path, folders=1)
        with atomic.writing(path), atomic.new_file(path, permissions=permissions) as file:
            if path.suffix.lower() == ".parquet":
                if len(set(schema.names)) < len(schema):
                    raise McnError(
                        f"{self._path}: two columns share a name, which Parquet forbids."
                    )
                with parquet_writer(file, schema) as writer:
                    yield writer.write_batch
            else:
                yield self._delimited_writer(file, path, schema)

    def _delimited_writer(self, file: BinaryIO, path: Path, schema: pa.Schema) -> AddBatch:
        separator = "\t" if path.suffix.lower() == ".tsv" else ","
        if separator == "," and self._delimited and self._delimited.separator == ";":
            separator = ";"  # the spreadsheet that wrote it expects the same
        # Cells of delimited text are copied. Any other could become a formula that it was not.
        copied = len(self.schema) if self._delimited else 0

        copy = quoted_for_tsv if separator == "\t" else quoted

        def write(columns: list[list[object]]) -> None:
            cells = (
                map(copy, map(str, column)) if index < copied else map(encode_cell, column)
                for index, column in enumerate(columns)
            )
            rows = zip(*cells, strict=True)
            file.write("".join(f"{separator.join(row)}\r\n" for row in rows).encode())

        file.write(codecs.BOM_UTF8 * self._has_bom)
        write([[name] for name in schema.names])
        return lambda batch: write(list(map(_plain_values, batch.columns)))

    @contextmanager
    def _reading(self) -> Iterator[None]:
        with self._file.named_in_errors():
            try:
                yield
            except pa.ArrowException:
                raise McnError("is cut off, or is not Parquet.") from None


@contextmanager
def _open_parquet(path: Path) -> Iterator[pq.ParquetFile]:
    """In nanoseconds, the default, an INT96 timestamp overflows outside the years 1677 to 2262."""
    with (
        path.open("rb") as stream,
        pq.ParquetFile(stream, coerce_int96_timestamp_unit="us") as table,
    ):
        yield table


def _check_titles(table: Table, column: str) -> None:
    """Refuse a header that has rows of the table above it, since it is then a row of data."""
    head, width = table.file.head, len(table.header)
    for cells in csv.reader(head[: table.line - 1], delimiter=table.separator):
        cells = list(map(squeeze, cells))
        # A spreadsheet pads a title with empty cells.
        if len(cells) >= width and any(cells[1:] if width > 1 else cells):
            raise McnError(
                f"{_no_header(head, column)} If line {table.line} is the header, delete the lines "
                "above it."
            )


def _next_batch(rows: Iterator[list[str]]) -> Iterator[list[str]]:
    characters = 0
    for row in islice(rows, _BATCH_ROWS):
        yield row
        if (characters := characters + sum(map(len, row))) > _BATCH_CHARACTERS:
            return


def _plain_values(column: pa.Array) -> list[object]:
    """A column's values as delimited text can hold them: nested ones as JSON, bytes in hex."""
    if pa.types.is_temporal(column.type):  # Python's own times lack nanoseconds
        column = column.cast(pa.string())

    def plain(value: object) -> object:
        if isinstance(value, list | dict):
            return json.dumps(value, ensure_ascii=False, separators=(",", ":"), default=str)
        return value.hex() if isinstance(value, bytes) else value

    return list(map(plain, column.to_pylist()))


def _no_header(head: list[str], column: str) -> str:
    """It quotes no cell, since the first row may be a patient's."""
    first_row = next(filter(str.strip, head), "").lower()
    cells = [squeeze(cell).strip('"') for cell in re.split(r"[,;|\t]", first_row)]
    if alike := get_close_matches(column.lower(), cells, n=1):
        return f"has no column `{column}`. Do you mean column {cells.index(alike[0]) + 1}?"
    return f"has no column `{column}`. Its first row must name the columns."
