"""Counts how the concepts of the same documents differ between two runs."""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass
from typing import NamedTuple, TypeVar

Key = TypeVar("Key", bound=Hashable)


class MentionConcepts(NamedTuple):
    """A mention of a run's output, with the ids of the concepts that it holds."""

    view: str | None
    begin: int
    end: int
    """In UTF-16 units, as XMI and the mention table have them."""
    mention_class: str
    ids: frozenset[str]
    text: str | None


class DocumentConcepts(NamedTuple):
    """The mentions of one document of a run's output."""

    name: str
    mentions: list[MentionConcepts]
    texts: dict[str | None, str]
    """Each view's text. A table has none."""


def claims_by(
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


class Change(NamedTuple):
    """One way in which a span's concepts changed, and how often."""

    before: tuple[str, ...]
    after: tuple[str, ...]
    spans: int
    text: str | None
    """The commonest text of those spans, on request."""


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
        mentions = before.mentions + after.mentions
        old, new = (claims_by(side.mentions, _span_and_class) for side in (before, after))
        for key in {*old, *new}:
            self.by_class[key[1]].add(old[key], new[key])

        texts = {_span(mention): mention.text for mention in mentions if mention.text}
        old_ids, new_ids = (claims_by(side.mentions, _span) for side in (before, after))
        for span in dict.fromkeys(map(_span, mentions)):
            self.total.add(old_ids[span], new_ids[span])
            if old_ids[span] != new_ids[span]:
                change = tuple(sorted(old_ids[span])), tuple(sorted(new_ids[span]))
                self._changes[change][texts.get(span) if self._with_text else None] += 1

    def commonest(self, limit: int) -> list[Change]:
        changes = [
            Change(before, after, texts.total(), texts.most_common(1)[0][0])
            for (before, after), texts in self._changes.items()
        ]
        return sorted(changes, key=lambda change: (-change.spans, change[:2]))[:limit]


def _span(mention: MentionConcepts) -> Hashable:
    return mention.view, mention.begin, mention.end


def _span_and_class(mention: MentionConcepts) -> tuple[Hashable, str]:
    return _span(mention), mention.mention_class
