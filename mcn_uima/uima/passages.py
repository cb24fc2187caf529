"""The sentences and sections that a producer marked, and the section of each mention."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from mcn_uima.text.section_names import normal_heading
from mcn_uima.text.sections import Section, find_sections, section_at
from mcn_uima.text.windows import Passages
from mcn_uima.uima.document import Document

SENTENCE, SEGMENT = "Sentence", "Segment"
"""The types' short names, in cTAKES, CLAMP and DKPro alike."""
HEADING_FEATURE = "preferredText"

_NO_HEADING = frozenset({"SIMPLE_SEGMENT", "NONEHEADER"})
"""What cTAKES and CLAMP call text that they did not split into sections."""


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
    """The name of each mention's section: by the producer's segment, or else by the heading."""
    found: dict[str, list[Section]] = {}
    for index, annotation in enumerate(document.mentions):
        text, begin, end = (mention := annotation.mention).document, mention.begin, mention.end
        if text is None or begin is None or end is None:
            yield None
        elif segment := section_at(document.passages(index).sections, begin, end):
            yield normal_heading(segment.heading) or None
        else:
            if text not in found:
                found[text] = find_sections(text)
            section = section_at(found[text], begin, end)
            yield section.heading if section else None
