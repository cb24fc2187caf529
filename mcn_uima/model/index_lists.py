"""The inverted lists of the search index, in a file that is mapped and so shared by processes.

FAISS would read fast-scan lists into memory. But it searches any lists whose codes are in its
blocks, so those are stored in the layout of its `OnDiskInvertedLists`: each list's codes and then
its ids, both padded to whole blocks.
"""

from pathlib import Path
from typing import Any

import numpy as np

from mcn_uima.compute.arrays import Indices
from mcn_uima.model.embeddings import map_array
from mcn_uima.model.manifest import INDEX

_LISTS, _SIZES = f"{INDEX}-lists.bin", f"{INDEX}-sizes.npy"
_ID_BYTES = 8


def write_lists(folder: Path, inverted_file: Any) -> None:
    import faiss

    lists = inverted_file.invlists
    sizes = np.array([lists.list_size(number) for number in range(lists.nlist)], np.int64)
    capacities, code_bytes = _layout(inverted_file, sizes)
    with (folder / _LISTS).open("wb") as file:
        for number in np.flatnonzero(sizes).tolist():
            size, capacity = int(sizes[number]), int(capacities[number])
            file.write(faiss.rev_swig_ptr(lists.get_codes(number), capacity * code_bytes).data)
            file.write(faiss.rev_swig_ptr(lists.get_ids(number), size).data)
            file.write(bytes((capacity - size) * _ID_BYTES))
    np.save(folder / _SIZES, sizes)


def map_lists(folder: Path, inverted_file: Any) -> int:
    """Give an empty inverted file the stored lists. Returns their number of rows."""
    import faiss

    sizes = map_array(folder / _SIZES, "int64", inverted_file.nlist)
    capacities, code_bytes = _layout(inverted_file, sizes)
    offsets = np.append(0, capacities.cumsum() * (code_bytes + _ID_BYTES)).tolist()
    if (folder / _LISTS).stat().st_size != offsets[-1]:
        raise ValueError(f"{_LISTS} does not have {offsets[-1]} bytes")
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
    inverted_file.ntotal = rows = int(sizes.sum())
    return rows


def _layout(inverted_file: Any, sizes: Indices) -> tuple[Indices, int]:
    """How many rows each list has room for, and the bytes of a code."""
    block = inverted_file.bbs
    return -(-sizes // block) * block, inverted_file.M2 // 2
