"""The ranker: a weighted sum of each candidate's features, and the NT-softmax over the sums.

With s_i the score of concept i, and s_0 that of CUI-less, as in Xu and Miller (2022):

    P(i | mention) = exp(s_i / temperature) / sum over j = 0..n of exp(s_j / temperature)
"""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mcn_uima.linking.false_hits import OTHER_SENSE
from mcn_uima.linking.vetoes import Veto
from mcn_uima.linking.weights import CONTEXT, LABELS, START
from mcn_uima.model.manifest import Manifest
from mcn_uima.records import ScoreParts

FEATURES = tuple(START)
EXACT = ""
"""The group of the candidates that have the text itself as a name."""

_COLUMN = {name: column for column, name in enumerate(FEATURES)}
_IS_EVIDENCE = np.array([name in LABELS or name in CONTEXT for name in FEATURES])
_RIGHT_VETOES = 0.9
"""The share of vetoes that are right. See docs/benchmarks.md."""


def as_matrix(rows: Sequence[Mapping[str, float]]) -> NDArray[np.float32]:
    """Features by name, as a matrix with a column for each of `FEATURES`."""
    matrix = np.zeros((len(rows), len(FEATURES)), np.float32)
    for row, features in zip(matrix, rows, strict=True):
        row[[_COLUMN[name] for name in features]] = list(features.values())
    return matrix


class Option(NamedTuple):
    """A candidate. The concept index after the last stands for a sense that has no concept."""

    concept_index: int
    cosine: float
    name: str
    """The name that the mention matches best."""
    group: str
    """Equal for the candidates that share that name, which are senses of it."""
    exactness: int = 0
    """See `Match`."""
    is_name: bool = False
    """Whether the text is that name, or a rewording of it."""
    is_broader: bool = False
    """Whether the text has all the terms of that name, and more."""
    is_near: bool = True
    """Whether it is among the few concepts that the encoder puts nearest to the text."""
    is_own: bool = True
    """False if only the producer suggests it. It then stays out of the softmax, so that the
    probabilities are the same when the output is annotated again."""
    veto: Veto | None = None
    offset: float = 0.0
    """Log-odds that need no weight, such as an abbreviation's share in the site's table."""


class Candidates(NamedTuple):
    """A mention's candidates, ready to be scored."""

    options: Sequence[Option]
    features: NDArray[np.float32]
    """A row for each option, and a last one for CUI-less."""
    truncated: bool
    top_score: float | None = None
    """The score of the best option, if that is an exact name."""
    cuiless_offset: float = 0.0
    log_rest: float = -math.inf
    """See `Neighbours.log_rest`. It counts only in the paper's model."""


class Scored(NamedTuple):
    """A candidate with its score."""

    option: Option
    score: float
    """On the cosine's scale. It is -1 with a veto, which is above no threshold."""
    probability: float
    log_odds: float
    evidence: float
    """The part of the log-odds that comes from labels and from the context."""
    parts: ScoreParts = ()


class Ranking(NamedTuple):
    """One mention's candidates, in plain values that are quick to pickle."""

    concepts: list[Scored]
    """Best first. Those with a veto are last."""
    without_concept: list[Scored]
    """Its senses that have no concept: the label CUI-less, or an expansion that does not link."""
    cuiless_probability: float
    truncated: bool
    ruled_out: Option | None
    """The nearest concept, if it has a veto."""


class Ranker:
    """A model's weights. Without any, a score is the cosine, and this is the paper's model."""

    def __init__(self, manifest: Manifest, threshold: float) -> None:
        self._cuiless_index, self._threshold = manifest.concepts, threshold
        self._temperature = manifest.calibrated_temperature or manifest.temperature
        self._explains, self.slope = manifest.reranks, manifest.slope or manifest.temperature
        cuiless = {"cuiless": (threshold - 1) / self.slope}
        self._weights = np.array([(manifest.weights | cuiless).get(name, 0.0) for name in FEATURES])
        lowest = threshold if manifest.cuiless_score is None else manifest.cuiless_score
        self._absence = min(lowest - threshold, 0) / self._temperature

    def rank(self, candidates: Candidates, *, explain: bool = False) -> Ranking:
        options, terms = candidates.options, candidates.features * self._weights
        log_odds = terms.sum(axis=1)
        log_odds += [*(each.offset for each in options), candidates.cuiless_offset]
        is_concept = [each.concept_index != self._cuiless_index for each in options]
        order = sorted(
            range(len(options)),
            key=lambda n: (bool(options[n].veto), -round(log_odds[n], 5), options[n].concept_index),
        )
        best = next(n for n in order if is_concept[n] and options[n].is_own)

        # A perfect match has log-odds of 0 and a score of 1. No score is higher.
        scores = 1 + self.slope * log_odds
        is_fixed = options[best].exactness and candidates.top_score is not None
        scores += (candidates.top_score if is_fixed else min(scores[best], 1)) - scores[best]
        *probabilities, cuiless = self._probabilities(candidates, scores)

        own = [n for n in order if is_concept[n] and options[n].is_own]
        first = max(own, key=lambda n: (options[n].exactness, options[n].cosine))
        if options[first].veto and (options[best].veto or scores[best] <= self._threshold):
            *probabilities, cuiless = (each * _RIGHT_VETOES for each in (*probabilities, cuiless))
            probabilities[first] = 1 - _RIGHT_VETOES

        evidence = (terms @ _IS_EVIDENCE).tolist()
        concepts, without_concept = list[Scored](), list[Scored]()
        for n in order:
            score = -1.0 if options[n].veto else max(min(float(scores[n]), 1), -1)
            parts = self._parts(options[n], terms[n], score) if explain and self._explains else ()
            scored = Scored(
                options[n], score, probabilities[n], float(log_odds[n]), evidence[n], parts
            )
            (concepts if is_concept[n] else without_concept).append(scored)
        cuiless += sum(each.probability for each in without_concept)
        ruled_out = options[first] if options[first].veto else None
        return Ranking(concepts, without_concept, cuiless, candidates.truncated, ruled_out)

    def _probabilities(self, candidates: Candidates, scores: NDArray[np.float64]) -> list[float]:
        """Of each option, and then of CUI-less."""
        options = candidates.options
        counts = [each.is_own and each.veto in (None, Veto(OTHER_SENSE)) for each in options]
        logits = scores / self._temperature
        log_sum = np.logaddexp.reduce(logits[[*counts, True]], initial=candidates.log_rest)
        probabilities = np.exp(
            logits - np.where([*counts, True], log_sum, np.logaddexp(logits, log_sum))
        )
        if not any(each.exactness and not each.veto for each in options):
            # That no candidate is right does not yet mean that the vocabulary has no such concept.
            absent = logits[-1] + self._absence
            rest = np.logaddexp.reduce(logits[:-1][counts], initial=candidates.log_rest)
            probabilities[-1] = np.exp(absent - np.logaddexp(absent, rest))
        probabilities[:-1] *= [each.veto in (None, Veto(OTHER_SENSE)) for each in options]
        return list(probabilities.tolist())

    def _parts(self, option: Option, terms: NDArray[np.float64], score: float) -> ScoreParts:
        """The cosine, and what each feature adds to it to make the score."""
        parts = {
            "cosine": option.cosine,
            "distance": 0.0 if option.exactness else 1 - option.cosine,
        }
        for name, term in zip(FEATURES, (self.slope * terms).tolist(), strict=True):
            name = "context" if name in CONTEXT else "distance" if "distance" in name else name
            parts[name] = parts.get(name, 0) + term
        rest = f"conflict:{option.veto.kind}" if option.veto else "anchor"
        parts[rest] = score - sum(parts.values())
        return tuple(
            (name, part) for name, part in parts.items() if name == "cosine" or abs(part) > 1e-7
        )
