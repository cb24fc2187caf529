"""Where the arithmetic runs, and in which number type."""

import re
from dataclasses import dataclass

import torch

from mcn_uima.errors import McnError


@dataclass(frozen=True)
class Device:
    place: torch.device
    dtype: torch.dtype

    @property
    def tolerance(self) -> float:
        """How far rounding may move a probability when the batch changes."""
        return 0.02 if self.dtype == torch.float16 else 1e-4


def choose_device(name: str) -> Device:
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "cpu"
    if name == "cpu":
        return Device(torch.device("cpu"), torch.float32)
    match = re.fullmatch(r"cuda(?::([0-9]+))?", name)
    if not match:
        raise McnError(f"The device is auto, cpu, cuda or cuda:N, not {name!r}.")
    index, present = int(match[1] or 0), torch.cuda.device_count()
    if index >= present:
        raise McnError(f"There is no device {name}: torch sees {present} GPUs. Use --device cpu.")
    return Device(torch.device("cuda", index), torch.float16)
