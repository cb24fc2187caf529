"""The search index of a large model: FAISS's inverted file, with product quantization (IVF-PQ).

The embeddings are clustered into lists, and each is stored as a short code. A search reads only
the lists nearest to the text. docs/method.md has the settings and their reasons.
"""

import importlib.util
import math
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from mcn_uima.compute.arrays import Indices
from mcn_uima.compute.device import threads
from mcn_uima.model.concepts import Unchanged
from mcn_uima.model.embeddings import EmbeddingMatrix, Embeddings, open_embeddings
from mcn_uima.model.index_lists import map_lists, write_lists
from mcn_uima.model.manifest import INDEX, ROWS, Manifest, MatrixSpec
from mcn_uima.progress import progress

FEWEST_ROWS = 100_000
"""Below this, scoring every row in float32 takes a fraction of the encoder's time."""

_FILE = f"{INDEX}.faiss"
"""The index without any rows: its rotation, clusters and codebooks."""
_SCANNED_ROWS = 150_000
"""About how many codes a search reads."""
_LARGE_MODEL_ROWS = 1_000_000
"""Above this, the number of codes read grows with the square root of the rows."""
_MOST_SUBVECTORS = 192
"""Each takes four bits of a code."""
_SAMPLES_PER_LIST, _ITERATIONS = 48, 8
_LEAST_SHARE_UNCHANGED = 0.75
"""Of the concepts, for an update to keep the earlier model's clusters."""
_ROWS_AT_ONCE = 16_384
_TEXTS_AT_ONCE = 1_024
_QUERY_GROUPS = 12
"""FAISS's number for the scan that reads each list once for all the texts of a batch."""


class SearchIndex:
    """Finds rows that are likely to be among the nearest to each embedding."""

    def __init__(self, index: Any) -> None:
        import faiss

        self._index, lists = index, _inverted_file(index)
        scanned = _SCANNED_ROWS * math.sqrt(max(index.ntotal / _LARGE_MODEL_ROWS, 1))
        lists.nprobe = min(math.ceil(lists.nlist * scanned / index.ntotal), lists.nlist)
        lists.implem = _QUERY_GROUPS  # by default, FAISS chooses by the size of the search
        self._use_one_thread = lambda: faiss.omp_set_num_threads(1)

    def search(self, embeddings: Embeddings, count: int) -> Indices:
        """Texts by rows, with -1 where the lists that were read have fewer than `count` rows."""
        parts = threads() * math.ceil(len(embeddings) / _TEXTS_AT_ONCE / threads())
        batches = np.array_split(embeddings, min(parts, len(embeddings)))
        # Not OpenMP's threads, for which a forked process would wait for ever.
        with ThreadPoolExecutor(threads(), initializer=self._use_one_thread) as pool:
            return np.vstack(list(pool.map(lambda b: self._index.search(b, count)[1], batches)))


def has_faiss() -> bool:
    """Whether FAISS is installed. On macOS it is not, since it can crash beside torch there."""
    return importlib.util.find_spec("faiss") is not None


def open_search_index(folder: Path, manifest: Manifest) -> SearchIndex | None:
    if not (index := _read(folder, manifest)):
        return None
    if not index.ntotal:  # in format 5, the lists are in the index's own file
        index.ntotal = map_lists(folder / ROWS, _inverted_file(index))
    if index.ntotal != manifest.matrices[manifest.layout].rows:
        raise ValueError(f"{_FILE} has {index.ntotal} rows")
    return SearchIndex(index)


def add_search_index(
    folder: Path, manifest: Manifest, unchanged: Unchanged | None = None
) -> Manifest:
    """Write the index of the matrix that is searched, if that has enough rows to need one."""
    matrix = open_embeddings(folder, manifest, manifest.layout)
    if (count := len(matrix.vectors)) < FEWEST_ROWS or not has_faiss():
        return manifest
    import faiss

    index = (unchanged and _reused(unchanged, count)) or _trained(matrix)
    with (folder / ROWS / _FILE).open("wb") as file:  # so that a full disk is an OSError
        file.write(faiss.serialize_index(index).data)
    with progress("Indexing", total=count, unit=" embeddings") as bar:
        for start in range(0, count, _ROWS_AT_ONCE):
            index.add(block := matrix.read(start, min(start + _ROWS_AT_ONCE, count)))
            bar.update(len(block))
    write_lists(folder / ROWS, _inverted_file(index))
    spec = MatrixSpec(dtype="uint4", rows=count, dimensions=_inverted_file(index).M)
    return replace(manifest, matrices=manifest.matrices | {INDEX: spec})


def _read(folder: Path, manifest: Manifest) -> Any:
    if INDEX not in manifest.matrices or not has_faiss():
        return None
    import faiss

    return faiss.read_index(str(folder / ROWS / _FILE))


def _inverted_file(index: Any) -> Any:
    import faiss

    return faiss.downcast_index(index.index)


def _list_count(rows: int) -> int:
    return round(2 * math.sqrt(rows))


def _trained(matrix: EmbeddingMatrix) -> Any:
    """An empty index, with its clusters and codebooks fitted on a sample of the rows."""
    import faiss

    count, dimensions = matrix.vectors.shape
    lists, width = _list_count(count), max(math.ceil(dimensions / _MOST_SUBVECTORS), 2)
    subvectors = math.ceil(dimensions / width)
    # The rotation spreads an encoder's few large dimensions over all subvectors. By Euclidean
    # distance, unlike by inner product, no code is nearer to a name than its own.
    layout = f"RR{subvectors * width},IVF{lists},PQ{subvectors}x4fs"
    index = faiss.index_factory(dimensions, layout, faiss.METRIC_L2)
    clustering = _inverted_file(index).cp
    clustering.niter, clustering.min_points_per_centroid = _ITERATIONS, 1
    samples = min(lists * _SAMPLES_PER_LIST, count)
    index.train(matrix.take(np.arange(samples) * count // samples))
    return index


def _reused(unchanged: Unchanged, rows: int) -> Any:
    """The earlier model's index, emptied, if its clusters and codebooks suit the new model.

    Its codes are not kept, since FAISS 1.16 damages codes that are added after a removal.
    """
    index = _read(unchanged.folder, Manifest.read(unchanged.folder))
    if not index or (unchanged.old_indices >= 0).mean() < _LEAST_SHARE_UNCHANGED:
        return None
    index.reset()
    return index if 0.5 <= _inverted_file(index).nlist / _list_count(rows) <= 2 else None
