"""The features of a candidate that depend on the mention's text alone.

They are computed on the model's device, for many pairs of a text and a concept at once.
docs/method.md defines each feature.
"""

from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from mcn_uima.compute.arrays import Array, Arrays, Indices
from mcn_uima.encoders import EncodedTexts
from mcn_uima.model.labels import LabelledTexts
from mcn_uima.model.name_table import ComputedNames, NameTable, StoredNames
from mcn_uima.search import Search
from mcn_uima.text.spelling import spelling_of

TEXT_FEATURES = ("name", "row", "spelling", "is_name", "nearest_name", "name_count")
"""The columns that `TextFeatures` returns. `nearest_name` numbers the best spelt name."""

_TEXTS_AT_ONCE = 512
_BEST_MISSPELLING = 0.85
"""The highest cosine that a fuzzy match is given. It is too low to link on spelling alone,
because "ileum" is no misspelling of "ilium"."""
_IF_MARKS_DIFFER = 0.8
"""The factor on `spelling` where two texts differ in a number, a lone letter or a sign."""


class TextFeatures:
    """Computes the text features, from a model's embeddings and name table."""

    def __init__(
        self,
        arrays: Arrays,
        searches: Mapping[str, Search],
        names: StoredNames | ComputedNames,
        labels: LabelledTexts,
        cuiless_index: int,
    ) -> None:
        """`searches` has the matrices "names" or "concepts" or both, and "labels"."""
        self._arrays, self._searches, self._names = arrays, searches, names
        self._cuiless_index = cuiless_index
        labelled = labels.concept_indices
        in_labels = np.full(cuiless_index + 1, len(labelled))
        in_labels[labelled] = np.arange(len(labelled))
        self._index_in_labels = arrays.to_device(in_labels)

    def __call__(
        self,
        texts: Sequence[str],
        encoded: EncodedTexts,
        text_indices: Indices,
        concept_indices: Indices,
        is_fuzzy_match: NDArray[np.bool_],
    ) -> NDArray[np.float32]:
        """A row for each pair. The pairs are sorted by text, and each text has at least one."""
        arrays, xp, parts = self._arrays, self._arrays.xp, []
        table, table_indices = self._names.select(concept_indices)
        rows = np.array(encoded.rows)[text_indices]
        columns = (text_indices, rows, concept_indices, table_indices, is_fuzzy_match)
        for first in range(0, len(texts), _TEXTS_AT_ONCE):
            span = slice(*text_indices.searchsorted([first, first + _TEXTS_AT_ONCE]))
            numbers, rows, concepts, entries, is_fuzzy = (
                arrays.to_device(c[span]) for c in columns
            )
            some_texts = texts[first : first + _TEXTS_AT_ONCE]
            spelling, *of_names = self._compare_letters(some_texts, numbers - first, table, entries)
            name, row = self._cosines(encoded.embeddings, rows, concepts, table.sum_norms[entries])
            # An encoder's word pieces make nothing of a misspelling, so its spelling stands in.
            least = xp.where(is_fuzzy, spelling.clip(max=_BEST_MISSPELLING), -1)
            parts.append(
                xp.stack([xp.maximum(name, least), xp.maximum(row, least), spelling, *of_names], 1)
            )
        return arrays.to_host(xp.concatenate(parts)).astype(np.float32)

    def _cosines(
        self, embeddings: Array, rows: Array, concepts: Array, sum_norms: Array
    ) -> tuple[Array, Array]:
        """The cosine with each concept's nearest name, and with the concept's own embedding."""
        xp, searches = self._arrays.xp, self._searches
        names = searches["names" if "names" in searches else "concepts"]
        best_name, name_sum = names.pair_cosines(embeddings, rows, concepts)
        in_labels = self._index_in_labels[concepts]
        best_label, label_sum = searches["labels"].pair_cosines(embeddings, rows, in_labels)
        if "concepts" in searches:
            row, _ = searches["concepts"].pair_cosines(embeddings, rows, concepts)
        else:
            row = (name_sum + label_sum) / sum_norms  # the cosine with the mean of them all
        # Texts that were labelled CUI-less have nothing in common, so their mean means nothing.
        row = xp.where(concepts == self._cuiless_index, best_label, row)
        return xp.maximum(best_name, best_label), row

    def _compare_letters(
        self, texts: Sequence[str], text_indices: Array, table: NameTable, entries: Array
    ) -> tuple[Array, ...]:
        """For each pair: the features from `spelling` on."""
        arrays, xp = self._arrays, self._arrays.xp
        hashes, bigram_counts, has_bigram = map(arrays.to_device, self._describe(texts))

        # From here on, arrays have an element for each name of each pair.
        name_counts = table.name_starts[entries + 1] - table.name_starts[entries]
        names = arrays.ranges(table.name_starts[entries], name_counts)
        text_of_name = arrays.repeat(text_indices, name_counts)
        same_folded, same_key, same_marks = (table.hashes[names] == hashes[text_of_name]).T

        sizes = table.bigram_starts[names + 1] - table.bigram_starts[names]
        bigrams = table.bigram_ids[arrays.ranges(table.bigram_starts[names], sizes)]
        cells = arrays.repeat(text_of_name * has_bigram.shape[1], sizes) + bigrams
        shared = arrays.segment_sum(has_bigram.ravel()[cells], sizes)
        cosines = shared / xp.sqrt(sizes * bigram_counts[text_of_name])
        cosines = xp.where(same_marks, cosines, cosines * _IF_MARKS_DIFFER)

        # A name in the text's own letter case wins. Where there is none, any case will do.
        match = arrays.segment_max(same_folded * (1 + same_key), name_counts)
        best_match = arrays.segment_max(match, xp.bincount(text_indices))[text_indices]

        spelling = arrays.segment_max(cosines, name_counts)
        # Of equally near names it is the first, counted down from the concept's last.
        is_nearest = cosines > arrays.repeat(spelling, name_counts) - 1e-6
        from_last = arrays.repeat(table.name_starts[entries + 1], name_counts) - names
        nearest = name_counts - arrays.segment_max(from_last * is_nearest, name_counts)
        return spelling, xp.sign(match) * (match == best_match), nearest, name_counts

    def _describe(self, texts: Sequence[str]) -> tuple[Array, Array, Array]:
        """The texts' hashes, their numbers of bigrams, and a matrix of texts by known bigrams."""
        spellings, ids = list(map(spelling_of, texts)), self._names.bigram_ids
        counts = np.array([len(spelling.bigrams) for spelling in spellings])
        unknown = len(ids)
        columns = [ids.get(bigram, unknown) for each in spellings for bigram in each.bigrams]
        has_bigram = np.zeros((len(texts), unknown + 1), np.bool_)
        has_bigram[np.arange(len(texts)).repeat(counts), columns] = True
        return np.array([spelling.hashes for spelling in spellings], np.int64), counts, has_bigram
