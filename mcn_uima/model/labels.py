"""A site's labelled mentions, as a model keeps them."""

import json
from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from mcn_uima.model.embeddings import EmbeddingMatrix, Embeddings, read_label_counts
from mcn_uima.model.manifest import ROWS, Manifest
from mcn_uima.search.cpu_search import Search
from mcn_uima.text.spelling import key
from mcn_uima.uima.semantic_types import likely_tuis

_TEXTS, _VECTORS = "labels.json", "labels.npy"


class Label(NamedTuple):
    concept_index: int
    """A concept's. The one after the last is CUI-less."""
    text: str
    mention_class: str
    """Empty where it says nothing of semantic types."""
    documents: int
    """In how many the text has this label."""


def write_labels(folder: Path, labels: Sequence[Label], unit_vectors: Embeddings) -> None:
    """The labels are in the order of their positions."""
    np.save(folder / ROWS / _VECTORS, unit_vectors)
    (folder / ROWS / _TEXTS).write_text(json.dumps(labels), encoding="utf-8")


class Labels:
    def __init__(self, folder: Path, manifest: Manifest) -> None:
        self._labels: list[Label] = []
        self._vectors = np.empty((0, manifest.matrices[manifest.layout].dimensions), np.float32)
        if manifest.labels:
            self._labels = [
                Label(*row) for row in json.loads((folder / ROWS / _TEXTS).read_bytes())
            ]
            self._vectors = np.load(folder / ROWS / _VECTORS, mmap_mode="c").view(np.ndarray)
        if not manifest.labels == len(self._labels) == len(self._vectors):
            raise ValueError(f"it does not have {manifest.labels} labelled texts")
        self._concept_indices = np.array([label.concept_index for label in self._labels], np.int64)
        self._labelled, owners = np.unique(self._concept_indices, return_inverse=True)
        rows = EmbeddingMatrix(self._vectors, len(self._labelled), owners.astype(np.int32))
        self._search = Search(rows)
        self._by_text: dict[str, list[Label]] = defaultdict(list)
        for label in self._labels:
            self._by_text[key(label.text)].append(label)
        counts = np.log1p(read_label_counts(folder, manifest))
        self.priors = counts / max(counts[:-1].max(), np.log(2))
        """For each position: 0 if it was never labelled, and 1 for the commonest concept."""

    def of(self, concept_index: int) -> tuple[list[str], Embeddings]:
        span = slice(*self._concept_indices.searchsorted([concept_index, concept_index + 1]))
        return [label.text for label in self._labels[span]], self._vectors[span]

    def votes(self, text: str, likely: frozenset[str]) -> Counter[int]:
        """In how many documents this very text has each label, except under another class."""
        votes: Counter[int] = Counter()
        for label in self._by_text.get(key(text), ()):
            if not (likely and label.mention_class) or likely_tuis(label.mention_class) == likely:
                votes[label.concept_index] += label.documents
        return votes

    def nearest(self, units: Embeddings, count: int) -> list[list[int]]:
        """For each mention, the positions with the nearest labelled texts."""
        if not self._labels:
            return [[] for _ in units]
        return [
            self._labelled[one.concept_indices].tolist() for one in self._search.rank(units, count)
        ]
