"""The labelled mentions that `train` stores in a model.

The concept index after the last concept's stands for the label CUI-less.
"""

import json
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mcn_uima.model.embeddings import EmbeddingMatrix, Embeddings, map_array
from mcn_uima.model.manifest import ROWS, Manifest, reading
from mcn_uima.text.spelling import key
from mcn_uima.uima.ctakes import likely_tuis

_TEXTS, _EMBEDDINGS, _COUNTS = "labels.json", "labels.npy", "label-counts.npy"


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
        """In how many documents this text has each label.

        `tuis` are those of the mention's class. Labels given in another class are left out.
        """
        votes: Counter[int] = Counter()
        for label in self._by_key.get(key(text), ()):
            if not (tuis and label.mention_class) or likely_tuis(label.mention_class) == tuis:
                votes[label.concept_index] += label.documents
        return votes


def write_labels(folder: Path, labels: Sequence[LabelledText], embeddings: Embeddings) -> None:
    """The labels must be in the order of their concepts."""
    np.save(folder / ROWS / _EMBEDDINGS, embeddings)
    (folder / ROWS / _TEXTS).write_text(json.dumps(labels), encoding="utf-8")


def write_label_counts(folder: Path, documents: NDArray[np.int32]) -> None:
    np.save(folder / ROWS / _COUNTS, documents)


def read_label_counts(folder: Path, manifest: Manifest) -> NDArray[np.int32]:
    """For each concept and then for CUI-less: in how many training documents it was a label."""
    if not (manifest.training or manifest.labels):
        return np.zeros(manifest.concepts + 1, np.int32)
    with reading(folder):
        return map_array(folder / ROWS / _COUNTS, "int32", manifest.concepts + 1)


def seen_concepts(folder: Path, manifest: Manifest) -> set[int]:
    """The indices of the concepts that had training mentions."""
    return set(np.flatnonzero(read_label_counts(folder, manifest)).tolist())
