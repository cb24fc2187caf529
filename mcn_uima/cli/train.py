"""`mcn-uima train`: trains a model on labelled mentions."""

import logging
from dataclasses import asdict
from pathlib import Path
from typing import Any, get_args

import click
from click.core import ParameterSource

from mcn_uima.cli import options
from mcn_uima.cli.info import describe
from mcn_uima.corpora import read_corpus
from mcn_uima.corpora.abbreviations import read_abbreviations
from mcn_uima.corpora.decisions import settled_golds
from mcn_uima.corpora.split import apart_from, can_hold_out, hold_out
from mcn_uima.device import choose_device
from mcn_uima.files.permissions import permissions_of_all
from mcn_uima.linking.site_tables import SiteTables
from mcn_uima.model.manifest import (
    LAYOUTS,
    MANIFEST,
    Layout,
    Manifest,
    check_temperature,
    check_threshold,
)
from mcn_uima.model.staging import check_new_model
from mcn_uima.training.settings import Objective, Settings
from mcn_uima.training.starter import model_folder

log = logging.getLogger(__name__)

_DEV_SHARE = 0.2
_FIT_ONLY_SETTINGS = ("threshold", "seed")


@click.command()
@options.corpora
@options.model
@options.new_model
@click.option(
    "--dev",
    multiple=True,
    metavar="CORPUS",
    type=options.CORPUS,
    help="Held-out mentions, for the best epoch, the fit and the accuracy. May be repeated.",
)
@click.option(
    "--dev-share",
    type=options.Range(0, 1, min_open=True, max_open=True),
    help="In place of --dev, hold out whole documents that have this share of the mentions.",
)
@click.option(
    "--fit-only",
    is_flag=True,
    help="Do not fine-tune: only add the mentions and fit the ranker's weights, which takes "
    f"minutes. Without --dev, --dev-share defaults to {_DEV_SHARE}.",
)
@click.option("--add-dev", is_flag=True, help="After fitting, add the dev mentions to the model.")
@click.option(
    "--precision",
    type=options.Range(0, 1, min_open=True),
    help="Choose the threshold for this precision on dev, in place of the fitted one.",
)
@click.option(
    "--evidence/--no-evidence",
    default=None,
    help="Use the ranker. --no-evidence gives the paper's model, which stores no mention text.  "
    "[default: as in --model]",
)
@options.abbreviations
@click.option(
    "--objective",
    type=click.Choice(get_args(Objective)),
    default=Settings.objective,
    help="The paper's loss, or SapBERT's multi-similarity loss over pairs of a concept's texts.",
)
@click.option(
    "--rows",
    "layout",
    type=click.Choice(LAYOUTS),
    help="Search name embeddings, or the trained concept embeddings as in the paper.  "
    "[default: names with a ranker, if --model has them]",
)
@click.option(
    "--epochs", type=click.IntRange(min=1), default=Settings.epochs, help="Passes over the data."
)
@click.option(
    "--batch-size",
    type=click.IntRange(min=1),
    default=Settings.batch_size,
    help="Texts in each step.",
)
@click.option(
    "--learning-rate",
    type=options.Range(0, 1, min_open=True),
    default=Settings.learning_rate,
    help="The initial learning rate, which decays to 0 by the last step.",
)
@click.option(
    "--threshold",
    default=Settings.threshold,
    callback=options.checked(check_threshold),
    help="The CUI-less score during training (s_0). If given without dev, the model keeps it.",
)
@click.option(
    "--temperature",
    type=float,
    callback=options.checked(check_temperature),
    help="The softmax's temperature (tau).  [default: the model's]",
)
@click.option(
    "--max-tokens",
    type=click.IntRange(min=1),
    help="Truncate texts to this many tokens.  [default: the model's]",
)
@click.option(
    "--mention-share",
    type=options.Range(0, 0.95),
    default=Settings.mention_share,
    help="Repeat the mentions until they are this share of an epoch. The rest are names.",
)
@click.option(
    "--max-names",
    type=click.IntRange(min=1),
    help="Train each epoch on a random sample of this many names.  [default: all]",
)
@click.option(
    "--bfloat16",
    is_flag=True,
    help="Compute the steps in bfloat16, which is faster on a processor that supports it.",
)
@click.option(
    "--freeze-rows", is_flag=True, help="Train only the encoder, not the concept embeddings."
)
@click.option(
    "--seed",
    type=click.IntRange(min=0),
    default=Settings.seed,
    help="The random seed for shuffling, dropout and --dev-share.",
)
@options.reading
@options.device
@options.replace_model
def train(
    corpora: tuple[Path, ...],
    model: str,
    output: Path,
    dev: tuple[Path, ...],
    dev_share: float | None,
    fit_only: bool,
    add_dev: bool,
    precision: float | None,
    evidence: bool | None,
    abbreviations: Path | None,
    layout: Layout | None,
    device: str,
    force: bool,
    **choices: Any,
) -> None:
    """Train a new model from --model and labelled mentions.

    Each CORPUS is a file or a folder: XMI, PubTator, brat, Anafora, n2c2 .norm, ShARe pipe files,
    Usagi's export, or a table of mentions and ids. Run the same command again to resume
    interrupted training.
    """
    reading = options.take_reading(choices)
    settings, start = Settings(**choices), model_folder(model)
    if evidence is None:
        evidence = fit_only or Manifest.read(start).reranks
    if dev and dev_share:
        raise click.UsageError("Pass --dev or --dev-share, not both.")
    if (fit_only or add_dev) and not evidence:
        raise click.UsageError("--fit-only and --add-dev need --evidence.")
    if (precision or add_dev) and not (dev or dev_share or fit_only):
        raise click.UsageError("--precision and --add-dev need --dev or --dev-share.")
    _check_settings(settings, layout, fit_only=fit_only)
    check_new_model(output, start, force)
    site = SiteTables(read_abbreviations(abbreviations) if abbreviations else {})
    corpus = read_corpus(corpora, start, reading)
    golds, dev_golds = settled_golds(corpus.golds, corpora, reading.encoding), []
    permissions = corpus.permissions & permissions_of_all([start / MANIFEST])
    if dev:
        dev_corpus = read_corpus(dev, start, reading)
        dev_golds = settled_golds(dev_corpus.golds, dev, reading.encoding)
        permissions &= dev_corpus.permissions
    source = click.get_current_context().get_parameter_source("threshold")
    keeps_threshold = source != ParameterSource.DEFAULT
    if fit_only and not (dev or dev_share):
        add_dev = can_hold_out(golds) or bool(precision)
        if add_dev:
            dev_share = _DEV_SHARE
        else:
            log.warning(
                "Fewer than two documents have a concept, so none is held out for dev. The "
                "mentions are added to the model, but its accuracy is not measured."
            )
    if fit_only and keeps_threshold and (dev or dev_share):
        log.warning("--threshold has no effect: the fit chooses one on dev. Pass it to `annotate`.")
    if dev_share:
        golds, dev_golds = hold_out(golds, dev_share, settings.seed)
    else:
        golds = apart_from(golds, dev_golds)

    from mcn_uima.training.train import TrainingJob, train_model  # slow: it imports torch

    job = TrainingJob(
        start,
        golds,
        dev_golds,
        settings,
        choose_device(device),
        evidence=evidence,
        fit_only=fit_only,
        add_dev=add_dev,
        precision=precision,
        site=site,
        permissions=permissions,
        layout=layout,
        keeps_threshold=keeps_threshold,
    )
    click.echo(describe(output, train_model(job, output, force=force)))


def _check_settings(settings: Settings, layout: Layout | None, *, fit_only: bool) -> None:
    """Refuse the options that this way of training would ignore."""
    changed = [name for name, value in asdict(settings).items() if value != getattr(Settings, name)]
    way, unused = "", []
    if fit_only:
        way, unused = "--fit-only", [name for name in changed if name not in _FIT_ONLY_SETTINGS]
        unused += ["rows"] if layout else []
    elif settings.objective == "sapbert":
        way, unused = "--objective sapbert", [name for name in changed if name == "freeze_rows"]
        unused += ["rows concepts"] if layout == "concepts" else []
    if unused:
        flags = ", ".join(f"--{name.replace('_', '-')}" for name in unused)
        raise click.UsageError(f"{way} has no use for {flags}.")
