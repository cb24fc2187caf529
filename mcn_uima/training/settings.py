"""The settings of `build` and of `train`, with their defaults."""

from dataclasses import dataclass
from typing import Literal

from mcn_uima.model.manifest import Layout, Pooling, check_temperature, check_threshold

Objective = Literal["nt-softmax", "sapbert"]

PAPER_THRESHOLD, PAPER_TEMPERATURE = 0.9, 0.03
"""The settings of a model without a ranker. Gradient training uses this temperature too."""


@dataclass(frozen=True, kw_only=True)
class BuildConfig:
    """The options of `build`."""

    encoder: str = "cambridgeltl/SapBERT-from-PubMedBERT-fulltext"
    pooling: Pooling | None = None
    """None takes the checkpoint's own."""
    layout: Layout = "names"
    max_tokens: int = 32
    temperature: float | None = None
    threshold: float | None = None
    """For both, None lets `build` choose."""
    mention_classes: tuple[str, ...] = ()
    evidence: bool = True
    int8: bool = True
    """Whether a CPU may run the encoder in int8, where that keeps its embeddings."""

    def __post_init__(self) -> None:
        check_threshold(self.threshold or 0)
        check_temperature(1 if self.temperature is None else self.temperature)


@dataclass(frozen=True, kw_only=True)
class Settings:
    """The options of gradient training. The defaults are the paper's for n2c2 2019.

    The `repr` is part of the fingerprint by which an interrupted training is found again.
    """

    epochs: int = 5
    batch_size: int = 128
    learning_rate: float = 2e-5
    threshold: float = 0.65
    """s_0, which stays fixed while training."""
    temperature: float | None = None
    max_tokens: int | None = None
    """For both, None keeps the model's."""
    mention_share: float = 0.0
    """Mentions are repeated until they are this share of an epoch's examples."""
    freeze_rows: bool = False
    seed: int = 42
    objective: Objective = "nt-softmax"
    max_names: int | None = None
    """An epoch has a random sample of this many names. None is all of them."""
    bfloat16: bool = False
