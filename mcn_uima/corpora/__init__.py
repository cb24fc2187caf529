"""Readers for labelled corpora, and for a site's tables of abbreviations and overrides."""

import logging
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from mcn_uima.corpora.anafora import AnaforaReader, is_anafora
from mcn_uima.corpora.brat import is_brat, read_brat
from mcn_uima.corpora.labelled import (
    CorpusConfig,
    Gold,
    GoldKind,
    LabelledMention,
    resolve,
    unmatchable,
)
from mcn_uima.corpora.notes import NoteFinder
from mcn_uima.corpora.pipes import is_pipes, read_pipes
from mcn_uima.corpora.pubtator import is_pubtator, read_pubtator
from mcn_uima.corpora.sssom import find_sssom_table, read_sssom
from mcn_uima.corpora.table import find_label_table, read_label_table, read_usagi
from mcn_uima.corpora.xmi import XmiReader
from mcn_uima.errors import McnError
from mcn_uima.files.cells import IsKnown, none_known
from mcn_uima.files.documents import is_document, is_hidden, real_path, unzipped_name, walk
from mcn_uima.files.other_formats import INCEPTION_PROJECT, first_of_other_format, other_format
from mcn_uima.files.permissions import UNRESTRICTED, Permissions, permissions_below
from mcn_uima.files.text_file import TextFile
from mcn_uima.messages import counted, listed
from mcn_uima.model.concepts import ConceptTable
from mcn_uima.model.manifest import Manifest
from mcn_uima.uima.ctakes import CUILESS
from mcn_uima.vocabulary.usagi import find_usagi_table

log = logging.getLogger(__name__)

_MIN_SAMPLE = 20
_XML_SUFFIXES = (".xmi", ".xml")
_PIPE_SUFFIXES = (".norm", ".pipe", ".pipe.txt")
_LABEL_SUFFIXES = (*_PIPE_SUFFIXES, ".ann", ".csv", ".tsv", ".pubtator")
_LINES_PER_UNREADABLE_LINE = 1_000


@dataclass(frozen=True)
class Corpus:
    """The gold mentions of a corpus, and counts of the mentions that were left out."""

    golds: list[Gold]
    unlabelled: int
    not_covered: int
    """Mentions of classes that the model does not cover."""
    permissions: Permissions
    """The most access that its files and notes all give."""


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


def read_mentions(
    paths: Sequence[Path], reading: CorpusConfig, is_known: IsKnown = none_known
) -> list[LabelledMention]:
    """The mentions of the chosen entity types, with their ids as the files give them."""
    return _chosen_mentions(CorpusFiles(paths, reading, is_known))


class CorpusFiles:
    """The labelled mentions in some files and folders."""

    def __init__(
        self, paths: Sequence[Path], reading: CorpusConfig, is_known: IsKnown = none_known
    ) -> None:
        self.paths, self.reading, self._is_known = paths, reading, is_known
        self.permissions = UNRESTRICTED
        """Once they are read: the most access that the labels and their notes all give."""

    def __iter__(self) -> Iterator[LabelledMention]:
        reading = self.reading
        notes = NoteFinder(reading.notes, reading.encoding)
        xmi, anafora = XmiReader(reading.documents), AnaforaReader(notes.read, reading.annotator)
        already_read: set[Path] = set()
        passed_over: list[Path] = []
        for top in self.paths:
            if (top / INCEPTION_PROJECT).exists():
                raise McnError(
                    f"{top}: is a whole INCEpTION project, with several versions of each document. "
                    "Pass its folder `curation`, or one annotator's files from `annotation`."
                )
            for path in walk(top) if top.is_dir() else [top]:
                # Published corpora have stray bytes, as AskAPatient does.
                file = TextFile((path,), reading.encoding, errors="replace", is_streamed=False)
                if path != top and (is_hidden(path.name) or not _holds_labels(file)):
                    passed_over.append(path)
                elif real_path(path) not in already_read:
                    already_read.add(real_path(path))
                    self.permissions &= permissions_below(top, path)
                    if description := other_format(path):
                        raise McnError(f"{path}: {description}")
                    if file.name.endswith(".json") and is_document(path):
                        yield from xmi.read(path)
                    elif not file.name.endswith(_XML_SUFFIXES):
                        yield from _read_text_file(file, notes, self._is_known)
                    elif is_anafora(path):
                        anafora.add(path, named=path == top)
                    else:
                        yield from xmi.read(path)
        if not already_read and (description := first_of_other_format(passed_over)):
            raise McnError(f"No file of labels can be read.{description}")
        yield from anafora.read()
        self.permissions &= notes.permissions
        if unused := sum(real_path(path) not in notes.used for path in passed_over):
            log.info("Passed over: %s of other kinds.", counted(unused, "file"))
        for warning in (*xmi.warnings(), *anafora.warnings()):
            log.warning("%s", warning)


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


def _holds_labels(file: TextFile) -> bool:
    """Whether a file in a folder holds labels. A `.txt` file there is mostly a note."""
    if file.name.endswith(_LABEL_SUFFIXES):
        return True
    if not file.name.endswith(".txt"):
        return is_document(file.parts[0])
    if unzipped_name(file.parts[0]).with_suffix(".ann").exists():
        return False
    head = _head(file)
    table = find_usagi_table(file) or find_sssom_table(file) or find_label_table(file)
    return is_pubtator(head) or is_pipes(head) or bool(table and table.separator == "\t")


def _head(file: TextFile) -> list[str]:
    with file.named_in_errors():
        head = file.head
        if any("\0" in line for line in head):
            raise McnError("is not text, or is in another encoding. Try --encoding utf-16.")
    return head


def _read_text_file(
    file: TextFile, notes: NoteFinder, is_known: IsKnown
) -> Iterator[LabelledMention]:
    head = _head(file)
    with file.named_in_errors():
        _check_characters(file)
        if file.name.endswith(".ann"):
            yield from read_brat(file, notes.read)
        elif is_pubtator(head) or file.name.endswith(".pubtator"):
            yield from read_pubtator(file)
        elif is_pipes(head) or file.name.endswith(_PIPE_SUFFIXES):
            yield from read_pipes(file, notes.read)
        elif table := find_usagi_table(file):
            yield from read_usagi(table)
        elif table := find_sssom_table(file):
            yield from read_sssom(table)
        elif is_brat(head):
            raise McnError("holds brat's annotations. Name it NOTE.ann, beside NOTE.txt.")
        elif any(map(str.strip, head)):
            yield from read_label_table(file, is_known)


def _check_characters(file: TextFile) -> None:
    unreadable = ["\ufffd" in line or "\0" in line for line in file.lines()]
    if any(unreadable):
        fault = (
            f"has unreadable characters in {counted(sum(unreadable), 'line')}, from line "
            f"{unreadable.index(True) + 1}. Name its encoding, as in --encoding cp1252."
        )
        if sum(unreadable) * _LINES_PER_UNREADABLE_LINE > len(unreadable):
            raise McnError(fault)
        log.warning("%s: %s", file, fault)
