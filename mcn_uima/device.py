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
from dataclasses import dataclass
from importlib.util import find_spec
from typing import TYPE_CHECKING, TypeVar

from mcn_uima.errors import GpuMemoryError, McnError

if TYPE_CHECKING:
    import torch


log = logging.getLogger(__name__)

Result = TypeVar("Result")
_FULL = "The GPU's memory is full. Free some, or use --device cpu."
Item = TypeVar("Item")
_OBJECTS_PER_COLLECTION = 200_000


@dataclass(frozen=True)
class Device:
    """A CPU or a GPU, and whether it computes in half precision."""

    name: str
    half: bool = False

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

    # torch warns over many lines of an old card or driver, and the error that follows says enough.
    with warnings.catch_warnings(action="ignore"):
        if name == "auto" and not torch.cuda.is_available():
            return Device("cpu")
        index, present = int(match[1] or 0), torch.cuda.device_count()
        if index >= present:
            raise McnError(
                f"There is no device {name}: torch sees {present} GPUs. Use --device cpu."
            )
        gpu = Device(f"cuda:{index}", half=True)
        if not (fault := _fault_of(gpu)):
            return gpu
    cause = f"The GPU {gpu.name} does not work with torch {torch.__version__}: {fault}."
    if name != "auto":
        raise McnError(f"{cause} Install a build of torch for this GPU, or use --device cpu.")
    log.warning("%s Using the CPU.", cause)
    return Device("cpu")


def _fault_of(gpu: Device) -> str | None:
    """Try one small product. torch calls a GPU available even if it has no code for that card."""
    import torch

    try:
        ones = torch.ones(8, 8, dtype=gpu.dtype, device=gpu.torch_device)
        return None if (ones @ ones).sum().item() == 8**3 else "a small product came out wrong"
    except Exception as error:  # its type depends on the cause and on torch's version
        return str(error).strip().partition("\n")[0].rstrip(".") or type(error).__name__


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
def must_fit() -> Iterator[None]:
    """Explain a full GPU, for work that cannot be made smaller, such as loading a matrix."""
    import torch

    try:
        yield
    except torch.OutOfMemoryError:
        raise GpuMemoryError(_FULL) from None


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
        raise GpuMemoryError(_FULL)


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
