from pathlib import Path
from typing import Any

import click

from mcn_uima.cli import corpus_options, options
from mcn_uima.cli.info import describe
from mcn_uima.corpora import read_corpus
from mcn_uima.corpora.split import apart_from, hold_out
from mcn_uima.errors import McnError
from mcn_uima.files.documents import real_path
from mcn_uima.loading import read_site
from mcn_uima.model.manifest import Manifest, check_temperature, check_threshold
from mcn_uima.model.staging import check_destination
from mcn_uima.training.settings import Settings
from mcn_uima.training.starter import model_folder

_DEV_SHARE = 0.2
_ALSO_FOR_A_FIT = ("threshold", "seed")


@click.command()
@corpus_options.corpora
@options.model
@options.new_model
@click.option(
    "--dev",
    multiple=True,
    metavar="CORPUS",
    type=corpus_options.CORPUS,
    help="Other mentions, which choose the best epoch and the threshold. May be repeated.",
)
@click.option(
    "--dev-share",
    type=options.Range(0, 1, min_open=True, max_open=True),
    help="Or hold out whole documents for that, with this share of the mentions.",
)
@click.option(
    "--fit-only",
    is_flag=True,
    help="No gradient training: add the mentions and fit the evidence's weights, in minutes. "
    f"Without --dev, it holds out {_DEV_SHARE}.",
)
@click.option("--add-dev", is_flag=True, help="Add the dev mentions too, once all is fitted.")
@click.option(
    "--precision",
    type=options.Range(0, 1, min_open=True),
    help="Choose the threshold at which this share of dev's links is right, not the most accurate.",
)
@click.option(
    "--evidence/--no-evidence",
    default=None,
    help="Without, the result is the paper's model, and holds no text.  [default: as the model]",
)
@options.abbreviations
@click.option(
    "--epochs", type=click.IntRange(min=1), default=Settings.epochs, help="Passes over the data."
)
@click.option(
    "--batch-size", type=click.IntRange(min=1), default=Settings.batch_size, help="Texts a step."
)
@click.option(
    "--learning-rate",
    type=options.Range(0, 1, min_open=True),
    default=Settings.learning_rate,
    help="At the first step. It falls to 0 by the last.",
)
@click.option(
    "--threshold",
    default=Settings.threshold,
    callback=options.checked(check_threshold),
    help="The score of CUI-less while training (s_0), and without dev afterwards too.",
)
@click.option(
    "--temperature",
    type=float,
    callback=options.checked(check_temperature),
    help="The softmax's temperature (tau).  [default: the model's]",
)
@click.option(
    "--max-tokens", type=click.IntRange(min=1), help="Where texts are cut.  [default: the model's]"
)
@click.option(
    "--mention-share",
    type=options.Range(0, 0.95),
    default=Settings.mention_share,
    help="Repeat the mentions until they are this share of an epoch. The rest are names.",
)
@click.option("--freeze-rows", is_flag=True, help="Train the encoder alone.")
@click.option(
    "--seed", type=click.IntRange(min=0), default=Settings.seed, help="Of order, dropout and split."
)
@corpus_options.reading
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
    device: str,
    force: bool,
    **choices: Any,
) -> None:
    """Make a better model from a model and labelled mentions.

    Each corpus is a file or a folder: XMI, PubTator, n2c2 .norm, ShARe pipe files, or a table of
    mention and id. After an interruption, the same command continues.
    """
    reading = corpus_options.take_reading(choices)
    settings, start = Settings(**choices), model_folder(model)
    if evidence is None:
        evidence = fit_only or any(Manifest.read(start).weights.values())
    unused = [n for n in choices if n not in _ALSO_FOR_A_FIT and choices[n] != getattr(Settings, n)]
    lacks_dev, flags = not (dev or dev_share or fit_only), ", --".join(unused).replace("_", "-")
    faults = {
        "Pass --dev or --dev-share, not both.": dev and dev_share,
        "--fit-only and --add-dev need --evidence.": (fit_only or add_dev) and not evidence,
        "--precision and --add-dev need --dev or --dev-share.": (precision or add_dev)
        and lacks_dev,
        f"--fit-only has no use for --{flags}.": fit_only and unused,
    }
    if fault := next((message for message, holds in faults.items() if holds), None):
        raise click.UsageError(fault)
    if fit_only and not (dev or dev_share):
        dev_share, add_dev = _DEV_SHARE, True
    if real_path(output).is_relative_to(real_path(start)):
        raise McnError(f"{output}: would change the model that training starts from. Name another.")
    check_destination(output, force)
    site = read_site(start, abbreviations)
    golds = read_corpus(corpora, start, reading).golds
    held = read_corpus(dev, start, reading).golds if dev else []
    if dev_share:
        golds, held = hold_out(golds, dev_share, settings.seed)
    else:
        golds = apart_from(golds, held)

    from mcn_uima.compute.device import choose_device
    from mcn_uima.training.train import TrainingJob, train_model  # slow: it imports torch

    modes = (evidence, fit_only, add_dev, precision, site)
    job = TrainingJob(start, golds, held, settings, choose_device(device), *modes)
    click.echo(describe(output, train_model(job, output, force=force)))
