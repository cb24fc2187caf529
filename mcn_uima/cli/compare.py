"""`mcn-uima compare`: compares the concepts of two runs, and scores both against gold labels."""

import json
import logging
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import click

from mcn_uima.cli import options
from mcn_uima.cli.exit_status import SOME_DOCUMENTS_FAILED
from mcn_uima.errors import McnError
from mcn_uima.evaluation.alignment import read_gold
from mcn_uima.evaluation.comparison import FAILED, Comparison
from mcn_uima.evaluation.outputs import OutputReader
from mcn_uima.files.other_formats import other_format
from mcn_uima.messages import counted, in_interval, percent
from mcn_uima.model.concepts import ConceptTable
from mcn_uima.model.manifest import Manifest
from mcn_uima.training.starter import model_folder
from mcn_uima.uima.mention_types import DocumentSettings

log = logging.getLogger(__name__)

_OUTPUT = click.Path(exists=True, path_type=Path)
_XMI_OPTIONS = ("mention_types", "concept_feature", "iri_prefix", "views")


@click.command()
@click.argument("before", type=_OUTPUT)
@click.argument("after", type=_OUTPUT)
@click.option(
    "--gold",
    multiple=True,
    type=options.CORPUS,
    metavar="CORPUS",
    help="Also score both against these labels, matched by document and span. May be repeated.",
)
@click.option("--json", "as_json", is_flag=True, help="Print the figures as a JSON object.")
@click.option("--with-text", is_flag=True, help="Show each listed change's mention text.")
@click.option(
    "--top", type=click.IntRange(min=0), default=10, help="How many common changes are listed."
)
@click.option(
    "--model",
    metavar="FOLDER|starter",
    help="A model, only to name the concepts and to accept their alternate ids in the gold.",
)
@options.documents
@options.labels
@click.option(
    "--gold-mention-type",
    "gold_mention_types",
    multiple=True,
    metavar="TYPE",
    help="For gold XMI of another producer. With any --gold-... option, the options above for "
    "XMI types and views apply to BEFORE and AFTER alone.",
)
@click.option("--gold-concept-feature", metavar="NAME", help="As --concept-feature, for the gold.")
@click.option("--gold-iri-prefix", metavar="IRI", help="As --iri-prefix, for the gold.")
@click.option(
    "--gold-view", "gold_views", multiple=True, metavar="NAME", help="As --view, for the gold."
)
def compare(
    before: Path,
    after: Path,
    gold: tuple[Path, ...],
    as_json: bool,
    with_text: bool,
    top: int,
    model: str | None,
    **choices: Any,
) -> None:
    """Count how the concepts of two runs differ, and which run is nearer to the gold.

    BEFORE and AFTER are each a folder of XMI, or a table from `annotate --table`. They may be the
    producer's output and ours, or the outputs of two models.
    """
    settings, gold_settings = _take_settings(choices)
    reading = options.take_reading(choices, gold_settings)
    concepts = None
    if model:
        Manifest.read(folder := model_folder(model))  # it says why a folder is not a model
        concepts = ConceptTable(folder)
    for path in filter(Path.is_file, (before, after)):
        if description := other_format(path):
            raise McnError(f"{path}: {description}")
    readers = OutputReader(before, settings), OutputReader(after, settings)
    index = read_gold(gold, reading, concepts) if gold else None
    comparison = Comparison(index, concepts, with_text=with_text)
    comparison.run(*readers)

    record = comparison.as_json(top)
    if with_text and record["changes"]:
        if any("text" in change for change in record["changes"]):
            log.info("The changes show the mentions' text. Keep it as you keep the notes.")
        else:
            log.warning("No text can be shown: the tables were written without it.")
    for line in _describe_left_out(comparison):
        log.warning("%s", line)
    scores = comparison.gold_spans
    if scores.before.gold and not (scores.before.right or scores.after.right):
        log.warning(
            "No gold id matches either run. Are the gold's ids of another vocabulary, or its "
            "offsets shifted? With --model, the model's alternate ids match too."
        )
    click.echo(json.dumps(record, indent=2) if as_json else "\n".join(_describe(record)))
    if comparison.not_compared.counts[FAILED]:
        raise click.exceptions.Exit(SOME_DOCUMENTS_FAILED)


def _take_settings(choices: dict[str, Any]) -> tuple[DocumentSettings, DocumentSettings]:
    """How to read the XMI of the two runs, and that of the gold."""
    runs = {name: choices.pop(name) for name in (*_XMI_OPTIONS, "typesystems")}
    gold = {name: choices.pop(f"gold_{name}") for name in _XMI_OPTIONS}
    gold = (gold if any(gold.values()) else runs) | {"typesystems": runs["typesystems"]}
    if gold["mention_types"] and not gold["concept_feature"] and gold != runs:
        raise click.UsageError("--gold-mention-type needs --gold-concept-feature.")
    # Stand-off links are read wherever a run has them, and in the gold where nothing else can be.
    gold["standoff"] = bool(gold["mention_types"] and not gold["concept_feature"])
    runs["standoff"] = not runs["concept_feature"]
    return options.take(DocumentSettings, runs), options.take(DocumentSettings, gold)


def _describe_left_out(comparison: Comparison) -> Iterator[str]:
    yield from (f"Not compared. {line}" for line in comparison.not_compared.describe())
    not_scored = comparison.not_scored.describe() + comparison.unused_gold.describe(
        "Gold documents"
    )
    yield from (f"Not scored. {line}" for line in not_scored)


def _describe(record: dict[str, Any]) -> Iterator[str]:
    yield f"Compared: {_documents(record['documents'], sum(record['not_compared'].values()))}."
    if any(record["found"].values()):
        yield "Mentions that mcn-uima found: {before:,} before, {after:,} after.".format(
            **record["found"]
        )
    yield ""
    rows = [*record["by_class"].items(), ("All", record["concepts"])]
    yield from _columns(
        ["Concepts", *map(str.capitalize, record["concepts"])],
        *([name, *(f"{count:,}" for count in counts.values())] for name, counts in rows),
    )
    if record["changes"]:
        yield "\nCommonest changes, by spans:"
    for change in record["changes"]:
        before, after = (
            _describe_ids(change[side], record["names"]) for side in ("before", "after")
        )
        text = f'  "{change["text"]}"' if "text" in change else ""
        yield f"{change['spans']:>7,}  {before} -> {after}{text}"
    if gold := record["gold"]:
        documents = _documents(gold["documents"], sum(gold["not_scored"].values()))
        yield f"\nScored: {documents}, with {counted(gold['concepts'], 'gold concept')}."
        if unmatched := gold["unmatched_gold_documents"]:
            yield f"Left out: {counted(unmatched, 'gold document')}."
        yield from _describe_scores("gold span", gold["gold_spans"])
        yield from _describe_scores("span", gold["all_spans"], "all ")


def _documents(count: int, left_out: int) -> str:
    return counted(count, "document") + (f" ({left_out:,} more left out)" if left_out else "")


def _describe_ids(ids: Sequence[str], names: dict[str, str]) -> str:
    return ", ".join(f"{id_} ({names[id_]})" if id_ in names else id_ for id_ in ids) or "none"


def _describe_scores(noun: str, scores: dict[str, Any], quantifier: str = "") -> Iterator[str]:
    title = f"On {quantifier}{counted(scores['spans'], noun)}"
    rows = [
        [
            f"  {side.capitalize()}",
            *(f"{scores[side][key]:,}" for key in ("claims", "right")),
            *(percent(scores[side][key]) for key in ("precision", "recall", "f1")),
        ]
        for side in ("before", "after")
    ]
    yield ""
    yield from _columns([title, "Claims", "Right", "Precision", "Recall", "F1"], *rows)
    line = f"  Fixed {scores['fixed']:,}, broken {scores['broken']:,}"
    if scores["interval"]:
        line += f": {percent(scores['fixed_share'])} are fixes {in_interval(scores['interval'])}"
    yield line


def _columns(*rows: list[str]) -> Iterator[str]:
    """The rows as lines, with the first column flush left and the others flush right."""
    first, *widths = (max(map(len, column)) for column in zip(*rows, strict=True))
    for label, *cells in rows:
        yield "  ".join([label.ljust(first), *map(str.rjust, cells, widths)])
