"""The work on files: reading a pool of documents, and writing it once its links are known."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from mcn_uima.errors import DocumentError
from mcn_uima.files.documents import pack, read_file, unpack
from mcn_uima.linking.mention_features import Query
from mcn_uima.linking.model import Model
from mcn_uima.linking.reranker import Ranking
from mcn_uima.pipeline.batch import DocumentBatch
from mcn_uima.pipeline.mention_record import MentionRecord
from mcn_uima.pipeline.policy import UpdatePolicy
from mcn_uima.runs.fingerprint import FileFingerprint
from mcn_uima.runs.plan import Task
from mcn_uima.runs.state import ResumeState
from mcn_uima.uima.config import AnnotationConfig
from mcn_uima.uima.input_stats import InputStats
from mcn_uima.uima.xmi_document import XmiDocument


@dataclass(frozen=True, kw_only=True)
class WorkerConfig:
    model: Model
    policy: UpdatePolicy
    config: AnnotationConfig
    state: ResumeState
    max_bytes: int
    force: bool
    with_text: bool


class DocumentResult(NamedTuple):
    task: Task
    records: Sequence[MentionRecord] = ()
    texts: dict[str, str] | None = None
    """The mentions' text by their ids, if that is asked for."""
    earlier: bool = False
    failure: str | None = None


class WorkerRequest(NamedTuple):
    """What a desk is told."""

    rankings: Mapping[Query, Ranking]
    """For the pool that it has open."""
    tolerance: float
    tasks: Sequence[Task]
    """Its next pool."""


class WorkerResponse(NamedTuple):
    done: list[DocumentResult]
    survey: InputStats
    queries: list[Query]
    """Of the next pool."""


class _Open(NamedTuple):
    task: Task
    read: FileFingerprint
    texts: dict[str, str] | None


class DocumentWorker:
    def __init__(self, job: WorkerConfig) -> None:
        self._job = job
        self._open(())

    def step(self, step: WorkerRequest) -> WorkerResponse:
        done, survey = self._close(step), self._survey
        return WorkerResponse(done, survey, self._open(step.tasks))

    def _open(self, tasks: Sequence[Task]) -> list[Query]:
        job = self._job
        self._batch, self._survey = (
            DocumentBatch(job.model, job.policy, job.config),
            InputStats(job.config),
        )
        self._entries = list(map(self._read, tasks))
        return self._batch.queries()

    def _read(self, task: Task) -> _Open | DocumentResult:
        job = self._job
        records = None if job.force else job.state.records(task)
        if records is not None and not job.with_text:
            return DocumentResult(task, records, earlier=True)
        try:
            data, before = read_file(Path(task.source), job.max_bytes)
            xmi = unpack(task.source, data, job.max_bytes)
            if records is not None:  # the state holds no text
                return DocumentResult(
                    task, records, XmiDocument(xmi, job.config).texts(), earlier=True
                )
            document = self._batch.add_xmi(xmi)
        except DocumentError as error:
            return DocumentResult(task, failure=str(error))
        self._survey.add(document)
        return _Open(
            task,
            FileFingerprint.of_input(data, before),
            document.texts() if job.with_text else None,
        )

    def _close(self, step: WorkerRequest) -> list[DocumentResult]:
        state, finished = self._job.state, self._batch.finish(step.rankings, step.tolerance)
        done = []
        for entry in self._entries:
            task = entry.task
            if isinstance(entry, _Open):
                if isinstance(edited := next(finished), DocumentError):
                    entry = DocumentResult(task, failure=str(edited))
                else:
                    state.write(task, entry.read, pack(task.name, edited.xmi), edited.records)
                    entry = DocumentResult(task, edited.records, entry.texts)
            if entry.failure and state.remove(task):
                entry = DocumentResult(
                    task, failure=f"{entry.failure} Its earlier output was removed."
                )
            done.append(entry)
        return done
