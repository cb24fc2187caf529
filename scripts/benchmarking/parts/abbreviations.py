"""How well context tells the senses of ambiguous abbreviations apart, on CASI."""

from collections.abc import Sequence
from pathlib import Path

from benchmarking import substitution
from benchmarking.bench import Bench, write_texts
from benchmarking.data import CASI, OPEN_CLINICAL
from benchmarking.internals import Label, read_concepts, read_labels
from benchmarking.tables import Tables, percent_of, table
from mcn_uima import Normalizer


def measure(bench: Bench) -> Tables:
    folder, notes = bench.data[CASI], list(bench.data.notes().values())
    if bench.data.dev:
        in_casi = {name for sense in read_concepts(folder / "senses.tsv") for name in sense.names}
        concepts = read_concepts(bench.data[OPEN_CLINICAL])
        folder, notes, scored_notes = bench.scratch, notes[::2], notes[1::2]
        substitution.write_set(folder, concepts, in_casi, notes, scored_notes)
    texts = write_texts(bench.fresh("notes"), {str(n): note for n, note in enumerate(notes)})
    built = bench.built(folder / "senses.tsv")
    adapted = bench.model("adapt", texts, "--model", built)
    fitted = bench.model("train", folder / "three-each.pubtator", "--fit-only", "--model", built)

    [gold] = folder.glob("test.pubtator*")
    labels = read_labels(gold)[:: max(round(1 / bench.scale), 1)]
    rows = [
        ["`build`, with `--no-context`", *_scores(bench, labels, built, context=False)],
        ["`build`", *_scores(bench, labels, built)],
        ["... then `adapt`", *_scores(bench, labels, adapted)],
        ["... or `train --fit-only`, with three labels a sense", *_scores(bench, labels, fitted)],
    ]
    return {
        "abbreviations": table(["Model", "Best guess right", "Decided", "Right, of those"], rows)
    }


def _scores(bench: Bench, labels: Sequence[Label], model: Path, context: bool = True) -> list[str]:
    normalizer = Normalizer(model, device=bench.device, context=context)
    links = normalizer.link(label.mention for label in labels)
    guesses, decisions = [], []
    for label, link in zip(labels, links, strict=True):
        guesses.append(any(best.concept.id in label.ids for best in link.candidates[:1]))
        if link.concept and not link.tied:
            decisions.append(link.concept.id in label.ids)
    return [
        percent_of(sum(guesses), len(labels)),
        percent_of(len(decisions), len(labels)),
        percent_of(sum(decisions), len(decisions)),
    ]
