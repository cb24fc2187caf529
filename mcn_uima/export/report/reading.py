"""Reads a run's documents in the order of its table. Worker processes parse those of a long run."""

import multiprocessing
import os
import signal
import threading
from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from itertools import islice
from pathlib import Path

from mcn_uima.compute.device import cores
from mcn_uima.errors import DocumentError, McnError
from mcn_uima.export.report.notes import DocumentText, Location, read_document
from mcn_uima.export.report.rows import MentionRow
from mcn_uima.pipeline.policy import Outcome

_DOCUMENTS_WITHOUT_WORKERS = 200
_DOCUMENTS_PER_TASK = 50
_MAX_WORKERS = 8
_FAULTY = str(Outcome.FAULTY)

DocumentRows = tuple[str, list[MentionRow]]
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
            readings.append(read_document(folder, name, locations))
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
