"""The settings of `build` and of `train`, with their defaults."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from mcn_uima.model.manifest import Layout, Pooling, check_temperature, check_threshold

VOCABULARY_WEIGHTS = {
    "abbreviations": 1.0,
    "row": 0.15,
    "spelling": 0.3,
    "exact": 0.05,
    "class": 0.05,
}
"""The reranker's weights without labelled mentions. docs/method.md says how they were chosen."""


@dataclass(frozen=True, kw_only=True)
class BuildConfig:
    """The options of `build`."""

    encoder: str = "cambridgeltl/SapBERT-from-PubMedBERT-fulltext-mean-token"
    pooling: Pooling | None = None
    """None takes the checkpoint's own."""
    layout: Layout = "names"
    max_tokens: int = 32
    temperature: float = 0.03
    threshold: float = 0.9
    threshold_fitted: bool = False
    mention_classes: tuple[str, ...] = ()
    weights: Mapping[str, float] = field(default_factory=VOCABULARY_WEIGHTS.copy)

    def __post_init__(self) -> None:
        check_threshold(self.threshold)
        check_temperature(self.temperature)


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
