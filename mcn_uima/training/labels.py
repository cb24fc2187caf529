"""Storing a site's labelled mentions in a model."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from torch.nn.functional import normalize

from mcn_uima.corpora.gold import Gold, label_of
from mcn_uima.encoders.torch_encoder import TorchEncoder
from mcn_uima.linking.model import Model
from mcn_uima.model.contexts import read_label_contexts, write_label_contexts
from mcn_uima.model.embeddings import Embeddings
from mcn_uima.model.labels import (
    LabelledText,
    LabelledTexts,
    read_label_counts,
    write_label_counts,
    write_labels,
)
from mcn_uima.model.manifest import Manifest
from mcn_uima.text import squeeze
from mcn_uima.text.windows import WINDOW_TOKENS
from mcn_uima.training.contexts import learn_label_contexts
from mcn_uima.uima.semantic_types import likely_tuis, short_class


def count_labels(
    draft: Path, golds: Sequence[Gold], concepts: int, earlier: NDArray[np.int32] | int = 0
) -> None:
    """Store how many documents have each label. A note counts once, however it repeats one."""
    pairs = {(label, origin) for label, _, origin in _occurrences(golds, concepts)}
    counts = np.bincount([label for label, _ in pairs], minlength=concepts + 1)
    write_label_counts(draft, (counts + earlier).astype(np.int32))


class LabelWriter:
    """Stores labelled mentions in a draft, beside those of the model that training starts from."""

    def __init__(
        self, draft: Path, start: Model, encoder: TorchEncoder, *, keeps_contexts: bool
    ) -> None:
        """The earlier labels' contexts can be kept only if the encoder is the same."""
        self._draft, self._site, self._encoder = draft, start.site, encoder
        folder, old = start.folder, start.manifest
        self._earlier = Counter({each[:3]: each.documents for each in LabelledTexts(folder, old)})
        self._earlier_counts = read_label_counts(folder, old)
        self._earlier_contexts = read_label_contexts(folder, old) if keeps_contexts else {}
        self._windows: dict[str, Embeddings] = {}

    def write(self, manifest: Manifest, golds: Sequence[Gold]) -> Manifest:
        """Store each mention twice: as it was written, and with its abbreviations spelt out."""
        draft, site = self._draft, self._site
        distinct = {
            (label, text, _class_of(gold), origin)
            for label, gold, origin in _occurrences(golds, manifest.concepts)
            for text in (
                squeeze(gold.text),
                site.expand_abbreviations(gold.labelled.mention, by_document=True),
            )
        }
        documents = self._earlier + Counter(fields[:3] for fields in distinct)
        labels = sorted(LabelledText(*fields, count) for fields, count in documents.items())
        write_labels(draft, labels, self._embed([label.text for label in labels]))
        count_labels(draft, golds, manifest.concepts, self._earlier_counts)
        contexts = learn_label_contexts(
            golds, manifest.concepts, site, self._embed_windows, self._earlier_contexts
        )
        return replace(
            manifest, labels=len(documents), label_contexts=write_label_contexts(draft, contexts)
        )

    def _embed(self, texts: Sequence[str], max_tokens: int | None = None) -> Embeddings:
        return normalize(self._encoder.encode(texts, max_tokens).vectors).cpu().numpy()

    def _embed_windows(self, texts: Sequence[str]) -> Embeddings:
        if new := [text for text in dict.fromkeys(texts) if text not in self._windows]:
            self._windows.update(zip(new, self._embed(new, WINDOW_TOKENS), strict=True))
        return np.array([self._windows[text] for text in texts])


def _class_of(gold: Gold) -> str:
    name = gold.labelled.mention.mention_class
    return short_class(name) if likely_tuis(name) else ""


def _occurrences(golds: Sequence[Gold], concepts: int) -> list[tuple[int, Gold, str | int]]:
    occurrences = (
        (label_of(gold, concepts), gold, gold.labelled.origin or i) for i, gold in enumerate(golds)
    )
    return [(label, gold, origin) for label, gold, origin in occurrences if label is not None]
