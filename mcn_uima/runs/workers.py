"""Worker processes, which spread a run over the cores.

Each annotates whole batches. Only the main process holds the encoder and the search, on a CPU or a
GPU, and the workers call it for those.

They are not started through `multiprocessing`, whose pools can hang when a worker is killed, and
keep running when their parent is killed.
"""

import _thread
import os
import pickle
import signal
import subprocess
import sys
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cached_property, partial
from itertools import chain, islice
from operator import attrgetter, methodcaller
from queue import SimpleQueue
from typing import Any, cast

from mcn_uima.device import Device, rare_garbage_collection
from mcn_uima.errors import McnError, describe_crash
from mcn_uima.linking.retrieval import Found, Retriever
from mcn_uima.model.embeddings import Embeddings
from mcn_uima.runs.document_worker import BatchResult, DocumentWorker, WorkerConfig
from mcn_uima.runs.plan import Task

_SECONDS_TO_EXIT = 2
_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)
_Call = Callable[[Retriever], object]
_Message = _Call | BatchResult | McnError
"""What a worker sends. A call gets its result as the reply, and a batch's result the next batch."""


def annotate_batches(
    batches: Iterator[list[Task]],
    config: WorkerConfig,
    load: Callable[[], Retriever],
    max_workers: int,
) -> Generator[BatchResult, None, None]:
    """Yield each batch's result in order. Where one worker is enough, it is this process.

    The workers get their batches in turns, so that the same command gives each the same ones.
    """
    first_batches = list(islice(batches, max_workers))
    if len(first_batches) < 2:
        yield from map(DocumentWorker(config, load()).annotate, chain(first_batches, batches))
        return
    inbox: SimpleQueue[tuple[_WorkerProcess, _Message]] = SimpleQueue()
    workers: list[_WorkerProcess] = []
    try:
        workers.extend(_WorkerProcess(inbox) for _ in first_batches)
        for worker, batch in zip(workers, first_batches, strict=True):
            worker.send((config, batch))
        retriever, turns = load(), deque(workers)
        while turns:
            first = turns.popleft()
            while not first.results:
                worker, message = inbox.get()
                if isinstance(message, BatchResult | McnError):
                    worker.results.append(message)
                else:
                    worker.send(message(retriever))
            if isinstance(result := first.results.popleft(), McnError):
                raise result
            if batch := next(batches, []):
                first.send(batch)
                turns.append(first)
            yield result
    finally:
        for worker in workers:
            worker.stop()
        for worker in workers:
            worker.wait()


class _WorkerProcess:
    """The main process's end of a worker, which gets and sends pickles through pipes."""

    def __init__(self, inbox: "SimpleQueue[tuple[_WorkerProcess, _Message]]") -> None:
        self.results: deque[BatchResult | McnError] = deque()
        """Those that wait for earlier batches to finish."""
        self._process: Any = subprocess.Popen(
            [sys.executable, "-P", "-c", f"from {__name__} import main; main()"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path), "OMP_NUM_THREADS": "1"},
            start_new_session=True,  # Ctrl-C is for the main process, which then ends the others
        )
        threading.Thread(target=self._forward, args=(inbox,), daemon=True).start()

    def send(self, message: object) -> None:
        with suppress(BrokenPipeError):  # `_forward` will report why the process died
            pickle.dump(message, self._process.stdin)
            self._process.stdin.flush()

    def _forward(self, inbox: "SimpleQueue[tuple[_WorkerProcess, _Message]]") -> None:
        """Put the worker's messages in the inbox, and then the news that it has ended."""
        with self._process.stdout as pipe, suppress(EOFError, pickle.UnpicklingError):
            while True:
                inbox.put((self, pickle.load(pipe)))
        status = self._process.wait()
        how = f"by signal {-status}" if status < 0 else f"with status {status}"
        died = f"A worker process died, ended {how}. If memory ran out, lower --workers."
        inbox.put((self, McnError(died)))

    def stop(self) -> None:
        with suppress(BrokenPipeError):
            self._process.stdin.close()

    def wait(self) -> None:
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(_SECONDS_TO_EXIT)
        self._process.kill()
        self._process.wait()


class _MainProcess:
    """A worker's end of the main process. It is the worker's `Retriever`."""

    def __init__(self) -> None:
        self._messages: SimpleQueue[Any] = SimpleQueue()
        threading.Thread(target=self._listen, daemon=True).start()

    @cached_property
    def device(self) -> Device:
        return cast(Device, self.ask(attrgetter("device")))

    def search(self, texts: Sequence[str], count: int) -> Iterable[Found]:
        return self.ask(partial(_search, texts=texts, count=count)) if texts else ()

    def embed(self, texts: Sequence[str]) -> Embeddings:
        return cast(Embeddings, self.ask(methodcaller("embed", texts)))

    def ask(self, message: _Message) -> Any:
        pickle.dump(message, sys.stdout.buffer)
        sys.stdout.buffer.flush()
        return self.receive()

    def receive(self) -> Any:
        if isinstance(message := self._messages.get(), BaseException):
            raise message
        return message

    def _listen(self) -> None:
        """Queue the messages. If the main process ends, its pipe closes, and the work stops."""
        try:
            while True:
                self._messages.put(pickle.load(sys.stdin.buffer))
        except McnError as error:  # the model does not open
            self._messages.put(error)
        except (EOFError, pickle.UnpicklingError):
            _thread.interrupt_main()
        finally:
            self._messages.put(KeyboardInterrupt())


def _search(retriever: Retriever, texts: Sequence[str], count: int) -> list[Found]:
    return list(retriever.search(texts, count))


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
    main_process = _MainProcess()
    try:
        config, batch = main_process.receive()
        worker = DocumentWorker(config, main_process)
        while True:
            batch = main_process.ask(worker.annotate(batch))
    except McnError as error:
        main_process.ask(error)
    except Exception as error:  # its own message could quote a note
        main_process.ask(McnError(f"A worker process failed: {describe_crash(error)}"))


def main() -> None:
    """Be a worker process, until the main process ends."""
    with suppress(KeyboardInterrupt, BrokenPipeError), rare_garbage_collection():
        _serve()
    os._exit(1)
