"""Measures how well a model tells the senses of ambiguous abbreviations apart."""

import gzip
import json
from collections.abc import Iterator, Sequence
from pathlib import Path

from context_benchmark.commands import make_model, percent
from context_benchmark.substitution import write_set
from mcn_uima import Normalizer
from mcn_uima.corpora import read_mentions
from mcn_uima.corpora.reading import CorpusConfig
from mcn_uima.vocabulary import read_vocabulary

HEADER = ["Model", "Accuracy at threshold 0", "Decided at defaults", "Right, of those"]


def abbreviation_rows(data: Path, work: Path, encoder: str, dev: bool) -> Iterator[list[str]]:
    with gzip.open(data / "corpora/mtsamples/notes.jsonl.gz") as lines:
        notes = [json.loads(line)["text"] for line in lines]
    folder = data / "corpora/casi"
    if dev:
        excluded = {n for c in read_vocabulary([folder / "senses.tsv"]).concepts for n in c.names}
        concepts = read_vocabulary([data / "vocabularies/open-clinical.tsv.gz"]).concepts
        folder, notes, test_notes = work, notes[::2], notes[1::2]
        write_set(folder, concepts, excluded, notes, test_notes)
    _write_notes(notes, work / "notes")
    built = make_model(work / "built", "build", folder / "senses.tsv", "--encoder", encoder)
    adapted = make_model(work / "adapted", "adapt", work / "notes", "--model", built)
    labels = folder / "three-each.pubtator"
    fitted = make_model(work / "fitted", "train", labels, "--fit-only", "--model", built)
    [test] = folder.glob("test.pubtator*")
    yield ["`build`, with `--no-context`", *_scores(test, built, context=False)]
    yield ["`build`", *_scores(test, built)]
    yield ["... then `adapt`", *_scores(test, adapted)]
    yield ["... or `train --fit-only`, with three labels a sense", *_scores(test, fitted)]


def _write_notes(notes: Sequence[str], folder: Path) -> None:
    folder.mkdir(exist_ok=True)
    for number, note in enumerate(notes):
        (folder / f"{number}.txt").write_text(note, encoding="utf-8")


def _scores(test: Path, model: Path, *, context: bool = True) -> list[str]:
    golds = read_mentions([test], CorpusConfig())

    def answers(threshold: float | None) -> list[tuple[bool, bool]]:
        """For each mention: whether it is right, and whether it is linked without a tie."""
        normalizer = Normalizer(model, threshold=threshold, context=context)
        links = normalizer.link(gold.mention for gold in golds)
        return [
            (link.concept.id in gold.ids, not link.tied) if link.concept else (False, False)
            for gold, link in zip(golds, links, strict=True)
        ]

    decided = [is_right for is_right, is_decided in answers(None) if is_decided]
    return [
        percent(sum(is_right for is_right, _ in answers(0)), len(golds)),
        percent(len(decided), len(golds)),
        percent(sum(decided), len(decided)),
    ]
