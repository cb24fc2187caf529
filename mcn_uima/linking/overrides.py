"""A site's overrides: answers that people chose, which win over the model's."""

from dataclasses import dataclass, field
from functools import lru_cache
from itertools import product

from mcn_uima.records import Link, Mention
from mcn_uima.text import squeeze
from mcn_uima.text.spelling import key
from mcn_uima.uima.semantic_types import short_class

Case = tuple[str, str]
"""What an override applies to: a text's key, and a class or the empty string for any class."""

_is_in_capitals = lru_cache(maxsize=16)(str.isupper)  # once for a document, not for each mention


def case_of(mention: Mention) -> Case:
    return key(squeeze(mention.text)), short_class(mention.mention_class)


@dataclass(frozen=True)
class Overrides:
    """The contents of `--overrides`."""

    by_case: dict[Case, Link] = field(default_factory=dict)

    def get(self, mention: Mention) -> Link | None:
        """The site's own answer, if any. One for the mention's class wins over one for any."""
        if not self.by_case:
            return None
        text, mention_class = case_of(mention)
        in_capitals = mention.document and _is_in_capitals(mention.document)
        cases = product([text, text.casefold()] if in_capitals else [text], [mention_class, ""])
        return next(filter(None, map(self.by_case.get, cases)), None)

    def settings(self) -> list[tuple[str | None, ...]]:
        """The overrides in plain values, for the settings hash."""
        return sorted(
            (*case, link.concept.id if link.concept else None)
            for case, link in self.by_case.items()
        )
