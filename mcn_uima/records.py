"""The public records: a mention goes into the linker, and a link to a concept comes out."""

import re
from dataclasses import dataclass, field, replace
from typing import Any

_CUI = re.compile(r"C[0-9]{7}")
_TUI = re.compile(r"T[0-9]{3}")
_WORD = re.compile(r"\w+")

UMLS = "UMLS"
"""The coding scheme under which a concept without a CUI of its own lists its possible CUIs."""

ScoreParts = tuple[tuple[str, float], ...]
"""The named parts that add up to a score."""


def is_cui(identifier: str) -> bool:
    return _CUI.fullmatch(identifier) is not None


def is_tui(identifier: str) -> bool:
    return _TUI.fullmatch(identifier) is not None


@dataclass(frozen=True, slots=True, kw_only=True)
class Concept:
    """An entry of a vocabulary. `id` is its CUI, where it has one."""

    id: str
    name: str
    synonyms: tuple[str, ...] = ()
    tuis: tuple[str, ...] = ()
    codes: tuple[tuple[str, str], ...] = ()
    """Source codes, as (coding scheme, code)."""
    alternate_ids: tuple[str, ...] = ()

    @property
    def cui(self) -> str | None:
        return self.id if is_cui(self.id) else None

    @property
    def possible_cuis(self) -> tuple[str, ...]:
        """The CUIs that a concept without its own may be, as an ontology term that maps to two."""
        if self.cui:
            return ()
        return tuple(code for scheme, code in self.codes if scheme == UMLS and is_cui(code))

    @property
    def names(self) -> tuple[str, ...]:
        return (self.name, *self.synonyms)

    @property
    def ids(self) -> tuple[str, ...]:
        return (self.id, *self.alternate_ids)

    def supersedes(self, identifier: str) -> bool:
        """Whether this is a retired CUI of the concept: an alternate one, beside its own."""
        return identifier in self.alternate_ids and is_cui(identifier) and is_cui(self.id)

    def with_cui(self, cui: str) -> "Concept":
        """A copy of the concept under one of its alternate or possible CUIs, without the others."""
        return replace(
            self,
            id=cui,
            codes=tuple(code for code in self.codes if code[0] != UMLS),
            alternate_ids=tuple(id_ for id_ in self.ids if not is_cui(id_)),
        )


@dataclass(frozen=True, slots=True)
class Mention:
    """A piece of text to link. Its `repr` leaves the text out, so that logs do not get it."""

    text: str = field(repr=False)
    mention_class: str | None = None
    """A cTAKES class such as `SignSymptomMention`, a CLAMP tag, or another type's full name."""
    document: str | None = field(default=None, repr=False)
    """The whole text that the mention comes from."""
    begin: int | None = None
    end: int | None = None
    """Where the mention stands in `document`, in code points. Both are given, or neither."""

    def __post_init__(self) -> None:
        if self.begin is None and self.end is None:
            return
        if self.begin is None or self.end is None or self.document is None:
            raise ValueError("A mention with offsets needs `begin`, `end` and `document`.")
        if not 0 <= self.begin <= self.end <= len(self.document):
            raise ValueError(
                f"A mention's offsets, {self.begin} to {self.end}, are not inside its document, "
                f"which has {len(self.document)} characters."
            )
        covered = self.document[self.begin : self.end]
        if covered != self.text and not _holds(covered, self.text):
            raise ValueError(
                f"A mention's offsets, {self.begin} to {self.end}, do not hold its text. They "
                "count code points, and not bytes or UTF-16 units."
            )


def _holds(covered: str, text: str) -> bool:
    """Whether a span has the text's words, and starts and ends with one of them.

    It may have more in between, since a discontinuous mention's offsets enclose all its parts.
    """
    words = tuple(_WORD.findall(text.casefold()))
    letters = "".join(_WORD.findall(covered.casefold()))
    if not words:
        return not letters
    is_bounded = letters.startswith(words) and letters.endswith(words)
    return is_bounded and all(word in letters for word in words)


@dataclass(frozen=True, slots=True)
class Candidate:
    """A concept that was considered for a mention, with its score."""

    concept: Concept
    similarity: float
    probability: float
    evidence: ScoreParts = ()
    """With `explain`: the cosine, and what each feature adds to it to make `similarity`."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Link:
    """The answer for one mention."""

    concept: Concept | None
    """The concept, or None for CUI-less."""
    similarity: float
    """The best concept's score, whether or not it passed the threshold."""
    probability: float
    """The probability of this answer, be it a concept or CUI-less."""
    candidates: tuple[Candidate, ...] = ()
    """The best concepts, best first. If there is a `concept`, it is the first."""
    tied: tuple[Concept, ...] = ()
    """Other concepts that are nearly as likely as `concept`, mostly for sharing a name with it."""
    truncated: bool = False
    """Whether the text was longer than the model reads."""
    like_cuiless: bool = False
    """Whether mentions that were labelled CUI-less score as high as any concept."""
    overridden: bool = False
    """Whether the site's table of overrides gave this answer."""
    conflict: str | None = None
    """For CUI-less, why the nearest concept was ruled out, such as "side" or "everyday_word"."""
    rejected: tuple[Concept, ...] = ()
    """For CUI-less, the producer's concepts that were found wrong, and do not merely score low."""


def link_json(text: str, link: Link) -> dict[str, Any]:
    """A link as the JSON object that `link --json` and the server give."""
    return {
        "text": text,
        **_answer_fields(link),
        "possible_cuis": list(link.concept.possible_cuis if link.concept else ()),
        "tied": list(map(_concept_fields, link.tied)),
        "conflict": link.conflict,
        "candidates": list(map(_answer_fields, link.candidates)),
    }


def _answer_fields(answer: Link | Candidate) -> dict[str, Any]:
    scores = {"similarity": answer.similarity, "probability": answer.probability}
    return _concept_fields(answer.concept) | scores


def _concept_fields(concept: Concept | None) -> dict[str, Any]:
    return {
        "id": concept.id if concept else None,
        "cui": concept.cui if concept else None,
        "name": concept.name if concept else None,
        "tuis": list(concept.tuis if concept else ()),
        "codes": [
            {"scheme": scheme, "code": code} for scheme, code in (concept.codes if concept else ())
        ],
    }
