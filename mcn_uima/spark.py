"""Annotating a Spark DataFrame of XMI documents or plain notes. It needs the extra `spark`."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from mcn_uima.device import choose_device
from mcn_uima.errors import DocumentError
from mcn_uima.files.documents import unpack
from mcn_uima.limits import DOCUMENT_MIB
from mcn_uima.linking.linker import Linker
from mcn_uima.normalizer import open_model
from mcn_uima.pipeline.batch import annotate as annotate_batch
from mcn_uima.pipeline.batch import in_batches, size_of
from mcn_uima.runs.state import settings_hash
from mcn_uima.settings import File, RunSettings
from mcn_uima.tables.mention_table import Row, RowMaker, columns
from mcn_uima.uima.new_mentions import Note

try:
    import pyarrow as pa
    from pyspark import TaskContext
    from pyspark.sql import DataFrame
    from pyspark.sql.pandas.types import from_arrow_schema
except ModuleNotFoundError as error:
    raise ModuleNotFoundError(
        'mcn_uima.spark needs `pip install ".[spark]"`, in a clone.'
    ) from error

__all__ = ["annotate"]

_loaded: dict[tuple[str, str], Linker] = {}
"""The last model that was loaded. Spark reuses a Python worker for many tasks."""


def annotate(
    documents: DataFrame,
    model: File,
    *,
    path_column: str = "path",
    content_column: str = "content",
    with_text: bool = False,
    max_document_mib: int = DOCUMENT_MIB,
    device: str | None = None,
    **options: Any,
) -> DataFrame:
    """Annotate a DataFrame's documents. Each gets a row with `path`, `xmi`, `mentions` and `error`.

    `content_column` holds XMI if it is binary, and plain notes if it is a string. The other
    options are `Normalizer`'s. Executors open the model and the site's tables.
    """
    kinds = dict(documents.dtypes)
    for name, wanted in ((path_column, ["string"]), (content_column, ["binary", "string"])):
        if kinds.get(name) not in wanted:
            kind = " or ".join(wanted)
            raise ValueError(f"The DataFrame needs a {kind} column `{name}`. It has {kinds}.")
    if kinds[content_column] == "string" and not options.get("find"):
        raise ValueError(f"`{content_column}` holds strings. For plain notes, pass find=True.")
    task = _Task(RunSettings(model=model, **options), with_text, max_document_mib * 2**20, device)
    chosen = documents.select(documents[path_column], documents[content_column])
    return chosen.mapInArrow(task, from_arrow_schema(task.schema))


@dataclass(frozen=True)
class _Task:
    """The function that Spark runs on each partition."""

    settings: RunSettings
    with_text: bool
    max_bytes: int
    device: str | None
    """None is the one that Spark gives the task."""

    @property
    def schema(self) -> pa.Schema:
        string, mentions = pa.string(), pa.list_(pa.struct(columns(self.with_text)))
        return pa.schema(
            {"path": string, "xmi": pa.binary(), "mentions": mentions, "error": string}
        )

    def __call__(self, batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        linker = self._load()
        maker = RowMaker(linker.model)
        pairs = (pair for batch in batches for pair in zip(*batch.columns, strict=True))
        unpacked = (self._unpack(path.as_py(), content.as_py()) for path, content in pairs)
        for rows in in_batches(unpacked, lambda row: size_of(row.get("input", b""))):
            readable = [row for row in rows if "input" in row]
            sources = [row.pop("input") for row in readable]
            documents = annotate_batch(sources, linker, self.settings)
            for row, annotated in zip(readable, documents, strict=True):
                if isinstance(annotated, DocumentError):
                    row["error"] = str(annotated)
                    continue
                texts = annotated.texts if self.with_text else None
                row["xmi"] = annotated.xmi
                row["mentions"] = list(maker.rows(row["path"], annotated.records, texts))
            yield pa.RecordBatch.from_pylist(rows, self.schema)

    def _unpack(self, path: str | None, content: bytes | str | None) -> Row:
        """A row with the document's XML or note as `input`, or with the `error` of unpacking it."""
        if isinstance(content, str):
            return {"path": path, "input": Note(content, (path or "").rpartition("/")[2])}
        try:
            return {"path": path, "input": unpack(path or "", content or b"", self.max_bytes)}
        except DocumentError as error:
            return {"path": path, "error": str(error)}

    def _load(self) -> Linker:
        model, device = open_model(self.settings), self.device or _assigned_device()
        key = (settings_hash(model, self.settings), device)
        if key not in _loaded:
            _loaded.clear()
            _loaded[key] = Linker.load(model, choose_device(device), exact=self.settings.exact)
        return _loaded[key]


def _assigned_device() -> str:
    """The GPU that Spark gave this task, or else the CPU, so that tasks do not share GPU 0."""
    context = TaskContext.get()
    gpu = context.resources().get("gpu") if context else None
    if not (gpu and gpu.addresses):
        return "cpu"
    address, visible = gpu.addresses[0], os.environ.get("CUDA_VISIBLE_DEVICES", "").split(",")
    return f"cuda:{visible.index(address) if address in visible else address}"
