"""Reads the columns of a mention table that the review page needs, a document at a time.

Parquet is read by column, which is several times as fast as making a dictionary of each row.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import groupby, repeat
from operator import attrgetter
from pathlib import Path
from typing import TYPE_CHECKING, Any

import msgspec

from mcn_uima.errors import McnError
from mcn_uima.pipeline.policy import LEFT_ALONE, Outcome
from mcn_uima.tables.read import read_table
from mcn_uima.tables.rows import Row, required_columns

if TYPE_CHECKING:
    import pyarrow

_SCORED = frozenset(Outcome) - LEFT_ALONE
_ID_SEPARATOR = "\0"


class RunnersUp(msgspec.Struct, gc=False):
    """The candidates that were not a mention's answer, as a sequence for each field."""

    id: Sequence[str]
    name: Sequence[str | None]
    similarity: Sequence[float]
    probability: Sequence[float]


class MentionRow(msgspec.Struct, gc=False):
    """A row of the mention table. The fields are named after its columns."""

    document: str
    view: str | None
    mention_id: str
    mention_class: str | None
    begin: int
    end: int
    text: str | None
    model_id: str
    outcome: str
    conflict: str | None
    concept_id: str | None
    name: str | None
    similarity: float | None
    probability: float | None
    concepts_before: str
    """For `split_ids`. One string is quicker to make and to compare than a list of them."""
    concepts_after: str | None
    """None in the table of an earlier release."""
    runners_up: Callable[[], RunnersUp]
    """A function, since only a few rows need theirs."""

    def is_valid(self) -> bool:
        if self.outcome in (Outcome.SUPERSEDED, Outcome.NESTED) and self.probability is None:
            return self.concept_id is None  # these need no link
        if self.outcome in _SCORED:
            return isinstance(self.probability, int | float) and 0 <= self.probability <= 1
        return self.outcome in LEFT_ALONE and self.concept_id is None and self.probability is None


_PLAIN_COLUMNS = MentionRow.__struct_fields__[:-3]
_RUNNER_FIELDS = RunnersUp.__struct_fields__


def rows_by_document(tables: Sequence[Path]) -> Iterator[tuple[str, list[MentionRow]]]:
    """Yield each document's name and rows. A document's rows must be adjacent in one table."""
    seen: set[str] = set()
    for table in tables:
        is_parquet = table.suffix.lower() == ".parquet"
        all_rows = _read_parquet(table) if is_parquet else map(_from_dict, read_table(table))
        for document, group in groupby(all_rows, attrgetter("document")):
            rows = list(group)
            if not (document and all(map(MentionRow.is_valid, rows))):
                raise McnError(
                    f"{table}: a row's document, outcome or probability is not as it was written."
                )
            if document in seen:
                raise McnError(
                    f"{table}: has a second group of rows for {document}. Give the tables of "
                    "one run, each once, with their rows in the order they were written."
                )
            seen.add(document)
            yield document, rows


def _from_dict(row: Row) -> MentionRow:
    after = row.get("concepts_after")
    plain: list[Any] = list(map(row.get, _PLAIN_COLUMNS))
    return MentionRow(  # type: ignore[call-arg]
        *plain,
        _ID_SEPARATOR.join(row["concepts_before"]),
        None if after is None else _ID_SEPARATOR.join(after),
        lambda: RunnersUp(*([each[name] for each in row["runners_up"]] for name in _RUNNER_FIELDS)),
    )


def _read_parquet(table: Path) -> Iterator[MentionRow]:
    import pyarrow as pa
    import pyarrow.parquet as pq

    try:
        with table.open("rb") as stream, pq.ParquetFile(stream) as file:
            present = file.schema_arrow.names
            if missing := [name for name in required_columns() if name not in present]:
                raise McnError(f"{table}: is not a mention table: it lacks `{missing[0]}`.")
            wanted = [name for name in MentionRow.__struct_fields__ if name in present]
            for batch in file.iter_batches(batch_size=4_096, columns=wanted, use_threads=False):
                yield from _from_batch(batch)
    except pa.ArrowException:
        raise McnError(f"{table}: is cut off, or is not Parquet.") from None


def _from_batch(batch: "pyarrow.RecordBatch") -> Iterator[MentionRow]:
    from pyarrow import compute

    def values(name: str) -> list[Any]:
        return _to_list(batch[name]) if name in batch.schema.names else [None] * len(batch)

    def ids(name: str) -> list[str | None]:
        if name not in batch.schema.names:
            return values(name)
        return _to_list(compute.binary_join(batch[name], _ID_SEPARATOR))

    runners_up = batch["runners_up"]
    fields = [runners_up.values.field(name).to_numpy(False) for name in _RUNNER_FIELDS]

    def slice_runners_up(start: int, stop: int) -> RunnersUp:
        return RunnersUp(*[field[start:stop].tolist() for field in fields])

    offsets = _to_list(runners_up.offsets)
    return map(
        MentionRow,
        *map(values, _PLAIN_COLUMNS),
        ids("concepts_before"),
        ids("concepts_after"),
        map(partial, repeat(slice_runners_up), offsets, offsets[1:]),
    )


def _to_list(array: "pyarrow.Array") -> list[Any]:
    """Like `to_pylist`, but through numpy, which is faster."""
    values = array.to_numpy(zero_copy_only=False)
    if array.null_count and values.dtype != object:  # numpy has made floats, with NaN for null
        values = array.fill_null(0).to_numpy().astype(object)
        values[array.is_null().to_numpy(zero_copy_only=False)] = None
    return values.tolist()  # type: ignore[no-any-return]


def split_ids(joined: str) -> list[str]:
    return joined.split(_ID_SEPARATOR) if joined else []
