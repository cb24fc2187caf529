"""A site's own tables of abbreviations and overrides, which apply to a run of any model."""

from collections import ChainMap
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import product

from mcn_uima.records import Link, Mention
from mcn_uima.text import squeeze
from mcn_uima.text.abbreviations import (
    definitions,
    is_sure_definition,
    spell_out,
)
from mcn_uima.text.spelling import key
from mcn_uima.uima.semantic_types import short_class

Case = tuple[str, str]
"""What an override applies to: a text's key, and a class or the empty string for any class."""

_is_in_capitals = lru_cache(maxsize=16)(str.isupper)  # once for a document, not for each mention


def case_of(mention: Mention) -> Case:
    return key(squeeze(mention.text)), short_class(mention.mention_class)


@dataclass(frozen=True)
class SiteTables:
    """The contents of `--abbreviations` and `--overrides`."""

    abbreviations: dict[str, str] = field(default_factory=dict)
    overrides: dict[Case, Link] = field(default_factory=dict)

    def expand_abbreviations(self, mention: Mention, *, by_document: bool) -> str:
        """The mention's text, spelt out. Its document's definitions win over the site's."""
        defined = definitions(mention.document) if by_document and mention.document else {}
        text = squeeze(mention.text)
        if not (defined or self.abbreviations):
            return text
        long_forms = ChainMap(defined, self.abbreviations) if self.abbreviations else defined
        return long_forms.get(text) or spell_out(text, long_forms)

    def defines(self, mention: Mention, short_form: str) -> bool:
        """Whether the site or the mention's document gives this short form a long form."""
        long_forms = ChainMap(definitions(mention.document or ""), self.abbreviations)
        return short_form in long_forms or short_form.removesuffix("s") in long_forms

    def is_doubtful(self, mention: Mention, short_form: str) -> bool:
        """Whether the document's definition of this short form could be a mere remark."""
        document = mention.document or ""
        long_form = definitions(document).get(short_form)
        return bool(long_form and not is_sure_definition(short_form, long_form, document))

    def override(self, mention: Mention) -> Link | None:
        """The site's own answer, if any. One for the mention's class wins over one for any."""
        if not self.overrides:
            return None
        text, mention_class = case_of(mention)
        in_capitals = mention.document and _is_in_capitals(mention.document)
        cases = product([text, text.casefold()] if in_capitals else [text], [mention_class, ""])
        return next(filter(None, map(self.overrides.get, cases)), None)
