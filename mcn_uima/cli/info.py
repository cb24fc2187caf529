"""`mcn-uima info`: describes a model."""

import logging
from collections.abc import Iterator
from pathlib import Path

import click

from mcn_uima.cli import options
from mcn_uima.messages import counted, labelled_lines, listed
from mcn_uima.model.manifest import INDEX, Manifest
from mcn_uima.training.starter import model_folder
from mcn_uima.training.upgrade import (
    model_id,
    open_model_folder,
    unverified_files,
    verified_manifest,
)

log = logging.getLogger(__name__)


@click.command()
@options.model
@click.option("--json", "as_json", is_flag=True, help="Print the model's manifest.")
@click.option("--verify", is_flag=True, help="Read every file again, and check its checksum.")
def info(model: str, as_json: bool, verify: bool) -> None:
    """Show a model's encoder, vocabularies and settings."""
    folder = model_folder(model)
    if verify:
        _verify(folder)
    manifest = open_model_folder(folder).manifest
    click.echo(manifest.to_json() if as_json else describe(folder, manifest))


def _verify(folder: Path) -> None:
    manifest = verified_manifest(folder, reread=True)
    if not manifest.checksums:
        log.warning("Nothing was verified: format %s has no checksums.", manifest.format_version)
    elif unverified := unverified_files(folder, manifest):
        log.warning(
            "No damage was found, but in this older model there are files that no checksum "
            "wholly covers: %s.",
            listed(unverified),
        )
    else:
        log.info("Verified: every byte is as it was written.")


def describe(folder: Path, manifest: Manifest) -> str:
    """The description of a model that `info`, `build` and `train` print."""
    encoder, matrix = manifest.encoder, manifest.matrices[manifest.layout]
    fitted = "fitted" if manifest.threshold_fitted else "not fitted"
    evidence = (
        f"a ranker of {counted(len(manifest.weights), 'feature')}" if manifest.reranks else "none"
    )
    search = "indexed" if INDEX in manifest.matrices else "exhaustive"
    lines = [
        ("Model", f"{folder} (format {manifest.format_version})"),
        ("Id", model_id(folder)),
        ("Encoder", encoder.name + (f", revision {encoder.revision}" if encoder.revision else "")),
        ("Pooling", f"{encoder.pooling}, over at most {encoder.max_tokens} tokens"),
        ("Concepts", f"{manifest.concepts:,}"),
        ("Rows", f"{manifest.layout}, {matrix.rows:,} x {matrix.dimensions} {matrix.dtype}"),
        ("On a CPU", f"{_precision(manifest)}, {search} search"),
        ("Threshold", f"{manifest.threshold}, {fitted} on labelled data"),
        ("Temperature", manifest.calibrated_temperature or manifest.temperature),
        ("Calibrated", _calibration(manifest)),
        ("Evidence", evidence),
        ("Covers", ", ".join(manifest.mention_classes) or "all mention classes"),
        *(("Source", f"{source.name}, sha256 {source.sha256}") for source in manifest.sources),
        *(("Filter", option) for option in manifest.filters),
        *_training(manifest),
    ]
    return labelled_lines(lines)


def _calibration(manifest: Manifest) -> str:
    if manifest.calibrated_temperature and manifest.dev:
        return f"yes, on {counted(manifest.dev.mentions, 'labelled mention')}"
    if manifest.calibrated_temperature and manifest.held_out:
        return (
            f"on {counted(manifest.held_out, 'example')} from its names, without labelled mentions"
        )
    return "no"


def _training(manifest: Manifest) -> Iterator[tuple[str, str]]:
    if adapted := manifest.adapted:
        notes = counted(adapted.notes, "note")
        yield "Adapted", f"made from {notes}: it holds none of their text, but is confidential"
        named = f"{counted(adapted.concepts, 'concept')} named"
        yield "Contexts", f"of {adapted.contexts:,} of the {named} in those notes"
    if manifest.label_contexts:
        yield "Contexts", f"of {counted(manifest.label_contexts, 'sense')} of labelled texts"
    if manifest.labels:
        yield "Holds", f"the text of {counted(manifest.labels, 'labelled mention')}"
    if training := manifest.training:
        yield "Trained on", f"{counted(training.mentions, 'mention')}, whose text it may reveal"
        chosen = ((name, value) for name, value in training.settings.items() if value is not None)
        yield "Settings", ", ".join(f"{name.replace('_', ' ')} {value}" for name, value in chosen)
        kept = training.epochs[training.kept]
        alone = ", before the ranker" if manifest.reranks and manifest.dev else ""
        yield "Kept", f"epoch {kept.number} of {len(training.epochs) - 1}: {kept}{alone}"
    if dev := manifest.dev:
        change = f"accuracy {dev.accuracy:.1%}, from {dev.accuracy_before:.1%} before"
        aim = f", at a threshold for precision {dev.precision}" if dev.precision else ""
        yield "Dev", f"{counted(dev.mentions, 'mention')}: {change}{aim}"


def _precision(manifest: Manifest) -> str:
    if manifest.allows_int8:
        return "int8 encoder"
    return "float32 encoder (int8 needs a ranker)" if manifest.encoder.int8 else "float32 encoder"
