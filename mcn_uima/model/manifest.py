"""What a model folder says about itself. docs/models.md describes the format."""

import hashlib
import json
import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any, Literal, Self, get_args

from mcn_uima.errors import McnError
from mcn_uima.files.text_file import SourceFile
from mcn_uima.model.checksums import checksums_of

FORMAT_VERSION = 3
"""Format 2 lacks checksums and the sketch, and format 1 also evidence and training."""

MANIFEST = "manifest.json"
ENCODER = "encoder"
CONCEPTS = "concepts.sqlite"
ROWS = "rows"
SKETCH = "sketch"

Pooling = Literal["mean", "cls"]
Layout = Literal["names", "concepts"]

TERMS = ("row", "name", "spelling", "exact", "class", "prior")
"""The kinds of evidence that move a score."""


@dataclass(frozen=True, kw_only=True)
class EncoderSpec:
    name: str
    revision: str | None
    pooling: Pooling
    max_tokens: int

    def __post_init__(self) -> None:
        if self.pooling not in get_args(Pooling):
            raise ValueError(f"unknown pooling {self.pooling!r}")


@dataclass(frozen=True, kw_only=True)
class Matrix:
    dtype: str
    rows: int
    dimensions: int


@dataclass(frozen=True, kw_only=True)
class Epoch:
    number: int
    """0 is before the first step."""
    loss: float | None
    accuracy: float | None = None
    threshold: float | None = None
    """The one at which dev has that accuracy."""

    def __str__(self) -> str:
        parts = [] if self.loss is None else [f"loss {self.loss:.3f}"]
        if self.accuracy is not None:
            parts.append(f"dev accuracy {self.accuracy:.1%} at threshold {self.threshold}")
        return ", ".join(parts)


@dataclass(frozen=True, kw_only=True)
class Training:
    settings: dict[str, Any]
    mentions: int
    epochs: tuple[Epoch, ...]
    kept: int


@dataclass(frozen=True, kw_only=True)
class Dev:
    """The held-out mentions that chose the threshold, and what they measured."""

    mentions: int
    cuiless: int
    accuracy: float
    accuracy_before: float
    """Of the model that training started from."""
    precision: float | None = None
    """What the threshold was chosen to give, if not the best accuracy."""


@dataclass(frozen=True, kw_only=True)
class Manifest:
    format_version: int = FORMAT_VERSION
    encoder: EncoderSpec
    layout: Layout
    matrices: dict[str, Matrix]
    concepts: int
    temperature: float
    threshold: float
    threshold_fitted: bool
    mention_classes: tuple[str, ...]
    """The classes that the model covers. Empty means all."""
    sources: tuple[SourceFile, ...]
    filters: tuple[str, ...] = ()
    """The options that chose among the sources' rows."""
    weights: dict[str, float] = field(default_factory=dict)
    """Of `TERMS`, and 1 for "abbreviations". With none, the model is the paper's."""
    labels: int = 0
    """How many labelled texts it holds."""
    calibrated_temperature: float | None = None
    training: Training | None = None
    dev: Dev | None = None
    checksums: dict[str, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        check_threshold(self.threshold)
        check_temperature(self.temperature)
        check_temperature(self.calibrated_temperature or 1)
        terms = [weight for name, weight in self.weights.items() if name != "abbreviations"]
        known = self.weights.keys() <= {*TERMS, "abbreviations"}
        if not (known and all(weight >= 0 for weight in terms) and sum(terms) <= 1):
            raise ValueError(f"impossible weights {self.weights}")
        if self.layout not in get_args(Layout) or self.layout not in self.matrices:
            raise ValueError(f"no matrix for the layout {self.layout!r}")

    @property
    def has_terms(self) -> bool:
        return any(self.weights.get(term) for term in TERMS)

    def covers(self, classes: Sequence[str]) -> bool:
        """Whether the model is for a mention of one of these classes. With none, it is."""
        own = self.mention_classes
        return not (own and classes) or any(name in own for name in classes)

    def to_json(self) -> str:
        return json.dumps(asdict(self), indent=2)

    def write(self, folder: Path) -> None:
        """After the model's other files, since it adds their checksums."""
        whole = replace(self, checksums=checksums_of(folder, CONCEPTS, ENCODER, ROWS))
        (folder / MANIFEST).write_text(whole.to_json() + "\n", encoding="utf-8")

    @classmethod
    def read(cls, folder: Path) -> Self:
        if not (folder / MANIFEST).is_file():
            raise McnError(
                f"{folder}: is not a model folder, for it has no {MANIFEST}. Name a folder that "
                "`mcn-uima build` made, or `starter`."
            )
        with reading(folder):
            fields: dict[str, Any] = json.loads((folder / MANIFEST).read_bytes())
            version = fields["format_version"]
        if version not in range(1, FORMAT_VERSION + 1):
            raise McnError(
                f"{folder}: has model format {version}, but this release reads up to format "
                f"{FORMAT_VERSION}. Upgrade mcn-uima."
            )
        with reading(folder):
            fields["encoder"] = EncoderSpec(**fields["encoder"])
            fields["matrices"] = {name: Matrix(**m) for name, m in fields["matrices"].items()}
            fields["mention_classes"] = tuple(fields["mention_classes"])
            fields["sources"] = tuple(SourceFile(**source) for source in fields["sources"])
            fields["filters"] = tuple(fields.get("filters", ()))
            if training := fields.get("training"):
                training["epochs"] = tuple(Epoch(**epoch) for epoch in training["epochs"])
                fields["training"] = Training(**training)
            if dev := fields.get("dev"):
                fields["dev"] = Dev(**dev)
            return cls(**fields)


def model_id(folder: Path) -> str:
    """The same for every copy of a model, and in every release."""
    fields = json.loads((folder / MANIFEST).read_bytes())
    if not fields.get("checksums"):
        fields["checksums"] = checksums_of(folder, CONCEPTS, ENCODER, ROWS)
    return hashlib.sha256(json.dumps(fields, sort_keys=True).encode()).hexdigest()[:16]


def check_threshold(threshold: float) -> float:
    if not -1 <= threshold <= 1:
        raise McnError(f"The threshold is a cosine, from -1 to 1, not {threshold}.")
    return threshold


def check_temperature(temperature: float) -> float:
    if not 0 < temperature < math.inf:
        raise McnError(f"The temperature is a positive number, not {temperature}.")
    return temperature


@contextmanager
def reading(folder: Path) -> Iterator[None]:
    """Name the folder when one of the libraries that read it fails, each in its own way."""
    try:
        yield
    except Exception as error:
        cause = str(error).partition("\n")[0].rstrip(".")
        raise McnError(
            f"{folder}: this model cannot be read ({type(error).__name__}: {cause}). "
            "If the folder is damaged, copy or build it again."
        ) from error
