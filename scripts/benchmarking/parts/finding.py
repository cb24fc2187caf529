"""Finding and linking mentions in plain text: `annotate --find` against cTAKES and FastHPOCR."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import click

from benchmarking import data
from benchmarking.bench import Bench, write_texts
from benchmarking.data import Corpus
from benchmarking.internals import Label, read_labels, read_output, texts_of
from benchmarking.tables import Tables, percent, table_of_columns
from benchmarking.workloads import Mark, marked_xmi

Marks = Mapping[str, Sequence[tuple[int, int, Sequence[str]]]]
"""The begin, end and ids of the mentions of each document, by its name."""


class TextSet(NamedTuple):
    """Texts in which the gold marks every mention of a vocabulary's concepts."""

    title: str
    labels: list[Label]
    vocabulary: Path
    corpus: Corpus | None = None
    """The corpus that it is a split of, if that has labels to fit on."""


def measure(bench: Bench) -> Tables:
    columns = {
        each.title: {system: score(bench, each, marks) for system, marks in _systems(bench, each)}
        for each in text_sets(bench)
    }
    return {"finding": table_of_columns("P / R / F1", columns)}


def text_sets(bench: Bench) -> Iterator[TextSet]:
    gsc = bench.data[data.GSC_DEV if bench.data.dev else data.GSC_TEST]
    yield TextSet("GSC+", read_labels(gsc), bench.data[data.HPO])
    for corpus in (data.NCBI, data.DISEASES):
        labels = read_labels(bench.data.scored(corpus), corpus.entity_type)
        yield TextSet(corpus.title, labels, bench.data[data.MEDIC], corpus)


def _systems(bench: Bench, text_set: TextSet) -> Iterator[tuple[str, Marks]]:
    """Run each system that suits the set, and yield its title and its mentions."""
    texts = texts_of(text_set.labels)
    folder = write_texts(bench.fresh("notes"), texts)

    def find(model: Path) -> Marks:
        output = bench.fresh(f"{text_set.title}, {model.name}")
        bench.command("annotate", folder, "--find", "-o", output, "--model", model)
        return read_output(output)

    yield "cTAKES", read_output(bench.ctakes(texts, text_set.vocabulary))
    if text_set.vocabulary.match(data.HPO):
        yield "FastHPOCR", bench.fasthpocr(folder).json()
    yield "`annotate --find`", find(bench.built(text_set.vocabulary))
    if text_set.corpus:
        yield "... after `train --fit-only`", find(bench.trained(text_set.corpus, "--fit-only"))


def _gold_marks(labels: Iterable[Label]) -> Marks:
    marks = defaultdict(list)
    for label in labels:
        begin, end = label.mention.begin, label.mention.end
        if begin is not None and end is not None:
            marks[label.document_name].append(Mark(begin, end, label.ids))
    return marks


def outermost(marks: Sequence[Mark]) -> list[Mark]:
    """Of the marks that have a concept, those that lie within no longer one."""

    def is_within(inner: Mark, outer: Mark) -> bool:
        is_shorter = inner.end - inner.begin < outer.end - outer.begin
        return is_shorter and outer.begin <= inner.begin and inner.end <= outer.end

    linked = [mark for mark in marks if mark.ids]
    return [mark for mark in linked if not any(is_within(mark, other) for other in linked)]


def score(bench: Bench, text_set: TextSet, marks: Marks) -> str:
    """Precision, recall and F1 of a system's outermost mentions, against the gold's."""

    def written(name: str, marks: Marks) -> Path:
        (folder := bench.fresh(name)).mkdir()
        for document, text in texts_of(text_set.labels).items():
            xmi = marked_xmi(text, outermost([Mark(*each) for each in marks.get(document, ())]))
            (folder / f"{document}.xmi").write_bytes(xmi)
        return folder

    gold, system = written("gold", _gold_marks(text_set.labels)), written("system", marks)
    options = ("--gold", gold, "--model", bench.built(text_set.vocabulary), "--json")
    result = bench.command("compare", system, system, *options).json()["gold"]
    if result["not_scored"] or result["unmatched_gold_documents"]:
        raise click.ClickException(f"{text_set.title}: not every document was scored.")
    scores = result["all_spans"]["after"]
    return " / ".join(percent(scores[name]) for name in ("precision", "recall", "f1"))
