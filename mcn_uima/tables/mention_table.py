"""The mention table, which has a row for each mention: its columns, its writer and its reader."""

import json
from collections import defaultdict
from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from functools import cache, lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO, NamedTuple

from mcn_uima.errors import McnError
from mcn_uima.files import atomic
from mcn_uima.files.permissions import UNRESTRICTED, Permissions
from mcn_uima.files.tables import Table, csv_lines, find_columns, heading
from mcn_uima.files.text_file import TextFile
from mcn_uima.limits import parse_json
from mcn_uima.linking.model import Model
from mcn_uima.pipeline.mention_record import MentionRecord
from mcn_uima.pipeline.policy import Outcome
from mcn_uima.records import Concept, is_cui
from mcn_uima.uima.document import Assertion

if TYPE_CHECKING:
    import pyarrow
    from pyarrow.parquet import ParquetFile, ParquetWriter


Row = dict[str, Any]
TEXT = "text"
"""The optional column that holds the mention's text."""
_ADDED_COLUMNS = ("concepts_after", "codes_after", "conflict", "section", "found", "assessed_by")
"""The columns that the tables of earlier releases lack."""
AddRows = Callable[[Iterable[Row]], None]
_ROW_GROUP = 8_192
_OUTCOMES_OF_TIES = (Outcome.AMBIGUOUS, Outcome.NARROWED, Outcome.CHANGED)
_NOT_A_TABLE = "is not a table that `annotate --table` wrote"


def columns(with_text: bool) -> "pyarrow.Schema":
    """The table's schema, which is the same in every file format."""
    import pyarrow as pa  # here, so that only a run with a table pays for the import

    string = pa.string()
    codes = pa.list_(pa.struct({"scheme": string, "code": string}))
    scores = {"similarity": pa.float64(), "probability": pa.float64()}
    types = {
        "document": string,
        "view": string,
        "mention_id": string,
        "mention_class": string,
        "begin": pa.int32(),
        "end": pa.int32(),
        "offset_unit": string,
        **dict.fromkeys(Assertion._fields, pa.bool_()),
        "subject": string,  # the one field of an assertion that is not a flag
        "concept_id": string,
        "cui": string,
        "name": string,
        "tuis": pa.list_(string),
        "codes": codes,
        **scores,
        "runners_up": pa.list_(pa.struct({"id": string, "name": string, **scores})),
        "concepts_before": pa.list_(string),
        "codes_before": codes,
        "outcome": string,
        "fault": string,
        "model_id": string,
        "concepts_after": pa.list_(string),
        "codes_after": codes,
        "conflict": string,
        "section": string,
        "found": pa.bool_(),
        "assessed_by": string,
    }
    return pa.schema(types | {TEXT: string} if with_text else types)


@cache
def _required_columns() -> list[str]:
    """The columns that the table of every release has."""
    return [name for name in columns(with_text=False).names if name not in _ADDED_COLUMNS]


class HeldConcepts(NamedTuple):
    """The concepts that a mention holds in the output, and their source codes."""

    ids: list[str]
    codes: list[dict[str, str]]


def concepts_after(row: Row) -> HeldConcepts:
    """What a row's mention holds in the output.

    An earlier release's table does not say whether a CUI-less mention kept its concepts. As in that
    release, it then counts as having none.
    """
    if row.get("concepts_after") is not None:
        return HeldConcepts(row["concepts_after"], row.get("codes_after") or [])
    if row["outcome"] in (Outcome.KEPT, Outcome.NOT_COVERED, Outcome.FAULTY):
        return HeldConcepts(row["concepts_before"], row["codes_before"])
    return HeldConcepts([row["concept_id"]] if row["concept_id"] else [], row["codes"])


def stated_concepts(row: Row) -> HeldConcepts:
    """The concepts of a row's fact: those that it holds or, of a tie, the broadest."""
    held = concepts_after(row)
    if row["concept_id"] and (len(held.ids) > 1 or row["outcome"] == Outcome.AMBIGUOUS):
        return HeldConcepts([row["concept_id"]], row["codes"])
    return held


def implied_concepts_after(outcome: str, concept: str | None, before: Sequence[str]) -> list[str]:
    """What a mention holds by a table without `concepts_after`, if --cuiless had its default."""
    if concept:
        return [concept]
    return [] if outcome == Outcome.OVERRIDDEN else list(before)


class RowMaker:
    """Turns mention records into table rows, adding names, TUIs and codes from the model."""

    def __init__(self, model: Model) -> None:
        self._concepts, self.model_id = model.concepts, model.id
        self._concept = lru_cache(maxsize=16_384)(self._look_up)

    def rows(
        self, document: str, records: Sequence[MentionRecord], texts: dict[str, str] | None = None
    ) -> Iterator[Row]:
        """Yield one document's rows. With `texts`, the mentions' texts by id, they get a `text`."""
        on_span: dict[object, list[MentionRecord]] = defaultdict(list)
        for record in records:
            if record.after and record.outcome != Outcome.FAULTY:
                on_span[record.view, record.begin, record.end].append(record)
        for record in records:
            row = self._row(document, record)
            if record.after and not record.written and record.outcome in _OUTCOMES_OF_TIES:
                row |= self._broadest(on_span[record.view, record.begin, record.end])
            if texts is not None:
                row[TEXT] = texts.get(record.mention_id) or None
            yield row

    def _broadest(self, tie: Sequence[MentionRecord]) -> Row:
        """The cells of the concept above all others on a span. Whichever is meant, it holds."""
        holders = {id_: record for record in tie for id_ in record.after}
        if len(holders) > 1 and (id_ := self._concepts.broadest(list(holders))):
            holder = holders[id_]._replace(concept=id_, written=id_)
            scores = {"similarity": holder.similarity, "probability": holder.probability}
            return self._concept_cells(holder) | (scores if holder.probability is not None else {})
        return {}

    def _concept_cells(self, record: MentionRecord) -> Row:
        concept = self._concept(record.concept) if record.concept else None
        if concept and record.written and record.written in concept.possible_cuis:
            concept = concept.with_cui(record.written)
        # A concept that the mention already had keeps the producer's TUIs and codes, as in the XMI.
        kept = self._kept(record, record.written) if record.written else []
        tuis = list(dict.fromkeys(tui for _, tui, _, _ in kept if tui))
        codes = _codes(existing[2:] for existing in kept)
        return {
            "concept_id": record.written,
            "cui": record.written if is_cui(record.written or "") else None,
            "name": concept.name if concept else None,
            "tuis": tuis or list(concept.tuis if concept else ()),
            "codes": codes or _codes(concept.codes if concept else ()),
        }

    def _row(self, document: str, record: MentionRecord) -> Row:
        concept = self._concept_cells(record)
        if record.codes_after is not None:
            codes_after = _codes(record.codes_after)
        else:
            codes_after = concept["codes"] if concept["name"] else _codes(self._codes_after(record))
        return {
            "document": document,
            "view": record.view,
            "mention_id": record.mention_id,
            "mention_class": record.mention_class,
            "begin": record.begin,
            "end": record.end,
            "offset_unit": "utf-16",
            **dict(zip(Assertion._fields, record.assertion, strict=True)),
            **concept,
            "similarity": record.similarity,
            "probability": record.probability,
            "runners_up": [
                {"id": id_, "name": self._name(id_), "similarity": s, "probability": p}
                for id_, s, p in record.runners_up
            ],
            "concepts_before": list(
                dict.fromkeys(existing[0] for existing in record.before if existing[0])
            ),
            "codes_before": _codes(existing[2:] for existing in record.before),
            "outcome": record.outcome,
            "fault": record.fault,
            "model_id": self.model_id,
            "concepts_after": list(record.after),
            "codes_after": codes_after,
            "conflict": record.conflict,
            "section": record.section,
            "found": record.found,
            "assessed_by": record.assessed_by,
        }

    def _codes_after(self, record: MentionRecord) -> Iterator[Sequence[str]]:
        """The codes of the concepts that a mention holds: the document's, or else the model's."""
        for id_ in record.after:
            if kept := [old[2:] for old in self._kept(record, id_) if old[3]]:
                yield from kept
            elif concept := self._concept(id_):
                yield from concept.codes

    def _kept(self, record: MentionRecord, id_: str) -> list[Sequence[str]]:
        """The producer's concepts that have this id in the output, as a successor or as before."""
        if kept := [old for old in record.before if old[0] == id_]:
            return kept
        concept = self._concept(id_) if record.before else None
        return [
            [id_ if value == old[0] else value for value in old]
            for old in record.before
            if concept and concept.supersedes(old[0])
        ]

    def _name(self, id_: str) -> str | None:
        concept = self._concept(id_)
        return concept.name if concept else None

    def _look_up(self, id_: str) -> Concept | None:
        if not (indices := self._concepts.named(id_)):
            return None
        concept = self._concepts.at(indices[0])
        return concept.with_cui(id_) if id_ in concept.possible_cuis else concept


def _codes(pairs: Iterable[Sequence[str]]) -> list[dict[str, str]]:
    distinct = dict.fromkeys(map(tuple, pairs))
    return [{"scheme": scheme, "code": code} for scheme, code in distinct if code]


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
    """Open a Parquet writer that is closed even after an error."""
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
def _write_parquet(file: BinaryIO, schema: "pyarrow.Schema") -> Iterator[AddRows]:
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
def _write_csv(file: BinaryIO, schema: "pyarrow.Schema") -> Iterator[AddRows]:
    def add(rows: Iterable[Row]) -> None:
        file.write(csv_lines(row.values() for row in rows))

    file.write(csv_lines([schema.names]))
    yield add


@contextmanager
def _write_json_lines(file: BinaryIO, _: "pyarrow.Schema") -> Iterator[AddRows]:
    # Escaped to ASCII, since some readers also end a line at U+2028.
    yield lambda rows: file.writelines(f"{json.dumps(row)}\n".encode() for row in rows)


FORMATS: dict[str, Callable[[BinaryIO, "pyarrow.Schema"], AbstractContextManager[AddRows]]] = {
    ".parquet": _write_parquet,
    ".csv": _write_csv,
    ".jsonl": _write_json_lines,
    ".ndjson": _write_json_lines,
}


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
        yield from {".parquet": _read_parquet, ".csv": _read_csv}.get(suffix, _read_json_lines)(
            file
        )


def check_columns(names: Container[str]) -> None:
    """Refuse a table that lacks a column which every release writes."""
    if missing := [name for name in _required_columns() if name not in names]:
        raise McnError(f"{_NOT_A_TABLE}: it lacks `{missing[0]}`.")


@contextmanager
def open_parquet(path: Path) -> Iterator["ParquetFile"]:
    """Open a Parquet file, and explain any error in reading it."""
    import pyarrow as pa
    from pyarrow.parquet import ParquetFile

    try:
        # In nanoseconds, the default, an INT96 timestamp overflows outside the years 1677 to 2262.
        with path.open("rb") as file, ParquetFile(file, coerce_int96_timestamp_unit="us") as table:
            yield table
    except pa.ArrowException:
        raise McnError("is cut off, or is not Parquet.") from None


def _read_parquet(file: TextFile) -> Iterator[Row]:
    with open_parquet(file.parts[0]) as table:
        check_columns(table.schema_arrow.names)
        for batch in table.iter_batches(batch_size=8_192):
            yield from batch.to_pylist()


def _read_json_lines(file: TextFile) -> Iterator[Row]:
    for number, line in enumerate(file.lines(), 1):
        if line.strip():
            try:
                row = parse_json(line)
            except ValueError:
                raise McnError(
                    f"line {number}: is cut off, is nested too deeply, or is not JSON."
                ) from None
            check_columns(row if isinstance(row, dict) else ())
            yield row


def _read_csv(file: TextFile) -> Iterator[Row]:
    types = {field.name: str(field.type) for field in columns(with_text=True)}
    table = Table.find(file, lambda headings: {"document", "mentionid"} <= set(headings))
    if table is None:
        raise McnError(f"{_NOT_A_TABLE}: it has no header with `document` and `mention_id`.")
    present = find_columns(table.headings, {name: [heading(name)] for name in types})
    check_columns(present)
    for number, cells in table.rows(present):
        row: Row = {}
        for name, cell in cells.items():
            try:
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
