"""Annotating a Spark DataFrame of XMI documents. It needs the extra `spark`."""

import os
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

from mcn_uima.errors import DocumentError
from mcn_uima.files.documents import MAX_MIB, unpack
from mcn_uima.linking.model import Model
from mcn_uima.loading import File, open_model, start_linker
from mcn_uima.pipeline import pool
from mcn_uima.pipeline.policy import Cuiless, Existing, UpdatePolicy
from mcn_uima.runs.settings import settings_hash
from mcn_uima.tables.rows import Row, RowMaker, arrow_type, columns
from mcn_uima.uima.config import AnnotationConfig

try:
    import pyarrow as pa
    from pyspark import TaskContext
    from pyspark.sql import DataFrame
    from pyspark.sql.pandas.types import from_arrow_schema
except ModuleNotFoundError as error:
    raise ModuleNotFoundError(
        'mcn_uima.spark needs `pip install ".[spark]"`, in a clone.'
    ) from error
from mcn_uima.linking.linker import Linker

__all__ = ["annotate"]

_loaded: dict[tuple[str, str], Linker] = {}
"""Spark keeps a Python worker from task to task, and with it this one model."""


def annotate(
    documents: DataFrame,
    model: File,
    *,
    path_column: str = "path",
    content_column: str = "content",
    with_text: bool = False,
    max_document_mib: int = MAX_MIB,
    device: str | None = None,
    exact: bool = False,
    threshold: float | None = None,
    existing: Existing = "revise",
    cuiless: Cuiless = "leave",
    abbreviations: File | None = None,
    overrides: File | None = None,
    **options: Any,
) -> DataFrame:
    """A row for each document, with `path`, `xmi`, `mentions` and `error`.

    The other options are `Normalizer`'s. Executors open the model and the site's tables.
    """
    kinds = dict(documents.dtypes)
    for name, kind in ((path_column, "string"), (content_column, "binary")):
        if kinds.get(name) != kind:
            raise ValueError(f"The DataFrame needs a {kind} column `{name}`. It has {kinds}.")
    task = _Task(
        partial(open_model, model, threshold, abbreviations, overrides),
        UpdatePolicy(existing=existing, cuiless=cuiless),
        AnnotationConfig.of(**options),
        with_text,
        max_document_mib * 2**20,
        device,
        exact,
    )
    chosen = documents.select(documents[path_column], documents[content_column])
    return chosen.mapInArrow(task, from_arrow_schema(task.schema))


@dataclass(frozen=True)
class _Task:
    open_model: Callable[[], Model]
    policy: UpdatePolicy
    config: AnnotationConfig
    with_text: bool
    max_bytes: int
    device: str | None
    exact: bool

    @property
    def schema(self) -> pa.Schema:
        kinds = {"path": str, "xmi": bytes, "mentions": [columns(self.with_text)], "error": str}
        return pa.schema(arrow_type(kinds))

    def __call__(self, batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        linker = self._load()
        maker = RowMaker(linker.model)
        rows: list[Row] = []
        size, open_pool = 0, self._new_pool(linker)
        for path, content in (
            pair for batch in batches for pair in zip(*batch.columns, strict=True)
        ):
            rows.append(row := {"path": path.as_py()})
            try:
                xmi = unpack(row["path"] or "", content.as_py() or b"", self.max_bytes)
                size += len(xmi)
                document = open_pool.add(xmi)
                row["texts"] = document.texts() if self.with_text else None
            except DocumentError as error:
                row["error"] = str(error)
            if size >= pool.POOL_BYTES or len(rows) >= pool.POOL_DOCUMENTS:
                yield self._finish(rows, open_pool, linker, maker)
                rows, size, open_pool = [], 0, self._new_pool(linker)
        yield self._finish(rows, open_pool, linker, maker)

    def _load(self) -> Linker:
        model, device = self.open_model(), self.device or _assigned_device()
        key = (settings_hash(model, self.policy, self.config, self.exact), device)
        if key not in _loaded:
            _loaded.clear()
            _loaded[key] = start_linker(model, device, self.exact)
        return _loaded[key]

    def _new_pool(self, linker: Linker) -> pool.Pool:
        return pool.Pool(linker.model, self.policy, self.config)

    def _finish(
        self, rows: list[Row], open_pool: pool.Pool, linker: Linker, maker: RowMaker
    ) -> pa.RecordBatch:
        finished = open_pool.finish(linker.rank(open_pool.ask()), linker.device.tolerance)
        for row, edited in zip([row for row in rows if "error" not in row], finished, strict=True):
            if isinstance(edited, DocumentError):
                row["error"] = str(edited)
            else:
                row["xmi"] = edited.xmi
                row["mentions"] = list(maker.rows(row["path"], edited.records, row["texts"]))
        return pa.RecordBatch.from_pylist(rows, self.schema)


def _assigned_device() -> str:
    """Without a GPU of its own a task keeps to the CPU, or all would crowd onto the first."""
    context = TaskContext.get()
    gpu = context.resources().get("gpu") if context else None
    if not (gpu and gpu.addresses):
        return "cpu"
    address, visible = gpu.addresses[0], os.environ.get("CUDA_VISIBLE_DEVICES", "").split(",")
    return f"cuda:{visible.index(address) if address in visible else address}"
