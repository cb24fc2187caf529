"""The choices that go into a model, with their defaults."""

from dataclasses import dataclass

from mcn_uima.model.manifest import Layout, Pooling, check_temperature, check_threshold


@dataclass(frozen=True, kw_only=True)
class Recipe:
    encoder: str = "cambridgeltl/SapBERT-from-PubMedBERT-fulltext-mean-token"
    pooling: Pooling | None = None
    """None takes the checkpoint's own."""
    layout: Layout = "names"
    max_tokens: int = 32
    temperature: float = 0.03
    threshold: float = 0.9
    threshold_fitted: bool = False
    mention_classes: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        check_threshold(self.threshold)
        check_temperature(self.temperature)
