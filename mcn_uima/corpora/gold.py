"""Gold labels, resolved to the concepts of one model's vocabulary."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import StrEnum

from mcn_uima.corpora.labelled import ID, LabelledMention, bare_id
from mcn_uima.model.concepts import ConceptTable
from mcn_uima.records import is_cui
from mcn_uima.text import counted
from mcn_uima.uima.ctakes import CUILESS

_IDS_SHOWN = 5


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
    """Of the concepts that its ids name. An alternate id can name more than one."""

    @property
    def text(self) -> str:
        return self.labelled.mention.text


def resolve(labelled: LabelledMention, concepts: ConceptTable) -> Gold:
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
    return next(filter(None, map(concepts.named, spellings)), ())


def label_of(gold: Gold, concepts: int) -> int | None:
    """Its concept's index, `concepts` for CUI-less, or None if it cannot be trained on."""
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
