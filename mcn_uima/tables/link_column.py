"""`link --input`: links one column of a site's table, and writes a copy with the answers.

The table, such as a problem list, is read in batches. Delimited text is read as strings, so no cell
is taken for a number or a date.
"""

import codecs
import csv
import json
import logging
import re
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from difflib import get_close_matches
from itertools import dropwhile, islice
from pathlib import Path
from typing import BinaryIO

import pyarrow as pa
from tqdm import tqdm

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
from mcn_uima.files.text_file import TextFile, is_comment
from mcn_uima.linking.linker import Linker
from mcn_uima.messages import counted, listed
from mcn_uima.model.concepts import ConceptTable
from mcn_uima.pipeline.policy import Outcome
from mcn_uima.records import Link, Mention, link_json
from mcn_uima.tables.mention_table import Row, columns, open_parquet, parquet_writer
from mcn_uima.text import squeeze
from mcn_uima.text.windows import mention_in
from mcn_uima.uima.ctakes import likely_tuis

log = logging.getLogger(__name__)

AddBatch = Callable[[pa.RecordBatch], None]
_BATCH_ROWS, _BATCH_CHARACTERS = 4_096, 2**25
_TEXT_TYPES = ("string", "large_string", "string_view", "null")
_PREFIX = "linked_"
"""Goes before the heading of an answer's column if the input has that heading too."""
_CONCEPT_FIELDS = ("id", "cui", "name", "tuis", "codes", "possible_cuis")
_EMPTY = "empty"
_MEANINGS = {
    Outcome.LINKED: "linked",
    Outcome.AMBIGUOUS: "ambiguous: several concepts tie",
    Outcome.OVERRIDDEN: "overridden by the site's table",
    Outcome.CUILESS: "CUI-less",
    _EMPTY: "with no text",
}


class ColumnLinking:
    """The linking of one table. Making it checks the columns, before any model is loaded."""

    def __init__(
        self,
        table: Path,
        column: str,
        class_column: str | None = None,
        context_column: str | None = None,
        mention_class: str | None = None,
        document: str | None = None,
        top_k: int | None = None,
    ) -> None:
        """Open the table. `mention_class` and `document` are for rows with none of their own."""
        self._table = SiteTable(table, column)
        self._columns = [
            None if name is None else self._table.text_column(name)
            for name in (column, class_column, context_column)
        ]
        self._mention_class, self._document, self._top_k = mention_class, document, top_k
        self._answers = _answer_columns(with_runners_up=bool(top_k))
        self._outcomes: Counter[str] = Counter()
        self._truncated = self._unknown_classes = 0

    def write(self, output: Path, linker: Linker) -> str:
        """Write the copy, and return the counts of its outcomes as text."""
        schema = self._output_schema()
        bar = tqdm(desc="Linking", unit=" rows", disable=None, leave=False)
        with self._table.new_copy(output, schema) as add, bar:
            for batch in self._table.batches():
                answers = pa.RecordBatch.from_pylist(list(self._link(batch, linker)), self._answers)
                add(pa.record_batch([*batch.columns, *answers.columns], schema=schema))
                bar.update(len(batch))
        if self._truncated:
            log.warning("Texts cut at the model's token limit: %s.", f"{self._truncated:,}")
        if self._unknown_classes:
            log.warning(
                "The class of %s says nothing of semantic types. Use cTAKES's classes, such as "
                "MedicationMention, or CLAMP's tags.",
                counted(self._unknown_classes, "row"),
            )
        total = f"{self._outcomes.total():,}"
        counts = ((self._outcomes[outcome], meaning) for outcome, meaning in _MEANINGS.items())
        lines = (f"  {count:>{len(total)},} {meaning}" for count, meaning in counts if count)
        return "\n".join([f"Rows: {total}", *lines])

    def _output_schema(self) -> pa.Schema:
        schema = self._table.schema
        taken = set(map(heading, schema.names))
        for field in self._answers:
            name = field.name
            while heading(name) in taken:
                name = _PREFIX + name
            if name != field.name:
                log.warning(
                    "The input has a column `%s`, so the answer's is `%s`.", field.name, name
                )
            schema = schema.append(field.with_name(name))
        return schema

    def _link(self, batch: pa.RecordBatch, linker: Linker) -> Iterator[Row]:
        texts, classes, contexts = (self._table.texts(batch, index) for index in self._columns)
        mentions: list[Mention] = []
        for text, name, context in zip(texts, map(str.strip, classes), contexts, strict=True):
            if text:
                self._unknown_classes += bool(name) and not likely_tuis(name)
                mention_class = name or self._mention_class
                mentions.append(mention_in(context or self._document, text, mention_class))
        links = iter(linker.link(mentions, self._top_k or 1))
        for text in texts:
            row: Row = (
                _answer(next(links), linker.model.concepts) | {"model_id": linker.model.id}
                if text
                else {}
            )
            self._outcomes[row.get("outcome", _EMPTY)] += 1
            self._truncated += row.get("truncated", 0)
            yield row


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
        with self._file.named_in_errors():
            if start == b"PAR1" or path.suffix.lower() == ".parquet":
                with open_parquet(path) as table:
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
        with self._file.named_in_errors():
            if self._delimited is None:
                with open_parquet(self._path) as table:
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


def _check_titles(table: Table, column: str) -> None:
    """Refuse a header that has rows of the table above it, since it is then a row of data."""
    head, width = table.file.head, len(table.header)
    for cells in csv.reader(
        dropwhile(is_comment, head[: table.line - 1]), delimiter=table.separator
    ):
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
    """The error for a missing column. It quotes no cell, since the first row may be a patient's."""
    first_row = next(filter(str.strip, head), "").lower()
    cells = [squeeze(cell).strip('"') for cell in re.split(r"[,;|\t]", first_row)]
    if alike := get_close_matches(column.lower(), cells, n=1):
        return f"has no column `{column}`. Do you mean column {cells.index(alike[0]) + 1}?"
    return f"has no column `{column}`. Its first row must name the columns."


def _answer_columns(*, with_runners_up: bool) -> pa.Schema:
    """The mention table's columns for a link, and those of `link --json` for a tie."""
    string, mention_table = pa.string(), columns(with_text=False)
    scored = ["concept_id", "cui", "name", "tuis", "codes", "similarity", "probability", "outcome"]
    others = ["conflict", *["runners_up"] * with_runners_up, "model_id"]
    return pa.schema(
        [
            *map(mention_table.field, scored),
            ("tied", pa.list_(pa.struct({"id": string, "name": string}))),
            ("possible_cuis", pa.list_(string)),
            *map(mention_table.field, others),
        ]
    )


def _answer(link: Link, concepts: ConceptTable) -> Row:
    """A link's cells, among others that the schema leaves out."""
    fields = link_json("", link)
    for scored in (fields, *fields["candidates"]):
        scored.update({name: round(scored[name], 6) for name in ("similarity", "probability")})
    if link.overridden:
        outcome = Outcome.OVERRIDDEN
    elif link.concept is None:
        outcome = Outcome.CUILESS
    else:
        outcome = Outcome.AMBIGUOUS if link.tied or fields["possible_cuis"] else Outcome.LINKED
    if link.concept and link.tied:  # as in the mention table, only the broadest is an answer
        tied = {each.id: each for each in (link.concept, *link.tied)}
        broadest = tied.get(concepts.broadest(list(tied)) or "")
        answer = link_json("", replace(link, concept=broadest))
        fields |= {name: answer[name] for name in _CONCEPT_FIELDS}
        fields["tied"] = [{"id": each.id, "name": each.name} for each in tied.values()]
    return fields | {
        "concept_id": fields["id"],
        "outcome": str(outcome),
        "runners_up": [each for each in fields["candidates"] if each["id"] != fields["id"]],
        "truncated": link.truncated,
    }
