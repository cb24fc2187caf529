"""Writes the mention table as Parquet, CSV or JSON Lines."""

import json
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO

from mcn_uima.files import atomic
from mcn_uima.files.delimited import csv_lines
from mcn_uima.files.permissions import UNRESTRICTED, Permissions
from mcn_uima.tables.rows import Row

if TYPE_CHECKING:
    import pyarrow
    from pyarrow.parquet import ParquetWriter

AddRows = Callable[[Iterable[Row]], None]

_ROW_GROUP = 8_192


@contextmanager
def new_table(
    path: Path,
    schema: "pyarrow.Schema",
    writer: str | None = None,
    permissions: Permissions = UNRESTRICTED,
) -> Iterator[AddRows]:
    """Yield a function that adds rows. The file appears only if the block ends without error."""
    write = FORMATS[path.suffix.lower()]
    with (
        atomic.writing(path),
        atomic.new_file(path, writer, permissions=permissions) as file,
        write(file, schema) as add,
    ):
        yield add


@contextmanager
def parquet_writer(file: BinaryIO, schema: "pyarrow.Schema") -> Iterator["ParquetWriter"]:
    import pyarrow.parquet as pq

    writer = pq.ParquetWriter(file, schema)
    try:
        yield writer
        writer.close()
    finally:
        # A writer that is left open closes when it is garbage collected, and prints a traceback.
        with suppress(OSError):
            writer.close()
        writer.is_open = False


@contextmanager
def _parquet(file: BinaryIO, schema: "pyarrow.Schema") -> Iterator[AddRows]:
    import pyarrow as pa

    pending: list[Row] = []

    def flush() -> None:
        writer.write_table(pa.Table.from_pylist(pending, schema))
        pending.clear()

    def add(rows: Iterable[Row]) -> None:
        for row in rows:
            if len(pending) == _ROW_GROUP:
                flush()
            pending.append(row)

    with parquet_writer(file, schema) as writer:
        yield add
        flush()


@contextmanager
def _csv(file: BinaryIO, schema: "pyarrow.Schema") -> Iterator[AddRows]:
    def add(rows: Iterable[Row]) -> None:
        file.write(csv_lines(row.values() for row in rows))

    file.write(csv_lines([schema.names]))
    yield add


@contextmanager
def _json_lines(file: BinaryIO, _: "pyarrow.Schema") -> Iterator[AddRows]:
    # Escaped to ASCII, since some readers also end a line at U+2028.
    yield lambda rows: file.writelines(f"{json.dumps(row)}\n".encode() for row in rows)


FORMATS: dict[str, Callable[[BinaryIO, "pyarrow.Schema"], AbstractContextManager[AddRows]]] = {
    ".parquet": _parquet,
    ".csv": _csv,
    ".jsonl": _json_lines,
    ".ndjson": _json_lines,
}
