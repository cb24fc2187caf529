"""The workers of a run, which read and write documents while the main process ranks their queries.

A worker is in this process, or in a process of its own. That is not started through
`multiprocessing`, whose pools can hang when a worker is killed, and keep running when their parent
is killed.
"""

import _thread
import os
import pickle
import queue
import signal
import subprocess
import sys
import threading
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from mcn_uima.device import rare_garbage_collection
from mcn_uima.errors import DocumentError, McnError
from mcn_uima.files.documents import decode_note, is_note, pack, read_file, unpack
from mcn_uima.files.other_formats import other_format
from mcn_uima.linking.model import Model
from mcn_uima.linking.query import Query
from mcn_uima.linking.ranker import Ranking
from mcn_uima.messages import printable
from mcn_uima.pipeline.batch import AnnotatedDocument, DocumentBatch, open_file
from mcn_uima.pipeline.mention_record import MentionRecord
from mcn_uima.pipeline.policy import Outcome
from mcn_uima.runs.plan import NEEDS_FIND, Task
from mcn_uima.runs.state import FileFingerprint, ResumeState
from mcn_uima.settings import RunSettings
from mcn_uima.uima.file_document import FileDocument, InputStats
from mcn_uima.uima.new_mentions import Note

_SECONDS_TO_EXIT = 2
_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)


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


class WorkerRequest(NamedTuple):
    """A message to a worker: write the open batch with these rankings, and read the next."""

    rankings: Mapping[Query, Ranking]
    tolerance: float
    """How far a stored score may be from the new one without being rewritten."""
    next_tasks: Sequence[Task]


class WorkerResponse(NamedTuple):
    """The results of the batch that a worker wrote, and the queries of the batch that it read."""

    results: list[DocumentResult]
    stats: InputStats
    next_queries: list[Query]


class _OpenFile(NamedTuple):
    """What is needed to write a file whose document is in the open batch."""

    task: Task
    fingerprint: FileFingerprint


class DocumentWorker:
    """Reads and writes documents. It keeps one batch open while the main process ranks for it."""

    def __init__(self, config: WorkerConfig) -> None:
        self._config = config
        self._read_batch(())

    def handle(self, request: WorkerRequest) -> WorkerResponse:
        results, stats = self._write_batch(request), self._stats
        return WorkerResponse(results, stats, self._read_batch(request.next_tasks))

    def _read_batch(self, tasks: Sequence[Task]) -> list[Query]:
        config = self._config
        self._batch = DocumentBatch(config.model, config.settings)
        self._stats = InputStats(config.settings)
        self._documents = list(map(self._read, tasks))
        return self._batch.queries()

    def _read(self, task: Task) -> _OpenFile | DocumentResult:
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
            document = self._batch.add_file(source, task.name)
        except DocumentError as error:
            path = Path(task.source)
            hint = f" {NEEDS_FIND}" if is_note(path) and not task.is_note else ""
            return DocumentResult(task, failure=other_format(path) or f"{error}{hint}")
        if not task.is_note:
            self._stats.add(document)
        return _OpenFile(task, fingerprint)

    def _source(self, task: Task, data: bytes) -> bytes | Note:
        data = unpack(task.source, data, self._config.max_bytes)
        if not task.is_note:
            return data
        return Note(decode_note(data, self._config.encoding), printable(task.name))

    def _write_batch(self, request: WorkerRequest) -> list[DocumentResult]:
        annotated, results = self._batch.finish(request.rankings, request.tolerance), []
        for document in self._documents:
            result = (
                self._write(document, next(annotated))
                if isinstance(document, _OpenFile)
                else document
            )
            if result.failure and self._config.state.remove(result.task):
                result = result._replace(
                    failure=f"{result.failure} Its earlier output was removed."
                )
            results.append(result)
        return results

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


class InProcessWorker:
    """A `DocumentWorker` in this process, with the interface of `WorkerProcess`."""

    def __init__(self, config: WorkerConfig) -> None:
        self._worker = DocumentWorker(config)

    def send(self, request: WorkerRequest) -> None:
        self._request = request

    def receive(self) -> WorkerResponse:
        return self._worker.handle(self._request)

    def stop(self) -> None:
        pass

    wait = stop


class WorkerProcess:
    """A `DocumentWorker` in a child process, which gets and sends pickles through pipes."""

    def __init__(self, config: WorkerConfig) -> None:
        self._process: Any = subprocess.Popen(
            [sys.executable, "-P", "-c", f"from {__name__} import main; main()"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path), "OMP_NUM_THREADS": "1"},
            start_new_session=True,  # Ctrl-C is for the main process, which then ends the others
        )
        self.send(config)

    def send(self, message: WorkerConfig | WorkerRequest) -> None:
        with suppress(BrokenPipeError):  # `receive` will report why the process died
            pickle.dump(message, self._process.stdin)
            self._process.stdin.flush()

    def receive(self) -> WorkerResponse:
        try:
            response: WorkerResponse | McnError = pickle.load(self._process.stdout)
        except (EOFError, pickle.UnpicklingError):
            status = self._process.wait()
            how = f"by signal {-status}" if status < 0 else f"with status {status}"
            raise McnError(
                f"A worker process died, ended {how}. If memory ran out, lower --workers."
            ) from None
        if isinstance(response, McnError):
            raise response
        return response

    def stop(self) -> None:
        with suppress(BrokenPipeError):
            self._process.stdin.close()
        self._process.stdout.close()

    def wait(self) -> None:
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(_SECONDS_TO_EXIT)
        self._process.kill()
        self._process.wait()


def _listen(messages: "queue.SimpleQueue[Any]") -> None:
    """Queue the main process's messages. If it ends, its pipe closes, and the work is stopped."""
    try:
        while True:
            messages.put(pickle.load(sys.stdin.buffer))
    except McnError as error:
        messages.put(error)
    except (EOFError, pickle.UnpicklingError):
        _thread.interrupt_main()
    finally:
        messages.put(None)


def _interrupt_once(*_: object) -> None:
    """Unwind, which removes the drafts. A second interrupt would cut that short."""
    for signal_number in _STOP_SIGNALS:
        signal.signal(signal_number, lambda *_: None)
    raise KeyboardInterrupt


def _ignore_interrupts(unraisable: "sys.UnraisableHookArgs") -> None:
    """Hide the traceback of an interrupt inside a finalizer.

    The closed pipe still ends the work.
    """
    if unraisable.exc_type is not KeyboardInterrupt:
        sys.__unraisablehook__(unraisable)


def _serve() -> None:
    sys.unraisablehook = _ignore_interrupts
    for signal_number in _STOP_SIGNALS:
        signal.signal(signal_number, _interrupt_once)
    messages: queue.SimpleQueue[Any] = queue.SimpleQueue()
    threading.Thread(target=_listen, args=(messages,), daemon=True).start()
    try:
        if isinstance(config := messages.get(), McnError):
            raise config
        worker = DocumentWorker(config)
        while request := messages.get():
            _respond(worker.handle(request))
    except McnError as error:
        _respond(error)


def _respond(response: WorkerResponse | McnError) -> None:
    pickle.dump(response, sys.stdout.buffer)
    sys.stdout.buffer.flush()


def main() -> None:
    """Be a worker process, until the main process ends."""
    with suppress(KeyboardInterrupt, BrokenPipeError), rare_garbage_collection():
        _serve()
    os._exit(1)
