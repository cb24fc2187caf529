"""What a model has learnt from labels and notes: labelled texts, and the contexts of senses.

The concept index after the last concept's stands for the label CUI-less.

A context is the mean embedding of the windows in which a sense occurs, with a row for each of
`Window.parts`. `adapt` stores contexts by concept, and `train` by labelled text and label. Neither
stores a window's text.
"""

import json
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mcn_uima.model.embeddings import EmbeddingMatrix, Embeddings, map_array
from mcn_uima.model.manifest import ROWS, Manifest, reading
from mcn_uima.text.terms import key
from mcn_uima.uima.ctakes import likely_tuis

_TEXTS, _EMBEDDINGS, _COUNTS = "labels.json", "labels.npy", "label-counts.npy"
PARTS = 3
_NOTE_COUNTS, _NOTE_CONTEXTS = "note-counts.npy", "note-contexts.npy"
_LABEL_KEYS, _LABEL_CONTEXTS = "label-contexts.json", "label-contexts.npy"


class LabelledText(NamedTuple):
    """A text with one of its labels. The fields are stored in this order."""

    concept_index: int
    text: str
    mention_class: str
    """Empty where the class says nothing of semantic types."""
    documents: int
    """In how many documents the text has this label."""


class LabelledTexts:
    """A model's labelled texts, with their embeddings. A model that was only built has none."""

    def __init__(self, folder: Path, manifest: Manifest) -> None:
        self._labels: list[LabelledText] = []
        dimensions = manifest.matrices[manifest.layout].dimensions
        vectors = np.empty((0, dimensions), np.float32)
        if manifest.labels:
            rows = json.loads((folder / ROWS / _TEXTS).read_bytes())
            self._labels = [LabelledText(*row) for row in rows]
            vectors = map_array(folder / ROWS / _EMBEDDINGS, "float32", len(rows), dimensions)
        if len(self._labels) != manifest.labels:
            raise ValueError(f"it does not have {manifest.labels} labelled texts")

        concept_indices = np.array([label.concept_index for label in self._labels], np.int64)
        self.concept_indices, places = np.unique(concept_indices, return_inverse=True)
        """The concepts that have labelled texts, in ascending order."""
        self.matrix = EmbeddingMatrix(vectors, len(self.concept_indices), places.astype(np.int32))
        """Its concept i is the model's concept `concept_indices[i]`."""
        self._by_key: dict[str, list[LabelledText]] = defaultdict(list)
        self._rows: dict[int, list[int]] = defaultdict(list)
        self._texts: dict[int, list[str]] = defaultdict(list)
        for row, label in enumerate(self._labels):
            self._by_key[key(label.text)].append(label)
            self._rows[label.concept_index].append(row)
            self._texts[label.concept_index].append(label.text)

    def __len__(self) -> int:
        return len(self._labels)

    def __iter__(self) -> Iterator[LabelledText]:
        return iter(self._labels)

    def of_concept(self, concept_index: int) -> tuple[list[str], Embeddings]:
        """The texts that have this label, and their embeddings."""
        rows = self._rows.get(concept_index, [])
        embeddings = (
            self.matrix.vectors[rows[0] : rows[-1] + 1] if rows else self.matrix.vectors[:0]
        )
        return self._texts.get(concept_index, []), embeddings

    def votes(self, text: str, tuis: frozenset[str] = frozenset()) -> Counter[int]:
        """Count the documents in which this text has each label.

        `tuis` are those of the mention's class. Labels given in another class are left out.
        """
        votes: Counter[int] = Counter()
        for label in self._by_key.get(key(text), ()):
            if not (tuis and label.mention_class) or likely_tuis(label.mention_class) == tuis:
                votes[label.concept_index] += label.documents
        return votes


def write_labels(folder: Path, labels: Sequence[LabelledText], embeddings: Embeddings) -> None:
    """Store labelled texts, which must be in the order of their concepts."""
    np.save(folder / ROWS / _EMBEDDINGS, embeddings)
    (folder / ROWS / _TEXTS).write_text(json.dumps(labels), encoding="utf-8")


def write_label_counts(folder: Path, documents: NDArray[np.int32]) -> None:
    np.save(folder / ROWS / _COUNTS, documents)


def read_label_counts(folder: Path, manifest: Manifest) -> NDArray[np.int32]:
    """The number of training documents that had each concept, and then CUI-less, as a label."""
    if not (manifest.training or manifest.labels):
        return np.zeros(manifest.concepts + 1, np.int32)
    with reading(folder):
        return map_array(folder / ROWS / _COUNTS, "int32", manifest.concepts + 1)


def seen_concepts(folder: Path, manifest: Manifest) -> set[int]:
    """The indices of the concepts that had training mentions."""
    return set(np.flatnonzero(read_label_counts(folder, manifest)).tolist())


class MeanContext(NamedTuple):
    """The mean embedding of some windows."""

    embedding: Embeddings
    windows: int


LabelContexts = Mapping[str, Mapping[int, MeanContext]]
"""The contexts of labelled texts: by a text's `key`, and then by its label's concept index."""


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
        """Yield the index of each concept that has a context, with that context."""
        for row, index in enumerate(self._concept_indices.tolist()):
            yield index, MeanContext(self._row(row), int(self._windows[index]))

    def _row(self, row: int) -> Embeddings:
        return np.asarray(self._embeddings[row], np.float32)


def write_note_contexts(
    folder: Path, notes: NDArray[np.int32], contexts: Mapping[int, MeanContext], centre: Embeddings
) -> None:
    """Store what `adapt` learnt. `notes` says how many notes name each concept."""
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
        for (text, concept_index, windows), embedding in zip(keys, embeddings, strict=True):
            contexts.setdefault(text, {})[concept_index] = MeanContext(embedding, windows)
    return contexts


def write_label_contexts(folder: Path, contexts: LabelContexts) -> int:
    """Replace any that the folder has, and return how many there are."""
    rows = [(text, *item) for text in sorted(contexts) for item in sorted(contexts[text].items())]
    if not rows:
        for name in (_LABEL_KEYS, _LABEL_CONTEXTS):
            (folder / ROWS / name).unlink(missing_ok=True)
        return 0
    keys = [(text, concept_index, context.windows) for text, concept_index, context in rows]
    (folder / ROWS / _LABEL_KEYS).write_text(json.dumps(keys), encoding="utf-8")
    embeddings = [context.embedding for *_, context in rows]
    np.save(folder / ROWS / _LABEL_CONTEXTS, np.array(embeddings, np.float16))
    return len(rows)


def _map(path: Path, manifest: Manifest, rows: int) -> Embeddings:
    return map_array(path, "float16", rows, PARTS, manifest.matrices[manifest.layout].dimensions)
