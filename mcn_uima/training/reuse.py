"""`build --reuse`: what a new model takes from an old one, when the vocabulary has changed.

It is a build like any other, with the old model's embeddings as a cache. What the old model learnt
from labels and notes is carried over, under the indices that its concepts have in the new one.
"""

import logging
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from mcn_uima.errors import McnError
from mcn_uima.linking.model import Model
from mcn_uima.messages import counted
from mcn_uima.model.concepts import ConceptTable
from mcn_uima.model.embeddings import Indices, open_embeddings
from mcn_uima.model.learnt import (
    LabelledText,
    LabelledTexts,
    MeanContext,
    NoteContexts,
    merged,
    read_label_contexts,
    read_label_counts,
    write_label_contexts,
    write_label_counts,
    write_labels,
    write_note_contexts,
)
from mcn_uima.model.manifest import (
    LAYOUTS,
    Adaptation,
    Layout,
    Manifest,
    reading,
)
from mcn_uima.records import Concept
from mcn_uima.text.terms import text_hash
from mcn_uima.training.settings import BuildConfig
from mcn_uima.training.upgrade import with_given_settings
from mcn_uima.vocabulary import Vocabulary

log = logging.getLogger(__name__)

NONE = -1
"""The index of a concept that the other model lacks."""
_EXAMPLES = 3
_LEAST_SHARE_UNCHANGED = 0.75
"""The share of unchanged concepts with which the search index keeps its clusters."""
_FITTED_FIELDS = (
    *("weights", "span_weights", "spread", "slope", "threshold", "threshold_fitted"),
    *("temperature", "calibrated_temperature", "cuiless_score", "held_out", "training", "dev"),
)
"""What `train` sets in a manifest."""


def settings_of(old: Manifest) -> BuildConfig:
    """The options of `build` that give a model like this one."""
    old, is_built = with_given_settings(old), not old.is_trained
    has_threshold, has_temperature = old.threshold_given, not old.calibrated_temperature
    return BuildConfig(
        encoder=old.encoder.name,
        pooling=old.encoder.pooling,
        layout=old.layout,
        max_tokens=old.encoder.max_tokens,
        temperature=old.temperature if is_built and has_temperature else None,
        threshold=old.threshold if is_built and has_threshold else None,
        mention_classes=old.mention_classes,
        evidence=old.reranks,
        int8=old.encoder.int8 or old.format_version < 6,  # those were never checked for it
    )


class Reuse:
    """The old model of one build. Make it once the draft has the new concepts."""

    def __init__(self, old: Model, vocabulary: Vocabulary, draft: Path, folder: Path) -> None:
        self._old, self._draft = old, draft
        self._map = ConceptMap(old.concepts, ConceptTable(draft))
        _check_overlap(old, self._map, folder)
        if not vocabulary.has_mrcui:
            _warn_of_lost_retirements(old, self._map)
        self.caches = {
            layout: EmbeddingCache(old, layout, self._map)
            for layout in LAYOUTS
            if layout in old.manifest.matrices
        }
        is_similar = self._map.has_same_names.mean() >= _LEAST_SHARE_UNCHANGED
        self.similar_folder = old.folder if is_similar else None
        """The old model's folder, if its search index suits the new model."""

    def carry_over(self, manifest: Manifest) -> Manifest:
        """Write what the old model has learnt into the draft, and add it to the manifest."""
        old, concept_map, draft = self._old, self._map, self._draft
        manifest = replace(
            manifest,
            adapted=_carry_note_contexts(old, concept_map, draft, manifest.concepts),
            label_contexts=_carry_label_contexts(old, concept_map, draft),
        )
        if old.manifest.is_trained:
            _carry_label_counts(old, concept_map, draft)
            fitted = {name: getattr(old.manifest, name) for name in _FITTED_FIELDS}
            manifest = replace(manifest, labels=_carry_labels(old, concept_map, draft), **fitted)
            _warn_of_outvoted_names(draft, manifest, concept_map)
        elif manifest.reranks and old.manifest.reranks:
            # The fit keeps the weights that `adapt` gave the context.
            manifest = replace(manifest, weights=old.manifest.weights)
        return manifest

    def report(self, new: Manifest, names: int) -> Iterator[tuple[str, str]]:
        """The label and the text of each line that says how the new model differs."""
        old = self._old.manifest
        yield "Reused", f"{self._old.folder} (id {self._old.id})"
        yield from self._map.report()
        encoded = max(cache.missed_names for cache in self.caches.values())
        yield "Encoded", f"{encoded:,} of {counted(names, 'name')}"
        if new.threshold != old.threshold:
            yield "Threshold", f"{new.threshold}, from {old.threshold}"
        if old.labels:
            yield "Learnt", f"the ranker's weights, and {counted(new.labels, 'labelled text')}"
        if new.adapted or new.label_contexts:
            contexts = new.label_contexts + (new.adapted.contexts if new.adapted else 0)
            yield "Learnt", counted(contexts, "context")
        if old.training:
            kept = int(self.caches["concepts"].keeps_rows.sum())
            yield "Trained", f"the encoder, and the embeddings of {counted(kept, 'concept')}"
            if untrained := new.concepts - kept:
                log.warning(
                    "Gradient training cannot carry over to %s. Each has the mean of its names as "
                    "its embedding, and may lose to a trained neighbour until you train again.",
                    counted(untrained, "new concept" if new.reranks else "new or renamed concept"),
                )


class ConceptMap:
    """Which new concept each old concept became, and how the vocabulary changed."""

    def __init__(self, old: ConceptTable, new: ConceptTable) -> None:
        self._old, self._new = old, new
        self.new_indices = np.full(len(old) + 1, NONE, np.int64)
        """For each old concept, its new index or `NONE`. As in the labels, CUI-less comes last."""
        self.new_indices[-1] = len(new)
        self.old_indices = np.full(len(new), NONE, np.int64)
        """For each new concept, the old one with its id, or else the first that merged into it."""
        self.has_same_names = np.zeros(len(new), np.bool_)
        """For each new concept, whether that old one has the same names, in the same order."""
        self._merged: list[int] = []
        self.lost_merged_cuis = 0
        """How many retired CUIs led to an old concept, and do not lead to its new one."""
        for old_index, concept in enumerate(old):
            if (index := self._new_index(concept)) != NONE:
                successor, self.new_indices[old_index] = new.at(index), index
                lost_ids = set(concept.alternate_ids).difference(successor.ids)
                self.lost_merged_cuis += sum(map(concept.supersedes, lost_ids))
                if successor.id != concept.id:
                    self._merged.append(old_index)
                if successor.id == concept.id or self.old_indices[index] == NONE:
                    self.old_indices[index] = old_index
                    self.has_same_names[index] = successor.names == concept.names

    def _new_index(self, concept: Concept) -> int:
        # An ontology's term keeps its own id, as an alternate one, when it gains or loses a CUI.
        # A plain number may be a row number, and an id that several concepts share tells nothing.
        alternates = (
            id_
            for id_ in concept.alternate_ids
            if not id_.isdecimal() and len(self._old.with_id(id_)) == 1
        )
        for ids in ([concept.id], alternates):
            for indices in map(self._new.named, ids):
                if len(indices) == 1:
                    return indices[0]
        return NONE

    @property
    def removed(self) -> NDArray[np.intp]:
        """The old indices of the concepts that the new model lacks."""
        return np.flatnonzero(self.new_indices == NONE)

    def report(self) -> Iterator[tuple[str, str]]:
        """The label and the text of each line that says what changed."""
        added, removed = np.flatnonzero(self.old_indices == NONE), self.removed
        merges = [
            f"{self._old.at(index).id} into {self._new.at(int(self.new_indices[index])).id}"
            for index in self._merged[:_EXAMPLES]
        ]
        yield "Added", _concepts(len(added), _first_ids(self._new, added))
        yield "Removed", _concepts(len(removed), _first_ids(self._old, removed))
        yield "Merged", _concepts(len(self._merged), merges)
        gained = lost = 0
        for _, before, after in self._changed_names():
            gained, lost = gained + len(after - before), lost + len(before - after)
        yield "Names", f"{gained:,} added and {lost:,} removed, in the concepts that stay"

    def new_names(self) -> Iterator[tuple[int, str]]:
        """Yield each name that a concept did not have before, with that concept's new index."""
        for index in np.flatnonzero(self.old_indices == NONE).tolist():
            yield from ((index, name) for name in self._new.at(index).names)
        for index, before, after in self._changed_names():
            yield from ((index, name) for name in after - before)

    def _changed_names(self) -> Iterator[tuple[int, set[str], set[str]]]:
        """A changed concept's new index, its names before, merges included, and its names now."""
        merged_into: dict[int, list[int]] = defaultdict(list)
        for old_index in self._merged:
            merged_into[int(self.new_indices[old_index])].append(old_index)
        changed = np.flatnonzero((self.old_indices != NONE) & ~self.has_same_names).tolist()
        for index in {*changed, *merged_into}:
            sources = (int(self.old_indices[index]), *merged_into.get(index, ()))
            before = {name for source in sources for name in self._old.at(source).names}
            yield index, before, set(self._new.at(index).names)


class EmbeddingCache:
    """One of the old model's matrices, in which a build looks up rows before it encodes any."""

    def __init__(self, old: Model, layout: Layout, concept_map: ConceptMap) -> None:
        self._old, self._layout, self._map = old, layout, concept_map
        with reading(old.folder):
            self.matrix = open_embeddings(old.folder, old.manifest, layout)
        self.missed_names = 0
        self.keeps_rows = concept_map.has_same_names
        """For each new concept, whether it has just the rows that it had in the old model."""
        # No names give a trained embedding. It outlasts a change of names where there is a
        # ranker to find the new ones.
        if layout == "concepts" and old.manifest.training and old.manifest.reranks:
            self.keeps_rows = concept_map.old_indices != NONE

    def rows_of(self, index: int, concept: Concept) -> Indices:
        """The rows that the new model's concept `index` has in the matrix, or `NONE` for each."""
        if self.keeps_rows[index]:
            old_index = self._map.old_indices[index]
            return np.arange(*self.matrix.starts[old_index : old_index + 2], dtype=np.int64)
        if self._layout == "concepts":
            self.missed_names += len(concept.names)
            return np.array([NONE])
        hashes, rows = self._rows_by_hash
        wanted = np.array(list(map(text_hash, concept.names)), np.int64)
        positions = hashes.searchsorted(wanted).clip(max=len(hashes) - 1)
        is_cached = hashes[positions] == wanted
        self.missed_names += int((~is_cached).sum())
        return np.where(is_cached, rows[positions], NONE)

    @cached_property
    def _rows_by_hash(self) -> tuple[Indices, Indices]:
        """The sorted hashes of the old names, and their rows. A dict would take gigabytes."""
        names = (name for concept in self._old.concepts for name in concept.names)
        hashes = np.fromiter(map(text_hash, names), np.int64)
        rows = hashes.argsort(kind="stable")
        return hashes[rows], rows


def _first_ids(concepts: ConceptTable, indices: NDArray[np.intp]) -> list[str]:
    return [concepts.at(index).id for index in indices[:_EXAMPLES].tolist()]


def _concepts(count: int, examples: Sequence[str]) -> str:
    if not count:
        return "no concept"
    more = ", ..." if count > len(examples) else ""
    return f"{count:,} concept{'s' * (count > 1)}: {', '.join(examples)}{more}"


def _check_overlap(old: Model, concept_map: ConceptMap, folder: Path) -> None:
    """Catch a command that names only the new synonyms, before it replaces the old model."""
    removed, total = len(concept_map.removed), old.manifest.concepts
    if 2 * removed > total:
        doubt = (
            f"The vocabularies lack {removed:,} of the {total:,} concepts of {old.folder}. With "
            "--reuse, name all the model's vocabularies, and not only what is new."
        )
        if folder.exists() and folder.samefile(old.folder):
            raise McnError(f"{doubt} If that loss is meant, write to another folder.")
        log.warning("%s", doubt)


def _warn_of_lost_retirements(old: Model, concept_map: ConceptMap) -> None:
    merged, deleted = concept_map.lost_merged_cuis, old.concepts.count_deleted()
    if merged or deleted:
        log.warning(
            "The vocabularies have no MRCUI.RRF, so the new model forgets %s and %s that %s knows. "
            "Put MRCUI.RRF beside MRCONSO.RRF, or name it too, and build again.",
            *(counted(merged, "merged CUI"), counted(deleted, "deleted CUI"), old.folder),
        )


def _warn_of_outvoted_names(draft: Path, manifest: Manifest, concept_map: ConceptMap) -> None:
    """Warn of new names that have another label, since a label can beat a name."""
    labels, outvoted = LabelledTexts(draft, manifest), []
    for index, name in concept_map.new_names() if labels else ():
        votes = labels.votes(name)
        if votes[index] < max(votes.values(), default=0):
            outvoted.append(index)
    if outvoted:
        log.warning(
            "The model has learnt another label for %s, such as one of %s, and the label may win. "
            "Override each, or correct its label and train again.",
            *(counted(len(outvoted), "new name"), ConceptTable(draft).at(min(outvoted)).id),
        )


def _carry_label_counts(old: Model, concept_map: ConceptMap, draft: Path) -> None:
    stays = concept_map.new_indices != NONE
    documents = read_label_counts(old.folder, old.manifest)[stays]
    counts = np.bincount(concept_map.new_indices[stays], documents)
    write_label_counts(draft, counts.astype(np.int32))


def _carry_labels(old: Model, concept_map: ConceptMap, draft: Path) -> int:
    """Copy the labelled texts, and return their new number. Those of merged concepts add up."""
    labelled = LabelledTexts(old.folder, old.manifest)
    documents: Counter[tuple[int, str, str]] = Counter()
    rows: dict[str, int] = {}
    dropped: list[str] = []
    for row, label in enumerate(labelled):
        if (index := int(concept_map.new_indices[label.concept_index])) == NONE:
            dropped.append(old.concepts.at(label.concept_index).id)
        else:
            documents[index, label.text, label.mention_class] += label.documents
            rows[label.text] = row
    if dropped:
        log.warning(
            "Dropped: %s whose concept was removed, such as %s. Label them again, and train.",
            *(counted(len(dropped), "labelled text"), dropped[0]),
        )
    if labels := sorted(LabelledText(*fields, count) for fields, count in documents.items()):
        write_labels(draft, labels, labelled.matrix.vectors[[rows[each.text] for each in labels]])
    return len(labels)


def _carry_note_contexts(
    old: Model, concept_map: ConceptMap, draft: Path, concepts: int
) -> Adaptation | None:
    if not old.manifest.adapted:
        return None
    learnt, new_indices = NoteContexts(old.folder, old.manifest), concept_map.new_indices[:-1]
    stays = new_indices != NONE
    notes = np.bincount(new_indices[stays], learnt.notes[stays], concepts).astype(np.int32)
    contexts = _moved(learnt.items(), concept_map)
    write_note_contexts(draft, notes, contexts, learnt.centre)
    named = int(np.count_nonzero(notes))
    return replace(old.manifest.adapted, concepts=named, contexts=len(contexts))


def _carry_label_contexts(old: Model, concept_map: ConceptMap, draft: Path) -> int:
    learnt = read_label_contexts(old.folder, old.manifest)
    moved = {text: _moved(contexts.items(), concept_map) for text, contexts in learnt.items()}
    return write_label_contexts(draft, moved)


def _moved(
    contexts: Iterable[tuple[int, MeanContext]], concept_map: ConceptMap
) -> dict[int, MeanContext]:
    """Contexts by their new concept indices. Those of merged concepts are averaged."""
    parts = defaultdict(list)
    for old_index, context in contexts:
        if (index := int(concept_map.new_indices[old_index])) != NONE:
            parts[index].append(context)
    return {index: merged(each) for index, each in parts.items()}
