"""Fitting the finder's span score, on documents in which every mention is labelled."""

import logging
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from mcn_uima.corpora.labelled import Gold
from mcn_uima.finding.finder import Finding, MentionFinder
from mcn_uima.finding.span_score import START
from mcn_uima.linking.decision import decide
from mcn_uima.linking.features import Features
from mcn_uima.linking.linker import Linker
from mcn_uima.linking.query import distinct_queries
from mcn_uima.text import Span
from mcn_uima.text.windows import Passages
from mcn_uima.training.likelihood import Choices, likeliest
from mcn_uima.uima.mention_types import CANDIDATES

log = logging.getLogger(__name__)

_FEWEST_LABELS = 3
"""The fewest labels in a document. A row of a table, with one in its context, shows no others."""
_MOST_CHARACTERS = 300_000
_STIFFNESS = dict.fromkeys(START, 3.0)

Labels = Mapping[Span, set[str]]
"""The ids of the right concepts, at each labelled span of a text."""


class _SpanExample(NamedTuple):
    """A span's features, and whether it is a labelled mention with the right concept."""

    features: Features
    is_right: bool


def fit_span_score(linker: Linker, dev: Sequence[Gold]) -> dict[str, float]:
    """The span score's weights after these mentions, which the model must not hold as labels."""
    finder, old = MentionFinder(linker.model), linker.manifest.span_weights
    documents = _documents(linker, dev)
    read = [(labels, _findings_in(text, finder, linker)) for text, labels in documents]
    # Labels of disorders say nothing against a drug.
    classes = {f.mention.mention_class for labels, fs in read for f in fs if _is_right(f, labels)}
    read = [(labels, [f for f in fs if f.mention.mention_class in classes]) for labels, fs in read]
    chosen = [each.span in labels for labels, fs in read for each in finder.choose(fs)]
    if not chosen:
        return old
    if sum(chosen) < len(chosen) / 2:
        log.info("Dev leaves most mentions unlabelled, so the span score of --find is not fitted.")
        return old
    examples = [example for labels, findings in read for example in _examples_of(findings, labels)]
    return _fitted_weights(examples, finder.weights)


def _findings_in(text: str, finder: MentionFinder, linker: Linker) -> list[Finding]:
    attempts = finder.attempts(text, Passages())
    rankings = linker.rank(distinct_queries(each.query for each in attempts), CANDIDATES)
    links = {query: decide(linker.model, query, rankings[query], CANDIDATES) for query in rankings}
    return finder.findings(attempts, links, rankings)


def _examples_of(findings: Sequence[Finding], labels: Labels) -> Iterator[_SpanExample]:
    """An example for each finding, except the pieces of a right one, which lose to it anyway."""
    right = {each.span for each in findings if _is_right(each, labels)}
    for each in findings:
        begin, end = each.span
        if each.span in right or not any(b <= begin and end <= e for b, e in right):
            yield _SpanExample(each.features, each.span in right)


def _fitted_weights(
    examples: Sequence[_SpanExample], start: Mapping[str, float]
) -> dict[str, float]:
    """Fit a softmax over two answers: the span stays, or it goes, which has no features."""
    features = np.zeros((2 * len(examples), len(START)))
    features[::2] = [[each.features.get(name, 0) for name in START] for each in examples]
    is_right = np.array([(each.is_right, not each.is_right) for each in examples]).ravel()
    starts, counts = np.arange(0, len(features), 2), np.ones(len(examples))
    choices = Choices(features, np.zeros(len(features)), is_right, starts, counts)
    weights = likeliest(choices, {name: start[name] for name in START}, _STIFFNESS, START)
    return {name: round(weight, 3) for name, weight in weights.items()}


def _documents(linker: Linker, golds: Sequence[Gold]) -> Iterator[tuple[str, Labels]]:
    """Each text that has several labels, with those, for as long as the fit stays quick."""
    documents: dict[str, dict[Span, set[str]]] = defaultdict(lambda: defaultdict(set))
    for gold in golds:
        mention, concepts = gold.labelled.mention, linker.model.concepts
        if mention.document and mention.begin is not None and mention.end is not None:
            ids = (concepts.at(index).id for index in gold.concept_indices)
            documents[mention.document][mention.begin, mention.end].update(ids)
    room = _MOST_CHARACTERS
    for text, labels in documents.items():
        if len(labels) >= _FEWEST_LABELS and len(text) <= room:
            room -= len(text)
            yield text, dict(labels)


def _is_right(finding: Finding, labels: Labels) -> bool:
    winners = (finding.link.concept, *finding.link.tied)
    return any(each and each.id in labels.get(finding.span, ()) for each in winners)
