"""A mention with its gold ids, which is what every corpus reader yields."""

import hashlib
import re
from dataclasses import dataclass

from mcn_uima.records import Mention, is_cui
from mcn_uima.text import squeeze
from mcn_uima.uima.ctakes import CUILESS

ID = re.compile(r"[A-Za-z_:-]*[0-9][\w.:-]*")
"""What most ids look like, and few mentions."""

_SOURCE_PREFIX = re.compile(r"^(MESH|MSH|OMIM|UMLS):")
_CUILESS = re.compile(r"cui[ _-]?less|-1", re.IGNORECASE)


@dataclass(frozen=True, slots=True)
class LabelledMention:
    """A mention of a corpus, with its gold ids and where it was read."""

    mention: Mention
    ids: tuple[str, ...]
    """Its gold ids, of which `CUI-less` can be one. Empty if it has no label."""
    file: str
    place: str
    """Where in the file: a line or an `xmi:id`."""
    document: str | None = None
    """The name of its document, where the corpus has documents."""
    digest: str | None = None
    """Of its document's text, or of a table that has no documents."""
    classes: tuple[str, ...] = ()
    """See `MentionAnnotation.classes`."""
    table_span: tuple[int, int] | None = None
    """The offsets in a table's row, which has no document text for `mention` to point into."""
    is_text_override: bool = False
    """Whether it is the review page's row for every mention of a text, which has no document."""

    @property
    def span(self) -> tuple[int, int] | None:
        """Its offsets, if known. Those of a discontinuous mention enclose all its parts."""
        begin, end = self.mention.begin, self.mention.end
        return self.table_span if begin is None or end is None else (begin, end)

    @property
    def origin(self) -> str | None:
        """Equal for the mentions of one document, and for those of its copies."""
        return self.document and (self.digest or self.document)


def digest_of(*texts: str) -> str:
    """The same for copies whose line ends differ."""
    return hashlib.sha256(squeeze(" ".join(texts)).encode()).hexdigest()


def bare_id(concept_id: str) -> str:
    """The id in upper case, less a prefix that corpora and vocabularies may or may not write."""
    return _SOURCE_PREFIX.sub("", concept_id.upper())


def gold_ids(*labels: str) -> tuple[str, ...]:
    """The distinct ids in these labels, with one spelling of CUI-less."""
    ids: list[str] = []
    for part in re.split(r"[|+;,]", "|".join(labels)):
        words = part.split()
        ids += words if all(is_cui(word.upper()) for word in words) else [part.strip()]
    spelt = (CUILESS.id if _CUILESS.fullmatch(id_) else id_ for id_ in ids if id_ != "-")
    return tuple(dict.fromkeys(spelt))
