"""A model's embedding matrices: unit vectors in `.npy` files, in the order of the concepts."""

import os
import weakref
from functools import cached_property
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import DTypeLike, NDArray

from mcn_uima.model.manifest import ROWS, Layout, Manifest, MatrixSpec

Indices = NDArray[np.int64]
Embeddings = NDArray[np.float32]
_NAME_CONCEPTS = "name-owners.npy"
_MOST_MAPPED_BYTES = 2**28
"""Single rows of a larger matrix are read with `preadv`, to keep resident memory low."""


def ranges(starts: Indices, sizes: Indices) -> Indices:
    """The integers of `range(start, start + size)` for each pair, end to end."""
    shifts = (starts - (sizes.cumsum() - sizes)).repeat(sizes)
    return np.asarray(shifts + np.arange(len(shifts)))


class EmbeddingMatrix:
    """The embeddings of all concepts. Each concept has one row, or several consecutive ones."""

    def __init__(
        self, vectors: Embeddings, concepts: int, concept_indices: NDArray[np.int32] | None = None
    ) -> None:
        """Wrap `vectors`. `concept_indices` has each row's concept, unless row i is concept i."""
        self.vectors, self.concepts, self.concept_indices = vectors, concepts, concept_indices

    @cached_property
    def starts(self) -> Indices:
        """The first row of each concept, and then the number of rows."""
        if self.concept_indices is None:
            return np.arange(self.concepts + 1)
        return self.concept_indices.searchsorted(np.arange(self.concepts + 1, dtype=np.int32))

    def read(self, start: int, stop: int) -> Embeddings:
        return self.vectors[start:stop]

    def take(self, rows: Indices) -> Embeddings:
        return self.vectors.take(rows, axis=0)

    def of_concept(self, concept_index: int) -> Embeddings:
        return self.read(*self.starts[concept_index : concept_index + 2].tolist())


class _LargeMatrix(EmbeddingMatrix):
    """Reads rows with `preadv`. Pages that are read through the map would stay resident."""

    def __init__(self, path: Path, *arguments: Any) -> None:
        super().__init__(*arguments)
        self._file = os.open(path, os.O_RDONLY)
        weakref.finalize(self, os.close, self._file)
        self._header_bytes = np.load(path, mmap_mode="r").offset

    def read(self, start: int, stop: int) -> Embeddings:
        block = np.empty((stop - start, self.vectors.shape[1]), np.float32)
        offset = self._header_bytes + start * self.vectors.strides[0]
        is_whole = os.preadv(self._file, [block.data], offset) == block.nbytes
        return block if is_whole else super().read(start, stop)  # one call reads at most 2 GB

    def take(self, rows: Indices) -> Embeddings:
        """Read these rows, with one read for each run of consecutive ones."""
        row_bytes = self.vectors.strides[0]
        buffer = np.empty(len(rows) * row_bytes, np.uint8)
        firsts = np.flatnonzero(np.diff(rows, prepend=-2) != 1)
        offsets = (self._header_bytes + rows[firsts] * row_bytes).tolist()
        bounds, view = [*(firsts * row_bytes).tolist(), len(buffer)], buffer.data
        for offset, start, stop in zip(offsets, bounds, bounds[1:], strict=False):
            if os.preadv(self._file, [view[start:stop]], offset) < stop - start:
                return super().take(rows)
        return buffer.view(np.float32).reshape(len(rows), self.vectors.shape[1])


def open_embeddings(folder: Path, manifest: Manifest, layout: Layout) -> EmbeddingMatrix:
    """Open one of a model's matrices, without reading it."""
    spec, path = manifest.matrices[layout], folder / ROWS / f"{layout}.npy"
    count = spec.rows if layout == "names" else manifest.concepts
    vectors = map_array(path, "float32", count, spec.dimensions)
    concept_indices = None
    if layout == "names":
        concept_indices = map_array(folder / ROWS / _NAME_CONCEPTS, "int32", count)
    if vectors.nbytes > _MOST_MAPPED_BYTES and hasattr(os, "preadv"):
        return _LargeMatrix(path, vectors, manifest.concepts, concept_indices)
    return EmbeddingMatrix(vectors, manifest.concepts, concept_indices)


class EmbeddingWriter:
    """Appends blocks of embeddings to a matrix's file, after any that an interrupted build left."""

    def __init__(self, folder: Path, layout: Layout, spec: MatrixSpec) -> None:
        self._path, self._spec = folder / ROWS / f"{layout}.npy", spec
        self._dtype = np.dtype(spec.dtype)

    def resume(self, rows_per_block: NDArray[np.int32]) -> int:
        """Cut the file back to its complete blocks, and return how many those are."""
        self._path.parent.mkdir(exist_ok=True)
        self._path.touch()
        with self._path.open("r+b") as file:
            _write_npy_header(file, self._dtype, self._spec.rows, self._spec.dimensions)
            rows = np.cumsum([0, *rows_per_block], dtype=np.int64)
            ends = file.tell() + rows * self._spec.dimensions * self._dtype.itemsize
            # After a power cut, only a block that another follows is sure to be on the disk.
            complete = int((ends[1:] < file.seek(0, os.SEEK_END)).sum())
            file.truncate(int(ends[complete]))
        return complete

    def append(self, block: Embeddings) -> None:
        """Append unit vectors."""
        # Plain writes, since a full disk kills a process that writes through a memory map.
        with self._path.open("ab") as file:
            file.write(block.astype(self._dtype).tobytes())
            file.flush()
            os.fsync(file.fileno())


def write_name_concepts(folder: Path, names_per_concept: NDArray[np.int32]) -> None:
    """Store which concept each row of the `names` matrix belongs to."""
    concept_indices = np.arange(len(names_per_concept), dtype=np.int32)
    np.save(folder / ROWS / _NAME_CONCEPTS, concept_indices.repeat(names_per_concept))


def normalized(vectors: Embeddings) -> Embeddings:
    units: Embeddings = vectors / np.linalg.norm(vectors, axis=1, keepdims=True).clip(min=1e-12)
    return units


def _write_npy_header(file: BinaryIO, dtype: DTypeLike, *shape: int) -> None:
    """Write a `.npy` header. It is as long for any number of rows, so it can be rewritten."""
    header = {"descr": np.dtype(dtype).str, "fortran_order": False, "shape": shape}
    np.lib.format.write_array_header_1_0(file, header)


def map_array(path: Path, dtype: str | None = None, *shape: int) -> NDArray[Any]:
    """Map a `.npy` file into memory, and check its type and shape if they are given."""
    # Read-only, since Linux refuses a copy-on-write map that is larger than memory and swap.
    array = np.asarray(np.load(path, mmap_mode="r"))
    if dtype and (str(array.dtype), array.shape) != (dtype, shape):
        raise ValueError(f"{path.name} is {array.dtype} {array.shape}, not {dtype} {shape}")
    return array
