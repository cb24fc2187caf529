"""The sentences and sections that a producer marked, and the section of each mention."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from mcn_uima.records import Mention
from mcn_uima.text.section_names import ALLERGIES, FAMILY_HISTORY, HISTORIES, normal_heading
from mcn_uima.text.sections import IsEntry, Section, find_sections, section_at
from mcn_uima.text.windows import Passages
from mcn_uima.uima.document import Document
from mcn_uima.uima.semantic_types import DISORDERS, likely_tuis

SENTENCE, SEGMENT = "Sentence", "Segment"
"""The types' short names, in cTAKES, CLAMP and DKPro alike."""
HEADING_FEATURE = "preferredText"

_NO_HEADING = frozenset({"SIMPLE_SEGMENT", "NONEHEADER"})
"""What cTAKES and CLAMP call text that they did not split into sections."""
_ENTRY_TUIS = {
    ALLERGIES: likely_tuis("MedicationMention"),
    **dict.fromkeys((FAMILY_HISTORY, *HISTORIES), DISORDERS),
}


class PassageAnnotation(NamedTuple):
    """A sentence or a segment, with its offsets in code points."""

    short_type: str
    begin: int
    end: int
    heading: str | None


def passages_of(annotations: Iterable[PassageAnnotation]) -> Passages:
    sentences, sections = [], []
    for short_type, begin, end, heading in annotations:
        if short_type == SENTENCE:
            sentences.append((begin, end))
        elif heading and heading not in _NO_HEADING:
            sections.append(Section((begin, end), heading))
    return Passages(sorted(sentences), sorted(sections))


def sections_of(document: Document) -> Iterator[str | None]:
    """The name of each mention's section: by the producer's segment, or else by the heading.

    A segment runs on past a heading that its producer does not know, so a heading inside it wins.
    """
    mentions = [annotation.mention for annotation in document.mentions]
    found: dict[str, list[Section]] = {}
    for index, mention in enumerate(mentions):
        text, begin, end = mention.document, mention.begin, mention.end
        if text is None or begin is None or end is None:
            yield None
            continue
        if text not in found:
            found[text] = find_sections(text, _entries([m for m in mentions if m.document == text]))
        section = section_at(found[text], begin, end)
        segment = section_at(document.passages(index).sections, begin, end)
        if segment and not (section and section.span[0] > segment.span[0]):
            yield normal_heading(segment.heading) or None
        else:
            yield section.heading if section else None


def _entries(mentions: Iterable[Mention]) -> IsEntry:
    """Tells an entry from a heading: "Codeine:" among the allergies, or "Asthma:" in a history."""
    starts = {
        (section, mention.begin)
        for mention in mentions
        for section, tuis in _ENTRY_TUIS.items()
        if not tuis.isdisjoint(likely_tuis(mention.mention_class))
    }
    return lambda section, begin: (section, begin) in starts
