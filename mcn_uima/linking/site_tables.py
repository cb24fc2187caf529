"""A site's own tables, which apply to a run of any model."""

from collections import ChainMap
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import product

from mcn_uima.records import Link, Mention
from mcn_uima.text import squeeze
from mcn_uima.text.abbreviations import definitions, spell_out
from mcn_uima.text.spelling import key
from mcn_uima.uima.semantic_types import short_class

Case = tuple[str, str]
"""A text's key, and a class or the empty string."""


def case_of(mention: Mention) -> Case:
    return key(squeeze(mention.text)), short_class(mention.mention_class)


_in_capitals = lru_cache(maxsize=16)(str.isupper)  # once for a document, not for each mention


@dataclass(frozen=True)
class SiteTables:
    abbreviations: dict[str, str] = field(default_factory=dict)
    overrides: dict[Case, Link] = field(default_factory=dict)

    def read_as(self, mention: Mention, *, by_document: bool) -> str:
        """Its text with abbreviations spelt out. The document's own definitions come first."""
        defined = definitions(mention.document) if by_document and mention.document else {}
        text, long_forms = squeeze(mention.text), ChainMap(defined, self.abbreviations)
        return (long_forms.get(text) or spell_out(text, long_forms)) if long_forms else text

    def defines(self, mention: Mention, short: str) -> bool:
        forms = ChainMap(definitions(mention.document or ""), self.abbreviations)
        return short in forms or short.removesuffix("s") in forms

    def override(self, mention: Mention) -> Link | None:
        """One for the mention's class wins over one for any."""
        if not self.overrides:
            return None
        text, mention_class = case_of(mention)
        in_capitals = mention.document and _in_capitals(mention.document)
        cases = product([text, text.casefold()] if in_capitals else [text], [mention_class, ""])
        return next(filter(None, map(self.overrides.get, cases)), None)
