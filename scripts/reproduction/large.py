"""Two larger tasks: BC5CDR's chemicals against all of MeSH, and MedMentions with CUI-less ones."""

from functools import partial
from pathlib import Path

from scoring.sets import prepare_set
from scoring.systems import Systems

from mcn_uima.corpora import read_corpus
from mcn_uima.corpora.reading import CorpusConfig
from mcn_uima.linking.model import Model
from reproduction.bench import Bench, Result, percent, table
from reproduction.corpora import CHEMICALS, label_rows, scored, summary_rows


def report(bench: Bench, out: Path) -> dict[str, str]:
    results = {
        name: bench.result(f"large-{name}", partial(measure, bench))
        for name, measure in {CHEMICALS.name: _chemicals, "MedMentions": _medmentions}.items()
    }
    names = [f"{name}, {way}" for name, ways in results.items() for way in ways]
    columns = [scores for ways in results.values() for scores in ways.values()]
    cuiless = [
        ["CUI-less share", *(percent(s["cuiless"]["mentions"] / s["mentions"]) for s in columns)],
        ["CUI-less recall", *(percent(s["cuiless_recall"]) for s in columns)],
        ["CUI-less precision", *(percent(s["cuiless_precision"]) for s in columns)],
    ]
    return {"large": table(["", *names], [*summary_rows(columns), *label_rows(columns), *cuiless])}


def _chemicals(bench: Bench) -> Result:
    *_, test = CHEMICALS.parts(bench)
    models = {"no labels": bench.model(CHEMICALS.vocabulary), "fitted": CHEMICALS.model(bench)}
    return {way: scored(bench, Model(model), test) for way, model in models.items()}


def _medmentions(bench: Bench) -> Result:
    """With the scoreboard's fitted model. A test mention whose concept dev lacks is CUI-less."""
    gold_set = prepare_set("medmentions", bench.data, bench.work)
    assert gold_set.training
    systems = Systems(bench.work, bench.encoder)
    fitted = systems.fitted_model(gold_set, gold_set.training)
    test = read_corpus([gold_set.gold], fitted, CorpusConfig(unknown_is_cuiless=True)).golds
    return {"fitted": scored(bench, Model(fitted), test)}
