"""Stand-off labels: those that give offsets into a note, which is in another file."""

import logging
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from mcn_uima.corpora.labelled import LabelledMention, digest_of
from mcn_uima.errors import McnError
from mcn_uima.messages import counted
from mcn_uima.records import Mention
from mcn_uima.text import Span, squeeze

log = logging.getLogger(__name__)


class SpanLabel(NamedTuple):
    """A stand-off label, before its note is read."""

    place: str
    spans: Sequence[Span]
    """Its offsets, in order. A discontinuous mention has several pairs."""
    mention_class: str | None
    ids: tuple[str, ...]
    text: str | None = None
    """The text that its spans cover, where the format repeats it."""


def parse_spans(offsets: str) -> list[Span]:
    """The spans in a text of numbers, each a begin and then an end, in order."""
    numbers = list(map(int, re.findall("[0-9]+", offsets)))
    return sorted(zip(numbers[::2], numbers[1::2], strict=True))


def locate_labels(
    labels: Sequence[SpanLabel], file: str, document: str, note: str
) -> Iterator[LabelledMention]:
    """The mentions that these labels of `file` mark in `note`, the text of `document`."""
    note = min(saved_versions(note), key=lambda version: _count_misaligned(labels, version))
    digest = digest_of(note)
    for label in labels:
        if not all(begin < end <= len(note) for begin, end in label.spans):
            raise McnError(
                f"{label.place}: has offsets that are empty, or past the end of {document}, "
                f"which has {counted(len(note), 'character')}."
            )
        if not (text := _covered_text(label, note)):
            raise McnError(f"{label.place}: covers no text in {document}.")
        if label.text and not _is_aligned(label, note):
            raise McnError(
                f"{label.place}: its text is not at its offsets in {document}. "
                "Was the note changed after annotation?"
            )
        begin, end = label.spans[0][0], max(end for _, end in label.spans)
        mention = Mention(text, label.mention_class, note, begin, end)
        yield LabelledMention(mention, label.ids, file, label.place, document, digest)
    if _count_misaligned(labels, note) > len(labels) / 4:
        log.warning("%s: many offsets fall inside words. Is %s the right text?", file, document)


def saved_versions(text: str) -> list[str]:
    """The text as it is, then with LF or CRLF and a byte-order mark, which offsets may count."""
    unix = text.removeprefix("\ufeff").replace("\r\n", "\n")
    versions = [mark + v for mark in ("", "\ufeff") for v in (unix, unix.replace("\n", "\r\n"))]
    return list(dict.fromkeys([text, *versions]))


def covers_whole_words(text: str, begin: int, end: int) -> bool:
    edges = (text[offset - 1 : offset + 1] for offset in (begin, end))
    cuts_a_word = any(len(pair) == 2 and pair.isalpha() for pair in edges)
    return not cuts_a_word and len(text[begin:end].strip()) == end - begin


def _covered_text(label: SpanLabel, note: str) -> str:
    return squeeze(" ".join(note[begin:end] for begin, end in label.spans))


def _is_aligned(label: SpanLabel, note: str) -> bool:
    if label.text:  # sorted, since a discontinuous mention may list its parts in any order
        return sorted(_covered_text(label, note).split()) == sorted(squeeze(label.text).split())
    return all(covers_whole_words(note, *span) for span in label.spans)


def _count_misaligned(labels: Sequence[SpanLabel], note: str) -> int:
    return sum(not _is_aligned(label, note) for label in labels)
