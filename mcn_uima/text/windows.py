"""Context windows: the words on each side of a mention, and the heading of its section.

Stored models depend on how a window is cut.
"""

import re
from bisect import bisect_right
from collections.abc import Sequence
from functools import lru_cache
from operator import itemgetter
from typing import NamedTuple, Self

from mcn_uima.records import Mention
from mcn_uima.text import Span
from mcn_uima.text.sections import Section, section_at

WORD = re.compile(r"[^\W_]+")
WINDOW_TOKENS = 64
"""How many of a window's tokens the encoder reads."""
_WORDS_EACH_SIDE = 10
_REACH, _HEADING_REACH = 200, 600
"""How many characters are read on each side of a mention, and before it for a heading."""
_MOST_OCCURRENCES = 5
_SENTENCE_END = re.compile(r"(?<=[^\W_]{2}|[^\W_][)%]| \d)[.!?](?=[\s,]+[A-Z0-9])|\n\s*\n")
_HEADING = re.compile(
    r"(?:^[ \t]*([A-Z][A-Za-z /&]{2,40})|(?<=[.,:])\s*([A-Z][A-Z /&]{2,40})):", re.MULTILINE
)
_BEFORE_A_CONDITION = re.compile(
    r"\b(?:(?:history|hx|diagnosis|dx) of|h o|pmhx?|suffers from|significant for"
    r"|(?:diagnosed|patient|man|woman|male|female|child) with)$"
)
_LISTS_OF_CONDITIONS = re.compile(r"medical history|\bpmhx?\b|diagnos[ie]s|problem list")
_NO_WORD = "."


class Passages(NamedTuple):
    """The sentences and sections that the producer marked in a text, each in order."""

    sentences: Sequence[Span] = ()
    sections: Sequence[Section] = ()


class Context(NamedTuple):
    """Where a mention stands. The sentence and section are the producer's, if it marked any."""

    document: str
    text: str
    """The mention, as it is written."""
    span: Span | None = None
    sentence: Span | None = None
    section: Section | None = None

    @classmethod
    def of(cls, mention: Mention, passages: Passages | None = None) -> Self:
        """The context of a mention, given its document's sentences and sections."""
        document, begin, end = mention.document or "", mention.begin, mention.end
        if begin is None or end is None:
            return cls(document, mention.text)
        sentences, sections = passages or Passages()
        at = bisect_right(sentences, begin, key=itemgetter(0))
        sentence = sentences[at - 1] if at and end <= sentences[at - 1][1] else None
        return cls(document, mention.text, (begin, end), sentence, section_at(sections, begin, end))


class Window(NamedTuple):
    """The words around one occurrence of a text, in lower case."""

    heading: tuple[str, ...]
    before: tuple[str, ...]
    after: tuple[str, ...]

    @property
    def words(self) -> tuple[str, ...]:
        return self.heading + self.before + self.after

    @property
    def introduces_a_condition(self) -> bool:
        """Whether a condition is likely to follow, as after "history of" or "Diagnoses:"."""
        return bool(
            _BEFORE_A_CONDITION.search(" ".join(self.before[-3:]))
            or _LISTS_OF_CONDITIONS.search(" ".join(self.heading))
        )

    @property
    def parts(self) -> tuple[str, str, str]:
        """The texts whose embeddings represent the window: all of it, and the two nearest words."""
        return " ".join(self.words), (_NO_WORD, *self.before)[-1], (*self.after, _NO_WORD)[0]


def windows_of(context: Context) -> tuple[list[Window], list[Window]]:
    """The mention's own windows, and those of its text's nearest other occurrences.

    Its own are a full window and one that ends with its sentence, so the sentence counts twice.
    A mention without offsets has the windows of its text's first occurrences as its own.
    """
    document, span = context.document, context.span
    spans = occurrences(context.text, document)
    if span is None:
        own, others = [window_at(document, each) for each in spans[:_MOST_OCCURRENCES]], []
    else:
        sentence = context.sentence or _sentence_at(document, span)
        own = [window_at(document, span, context.section, each) for each in (None, sentence)]
        at = bisect_right(spans, span)
        near = spans[max(at - _MOST_OCCURRENCES, 0) : at + _MOST_OCCURRENCES]
        spans = [each for each in near if each[1] <= span[0] or span[1] <= each[0]]
        spans.sort(key=lambda each: abs(each[0] - span[0]))
        others = [window_at(document, each) for each in spans[: _MOST_OCCURRENCES - 1]]
    return [each for each in own if each.words], [each for each in others if each.words]


def window_at(
    document: str, span: Span, section: Section | None = None, sentence: Span | None = None
) -> Window:
    """The window of a span. It stays inside the section, and the sentence if one is given."""
    (begin, end), (bounds, heading) = span, section or _between_headings(document, span)
    starts, stops = zip((begin - _REACH, end + _REACH), bounds, sentence or bounds, strict=True)
    own = _words(document[begin:end])  # a repetition of the mention says nothing of its sense
    before, after = (
        tuple(word for word in _words(side) if (word,) != own)
        for side in (document[max(starts) : begin], document[end : min(stops)])
    )
    return Window(_words(heading), before[-_WORDS_EACH_SIDE:], after[:_WORDS_EACH_SIDE])


@lru_cache(maxsize=1_024)  # a long note may have thousands of mentions of one text
def occurrences(text: str, document: str) -> Sequence[Span]:
    """The places of the text as whole words: in its own letter case, or else in any."""
    if not (words := text.split()):
        return []
    pattern = r"(?<![^\W\d])" + r"\s+".join(map(re.escape, words)) + r"(?![^\W\d])"
    matches = list(re.finditer(pattern, document)) or re.finditer(pattern, document, re.IGNORECASE)
    return [match.span() for match in matches]


def mention_in(
    context: str | None, text: str, mention_class: str | None, span: Span | None = None
) -> Mention:
    """The mention of a table's row. It has `span` as its offsets if the text stands there."""
    if context and span and context[slice(*span)].split() == text.split():
        return Mention(text, mention_class, context, span[0], min(span[1], len(context)))
    return Mention(text, mention_class, context or None)


def _words(text: str) -> tuple[str, ...]:
    return tuple(WORD.findall(text.lower()))


def _sentence_at(document: str, span: Span) -> Span:
    start, stop = max(span[0] - _REACH, 0), span[1] + _REACH
    ends = [match.end() for match in _SENTENCE_END.finditer(document, start, stop)]
    return (
        max((at for at in ends if at <= span[0]), default=start),
        min((at for at in ends if at >= span[1]), default=stop),
    )


def _between_headings(document: str, span: Span) -> Section:
    """The text between the nearest headings, such as "Medications:"."""
    start, stop, heading = 0, len(document), ""
    for match in _HEADING.finditer(document, max(span[0] - _HEADING_REACH, 0), span[1] + _REACH):
        if match.end() <= span[0]:
            start, heading = match.end(), match[1] or match[2]
        elif match.start() >= span[1]:
            stop = match.start()
            break
    return Section((start, stop), heading)
