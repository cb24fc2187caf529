"""`build --reuse`: a model for a changed vocabulary, made from the model for the earlier one.

`ConceptMap` matches the two models' concepts. `ReusedRows` then copies the embeddings, and
`carry_over` what the old model has learnt. The indexes of names are copied for unchanged concepts.
What depends on the whole vocabulary, the lexicon and the ranker, is computed as in any build.
"""

import logging
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import NamedTuple

from mcn_uima.compute.device import Device
from mcn_uima.encoders import load_name_encoder
from mcn_uima.errors import McnError
from mcn_uima.files.permissions import UNRESTRICTED, permissions_of
from mcn_uima.linking.model import Model
from mcn_uima.model.concepts import ConceptTable, Unchanged, write_concepts
from mcn_uima.model.labels import LabelledTexts
from mcn_uima.model.manifest import ENCODER, LAYOUTS, MANIFEST, Layout, Manifest, MatrixSpec
from mcn_uima.model.staging import open_staging
from mcn_uima.text import counted
from mcn_uima.training import build
from mcn_uima.training.carry_over import carry_over
from mcn_uima.training.concept_map import ConceptMap
from mcn_uima.training.copying import copy_part
from mcn_uima.training.reused_rows import ReusedRows
from mcn_uima.training.settings import BuildConfig
from mcn_uima.vocabulary import Vocabulary

log = logging.getLogger(__name__)


class Rebuilt(NamedTuple):
    """The new model's manifest, and the lines that say how it differs from the old model."""

    manifest: Manifest
    report: list[str]


def rebuild_model(
    old: Model,
    vocabulary: Vocabulary,
    folder: Path,
    config: BuildConfig,
    device: Device,
    *,
    force: bool = False,
) -> Rebuilt:
    """`config` must have the old model's encoder and layout, as `settings_of` gives them."""
    concepts, spec = vocabulary.concepts, old.manifest.encoder
    get_encoder = cache(lambda: load_name_encoder(old.folder, spec, device))
    permissions = UNRESTRICTED
    if old.manifest.is_trained or old.manifest.adapted:  # it is made from notes
        permissions = permissions_of(old.folder / MANIFEST, folders=1)
    with open_staging(folder, force, permissions) as staging:
        for line in vocabulary.report:
            log.info("%s", line)
        # Ids count too, since they decide which concept gets a trained embedding.
        ids = [concept.ids for concept in concepts] if old.manifest.training else None
        fingerprint, name_counts = build.fingerprint_inputs(
            concepts, old.folder / ENCODER, (old.id, device.dtype, ids)
        )
        draft = staging.draft(fingerprint)
        copy_part(old.folder, ENCODER, draft)
        write_concepts(draft, concepts, vocabulary.deleted_cuis)
        concept_map = ConceptMap(old.concepts, ConceptTable(draft))
        _check_overlap(old, concept_map, folder)
        if not vocabulary.has_mrcui:
            _warn_of_lost_retirements(old, concept_map)

        dimensions = old.manifest.matrices[config.layout].dimensions
        reused = {
            layout: ReusedRows(old, concept_map, layout, get_encoder)
            for layout in LAYOUTS
            if layout in old.manifest.matrices
        }
        matrices: dict[str, MatrixSpec] = {
            layout: build.write_matrix(draft, concepts, name_counts, layout, dimensions, rows)
            for layout, rows in reused.items()
        }
        manifest = build.new_manifest(vocabulary, config, spec, matrices, len(name_counts))
        manifest = carry_over(old, concept_map, draft, manifest)
        if manifest.labels:
            _warn_of_outvoted_names(draft, manifest, concept_map)
        unchanged = Unchanged(old.folder, concept_map.unchanged)
        manifest = build.write_indexes(draft, manifest, concepts, unchanged)
        if old.manifest.is_trained:
            manifest = manifest.with_given(config.threshold, config.temperature)
        else:
            manifest = build.fitted(draft, manifest, config, device)

        lines = [("Reused", f"{old.folder} (id {old.id})"), *concept_map.report()]
        lines += _describe_reuse(old.manifest, manifest, reused, int(name_counts.sum()))
        manifest.write(draft)
        old.check_unchanged()
        staging.publish(draft)
    return Rebuilt(manifest, [f"{label + ':':<13}{text}" for label, text in lines])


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
    """A text's labels can beat a concept that only has the text as a name."""
    labels, outvoted = LabelledTexts(draft, manifest), []
    for index, name in concept_map.new_names():
        votes = labels.votes(name)
        if votes[index] < max(votes.values(), default=0):
            outvoted.append(index)
    if outvoted:
        log.warning(
            "The model has learnt another label for %s, such as one of %s, and the label may win. "
            "Override each, or correct its label and train again.",
            *(counted(len(outvoted), "new name"), ConceptTable(draft).at(min(outvoted)).id),
        )


def _describe_reuse(
    old: Manifest, new: Manifest, reused: dict[Layout, ReusedRows], names: int
) -> Iterator[tuple[str, str]]:
    encoded = max(rows.encoded_names for rows in reused.values())
    yield "Encoded", f"{encoded:,} of {counted(names, 'name')}"
    if new.threshold != old.threshold:
        yield "Threshold", f"{new.threshold}, from {old.threshold}"
    if old.labels:
        yield "Learnt", f"the ranker's weights, and {counted(new.labels, 'labelled text')}"
    if new.adapted or new.label_contexts:
        contexts = new.label_contexts + (new.adapted.contexts if new.adapted else 0)
        yield "Learnt", counted(contexts, "context")
    if old.training:
        kept = int(reused["concepts"].keeps_rows.sum())
        yield "Trained", f"the encoder, and the embeddings of {counted(kept, 'concept')}"
        if untrained := new.concepts - kept:
            log.warning(
                "Gradient training cannot carry over to %s. Each has the mean of its names as "
                "its embedding, and may lose to a trained neighbour until you train again.",
                counted(untrained, "new concept" if new.reranks else "new or renamed concept"),
            )
