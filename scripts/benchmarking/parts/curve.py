"""Accuracy by the number of labelled mentions, chosen at random or in the review queue's order."""

import random
from collections import defaultdict
from collections.abc import Sequence

from benchmarking.bench import Bench
from benchmarking.data import ASKAPATIENT
from benchmarking.internals import Label, queue_weight, read_labels
from benchmarking.parts.accuracy import write_labels
from benchmarking.tables import Tables, percent, table
from mcn_uima import Link, Normalizer

SIZES = (50, 200, 1_000)


def measure(bench: Bench) -> Tables:
    corpus = ASKAPATIENT
    built = bench.built(*corpus.vocabularies)
    splits = [corpus.train] if bench.data.dev else [corpus.train, corpus.dev]
    pool = [
        label for name in splits for label in read_labels(bench.data[name], None, corpus.encoding)
    ]
    links = Normalizer(built, device=bench.device).link(label.mention for label in pool)
    orders = {
        "At random": random.Random(42).sample(pool, len(pool)),
        "In the queue's order": in_queue_order(pool, links),
    }

    def accuracy(labels: Sequence[Label]) -> str:
        file = write_labels(bench.scratch / "labels.csv", labels)
        model = bench.model("train", file, "--fit-only", "--model", built)
        scores = bench.evaluate(model, bench.data.scored(corpus), *corpus.options)
        return percent(scores["accuracy"])

    sizes = [bench.scaled(size) for size in SIZES]
    rows = [[name, *(accuracy(order[:size]) for size in sizes)] for name, order in orders.items()]
    return {"curve": table(["Labelled mentions", *(f"{size:,}" for size in sizes)], rows)}


def in_queue_order(labels: Sequence[Label], links: Sequence[Link]) -> list[Label]:
    """The first mention of each text, by the weight that the review queue gives the text.

    Texts that the queue does not list follow, the commonest first.
    """
    by_text, weights = defaultdict[str, list[Label]](list), defaultdict[str, int](int)
    for label, link in zip(labels, links, strict=True):
        text = label.mention.text.casefold()
        by_text[text].append(label)
        weights[text] += queue_weight(link)
    ordered = sorted(by_text, key=lambda text: (-weights[text], -len(by_text[text])))
    return [by_text[text][0] for text in ordered]
