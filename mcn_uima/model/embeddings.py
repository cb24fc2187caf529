"""The matrix of the NT-softmax layer: unit vectors, in the order of the concepts."""

import os
import weakref
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mcn_uima.model.manifest import ROWS, Layout, Manifest, Matrix, reading

Embeddings = NDArray[np.float32]

_OWNERS = "name-owners.npy"
_LABEL_COUNTS = "label-counts.npy"


class EmbeddingMatrix:
    def __init__(
        self, vectors: Embeddings, concepts: int, owners: NDArray[np.int32] | None = None
    ) -> None:
        """`owners` has each row's concept, ascending. It is None where row i is concept i."""
        self.vectors, self.concepts, self.owners = vectors, concepts, owners

    @cached_property
    def starts(self) -> NDArray[Any]:
        """Each concept's first row, and then the number of rows."""
        concept_indices = np.arange(self.concepts + 1, dtype=np.int32)
        return concept_indices if self.owners is None else self.owners.searchsorted(concept_indices)

    def read(self, start: int, stop: int) -> Embeddings:
        return self.vectors[start:stop]

    def of(self, concept_index: int) -> Embeddings:
        return self.read(*self.starts[concept_index : concept_index + 2].tolist())

    def cosines(self, concept_indices: NDArray[np.int64], unit: Embeddings) -> Embeddings:
        """Each of these concepts' best."""
        starts, stops = self.starts[concept_indices], self.starts[concept_indices + 1]
        rows = np.concatenate(list(map(self.read, starts.tolist(), stops.tolist())))
        sizes = stops - starts
        # Not a matrix product, which would wake threads for so little.
        return np.maximum.reduceat(np.einsum("rd,d", rows, unit), np.cumsum(sizes) - sizes)


class _FileMatrix(EmbeddingMatrix):
    """It reads a few rows past the map, whose pages would stay in the process, by the gigabyte."""

    def __init__(self, path: Path, *arguments: Any) -> None:
        super().__init__(*arguments)
        self._file = os.open(path, os.O_RDONLY)
        weakref.finalize(self, os.close, self._file)
        self._width, self._row_bytes = self.vectors.shape[1], self.vectors.strides[0]
        self._header = np.load(path, mmap_mode="r").offset

    def read(self, start: int, stop: int) -> Embeddings:
        rows = np.empty((stop - start, self._width), np.float32)
        offset = self._header + int(start) * self._row_bytes
        if os.preadv(self._file, [rows.data], offset) < rows.nbytes:
            return self.vectors[start:stop]  # one call reads at most 2 GB
        return rows


def normalized(vectors: Embeddings) -> Embeddings:
    units: Embeddings = vectors / np.linalg.norm(vectors, axis=1, keepdims=True).clip(min=1e-12)
    return units


class EmbeddingWriter:
    """Appends blocks of rows to a matrix's file, after those that an earlier writer left."""

    def __init__(self, folder: Path, layout: Layout, matrix: Matrix) -> None:
        self._path, self._matrix = folder / ROWS / f"{layout}.npy", matrix
        self._dtype = np.dtype(matrix.dtype)

    def resume(self, rows_per_block: NDArray[np.int32]) -> int:
        """Cut the file back to its sound blocks, and return how many those are."""
        shape = (self._matrix.rows, self._matrix.dimensions)
        self._path.parent.mkdir(exist_ok=True)
        self._path.touch()
        with self._path.open("r+b") as file:
            header = {"descr": self._dtype.str, "fortran_order": False, "shape": shape}
            np.lib.format.write_array_header_1_0(file, header)
            rows = np.cumsum([0, *rows_per_block], dtype=np.int64)
            ends = file.tell() + rows * shape[1] * self._dtype.itemsize
            # After a power cut, only a block that another follows is sure to be on the disk.
            sound = int((ends[1:] < file.seek(0, os.SEEK_END)).sum())
            file.truncate(int(ends[sound]))
        return sound

    def append(self, block: Embeddings) -> None:
        # Plain writes, since a full disk kills a process that writes through a memory map.
        with self._path.open("ab") as file:
            file.write(normalized(block).astype(self._dtype).tobytes())
            file.flush()
            os.fsync(file.fileno())


def write_name_concepts(folder: Path, names_per_concept: NDArray[np.int32]) -> None:
    concept_indices = np.arange(len(names_per_concept), dtype=np.int32)
    np.save(folder / ROWS / _OWNERS, concept_indices.repeat(names_per_concept))


def write_label_counts(folder: Path, documents: NDArray[np.int32]) -> None:
    np.save(folder / ROWS / _LABEL_COUNTS, documents)


def read_label_counts(folder: Path, manifest: Manifest) -> NDArray[np.int32]:
    """For each concept and then for CUI-less: in how many training documents it was a label."""
    if not (manifest.training or manifest.labels):
        return np.zeros(manifest.concepts + 1, np.int32)
    with reading(folder):
        return mapped(folder / ROWS / _LABEL_COUNTS, "int32", manifest.concepts + 1)


def seen_concepts(folder: Path, manifest: Manifest) -> set[int]:
    return set(np.flatnonzero(read_label_counts(folder, manifest)).tolist())


def open_embeddings(folder: Path, manifest: Manifest, name: str) -> EmbeddingMatrix:
    matrix = manifest.matrices[name]
    count = matrix.rows if name == "names" else manifest.concepts
    path = folder / ROWS / f"{name}.npy"
    vectors = mapped(path, "float32", count, matrix.dimensions)
    owners = mapped(folder / ROWS / _OWNERS, "int32", count) if name == "names" else None
    parts = (vectors, manifest.concepts, owners)
    return _FileMatrix(path, *parts) if hasattr(os, "preadv") else EmbeddingMatrix(*parts)


def mapped(path: Path, dtype: str, *shape: int) -> NDArray[Any]:
    # Copy-on-write, because torch wants a writable array. Nothing writes to it.
    array = np.asarray(np.load(path, mmap_mode="c"))
    if (str(array.dtype), array.shape) != (dtype, shape):
        raise ValueError(f"{path.name} is {array.dtype} {array.shape}, not {dtype} {shape}")
    return array
