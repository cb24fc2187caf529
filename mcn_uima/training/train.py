"""The `train` command: it makes a new model folder from a model and labelled mentions."""

import logging
import shutil
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from mcn_uima.corpora.labelled import Gold, GoldKind, label_of, unmatchable
from mcn_uima.device import Device
from mcn_uima.encoders.checkpoint import model_checkpoint
from mcn_uima.encoders.torch_encoder import TorchEncoder
from mcn_uima.errors import McnError
from mcn_uima.evaluation.answers import answer_all, best_threshold, sweep, threshold_for_precision
from mcn_uima.files.permissions import UNRESTRICTED, Permissions
from mcn_uima.linking.linker import Linker
from mcn_uima.linking.model import Model
from mcn_uima.linking.site_tables import SiteTables
from mcn_uima.messages import counted
from mcn_uima.model.concepts import ConceptTable
from mcn_uima.model.embeddings import open_embeddings
from mcn_uima.model.manifest import CONCEPTS, ENCODER, FORMAT_VERSION, DevResult, Layout, Manifest
from mcn_uima.model.names import write_name_indexes
from mcn_uima.model.staging import COPY, StagingDirectory, open_staging
from mcn_uima.records import Mention
from mcn_uima.training.build import add_fast_paths, fingerprint_inputs, write_embeddings
from mcn_uima.training.fit import fit_ranker, unfitted
from mcn_uima.training.fit_spans import fit_span_score
from mcn_uima.training.gradient import (
    TrainingExamples,
    TrainingRun,
    train_encoder,
    write_concept_rows,
)
from mcn_uima.training.labels import LabelWriter, count_labels
from mcn_uima.training.settings import Settings
from mcn_uima.training.upgrade import copy_in_current_format, open_model_folder

log = logging.getLogger(__name__)

_ENOUGH_DEV = 200


@dataclass(frozen=True)
class TrainingJob:
    """The inputs of `train`: the starting model, the mentions and the options."""

    start: Path
    golds: Sequence[Gold]
    dev: Sequence[Gold]
    settings: Settings
    device: Device
    evidence: bool = True
    fit_only: bool = False
    add_dev: bool = False
    precision: float | None = None
    site: SiteTables = field(default_factory=SiteTables)
    permissions: Permissions = UNRESTRICTED
    """The most access that the corpus and the starting model give."""
    layout: Layout | None = None
    """What the model searches after gradient training. None is names, where those suit."""
    keeps_threshold: bool = False
    """Whether a model without dev gets the threshold of `settings`, even with a ranker."""


def train_model(job: TrainingJob, folder: Path, *, force: bool = False) -> Manifest:
    """Make a model in `folder`: train the encoder, store the labels, fit, and score on dev."""
    start = replace(open_model_folder(job.start), site=job.site)
    old = start.manifest
    _report(job, old.concepts)
    if (old.adapted or old.label_contexts) and not job.fit_only:
        log.warning(
            "The contexts that the model has learnt do not suit a new encoder. Adapt the new model "
            "again, and give `train` the labelled documents that those are from."
        )
    plain = replace(
        old,
        format_version=FORMAT_VERSION,
        threshold=job.settings.threshold,
        threshold_fitted=False,
        weights={},
        slope=None,
        labels=0,
        label_contexts=0,
        adapted=old.adapted if job.fit_only else None,
        calibrated_temperature=None,
        cuiless_score=None,
        held_out=0,
        dev=None,
    )
    with open_staging(folder, force, job.permissions) as staging:
        before = _accuracy_before(job, start) if job.dev else 0.0
        if job.fit_only:
            draft, manifest = staging.scratch(COPY), plain
            copy_in_current_format(start, draft)
        else:
            draft, manifest = _trained(job, plain, staging)
        if job.evidence:
            if not (job.fit_only and old.reranks):
                write_name_indexes(draft, start.concepts, manifest.concepts)
            encoder = _encoder(job, manifest, draft)
            labels = LabelWriter(draft, start, encoder, keeps_contexts=job.fit_only)
            manifest = unfitted(labels.write(replace(manifest, weights=old.weights), job.golds))
            manifest = fit_ranker(Model(draft, manifest, site=job.site), job.device, job.dev)
            if job.keeps_threshold and not job.dev:
                manifest = manifest.with_given(job.settings.threshold, None)
            elif job.fit_only and old.threshold_given and not job.dev:
                manifest = manifest.with_given(old.threshold, None)
        else:
            count_labels(draft, job.golds, manifest.concepts)
        if job.dev:
            manifest = _scored_on_dev(job, Model(draft, manifest, site=job.site), before)
        if job.dev and job.evidence:
            linker = Linker.load(Model(draft, manifest, site=job.site), job.device)
            manifest = replace(manifest, span_weights=fit_span_score(linker, job.dev))
        if job.add_dev and job.evidence:
            manifest = labels.write(manifest, [*job.golds, *job.dev])
        manifest.write(draft)
        staging.publish(draft)
    if manifest.dev and manifest.dev.accuracy < before and not job.precision:
        log.warning("On dev, the new model is worse than the old.")
    manifest.warn_of_threshold()
    return manifest


def _trained(
    job: TrainingJob, manifest: Manifest, staging: StagingDirectory
) -> tuple[Path, Manifest]:
    def expanded(gold: Gold) -> Gold:
        text = job.site.expand_abbreviations(gold.labelled.mention, by_document=job.evidence)
        return replace(gold, labelled=replace(gold.labelled, mention=Mention(text)))

    settings, concepts = job.settings, ConceptTable(job.start)
    spec = replace(manifest.encoder, max_tokens=settings.max_tokens or manifest.encoder.max_tokens)
    has_rows, has_names = settings.objective == "nt-softmax", "names" in manifest.matrices
    layout = job.layout or ("names" if (has_names and job.evidence) or not has_rows else "concepts")
    stored_names = None
    if layout == "names" and has_names and spec == manifest.encoder:
        stored_names = open_embeddings(job.start, manifest, "names")
    temperature = settings.temperature or manifest.temperature
    manifest = replace(manifest, encoder=spec, temperature=temperature)
    golds, dev = list(map(expanded, job.golds)), list(map(expanded, job.dev))
    labels = [(gold.text, gold.kind.value, gold.concept_indices) for gold in (*golds, *dev)]
    inputs = (settings, spec, temperature, job.device.dtype, job.evidence, layout, len(dev), labels)
    fingerprint, sizes = fingerprint_inputs(concepts, job.start / ENCODER, repr(inputs))
    draft, examples = staging.draft(fingerprint), TrainingExamples(concepts, golds)
    # An epoch is scored by its concept embeddings. Without those, the last one is kept.
    run = TrainingRun(
        examples, dev if has_rows else [], manifest, settings, job.device, stored_names
    )
    record, rows = train_encoder(run, job.start, draft, staging.state(draft))
    if not record.kept:
        log.warning("Every epoch was worse on dev than the start, so the encoder is unchanged.")

    encoder, matrices = _encoder(job, manifest, draft), {}
    if has_names or layout == "names":
        matrices["names"] = write_embeddings(draft, concepts, sizes, encoder, "names")
    if not has_rows:
        names = open_embeddings(draft, replace(manifest, layout=layout, matrices=matrices), "names")
        rows = [examples.mean_rows_from(names, encoder)]
    matrices = {"concepts": write_concept_rows(draft, rows), **matrices}
    trained = replace(manifest, layout=layout, matrices=matrices, training=record)
    shutil.copyfile(job.start / CONCEPTS, draft / CONCEPTS)
    return draft, add_fast_paths(draft, trained)


def _encoder(job: TrainingJob, manifest: Manifest, draft: Path) -> TorchEncoder:
    return TorchEncoder(model_checkpoint(draft), manifest.encoder, job.device)


def _scored_on_dev(job: TrainingJob, model: Model, before: float) -> Manifest:
    """The manifest with its accuracy on dev, and with the threshold that dev has to choose."""
    answers, threshold = answer_all(job.dev, Linker.load(model, job.device)), model.threshold
    if job.precision:
        lowest = threshold if job.evidence else -1
        threshold = threshold_for_precision(answers, job.precision, threshold, lowest)
    elif not job.evidence:
        threshold = best_threshold(answers, threshold).threshold
    manifest = replace(model.manifest, threshold=threshold)
    dev = DevResult(
        mentions=len(job.dev),
        cuiless=sum(gold.kind == GoldKind.CUILESS for gold in job.dev),
        accuracy=sweep(answers, [manifest.threshold])[0].accuracy,
        accuracy_before=before,
        precision=job.precision,
    )
    return replace(manifest, threshold_fitted=True, dev=dev)


def _report(job: TrainingJob, concepts: int) -> None:
    for phrase in unmatchable(job.golds):
        log.warning("Not trained on: %s.", phrase)
    if shared := sum(
        gold.kind == GoldKind.CONCEPT and len(gold.concept_indices) > 1 for gold in job.golds
    ):
        log.warning(
            "Not trained on: %s whose id names several concepts.", counted(shared, "mention")
        )
    labels = [label for gold in job.golds if (label := label_of(gold, concepts)) is not None]
    named = set(labels) - {concepts}
    if not (labels if job.fit_only else named):
        raise McnError("No mention has one concept of the model's vocabulary to train on.")
    log.info(
        "Training on %s of %s. CUI-less: %s.",
        *(counted(len(labels), "mention"), counted(len(named), "concept")),
        f"{labels.count(concepts):,}",
    )
    for phrase in unmatchable(job.dev):
        log.warning("Counted as wrong in dev: %s.", phrase)
    if 0 < len(job.dev) < _ENOUGH_DEV:
        log.warning("Dev has under %s mentions, so what it chooses is rough.", _ENOUGH_DEV)
    if job.dev and not any(gold.kind == GoldKind.CONCEPT for gold in job.dev):
        raise McnError(
            "No dev mention has one concept of the model's vocabulary. Label more documents, or "
            "train without --dev, --dev-share and --precision."
        )


def _accuracy_before(job: TrainingJob, start: Model) -> float:
    """The starting model's accuracy on dev, at its own threshold.

    The paper's model gets the threshold that is best on dev, so it is compared with that.
    """
    linker = Linker.load(start, job.device)
    answers = answer_all(job.dev, linker)
    [point] = sweep(answers, [linker.threshold])
    if not job.evidence:
        point = best_threshold(answers, near=linker.threshold)
    log.info("Before: dev accuracy %.1f%% at threshold %s.", point.accuracy * 100, point.threshold)
    return point.accuracy
