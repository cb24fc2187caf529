"""What every corpus reader yields."""

import hashlib
import re
from dataclasses import dataclass

from mcn_uima.records import Mention, is_cui
from mcn_uima.text import squeeze
from mcn_uima.uima.ctakes import CUILESS

ID = re.compile(r"[A-Za-z_:-]*[0-9][\w.:-]*")
"""What most ids look like, and few mentions."""

_CUILESS = re.compile(r"cui[ _-]?less|-1", re.IGNORECASE)


@dataclass(frozen=True, slots=True)
class LabelledMention:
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
    """See `Marked.classes`."""

    @property
    def origin(self) -> str | None:
        """Equal for the mentions of one document, and for those of its copies."""
        return self.document and (self.digest or self.document)


def digest_of(*texts: str) -> str:
    """The same for copies whose line ends differ."""
    return hashlib.sha256(squeeze(" ".join(texts)).encode()).hexdigest()


def gold_ids(*labels: str) -> tuple[str, ...]:
    """The distinct ids in these labels, with one spelling of CUI-less."""
    ids: list[str] = []
    for part in re.split(r"[|+;,]", "|".join(labels)):
        words = part.split()
        ids += words if all(is_cui(word.upper()) for word in words) else [part.strip()]
    spelt = (CUILESS.id if _CUILESS.fullmatch(id_) else id_ for id_ in ids if id_ != "-")
    return tuple(dict.fromkeys(spelt))
