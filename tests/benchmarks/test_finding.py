"""The parts that start from plain text, and their scoring. cTAKES itself does not run."""

import gzip
import json
from dataclasses import replace

import pytest
from benchmark_tools import QuickBench, quick_bench
from benchmarking import data
from benchmarking.bench import Run
from benchmarking.internals import read_labels, read_output
from benchmarking.parts import finding, text
from benchmarking.parts.finding import TextSet, outermost, score
from benchmarking.runner import measure
from benchmarking.workloads import Mark, marked_xmi
from helpers import write

TEXT = "Basal cell\ncarcinoma & nevi"
CARCINOMA, TUMOUR, NEVI = Mark(0, 20, ("HP:1",)), Mark(11, 20, ("HP:2",)), Mark(23, 27, ("HP:3",))
FILES = {
    "terms.tsv": (
        "id\tname\talt_ids\nHP:1\tBasal cell carcinoma\t\nHP:2\tTumour\t\nHP:3\tNevi\tHP:9\n"
    ),
    "gold.pubtator": (
        "1|t|Basal cell carcinoma & nevi\n"
        "1\t0\t20\tBasal cell carcinoma\tPhenotype\tHP:1\n"
        "1\t11\t20\tcarcinoma\tPhenotype\tHP:2\n"
        "1\t23\t27\tnevi\tPhenotype\tHP:9\n\n"
        "2|t|Nevi\n"
        "2\t0\t4\tNevi\tPhenotype\tHP:3\n"
    ),
}


@pytest.fixture(scope="module")
def bench(encoder, tmp_path_factory):
    write(folder := tmp_path_factory.mktemp("data"), FILES)
    return quick_bench(folder, folder / "work", encoder)


@pytest.fixture(scope="module")
def text_set(bench):
    return TextSet("Set", read_labels(bench.data["gold.pubtator"]), bench.data["terms.tsv"])


@pytest.fixture
def scored(bench, text_set):
    return lambda marks: score(bench, text_set, marks)


def test_nested_spans_count_on_neither_side_and_alternate_ids_match(scored):
    marks = {"1": [CARCINOMA, Mark(0, 5, ("HP:2",)), NEVI], "2": [Mark(0, 4, ("HP:3",))]}
    assert scored(marks) == "100.0 / 100.0 / 100.0"


def test_a_piece_a_tie_and_a_document_without_mentions_all_cost(scored):
    assert scored({"1": [TUMOUR, NEVI._replace(ids=("HP:3", "HP:2"))]}) == "33.3 / 33.3 / 33.3"


def test_marks_that_cross_or_share_a_span_are_all_outermost():
    marks = [CARCINOMA, CARCINOMA._replace(ids=("HP:2",)), Mark(11, 27, ("HP:3",))]
    assert outermost([*marks, TUMOUR, NEVI]) == marks


def test_a_mention_without_a_concept_hides_none(scored, tmp_path):
    write(tmp_path, {"1.txt.xmi": marked_xmi(TEXT, [Mark(0, 27), CARCINOMA, NEVI])})
    assert scored(read_output(tmp_path)) == "100.0 / 66.7 / 80.0"


def test_each_system_gets_a_row(bench, text_set, monkeypatch, tmp_path):
    write(tmp_path, {"1.txt.xmi": marked_xmi(TEXT, [CARCINOMA, TUMOUR])})
    monkeypatch.setattr(QuickBench, "ctakes", lambda *_: tmp_path)
    monkeypatch.setattr(finding, "text_sets", lambda _: [text_set])
    ctakes, ours = measure(bench, "finding")["finding"].splitlines()[2:]
    assert ctakes == "| cTAKES | 100.0 / 33.3 / 50.0 |"
    assert ours.startswith("| `annotate --find` | 100.0 / ")


def test_the_long_notes_have_their_scaled_lengths(bench, monkeypatch):
    notes = "".join(json.dumps({"id": n, "text": TEXT * 20}) + "\n" for n in range(4))
    files = {data.MTSAMPLES: notes, data.OPEN_CLINICAL: FILES["terms.tsv"]}
    write(bench.data.folder, {name: gzip.compress(files[name].encode()) for name in files})
    monkeypatch.setattr(text, "run", lambda *_: Run(0, 0, ""))
    rows = measure(replace(bench, scale=0.001), "text")["text"].splitlines()[2:]
    sizes = [["2", "1,080"], ["2", "1,080"], ["1", "50"], ["1", "200"], ["1", "800"]]
    assert [row.split(" | ")[1:3] for row in rows] == sizes
