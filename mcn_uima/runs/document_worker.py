"""A run's work on a batch of documents: it reads them, ranks their queries, and writes them."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from mcn_uima.errors import DocumentError
from mcn_uima.files.documents import decode_note, is_note, pack, read_file, unpack
from mcn_uima.files.other_formats import other_format
from mcn_uima.linking.linker import Linker
from mcn_uima.linking.model import Model
from mcn_uima.linking.retrieval import Retriever
from mcn_uima.messages import printable
from mcn_uima.pipeline.batch import AnnotatedDocument, DocumentBatch, open_file
from mcn_uima.pipeline.mention_record import MentionRecord
from mcn_uima.pipeline.policy import Outcome
from mcn_uima.runs.plan import NEEDS_FIND, Task
from mcn_uima.runs.state import FileFingerprint, ResumeState
from mcn_uima.settings import RunSettings
from mcn_uima.uima.file_document import FileDocument, InputStats
from mcn_uima.uima.new_mentions import Note


@dataclass(frozen=True, kw_only=True)
class WorkerConfig:
    """What every worker of a run needs. It is sent to each worker process once."""

    model: Model
    settings: RunSettings
    state: ResumeState
    max_bytes: int
    force: bool
    with_text: bool
    encoding: str
    """That of plain notes."""


class DocumentResult(NamedTuple):
    """What became of one document in a run."""

    task: Task
    records: Sequence[MentionRecord] = ()
    texts: dict[str, str] | None = None
    """The text of each mention by its id. Set only with `--with-text`."""
    done_earlier: bool = False
    failure: str | None = None


class BatchResult(NamedTuple):
    """What became of the documents of one batch."""

    documents: list[DocumentResult]
    stats: InputStats


class _OpenFile(NamedTuple):
    """What is needed to write a file whose document is in the open batch."""

    task: Task
    fingerprint: FileFingerprint


class DocumentWorker:
    """Annotates batches of files, one after another."""

    def __init__(self, config: WorkerConfig, retriever: Retriever) -> None:
        self._config, self._linker = config, Linker(config.model, retriever)

    def annotate(self, tasks: Sequence[Task]) -> BatchResult:
        settings = self._config.settings
        batch, stats = DocumentBatch(self._config.model, settings), InputStats(settings)
        opened = [self._read(task, batch, stats) for task in tasks]
        annotated, results = batch.finish(self._linker), []
        for each in opened:
            result = self._write(each, next(annotated)) if isinstance(each, _OpenFile) else each
            if result.failure and self._config.state.remove(result.task):
                result = result._replace(
                    failure=f"{result.failure} Its earlier output was removed."
                )
            results.append(result)
        return BatchResult(results, stats)

    def _read(
        self, task: Task, batch: DocumentBatch, stats: InputStats
    ) -> _OpenFile | DocumentResult:
        """Add a document to the batch, or return its result if it is already done or fails."""
        config = self._config
        records = None if config.force else config.state.finished_records(task)
        if records is not None and not config.with_text:
            return DocumentResult(task, records, done_earlier=True)
        try:
            data, status = read_file(Path(task.source), config.max_bytes)
            source = self._source(task, data)
            if records is not None:  # resume state holds no text, so the input is read for it
                texts = _texts_of(records, open_file(source, config.settings))
                return DocumentResult(task, records, texts, done_earlier=True)
            fingerprint = FileFingerprint.of_input(data, status)
            document = batch.add_file(source, task.name)
        except DocumentError as error:
            path = Path(task.source)
            hint = f" {NEEDS_FIND}" if is_note(path) and not task.is_note else ""
            return DocumentResult(task, failure=other_format(path) or f"{error}{hint}")
        if not task.is_note:
            stats.add(document)
        return _OpenFile(task, fingerprint)

    def _source(self, task: Task, data: bytes) -> bytes | Note:
        data = unpack(task.source, data, self._config.max_bytes)
        if not task.is_note:
            return data
        return Note(decode_note(data, self._config.encoding), printable(task.name))

    def _write(
        self, document: _OpenFile, annotated: AnnotatedDocument | DocumentError
    ) -> DocumentResult:
        task = document.task
        if isinstance(annotated, DocumentError):
            return DocumentResult(task, failure=str(annotated))
        data, records = pack(task.name, annotated.xmi), annotated.records
        self._config.state.write(task, document.fingerprint, data, records)
        return DocumentResult(task, records, annotated.texts if self._config.with_text else None)


def _texts_of(records: Sequence[MentionRecord], document: FileDocument) -> dict[str, str]:
    """The text of each mention by its id. The input lacks those that were found."""
    sofas = document.sofas()
    return {each.id: each.mention.text for each in document.mentions} | {
        each.mention_id: sofas[each.view or ""].mention(each.begin or 0, each.end or 0, None).text
        for each in records
        if each.found and each.outcome != Outcome.FAULTY
    }
