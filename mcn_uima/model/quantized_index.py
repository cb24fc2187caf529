"""The quantized index: a copy of a model's embeddings at an eighth of their size, for CPU search.

Each embedding is projected onto the half of the dimensions in which the embeddings vary most, and
stored at a byte a dimension. A random rotation spreads the variance evenly over those bytes.
"""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mcn_uima.model.embeddings import (
    EmbeddingMatrix,
    Embeddings,
    map_array,
    open_embeddings,
    write_npy_header,
)
from mcn_uima.model.manifest import QUANTIZED, ROWS, Manifest, MatrixSpec

FEWEST_ROWS = 50_000
"""Below this, scoring every row in float32 takes a fraction of the encoder's time."""

_BASIS = "sketch-basis.npy"
_SAMPLE, _AT_ONCE = 65_536, 8_192
_SPREAD = 5
"""Standard deviations on each side of a byte's middle."""
_QUERY_STEPS = 63
"""Not 127: without VNNI, two products of bytes are added in 16 bits, which must not overflow."""


@dataclass(frozen=True)
class QuantizedIndex:
    """The stored bytes, and what turns a query into the same space."""

    codes: NDArray[np.uint8]
    axes: Embeddings
    """What one step of each byte adds to a row."""
    origin: Embeddings
    """The row whose bytes are all 128."""

    def quantize(
        self, embeddings: Embeddings
    ) -> tuple[NDArray[np.int8], Embeddings, NDArray[np.float64]]:
        """Arrays such that the cosines are about `self.codes @ codes * scale + offset`.

        Each query has a scale of its own, so that its batch does not change its answer.
        """
        weights = self.axes @ embeddings.T
        scale = (np.abs(weights).max(axis=0) / _QUERY_STEPS).clip(min=1e-30)
        codes = np.rint(weights / scale).astype(np.int8)
        return codes, scale, embeddings @ self.origin - 128.0 * codes.sum(axis=0) * scale


def add_quantized_index(folder: Path, manifest: Manifest) -> Manifest:
    """Write the index of the matrix that is searched, if that has enough rows to need one."""
    matrix = open_embeddings(folder, manifest, manifest.layout)
    matrices = {name: spec for name, spec in manifest.matrices.items() if name != QUANTIZED}
    if (count := len(matrix.vectors)) >= FEWEST_ROWS:
        axes, origin, step = _basis(matrix)
        np.save(folder / ROWS / _BASIS, np.vstack([axes * step, origin]))
        with (folder / ROWS / f"{QUANTIZED}.npy").open("wb") as file:
            write_npy_header(file, np.uint8, count, len(axes))
            for start in range(0, count, _AT_ONCE):
                steps = (matrix.read(start, min(start + _AT_ONCE, count)) - origin) @ axes.T / step
                file.write((np.rint(steps) + 128).clip(0, 255).astype(np.uint8).tobytes())
        matrices[QUANTIZED] = MatrixSpec(dtype="uint8", rows=count, dimensions=len(axes))
    return replace(manifest, matrices=matrices)


def open_quantized_index(folder: Path, manifest: Manifest) -> QuantizedIndex | None:
    if not (spec := manifest.matrices.get(QUANTIZED)):
        return None
    full = manifest.matrices[manifest.layout]
    basis = map_array(folder / ROWS / _BASIS, "float32", spec.dimensions + 1, full.dimensions)
    codes = map_array(folder / ROWS / f"{QUANTIZED}.npy", "uint8", full.rows, spec.dimensions)
    return QuantizedIndex(codes, basis[:-1], basis[-1])


def _basis(matrix: EmbeddingMatrix) -> tuple[Embeddings, Embeddings, Any]:
    """Unit axes, the origin, and the length of a step."""
    count, dimensions = matrix.vectors.shape
    chosen = range(0, count, -(-count // _SAMPLE))
    sample = np.empty((len(chosen), dimensions), np.float32)
    for number, row in enumerate(chosen):
        sample[number] = matrix.read(row, row + 1)
    # Not about the mean, so that what all rows share is among the axes.
    principal = np.linalg.eigh((sample.T @ sample).astype(float))[1][:, dimensions // 2 :]
    rotation = np.linalg.qr(np.random.default_rng(0).normal(size=(principal.shape[1],) * 2))[0]
    axes, origin = (principal @ rotation).T.astype(np.float32), sample.mean(axis=0)
    sample -= origin
    return axes, origin, np.float32(max(_SPREAD * (sample @ axes.T).std() / 128, 1e-12))
