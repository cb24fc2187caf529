"""The comparison of two runs' outputs: how their concepts differ, and which is nearer to the gold.

A claim is a distinct concept id on a span. It is right if the gold has that id on that very span.
"""

import logging
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import asdict, dataclass
from functools import cache
from itertools import zip_longest
from typing import Any, TypeVar

from mcn_uima.corpora.labelled import bare_id, sole_concept
from mcn_uima.errors import DocumentError, McnError
from mcn_uima.evaluation.alignment import AlignedGold, GoldIndex, Unscorable, document_key
from mcn_uima.evaluation.outputs import (
    DocumentConcepts,
    LazyDocument,
    MentionConcepts,
    OutputReader,
)
from mcn_uima.evaluation.scorer import Score
from mcn_uima.messages import printable
from mcn_uima.model.concepts import ConceptTable
from mcn_uima.text import Span
from mcn_uima.uima.ctakes import CUILESS

log = logging.getLogger(__name__)

Key = TypeVar("Key", bound=Hashable)
Ids = frozenset[str]
FAILED = "could not be read"


class Comparison:
    """The changes between two runs' outputs, and both runs' scores where there is gold."""

    def __init__(
        self, gold: GoldIndex | None, concepts: ConceptTable | None, *, with_text: bool
    ) -> None:
        """Start a comparison. A model's `concepts` give names, and let alternate ids match."""
        self._gold, self._concepts = gold, concepts
        self.documents = self._scored_documents = 0
        self._changes = ChangeCounter(with_text=with_text)
        self._found = {"before": 0, "after": 0}
        self.gold_spans, self.all_spans = SpanScores(), SpanScores()
        self.not_compared, self.not_scored, self.unused_gold = LeftOut(), LeftOut(), LeftOut()
        self._canonical_id = cache(self._find_canonical_id)

    def run(self, before: OutputReader, after: OutputReader) -> None:
        """Compare every document. It is an error if none can be compared, or scored."""
        for (name, read_before), (_, read_after) in self._pairs(before, after):
            try:
                self._add(read_before(), read_after())
            except DocumentError as error:
                log.error("%s", error)
                self.not_compared.add(FAILED, name)
        for reader in (before, after):
            for warning in reader.warnings():
                log.warning("%s: %s", reader.path, warning)
        for document in self._gold.unmatched if self._gold else ():
            self.unused_gold.add("match no compared document", document.name)

        if not self.documents:
            raise McnError(
                " ".join(["No document can be compared.", *self.not_compared.describe()])
            )
        if not (before.mentions or after.mentions):
            hint = " For gold of another producer, pass --gold-mention-type, not --mention-type."
            raise McnError("Neither side has a mention." + (hint if self._gold else ""))
        if self._gold and not self._scored_documents:
            reasons = self.not_scored.describe() + self.unused_gold.describe("Gold documents")
            raise McnError(" ".join(["No document can be scored against the gold.", *reasons]))

    def as_json(self, top: int) -> dict[str, Any]:
        """The figures of `compare --json`, with the `top` commonest changes."""
        changes = self._changes.commonest(top)
        ids = sorted({id_ for change in changes for id_ in change["before"] + change["after"]})
        named = {id_: sole_concept(id_, self._concepts) for id_ in ids}
        gold = {
            "documents": self._scored_documents,
            "concepts": self.gold_spans.before.gold,
            "gold_spans": self.gold_spans.as_json(),
            "all_spans": self.all_spans.as_json(),
            "not_scored": dict(self.not_scored.counts),
            "unmatched_gold_documents": self.unused_gold.counts.total(),
        }
        return {
            "documents": self.documents,
            "not_compared": dict(self.not_compared.counts),
            "found": self._found,
            "concepts": asdict(self._changes.total),
            "by_class": {k: asdict(counts) for k, counts in sorted(self._changes.by_class.items())},
            "changes": changes,
            "names": {id_: concept.name for id_, concept in named.items() if concept},
            "gold": gold if self._gold else None,
        }

    def _add(self, before: DocumentConcepts, after: DocumentConcepts) -> None:
        shared_views = before.texts.keys() & after.texts.keys()
        if any(before.texts[view] != after.texts[view] for view in shared_views):
            self.not_compared.add("have another text in AFTER", after.name)
            return
        self.documents += 1
        self._changes.add(before, after)
        for name, side in (("before", before), ("after", after)):
            self._found[name] += sum(mention.found for mention in side.mentions)
        if self._gold:
            try:
                self._score(before, after, self._gold.align(before, after))
            except Unscorable as reason:
                self.not_scored.add(str(reason), after.name)

    def _score(self, before: DocumentConcepts, after: DocumentConcepts, gold: AlignedGold) -> None:
        self._scored_documents += 1
        gold_ids: defaultdict[Span, Ids] = defaultdict(frozenset)
        for span, labelled in gold.mentions:
            gold_ids[span] |= frozenset(labelled.ids) - {CUILESS.id}
        old, new = (_claims_by(side.mentions, gold.span_of) for side in (before, after))
        for span in sorted({*gold_ids, *old, *new}):
            ids = (old[span], new[span], gold_ids.get(span, frozenset()))
            canonical = [frozenset(map(self._canonical_id, side)) for side in ids]
            self.all_spans.add(after.name, *canonical)
            if span in gold_ids:
                self.gold_spans.add(after.name, *canonical)

    def _find_canonical_id(self, id_: str) -> str:
        """The one spelling that all the ids of a concept share."""
        concept = sole_concept(id_, self._concepts)
        if concept is None or bare_id(id_) in concept.possible_cuis:  # those are different concepts
            return bare_id(id_)
        return bare_id(concept.id)

    def _pairs(
        self, before: OutputReader, after: OutputReader
    ) -> Iterator[tuple[LazyDocument, LazyDocument]]:
        """Reads both sides in step, so that few documents wait if their orders are alike."""
        if before.is_one_document and after.is_one_document:
            yield from zip(before.documents(), after.documents(), strict=True)
            return
        waiting: tuple[dict[str, LazyDocument], ...] = ({}, {})
        for step in zip_longest(_by_key(before), _by_key(after)):
            for side, keyed in enumerate(step):
                if keyed:
                    key, waiting[side][key] = keyed
                    if key in waiting[1 - side]:
                        yield waiting[0].pop(key), waiting[1].pop(key)
        for label, unpaired in zip(("BEFORE", "AFTER"), waiting, strict=True):
            for name, _ in unpaired.values():
                self.not_compared.add(f"only {label} has", name)


def _claims_by(
    mentions: Iterable[MentionConcepts], key: Callable[[MentionConcepts], Key]
) -> defaultdict[Key, frozenset[str]]:
    """The distinct concept ids of the mentions that share each key, such as a span."""
    claims: defaultdict[Key, frozenset[str]] = defaultdict(frozenset)
    for mention in mentions:
        claims[key(mention)] |= mention.ids
    return claims


@dataclass
class ChangeCounts:
    """Counts of concepts. On one span, a concept that goes and one that comes are one replaced."""

    before: int = 0
    after: int = 0
    kept: int = 0
    added: int = 0
    removed: int = 0
    replaced: int = 0

    def add(self, before: frozenset[str], after: frozenset[str]) -> None:
        kept = len(before & after)
        replaced = min(len(before), len(after)) - kept
        self.before += len(before)
        self.after += len(after)
        self.kept += kept
        self.added += len(after) - kept - replaced
        self.removed += len(before) - kept - replaced
        self.replaced += replaced


class ChangeCounter:
    """Accumulates the changes between two runs, a document at a time."""

    def __init__(self, *, with_text: bool) -> None:
        self.total = ChangeCounts()
        """A concept that mentions of two classes hold on one span counts once here."""
        self.by_class: defaultdict[str, ChangeCounts] = defaultdict(ChangeCounts)
        self._with_text = with_text
        self._changes: defaultdict[tuple[tuple[str, ...], tuple[str, ...]], Counter[str | None]]
        self._changes = defaultdict(Counter)

    def add(self, before: DocumentConcepts, after: DocumentConcepts) -> None:
        """Count the changes in one document."""
        mentions = before.mentions + after.mentions
        old, new = (_claims_by(side.mentions, _span_and_class) for side in (before, after))
        for key in {*old, *new}:
            self.by_class[key[1]].add(old[key], new[key])

        texts = {_span(mention): mention.text for mention in mentions if mention.text}
        old_ids, new_ids = (_claims_by(side.mentions, _span) for side in (before, after))
        for span in dict.fromkeys(map(_span, mentions)):
            self.total.add(old_ids[span], new_ids[span])
            if old_ids[span] != new_ids[span]:
                change = tuple(sorted(old_ids[span])), tuple(sorted(new_ids[span]))
                self._changes[change][texts.get(span) if self._with_text else None] += 1

    def commonest(self, limit: int) -> list[dict[str, Any]]:
        """The commonest changes of a span's concepts. On request, each has its commonest text."""
        ranked = sorted(self._changes.items(), key=lambda item: (-item[1].total(), item[0]))
        changes = []
        for (before, after), texts in ranked[:limit]:
            change = {"before": before, "after": after, "spans": texts.total()}
            [(text, _)] = texts.most_common(1)
            changes.append(change if text is None else change | {"text": text})
        return changes


def _span(mention: MentionConcepts) -> Hashable:
    return mention.view, mention.begin, mention.end


def _span_and_class(mention: MentionConcepts) -> tuple[Hashable, str]:
    return _span(mention), mention.mention_class


class SpanScores:
    """Both runs' scores against the gold, on one set of spans."""

    def __init__(self) -> None:
        self.spans = 0
        self.before, self.after = Score(), Score()
        self.fixes = Score()
        """A claim for each span that got better or worse, which is right if it got better."""

    def add(self, document: str, before: Ids, after: Ids, gold: Ids) -> None:
        """Count one span. It is broken if it lost right concepts or gained wrong ones, in number.

        Otherwise it is fixed if it gained right ones or lost wrong ones.
        """
        self.spans += 1
        self.before.add(before, gold, document)
        self.after.add(after, gold, document)
        right_gained = len(after & gold) - len(before & gold)
        wrong_lost = len(before - gold) - len(after - gold)
        if right_gained or wrong_lost:
            self.fixes.add({right_gained >= 0 and wrong_lost >= 0}, {True}, document)

    def as_json(self) -> dict[str, Any]:
        names = ("claims", "right", "precision", "recall", "f1")
        return {
            "spans": self.spans,
            "before": {name: getattr(self.before, name) for name in names},
            "after": {name: getattr(self.after, name) for name in names},
            "fixed": self.fixes.right,
            "broken": self.fixes.claims - self.fixes.right,
            "fixed_share": self.fixes.precision,
            "interval": self.fixes.interval,
        }


class LeftOut:
    """Counts the documents that were left out for each reason, and remembers the first."""

    def __init__(self) -> None:
        self.counts: Counter[str] = Counter()
        self._first: dict[str, str] = {}

    def add(self, reason: str, name: str) -> None:
        """Count a document. `reason` completes "documents that ..."."""
        self.counts[reason] += 1
        self._first.setdefault(reason, printable(name))

    def describe(self, noun: str = "Documents") -> list[str]:
        return [
            f"{noun} that {reason}: {count:,}, such as {self._first[reason]}."
            for reason, count in self.counts.items()
        ]


def _by_key(reader: OutputReader) -> Iterator[tuple[str, LazyDocument]]:
    seen: set[str] = set()
    for name, read in reader.documents():
        if (key := document_key(name)) in seen:
            raise McnError(
                f"{reader.path}: has the document {printable(key)} twice. Keep one copy of each "
                "file, and a table's rows in order of document."
            )
        seen.add(key)
        yield key, (name, read)
