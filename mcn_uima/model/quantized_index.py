"""A coarse copy of a model's rows, an eighth of their size, for finding the best few on a CPU.

A row keeps the half of its directions in which the rows vary most, at a byte each. Those are then
turned at random, so that no single number is large enough to make the others' steps coarse.
"""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mcn_uima.model.embeddings import EmbeddingMatrix, Embeddings, mapped, open_embeddings
from mcn_uima.model.manifest import ROWS, SKETCH, Manifest, Matrix

FEWEST_ROWS = 50_000
"""Below this, scoring every row in float32 takes a fraction of the encoder's time."""

_BASIS = "sketch-basis.npy"
_SAMPLE, _AT_ONCE = 65_536, 8_192
_SPREAD = 5
"""Standard deviations on each side of a byte's middle."""
_MENTION_STEPS = 63
"""Not 127: without VNNI, two products of bytes are added in 16 bits, which must not overflow."""


@dataclass(frozen=True)
class QuantizedIndex:
    rows: NDArray[np.uint8]
    axes: Embeddings
    """What one step of each byte adds to a row."""
    origin: Embeddings
    """The row whose bytes are all 128."""

    def code(self, units: Embeddings) -> tuple[NDArray[np.int8], Embeddings, NDArray[np.float64]]:
        """Such that the cosines are about `rows @ codes * scale + offset`.

        Each mention has a scale of its own, so that its batch does not change its answer.
        """
        weights = self.axes @ units.T
        scale = (np.abs(weights).max(axis=0) / _MENTION_STEPS).clip(min=1e-30)
        codes = np.rint(weights / scale).astype(np.int8)
        return codes, scale, units @ self.origin - 128.0 * codes.sum(axis=0) * scale


def add_quantized_index(folder: Path, manifest: Manifest) -> Manifest:
    """Write the sketch of the rows that score, if they are many."""
    rows = open_embeddings(folder, manifest, manifest.layout)
    matrices = {name: matrix for name, matrix in manifest.matrices.items() if name != SKETCH}
    if (count := len(rows.vectors)) >= FEWEST_ROWS:
        axes, origin, step = _basis(rows)
        np.save(folder / ROWS / _BASIS, np.vstack([axes * step, origin]))
        with (folder / ROWS / f"{SKETCH}.npy").open("wb") as file:
            header = {"descr": "|u1", "fortran_order": False, "shape": (count, len(axes))}
            np.lib.format.write_array_header_1_0(file, header)
            for start in range(0, count, _AT_ONCE):
                steps = (rows.read(start, min(start + _AT_ONCE, count)) - origin) @ axes.T / step
                file.write((np.rint(steps) + 128).clip(0, 255).astype(np.uint8).tobytes())
        matrices[SKETCH] = Matrix(dtype="uint8", rows=count, dimensions=len(axes))
    return replace(manifest, matrices=matrices)


def open_quantized_index(folder: Path, manifest: Manifest) -> QuantizedIndex | None:
    if not (matrix := manifest.matrices.get(SKETCH)):
        return None
    whole = manifest.matrices[manifest.layout]
    basis = mapped(folder / ROWS / _BASIS, "float32", matrix.dimensions + 1, whole.dimensions)
    rows = mapped(folder / ROWS / f"{SKETCH}.npy", "uint8", whole.rows, matrix.dimensions)
    return QuantizedIndex(rows, basis[:-1], basis[-1])


def _basis(rows: EmbeddingMatrix) -> tuple[Embeddings, Embeddings, Any]:
    """Unit axes, the origin, and the length of a step."""
    count, dimensions = rows.vectors.shape
    chosen = range(0, count, -(-count // _SAMPLE))
    sample = np.empty((len(chosen), dimensions), np.float32)
    for place, row in enumerate(chosen):
        sample[place] = rows.read(row, row + 1)
    # Not about the mean, so that what all rows share is among the axes.
    main = np.linalg.eigh((sample.T @ sample).astype(float))[1][:, dimensions // 2 :]
    turn = np.linalg.qr(np.random.default_rng(0).normal(size=(main.shape[1],) * 2))[0]
    axes, origin = (main @ turn).T.astype(np.float32), sample.mean(axis=0)
    sample -= origin
    return axes, origin, np.float32(max(_SPREAD * (sample @ axes.T).std() / 128, 1e-12))
