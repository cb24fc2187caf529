"""Learning from labelled mentions: their texts, their counts and the contexts of their senses."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Generic, TypeVar

import numpy as np
from numpy.typing import NDArray

from mcn_uima.corpora.labelled import Gold, label_of
from mcn_uima.encoders import Encoder
from mcn_uima.linking.context import Embed
from mcn_uima.linking.model import Model
from mcn_uima.linking.site_tables import SiteTables
from mcn_uima.messages import progress
from mcn_uima.model.embeddings import Embeddings, normalized
from mcn_uima.model.learnt import (
    PARTS,
    LabelContexts,
    LabelledText,
    LabelledTexts,
    MeanContext,
    merged,
    read_label_contexts,
    read_label_counts,
    write_label_contexts,
    write_label_counts,
    write_labels,
)
from mcn_uima.model.manifest import Manifest
from mcn_uima.text import squeeze
from mcn_uima.text.abbreviations import is_short_form
from mcn_uima.text.terms import key
from mcn_uima.text.windows import WINDOW_TOKENS, Context, Window, windows_of
from mcn_uima.uima.ctakes import likely_tuis, short_class

_WINDOWS_AT_ONCE = 1_024
_MOST_LABELLED_WINDOWS = 32
"""The most windows of one text and label. More would hardly move the mean."""
Key = TypeVar("Key", bound=Hashable)


class LabelWriter:
    """Stores labelled mentions in a draft, beside those of the model that training starts from."""

    def __init__(
        self, draft: Path, start: Model, encoder: Encoder, *, keeps_contexts: bool
    ) -> None:
        """Read the earlier labels. Their contexts can be kept only if the encoder is the same."""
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
        contexts = _learn_label_contexts(
            golds, manifest.concepts, site, self._embed_windows, self._earlier_contexts
        )
        return replace(
            manifest, labels=len(documents), label_contexts=write_label_contexts(draft, contexts)
        )

    def _embed(self, texts: Sequence[str], max_tokens: int | None = None) -> Embeddings:
        return normalized(self._encoder.encode(texts, max_tokens).vectors)

    def _embed_windows(self, texts: Sequence[str]) -> Embeddings:
        if new := [text for text in dict.fromkeys(texts) if text not in self._windows]:
            self._windows.update(zip(new, self._embed(new, WINDOW_TOKENS), strict=True))
        return np.array([self._windows[text] for text in texts])


def count_labels(
    draft: Path, golds: Sequence[Gold], concepts: int, earlier: NDArray[np.int32] | int = 0
) -> None:
    """Store how many documents have each label. A note counts once, however it repeats one."""
    pairs = {(label, origin) for label, _, origin in _occurrences(golds, concepts)}
    counts = np.bincount([label for label, _ in pairs], minlength=concepts + 1)
    write_label_counts(draft, (counts + earlier).astype(np.int32))


def _class_of(gold: Gold) -> str:
    name = gold.labelled.mention.mention_class
    return short_class(name) if likely_tuis(name) else ""


def _occurrences(golds: Sequence[Gold], concepts: int) -> list[tuple[int, Gold, str | int]]:
    occurrences = (
        (label_of(gold, concepts), gold, gold.labelled.origin or i) for i, gold in enumerate(golds)
    )
    return [(label, gold, origin) for label, gold, origin in occurrences if label is not None]


class ContextSums(Generic[Key]):
    """Running sums of windows' embeddings. It holds a window only until its batch is encoded."""

    def __init__(self, embed: Embed) -> None:
        self._embed = embed
        self._waiting: list[tuple[Key, Window]] = []
        self._sums: dict[Key, Embeddings] = {}
        self._counts: dict[Key, int] = defaultdict(int)

    def add(self, sense: Key, window: Window) -> None:
        self._waiting.append((sense, window))
        if len(self._waiting) >= _WINDOWS_AT_ONCE:
            self._encode()

    def means(self) -> dict[Key, MeanContext]:
        self._encode()
        counts = self._counts
        return {
            k: MeanContext(total / np.float32(counts[k]), counts[k])
            for k, total in self._sums.items()
        }

    def _encode(self) -> None:
        if not self._waiting:
            return
        senses, windows = zip(*self._waiting, strict=True)
        embeddings = self._embed([part for window in windows for part in window.parts])
        for sense, embedding in zip(
            senses, embeddings.reshape(len(senses), PARTS, -1), strict=True
        ):
            self._sums[sense] = self._sums.get(sense, np.float32(0)) + embedding
            self._counts[sense] += 1
        self._waiting.clear()


def _learn_label_contexts(
    golds: Sequence[Gold], concepts: int, site: SiteTables, embed: Embed, earlier: LabelContexts
) -> LabelContexts:
    """The contexts of each label of the texts that are short forms or have several labels.

    They are added to the `earlier` ones.
    """
    mentions: dict[str, dict[int, list[Gold]]] = defaultdict(lambda: defaultdict(list))
    for gold in golds:
        if (label := label_of(gold, concepts)) is not None:
            text = site.expand_abbreviations(gold.labelled.mention, by_document=True)
            mentions[key(text)][label].append(gold)
    examples = [
        ((text, label), window)
        for text, by_label in mentions.items()
        if len(by_label) > 1 or is_short_form(text) or text in earlier
        for label, labelled in by_label.items()
        for window in _sample_of_windows(labelled)
    ]
    sums = ContextSums[tuple[str, int]](embed)
    shown = len(examples) > _WINDOWS_AT_ONCE
    for sense, window in progress("Contexts", shown, iterable=examples, unit=" mentions"):
        sums.add(sense, window)
    contexts = {text: dict(by_label) for text, by_label in earlier.items()}
    for (text, label), mean in sums.means().items():
        old = contexts.setdefault(text, {}).get(label)
        contexts[text][label] = merged([old, mean]) if old else mean
    return contexts


def _sample_of_windows(golds: Sequence[Gold]) -> Iterator[Window]:
    step = -(-len(golds) // _MOST_LABELLED_WINDOWS)
    contexts = (Context.of(gold.labelled.mention) for gold in golds[::step])
    return chain.from_iterable(windows_of(context)[0][:1] for context in contexts)
