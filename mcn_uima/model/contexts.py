"""The contexts that a model has learnt: mean embeddings of the windows in which a sense occurs.

`adapt` stores them by concept, and `train` by labelled text and label. Neither stores a window's
text. An embedding here has a row for each of `Window.parts`.
"""

import json
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mcn_uima.model.embeddings import Embeddings, map_array
from mcn_uima.model.manifest import ROWS, Manifest

PARTS = 3

_NOTE_COUNTS, _NOTE_CONTEXTS = "note-counts.npy", "note-contexts.npy"
_LABEL_KEYS, _LABEL_CONTEXTS = "label-contexts.json", "label-contexts.npy"


class MeanContext(NamedTuple):
    """The mean embedding of some windows."""

    embedding: Embeddings
    windows: int


LabelContexts = Mapping[str, Mapping[int, MeanContext]]
"""By a labelled text's `key`, and then by its label's concept index."""


def mean_of(contexts: Sequence[MeanContext]) -> Embeddings:
    """The mean embedding of all their windows."""
    total = sum(each.embedding * np.float32(each.windows) for each in contexts)
    return np.asarray(total / sum(each.windows for each in contexts), np.float32)


def merged(contexts: Sequence[MeanContext]) -> MeanContext:
    return MeanContext(mean_of(contexts), sum(each.windows for each in contexts))


class NoteContexts:
    """What `adapt` learnt from a site's notes. A model that was not adapted has nothing."""

    def __init__(self, folder: Path, manifest: Manifest) -> None:
        self.notes = self._windows = np.zeros(manifest.concepts, np.int32)
        """For each concept, how many notes name it."""
        if manifest.adapted:
            counts = map_array(folder / ROWS / _NOTE_COUNTS, "int32", 2, manifest.concepts)
            self.notes, self._windows = counts
            self._concept_indices = np.flatnonzero(self._windows)
            rows = len(self._concept_indices) + 1
            self._embeddings = _map(folder / ROWS / _NOTE_CONTEXTS, manifest, rows)

    @property
    def centre(self) -> Embeddings:
        """The mean embedding of all windows."""
        return self._row(-1)

    def get(self, concept_index: int) -> MeanContext | None:
        if concept_index >= len(self._windows) or not self._windows[concept_index]:
            return None
        row = int(self._concept_indices.searchsorted(concept_index))
        return MeanContext(self._row(row), int(self._windows[concept_index]))

    def items(self) -> Iterator[tuple[int, MeanContext]]:
        """Each concept that has a context, with it."""
        for row, index in enumerate(self._concept_indices.tolist()):
            yield index, MeanContext(self._row(row), int(self._windows[index]))

    def _row(self, row: int) -> Embeddings:
        return np.asarray(self._embeddings[row], np.float32)


def write_note_contexts(
    folder: Path, notes: NDArray[np.int32], contexts: Mapping[int, MeanContext], centre: Embeddings
) -> None:
    indices, windows = sorted(contexts), np.zeros_like(notes)
    windows[indices] = [contexts[index].windows for index in indices]
    np.save(folder / ROWS / _NOTE_COUNTS, np.stack([notes, windows]))
    embeddings = [*(contexts[index].embedding for index in indices), centre]
    np.save(folder / ROWS / _NOTE_CONTEXTS, np.array(embeddings, np.float16))


def labelled_keys(folder: Path, manifest: Manifest) -> list[tuple[str, int, int]]:
    """The text's key, the concept index and the number of windows, of each labelled context."""
    if not manifest.label_contexts:
        return []
    return list(map(tuple, json.loads((folder / ROWS / _LABEL_KEYS).read_bytes())))


def read_label_contexts(folder: Path, manifest: Manifest) -> LabelContexts:
    contexts: dict[str, dict[int, MeanContext]] = {}
    if keys := labelled_keys(folder, manifest):
        embeddings = _map(folder / ROWS / _LABEL_CONTEXTS, manifest, manifest.label_contexts)
        for (key, concept_index, windows), embedding in zip(keys, embeddings, strict=True):
            contexts.setdefault(key, {})[concept_index] = MeanContext(embedding, windows)
    return contexts


def write_label_contexts(folder: Path, contexts: LabelContexts) -> int:
    """Replace any that the folder has, and return how many there are."""
    rows = [(key, *item) for key in sorted(contexts) for item in sorted(contexts[key].items())]
    if not rows:
        for name in (_LABEL_KEYS, _LABEL_CONTEXTS):
            (folder / ROWS / name).unlink(missing_ok=True)
        return 0
    keys = [(key, concept_index, context.windows) for key, concept_index, context in rows]
    (folder / ROWS / _LABEL_KEYS).write_text(json.dumps(keys), encoding="utf-8")
    embeddings = [context.embedding for *_, context in rows]
    np.save(folder / ROWS / _LABEL_CONTEXTS, np.array(embeddings, np.float16))
    return len(rows)


def _map(path: Path, manifest: Manifest, rows: int) -> Embeddings:
    return map_array(path, "float16", rows, PARTS, manifest.matrices[manifest.layout].dimensions)
