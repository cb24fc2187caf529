"""A site's own tables of abbreviations and overrides, which apply to a run of any model."""

from collections import ChainMap
from dataclasses import dataclass, field

from mcn_uima.linking.overrides import Overrides
from mcn_uima.records import Mention
from mcn_uima.text import squeeze
from mcn_uima.text.abbreviations import (
    definitions,
    is_sure_definition,
    spell_out,
)


@dataclass(frozen=True)
class SiteTables:
    """The contents of `--abbreviations` and `--overrides`."""

    abbreviations: dict[str, str] = field(default_factory=dict)
    overrides: Overrides = field(default_factory=Overrides)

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
