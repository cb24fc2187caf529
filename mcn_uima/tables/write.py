"""Writing the table as Parquet, CSV or JSON Lines."""

import csv
import io
import json
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO

from mcn_uima.files import atomic
from mcn_uima.tables.rows import Row, arrow_type
from mcn_uima.text import as_cell

Add = Callable[[Iterable[Row]], None]

_ROW_GROUP = 8_192

_to_json = json.JSONEncoder(ensure_ascii=False, separators=(",", ":")).encode


@contextmanager
def new_table(path: Path, columns: dict[str, Any], writer: str | None = None) -> Iterator[Add]:
    """The file appears when the block ends, and only if it ends well."""
    write = FORMATS[path.suffix.lower()]
    with atomic.writing(path), atomic.new_file(path, writer) as file, write(file, columns) as add:
        yield add


@contextmanager
def _parquet(file: BinaryIO, columns: dict[str, Any]) -> Iterator[Add]:
    import pyarrow as pa
    import pyarrow.parquet as pq

    schema = pa.schema(arrow_type(columns))
    writer, waiting = pq.ParquetWriter(file, schema), list[Row]()

    def flush() -> None:
        writer.write_table(pa.Table.from_pylist(waiting, schema))
        waiting.clear()

    def add(rows: Iterable[Row]) -> None:
        for row in rows:
            if len(waiting) == _ROW_GROUP:
                flush()
            waiting.append(row)

    try:
        yield add
        flush()
        writer.close()
    finally:
        with suppress(OSError):  # else it closes when collected, and prints a traceback
            writer.close()
        writer.is_open = False


@contextmanager
def _csv(file: BinaryIO, columns: dict[str, Any]) -> Iterator[Add]:
    def add(rows: Iterable[Row]) -> None:
        file.write(csv_lines(row.values() for row in rows))

    file.write(csv_lines([columns]))
    yield add


def csv_lines(rows: Iterable[Iterable[object]]) -> bytes:
    lines = io.StringIO()
    csv.writer(lines).writerows(map(_cell, row) for row in rows)
    return lines.getvalue().encode()


def _cell(value: object) -> object:
    if isinstance(value, str):
        return as_cell(value)
    return _to_json(value) if isinstance(value, list | bool) else value


@contextmanager
def _json_lines(file: BinaryIO, _: dict[str, Any]) -> Iterator[Add]:
    # In ASCII, since some readers also end a line at U+2028.
    yield lambda rows: file.writelines(f"{json.dumps(row)}\n".encode() for row in rows)


FORMATS: dict[str, Callable[[BinaryIO, dict[str, Any]], AbstractContextManager[Add]]] = {
    ".parquet": _parquet,
    ".csv": _csv,
    ".jsonl": _json_lines,
    ".ndjson": _json_lines,
}
