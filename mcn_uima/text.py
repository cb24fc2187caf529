"""The one spelling of white space that texts are compared in, and phrases for messages."""

import re
from collections.abc import Iterable

# With white space go the characters that XML cannot hold, and the byte-order mark.
_BLANKS = re.compile(r"[\s\x00-\x1f\x7f-\x9f\ud800-\udfff\ufeff\ufffe\uffff]+")


def squeeze(text: str) -> str:
    """Put the text on one line, with single spaces between its words."""
    return _BLANKS.sub(" ", text).strip()


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def listed(names: Iterable[str]) -> str:
    return ", ".join(sorted(names)) or "none"
