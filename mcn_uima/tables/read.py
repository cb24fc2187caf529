"""Reads a mention table that `annotate --table` wrote, in any of its formats."""

from collections.abc import Container, Iterator, Sequence
from pathlib import Path
from typing import Any

from mcn_uima.errors import McnError
from mcn_uima.files.delimited import find_header, heading, read_rows
from mcn_uima.files.text_file import TextFile
from mcn_uima.limits import parse_json
from mcn_uima.tables.rows import Row, columns, required_columns
from mcn_uima.tables.write import FORMATS

_NOT_A_TABLE = "is not a table that `annotate --table` wrote"


def table_files(paths: Sequence[Path]) -> list[Path]:
    """Replace each folder by the tables in it, such as the parts that shards or Spark write."""
    files = []
    for path in paths:
        inside = (child for child in path.glob("[!._]*") if child.suffix.lower() in FORMATS)
        if not (tables := sorted(inside) if path.is_dir() else [path]):
            raise McnError(f"{path}: holds no table.")
        files += tables
    return files


def read_table(path: Path) -> Iterator[Row]:
    """Yield a table's rows. They have a key for each column that the table has.

    White space in the cells of a CSV file is collapsed to single spaces.
    """
    file, suffix = TextFile((path,)), path.suffix.lower()
    with file.named_in_errors():
        if suffix not in FORMATS:
            raise McnError(f"{_NOT_A_TABLE}: its name does not end in {', '.join(FORMATS)}.")
        yield from {".parquet": _parquet, ".csv": _csv}.get(suffix, _json_lines)(file)


def _check_columns(names: Container[str | None]) -> None:
    if missing := [name for name in required_columns() if name not in names]:
        raise McnError(f"{_NOT_A_TABLE}: it lacks `{missing[0]}`.")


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
                row = parse_json(line)
            except ValueError:
                raise McnError(
                    f"line {number}: is cut off, is nested too deeply, or is not JSON."
                ) from None
            _check_columns(row if isinstance(row, dict) else ())
            yield row


def _csv(file: TextFile) -> Iterator[Row]:
    types = {field.name: str(field.type) for field in columns(with_text=True)}
    by_heading = {heading(name): name for name in types}
    header = find_header(file.head(), lambda headings: {"document", "mentionid"} <= set(headings))
    if header is None:
        raise McnError(f"{_NOT_A_TABLE}: it has no header with `document` and `mention_id`.")
    names = [by_heading.get(heading(cell)) for cell in header.cells]
    _check_columns(names)
    for number, cells in read_rows(file.lines(), header):
        row: Row = {}
        for name, cell in zip(names, cells + [""] * len(names), strict=False):
            try:
                if name:
                    row[name] = _parse_cell(cell, types[name])
            except (ValueError, KeyError):
                raise McnError(f"line {number}: its `{name}` is not as it was written.") from None
        yield row


def _parse_cell(cell: str, arrow_type: str) -> Any:
    if arrow_type.startswith("list"):
        if not isinstance(items := parse_json(cell), list):
            raise ValueError
        return items
    if not cell:
        return None
    if arrow_type == "bool":
        return {"true": True, "false": False}[cell.lower()]
    if arrow_type == "string":
        return cell
    return float(cell.replace(",", ".")) if arrow_type == "double" else int(cell)
