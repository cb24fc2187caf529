"""Desks in processes of their own. The model's arithmetic stays with the main process.

Run as a module, this is such a process. It is not started through `multiprocessing`, whose pools
can hang when a worker is killed, and outlive a parent that is.
"""

import _thread
import os
import pickle
import queue
import signal
import subprocess
import sys
import threading
from contextlib import suppress
from typing import Any

from mcn_uima.errors import McnError
from mcn_uima.runs.document_worker import (
    DocumentWorker,
    WorkerConfig,
    WorkerRequest,
    WorkerResponse,
)

_SECONDS_TO_END = 2


class InProcessWorker:
    """A desk in this process, used like a worker's."""

    def __init__(self, job: WorkerConfig) -> None:
        self._desk = DocumentWorker(job)

    def send(self, step: WorkerRequest) -> None:
        self._step = step

    def receive(self) -> WorkerResponse:
        return self._desk.step(self._step)

    def stop(self) -> None:
        pass

    wait = stop


class WorkerProcess:
    def __init__(self, job: WorkerConfig) -> None:
        self._process: Any = subprocess.Popen(
            [sys.executable, "-P", "-m", __name__],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path), "OMP_NUM_THREADS": "1"},
            start_new_session=True,  # Ctrl-C is for the main process, which then ends the others
        )
        self.send(job)

    def send(self, message: WorkerConfig | WorkerRequest) -> None:
        with suppress(BrokenPipeError):  # `receive` says why
            pickle.dump(message, self._process.stdin)
            self._process.stdin.flush()

    def receive(self) -> WorkerResponse:
        try:
            reply: WorkerResponse | McnError = pickle.load(self._process.stdout)
        except (EOFError, pickle.UnpicklingError):
            status = self._process.wait()
            how = f"by signal {-status}" if status < 0 else f"with status {status}"
            raise McnError(
                f"A worker process died, ended {how}. If memory ran out, lower --workers."
            ) from None
        if isinstance(reply, McnError):
            raise reply
        return reply

    def stop(self) -> None:
        with suppress(BrokenPipeError):
            self._process.stdin.close()
        self._process.stdout.close()

    def wait(self) -> None:
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(_SECONDS_TO_END)
        self._process.kill()
        self._process.wait()


def _listen(messages: "queue.SimpleQueue[Any]") -> None:
    """The pipe closes when the main process ends, however it ends. Then the work stops at once."""
    try:
        while True:
            messages.put(pickle.load(sys.stdin.buffer))
    except McnError as error:
        messages.put(error)
    except (EOFError, pickle.UnpicklingError):
        _thread.interrupt_main()
    finally:
        messages.put(None)


def _serve() -> None:
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.default_int_handler)  # so that no draft is left
    messages: queue.SimpleQueue[Any] = queue.SimpleQueue()
    threading.Thread(target=_listen, args=(messages,), daemon=True).start()
    try:
        if isinstance(job := messages.get(), McnError):
            raise job
        desk = DocumentWorker(job)
        while step := messages.get():
            _reply(desk.step(step))
    except McnError as error:
        _reply(error)


def _reply(reply: WorkerResponse | McnError) -> None:
    pickle.dump(reply, sys.stdout.buffer)
    sys.stdout.buffer.flush()


if __name__ == "__main__":
    with suppress(KeyboardInterrupt, BrokenPipeError):
        _serve()
    os._exit(1)
