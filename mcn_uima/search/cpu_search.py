"""The NT-softmax layer on a CPU.

Where the model has a sketch, that finds the best few concepts, and their float32 rows then score
them. So every similarity that leaves here is exact.
"""

import threading
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import takewhile
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from mcn_uima.compute.device import threads
from mcn_uima.linking.ranking import SPARE_RANKS, Ranking, rankings_of
from mcn_uima.model.embeddings import EmbeddingMatrix, Embeddings
from mcn_uima.model.quantized_index import QuantizedIndex
from mcn_uima.search.top_k import MOST_MENTIONS, Best, Numbers

_ROWS_AT_ONCE = 1_024
"""Their scores stay in the processor's cache."""
_FEWEST_RANKS = 16
"""Up to this, the same concepts are scored exactly, so `top_k` moves no probability."""
_PRODUCT = "g (uint8[R, D] a, int8[D, M] b) => (int32[R, M] c) { c = MatMulInteger(a, b) }"

Logs = NDArray[np.float64]


class _Block(NamedTuple):
    span: slice
    concept_indices: Numbers
    firsts: Numbers | None
    """Each concept's first row, those with most rows first. None where each has one."""
    longer: Numbers | None
    """How many concepts have more than 1 row, more than 2, and so on."""

    def best_rows(self, scores: NDArray[Any]) -> NDArray[Any]:
        if self.firsts is None or self.longer is None:
            return scores
        best = scores[self.firsts]
        for step, count in enumerate(self.longer.tolist(), 1):
            np.maximum(best[:count], scores[self.firsts[:count] + step], out=best[:count])
        return best


class Search:
    def __init__(
        self,
        rows: EmbeddingMatrix,
        sketch: QuantizedIndex | None = None,
        softmax: tuple[float, float] | None = None,
    ) -> None:
        """`softmax` is the temperature and the threshold. Without it only cosines count."""
        self._rows, self._sketch, self._sums = rows, sketch, bool(softmax)
        self._temperature, self._threshold = softmax if softmax else (1.0, 0.0)
        self._blocks = _blocks(rows)
        if sketch:
            from mcn_uima.compute.onnx_runtime import session

            self._product = session(_PRODUCT)

    def rank(self, units: Embeddings, top_k: int) -> list[Ranking]:
        batches = np.array_split(units, -(-len(units) // MOST_MENTIONS))
        return [ranking for batch in batches for ranking in self._rank(batch, top_k)]

    def _rank(self, units: Embeddings, top_k: int) -> list[Ranking]:
        keep, temperature = 2 * max(top_k, _FEWEST_RANKS) + SPARE_RANKS, self._temperature
        if self._sketch:
            concept_indices, rough, log_sum = self._scan_sketch(self._sketch, units, keep)
            scores = np.stack(list(map(self._rows.cosines, concept_indices, units)))
            log_sum = _mended(log_sum, rough / temperature, scores.astype(float) / temperature)
        else:
            product = partial(self._exact_scores, units)
            best, log_sum = self._scan(product, len(units), keep, self._blocks)
            concept_indices, scores = best.result()
        return rankings_of(scores, concept_indices, log_sum, top_k, temperature, self._threshold)

    def _exact_scores(self, units: Embeddings, block: _Block) -> Embeddings:
        return block.best_rows(self._rows.vectors[block.span] @ units.T)

    def _scan_sketch(
        self, sketch: QuantizedIndex, units: Embeddings, keep: int
    ) -> tuple[Numbers, Logs, Logs]:
        codes, scale, offset = sketch.code(units)

        def product(block: _Block) -> Embeddings:
            [sums] = self._product.run(None, {"a": sketch.rows[block.span], "b": codes})
            scores: Embeddings = np.multiply(block.best_rows(sums), scale, dtype=np.float32)
            return scores

        count, ended = min(threads(), len(self._blocks)), threading.Event()
        shares = [
            takewhile(lambda _: not ended.is_set(), self._blocks[n::count]) for n in range(count)
        ]
        with ThreadPoolExecutor(count) as pool:
            try:
                parts = list(pool.map(partial(self._scan, product, len(units), keep), shares))
            finally:
                ended.set()  # so that Ctrl-C need not wait for millions of rows
        best = parts[0][0]
        for other, _ in parts[1:]:
            best.join(other)
        concept_indices, scores = best.result()
        log_sum = np.logaddexp.reduce([own for _, own in parts])
        return concept_indices, scores + offset[:, None], log_sum + offset / self._temperature

    def _scan(
        self,
        product: Callable[[_Block], Embeddings],
        size: int,
        keep: int,
        blocks: Iterable[_Block],
    ) -> tuple[Best, Logs]:
        best, log_sum = Best(size, keep), np.full(size, -np.inf)
        for block in blocks:
            best.offer(scores := product(block), block.concept_indices)
            if self._sums:
                scores -= best.peak
                scores *= 1 / self._temperature
                sums = np.exp(scores, out=scores).sum(axis=0).astype(float).clip(min=1e-300)
                peak = best.peak.astype(float) / self._temperature
                log_sum = np.logaddexp(log_sum, np.log(sums) + peak)
        return best, log_sum


def _mended(log_sum: Logs, rough: Logs, exact: Logs) -> Logs:
    """The sum over all concepts, with the kept ones' exact terms in place of the sketch's.

    The sketch underrates near concepts. The rest get the correction that the worse half of the
    kept ones needed, since most of their weight lies just below those.
    """
    kept = np.logaddexp.reduce(rough, axis=1)
    rest = log_sum + np.log((-np.expm1((kept - log_sum).clip(max=0))).clip(min=1e-300))
    half = rough.shape[1] // 2
    correction = (exact - rough)[:, half:].mean(axis=1)
    mended: Logs = np.logaddexp(np.logaddexp.reduce(exact, axis=1), rest + correction)
    return mended


def _blocks(rows: EmbeddingMatrix) -> list[_Block]:
    """They are cut between concepts."""
    starts = rows.starts
    cuts = np.unique([*starts.searchsorted(range(0, starts[-1], _ROWS_AT_ONCE)), rows.concepts])
    blocks = []
    for first, last in zip(cuts.tolist(), cuts[1:].tolist(), strict=False):
        span, sizes = slice(starts[first], starts[last]), np.diff(starts[first : last + 1])
        order = np.argsort(-sizes, kind="stable")
        firsts = starts[first + order] - starts[first] if sizes.max() > 1 else None
        longer = len(sizes) - np.cumsum(np.bincount(sizes))[1:-1] if sizes.max() > 1 else None
        blocks.append(_Block(span, first + order, firsts, longer))
    return blocks
