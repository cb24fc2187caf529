"""Two ways to run a `DocumentWorker`: in this process, or in a process of its own.

Run as a module, this file is the worker process. It is not started through `multiprocessing`, whose
pools can hang when a worker is killed, and keep running when their parent is killed.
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
    rare_garbage_collection,
)

_SECONDS_TO_EXIT = 2
_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)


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
            [sys.executable, "-P", "-m", __name__],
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
    """An interrupt inside a finalizer needs no traceback. The closed pipe still ends the work."""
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


if __name__ == "__main__":
    with suppress(KeyboardInterrupt, BrokenPipeError), rare_garbage_collection():
        _serve()
    os._exit(1)
