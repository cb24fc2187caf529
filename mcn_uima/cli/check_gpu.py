"""`mcn-uima check-gpu`: links the same texts on a GPU and on the CPU, and compares the two."""

import random
import time
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import click

from mcn_uima.cli import options
from mcn_uima.errors import McnError
from mcn_uima.linking.linker import Linker
from mcn_uima.linking.model import Model
from mcn_uima.messages import labelled_lines, percent
from mcn_uima.normalizer import load_linker, open_model
from mcn_uima.records import Concept, Mention
from mcn_uima.settings import RunSettings

_LEAST_AGREEMENT = 0.95
"""Below this share of equal answers, more than rounding and the CPU's index must differ."""
_WARM_UP = [Mention(f"warm up {number}") for number in range(64)]


@click.command()
@options.model
@options.device
@click.option("--texts", type=click.IntRange(min=1), default=2_000, help="How many texts to link.")
def check_gpu(texts: int, **choices: Any) -> None:
    """Check a GPU's answers against the CPU's, and print the rate of each.

    The texts are the model's own names, most with a word added or dropped. No note is read.
    """
    settings = options.take(RunSettings, choices)
    model = open_model(settings)
    gpu = load_linker(replace(settings, device=settings.device.replace("auto", "cuda")), model)
    mentions = _sample(model, texts)
    on_gpu, gpu_rate = _timed_answers(gpu, mentions)
    on_cpu, cpu_rate = _timed_answers(load_linker(replace(settings, device="cpu"), model), mentions)
    agreement = sum(a == b for a, b in zip(on_gpu, on_cpu, strict=True)) / len(mentions)
    lines = [
        ("Same answer", f"{percent(agreement)} of {len(mentions):,} distinct texts"),
        ("GPU", f"{gpu_rate:,.0f} texts a second, on {gpu.device.name}"),
        ("CPU", f"{cpu_rate:,.0f} texts a second"),
    ]
    click.echo(labelled_lines(lines))
    if agreement < _LEAST_AGREEMENT:
        raise McnError("The answers differ by more than rounding. Use --exact or --device cpu.")


def _sample(model: Model, count: int) -> list[Mention]:
    """Distinct texts. An exact name is found whatever the encoder does, so few are left as such."""
    draw, concepts = random.Random(0), range(model.manifest.concepts)
    names = [draw.choice(model.concepts.at(i).names) for i in draw.choices(concepts, k=count)]
    words = [word for name in names for word in name.split()]
    texts = (
        draw.choice([f"{draw.choice(words)} {name}", name.partition(" ")[2] or name])
        for name in names
    )
    return list(map(Mention, dict.fromkeys(texts)))


def _timed_answers(
    linker: Linker, mentions: Sequence[Mention]
) -> tuple[list[set[Concept | None]], float]:
    linker.link(_WARM_UP, 1)
    start = time.perf_counter()
    links = linker.link(mentions, 1)
    rate = len(mentions) / (time.perf_counter() - start)
    return [{link.concept, *link.tied} for link in links], rate
