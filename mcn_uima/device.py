"""The device that a model runs on: a GPU and its memory, or a CPU with its threads and memory.

torch takes seconds to import, so it is imported only where it is used.
"""

import ctypes
import gc
import logging
import os
import re
import warnings
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field
from importlib.util import find_spec
from typing import TYPE_CHECKING, TypeVar

from mcn_uima.errors import GpuMemoryError, McnError

if TYPE_CHECKING:
    import torch


log = logging.getLogger(__name__)

Result = TypeVar("Result")
_FREE_SOME = "Free some, or use --device cpu."
Item = TypeVar("Item")
_OBJECTS_PER_COLLECTION = 200_000


@dataclass(frozen=True)
class Device:
    """A CPU or a GPU, and whether it computes in half precision."""

    name: str
    half: bool = False
    passed_over: str | None = field(default=None, compare=False)
    """Why a GPU is not used, although its driver is installed."""

    @property
    def torch_device(self) -> "torch.device":
        import torch

        return torch.device(self.name)

    @property
    def dtype(self) -> "torch.dtype":
        import torch

        return torch.float16 if self.half else torch.float32

    @property
    def tolerance(self) -> float:
        """How far rounding may move a probability when the batch changes."""
        return 0.02 if self.half else 1e-4


def choose_device(name: str) -> Device:
    """The device that `--device` means. A GPU is tried before it is chosen."""
    if name == "cpu" or (name == "auto" and not _has_gpu_driver()):
        return Device("cpu")
    match = re.fullmatch(r"auto|cuda(?::([0-9]+))?", name)
    if not match:
        raise McnError(f"The device is auto, cpu, cuda or cuda:N, not {name!r}.")
    import torch

    index = int(match[1] or 0)
    gpu = Device(f"cuda:{index}", half=True)
    # torch warns over many lines of an old card or driver. The first is the cause.
    with warnings.catch_warnings(record=True, action="always") as caught:
        present = torch.cuda.device_count() if torch.cuda.is_available() else 0
        if index < present and not (fault := _fault_of(gpu)):
            return gpu
    if index < present:
        cause = f"The GPU {gpu.name} does not work with torch {torch.__version__}: {fault}."
        remedy = "Install a build of torch for this GPU, or use --device cpu."
    else:
        cause = f"There is no device {gpu.name}: torch {torch.__version__} sees {present} GPUs."
        if caught:
            cause += f" {_first_line(caught[0].message)}."
        elif not (torch.version.cuda or torch.version.hip):
            cause += " That build is for CPUs only."
        remedy = "Use --device cpu."
    if name != "auto":
        raise McnError(f"{cause} {remedy}")
    log.warning("%s Using the CPU.", cause)
    return Device("cpu", passed_over=cause)


def _first_line(error: object) -> str:
    return str(error).strip().partition("\n")[0].rstrip(".")


def _fault_of(gpu: Device) -> str | None:
    """Try one small product. torch calls a GPU available even if it has no code for that card."""
    import torch

    try:
        ones = torch.ones(8, 8, dtype=gpu.dtype, device=gpu.torch_device)
        return None if (ones @ ones).sum().item() == 8**3 else "a small product came out wrong"
    except Exception as error:  # its type depends on the cause and on torch's version
        return _first_line(error) or type(error).__name__


def _has_gpu_driver() -> bool:
    try:
        ctypes.CDLL("nvcuda.dll" if os.name == "nt" else "libcuda.so.1")
    except OSError:
        return os.path.exists("/dev/kfd")  # AMD's, whose GPUs torch also calls cuda
    return True


def has_onnx_runtime() -> bool:
    """Whether it is installed. A GPU host may run the tests and the benchmark with torch alone."""
    return all(map(find_spec, ("onnx", "onnxruntime")))


def cores() -> int:
    available = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return available or 1


def threads() -> int:
    """How many threads to compute with. Spark and many job scripts set the variable."""
    asked = os.environ.get("OMP_NUM_THREADS", "")
    return int(asked) if asked.isdecimal() and int(asked) else cores()


@contextmanager
def must_fit(what: str, size: int, remedy: str = _FREE_SOME) -> Iterator[None]:
    """Explain a full GPU, for work that needs at least `size` bytes of its memory."""
    import torch

    try:
        yield
    except torch.OutOfMemoryError:
        need = f"{what} needs at least {size / 2**20:,.0f} MiB"
        raise GpuMemoryError(f"The GPU's memory is full: {need}. {remedy}") from None


class AdaptiveBatchSize:
    """A batch size that is halved until the work fits in memory, and then stays there."""

    def __init__(self, size: int) -> None:
        self.size = size

    def run(self, work: Callable[[int], Result]) -> Result:
        """Call `work` with the batch size, and again with half of it while memory runs out."""
        import torch

        before = self.size
        while self.size:
            try:
                return work(self.size)
            except torch.OutOfMemoryError:
                self.size //= 2
            # Out here, the failed attempt's tensors are no longer held by its traceback.
            torch.cuda.empty_cache()
            log.info("The GPU's memory ran out, so batches are now half the size.")
        self.size = before  # the shortage may pass
        raise GpuMemoryError(f"The GPU's memory is full, even for one text. {_FREE_SOME}")


def prefetched(step: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    """Map a step over items, running it on the next while the caller uses this one's result."""
    pool = ThreadPoolExecutor(1)
    previous: Future[Result] | None = None
    try:
        for item in items:
            current = pool.submit(step, item)
            if previous:
                yield previous.result()
            previous = current
        if previous:
            yield previous.result()
    finally:
        pool.shutdown(cancel_futures=True)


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
