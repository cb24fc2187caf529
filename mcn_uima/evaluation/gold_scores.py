"""Scores two runs against the gold: precision, recall and F1, and the spans fixed and broken.

A claim is a distinct concept id on a span. It is right if the gold has that id on that very span.
"""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from mcn_uima.evaluation.alignment import AlignedGold
from mcn_uima.evaluation.changes import DocumentConcepts, claims_by
from mcn_uima.evaluation.scores import interval
from mcn_uima.text import Span
from mcn_uima.uima.ctakes import CUILESS

Ids = frozenset[str]


@dataclass
class ClaimCounts:
    """One run's claims, those that are right, and the claims of the gold."""

    claims: int = 0
    right: int = 0
    gold: int = 0

    def add(self, claimed: Ids, gold: Ids) -> None:
        self.claims += len(claimed)
        self.right += len(claimed & gold)
        self.gold += len(gold)

    def as_json(self) -> dict[str, float | None]:
        return {
            "claims": self.claims,
            "right": self.right,
            "precision": _share(self.right, self.claims),
            "recall": _share(self.right, self.gold),
            "f1": _share(2 * self.right, self.claims + self.gold),
        }


class SpanScores:
    """Both runs' scores on one set of spans."""

    def __init__(self) -> None:
        self.before, self.after = ClaimCounts(), ClaimCounts()
        self._spans = 0
        self._is_fixed: list[bool] = []
        self._documents: list[str] = []

    def add(self, document: str, before: Ids, after: Ids, gold: Ids) -> None:
        """A span is broken if it lost right concepts or gained wrong ones, by their numbers.

        Otherwise it is fixed if it gained right ones or lost wrong ones.
        """
        self._spans += 1
        self.before.add(before, gold)
        self.after.add(after, gold)
        right_gained = len(after & gold) - len(before & gold)
        wrong_lost = len(before - gold) - len(after - gold)
        if right_gained or wrong_lost:
            self._is_fixed.append(right_gained >= 0 and wrong_lost >= 0)
            self._documents.append(document)

    def as_json(self) -> dict[str, Any]:
        fixed, changed = sum(self._is_fixed), len(self._is_fixed)
        return {
            "spans": self._spans,
            "before": self.before.as_json(),
            "after": self.after.as_json(),
            "fixed": fixed,
            "broken": changed - fixed,
            "fixed_share": _share(fixed, changed),
            "interval": interval(self._is_fixed, self._documents) if changed else None,
        }


class GoldScorer:
    """Accumulates both runs' scores, a document at a time."""

    def __init__(self, canonical_id: Callable[[str], str]) -> None:
        self._canonical_id = canonical_id
        self.documents = 0
        self.gold_spans = SpanScores()
        self.all_spans = SpanScores()
        """Here a span that the gold lacks has no right concept."""

    def add(self, before: DocumentConcepts, after: DocumentConcepts, gold: AlignedGold) -> None:
        self.documents += 1
        gold_ids: defaultdict[Span, Ids] = defaultdict(frozenset)
        for span, labelled in gold.mentions:
            gold_ids[span] |= frozenset(labelled.ids) - {CUILESS.id}
        old, new = (claims_by(side.mentions, gold.span_of) for side in (before, after))
        for span in sorted({*gold_ids, *old, *new}):
            ids = (old[span], new[span], gold_ids.get(span, frozenset()))
            canonical = [frozenset(map(self._canonical_id, side)) for side in ids]
            self.all_spans.add(after.name, *canonical)
            if span in gold_ids:
                self.gold_spans.add(after.name, *canonical)

    def as_json(self) -> dict[str, Any]:
        return {
            "documents": self.documents,
            "concepts": self.gold_spans.before.gold,
            "gold_spans": self.gold_spans.as_json(),
            "all_spans": self.all_spans.as_json(),
        }


def _share(part: int, whole: int) -> float | None:
    return part / whole if whole else None
