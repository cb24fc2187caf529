"""The scoreboard: cTAKES's concepts against gold labels, before and after `annotate`."""

import csv
import gzip
import json
import re
import zlib
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import click

from benchmarking import data
from benchmarking.bench import Bench
from benchmarking.internals import Label, read_labels, texts_of
from benchmarking.tables import Tables, percent, percent_of, table, with_interval
from mcn_uima import Normalizer

_SCORED_ONE_IN = 4
"""Of MedMentions's abstracts. `--scale 4` takes them all."""


@dataclass(frozen=True)
class GoldSet:
    """A gold corpus, with the vocabulary that both systems get as their dictionary."""

    title: str
    gold: Path
    vocabulary: Path
    layer: tuple[str, str] | None = None
    """The mention type and the concept feature, for gold XMI that is not cTAKES's."""
    training: Path | None = None
    """Other labelled mentions, for a second run with a model that is fitted on them."""
    with_find: bool = True
    """Whether there is also a run with `--find`."""

    def labels(self) -> list[Label]:
        return read_labels(self.gold, layer=self.layer)

    def texts(self) -> dict[str, str]:
        return texts_of(self.labels())


def measure(bench: Bench) -> Tables:
    scores, linking = list[list[str | int]](), list[list[str | int]]()
    for gold_set in gold_sets(bench):
        built = bench.built(gold_set.vocabulary)
        ctakes = bench.ctakes(gold_set.texts(), gold_set.vocabulary)
        runs: dict[str, Sequence[object]] = {gold_set.title: ("--model", built)}
        if gold_set.with_find:
            runs[f"{gold_set.title}, with --find"] = ("--model", built, "--find")
        if gold_set.training:
            fitted = bench.model("train", gold_set.training, "--fit-only", "--model", built)
            runs[f"{gold_set.title}, fitted"] = ("--model", fitted)
        for title, options in runs.items():
            bench.command("annotate", ctakes, "-o", ours := bench.fresh(title), *options)
            scores += _rows(title, _compare(bench, title, gold_set, ctakes, ours))
        linking.append(_link_gold_spans(bench, gold_set, built))
    header = ["Set", "Spans", "cTAKES P / R / F1", "mcn-uima P / R / F1", "Fixed", "Broken"]
    return {
        "scoreboard": table([*header, "Share fixed (95% interval)"], scores),
        "gold-spans": table(
            ["Set", "Gold mentions", "Ties", "Sole links", "Right", "Recall"], linking
        ),
    }


def gold_sets(bench: Bench) -> Iterator[GoldSet]:
    clinical = bench.data[data.OPEN_CLINICAL]
    if bench.data.dev:
        yield GoldSet("E3C, dev", bench.data[data.E3C_DEV], clinical, data.E3C_LAYER)
    else:
        yield GoldSet("E3C", bench.data[data.E3C], clinical, data.E3C_LAYER)
        yield GoldSet("cTAKES's examples", bench.data[data.ANAFORA], clinical)
    yield medmentions(bench, one_in=max(round(_SCORED_ONE_IN / bench.scale), 1))


def medmentions(bench: Bench, one_in: int) -> GoldSet:
    """A sample of the test abstracts, with a like sample of the dev set as labels to fit on.

    The dictionary is from the whole dev set. With `--dev`, a quarter of the dev set is scored, and
    the rest gives both the labels and the dictionary.
    """
    dev, gold = bench.data[data.MEDMENTIONS_DEV], bench.scratch / "gold.pubtator"
    training, vocabulary = gold.with_stem("training"), gold.with_name("medmentions-strings.csv")
    if bench.data.dev:
        _copy_abstracts(dev, gold, lambda number: number % _SCORED_ONE_IN == 0)
        _copy_abstracts(dev, training, lambda number: number % _SCORED_ONE_IN != 0)
    else:
        for source, sample in ((bench.data[data.MEDMENTIONS_TEST], gold), (dev, training)):
            _copy_abstracts(source, sample, lambda number: number % one_in == 0)
    _write_strings(read_labels(training if bench.data.dev else dev), vocabulary)
    title = "MedMentions, dev" if bench.data.dev else "MedMentions"
    return GoldSet(title, gold, vocabulary, training=training, with_find=False)


def _copy_abstracts(source: Path, target: Path, is_chosen: Callable[[int], bool]) -> None:
    """Copy the abstracts that are chosen by a hash of their PubMed id."""
    lines = filter(bytes.strip, gzip.decompress(source.read_bytes()).splitlines(keepends=True))
    chosen = (line for line in lines if is_chosen(zlib.crc32(re.split(rb"[|\t]", line)[0])))
    target.write_bytes(b"".join(chosen))


def _write_strings(labels: Sequence[Label], path: Path) -> None:
    """Write a vocabulary of each concept's distinct strings, without their frequencies.

    The first string is the preferred name. MedMentions gives a mention's TUIs as its type.
    """
    names, tuis = defaultdict[str, dict[str, None]](dict), defaultdict[str, set[str]](set)
    for label in labels:
        for cui in label.ids:
            names[cui][label.mention.text] = None
            tuis[cui].update(re.findall(r"T\d{3}", label.mention.mention_class or ""))
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["cui", "name", "synonyms", "tuis"])
        for cui, (name, *synonyms) in sorted(names.items()):
            writer.writerow([cui, name, "|".join(synonyms), "|".join(sorted(tuis[cui]))])


def _compare(bench: Bench, title: str, gold_set: GoldSet, ctakes: Path, ours: Path) -> Any:
    """Score both outputs. The scratch folder keeps the result, with the commonest changes."""
    options = ["--gold", gold_set.gold, "--json", "--with-text", "--top", 100]
    if layer := gold_set.layer:
        options += ["--gold-mention-type", layer[0], "--gold-concept-feature", layer[1]]
    result = bench.command("compare", ctakes, ours, *options).json()
    (bench.scratch / f"{title}.json").write_text(json.dumps(result, indent=1), "utf-8")
    gold = result["gold"]
    if result["not_compared"] or gold["not_scored"] or gold["unmatched_gold_documents"]:
        raise click.ClickException(f"{title}: not every document was scored. Delete {ctakes}.")
    return gold


def _rows(title: str, result: Any) -> Iterator[list[str | int]]:
    for spans in ("gold", "all"):
        scores = result[f"{spans}_spans"]
        sides = (
            " / ".join(percent(scores[side][name]) for name in ("precision", "recall", "f1"))
            for side in ("before", "after")
        )
        share = with_interval(scores["fixed_share"], scores["interval"])
        count = f"{scores['spans']:,} {spans}"
        yield [title, count, *sides, scores["fixed"], scores["broken"], share]


def _link_gold_spans(bench: Bench, gold_set: GoldSet, model: Path) -> list[str | int]:
    """Link the gold's own mentions, with no producer. A sole link is one without a tie."""
    labels = [label for label in gold_set.labels() if label.ids]
    links = Normalizer(model, device=bench.device).link(label.mention for label in labels)
    sole_links = [
        not set(link.concept.ids).isdisjoint(label.ids)
        for label, link in zip(labels, links, strict=True)
        if link.concept and not link.tied
    ]
    ties, right = sum(bool(link.concept and link.tied) for link in links), sum(sole_links)
    with_concept = sum(label.ids != ("CUI-less",) for label in labels)
    shares = percent_of(right, len(sole_links)), percent_of(right, with_concept)
    return [gold_set.title, len(labels), ties, len(sole_links), *shares]
