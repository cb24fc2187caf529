"""Labelled mentions, from the files that people keep them in."""

import logging
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from mcn_uima.corpora.files import read_files
from mcn_uima.corpora.gold import Gold, GoldKind, resolve, unmatchable
from mcn_uima.corpora.labelled import LabelledMention
from mcn_uima.corpora.reading import CorpusConfig
from mcn_uima.errors import McnError
from mcn_uima.model.concepts import ConceptTable
from mcn_uima.model.manifest import Manifest
from mcn_uima.text import counted, listed
from mcn_uima.uima.ctakes import CUILESS

log = logging.getLogger(__name__)

_ENOUGH_TO_TELL = 20


@dataclass(frozen=True)
class Corpus:
    golds: list[Gold]
    unlabelled: int
    not_covered: int
    """Mentions of classes that the model does not cover."""


def read_corpus(paths: Sequence[Path], model: Path, reading: CorpusConfig) -> Corpus:
    """The mentions that have a label, with what it means in this model's vocabulary."""
    manifest, concepts, name = Manifest.read(model), ConceptTable(model), ", ".join(map(str, paths))
    found = _of_types(list(read_files(paths, reading)), reading.entity_types, name)
    covered = [one for one in found if manifest.covers(one.classes)]
    if reading.unlabelled_is_cuiless:
        covered = [one if one.ids else replace(one, ids=(CUILESS.id,)) for one in covered]
    golds = [resolve(one, concepts) for one in covered if one.ids]
    if reading.unknown_is_cuiless:
        golds = _unknown_as_cuiless(golds, name)
    corpus = Corpus(golds, len(covered) - len(golds), len(found) - len(covered))
    for warning in _warnings(corpus, concepts):
        log.warning("%s: %s", name, warning)
    if not golds:
        raise McnError(f"{name}: has no labelled mention.")
    return corpus


def _of_types(
    found: list[LabelledMention], wanted: Sequence[str], name: str
) -> list[LabelledMention]:
    types = Counter(one.mention.mention_class or "none" for one in found)
    # More than a word may be a remark, from a table's column of another meaning.
    seen = listed(f"{type_} ({count:,})" for type_, count in types.items() if " " not in type_)
    if not wanted:
        if len(types) > 1:
            log.info("%s: entity types: %s.", name, seen)
        return found
    lowered = {type_.lower() for type_ in wanted}
    if absent := lowered - {type_.lower() for type_ in types}:
        raise McnError(f"{name}: has no entity type {listed(absent)}. Its types: {seen}.")
    return [one for one in found if (one.mention.mention_class or "none").lower() in lowered]


def _unknown_as_cuiless(golds: list[Gold], name: str) -> list[Gold]:
    if golds and not any(gold.concept_indices for gold in golds):
        raise McnError(f"{name}: none of its ids is in the model's vocabulary.")
    for phrase in unmatchable(
        [g for g in golds if not (g.kind == GoldKind.SEVERAL and g.concept_indices)]
    ):
        log.warning("%s: taken as CUI-less: %s.", name, phrase)
    return [
        gold if gold.concept_indices else Gold(gold.labelled, GoldKind.CUILESS) for gold in golds
    ]


def _warnings(corpus: Corpus, concepts: ConceptTable) -> Iterator[str]:
    if corpus.not_covered:
        number = counted(corpus.not_covered, "mention")
        yield f"left out, of classes that the model does not cover: {number}."
    if corpus.unlabelled:
        number = counted(corpus.unlabelled, "mention")
        yield f"left out, with no label: {number}. If they are CUI-less, pass --unlabelled cuiless."

    files: dict[str | None, str] = {}
    each = [gold.labelled for gold in corpus.golds if gold.labelled.digest]
    if copies := {one.file for one in each if files.setdefault(one.digest, one.file) != one.file}:
        yield (
            f"documents that were read before are counted again in {counted(len(copies), 'file')}, "
            f"such as {min(copies)}."
        )
    named = [
        g.text == concepts.at(g.concept_indices[0]).name for g in corpus.golds if g.concept_indices
    ]
    if len(named) >= _ENOUGH_TO_TELL and sum(named) > len(named) * 0.95:
        yield "nearly every mention is its concept's preferred name. Is the right column read?"
