"""Finds the sections of a clinical note, such as "Allergies", from its headings."""

import re
from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from mcn_uima.text.occurrences import Span
from mcn_uima.text.section_names import ALLERGIES, LISTS, is_subheading, is_title, section_name

_PLAIN = str.maketrans("\xa0\u2022\u25cf\u25aa\u00b7\u2013\u2014", " ------")
_LONE_RETURN = re.compile(r"\r(?!\n)")
_MARKER = r"[-*+][ \t]|\d{1,2}[.)][ \t]"
_HEADING = re.compile(
    rf"""
    (?:^|(?<=[.,:;)])|(?<=\S[ \t]{{2}}))  # it starts a line, or a sentence of a note without lines
    (?P<indent>[ \t]*+)(?P<marker>{_MARKER})?[-*#=\[| ]{{0,8}}+
    (?P<words>[^\W\d_][^\W_]*+(?:(?:[ ]?[/&][ ]?|[ '-])[^\W_]++){{0,6}}+)
    (?:[ ]?\([^()\n]{{0,40}}\))?[ *#=\]]*+
    (?:\t*+(?P<colon>:)|[\t|]|(?<=[ ])-[ ]|(?=,|\r?$))
    (?:[ \t*]*+\r?\n[ \t]*+[-=_]{{3,}}+)?  # it may be underlined
    """,
    re.MULTILINE | re.VERBOSE,
)
_BLANK_LINE = re.compile(rf"\n[ \t]*+\r?\n\s*+(?:(?P<marker>{_MARKER})|(?P<word>\w+))?")
_ITEM = re.compile(rf"\n(?P<indent>[ \t]*+)(?P<marker>{_MARKER})")
_NARRATIVE = re.compile(
    r"(?:\n\s*+|\.,)(?:He|She|(?:The p|P)atient|Pt)\b(?![^.\n]*(?i:allerg|react|toler))"
)
"""A new line about the patient, and not about an allergy."""
_CONTENT = re.compile(r"[^\s,]")

IsEntry = Callable[[str, int], bool]
"""Whether an entry of this section, such as a drug among the allergies, starts at this offset."""


class Section(NamedTuple):
    """A section of a note."""

    span: Span
    heading: str


class _Heading(NamedTuple):
    span: Span
    words: Span
    name: str | None
    """The name of its section, if it is a well-known heading."""
    indent: int
    marker: str | None
    """The bullet or the number before it."""


def section_at(sections: Sequence[Section], begin: int, end: int) -> Section | None:
    """The section that holds a span. `sections` are in order."""
    at = bisect_right(sections, begin, key=lambda section: section.span[0])
    return sections[at - 1] if at and end <= sections[at - 1].span[1] else None


def find_sections(text: str, is_entry: IsEntry = lambda *_: False) -> list[Section]:
    """The sections that have a well-known heading, each under its name and with its heading.

    Any other heading only ends a section, since it could be any words of the note, such as a name.
    """
    text = _LONE_RETURN.sub("\n", text if text.isascii() else text.translate(_PLAIN))
    sections, current = [], None
    for heading in _headings(text):
        if current and current.name:
            is_label = not heading.name and is_entry(current.name, heading.words[0])
            if is_label or _is_inside(current, heading, text):
                continue
            sections.append(_section(current, current.name, heading.span[0], text))
        current = heading
    if current and current.name:
        sections.append(_section(current, current.name, len(text), text))
    return sections


def _headings(text: str) -> Iterator[_Heading]:
    for match in _HEADING.finditer(text):
        words, begin = match["words"], match.start()
        starts_line = begin == 0 or text[begin - 1] == "\n"
        if match["colon"]:
            is_heading = starts_line or words.isupper()
            is_heading = is_heading or (words[0].isupper() and bool(section_name(words)))
        elif starts_line:  # without its capital, "allergies" is only a line that was wrapped
            is_heading = (
                words[0].isupper() and is_title(words) and not text.startswith(",", match.end())
            )
        else:  # some exports have a comma for each line break: "NKDA.,MEDICATIONS,1. Aspirin"
            is_heading = words.isupper() and text.endswith(".,", 0, begin) and is_title(words)
        if is_heading:
            indent = len(match["indent"]) if starts_line else 0
            marker = match["marker"] if starts_line else None
            yield _Heading(match.span(), match.span("words"), section_name(words), indent, marker)


def _is_inside(outer: _Heading, heading: _Heading, text: str) -> bool:
    """Whether a heading only labels a part of the section, as "Mother:" does."""
    is_first = not _CONTENT.search(text, outer.span[1], heading.span[0])
    if is_subheading(outer.name, text[slice(*heading.words)], is_first=is_first):
        return True
    is_set_in = heading.indent > outer.indent or bool(heading.marker and not outer.marker)
    return is_set_in and not heading.name


def _section(heading: _Heading, name: str, end: int, text: str) -> Section:
    """A section that is one item of a list ends with that item, and a list with its paragraph."""
    begin, start = heading.span
    if heading.marker and name in LISTS:
        is_numbered = heading.marker[0].isdigit()
        siblings = (
            item.start()
            for item in _ITEM.finditer(text, start, end)
            if len(item["indent"]) <= heading.indent and item["marker"][0].isdigit() == is_numbered
        )
        end = next(siblings, end)
    if name in LISTS and (content := _CONTENT.search(text, start, end)):
        blanks = list(_BLANK_LINE.finditer(text, start, end))
        is_double_spaced = blanks and blanks[0].start() < content.start()
        breaks = (
            blank.start()
            for blank in blanks
            if not (is_double_spaced or blank["marker"] or is_subheading(name, blank["word"] or ""))
        )
        end = next(breaks, end)
        if name == ALLERGIES and (narrative := _NARRATIVE.search(text, content.end(), end)):
            end = narrative.start()
    return Section((begin, end), name)
