"""What the pipeline sees of a document, be it XMI or a CAS in memory."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

from mcn_uima.records import Concept, Link, Mention
from mcn_uima.text import counted, squeeze
from mcn_uima.uima.assertion import Assertion

LONGEST_MENTION = 2_000
"""In characters. The longest in public corpora have a few hundred."""


class ExistingConcept(NamedTuple):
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


class MentionAnnotation(NamedTuple):
    """A mention as its document marks it."""

    id: str
    mention: Mention
    existing: tuple[ExistingConcept, ...] = ()
    classes: tuple[str, ...] = ()
    """A model must cover one of these. None are given where the user named the mention's type."""
    fault: str | None = None
    """Why it must be left alone: the rest of a sentence that starts "mention 412"."""
    view: str | None = None
    begin: int | None = None
    end: int | None = None
    assertion: Assertion = Assertion()
    producers: tuple[ExistingConcept, ...] | None = None
    """The producer's concepts, where `existing` has our stand-off ones."""


@dataclass(frozen=True, slots=True)
class Edit:
    """A mention's new concept, or none."""

    link: Link
    concept: Concept | None = None
    keep: tuple[int, ...] = ()
    """Indices of the existing concepts that already are this concept, and are kept."""


class ConceptAccessor(Protocol):
    """Where a mention's concept goes. A mention is an XML element or a cassis annotation."""

    def existing(self, mention: Any) -> tuple[ExistingConcept, ...]: ...

    def write(self, mention: Any, edit: Edit) -> None: ...


class Document(Protocol):
    @property
    def mentions(self) -> Sequence[MentionAnnotation]: ...

    def edit(self, index: int, edit: Edit) -> None: ...


class MentionFault(Exception):
    """Becomes a `MentionAnnotation.fault`."""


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
