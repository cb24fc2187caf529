"""A site's own tables, for a run of any model: abbreviations, and overrides, which always win."""

import hashlib
from collections import ChainMap
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from itertools import product
from typing import NamedTuple

from mcn_uima.messages import printable
from mcn_uima.records import Link, Mention
from mcn_uima.text import squeeze
from mcn_uima.text.abbreviations import definitions, is_sure_definition, spell_out
from mcn_uima.text.terms import key
from mcn_uima.uima.ctakes import short_class
from mcn_uima.uima.document import MentionAnnotation

Case = tuple[str, str]
"""What an override applies to: a text's key or one occurrence's, and a class or "" for any."""
KEEP = "keep-existing"
"""The word that a row has in place of an id, for the mention to keep its concepts."""
_is_in_capitals = lru_cache(maxsize=16)(str.isupper)  # once for a document, not for each mention


class Expansion(NamedTuple):
    """One sense of an abbreviation."""

    text: str
    share: float
    """Its share of the abbreviation's uses."""


@dataclass(frozen=True)
class Override:
    """One row of a table of overrides."""

    link: Link | None
    """The site's answer, or None if the mention is to keep concepts that it has."""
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
        """The link that narrows a mention to the override's concept, if the mention has that.

        Nothing else can give the TUIs and codes of a concept that the model lacks.
        """
        existing = annotation.producers or annotation.existing
        return self.narrowing if any(old.id == self.answer for old in existing) else None


class Disagreement(NamedTuple):
    """Rows of overrides that give one case different answers, each as its file and line."""

    used: tuple[str, int]
    unused: list[tuple[str, int]]

    def __str__(self) -> str:
        used, *unused = (f"{file} line {line}" for file, line in (self.used, *self.unused))
        return printable(f"{used} over {', '.join(unused)}")


@dataclass(frozen=True)
class Overrides:
    """The contents of `--overrides`, less the rows that others replace or win over."""

    by_case: dict[Case, Override] = field(default_factory=dict)
    disagreements: list[Disagreement] = field(default_factory=list)

    def find(self, mention: Mention, file: str | None = None) -> Override | None:
        """The row that applies: one for this occurrence, else for its class, else for any class.

        `file` is the name of the mention's document in a run.
        """
        if not self.by_case:
            return None
        text, mention_class = case_of(mention)
        keys = [*_occurrence_keys(mention, file), text]
        if mention.document and _is_in_capitals(mention.document):
            keys.append(text.casefold())
        cases = product(keys, [mention_class, ""])
        return next(filter(None, map(self.by_case.get, cases)), None)

    @cached_property
    def numbers(self) -> dict[tuple[str, int], int]:
        """Each row's number, by its file and line. Resume state records which rows applied.

        It is the row's place among all, sorted by case. Unlike a line, that is the same in every
        run with the same settings hash. Unlike the case, it is no text.
        """
        rows = (self.by_case[case] for case in sorted(self.by_case))
        return {(row.file, row.line): number for number, row in enumerate(rows)}

    def number_of(self, mention: Mention, file: str | None = None) -> int | None:
        """The number of the row that applies, if any."""
        return self.numbers[row.file, row.line] if (row := self.find(mention, file)) else None

    def is_for_occurrence(self, mention: Mention, file: str | None = None) -> bool:
        """Whether a row is for this very mention, and not for every mention of its text."""
        if not self.by_case:
            return False
        cases = product(_occurrence_keys(mention, file), [case_of(mention)[1], ""])
        return any(case in self.by_case for case in cases)

    def get(self, mention: Mention) -> Link | None:
        """The site's own answer, if it gives one."""
        return override.link if (override := self.find(mention)) else None

    def settings(self) -> list[tuple[str | None, ...]]:
        """The overrides in plain values, for the settings hash."""
        return sorted((*case, override.answer) for case, override in self.by_case.items())


@dataclass(frozen=True)
class SiteTables:
    """The contents of `--abbreviations` and `--overrides`."""

    abbreviations: dict[str, tuple[Expansion, ...]] = field(default_factory=dict)
    overrides: Overrides = field(default_factory=Overrides)

    @cached_property
    def _long_forms(self) -> dict[str, str]:
        """The expansions of the abbreviations that have one sense."""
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


def case_of(mention: Mention) -> Case:
    return key(squeeze(mention.text)), short_class(mention.mention_class)


@lru_cache(maxsize=16)
def note_key(text: str) -> str:
    """A hash of a document's text. It starts with a word, so a spreadsheet leaves it alone."""
    return f"note-{hashlib.sha256(text.encode(errors='surrogatepass')).hexdigest()[:16]}"


@lru_cache(maxsize=16)
def copy_key(text_key: str, file: str) -> str:
    """The `note_key` of one file among several that have the same text."""
    return note_key(f"{text_key} {printable(file)}")


def _occurrence_keys(mention: Mention, file: str | None) -> list[str]:
    """The keys of the mention's span: in this file alone, and in any note with the same text.

    No text has such a key, since a text's key has no colon between words.
    """
    if not mention.document or mention.begin is None:
        return []
    shared = note_key(mention.document)
    notes = [copy_key(shared, file), shared] if file else [shared]
    return [f"{note}:{mention.begin}-{mention.end}" for note in notes]
