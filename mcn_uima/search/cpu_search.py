"""Search on a CPU with numpy: a scan of the whole matrix, a block of rows at a time.

Where the model has a quantized index, the scan is of that, and the best concepts are then scored
again from their float32 embeddings. So every cosine that it returns is exact.
"""

import threading
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from itertools import pairwise, takewhile
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from mcn_uima.compute.arrays import HOST, Indices
from mcn_uima.compute.device import threads
from mcn_uima.model.embeddings import EmbeddingMatrix, Embeddings
from mcn_uima.model.quantized_index import QuantizedIndex
from mcn_uima.search import Floats, Neighbours, Search, log_remainder, sorted_neighbours
from mcn_uima.search.top_k import MOST_TEXTS, Scores, TopK

_ROWS_AT_ONCE = 1_024
"""The scores of this many rows stay in the processor's cache."""
_INT8_PRODUCT = "g (uint8[R, D] a, int8[D, M] b) => (int32[R, M] c) { c = MatMulInteger(a, b) }"


class _Block(NamedTuple):
    """The rows of some consecutive concepts. The concepts with most rows are listed first."""

    rows: slice
    concept_indices: Indices
    first_rows: Indices
    """Each concept's first row in the block."""
    longer_than: list[int]
    """How many concepts have more than 1 row, more than 2, and so on."""

    def best_of_each_concept(self, row_scores: NDArray[Any]) -> NDArray[Any]:
        if not self.longer_than:
            return row_scores
        best = row_scores[self.first_rows]
        for step, count in enumerate(self.longer_than, 1):
            np.maximum(best[:count], row_scores[self.first_rows[:count] + step], out=best[:count])
        return best


class CpuSearch(Search):
    """The fast search on a CPU. It does not import torch."""

    def __init__(self, matrix: EmbeddingMatrix, index: QuantizedIndex | None = None) -> None:
        super().__init__(matrix, HOST)
        self._index = index
        if index:
            from mcn_uima.compute.onnx_runtime import session

            self._int8_product = session(_INT8_PRODUCT)

    def nearest(self, embeddings: Embeddings, count: int, temperature: float | None) -> Neighbours:
        search = self._search_quantized if self._index else self._search_exactly
        batches = np.array_split(embeddings, -(-len(embeddings) // MOST_TEXTS))
        results = [search(batch, count, temperature) for batch in batches]
        return Neighbours(*map(np.concatenate, zip(*results, strict=True)))

    def _take(self, rows: Indices) -> Embeddings:
        return self._matrix.take(rows)

    def _search_exactly(
        self, embeddings: Embeddings, count: int, temperature: float | None
    ) -> Neighbours:
        def score(block: _Block) -> Scores:
            return block.best_of_each_concept(self._matrix.vectors[block.rows] @ embeddings.T)

        top = TopK(len(embeddings), count)
        log_sum = _scan(self._blocks, score, top, temperature)
        concept_indices, cosines = top.result()
        log_rest = log_remainder(log_sum, cosines, temperature)
        return sorted_neighbours(concept_indices, cosines, log_rest)

    def _search_quantized(
        self, embeddings: Embeddings, count: int, temperature: float | None
    ) -> Neighbours:
        concept_indices, estimates, log_sum = self._scan_index(embeddings, count, temperature)
        text_indices = np.arange(len(embeddings)).repeat(concept_indices.shape[1])
        cosines, _ = self.pair_cosines(embeddings, text_indices, concept_indices.ravel())
        cosines = cosines.reshape(concept_indices.shape)
        # The index underrates near concepts. Most of the other concepts' weight lies just below
        # the worse half of those kept, so they get the correction that those needed.
        correction = (cosines - estimates)[:, cosines.shape[1] // 2 :].mean(axis=1)
        log_rest = log_remainder(log_sum, estimates, temperature) + correction / (temperature or 1)
        return sorted_neighbours(concept_indices, cosines, log_rest)

    def _scan_index(
        self, embeddings: Embeddings, count: int, temperature: float | None
    ) -> tuple[Indices, Floats, Floats]:
        """The best concepts, their estimated cosines, and the log of the softmax's sum."""
        index, blocks, cancelled = self._index, self._blocks, threading.Event()
        assert index
        codes, scale, offset = index.quantize(embeddings)

        def score(block: _Block) -> Scores:
            [sums] = self._int8_product.run(None, {"a": index.codes[block.rows], "b": codes})
            scores: Scores = np.multiply(block.best_of_each_concept(sums), scale, dtype=np.float32)
            return scores

        def scan_share(number: int) -> Floats:
            share = takewhile(lambda _: not cancelled.is_set(), blocks[number :: len(tops)])
            return _scan(share, score, tops[number], temperature)

        tops = [TopK(len(embeddings), count) for _ in range(min(threads(), len(blocks)))]
        with ThreadPoolExecutor(len(tops)) as pool:
            try:
                log_sum = np.logaddexp.reduce(list(pool.map(scan_share, range(len(tops)))))
            finally:
                cancelled.set()  # so that Ctrl-C need not wait for millions of rows
        for other in tops[1:]:
            tops[0].merge(other)
        concept_indices, scores = tops[0].result()
        return concept_indices, scores + offset[:, None], log_sum + offset / (temperature or 1)

    @cached_property
    def _blocks(self) -> list[_Block]:
        starts, blocks = self._matrix.starts, []
        cuts = starts.searchsorted(range(0, starts[-1], _ROWS_AT_ONCE))
        for first, last in pairwise(np.unique([*cuts, self._matrix.concepts]).tolist()):
            sizes = np.diff(starts[first : last + 1])
            concept_indices = first + np.argsort(-sizes, kind="stable")
            longer_than = (len(sizes) - np.cumsum(np.bincount(sizes))[1:-1]).tolist()
            first_rows = starts[concept_indices] - starts[first]
            rows = slice(starts[first], starts[last])
            blocks.append(_Block(rows, concept_indices, first_rows, longer_than))
        return blocks


def _scan(
    blocks: Iterable[_Block],
    score: Callable[[_Block], Scores],
    top: TopK,
    temperature: float | None,
) -> Floats:
    """Add each block's scores to `top`. Returns the log of the sum of exp(score / temperature)."""
    log_sum = np.full(len(top.best_score), -np.inf)
    for block in blocks:
        top.add(scores := score(block), block.concept_indices)
        if temperature:
            scores -= top.best_score
            scores *= 1 / temperature
            sums = np.exp(scores, out=scores).sum(axis=0).astype(float).clip(min=1e-300)
            shift = top.best_score.astype(float) / temperature
            log_sum = np.logaddexp(log_sum, np.log(sums) + shift)
    return log_sum
