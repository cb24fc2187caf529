"""The work on files: reading a pool of documents, and writing it once its links are known."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from mcn_uima.errors import DocumentError
from mcn_uima.model.model import Model
from mcn_uima.model.ranking import Query, Ranking
from mcn_uima.pipeline.files import pack, read_file, unpack
from mcn_uima.pipeline.pool import Pool
from mcn_uima.pipeline.rules import Rules
from mcn_uima.pipeline.survey import Survey
from mcn_uima.runs.marks import Mark
from mcn_uima.runs.plan import Task
from mcn_uima.runs.state import State
from mcn_uima.tables.findings import Finding
from mcn_uima.uima.profile import Profile
from mcn_uima.uima.xmi_document import XmiDocument


@dataclass(frozen=True, kw_only=True)
class Job:
    model: Model
    rules: Rules
    profile: Profile
    state: State
    max_bytes: int
    force: bool
    with_text: bool


class Done(NamedTuple):
    task: Task
    findings: Sequence[Finding] = ()
    texts: dict[str, str] | None = None
    """The mentions' text by their ids, if that is asked for."""
    earlier: bool = False
    failure: str | None = None


class Step(NamedTuple):
    """What a desk is told."""

    rankings: Mapping[Query, Ranking]
    """For the pool that it has open."""
    tolerance: float
    tasks: Sequence[Task]
    """Its next pool."""


class Reply(NamedTuple):
    done: list[Done]
    survey: Survey
    queries: list[Query]
    """Of the next pool."""


class _Open(NamedTuple):
    task: Task
    read: Mark
    texts: dict[str, str] | None


class Desk:
    def __init__(self, job: Job) -> None:
        self._job = job
        self._open(())

    def step(self, step: Step) -> Reply:
        done, survey = self._close(step), self._survey
        return Reply(done, survey, self._open(step.tasks))

    def _open(self, tasks: Sequence[Task]) -> list[Query]:
        job = self._job
        self._pool, self._survey = Pool(job.model, job.rules, job.profile), Survey(job.profile)
        self._entries = list(map(self._read, tasks))
        return self._pool.ask()

    def _read(self, task: Task) -> _Open | Done:
        job = self._job
        findings = None if job.force else job.state.findings(task)
        if findings is not None and not job.with_text:
            return Done(task, findings, earlier=True)
        try:
            data, before = read_file(Path(task.source), job.max_bytes)
            xmi = unpack(task.source, data, job.max_bytes)
            if findings is not None:  # the state holds no text
                return Done(task, findings, XmiDocument(xmi, job.profile).texts(), earlier=True)
            document = self._pool.add(xmi)
        except DocumentError as error:
            return Done(task, failure=str(error))
        self._survey.add(document)
        return _Open(task, Mark.of_input(data, before), document.texts() if job.with_text else None)

    def _close(self, step: Step) -> list[Done]:
        state, finished = self._job.state, self._pool.finish(step.rankings, step.tolerance)
        done = []
        for entry in self._entries:
            task = entry.task
            if isinstance(entry, _Open):
                if isinstance(edited := next(finished), DocumentError):
                    entry = Done(task, failure=str(edited))
                else:
                    state.write(task, entry.read, pack(task.name, edited.xmi), edited.findings)
                    entry = Done(task, edited.findings, entry.texts)
            if entry.failure and state.remove(task):
                entry = Done(task, failure=f"{entry.failure} Its earlier output was removed.")
            done.append(entry)
        return done
