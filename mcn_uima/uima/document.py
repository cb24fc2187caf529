"""The pipeline's interface to a document, which is the same for files and for a CAS in memory."""

import re
from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from typing import Any, NamedTuple, Protocol

from mcn_uima.messages import counted
from mcn_uima.records import Concept, Link, Mention
from mcn_uima.text import squeeze
from mcn_uima.text.sections import (
    ALLERGIES,
    FAMILY_HISTORY,
    HISTORIES,
    IsEntry,
    Section,
    find_sections,
    normal_heading,
    section_at,
)
from mcn_uima.text.windows import Passages
from mcn_uima.uima.coding_schemes import CodingScheme
from mcn_uima.uima.ctakes import CUILESS, DISORDERS, likely_tuis

LONGEST_MENTION = 2_000
"""The most characters in a mention. The longest in public corpora have a few hundred."""
ASSERTION_FEATURES = (
    "assertion",
    "polarity",
    "uncertainty",
    "conditional",
    "generic",
    "subject",
    "historyOf",
)
"""The features that hold an assertion. The first is CLAMP's, and the rest are cTAKES's."""
FINDER = "mcn-uima"
"""Our name, where an output says who found a mention or assessed its assertion."""
_BOOLEANS: dict[str | None, bool] = {"1": True, "0": False, "true": True, "false": False}
_NEGATED: dict[str | None, bool] = {"-1": True, "1": False}  # 0: no component set the polarity
_BEYOND_BMP = re.compile("[\U00010000-\U0010ffff]")
SENTENCE, SEGMENT = "Sentence", "Segment"
"""The types' short names, in cTAKES, CLAMP and DKPro alike."""
HEADING_FEATURE = "preferredText"
_NO_HEADING = frozenset({"SIMPLE_SEGMENT", "NONEHEADER"})
"""What cTAKES and CLAMP call text that they did not split into sections."""
_ENTRY_TUIS = {
    ALLERGIES: likely_tuis("MedicationMention"),
    **dict.fromkeys((FAMILY_HISTORY, *HISTORIES), DISORDERS),
}


class ExistingConcept(NamedTuple):
    """A concept that a mention already has in its document."""

    id: str
    """Its CUI, or its code if it has no CUI."""
    score: float | None = None
    """None if the document's format has no score."""
    final: bool = True
    """Whether it has the form in which mcn-uima writes a winner, such as `disambiguated="true"`."""
    candidates: int | None = None
    """The number of candidates listed with it. None if the document's format lists none."""
    tui: str = ""
    scheme: str = ""
    code: str = ""


class Assertion(NamedTuple):
    """A mention's assertion status, such as negation. A field is None if it was not assessed."""

    negated: bool | None = None
    uncertain: bool | None = None
    conditional: bool | None = None
    generic: bool | None = None
    subject: str | None = None
    history: bool | None = None

    def as_assessed(self) -> "Assertion":
        """The assertion without the values that are only UIMA's defaults.

        cTAKES writes 0 or false for a flag that nothing computed. Its assertion module also sets
        `subject`, so without a subject only the flags that are true have been computed.
        """
        if self.subject:
            return self
        return Assertion(
            negated=self.negated,
            uncertain=self.uncertain or None,
            conditional=self.conditional or None,
            generic=self.generic or None,
            history=self.history or None,
        )


class Storage(NamedTuple):
    """What the place for a mention's concepts can hold. The default is cTAKES's concept array."""

    holds_several: bool = True
    iri_scheme: CodingScheme | None = None
    """The scheme whose codes it holds, if it holds IRIs with a well-known prefix."""
    is_standoff: bool = False
    empty_link: ExistingConcept | None = None
    """An earlier run's stand-off link that has no concept, as after a tie. Its id is empty."""


class MentionAnnotation(NamedTuple):
    """A mention, with what its annotation in the document says about it."""

    id: str
    mention: Mention
    existing: tuple[ExistingConcept, ...] = ()
    classes: tuple[str, ...] = ()
    """The mention classes of which a model must cover one. Empty if the user named the type."""
    fault: str | None = None
    """Why the mention must be left alone, as the rest of a sentence that starts "mention 412"."""
    view: str | None = None
    begin: int | None = None
    end: int | None = None
    """The offsets as an XMI file has them, in UTF-16 units. Those of `mention` are code points."""
    assertion: Assertion = Assertion()
    producers: tuple[ExistingConcept, ...] | None = None
    """The producer's concepts. Set only with `--standoff`, when `existing` holds our own link."""
    storage: Storage = Storage()
    found: bool = False
    """Whether `--find` added it, in this run or an earlier one."""

    @property
    def held(self) -> tuple[ExistingConcept, ...]:
        """The concepts that it holds: a stand-off link's, or the producer's. CUI-less is none."""
        concepts = self.existing or self.producers or ()
        return () if all(each.id == CUILESS.id for each in concepts) else concepts


class Assignment(NamedTuple):
    """A concept that a mention is to have."""

    id: str
    """The id or code that stands for it in the document."""
    concept: Concept
    keep: tuple[int, ...] = ()
    """Indices of the existing concepts that already stand for it, and so are kept.

    One that has a retired CUI is kept under `id`.
    """


class Edit(NamedTuple):
    """A change to one mention: its concepts become these. Several are a tie, and none clear it."""

    link: Link | None
    """The link whose scores are written. None if concepts only go, or give way to successors."""
    assignments: Sequence[Assignment] = ()
    has_rival: bool = False
    """Whether it ties with another mention of the same span."""

    @property
    def is_disambiguated(self) -> bool:
        return len(self.assignments) == 1 and not self.has_rival


class ConceptAccessor(Protocol):
    """Reads and writes the concepts of a mention, which is an XML element or a cassis object."""

    def existing(self, mention: Any) -> tuple[ExistingConcept, ...]: ...

    def storage(self, mention: Any) -> Storage: ...

    def write(self, mention: Any, edit: Edit) -> None: ...


class Document(Protocol):
    """A document whose mentions can be listed, and edited by their index in that list."""

    @property
    def mentions(self) -> Sequence[MentionAnnotation]: ...

    def edit(self, index: int, edit: Edit) -> None: ...

    def sofas(self) -> "dict[str, SofaText]":
        """The text of each view that has one, by the view's name."""

    def passages(self, view: str | None) -> Passages:
        """The sentences and sections of a view's text."""

    def add(self, annotation: MentionAnnotation) -> None:
        """Add a mention with this view, span, class and assertion, as the last of `mentions`."""


class MentionFault(Exception):
    """A fault in one mention's annotation. Its message becomes `MentionAnnotation.fault`."""


def check_span(begin: int, end: int, text_length: int) -> None:
    """Raise `MentionFault` for offsets that are impossible in a text of this length."""
    if not 0 <= begin <= end:
        raise MentionFault(f"has impossible offsets, from {begin:,} to {end:,}.")
    if end > text_length:
        raise MentionFault(
            f"ends at {end:,}, but its text has {counted(text_length, 'character')}. "
            "Was the text changed after annotation?"
        )
    if end - begin > LONGEST_MENTION:
        raise MentionFault(f"has {end - begin:,} characters. The limit is {LONGEST_MENTION:,}.")


def mention_at(document: str, begin: int, end: int, mention_class: str | None) -> Mention:
    """The mention between two offsets in code points. A blank one is a `MentionFault`."""
    text = document[begin:end]
    if not (text.isalnum() or squeeze(text)):
        raise MentionFault("covers no text.")
    return Mention(text, mention_class, document, begin, end)


class SofaText:
    """A sofa's text, with what converts Java's UTF-16 offsets to Python's."""

    def __init__(self, text: str) -> None:
        self.text = text
        matches = () if text.isascii() else _BEYOND_BMP.finditer(text)
        self.surrogate_pairs = [match.start() + earlier for earlier, match in enumerate(matches)]
        """The UTF-16 offset of each character that takes two units."""
        self.utf16_length = len(text) + len(self.surrogate_pairs)

    def mention(self, begin: int, end: int, mention_class: str | None) -> Mention:
        """The mention between two offsets in UTF-16 units, or else a `MentionFault`."""
        check_span(begin, end, self.utf16_length)
        if self.surrogate_pairs:
            begin, end = self._code_point_offset(begin), self._code_point_offset(end)
        return mention_at(self.text, begin, end, mention_class)

    def span(self, begin: int, end: int) -> tuple[int, int]:
        """Convert two offsets from UTF-16 units to code points, without checking them."""
        pairs = self.surrogate_pairs
        return begin - bisect_left(pairs, begin), end - bisect_left(pairs, end)

    def utf16_offset(self, offset: int) -> int:
        """Convert an offset from code points to UTF-16 units."""
        pairs = self.surrogate_pairs
        return offset + bisect_left(range(len(pairs)), offset, key=lambda n: pairs[n] - n)

    def _code_point_offset(self, utf16_offset: int) -> int:
        pairs_before = bisect_left(self.surrogate_pairs, utf16_offset)
        if pairs_before and self.surrogate_pairs[pairs_before - 1] == utf16_offset - 1:
            raise MentionFault("splits a character. Do its offsets count UTF-16 units?")
        return utf16_offset - pairs_before


def as_in_xmi(value: str | int | bool) -> str:
    return str(value).lower() if isinstance(value, int) else value


@lru_cache(maxsize=256)
def assertion_of(*values: str | None) -> Assertion:
    """A mention's assertion, from the values of `ASSERTION_FEATURES` as XMI spells them."""
    clamp, polarity, uncertainty, conditional, generic, subject, history = values
    if clamp:
        # Any other value, such as "possible", must not be read as a plain fact.
        status = clamp.lower()
        is_other = status not in ("present", "absent")
        return Assertion(negated=status == "absent", uncertain=is_other or None)
    return Assertion(
        negated=_NEGATED.get(polarity),
        uncertain=_BOOLEANS.get(uncertainty),
        conditional=_BOOLEANS.get(conditional),
        generic=_BOOLEANS.get(generic),
        subject=subject or None,
        history=_BOOLEANS.get(history),
    ).as_assessed()


def passages_of(annotations: Iterable[tuple[str, int, int, str | None]]) -> Passages:
    """A text's sentences and sections, from annotations' short types, offsets and headings."""
    sentences, sections = [], []
    for short_type, begin, end, heading in annotations:
        if short_type == SENTENCE:
            sentences.append((begin, end))
        elif heading and heading not in _NO_HEADING:
            sections.append(Section((begin, end), heading))
    return Passages(sorted(sentences), sorted(sections))


def sections_of(
    document: Document, annotations: Sequence[MentionAnnotation]
) -> Iterator[str | None]:
    """The name of each mention's section: by the producer's segment, or else by the heading.

    A segment runs on past a heading that its producer does not know, so a heading inside it wins.
    """
    mentions = [annotation.mention for annotation in annotations]
    found: dict[str, list[Section]] = {}
    for annotation, mention in zip(annotations, mentions, strict=True):
        text, begin, end = mention.document, mention.begin, mention.end
        if text is None or begin is None or end is None:
            yield None
            continue
        if text not in found:
            found[text] = find_sections(text, _entries([m for m in mentions if m.document == text]))
        section = section_at(found[text], begin, end)
        segment = section_at(document.passages(annotation.view).sections, begin, end)
        if segment and not (section and section.span[0] > segment.span[0]):
            yield normal_heading(segment.heading) or None
        else:
            yield section.heading if section else None


def _entries(mentions: Iterable[Mention]) -> IsEntry:
    """A test that tells an entry, such as "Codeine:" among the allergies, from a heading."""
    starts = {
        (section, mention.begin)
        for mention in mentions
        for section, tuis in _ENTRY_TUIS.items()
        if not tuis.isdisjoint(likely_tuis(mention.mention_class))
    }
    return lambda section, begin: (section, begin) in starts
