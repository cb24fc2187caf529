"""The matrix of the NT-softmax layer: unit vectors, in the order of the concepts."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from mcn_uima.model.manifest import ROWS, Layout, Manifest, Matrix

Vectors = NDArray[np.float32]

_OWNERS = "name-owners.npy"


@dataclass(frozen=True)
class Rows:
    vectors: Vectors
    concepts: int
    owners: NDArray[np.int32] | None = None
    """Each row's concept, ascending. None where row i is concept i."""


def write_rows(folder: Path, layout: Layout, matrix: Matrix, blocks: Iterable[Vectors]) -> None:
    (folder / ROWS).mkdir(exist_ok=True)
    dtype = np.dtype(matrix.dtype)
    header = {"descr": dtype.str, "fortran_order": False, "shape": (matrix.rows, matrix.dimensions)}
    # Plain writes, since a full disk kills a process that writes through a memory map.
    with (folder / ROWS / f"{layout}.npy").open("wb") as file:
        np.lib.format.write_array_header_1_0(file, header)
        for block in blocks:
            norms = np.linalg.norm(block, axis=1, keepdims=True).clip(min=1e-12)
            file.write((block / norms).astype(dtype).tobytes())


def write_owners(folder: Path, names_per_concept: list[int]) -> None:
    positions = np.arange(len(names_per_concept), dtype=np.int32)
    np.save(folder / ROWS / _OWNERS, positions.repeat(names_per_concept))


def open_rows(folder: Path, manifest: Manifest) -> Rows:
    def mapped(name: str, dtype: str, *shape: int) -> NDArray[np.generic]:
        # Copy-on-write, because torch wants a writable array. Nothing writes to it.
        array: NDArray[np.generic] = np.load(folder / ROWS / name, mmap_mode="c")
        if (str(array.dtype), array.shape) != (dtype, shape):
            raise ValueError(f"{name} is {array.dtype} {array.shape}, not {dtype} {shape}")
        return array

    layout, matrix = manifest.layout, manifest.matrices[manifest.layout]
    count = matrix.rows if layout == "names" else manifest.concepts
    vectors = mapped(f"{layout}.npy", "float32", count, matrix.dimensions).view(np.float32)
    owners = mapped(_OWNERS, "int32", count).view(np.int32) if layout == "names" else None
    return Rows(vectors, manifest.concepts, owners)
