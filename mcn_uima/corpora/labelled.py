"""Labelled mentions: as a corpus gives them, and resolved to the concepts of one model."""

import hashlib
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from itertools import starmap
from pathlib import Path

from mcn_uima.files.text_file import TextFile
from mcn_uima.messages import counted
from mcn_uima.model.concepts import ConceptTable
from mcn_uima.records import Concept, Mention, is_cui
from mcn_uima.text import squeeze
from mcn_uima.uima.coding_schemes import normal_code
from mcn_uima.uima.ctakes import CUILESS
from mcn_uima.uima.mention_types import DocumentSettings

ID = re.compile(r"[A-Za-z_:-]*[0-9][\w.:-]*")
"""What most ids look like, and few mentions."""
_SOURCE_PREFIX = re.compile(r"^(MESH|MSH|OMIM|UMLS):")
_CUILESS = re.compile(r"cui[ _-]?less|-1", re.IGNORECASE)
_IDS_SHOWN = 5


@dataclass(frozen=True, kw_only=True)
class CorpusConfig:
    """The options for reading a labelled corpus. `documents` is for its XMI files."""

    documents: DocumentSettings = field(default_factory=DocumentSettings)
    entity_types: tuple[str, ...] = ()
    notes: tuple[Path, ...] = ()
    annotator: str | None = None
    encoding: str = TextFile.encoding
    unlabelled_is_cuiless: bool = False
    unknown_is_cuiless: bool = False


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
    """A hash of its document's text, or of a table that has no documents."""
    classes: tuple[str, ...] = ()
    """The mention classes of which a model must cover one."""
    table_span: tuple[int, int] | None = None
    """The offsets in a table's row, which has no document text for `mention` to point into."""
    is_text_override: bool = False
    """Whether it is the review page's row for every mention of a text, which has no document."""

    @property
    def span(self) -> tuple[int, int] | None:
        """The mention's offsets, if known. Those of a discontinuous one enclose all its parts."""
        begin, end = self.mention.begin, self.mention.end
        return self.table_span if begin is None or end is None else (begin, end)

    @property
    def origin(self) -> str | None:
        """A key that the mentions of one document, and of its copies, share."""
        return self.document and (self.digest or self.document)


def digest_of(*texts: str) -> str:
    """A hash of a document's text, which is the same for copies whose line ends differ."""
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


class GoldKind(StrEnum):
    """What a gold label is, in one vocabulary."""

    CONCEPT = "concept"
    CUILESS = "cuiless"
    UNKNOWN = "unknown_id"
    """The vocabulary lacks its one id."""
    SEVERAL = "several_ids"


@dataclass(frozen=True, slots=True)
class Gold:
    """A labelled mention, with the concepts that its ids name in one vocabulary."""

    labelled: LabelledMention
    kind: GoldKind
    concept_indices: tuple[int, ...] = ()
    """The concepts that its ids name. An alternate id can name more than one."""

    @property
    def text(self) -> str:
        return self.labelled.mention.text


def resolve(labelled: LabelledMention, concepts: ConceptTable) -> Gold:
    """Look up a mention's gold ids in a model's concepts."""
    concept_indices = tuple(
        dict.fromkeys(index for id_ in labelled.ids for index in look_up(id_, concepts))
    )
    if labelled.ids == (CUILESS.id,):
        return Gold(labelled, GoldKind.CUILESS)
    if len(set(map(bare_id, labelled.ids))) > 1:
        return Gold(labelled, GoldKind.SEVERAL, concept_indices)
    return Gold(
        labelled, GoldKind.CONCEPT if concept_indices else GoldKind.UNKNOWN, concept_indices
    )


def look_up(id_: str, concepts: ConceptTable) -> tuple[int, ...]:
    """The indices of the concepts with this id. Corpora and vocabularies differ in prefixes."""
    bare = bare_id(id_)
    spellings = (id_, id_.upper(), bare, f"MESH:{bare}", f"OMIM:{bare}")
    return next(filter(None, map(concepts.named, spellings)), ()) or _with_code(id_, concepts)


def _with_code(id_: str, concepts: ConceptTable) -> tuple[int, ...]:
    """The concepts that have the code of SCTID:84114007 as an id, and have it in that scheme."""
    code = normal_code("", id_)
    return tuple(
        index
        for index in concepts.named(code[1])
        if code in starmap(normal_code, concepts.at(index).codes)
    )


def sole_concept(id_: str, concepts: ConceptTable | None) -> Concept | None:
    """The concept with this id, if there is a model and it has exactly one."""
    if concepts is None or len(indices := look_up(id_, concepts)) != 1:
        return None
    return concepts.at(indices[0])


def label_of(gold: Gold, concepts: int) -> int | None:
    """The index to train a mention on: its concept's, or `concepts` for CUI-less, or else None."""
    if gold.kind == GoldKind.CUILESS:
        return concepts
    return (
        gold.concept_indices[0]
        if gold.kind == GoldKind.CONCEPT and len(gold.concept_indices) == 1
        else None
    )


def unmatchable(golds: Sequence[Gold]) -> Iterator[str]:
    """A phrase for each kind of label that no answer can match."""
    unknown: Counter[str] = Counter()
    several = 0
    for gold in golds:
        unknown.update(gold.labelled.ids if gold.kind == GoldKind.UNKNOWN else ())
        several += gold.kind == GoldKind.SEVERAL
    if unknown:
        # A label may be a note's text from a shifted column, above all if no other is known.
        any_known = any(gold.concept_indices for gold in golds)
        ids = [i for i, _ in unknown.most_common() if is_cui(i) or (any_known and ID.fullmatch(i))]
        examples = f", such as {', '.join(ids[:_IDS_SHOWN])}" if ids else ""
        yield (
            f"{counted(unknown.total(), 'mention')} whose id the vocabulary lacks "
            f"({counted(len(unknown), 'id')}{examples})"
        )
    if several:
        yield f"{counted(several, 'mention')} with several ids"
