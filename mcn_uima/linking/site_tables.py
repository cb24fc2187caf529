"""A site's own tables of abbreviations and overrides, which apply to a run of any model."""

from collections import ChainMap
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from mcn_uima.linking.overrides import Overrides
from mcn_uima.records import Mention
from mcn_uima.text import squeeze
from mcn_uima.text.abbreviations import definitions, is_sure_definition, spell_out


class Expansion(NamedTuple):
    """One sense of an abbreviation."""

    text: str
    share: float
    """Its share of the abbreviation's uses."""


@dataclass(frozen=True)
class SiteTables:
    """The contents of `--abbreviations` and `--overrides`."""

    abbreviations: dict[str, tuple[Expansion, ...]] = field(default_factory=dict)
    overrides: Overrides = field(default_factory=Overrides)

    @cached_property
    def _long_forms(self) -> dict[str, str]:
        """Of the abbreviations that have one sense."""
        return {short: each[0].text for short, each in self.abbreviations.items() if len(each) == 1}

    @cached_property
    def _ambiguous(self) -> dict[str, str]:
        """The other abbreviations, each with a marker to stand in for it in a text."""
        return {short: f"\0{short}\0" for short in self.abbreviations.keys() - self._long_forms}

    def expand_abbreviations(self, mention: Mention, *, by_document: bool) -> str:
        """The mention's text, spelt out. Its document's definitions win over the site's."""
        defined = definitions(mention.document) if by_document and mention.document else {}
        text = squeeze(mention.text)
        if not (defined or self._long_forms):
            return text
        long_forms = ChainMap(defined, self._long_forms) if self._long_forms else defined
        return long_forms.get(text) or spell_out(text, long_forms)

    def readings(self, text: str) -> tuple[Expansion, ...]:
        """The text with each sense of its first abbreviation that has several, if it has one."""
        if not self._ambiguous:
            return ()
        marked = self._ambiguous.get(text) or spell_out(text, self._ambiguous)
        if len(pieces := marked.split("\0")) < 3:
            return ()
        before, short, after = pieces[0], pieces[1], "".join(pieces[2:])
        return tuple(
            Expansion(before + long + after, share) for long, share in self.abbreviations[short]
        )

    def defines(self, mention: Mention, short_form: str) -> bool:
        """Whether the site or the mention's document gives this short form a long form."""
        tables = (definitions(mention.document or ""), self.abbreviations)
        return any(short_form in each or short_form.removesuffix("s") in each for each in tables)

    def is_doubtful(self, mention: Mention, short_form: str) -> bool:
        """Whether the document's definition of this short form could be a mere remark."""
        document = mention.document or ""
        long_form = definitions(document).get(short_form)
        return bool(long_form and not is_sure_definition(short_form, long_form, document))
