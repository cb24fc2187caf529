"""From texts to their nearest concepts: the reference, and each device's fast path."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

from mcn_uima.compute.device import Device
from mcn_uima.linking.model import Model
from mcn_uima.linking.ranking import Ranking
from mcn_uima.model.embeddings import Embeddings


class Nearest(NamedTuple):
    """For each text."""

    units: Embeddings
    rankings: list[Ranking]
    truncated: list[bool]


class Engine(Protocol):
    def nearest(self, texts: Sequence[str], count: int) -> Nearest: ...


def load_engine(model: Model, device: Device, *, exact: bool) -> Engine:
    """Each engine's libraries are imported only if it runs: torch's take seconds."""
    if exact or device.half:
        from mcn_uima.engines.tensors import TensorEngine

        return TensorEngine(model, device, packed=not exact)
    from mcn_uima.engines.cpu import CpuEngine

    return CpuEngine(model)
