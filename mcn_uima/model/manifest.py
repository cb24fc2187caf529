"""The manifest: the JSON file that describes a model folder."""

import json
import logging
import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any, Literal, Self, get_args

import msgspec

from mcn_uima.errors import DamagedIndex, GpuMemoryError, McnError, MissingLibrary
from mcn_uima.files.text_file import SourceFile
from mcn_uima.model.checksums import (
    checksum_of_json,
    checksums_of,
)

log = logging.getLogger(__name__)

FORMAT_VERSION = 7
"""The format of the models that are written. training/upgrade.py opens the older ones."""
MANIFEST = "manifest.json"
ENCODER = "encoder"
CONCEPTS = "concepts.sqlite"
ROWS = "rows"
INDEX = "index"
"""The search index's key in `Manifest.matrices`."""
Pooling = Literal["mean", "cls"]
Layout = Literal["names", "concepts"]
"""Whether a matrix has an embedding for each name, or one for each concept."""
LAYOUTS: tuple[Layout, ...] = get_args(Layout)


@dataclass(frozen=True, kw_only=True)
class EncoderSpec:
    """Which encoder a model has, and how it is used."""

    name: str
    revision: str | None
    pooling: Pooling
    max_tokens: int
    int8: bool = False
    """Whether `build` found that the encoder keeps its embeddings in int8."""


@dataclass(frozen=True, kw_only=True)
class MatrixSpec:
    """The number type and shape of a stored matrix."""

    dtype: str
    rows: int
    dimensions: int


@dataclass(frozen=True, kw_only=True)
class Epoch:
    """The loss of one epoch of training, and the accuracy on dev after it."""

    number: int
    """0 is before the first step."""
    loss: float | None
    accuracy: float | None = None
    threshold: float | None = None
    """The threshold at which dev has that accuracy."""

    def __str__(self) -> str:
        parts = [] if self.loss is None else [f"loss {self.loss:.3f}"]
        if self.accuracy is not None:
            parts.append(f"dev accuracy {self.accuracy:.1%} at threshold {self.threshold}")
        return ", ".join(parts)


@dataclass(frozen=True, kw_only=True)
class TrainingRecord:
    """How a model's encoder was trained."""

    settings: dict[str, Any]
    mentions: int
    epochs: tuple[Epoch, ...]
    kept: int
    """The number of the epoch whose weights the model has."""


@dataclass(frozen=True, kw_only=True)
class DevResult:
    """The held-out mentions that chose the threshold, and what they measured."""

    mentions: int
    cuiless: int
    accuracy: float
    accuracy_before: float
    """Of the model that training started from."""
    precision: float | None = None
    """What the threshold was chosen to give, if not the best accuracy."""


@dataclass(frozen=True, kw_only=True)
class Adaptation:
    """What `adapt` read and learnt."""

    notes: int
    concepts: int
    """How many concepts the notes name."""
    contexts: int
    """For how many of those the model has a context."""


@dataclass(frozen=True, kw_only=True)
class Manifest:
    """A model's settings and origin. The names of the fields are the keys of the JSON."""

    format_version: int = FORMAT_VERSION
    encoder: EncoderSpec
    layout: Layout
    matrices: dict[str, MatrixSpec]
    concepts: int
    temperature: float
    threshold: float
    threshold_fitted: bool
    threshold_given: bool = False
    """Whether the user gave `build` the threshold, which `build --reuse` then keeps."""
    mention_classes: tuple[str, ...]
    """The classes that the model covers. Empty means all."""
    sources: tuple[SourceFile, ...]
    filters: tuple[str, ...] = ()
    """The options that chose among the sources' rows."""
    weights: dict[str, float] = field(default_factory=dict)
    """The ranker's weights, by feature. With none, the model is the paper's."""
    span_weights: dict[str, float] = field(default_factory=dict)
    """The weights of the finder's span score, if `train` has fitted them."""
    spread: float = 1.0
    """The ranker's unit of distance: 1 less the mean cosine of unrelated texts."""
    slope: float | None = None
    """How much a score rises with its log-odds. In the paper's model, that is the temperature."""
    labels: int = 0
    """How many labelled texts it holds."""
    label_contexts: int = 0
    """For how many pairs of a labelled text and a label it has a context."""
    adapted: Adaptation | None = None
    calibrated_temperature: float | None = None
    cuiless_score: float | None = None
    """The score of CUI-less in the softmax, where that is below the threshold."""
    held_out: int = 0
    """How many examples the vocabulary gave the ranker."""
    training: TrainingRecord | None = None
    dev: DevResult | None = None
    checksums: dict[str, str] = field(default_factory=dict)
    """The files' checksums, by path. The manifest's own covers all its other content."""

    def __post_init__(self) -> None:
        check_threshold(self.threshold)
        check_temperature(self.temperature)
        check_temperature(self.calibrated_temperature or 1)
        if not all(map(math.isfinite, (self.weights | self.span_weights).values())):
            raise ValueError(f"impossible weights {self.weights}")
        if self.layout not in self.matrices:
            raise ValueError(f"no matrix for the layout {self.layout!r}")

    @property
    def reranks(self) -> bool:
        """Whether it has a ranker. If not, a score is the cosine alone."""
        return bool(self.weights)

    @property
    def allows_int8(self) -> bool:
        """Whether the encoder may run in int8.

        That needs a ranker, since by cosines alone close concepts change places too often.
        """
        return self.encoder.int8 and self.reranks

    @property
    def is_trained(self) -> bool:
        """Whether `train` made the model, so that its weights and threshold are not `build`'s."""
        return bool(self.labels or self.training or self.dev)

    def with_given(self, threshold: float | None, temperature: float | None) -> Self:
        """The manifest with any threshold or temperature that the user gave."""
        given = self
        if threshold is not None:
            given = replace(given, threshold=threshold, threshold_fitted=False)
        if temperature is not None:
            given = replace(
                given, temperature=temperature, calibrated_temperature=None, cuiless_score=None
            )
        return given

    def covers(self, classes: Sequence[str]) -> bool:
        """Whether the model covers any of a mention's possible classes. An empty list passes."""
        covered = self.mention_classes
        return not (covered and classes) or any(name in covered for name in classes)

    def warn_of_threshold(self) -> None:
        """Warn if no labelled data vouches for the threshold."""
        if not self.threshold_fitted:
            doubt = "was not fitted on labelled data"
        elif self.dev and not self.dev.cuiless:
            doubt = "was chosen on dev mentions with no CUI-less one, so it may be too low"
        else:
            return
        log.warning(
            "The threshold, %s, %s. Check the links on a sample, and set --threshold.",
            self.threshold,
            doubt,
        )

    @property
    def file_checksums(self) -> dict[str, str]:
        """The checksums of the other files. `read` has verified the manifest's own."""
        return {name: value for name, value in self.checksums.items() if name != MANIFEST}

    def to_json(self) -> str:
        return json.dumps(asdict(self), indent=2)

    def write(self, folder: Path) -> None:
        """Write the manifest. It must come last, since it has the other files' checksums."""
        whole = replace(self, checksums=checksums_of(folder, CONCEPTS, ENCODER, ROWS))
        whole.checksums[MANIFEST] = checksum_of_json(json.loads(whole.to_json()))
        (folder / MANIFEST).write_text(whole.to_json() + "\n", encoding="utf-8")

    @classmethod
    def read(cls, folder: Path) -> Self:
        """Read a folder's manifest, and check it against its own checksum."""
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
            manifest = msgspec.convert(fields, cls)
            own_checksum = checksum_of_json(fields | {"checksums": manifest.file_checksums})
            if manifest.checksums.get(MANIFEST, own_checksum) != own_checksum:
                raise ValueError(f"{MANIFEST} is not as it was written")
        return manifest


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
    except (GpuMemoryError, DamagedIndex):
        raise
    except ImportError as error:
        raise MissingLibrary(error) from error
    except MemoryError:
        raise McnError(f"The memory ran out while {folder} was loaded.") from None
    except Exception as error:
        cause = str(error).partition("\n")[0].rstrip(".")
        raise McnError(
            f"{folder}: this model cannot be read ({type(error).__name__}: {cause}). "
            "If the folder is damaged, copy or build it again."
        ) from error
