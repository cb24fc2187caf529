"""The `train` command: it makes a new model folder from a model and labelled mentions."""

import logging
import shutil
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from mcn_uima.compute.device import Device
from mcn_uima.corpora.gold import Gold, GoldKind, label_of, unmatchable
from mcn_uima.encoders.checkpoint import model_checkpoint
from mcn_uima.encoders.torch_encoder import TorchEncoder
from mcn_uima.errors import McnError
from mcn_uima.evaluation.answers import answer_all, best_threshold, choose_threshold, sweep
from mcn_uima.files.permissions import UNRESTRICTED, Permissions
from mcn_uima.linking.linker import Linker
from mcn_uima.linking.model import Model
from mcn_uima.linking.site_tables import SiteTables
from mcn_uima.model.concepts import ConceptTable
from mcn_uima.model.fuzzy_index import write_fuzzy_index
from mcn_uima.model.lexicon import write_lexicon
from mcn_uima.model.manifest import CONCEPTS, ENCODER, FORMAT_VERSION, DevResult, Manifest
from mcn_uima.model.staging import StagingDirectory, open_staging
from mcn_uima.records import Mention
from mcn_uima.text import counted
from mcn_uima.training.build import add_fast_paths, fingerprint_inputs, write_embeddings
from mcn_uima.training.copying import copy_weights, restrict_model
from mcn_uima.training.examples import TrainingExamples
from mcn_uima.training.fit import fit_reranker, starting_weights
from mcn_uima.training.labels import add_labels, count_labels
from mcn_uima.training.run import TrainingRun, train_encoder
from mcn_uima.training.settings import Settings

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
    """The most access that the labelled mentions' files give."""


def train_model(job: TrainingJob, folder: Path, *, force: bool = False) -> Manifest:
    old = Model(job.start).manifest  # verified, so that a damaged file is not copied
    _report(job, old.concepts)
    if old.adapted and not job.fit_only:
        log.warning("What `adapt` learnt does not suit a new encoder. Adapt the new model again.")
    unfitted = replace(
        old,
        format_version=FORMAT_VERSION,
        threshold=job.settings.threshold,
        threshold_fitted=False,
        weights={},
        labels=0,
        label_contexts=0,
        adapted=old.adapted if job.fit_only else None,
        calibrated_temperature=None,
        cuiless_score=None,
        held_out=0,
        dev=None,
    )
    with open_staging(folder, force) as staging:
        before = _accuracy_before(job) if job.dev else 0.0
        if job.fit_only:
            draft, manifest = copy_weights(job.start, staging), unfitted
        else:
            draft, manifest = _trained(job, unfitted, staging)
        shutil.copyfile(job.start / CONCEPTS, draft / CONCEPTS)
        if job.evidence:
            write_fuzzy_index(draft, ConceptTable(draft))
            write_lexicon(draft, ConceptTable(draft), manifest.concepts)
            manifest = replace(manifest, weights=starting_weights(manifest.layout))
            manifest = _with_labels(job, job.golds, manifest, draft)
        else:
            count_labels(draft, job.golds, manifest.concepts)
        if job.dev:
            manifest.write(draft)
            manifest = _fitted_on_dev(job, draft, before)
        if job.add_dev:
            manifest = _with_labels(job, [*job.golds, *job.dev], manifest, draft)
        manifest.write(draft)
        restrict_model(draft, job.permissions)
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
    manifest = replace(
        manifest, encoder=spec, temperature=settings.temperature or manifest.temperature
    )
    golds, dev = list(map(expanded, job.golds)), list(map(expanded, job.dev))
    labels = [(gold.text, gold.kind.value, gold.concept_indices) for gold in (*golds, *dev)]
    inputs = (
        settings,
        spec,
        manifest.temperature,
        job.device.dtype,
        job.evidence,
        len(dev),
        labels,
    )
    fingerprint, sizes = fingerprint_inputs(concepts, job.start / ENCODER, inputs)
    draft = staging.draft(fingerprint)
    run = TrainingRun(TrainingExamples(concepts, golds), dev, manifest, settings, job.device)
    trained = train_encoder(run, job.start, draft, staging.state(draft))
    if "names" in manifest.matrices:
        names = write_embeddings(draft, concepts, sizes, _encoder(job, trained, draft), "names")
        trained = replace(trained, matrices=trained.matrices | {"names": names})
    return draft, add_fast_paths(draft, trained, concepts)


def _encoder(job: TrainingJob, manifest: Manifest, draft: Path) -> TorchEncoder:
    return TorchEncoder(model_checkpoint(draft), manifest.encoder, job.device)


def _with_labels(
    job: TrainingJob, golds: Sequence[Gold], manifest: Manifest, draft: Path
) -> Manifest:
    return add_labels(draft, manifest, golds, job.site, _encoder(job, manifest, draft))


def _fitted_on_dev(job: TrainingJob, draft: Path, before: float) -> Manifest:
    linker = Linker(Model(draft, site=job.site), job.device)
    if job.evidence:
        manifest, answers = fit_reranker(linker, job.dev, job.precision)
    else:
        answers = answer_all(job.dev, linker)
        threshold = choose_threshold(answers, linker.threshold, job.precision).threshold
        manifest = replace(linker.manifest, threshold=threshold)
    if manifest.label_contexts:  # the fit does not read context
        manifest.write(draft)
        answers = answer_all(job.dev, Linker(Model(draft, site=job.site), job.device))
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
        "Training on %s, which name %s. CUI-less: %s.",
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


def _accuracy_before(job: TrainingJob) -> float:
    """The starting model's accuracy on dev, at its best threshold, as the new one is scored."""
    linker = Linker(Model(job.start, site=job.site), job.device)
    point = best_threshold(answer_all(job.dev, linker), near=linker.threshold)
    log.info("Before: dev accuracy %.1f%% at threshold %s.", point.accuracy * 100, point.threshold)
    return point.accuracy
