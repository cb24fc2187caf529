"""The device that a model runs on, and its cores. Choosing a CPU does not import torch."""

import ctypes
import os
import re
from dataclasses import dataclass
from typing import TYPE_CHECKING

from mcn_uima.errors import McnError

if TYPE_CHECKING:
    import torch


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
    if name == "cpu" or (name == "auto" and not _has_gpu_driver()):
        return Device("cpu")
    match = re.fullmatch(r"auto|cuda(?::([0-9]+))?", name)
    if not match:
        raise McnError(f"The device is auto, cpu, cuda or cuda:N, not {name!r}.")
    import torch

    if name == "auto" and not torch.cuda.is_available():
        return Device("cpu")
    index, present = int(match[1] or 0), torch.cuda.device_count()
    if index >= present:
        raise McnError(f"There is no device {name}: torch sees {present} GPUs. Use --device cpu.")
    return Device(f"cuda:{index}", half=True)


def _has_gpu_driver() -> bool:
    try:
        ctypes.CDLL("nvcuda.dll" if os.name == "nt" else "libcuda.so.1")
    except OSError:
        return os.path.exists("/dev/kfd")  # AMD's, whose GPUs torch also calls cuda
    return True


def cores() -> int:
    available = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return available or 1


def threads() -> int:
    """How many threads to compute with. Spark and many job scripts set the variable."""
    asked = os.environ.get("OMP_NUM_THREADS", "")
    return int(asked) if asked.isdecimal() and int(asked) else cores()
