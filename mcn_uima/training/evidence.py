"""Giving a model a site's labelled mentions, and weighing its evidence on held-out ones."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from torch.nn.functional import normalize

from mcn_uima.corpora.gold import Gold
from mcn_uima.encoders.torch_encoder import Encoder
from mcn_uima.evaluation.answers import THRESHOLDS, Answer, choose_threshold
from mcn_uima.linking.linker import Linker
from mcn_uima.linking.reranker import Scales
from mcn_uima.linking.site_tables import SiteTables
from mcn_uima.model.embeddings import write_label_counts
from mcn_uima.model.labels import Label, write_labels
from mcn_uima.model.manifest import Layout, Manifest
from mcn_uima.text import squeeze
from mcn_uima.training.examples import label_of
from mcn_uima.training.fit import answers_of, fit_temperature, fit_weights
from mcn_uima.uima.semantic_types import likely_tuis, short_class


def starting_weights(layout: Layout) -> dict[str, float]:
    """The cosine that the model does not score by is evidence too."""
    other = "row" if layout == "names" else "name"
    shared = {"spelling": 0.15, "exact": 0.05, "class": 0.05, "prior": 0.08}
    return {"abbreviations": 1.0, other: 0.25, **shared}


def count_labels(draft: Path, golds: Sequence[Gold], concepts: int) -> None:
    """By document, since a note repeats its mentions."""
    pairs = {(label, origin) for label, _, origin in _occurrences(golds, concepts)}
    counts = np.bincount([label for label, _ in pairs], minlength=concepts + 1)
    write_label_counts(draft, counts.astype(np.int32))


def add_labels(
    draft: Path, manifest: Manifest, golds: Sequence[Gold], site: SiteTables, encoder: Encoder
) -> Manifest:
    """A mention counts as it was written, and as it is read with its abbreviations spelt out."""
    distinct = {
        (label, text, _class_of(gold), origin)
        for label, gold, origin in _occurrences(golds, manifest.concepts)
        for text in (squeeze(gold.text), site.read_as(gold.labelled.mention, by_document=True))
    }
    documents = Counter(one[:3] for one in distinct)
    labels = sorted(Label(*one, count) for one, count in documents.items())
    vectors = encoder.encode([label.text for label in labels]).vectors
    write_labels(draft, labels, normalize(vectors).cpu().numpy())
    count_labels(draft, golds, manifest.concepts)
    return replace(manifest, labels=len(documents))


def _class_of(gold: Gold) -> str:
    name = gold.labelled.mention.mention_class
    return short_class(name) if likely_tuis(name) else ""


def _occurrences(golds: Sequence[Gold], concepts: int) -> list[tuple[int, Gold, str | int]]:
    each = (
        (label_of(gold, concepts), gold, gold.labelled.origin or i) for i, gold in enumerate(golds)
    )
    return [(label, gold, origin) for label, gold, origin in each if label is not None]


def weigh(
    linker: Linker, dev: Sequence[Gold], precision: float | None
) -> tuple[Manifest, list[Answer]]:
    """The model with its weights, threshold and temperature fitted, and its answers on dev."""
    manifest, lists = linker.manifest, linker.shortlists([gold.labelled.mention for gold in dev])
    scales = Scales(manifest.weights, manifest.temperature, manifest.threshold, manifest.concepts)
    scales = replace(scales, weights=fit_weights(scales, dev, lists))
    # An exact name must link, even that of a concept that was never labelled.
    allowed = [one for one in THRESHOLDS if one < 0.999 - scales.weights.get("prior", 0)]
    point = choose_threshold(answers_of(scales, dev, lists), manifest.threshold, precision, allowed)
    scales = replace(scales, threshold=point.threshold)
    scales = replace(scales, temperature=fit_temperature(scales, dev, lists))
    fitted = replace(
        manifest,
        weights=dict(scales.weights),
        threshold=scales.threshold,
        calibrated_temperature=scales.temperature,
    )
    return fitted, answers_of(scales, dev, lists)
