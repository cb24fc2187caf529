"""A site's own tables, which apply to a run of any model."""

import os
from collections import ChainMap
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import product
from pathlib import Path

from mcn_uima.evidence.abbreviations import definitions, spell_out
from mcn_uima.model.concepts import ConceptTable
from mcn_uima.records import Link, Mention
from mcn_uima.site.abbreviations import read_abbreviations
from mcn_uima.site.overrides import Case, case_of, read_overrides
from mcn_uima.text import squeeze

File = str | os.PathLike[str]


_in_capitals = lru_cache(maxsize=16)(str.isupper)  # once for a document, not for each mention


@dataclass(frozen=True)
class Site:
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


def read_site(model: Path, abbreviations: File | None, overrides: File | None = None) -> Site:
    return Site(
        {} if abbreviations is None else read_abbreviations(Path(abbreviations)),
        {} if overrides is None else read_overrides(Path(overrides), ConceptTable(model)),
    )
