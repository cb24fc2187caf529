"""Finds where a mention's text stands in a longer text, for mentions that come without offsets."""

import re
from collections.abc import Sequence
from functools import lru_cache

from mcn_uima.records import Mention

Span = tuple[int, int]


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
