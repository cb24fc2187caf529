"""Reading a table back."""

import json
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from mcn_uima.errors import McnError
from mcn_uima.files.delimited import find_header, heading, read_rows
from mcn_uima.files.text_file import TextFile
from mcn_uima.tables.rows import COLUMNS, Row, columns
from mcn_uima.tables.write import FORMATS
from mcn_uima.text import from_cell

_NOT_OURS = "is not a table that `annotate --table` wrote"


def table_files(paths: Sequence[Path]) -> list[Path]:
    """A folder stands for the tables in it, as shards or Spark leave them."""
    files = []
    for path in paths:
        inside = (p for p in path.glob("[!._]*") if p.suffix.lower() in FORMATS)
        if not (found := sorted(inside) if path.is_dir() else [path]):
            raise McnError(f"{path}: holds no table.")
        files += found
    return files


def read_table(path: Path) -> Iterator[Row]:
    """A CSV's white space comes back squeezed. `text` is absent where the table lacks it."""
    file, suffix = TextFile((path,)), path.suffix.lower()
    with file.named_in_errors():
        if suffix not in FORMATS:
            raise McnError(f"{_NOT_OURS}: its name does not end in {', '.join(FORMATS)}.")
        yield from {".parquet": _parquet, ".csv": _csv}.get(suffix, _json_lines)(file)


def _check_columns(names: Any) -> None:
    if lacking := [name for name in COLUMNS if name not in names]:
        raise McnError(f"{_NOT_OURS}: it lacks `{lacking[0]}`.")


def _parquet(file: TextFile) -> Iterator[Row]:
    import pyarrow as pa
    import pyarrow.parquet as pq

    try:
        with file.parts[0].open("rb") as stream, pq.ParquetFile(stream) as table:
            _check_columns(table.schema_arrow.names)
            for batch in table.iter_batches(batch_size=8_192):
                yield from batch.to_pylist()
    except pa.ArrowException:
        raise McnError("is cut off, or is not Parquet.") from None


def _json_lines(file: TextFile) -> Iterator[Row]:
    for number, line in enumerate(file.lines(), 1):
        if line.strip():
            try:
                row = json.loads(line)
            except ValueError:
                raise McnError(f"line {number}: is cut off, or is not JSON.") from None
            _check_columns(row if isinstance(row, dict) else ())
            yield row


def _csv(file: TextFile) -> Iterator[Row]:
    kinds = columns(with_text=True)
    names = {heading(name): name for name in kinds}
    header = find_header(file.head(), lambda found: {"document", "mentionid"} <= set(found))
    if header is None:
        raise McnError(f"{_NOT_OURS}: it has no such header.")
    found = [names.get(heading(cell)) for cell in header.cells]
    _check_columns(found)
    for number, cells in read_rows(file.lines(), header):
        if cells == header.cells:  # where tables were joined
            continue
        row: Row = {}
        for name, cell in zip(found, cells + [""] * len(found), strict=False):
            try:
                if name:
                    row[name] = _value(cell, kinds[name])
            except (ValueError, KeyError):
                raise McnError(f"line {number}: its `{name}` is not as it was written.") from None
        yield row


def _value(cell: str, kind: Any) -> Any:
    if isinstance(kind, list):
        if not isinstance(items := json.loads(cell), list):
            raise ValueError
        return items
    if not cell:
        return None
    if kind is bool:
        return {"true": True, "false": False}[cell.lower()]
    return from_cell(cell) if kind is str else kind(cell.replace(",", "."))
