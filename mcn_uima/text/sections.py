"""The sections of a clinical note, such as "Allergies": their names, and where each one runs."""

import re
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from mcn_uima.text.occurrences import Span
from mcn_uima.text.section_names import LISTS, is_subheading, section_name

_HEADING = re.compile(
    r"""
    (?:^|(?<=[.,:;)])|(?<=\S[ \t]{2}))  # it starts a line, or a sentence of a note without lines
    [ \t]*+(?:[-*#=\[]{1,6}+[ ]?|\d{1,2}[.)][ ])?
    (?P<words>[^\W\d_][^\W_]*+(?:(?:[ ]?[/&][ ]?|[ '(-]\(?)[^\W_]++\)?){0,6}+)
    [ \t*#=\]]*+(?:(?P<colon>:)|(?<=[ ])[-\u2013\u2014][ ]|(?=,|\r?$))
    """,
    re.MULTILINE | re.VERBOSE,
)
_REST_OF_LINE = re.compile(r"[ \t*]*(?:[\r\n]|$)")
_BLANK_LINE = re.compile(r"\n[ \t]*\r?\n")
_VISIBLE = re.compile(r"\S")


class Section(NamedTuple):
    """A section of a note."""

    span: Span
    heading: str


class _Heading(NamedTuple):
    begin: int
    end: int
    words: str
    name: str | None
    """The name of its section, if it is a well-known heading."""
    stands_alone: bool
    """Whether it has a line to itself."""


def section_at(sections: Sequence[Section], begin: int, end: int) -> Section | None:
    """The section that holds a span. `sections` are in order."""
    at = bisect_right(sections, begin, key=lambda section: section.span[0])
    return sections[at - 1] if at and end <= sections[at - 1].span[1] else None


def find_sections(text: str) -> list[Section]:
    """The sections that have a well-known heading, each under its name and with its heading.

    Any other heading only ends a section, since it could be any words of the note, such as a name.
    """
    sections, current = [], None
    for heading in _headings(text):
        if current and current.name:
            if _is_inside(current, heading, text):
                continue
            sections.append(_section(current, current.name, heading.begin, text))
        current = heading
    if current and current.name:
        sections.append(_section(current, current.name, len(text), text))
    return sections


def _headings(text: str) -> Iterator[_Heading]:
    for match in _HEADING.finditer(text):
        words, begin, has_colon = match["words"], match.start(), bool(match["colon"])
        starts_line = text[begin - 1 : begin] in ("", "\n", "\r")
        stands_alone = starts_line and bool(_REST_OF_LINE.match(text, match.end()))
        if has_colon:
            name = section_name(words) if starts_line or words[0].isupper() else None
            is_heading = bool(name) or starts_line or words.isupper()
        else:
            # Without its capital, "allergies" is only a line that was wrapped.
            is_title = starts_line and words[0].isupper() and not text.startswith(",", match.end())
            # Some exports have a comma for each line break: "NKDA.,MEDICATIONS,1. Aspirin".
            is_title |= words.isupper() and text.endswith(".,", 0, begin)
            name = section_name(words) if is_title else None
            is_heading = bool(name)
        if is_heading:
            yield _Heading(begin, match.end(), words, name, stands_alone)


def _is_inside(outer: _Heading, heading: _Heading, text: str) -> bool:
    """Whether a heading only labels an item of the section, as "Mother:" or "Penicillin:" does."""
    if is_subheading(outer.name, heading.words):
        return True
    if heading.name or heading.stands_alone:
        return False
    if outer.words.isupper() and not heading.words.isupper():
        return True
    starts_paragraph = _BLANK_LINE.search(
        text, max(heading.begin - 4, outer.end + 4), heading.begin
    )
    return outer.stands_alone and not starts_paragraph


def _section(heading: _Heading, name: str, end: int, text: str) -> Section:
    """A list ends at a blank line, unless one follows its heading too, as in double spacing."""
    if name in LISTS and (first := _VISIBLE.search(text, heading.end, end)):
        blank = _BLANK_LINE.search(text, heading.end, end)
        if blank and blank.start() > first.start():
            end = blank.start()
    return Section((heading.begin, end), name)
