"""Keeping the page under 10 MB, whatever the run holds."""

import json
from collections.abc import Iterable
from typing import TypeVar

# In bytes of JSON. The overview and the page's own code have the remaining 400,000.
LIST, NOTES, VOCABULARY = 2_200_000, 1_800_000, 1_200_000
MARKS_OF_A_NOTE = 250_000

LONGEST_LABEL = 200

T = TypeVar("T")


def to_json(value: object) -> str:
    """Without `<`, so that nothing in it can end the element that holds it."""
    return json.dumps(value, separators=(",", ":")).replace("<", "\\u003c")


def within(budget: int, items: Iterable[T]) -> list[T]:
    """The first ones, as far as they fit."""
    taken = []
    for item in items:
        if (budget := budget - len(to_json(item)) - 1) < 0:
            break
        taken.append(item)
    return taken


def clip(label: str) -> str:
    return label if len(label) <= LONGEST_LABEL else f"{label[: LONGEST_LABEL - 1]}…"
