"""The search index of a large model: FAISS's inverted file, with product quantization (IVF-PQ).

The embeddings are clustered into lists, and each is stored as a short code. A search reads only
the lists nearest to the text. Those rows are then scored exactly.
"""

import importlib.util
import logging
import math
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from mcn_uima.device import threads
from mcn_uima.errors import DamagedIndex
from mcn_uima.messages import progress
from mcn_uima.model.checksums import verify
from mcn_uima.model.embeddings import (
    EmbeddingMatrix,
    Embeddings,
    Indices,
    map_array,
    open_embeddings,
)
from mcn_uima.model.manifest import INDEX, ROWS, Manifest, MatrixSpec
from mcn_uima.search import Floats, Neighbours, check_scores, sorted_neighbours
from mcn_uima.search.cpu_search import CpuSearch

log = logging.getLogger(__name__)

FEWEST_ROWS = 100_000
"""The fewest rows that get an index. Scoring fewer takes a fraction of the encoder's time."""
_FILE = f"{INDEX}.faiss"
"""The index without any rows: its rotation, clusters and codebooks."""
_SCANNED_ROWS = 150_000
"""About how many codes a search reads."""
_LARGE_MODEL_ROWS = 1_000_000
"""The size above which the number of codes read grows with the square root of the rows."""
_MOST_SUBVECTORS = 192
"""The most parts that an embedding is cut into. Each takes four bits of a code."""
_SAMPLES_PER_LIST, _ITERATIONS = 48, 8
_ROWS_AT_ONCE = 16_384
_TEXTS_AT_ONCE = 1_024
_QUERY_GROUPS = 12
"""FAISS's number for the scan that reads each list once for all the texts of a batch."""
_ROWS_PER_CONCEPT = {"concepts": 2, "names": 3}
"""How many rows are asked of the index, for each concept that is wanted."""
_MOST_ROWS = 4_096
"""The longest shortlist. A text that needs more gets the exhaustive search."""
_REPEATED = -2.0
"""The score of a concept's other rows, which sorts after any real cosine."""
_LISTS, _SIZES = f"{INDEX}-lists.bin", f"{INDEX}-sizes.npy"
FILES = frozenset(f"{ROWS}/{name}" for name in (_FILE, _LISTS, _SIZES))
_ID_BYTES = 8


def host_search(matrix: EmbeddingMatrix, folder: Path, manifest: Manifest) -> CpuSearch:
    """The fastest search on a CPU, for the matrix that this model searches."""
    if index := open_search_index(folder, manifest):
        return IndexedSearch(matrix, index)
    if len(matrix.vectors) >= FEWEST_ROWS and has_faiss():
        log.info("%s: has no search index, so it is slow. `build --reuse` adds one.", folder)
    return CpuSearch(matrix)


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


class IndexedSearch(CpuSearch):
    """A search through a `SearchIndex`. It may miss a concept, but its cosines are exact."""

    def __init__(self, matrix: EmbeddingMatrix, index: SearchIndex) -> None:
        super().__init__(matrix)
        self._index = index

    def nearest(self, embeddings: Embeddings, count: int, temperature: float | None) -> Neighbours:
        """Find the nearest concepts of a shortlist.

        `log_rest` covers only the shortlist, so it is too low where many concepts are near.
        """
        return self.start(embeddings, count, temperature)()

    def start(
        self, embeddings: Embeddings, count: int, temperature: float | None
    ) -> Callable[[], Neighbours]:
        layout = "concepts" if self._matrix.concept_indices is None else "names"
        return self._start(embeddings, count, temperature, count * _ROWS_PER_CONCEPT[layout])

    def _start(
        self, embeddings: Embeddings, count: int, temperature: float | None, shortlist: int
    ) -> Callable[[], Neighbours]:
        if shortlist > _MOST_ROWS:
            return partial(super().nearest, embeddings, count, temperature)
        rows = np.sort(self._index.search(embeddings, shortlist), axis=1)
        return partial(self._among, rows, embeddings, count, temperature)

    def _among(
        self, rows: Indices, embeddings: Embeddings, count: int, temperature: float | None
    ) -> Neighbours:
        concept_indices, cosines = self._score(embeddings, rows)
        order = np.argsort(-cosines, axis=1, kind="stable")
        concept_indices = np.take_along_axis(concept_indices, order[:, :count], 1)
        cosines, rest = np.hsplit(np.take_along_axis(cosines, order, 1), [count])
        log_rest = np.full(len(rows), -np.inf)
        if temperature:
            terms = np.where(rest > _REPEATED, rest / temperature, -np.inf)
            log_rest = np.logaddexp.reduce(terms, axis=1)
        nearest = sorted_neighbours(concept_indices, cosines, log_rest)
        # Some concepts have hundreds of names, and can fill a shortlist.
        if (is_short := cosines[:, -1] == _REPEATED).any():
            again = self._start(embeddings[is_short], count, temperature, 4 * rows.shape[1])()
            for array, longer in zip(nearest, again, strict=True):
                array[is_short] = longer
        return nearest

    def _score(self, embeddings: Embeddings, rows: Indices) -> tuple[Indices, Floats]:
        """Score sorted rows: each row's concept, and on a concept's first row its best cosine."""
        take, is_found = self._matrix.take, rows >= 0
        rows = rows.clip(min=0)
        cosines = np.stack([take(each) @ text for each, text in zip(rows, embeddings, strict=True)])
        check_scores(cosines)
        owners = self._matrix.concept_indices
        concept_indices = np.where(is_found, rows if owners is None else owners[rows], -1)
        firsts = np.flatnonzero(np.diff(concept_indices, axis=1, prepend=-2))
        best = np.full(rows.size, _REPEATED)
        best[firsts] = np.maximum.reduceat(cosines.ravel(), firsts)
        return concept_indices.clip(min=0), np.where(is_found, best.reshape(rows.shape), _REPEATED)


def open_search_index(folder: Path, manifest: Manifest) -> SearchIndex | None:
    """Open a model's index, if it has one and FAISS is installed."""
    if not (index := _read(folder, manifest)):
        return None
    if not index.ntotal:  # format 5 has its lists in the index's own file
        index.ntotal = _map_lists(folder / ROWS, _inverted_file(index))
    if index.ntotal != manifest.matrices[manifest.layout].rows:
        raise ValueError(f"{_FILE} has {index.ntotal} rows")
    return SearchIndex(index)


def add_search_index(folder: Path, manifest: Manifest, similar: Path | None = None) -> Manifest:
    """Write the index of the matrix that is searched, if that has enough rows to need one.

    `similar` is a model with mostly the same rows, whose clusters spare training new ones.
    """
    matrix = open_embeddings(folder, manifest, manifest.layout)
    if (count := len(matrix.vectors)) < FEWEST_ROWS or not has_faiss():
        return manifest
    import faiss

    index = (similar and _reused(similar, count)) or _trained(matrix)
    with (folder / ROWS / _FILE).open("wb") as file:  # so that a full disk is an OSError
        file.write(faiss.serialize_index(index).data)
    with progress("Indexing", total=count, unit=" embeddings") as bar:
        for start in range(0, count, _ROWS_AT_ONCE):
            index.add(block := matrix.read(start, min(start + _ROWS_AT_ONCE, count)))
            bar.update(len(block))
    _write_lists(folder / ROWS, _inverted_file(index))
    spec = MatrixSpec(dtype="uint4", rows=count, dimensions=_inverted_file(index).M)
    return replace(manifest, matrices=manifest.matrices | {INDEX: spec})


def check_index(folder: Path, manifest: Manifest, *, reread: bool = False) -> None:
    """Verify a model's index files. Only what uses them does that."""
    crcs = {name: crc for name, crc in manifest.checksums.items() if name in FILES}
    try:
        verify(folder, crcs, reread=reread)
    except (OSError, ValueError) as error:
        raise DamagedIndex(
            f"{folder}: its search index is damaged ({error}). `build --reuse` makes a new one, "
            "and --exact needs none."
        ) from None


def has_faiss() -> bool:
    """Whether FAISS is installed. On macOS it is not, since it can crash beside torch there."""
    return importlib.util.find_spec("faiss") is not None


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


def _reused(similar: Path, rows: int) -> Any:
    """Another model's index, emptied, if its clusters and codebooks suit the new model.

    Its codes are not kept, since FAISS 1.16 damages codes that are added after a removal.
    """
    try:
        check_index(similar, manifest := Manifest.read(similar))
    except DamagedIndex:
        return None
    if not (index := _read(similar, manifest)):
        return None
    index.reset()
    return index if 0.5 <= _inverted_file(index).nlist / _list_count(rows) <= 2 else None


def _write_lists(folder: Path, inverted_file: Any) -> None:
    """Store an index's inverted lists in a file that can be mapped, and so shared by processes.

    FAISS would read fast-scan lists into memory. But it searches any lists whose codes are in its
    blocks, so those are stored in the layout of its `OnDiskInvertedLists`: each list's codes and
    then its ids, both padded to whole blocks.
    """
    lists = inverted_file.invlists
    sizes = np.array([lists.list_size(number) for number in range(lists.nlist)], np.int64)
    padding = (_layout(inverted_file, sizes)[0] - sizes) * _ID_BYTES
    with (folder / _LISTS).open("wb") as file:
        for number, codes, ids in _buffers(inverted_file, sizes):
            file.writelines([codes, ids, bytes(int(padding[number]))])
    np.save(folder / _SIZES, sizes)


def _map_lists(folder: Path, inverted_file: Any) -> int:
    """Give an empty inverted file the stored lists. Returns their number of rows.

    They are mapped, except where FAISS cannot do that, as on Windows.
    """
    import faiss

    sizes = map_array(folder / _SIZES, "int64", inverted_file.nlist)
    capacities, code_bytes = _layout(inverted_file, sizes)
    offsets = np.append(0, capacities.cumsum() * (code_bytes + _ID_BYTES)).tolist()
    if (folder / _LISTS).stat().st_size != offsets[-1]:
        raise ValueError(f"{_LISTS} does not have {offsets[-1]} bytes")
    inverted_file.ntotal = rows = int(sizes.sum())
    if not hasattr(faiss, "OnDiskInvertedLists"):
        with (folder / _LISTS).open("rb") as file:
            for number, codes, ids in _buffers(inverted_file, sizes):
                file.seek(offsets[number])
                file.readinto(codes)
                file.readinto(ids)
        return rows
    lists: Any = faiss.OnDiskInvertedLists(inverted_file.nlist, code_bytes, str(folder / _LISTS))
    lists.lists.clear()
    for layout in zip(sizes.tolist(), capacities.tolist(), offsets, strict=False):
        entry = faiss.OnDiskOneList()
        entry.size, entry.capacity, entry.offset = layout
        lists.lists.push_back(entry)
    lists.totsize, lists.read_only, lists.prefetch_nthread = offsets[-1], True, 0
    lists.do_mmap()
    lists.this.disown()  # the inverted file frees them
    inverted_file.replace_invlists(lists, True)
    return rows


def _buffers(inverted_file: Any, sizes: Indices) -> Iterator[tuple[int, memoryview, memoryview]]:
    """The number, the codes and the ids of each list in memory, once it has its size."""
    import faiss

    lists, (capacities, code_bytes) = inverted_file.invlists, _layout(inverted_file, sizes)
    for number in np.flatnonzero(sizes).tolist():
        size, capacity = int(sizes[number]), int(capacities[number])
        if lists.list_size(number) != size:
            lists.resize(number, size)
        codes = faiss.rev_swig_ptr(lists.get_codes(number), capacity * code_bytes)
        yield number, codes.data, faiss.rev_swig_ptr(lists.get_ids(number), size).data


def _layout(inverted_file: Any, sizes: Indices) -> tuple[Indices, int]:
    """How many rows each list has room for, and the bytes of a code."""
    block = inverted_file.bbs
    return -(-sizes // block) * block, inverted_file.M2 // 2
