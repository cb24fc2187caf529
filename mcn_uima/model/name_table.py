"""The name table: what the reranker needs to know of each concept's names, as arrays.

Here a concept's labelled texts count among its names, and CUI-less is one more concept, after the
last. `build` and `train` store the table. A model of format 3 or older has none, so the rows for a
batch's candidates are computed when they are needed.
"""

import json
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from functools import lru_cache
from itertools import groupby, islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from mcn_uima.compute.arrays import Array, Arrays, Indices
from mcn_uima.model.concepts import ConceptTable, Unchanged
from mcn_uima.model.embeddings import map_array, open_embeddings, write_npy_header
from mcn_uima.model.labels import LabelledTexts
from mcn_uima.model.manifest import ROWS, Manifest
from mcn_uima.text.spelling import Spelling, spelling_of

_BIGRAMS = "table-bigrams.json"
_CONCEPTS_AT_ONCE = 1_024
_TUI_WORDS = 4
"""A set of TUIs is this many 64-bit words. The highest TUI in UMLS is T204."""


class NameTable(NamedTuple):
    """Concepts, their names and the names' character bigrams, as two nested CSR matrices."""

    name_starts: Array
    """Each concept's first name, and then the number of names."""
    hashes: Array
    """A row of `Spelling.hashes` for each name."""
    bigram_starts: Array
    """Each name's first entry in `bigram_ids`, and then the number of entries."""
    bigram_ids: Array
    sum_norms: Array
    """For each concept, the length of the sum of its names' embeddings."""
    tuis: Array
    """For each concept, its `tui_bits`."""


@lru_cache(maxsize=4_096)
def tui_bits(tuis: tuple[str, ...] | frozenset[str]) -> NDArray[np.int64]:
    """A set of semantic types, with a bit for each. Bit 0 stands for any that UMLS lacks."""
    bits = np.zeros(64 * _TUI_WORDS, np.bool_)
    numbers = (int(tui[1:]) for tui in tuis)
    bits[[number if number < len(bits) else 0 for number in numbers]] = True
    return np.packbits(bits).view("<i8")


class StoredNames:
    """The name table of a model folder, on a device."""

    def __init__(self, folder: Path, arrays: Arrays) -> None:
        table = NameTable(*(map_array(_path(folder, field)) for field in NameTable._fields))
        self._tuis, self._table = table.tuis, NameTable(*map(arrays.to_device, table))
        bigrams = json.loads((folder / ROWS / _BIGRAMS).read_bytes())
        self.bigram_ids: dict[str, int] = {bigram: id_ for id_, bigram in enumerate(bigrams)}

    def select(self, concept_indices: Indices) -> tuple[NameTable, Indices]:
        """A table that has these concepts, and the index of each in it."""
        return self._table, concept_indices

    def slice(self, start: int, stop: int) -> NameTable:
        """The rows of these consecutive concepts. Their starts still count in the whole table."""
        table = self._table
        name_starts = table.name_starts[start : stop + 1]
        bigram_starts = table.bigram_starts[name_starts[0] : name_starts[-1] + 1]
        return NameTable(
            name_starts,
            table.hashes[name_starts[0] : name_starts[-1]],
            bigram_starts,
            table.bigram_ids[bigram_starts[0] : bigram_starts[-1]],
            table.sum_norms[start:stop],
            table.tuis[start:stop],
        )

    def tuis(self, concept_indices: Indices) -> NDArray[np.int64]:
        bits: NDArray[np.int64] = self._tuis[concept_indices]
        return bits


class ComputedNames:
    """Computes rows of the name table, to store them or in place of `StoredNames`."""

    def __init__(self, folder: Path, manifest: Manifest, arrays: Arrays) -> None:
        self._concepts, self._labels = ConceptTable(folder), LabelledTexts(folder, manifest)
        self._cuiless, self._arrays = manifest.concepts, arrays
        # A model with an embedding for each concept uses that, and needs no mean of the names'.
        has_means = "concepts" in manifest.matrices
        self._names = None if has_means else open_embeddings(folder, manifest, "names")
        self.bigram_ids: dict[str, int] = {}

    def select(self, concept_indices: Indices) -> tuple[NameTable, Indices]:
        distinct, places = np.unique(concept_indices, return_inverse=True)
        columns = map(np.concatenate, zip(*_continued(self.blocks(distinct.tolist())), strict=True))
        return NameTable(*map(self._arrays.to_device, columns)), places

    def tuis(self, concept_indices: Indices) -> NDArray[np.int64]:
        distinct, places = np.unique(concept_indices, return_inverse=True)
        bits = np.array(list(map(self._tui_bits, distinct.tolist())))
        return bits[places.reshape(concept_indices.shape)]

    def blocks(self, concept_indices: Iterable[int]) -> Iterator[NameTable]:
        """The table of these concepts, as several smaller tables."""
        remaining, ids = iter(concept_indices), self.bigram_ids
        while block := list(islice(remaining, _CONCEPTS_AT_ONCE)):
            by_concept, sum_norms = zip(*map(self._describe, block), strict=True)
            names = [spelling for spellings in by_concept for spelling in spellings]
            name_starts = np.cumsum([0, *map(len, by_concept)], dtype=np.int64)
            sizes = (len(name.bigrams) for name in names)
            bigram_starts = np.cumsum([0, *sizes], dtype=np.int64)
            bigram_ids = [ids.setdefault(b, len(ids)) for name in names for b in name.bigrams]
            yield NameTable(
                name_starts,
                np.array([name.hashes for name in names], np.int64).reshape(len(names), 3),
                bigram_starts,
                np.array(bigram_ids, np.int32),
                np.array(sum_norms, np.float32),
                np.array(list(map(self._tui_bits, block))),
            )

    def _describe(self, concept_index: int) -> tuple[list[Spelling], float]:
        """The spellings of a concept's names, and the length of their embeddings' sum."""
        texts, embeddings = self._labels.of_concept(concept_index)
        # A labelled text is never an exact name: it counts through its votes.
        labelled = [spelling_of(text)._replace(folded_hash=0) for text in texts]
        if concept_index == self._cuiless:
            return labelled, 1
        spellings = [*map(spelling_of, self._concepts.at(concept_index).names), *labelled]
        if self._names is None:
            return spellings, 1
        total = self._names.of_concept(concept_index).sum(axis=0) + embeddings.sum(axis=0)
        return spellings, max(float(total @ total) ** 0.5, 1e-12)

    def _tui_bits(self, concept_index: int) -> NDArray[np.int64]:
        is_concept = concept_index != self._cuiless
        return tui_bits(self._concepts.at(concept_index).tuis if is_concept else ())


def open_names(folder: Path, manifest: Manifest, arrays: Arrays) -> StoredNames | ComputedNames:
    if manifest.format_version >= 4:
        return StoredNames(folder, arrays)
    return ComputedNames(folder, manifest, arrays)


def write_name_table(folder: Path, manifest: Manifest, unchanged: Unchanged | None = None) -> None:
    """The folder must already have its concepts, embeddings and labelled texts."""
    names, counts = ComputedNames(folder, manifest, Arrays()), dict[Any, int]()
    blocks = names.blocks(range(manifest.concepts + 1))
    if unchanged:
        blocks = _partly_copied(names, unchanged, LabelledTexts(folder, manifest))
    with ExitStack() as stack:
        files = [stack.enter_context(_path(folder, f).open("wb")) for f in NameTable._fields]
        for block in _continued(blocks):
            for file, array in zip(files, block, strict=True):
                if file not in counts:
                    write_npy_header(file, array.dtype, 0, *array.shape[1:])
                counts[file] = counts.get(file, 0) + len(array)
                file.write(array.tobytes())
        for file, array in zip(files, block, strict=True):
            file.seek(0)
            write_npy_header(file, array.dtype, counts[file], *array.shape[1:])
    (folder / ROWS / _BIGRAMS).write_text(json.dumps(list(names.bigram_ids)), encoding="utf-8")


def _partly_copied(
    names: ComputedNames, unchanged: Unchanged, labels: LabelledTexts
) -> Iterator[NameTable]:
    """Blocks for all concepts. Each run of unchanged ones is a slice of the earlier table."""
    earlier = StoredNames(unchanged.folder, Arrays())
    names.bigram_ids.update(earlier.bigram_ids)
    old_indices = np.append(unchanged.old_indices, -1)
    old_indices[labels.concept_indices] = -1  # they may have gained the labels of a merged concept
    shifts = np.where(old_indices < 0, np.inf, old_indices - np.arange(len(old_indices)))
    for shift, run in groupby(range(len(shifts)), shifts.__getitem__):
        while block := list(islice(run, _CONCEPTS_AT_ONCE)):
            if shift == np.inf:
                yield from names.blocks(block)
            else:
                yield earlier.slice(old_indices[block[0]], old_indices[block[-1]] + 1)


def _continued(blocks: Iterable[NameTable]) -> Iterator[NameTable]:
    """The blocks with their starts shifted, so that their arrays joined end to end are a table."""
    names = bigrams = first = 0
    for block in blocks:
        yield block._replace(
            name_starts=(block.name_starts - block.name_starts[0] + names)[first:],
            bigram_starts=(block.bigram_starts - block.bigram_starts[0] + bigrams)[first:],
        )
        names, bigrams, first = names + len(block.hashes), bigrams + len(block.bigram_ids), 1


def _path(folder: Path, field: str) -> Path:
    return folder / ROWS / f"table-{field.replace('_', '-')}.npy"
