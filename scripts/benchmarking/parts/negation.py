"""Negation by cues, on the gold's own spans. Neither corpus has a development set for it."""

import gzip
from collections.abc import Iterator
from pathlib import Path

from lxml import etree

from benchmarking.bench import Bench
from benchmarking.data import ANAFORA, E3C, E3C_LAYER
from benchmarking.internals import are_negated, read_labels
from benchmarking.tables import Tables, percent_of, table
from mcn_uima import Mention

Gold = Iterator[tuple[Mention, bool]]
"""Mentions, each with whether its annotator negated it."""


def measure(bench: Bench) -> Tables:
    if bench.data.dev:
        return {}
    rows = [
        ["cTAKES's examples", *_scores(_anafora(bench.data[ANAFORA]))],
        ["E3C", *_scores(_e3c(bench.data[E3C]))],
    ]
    return {"negation": table(["Set", "Mentions", "Negated", "Precision", "Recall", "F1"], rows)}


def _scores(gold: Gold) -> list[int | str]:
    mentions, truths = zip(*gold, strict=True)
    answers = are_negated(mentions)
    right, claimed, negated = sum(map(min, answers, truths)), sum(answers), sum(truths)
    shares = (right, claimed), (right, negated), (2 * right, claimed + negated)
    return [len(mentions), negated, *(percent_of(*share) for share in shares)]


def _anafora(folder: Path) -> Gold:
    for path in sorted(folder.glob("*/*.xml")):
        negated = set()
        for entity in etree.parse(path).iterfind("annotations/entity"):
            if entity.findtext("properties/negation_indicator"):
                offsets = entity.findtext("span", "").replace(";", ",").split(",")
                negated.add((min(map(int, offsets)), max(map(int, offsets))))
        for label in read_labels(path.parent):
            yield label.mention, (label.mention.begin, label.mention.end) in negated


def _e3c(folder: Path) -> Gold:
    for path in sorted(folder.glob("*.xml.gz")):
        events = [
            (int(event.attrib["begin"]), int(event.attrib["end"]), event.get("polarity"))
            for event in etree.fromstring(gzip.decompress(path.read_bytes())).iter("{*}EVENT")
        ]
        for label in read_labels(path, layer=E3C_LAYER):
            first, last = label.mention.begin or 0, label.mention.end or 0
            polarities = {each for begin, end, each in events if begin < last and first < end}
            if polarities:
                yield label.mention, "NEG" in polarities
