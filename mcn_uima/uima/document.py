"""What the pipeline sees of a document, be it XMI or a CAS in memory."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

from mcn_uima.records import Concept, Link, Mention
from mcn_uima.text import counted, squeeze
from mcn_uima.uima.assertion import Assertion

LONGEST_MENTION = 2_000
"""In characters. The longest in public corpora have a few hundred."""


class Held(NamedTuple):
    """One of the concepts that a mention already has."""

    id: str
    """Its CUI, or else its code."""
    score: float | None = None
    """None where the document has no place for one."""
    final: bool = True
    """Whether it is written as we write a winner."""
    candidates: int | None = None
    """How many it lists. None where the document has no place for them."""
    tui: str = ""
    scheme: str = ""
    code: str = ""


class Marked(NamedTuple):
    """A mention as its document marks it."""

    id: str
    mention: Mention
    held: tuple[Held, ...] = ()
    classes: tuple[str, ...] = ()
    """A model must cover one of these. None are given where the user named the mention's type."""
    fault: str | None = None
    """Why it must be left alone: the rest of a sentence that starts "mention 412"."""
    view: str | None = None
    begin: int | None = None
    end: int | None = None
    assertion: Assertion = Assertion()
    producers: tuple[Held, ...] | None = None
    """The producer's concepts, where `held` has our stand-off ones."""


@dataclass(frozen=True, slots=True)
class Edit:
    """A mention's new concept, or none."""

    link: Link
    concept: Concept | None = None
    keep: tuple[int, ...] = ()
    """Positions in `Marked.held` that are this concept already, and stay in its stead."""


class Place(Protocol):
    """Where a mention's concept goes. A mention is an XML element or a cassis annotation."""

    def held(self, mention: Any) -> tuple[Held, ...]: ...

    def write(self, mention: Any, edit: Edit) -> None: ...


class Document(Protocol):
    @property
    def mentions(self) -> Sequence[Marked]: ...

    def edit(self, index: int, edit: Edit) -> None: ...


class MentionFault(Exception):
    """Becomes a `Marked.fault`."""


def check_span(begin: int, end: int, length: int) -> None:
    if not 0 <= begin <= end:
        raise MentionFault(f"has impossible offsets, from {begin:,} to {end:,}.")
    if end > length:
        raise MentionFault(
            f"ends at {end:,}, but its text has {counted(length, 'character')}. "
            "Was the text changed after annotation?"
        )
    if end - begin > LONGEST_MENTION:
        raise MentionFault(f"has {end - begin:,} characters. The limit is {LONGEST_MENTION:,}.")


def check_text(text: str) -> str:
    if not squeeze(text):
        raise MentionFault("covers no text.")
    return text
