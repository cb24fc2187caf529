"""A run over many files, a pool of documents at a time."""

import logging
import os
from collections import deque
from collections.abc import Callable, Generator, Iterable
from itertools import islice

from mcn_uima.files.documents import is_gzipped
from mcn_uima.linking.linker import Linker
from mcn_uima.pipeline.batch import in_batches
from mcn_uima.runs.document_worker import DocumentResult, WorkerConfig, WorkerRequest
from mcn_uima.runs.plan import Task
from mcn_uima.runs.workers import InProcessWorker, WorkerProcess
from mcn_uima.text import left_alone
from mcn_uima.uima.input_stats import InputStats

log = logging.getLogger(__name__)

_GZIP_RATIO = 10
"""About what cTAKES's XMI has."""


def annotate_corpus(
    tasks: Iterable[Task], job: WorkerConfig, load: Callable[[], Linker], workers: int
) -> Generator[DocumentResult, None, None]:
    """Yields each document when it is done, in order. A bad one is logged, and the run goes on.

    Pools are linked in order too, so the number of workers changes no byte.
    """
    pools, survey = in_batches(tasks, _xml_size), InputStats(job.config)
    first = list(islice(pools, workers))
    desks: list[InProcessWorker | WorkerProcess] = []
    try:
        desks.extend(WorkerProcess(job) if len(first) > 1 else InProcessWorker(job) for _ in first)
        for desk, own in zip(desks, first, strict=True):
            desk.send(WorkerRequest({}, 0, own))
        linker = load()  # while the workers read
        turns = deque((desk, True) for desk in desks)
        while turns:
            desk, has_pool = turns.popleft()
            reply = desk.receive()
            survey.merge(reply.survey)
            yield from map(_logged, reply.done)
            if has_pool:
                following = next(pools, [])
                desk.send(
                    WorkerRequest(
                        linker.rank(reply.queries, job.config.candidates),
                        linker.device.tolerance,
                        following,
                    )
                )
                turns.append((desk, bool(following)))
    finally:
        for desk in desks:
            desk.stop()
        for desk in desks:
            desk.wait()
    for warning in survey.warnings():
        log.warning("%s", warning)


def _xml_size(task: Task) -> int:
    """An estimate, in bytes."""
    try:
        return os.stat(task.source).st_size * (_GZIP_RATIO if is_gzipped(task.source) else 1)
    except OSError:
        return 0  # it is reported when the file is read


def _logged(done: DocumentResult) -> DocumentResult:
    if done.failure:
        log.error("%s: %s", done.task.source, done.failure)
    elif not done.earlier and (faults := [one.fault for one in done.records if one.fault]):
        log.warning("%s: %s", done.task.source, left_alone(faults))
    return done
