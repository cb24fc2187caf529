"""Readers for labelled corpora, and for a site's tables of abbreviations and overrides."""

import logging
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from mcn_uima.corpora.files import CorpusFiles
from mcn_uima.corpora.gold import Gold, GoldKind, resolve, unmatchable
from mcn_uima.corpora.labelled import LabelledMention
from mcn_uima.corpora.reading import CorpusConfig
from mcn_uima.errors import McnError
from mcn_uima.files.cells import IsKnown, none_known
from mcn_uima.files.permissions import Permissions
from mcn_uima.model.concepts import ConceptTable
from mcn_uima.model.manifest import Manifest
from mcn_uima.text import counted, listed
from mcn_uima.uima.ctakes import CUILESS

log = logging.getLogger(__name__)

_MIN_SAMPLE = 20


@dataclass(frozen=True)
class Corpus:
    """The gold mentions of a corpus, and counts of the mentions that were left out."""

    golds: list[Gold]
    unlabelled: int
    not_covered: int
    """Mentions of classes that the model does not cover."""
    permissions: Permissions
    """The most access that its files and notes all give."""


def read_mentions(
    paths: Sequence[Path], reading: CorpusConfig, is_known: IsKnown = none_known
) -> list[LabelledMention]:
    """The mentions of the chosen entity types, with their ids as the files give them."""
    return _chosen_mentions(CorpusFiles(paths, reading, is_known))


def _chosen_mentions(files: CorpusFiles) -> list[LabelledMention]:
    name, reading = ", ".join(map(str, files.paths)), files.reading
    mentions = _of_types(list(files), reading.entity_types, name)
    if reading.unlabelled_is_cuiless:
        return [
            labelled if labelled.ids else replace(labelled, ids=(CUILESS.id,))
            for labelled in mentions
        ]
    return mentions


def duplicates_warning(mentions: Sequence[LabelledMention]) -> str | None:
    """A warning of the mentions that repeat an earlier one's document, span, text and ids."""
    keys = [
        (labelled.document or labelled.file, labelled.span, labelled.mention, labelled.ids)
        for labelled in mentions
    ]
    first_index = {key: index for index, key in reversed(list(enumerate(keys)))}
    repeats = [index for index, key in enumerate(keys) if first_index[key] != index]
    if not repeats:
        return None
    repeat, original = mentions[repeats[0]], mentions[first_index[keys[repeats[0]]]]
    original_file = "" if original.file == repeat.file else f" of {original.file}"
    return (
        f"{repeat.file}: {repeat.place} repeats {original.place}{original_file}. "
        f"Duplicates: {len(repeats):,} of {counted(len(mentions), 'gold mention')}."
    )


def read_corpus(paths: Sequence[Path], model: Path, reading: CorpusConfig) -> Corpus:
    """The mentions that have a label, with what it means in this model's vocabulary."""
    manifest, concepts, name = Manifest.read(model), ConceptTable(model), ", ".join(map(str, paths))
    files = CorpusFiles(paths, reading, concepts.with_id)
    mentions = _chosen_mentions(files)
    covered = [labelled for labelled in mentions if manifest.covers(labelled.classes)]
    golds = [resolve(labelled, concepts) for labelled in covered if labelled.ids]
    if reading.unknown_is_cuiless:
        golds = _unknown_as_cuiless(golds, name)
    corpus = Corpus(
        golds, len(covered) - len(golds), len(mentions) - len(covered), files.permissions
    )
    for warning in _warnings(corpus, concepts):
        log.warning("%s: %s", name, warning)
    if not golds:
        raise McnError(f"{name}: has no labelled mention.")
    return corpus


def _of_types(
    mentions: list[LabelledMention], wanted: Sequence[str], name: str
) -> list[LabelledMention]:
    types = Counter(labelled.mention.mention_class or "none" for labelled in mentions)
    # More than a word may be a remark, from a table's column of another meaning.
    seen = listed(f"{type_} ({count:,})" for type_, count in types.items() if " " not in type_)
    if not wanted:
        if len(types) > 1:
            log.info("%s: entity types: %s.", name, seen)
        return mentions
    lowered = {type_.lower() for type_ in wanted}
    if absent := lowered - {type_.lower() for type_ in types}:
        raise McnError(f"{name}: has no entity type {listed(absent)}. Its types: {seen}.")
    return [
        labelled
        for labelled in mentions
        if (labelled.mention.mention_class or "none").lower() in lowered
    ]


def _unknown_as_cuiless(golds: list[Gold], name: str) -> list[Gold]:
    if golds and not any(gold.concept_indices for gold in golds):
        raise McnError(f"{name}: none of its ids is in the model's vocabulary.")
    for phrase in unmatchable(
        [gold for gold in golds if not (gold.kind == GoldKind.SEVERAL and gold.concept_indices)]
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
    with_digest = [gold.labelled for gold in corpus.golds if gold.labelled.digest]
    if copies := {
        labelled.file
        for labelled in with_digest
        if files.setdefault(labelled.digest, labelled.file) != labelled.file
    }:
        yield (
            f"documents that were read before are counted again in {counted(len(copies), 'file')}, "
            f"such as {min(copies)}."
        )
    is_preferred = [
        gold.text == concepts.at(gold.concept_indices[0]).name
        for gold in corpus.golds
        if gold.concept_indices
    ]
    if len(is_preferred) >= _MIN_SAMPLE and sum(is_preferred) > len(is_preferred) * 0.95:
        yield "nearly every mention is its concept's preferred name. Is the right column read?"
