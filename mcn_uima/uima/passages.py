"""The sentences and sections that a producer marked, which bound a mention's context."""

from collections.abc import Iterable
from typing import NamedTuple

from mcn_uima.text.windows import Passages, Section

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
