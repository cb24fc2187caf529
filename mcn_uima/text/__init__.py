"""Text processing: terms, abbreviations, sections and context windows."""

import re

Span = tuple[int, int]
"""The offsets of a piece of text: its first character, and the one after its last."""
# White space, the characters that XML cannot hold, and the byte-order mark.
_BLANKS = re.compile(r"[\s\x00-\x1f\x7f-\x9f\ud800-\udfff\ufeff\ufffe\uffff]+")


def squeeze(text: str) -> str:
    """Collapse each run of white space or control characters to one space, and trim the ends."""
    return _BLANKS.sub(" ", text).strip()


def words_of(text: str) -> frozenset[str]:
    return frozenset(text.split())
