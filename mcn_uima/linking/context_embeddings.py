"""The embeddings that the context step needs: of windows, of their words and of senses' names."""

from collections.abc import Callable, Iterable, Sequence
from functools import cached_property

import numpy as np
from cachetools import LRUCache

from mcn_uima.model.embeddings import Embeddings

_CACHED_TEXTS = 16_384

_TYPICAL_SENTENCES = (
    "the patient was seen today and is doing well with no new complaints",
    "she has a history of hypertension and takes her medications as prescribed",
    "on physical examination he is alert and in no acute distress",
    "the patient was taken to the operating room and tolerated the procedure well",
    "laboratory results were reviewed and were within normal limits",
    "imaging shows no evidence of any acute abnormality",
    "he was admitted to the hospital and started on treatment",
    "we will continue the current dose and follow up in two weeks",
    "she denies fever, pain, nausea or shortness of breath",
    "the risks and benefits were discussed with the patient and the family",
    "this is a 60 year old man who presents for evaluation of his symptoms",
    "the left side was normal in size and appearance",
)
"""Some names are near to any clinical text. The mean of these invented sentences offsets that."""
TYPICAL_WORDS = tuple(" ".join(_TYPICAL_SENTENCES).split())

Embed = Callable[[Sequence[str]], Embeddings]


class ContextEmbeddings:
    """Encodes texts in batches, and caches them. Threads must not share one."""

    def __init__(self, embed: Embed) -> None:
        self._embed = embed
        self._cache: LRUCache[str, Embeddings] = LRUCache(_CACHED_TEXTS)
        self._loaded: dict[str, Embeddings] = {}

    def load(self, texts: Iterable[str]) -> None:
        """Make these texts available to `of`, in place of the earlier ones."""
        wanted = dict.fromkeys(texts)
        self._loaded = {text: self._cache[text] for text in wanted if text in self._cache}
        if missing := [text for text in wanted if text not in self._loaded]:
            embedded = dict(zip(missing, map(np.copy, self._embed(missing)), strict=True))
            self._loaded |= embedded
            self._cache.update(embedded)

    def of(self, texts: Sequence[str]) -> Embeddings:
        return np.array([self._loaded[text] for text in texts])

    @cached_property
    def typical(self) -> Embeddings:
        """The context of any clinical text, with a row for each of `Window.parts`."""
        sentences = self._embed(_TYPICAL_SENTENCES).mean(axis=0)
        words = self._embed(TYPICAL_WORDS).mean(axis=0)
        return np.stack([sentences, words, words])
