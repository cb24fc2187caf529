"""The file work of a run: reads a batch of documents, and writes it once its queries are ranked."""

import gc
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from mcn_uima.errors import DocumentError
from mcn_uima.files.documents import pack, read_file, unpack
from mcn_uima.files.other_formats import other_format
from mcn_uima.linking.model import Model
from mcn_uima.linking.query import Query
from mcn_uima.linking.ranker import Ranking
from mcn_uima.pipeline.batch import AnnotatedDocument, DocumentBatch
from mcn_uima.pipeline.mention_record import MentionRecord
from mcn_uima.pipeline.policy import UpdatePolicy
from mcn_uima.runs.override_use import OverrideNumbers
from mcn_uima.runs.plan import Task
from mcn_uima.runs.state import FileFingerprint, ResumeState
from mcn_uima.uima.config import AnnotationConfig
from mcn_uima.uima.input_stats import InputStats
from mcn_uima.uima.json_document import mention_texts, parse_document

_OBJECTS_PER_COLLECTION = 200_000


@dataclass(frozen=True, kw_only=True)
class WorkerConfig:
    """What every worker of a run needs. It is sent to each worker process once."""

    model: Model
    policy: UpdatePolicy
    annotation: AnnotationConfig
    state: ResumeState
    max_bytes: int
    force: bool
    with_text: bool


class DocumentResult(NamedTuple):
    """What became of one document in a run."""

    task: Task
    records: Sequence[MentionRecord] = ()
    texts: dict[str, str] | None = None
    """The text of each mention by its id. Set only with `--with-text`."""
    done_earlier: bool = False
    failure: str | None = None


class WorkerRequest(NamedTuple):
    """Tells a worker to write its open batch with these rankings, and then read the next batch."""

    rankings: Mapping[Query, Ranking]
    tolerance: float
    """How far a stored score may be from the new one without being rewritten."""
    next_tasks: Sequence[Task]


class WorkerResponse(NamedTuple):
    """The results of the batch that a worker wrote, and the queries of the batch that it read."""

    results: list[DocumentResult]
    stats: InputStats
    next_queries: list[Query]


class _OpenDocument(NamedTuple):
    task: Task
    fingerprint: FileFingerprint
    texts: dict[str, str] | None


class DocumentWorker:
    """Reads and writes documents. It keeps one batch open while the main process ranks for it."""

    def __init__(self, config: WorkerConfig) -> None:
        self._config = config
        self._overrides = OverrideNumbers(config.model.site.overrides)
        self._read_batch(())

    def handle(self, request: WorkerRequest) -> WorkerResponse:
        results, stats = self._write_batch(request), self._stats
        return WorkerResponse(results, stats, self._read_batch(request.next_tasks))

    def _read_batch(self, tasks: Sequence[Task]) -> list[Query]:
        config = self._config
        self._batch = DocumentBatch(config.model, config.policy, config.annotation)
        self._stats = InputStats(config.annotation)
        self._documents = list(map(self._read, tasks))
        return self._batch.queries()

    def _read(self, task: Task) -> _OpenDocument | DocumentResult:
        """Add a document to the batch, or return its result if it is already done or fails."""
        config = self._config
        records = None if config.force else config.state.finished_records(task)
        if records is not None and not config.with_text:
            return DocumentResult(task, records, done_earlier=True)
        try:
            data, status = read_file(Path(task.source), config.max_bytes)
            xmi = unpack(task.source, data, config.max_bytes)
            if records is not None:  # resume state holds no text, so the input is read for it
                texts = mention_texts(parse_document(xmi, config.annotation))
                return DocumentResult(task, records, texts, done_earlier=True)
            fingerprint = FileFingerprint.of_input(data, status)
            document = self._batch.add_xmi(xmi)
        except DocumentError as error:
            return DocumentResult(task, failure=other_format(Path(task.source)) or str(error))
        self._stats.add(document)
        return _OpenDocument(
            task, fingerprint, mention_texts(document) if config.with_text else None
        )

    def _write_batch(self, request: WorkerRequest) -> list[DocumentResult]:
        annotated, results = self._batch.finish(request.rankings, request.tolerance), []
        for document in self._documents:
            result = (
                self._write(document, next(annotated))
                if isinstance(document, _OpenDocument)
                else document
            )
            if result.failure and self._config.state.remove(result.task):
                result = result._replace(
                    failure=f"{result.failure} Its earlier output was removed."
                )
            results.append(result)
        return results

    def _write(
        self, document: _OpenDocument, annotated: AnnotatedDocument | DocumentError
    ) -> DocumentResult:
        task = document.task
        if isinstance(annotated, DocumentError):
            return DocumentResult(task, failure=str(annotated))
        data, records = pack(task.name, annotated.xmi), self._overrides.records_of(annotated)
        self._config.state.write(task, document.fingerprint, data, records)
        return DocumentResult(task, records, document.texts)


@contextmanager
def rare_garbage_collection() -> Iterator[None]:
    """Raise Python's collection threshold above the number of objects in a batch.

    A batch has no reference cycles, so the collector would scan it again and again for nothing.
    """
    thresholds = gc.get_threshold()
    gc.set_threshold(_OBJECTS_PER_COLLECTION, *thresholds[1:])
    try:
        yield
    finally:
        gc.set_threshold(*thresholds)
