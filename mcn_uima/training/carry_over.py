"""What `build --reuse` carries over from the old model: its settings, and what it has learnt."""

import logging
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

import numpy as np

from mcn_uima.linking.model import Model
from mcn_uima.model.contexts import (
    MeanContext,
    NoteContexts,
    merged,
    read_label_contexts,
    write_label_contexts,
    write_note_contexts,
)
from mcn_uima.model.labels import (
    LabelledText,
    LabelledTexts,
    read_label_counts,
    write_label_counts,
    write_labels,
)
from mcn_uima.model.manifest import Adaptation, Manifest
from mcn_uima.text import counted
from mcn_uima.training.concept_map import NONE, ConceptMap
from mcn_uima.training.settings import BuildConfig
from mcn_uima.training.upgrade import with_given_settings

log = logging.getLogger(__name__)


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
    )


def carry_over(old: Model, concept_map: ConceptMap, draft: Path, manifest: Manifest) -> Manifest:
    """Write what the old model has learnt into the draft, under the new concept indices."""
    manifest = replace(
        manifest,
        adapted=_carry_note_contexts(old, concept_map, draft, manifest.concepts),
        label_contexts=_carry_label_contexts(old, concept_map, draft),
    )
    if not (learnt := old.manifest).is_trained:
        # The fit keeps the weights that `adapt` gave the context.
        return (
            replace(manifest, weights=learnt.weights)
            if manifest.reranks and learnt.reranks
            else manifest
        )
    _carry_label_counts(old, concept_map, draft)
    return replace(
        manifest,
        labels=_carry_labels(old, concept_map, draft),
        weights=learnt.weights,
        spread=learnt.spread,
        slope=learnt.slope,
        threshold=learnt.threshold,
        threshold_fitted=learnt.threshold_fitted,
        temperature=learnt.temperature,
        calibrated_temperature=learnt.calibrated_temperature,
        cuiless_score=learnt.cuiless_score,
        held_out=learnt.held_out,
        training=learnt.training,
        dev=learnt.dev,
    )


def _carry_label_counts(old: Model, concept_map: ConceptMap, draft: Path) -> None:
    stays = concept_map.new_indices != NONE
    documents = read_label_counts(old.folder, old.manifest)[stays]
    counts = np.bincount(concept_map.new_indices[stays], documents)
    write_label_counts(draft, counts.astype(np.int32))


def _carry_labels(old: Model, concept_map: ConceptMap, draft: Path) -> int:
    """Returns the new model's number of labelled texts. Those of merged concepts add up."""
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
    """By their new concept indices. The contexts of merged concepts are averaged."""
    parts = defaultdict(list)
    for old_index, context in contexts:
        if (index := int(concept_map.new_indices[old_index])) != NONE:
            parts[index].append(context)
    return {index: merged(each) for index, each in parts.items()}
