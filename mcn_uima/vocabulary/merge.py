"""One concept for each id, however many rows, terms and files speak of it."""

from collections import defaultdict
from collections.abc import Iterable
from itertools import chain
from typing import TypeVar

from mcn_uima.records import Concept

T = TypeVar("T")


def merge(entries: Iterable[Concept]) -> list[Concept]:
    """Merge by id, and sort by it. The first entry of an id gives the preferred name."""
    groups: dict[str, list[Concept]] = defaultdict(list)
    for entry in entries:
        groups[entry.id].append(entry)

    concepts = []
    for id_, group in sorted(groups.items()):
        name, *synonyms = _distinct(entry.names for entry in group)
        alternates = _distinct(entry.alternate_ids for entry in group)
        concepts.append(
            Concept(
                id=id_,
                name=name,
                synonyms=tuple(synonyms),
                tuis=_distinct(entry.tuis for entry in group),
                codes=_distinct(entry.codes for entry in group),
                # An id with a concept of its own means that concept, and no other.
                alternate_ids=tuple(other for other in alternates if other not in groups),
            )
        )
    return concepts


def _distinct(groups: Iterable[Iterable[T]]) -> tuple[T, ...]:
    return tuple(dict.fromkeys(chain.from_iterable(groups)))
