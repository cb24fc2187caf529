"""The scoreboard's sets, and a run of it with the real cTAKES."""

import csv
import gzip
import json
import shutil

from benchmark_tools import quick_bench
from benchmarking.internals import read_labels
from benchmarking.parts import scoreboard
from benchmarking.runner import measure
from helpers import COUGH, FEVER, INFARCT, write


def abstract(pubmed_id, text, *labels):
    spans = ((text.index(words), words, cui) for words, cui in labels)
    rows = (f"{pubmed_id}\t{at}\t{at + len(w)}\t{w}\tT184\t{cui}\n" for at, w, cui in spans)
    return f"{pubmed_id}|t|{text}\n{pubmed_id}|a|None.\n{''.join(rows)}\n"


def medmentions(**parts):
    return {
        f"corpora/medmentions/{part}.pubtator.gz": gzip.compress("".join(abstracts).encode())
        for part, abstracts in parts.items()
    }


def test_the_dev_split_keeps_scored_strings_out_of_the_dictionary(tmp_path):
    dev = [abstract(n, f"A sign{n} is seen.", (f"sign{n}", f"C{n:07}")) for n in range(40)]
    write(tmp_path, medmentions(dev=dev))
    gold_set = scoreboard.medmentions(quick_bench(tmp_path, tmp_path / "work", dev=True), one_in=1)
    scored = {label.mention.text for label in gold_set.labels()}
    known = {row["name"] for row in csv.DictReader(gold_set.vocabulary.read_text().splitlines())}
    assert {label.mention.text for label in read_labels(gold_set.training)} == known
    assert 0 < len(scored) < len(known)
    assert sorted([*scored, *known]) == sorted(f"sign{n}" for n in range(40))


def test_no_case_report_is_in_both_e3c_sets(shared, tmp_path):
    benches = (quick_bench(shared, tmp_path, dev=dev) for dev in (False, True))
    test, dev = (
        {" ".join(text.split()) for text in next(scoreboard.gold_sets(bench)).texts().values()}
        for bench in benches
    )
    assert (len(test), len(dev), len(test | dev)) == (28, 19, 47)


def test_the_scoreboard_runs_ctakes_once_and_scores_both_systems(
    missing, encoder, tmp_path, monkeypatch
):
    if not (shutil.which("mvn") and shutil.which("javac")):
        missing("needs Maven and a JDK, to run cTAKES")
    dev = abstract(1, "A fever and a cough.", ("fever", FEVER), ("cough", COUGH))
    labels = [("fever", FEVER), ("infarct", INFARCT)]
    test = abstract(2, "The patient has a fever, a cough and an infarct.", *labels)
    write(tmp_path, medmentions(dev=[dev], test=[test]))
    monkeypatch.setattr(scoreboard, "gold_sets", lambda bench: [scoreboard.medmentions(bench, 1)])
    bench = quick_bench(tmp_path, tmp_path / "work", encoder)

    def run():
        tables = measure(bench, "scoreboard")
        [output] = bench.work.glob("ctakes/*/2.txt.xmi")
        return tables, output.stat().st_mtime_ns

    first = run()
    shutil.rmtree(bench.cache)  # as after a change to the product
    assert run() == first
    scores, gold_spans = first[0].values()
    assert [row.split(" | ")[1:3] for row in scores.splitlines()[2:]] == [
        ["2 gold", "100.0 / 50.0 / 66.7"],
        ["3 all", "50.0 / 50.0 / 50.0"],
    ] * 2
    assert scores.count("| MedMentions, fitted |") == 2
    assert gold_spans.endswith("| MedMentions | 2 | 0 | 1 | 100.0 | 50.0 |")
    assert json.loads((bench.work / "scratch/scoreboard/MedMentions.json").read_text())["gold"]
