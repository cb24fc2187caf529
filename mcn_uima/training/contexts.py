"""Learning contexts: the mean embeddings of the windows in which each sense occurs."""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from itertools import chain
from typing import Generic, TypeVar

import numpy as np

from mcn_uima.corpora.gold import Gold, label_of
from mcn_uima.linking.context_embeddings import Embed
from mcn_uima.linking.site_tables import SiteTables
from mcn_uima.model.contexts import PARTS, LabelContexts, MeanContext, merged
from mcn_uima.model.embeddings import Embeddings
from mcn_uima.progress import progress
from mcn_uima.text.abbreviations import is_short_form
from mcn_uima.text.spelling import key
from mcn_uima.text.windows import Context, Window, windows_of

_WINDOWS_AT_ONCE = 1_024
_MOST_LABELLED_WINDOWS = 32
"""For one text and label. More would take longer, and hardly move the mean."""

Key = TypeVar("Key", bound=Hashable)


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


def learn_label_contexts(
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
