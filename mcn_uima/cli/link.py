import json
import logging
from collections.abc import Iterator
from itertools import islice

import click

from mcn_uima.cli import options
from mcn_uima.errors import McnError
from mcn_uima.model.load import load_linker
from mcn_uima.records import Candidate, Link, Mention
from mcn_uima.text import squeeze

log = logging.getLogger(__name__)

_LINES_AT_ONCE = 4_096


@click.command()
@click.argument("texts", metavar="[TEXT]...", nargs=-1)
@options.model
@click.option(
    "--top-k",
    type=click.IntRange(min=1),
    help="How many candidates to list.  [default: 5 with --json, else none]",
)
@click.option("--json", "as_json", is_flag=True, help="Print a JSON object for each input.")
@options.threshold
@options.device
def link(
    texts: tuple[str, ...],
    model: str,
    top_k: int | None,
    as_json: bool,
    threshold: float | None,
    device: str,
) -> None:
    """Link texts, or the lines of standard input."""
    linker = load_linker(model, device, threshold)
    truncated = 0
    for batch in [list(texts)] if texts else _standard_input():
        links = linker.link(list(map(Mention, batch)), top_k or (5 if as_json else 1))
        for text, answer in zip(batch, links, strict=True):
            click.echo(_json(text, answer) if as_json else _plain(text, answer, bool(top_k)))
            truncated += answer.truncated
    if truncated:
        log.warning("Texts cut at the model's token limit: %s.", f"{truncated:,}")


def _standard_input() -> Iterator[list[str]]:
    with click.open_file("-", encoding="utf-8-sig") as stream:
        size = 1 if stream.isatty() else _LINES_AT_ONCE
        try:
            while batch := [line.rstrip("\r\n") for line in islice(stream, size)]:
                yield batch
        except UnicodeDecodeError:
            raise McnError("Standard input is not UTF-8 text.") from None


def _json(text: str, link: Link) -> str:
    candidates = list(map(_fields, link.candidates))
    return json.dumps({"text": text, **_fields(link), "candidates": candidates})


def _fields(answer: Link | Candidate) -> dict[str, str | float | None]:
    concept = answer.concept
    return {
        "id": concept.id if concept else None,
        "cui": concept.cui if concept else None,
        "name": concept.name if concept else None,
        "similarity": answer.similarity,
        "probability": answer.probability,
    }


def _plain(text: str, link: Link, with_candidates: bool) -> str:
    def line(label: str, answer: Link | Candidate) -> str:
        concept = answer.concept
        found = f"{concept.id}\t{concept.name}" if concept else "CUI-less\t-"
        return f"{label}\t{found}\t{answer.similarity:.3f}\t{answer.probability:.3f}"

    ranks = enumerate(link.candidates if with_candidates else (), 1)
    return "\n".join([line(squeeze(text), link), *(line(f"  {n}.", c) for n, c in ranks)])
