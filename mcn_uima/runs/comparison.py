"""Compares the outputs of two runs, document by document, and with a gold corpus if given."""

import logging
from collections import Counter
from collections.abc import Callable, Iterator
from itertools import zip_longest

from mcn_uima.errors import DocumentError, McnError
from mcn_uima.evaluation.alignment import GoldIndex, Unscorable, document_key
from mcn_uima.evaluation.changes import ChangeCounter, DocumentConcepts
from mcn_uima.evaluation.gold_scores import GoldScorer
from mcn_uima.messages import printable
from mcn_uima.runs.output_reader import LazyDocument, OutputReader

log = logging.getLogger(__name__)

FAILED = "could not be read"


class LeftOut:
    """Counts the documents that were left out for each reason, and remembers the first."""

    def __init__(self) -> None:
        self.counts: Counter[str] = Counter()
        self._first: dict[str, str] = {}

    def add(self, reason: str, name: str) -> None:
        """`reason` completes "documents that ..."."""
        self.counts[reason] += 1
        self._first.setdefault(reason, printable(name))

    def describe(self, noun: str = "Documents") -> list[str]:
        return [
            f"{noun} that {reason}: {count:,}, such as {self._first[reason]}."
            for reason, count in self.counts.items()
        ]


class Comparison:
    """The changes between two runs' outputs, and both runs' scores where there is gold."""

    def __init__(
        self, gold: GoldIndex | None, canonical_id: Callable[[str], str], *, with_text: bool
    ) -> None:
        self._gold = gold
        self.documents = 0
        self.changes = ChangeCounter(with_text=with_text)
        self.scores = GoldScorer(canonical_id)
        self.not_compared, self.not_scored, self.unused_gold = LeftOut(), LeftOut(), LeftOut()

    def run(self, before: OutputReader, after: OutputReader) -> None:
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
        if self._gold and not self.scores.documents:
            reasons = self.not_scored.describe() + self.unused_gold.describe("Gold documents")
            raise McnError(" ".join(["No document can be scored against the gold.", *reasons]))

    def _add(self, before: DocumentConcepts, after: DocumentConcepts) -> None:
        shared_views = before.texts.keys() & after.texts.keys()
        if any(before.texts[view] != after.texts[view] for view in shared_views):
            self.not_compared.add("have another text in AFTER", after.name)
            return
        self.documents += 1
        self.changes.add(before, after)
        if self._gold:
            try:
                self.scores.add(before, after, self._gold.align(before, after))
            except Unscorable as reason:
                self.not_scored.add(str(reason), after.name)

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
