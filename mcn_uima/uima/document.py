"""The pipeline's interface to a document, which is the same for XMI and for a CAS in memory."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Protocol

from mcn_uima.records import Concept, Link, Mention
from mcn_uima.text import counted, squeeze
from mcn_uima.uima.coding_schemes import CodingScheme

LONGEST_MENTION = 2_000
"""In characters. The longest mentions in public corpora have a few hundred."""


class ExistingConcept(NamedTuple):
    """A concept that a mention already has in its document."""

    id: str
    """Its CUI, or its code if it has no CUI."""
    score: float | None = None
    """None if the document's format has no score."""
    final: bool = True
    """Whether it has the form in which mcn-uima writes a winner, such as `disambiguated="true"`."""
    candidates: int | None = None
    """The number of candidates listed with it. None if the document's format lists none."""
    tui: str = ""
    scheme: str = ""
    code: str = ""


class Assertion(NamedTuple):
    """A mention's assertion status, such as negation. A field is None if the document omits it."""

    negated: bool | None = None
    uncertain: bool | None = None
    conditional: bool | None = None
    generic: bool | None = None
    subject: str | None = None
    history: bool | None = None


class Storage(NamedTuple):
    """What the place for a mention's concepts can hold. The default is cTAKES's concept array."""

    holds_several: bool = True
    iri_scheme: CodingScheme | None = None
    """The scheme whose codes it holds, if it holds IRIs with a well-known prefix."""
    is_standoff: bool = False
    empty_link: ExistingConcept | None = None
    """An earlier run's stand-off link that has no concept, as after a tie. Its id is empty."""


class MentionAnnotation(NamedTuple):
    """A mention, with what its annotation in the document says about it."""

    id: str
    mention: Mention
    existing: tuple[ExistingConcept, ...] = ()
    classes: tuple[str, ...] = ()
    """The mention classes of which a model must cover one. Empty if the user named the type."""
    fault: str | None = None
    """Why the mention must be left alone, as the rest of a sentence that starts "mention 412"."""
    view: str | None = None
    begin: int | None = None
    end: int | None = None
    """The offsets as an XMI file has them, in UTF-16 units. Those of `mention` are code points."""
    assertion: Assertion = Assertion()
    producers: tuple[ExistingConcept, ...] | None = None
    """The producer's concepts. Set only with `--standoff`, when `existing` holds our own link."""
    storage: Storage = Storage()


class Assignment(NamedTuple):
    """A concept that a mention is to have."""

    id: str
    """The id or code that stands for it in the document."""
    concept: Concept
    keep: tuple[int, ...] = ()
    """Indices of the existing concepts that already stand for it, and so are kept."""


class Edit(NamedTuple):
    """A change to one mention: its concepts become these. Several are a tie, and none clear it."""

    link: Link
    assignments: Sequence[Assignment] = ()


class ConceptAccessor(Protocol):
    """Reads and writes the concepts of a mention, which is an XML element or a cassis object."""

    def existing(self, mention: Any) -> tuple[ExistingConcept, ...]: ...

    def storage(self, mention: Any) -> Storage: ...

    def write(self, mention: Any, edit: Edit) -> None: ...


class Document(Protocol):
    """A document whose mentions can be listed, and edited by their index in that list."""

    @property
    def mentions(self) -> Sequence[MentionAnnotation]: ...

    def edit(self, index: int, edit: Edit) -> None: ...


class MentionFault(Exception):
    """A fault in one mention's annotation. Its message becomes `MentionAnnotation.fault`."""


def check_span(begin: int, end: int, text_length: int) -> None:
    if not 0 <= begin <= end:
        raise MentionFault(f"has impossible offsets, from {begin:,} to {end:,}.")
    if end > text_length:
        raise MentionFault(
            f"ends at {end:,}, but its text has {counted(text_length, 'character')}. "
            "Was the text changed after annotation?"
        )
    if end - begin > LONGEST_MENTION:
        raise MentionFault(f"has {end - begin:,} characters. The limit is {LONGEST_MENTION:,}.")


def mention_at(document: str, begin: int, end: int, mention_class: str | None) -> Mention:
    """The mention between two offsets in code points. A blank one is a `MentionFault`."""
    text = document[begin:end]
    if not (text.isalnum() or squeeze(text)):
        raise MentionFault("covers no text.")
    return Mention(text, mention_class, document, begin, end)
