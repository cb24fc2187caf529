"""What a label means in one model's vocabulary."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import StrEnum

from mcn_uima.corpora.labelled import ID, LabelledMention
from mcn_uima.model.concepts import ConceptTable
from mcn_uima.records import is_cui
from mcn_uima.text import counted
from mcn_uima.uima.ctakes import CUILESS

_PREFIX = re.compile(r"^(MESH|OMIM|UMLS):")
_IDS_SHOWN = 5


class GoldKind(StrEnum):
    CONCEPT = "concept"
    CUILESS = "cuiless"
    UNKNOWN = "unknown_id"
    """The vocabulary lacks its one id."""
    SEVERAL = "several_ids"


@dataclass(frozen=True, slots=True)
class Gold:
    labelled: LabelledMention
    kind: GoldKind
    concept_indices: tuple[int, ...] = ()
    """Of the concepts that its ids name. An alternate id can name more than one."""

    @property
    def text(self) -> str:
        return self.labelled.mention.text


def resolve(labelled: LabelledMention, concepts: ConceptTable) -> Gold:
    concept_indices = tuple(dict.fromkeys(p for id_ in labelled.ids for p in _named(id_, concepts)))
    if labelled.ids == (CUILESS.id,):
        return Gold(labelled, GoldKind.CUILESS)
    if len(set(map(_bare, labelled.ids))) > 1:
        return Gold(labelled, GoldKind.SEVERAL, concept_indices)
    return Gold(
        labelled, GoldKind.CONCEPT if concept_indices else GoldKind.UNKNOWN, concept_indices
    )


def _bare(id_: str) -> str:
    return _PREFIX.sub("", id_.upper())


def _named(id_: str, concepts: ConceptTable) -> tuple[int, ...]:
    """Corpora and vocabularies differ in which ids they prefix."""
    bare = _bare(id_)
    spellings = (id_, id_.upper(), bare, f"MESH:{bare}", f"OMIM:{bare}")
    return next(filter(None, map(concepts.named, spellings)), ())


def unmatchable(golds: Sequence[Gold]) -> Iterator[str]:
    """A phrase for each kind of label that no answer can match."""
    unknown: Counter[str] = Counter()
    several = 0
    for gold in golds:
        unknown.update(gold.labelled.ids if gold.kind == GoldKind.UNKNOWN else ())
        several += gold.kind == GoldKind.SEVERAL
    if unknown:
        # A label may be a note's text from a shifted column, above all if no other is known.
        sound = any(gold.concept_indices for gold in golds)
        ids = [i for i, _ in unknown.most_common() if is_cui(i) or (sound and ID.fullmatch(i))]
        examples = f", such as {', '.join(ids[:_IDS_SHOWN])}" if ids else ""
        yield (
            f"{counted(unknown.total(), 'mention')} whose id the vocabulary lacks "
            f"({counted(len(unknown), 'id')}{examples})"
        )
    if several:
        yield f"{counted(several, 'mention')} with several ids"
