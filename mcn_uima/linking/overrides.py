"""A site's overrides: answers that people chose, which win over the model's."""

import hashlib
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import product

from mcn_uima.records import Link, Mention
from mcn_uima.text import squeeze
from mcn_uima.text.spelling import key
from mcn_uima.uima.document import MentionAnnotation
from mcn_uima.uima.semantic_types import short_class

Case = tuple[str, str]
"""What an override applies to: a text's key or one occurrence's, and a class or "" for any."""

KEEP = "keep-existing"
"""In place of an id: the mention keeps the concepts that its document has."""

_is_in_capitals = lru_cache(maxsize=16)(str.isupper)  # once for a document, not for each mention


def case_of(mention: Mention) -> Case:
    return key(squeeze(mention.text)), short_class(mention.mention_class)


@lru_cache(maxsize=16)
def note_key(text: str) -> str:
    """A hash of a document's text. It starts with a word, so a spreadsheet leaves it alone."""
    return f"note-{hashlib.sha256(text.encode(errors='surrogatepass')).hexdigest()[:16]}"


def occurrence_key(document: str, begin: int, end: int) -> str:
    """Identifies a span of code points in a text, whatever its file is called.

    No text has such a key, since a text's key has no colon between words.
    """
    return f"{note_key(document)}:{begin}-{end}"


@dataclass(frozen=True)
class Override:
    """One row of a table of overrides."""

    link: Link | None
    """None if the mention is to keep concepts that its document has."""
    file: str
    line: int
    narrowing: Link | None = None
    """A link to the only one that it is to keep, which the model lacks. None if it keeps all."""

    @property
    def answer(self) -> str | None:
        """The concept's id, `KEEP`, or None for CUI-less."""
        if (link := self.link or self.narrowing) is None:
            return KEEP
        return link.concept.id if link.concept else None

    def narrow(self, annotation: MentionAnnotation) -> Link | None:
        """`narrowing`, if the mention has its concept. Nothing else can give its TUIs and codes."""
        existing = annotation.producers or annotation.existing
        return self.narrowing if any(old.id == self.answer for old in existing) else None


@dataclass(frozen=True)
class Overrides:
    """The contents of `--overrides`, less the rows that a later file replaces."""

    by_case: dict[Case, Override] = field(default_factory=dict)

    def find(self, mention: Mention) -> Override | None:
        """The row that applies: one for this occurrence, else for its class, else for any class."""
        if not self.by_case:
            return None
        text, mention_class = case_of(mention)
        keys, document = [text], mention.document
        if document and _is_in_capitals(document):
            keys.append(text.casefold())
        if document and mention.begin is not None and mention.end is not None:
            keys.insert(0, occurrence_key(document, mention.begin, mention.end))
        cases = product(keys, [mention_class, ""])
        return next(filter(None, map(self.by_case.get, cases)), None)

    def is_for_occurrence(self, mention: Mention) -> bool:
        """Whether a row is for this very mention, and not for every mention of its text."""
        document, begin, end = mention.document, mention.begin, mention.end
        if not (self.by_case and document) or begin is None or end is None:
            return False
        cases = product([occurrence_key(document, begin, end)], [case_of(mention)[1], ""])
        return any(case in self.by_case for case in cases)

    def get(self, mention: Mention) -> Link | None:
        """The site's own answer, if it gives one."""
        return override.link if (override := self.find(mention)) else None

    def settings(self) -> list[tuple[str | None, ...]]:
        """The overrides in plain values, for the settings hash."""
        return sorted((*case, override.answer) for case, override in self.by_case.items())
