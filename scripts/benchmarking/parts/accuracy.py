"""Accuracy on three public corpora: without labels, with labels, and what each step adds."""

import csv
import random
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from benchmarking.bench import Bench
from benchmarking.data import CORPORA, Corpus
from benchmarking.internals import Label, read_concepts, read_labels, spelt_out, without_ranker
from benchmarking.tables import Tables, percent, table_of_columns, with_interval
from mcn_uima import Normalizer

Cells = dict[str, str]
"""A table's column, by the labels of its rows."""

_MOST_OPPOSITES = 1_000


def measure(bench: Bench) -> Tables:
    defaults, fitted, steps = dict[str, Cells](), dict[str, Cells](), dict[str, Cells]()
    for corpus in CORPORA:
        gold, title = bench.data.scored(corpus), corpus.title
        built, labelled = bench.built(*corpus.vocabularies), bench.trained(corpus, "--fit-only")
        scores = bench.evaluate(built, gold, *corpus.options)
        defaults[title] = summary(scores) | opposites(bench, corpus, built)
        scores = bench.evaluate(labelled, gold, *corpus.options)
        fitted[title] = summary(scores) | by_seen(scores) | opposites(bench, corpus, labelled)
        steps[title] = _steps(bench, corpus, built, labelled)
    return {
        "defaults": table_of_columns("No labels", defaults),
        "fitted": table_of_columns("After `train --fit-only`", fitted),
        "steps": table_of_columns("Strict (lenient), at threshold 0", steps),
    }


def summary(scores: dict[str, Any]) -> Cells:
    return {
        "Strict accuracy (95% interval)": with_interval(scores["accuracy"], scores["interval"]),
        "Share of links that are right": percent(scores["links"]["accuracy"]),
        "Expected calibration error": f"{scores['calibration_error']:.3f}",
        "Threshold": f"{scores['threshold']:.2f}",
    }


def by_seen(scores: dict[str, Any]) -> Cells:
    return {
        f"Strict accuracy, {subset} concepts": percent(scores[subset]["accuracy"])
        for subset in ("seen", "unseen")
    }


def _steps(bench: Bench, corpus: Corpus, built: Path, fitted: Path) -> Cells:
    def accuracy(model: Path, gold: Path, *options: str) -> str:
        scores = bench.evaluate(model, gold, "--threshold", 0, *options)
        return f"{percent(scores['accuracy'])} ({percent(scores['lenient']['accuracy'])})"

    gold, plain = bench.data.scored(corpus), without_ranker(built, bench.fresh("plain"))
    return {
        "Nearest name": accuracy(plain, gold, *corpus.options),
        "+ abbreviations": accuracy(plain, write_spelt_out(bench, corpus, built)),
        "+ the ranker and the vetoes": accuracy(built, gold, *corpus.options),
        "+ labelled mentions": accuracy(fitted, gold, *corpus.options),
    }


def write_spelt_out(bench: Bench, corpus: Corpus, model: Path) -> Path:
    """The scored split with its abbreviations expanded, as a model without a ranker does not."""
    labels = read_labels(bench.data.scored(corpus), corpus.entity_type, corpus.encoding)
    return write_labels(bench.scratch / "spelt-out.csv", spelt_out(labels, model))


def write_labels(path: Path, labels: Sequence[Label]) -> Path:
    """Write mentions as a table that `train` and `evaluate` read, without their contexts."""
    with path.open("w", encoding="utf-8", newline="") as file:
        rows = ([label.mention.text, "|".join(label.ids)] for label in labels)
        csv.writer(file).writerows([["mention", "id"], *rows])
    return path


class Opposites:
    """Pairs of words, and of prefixes, that exclude each other."""

    def __init__(self, words: str, prefixes: str) -> None:
        by_word, by_prefix = _both_ways(words), _both_ways(prefixes)
        self._opposite = by_word | by_prefix
        self._pattern = re.compile(
            rf"\b(?:(?:{'|'.join(by_word)})\b|(?:{'|'.join(by_prefix)})(?=\w{{4}}))"
        )

    def turned_round(self, name: str) -> str:
        """The name in lower case, with the opposite of its first word that has one."""
        return self._pattern.sub(lambda match: self._opposite[match[0]], name.lower(), count=1)


def _both_ways(pairs: str) -> dict[str, str]:
    forward = dict(pair.split() for pair in pairs.split(","))
    return forward | {second: first for first, second in forward.items()}


LISTED = Opposites(
    "left right, upper lower, anterior posterior, proximal distal, acute chronic, mild severe, "
    "benign malignant, primary secondary, dominant recessive, increased decreased, high low, "
    "with without, stable unstable, early late, large small, long short, hot cold, fast slow, "
    "central peripheral, juvenile adult, focal diffuse, superficial deep, heavy light, thick thin, "
    "wide narrow, hard soft, weak strong, tight loose, dark pale, full empty, day night, good bad",
    "hyper hypo, micro macro, tachy brady, intra extra, endo exo",
)
UNLISTED = Opposites(
    "familial sporadic, simple complex, red white, smooth rough, tall tiny, hand foot, arm leg, "
    "frontal occipital, cervical lumbar, mitral aortic, viral bacterial, atrial ventricular",
    "leuko erythro, osteo chondro",
)
"""The product's tables have none of these, so only the ranker can keep them apart."""


def opposites(bench: Bench, corpus: Corpus, model: Path) -> Cells:
    """How many preferred names, once turned round, link back to the concept they contradict."""
    normalizer = Normalizer(model, device=bench.device)
    concepts = read_concepts(*(bench.data[name] for name in corpus.vocabularies))

    def linked_back(pairs: Opposites) -> str:
        cases = [
            (text, concept.id)
            for concept in concepts
            if "with or without" not in concept.name.lower()
            and (text := pairs.turned_round(concept.name)) not in map(str.lower, concept.names)
        ]
        cases = random.Random(0).sample(cases, min(len(cases), _MOST_OPPOSITES))
        links = normalizer.link([text for text, _ in cases], top_k=1)
        count = sum(
            id_ in (concept.id for concept in (link.concept, *link.tied) if concept)
            for (_, id_), link in zip(cases, links, strict=True)
        )
        return f"{count:,} of {len(cases):,}"

    return {
        "Opposites that link back": linked_back(LISTED),
        "... of pairs that no veto lists": linked_back(UNLISTED),
    }
