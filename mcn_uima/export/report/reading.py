"""Reads a run for the review page: the rows of its mention table, joined with their documents.

Parquet is read by column, which is several times as fast as making a dictionary of each row. Worker
processes parse the documents of a long run.
"""

import multiprocessing
import os
import signal
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from functools import lru_cache, partial
from itertools import groupby, islice, repeat
from operator import attrgetter
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import msgspec

from mcn_uima.device import cores
from mcn_uima.errors import DocumentError, McnError
from mcn_uima.files.documents import read_unzipped
from mcn_uima.files.text_file import TextFile
from mcn_uima.pipeline.policy import LEFT_ALONE, Outcome
from mcn_uima.tables.mention_table import (
    Row,
    check_columns,
    implied_concepts_after,
    open_parquet,
    read_table,
)
from mcn_uima.text import squeeze
from mcn_uima.uima.ctakes import CUILESS, UMLS_CONCEPT
from mcn_uima.uima.document import MentionFault
from mcn_uima.uima.xmi import Xmi, get_feature, offset

if TYPE_CHECKING:
    import pyarrow


_SCORED = frozenset(Outcome) - LEFT_ALONE
_ID_SEPARATOR = "\0"
Location = tuple[int, str, str | None, int, int, str | None]
"""A row's index among its document's, and its mention id, view, offsets and optional text."""
_DOCUMENTS_WITHOUT_WORKERS = 200
_DOCUMENTS_PER_TASK = 50
_MAX_WORKERS = 8
_FAULTY = str(Outcome.FAULTY)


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
    negated: bool | None
    uncertain: bool | None
    conditional: bool | None
    generic: bool | None
    history: bool | None
    subject: str | None
    assessed_by: str | None
    section: str | None
    found: bool | None
    concepts_before: str
    """Joined. One string is quicker to make and to compare than a list of them."""
    concepts_after: str | None
    """None in the table of an earlier release."""
    runners_up: Callable[[], RunnersUp]
    """A function, since only a few rows need theirs."""

    def ids(self) -> tuple[tuple[str, ...], tuple[str, ...]]:
        """The ids of the concepts that it held before the run and after it, each sorted."""
        return _ids(self.outcome, self.concept_id, self.concepts_before, self.concepts_after)

    def is_valid(self) -> bool:
        """Whether its outcome, concept and probability could have been written together."""
        if self.outcome in (Outcome.SUPERSEDED, Outcome.NESTED) and self.probability is None:
            return self.concept_id is None  # these need no link
        if self.outcome in _SCORED:
            return isinstance(self.probability, int | float) and 0 <= self.probability <= 1
        return self.outcome in LEFT_ALONE and self.concept_id is None and self.probability is None


DocumentRows = tuple[str, list[MentionRow]]


class View(NamedTuple):
    """One view of a document, with its mentions."""

    name: str | None
    text: str
    has_plain_offsets: bool
    """Whether UIMA's offsets, which count UTF-16 units, also count this text's code points."""
    mentions: list[tuple[int, int, int]]
    """For each mention, the index of its row and its offsets in code points."""


class ProducerConcept(NamedTuple):
    """One of cTAKES's `UmlsConcept`s. A concept has one for each of its TUIs and source codes."""

    id: str
    name: str
    tui: str
    code: str
    """With its scheme, such as "SNOMED 39937001"."""


class DocumentText(NamedTuple):
    """What the review page takes from a document."""

    views: list[View]
    concepts: set[ProducerConcept]


Reading = DocumentText | DocumentError


def read_documents(
    folder: Path, documents: Iterator[DocumentRows]
) -> Iterator[tuple[DocumentRows, Reading]]:
    """Yield each document's name and rows, with its text or its error."""
    for document in islice(documents, _DOCUMENTS_WITHOUT_WORKERS):
        yield document, _read_all(folder, [_request(document)])[0]
    workers = min(cores(), _MAX_WORKERS)
    pending: deque[tuple[list[DocumentRows], Future[list[Reading]]]] = deque()
    if not (batch := list(islice(documents, _DOCUMENTS_PER_TASK))):
        return
    with ProcessPoolExecutor(workers, multiprocessing.get_context("spawn"), _start_worker) as pool:
        try:
            while batch:
                pending.append((batch, pool.submit(_read_all, folder, list(map(_request, batch)))))
                batch = list(islice(documents, _DOCUMENTS_PER_TASK))
                while len(pending) > (2 * workers if batch else 0):
                    oldest, readings = pending.popleft()
                    yield from zip(oldest, readings.result(), strict=True)
        except BrokenProcessPool:
            raise McnError("A worker process died. Did the memory run out?") from None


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


_PLAIN_COLUMNS = MentionRow.__struct_fields__[:-3]
_RUNNER_FIELDS = RunnersUp.__struct_fields__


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
    with TextFile((table,)).named_in_errors(), open_parquet(table) as file:
        check_columns(present := file.schema_arrow.names)
        wanted = [name for name in MentionRow.__struct_fields__ if name in present]
        for batch in file.iter_batches(batch_size=4_096, columns=wanted, use_threads=False):
            yield from _from_batch(batch)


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
    """Convert an array as `to_pylist` does, but through numpy, which is faster."""
    values = array.to_numpy(zero_copy_only=False)
    if array.null_count and values.dtype != object:  # numpy has made floats, with NaN for null
        values = array.fill_null(0).to_numpy().astype(object)
        values[array.is_null().to_numpy(zero_copy_only=False)] = None
    return values.tolist()  # type: ignore[no-any-return]


@lru_cache(maxsize=16_384)
def _ids(
    outcome: str, concept: str | None, before: str, after: str | None
) -> tuple[tuple[str, ...], tuple[str, ...]]:
    def split(joined: str) -> list[str]:
        return sorted(set(joined.split(_ID_SEPARATOR)) - {"", CUILESS.id})

    old = split(before)
    new = implied_concepts_after(outcome, concept, old) if after is None else split(after)
    return tuple(old), tuple(new)


def _read_document(folder: Path, name: str, locations: Sequence[Location]) -> DocumentText:
    """Find a table's rows in their document. Raises `DocumentError` if any does not match."""
    if Path(name).is_absolute() or ".." in Path(name).parts:
        raise DocumentError("is not below the folder of documents.")
    xmi = Xmi(read_unzipped(folder / name))
    views: dict[str, View] = {}
    for location in locations:
        try:
            _locate(xmi, location, views)
        except MentionFault as fault:
            raise DocumentError(
                f"mention {location[1]} {fault} Is the table from another run?"
            ) from None
    return DocumentText(list(views.values()), set(_concepts(xmi)))


def _locate(xmi: Xmi, location: Location, views: dict[str, View]) -> None:
    """Add a mention to its view. `views` are by the ids of their sofas."""
    index, mention_id, view_name, begin, end, expected_text = location
    sofa_id = _sofa_of(xmi, mention_id, view_name or "", begin, end)
    view = views.get(sofa_id)
    # Most mentions need no conversion of their offsets, which would double the time taken here.
    if not (view and view.has_plain_offsets and 0 <= begin < end <= len(view.text)):
        mention = xmi.mention(sofa_id, begin, end, None)
        text, begin, end = mention.document or "", mention.begin or 0, mention.end or 0
        view = view or View(view_name, text, len(text.encode("utf-16-le")) == 2 * len(text), [])
        views[sofa_id] = view
    if expected_text and squeeze(expected_text) != squeeze(view.text[begin:end]):
        raise MentionFault("has a different text in the table.")
    view.mentions.append((index, begin, end))


def _sofa_of(xmi: Xmi, mention_id: str, view_name: str, begin: int, end: int) -> str:
    """The sofa id of the element that has this id, view and offsets."""
    for element in xmi.find(mention_id):
        if offset(element, "begin") == begin and offset(element, "end") == end:
            actual_name = xmi.view_names.get(sofa_id := element.get("sofa", ""), "")
            if actual_name == view_name or squeeze(actual_name) == squeeze(view_name):
                return sofa_id
    raise MentionFault("is not where the table has it.")


def _concepts(xmi: Xmi) -> Iterator[ProducerConcept]:
    features = ("cui", "preferredText", "tui", "codingScheme", "code")
    for element in xmi.select([UMLS_CONCEPT]):
        cui, name, tui, scheme, code = (get_feature(element, each) for each in features)
        yield ProducerConcept(cui or code, name, tui, code and code_label(scheme, code))


def code_label(scheme: str, code: str) -> str:
    """A source code with its scheme, unless it starts with that, as HP:0001945 does."""
    return code if code.startswith(f"{scheme}:") else f"{scheme} {code}".strip()


def _request(document: DocumentRows) -> tuple[str, list[Location]]:
    name, rows = document
    return name, [
        (index, row.mention_id, row.view, row.begin, row.end, row.text)
        for index, row in enumerate(rows)
        if row.outcome != _FAULTY
    ]


def _read_all(folder: Path, requests: Sequence[tuple[str, list[Location]]]) -> list[Reading]:
    readings: list[Reading] = []
    for name, locations in requests:
        try:
            readings.append(_read_document(folder, name, locations))
        except DocumentError as error:
            readings.append(error)
    return readings


def _start_worker() -> None:
    """Leave Ctrl-C to the main process, and exit if that is killed."""

    def exit_with_parent() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=exit_with_parent, daemon=True).start()
