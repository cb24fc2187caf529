"""The scoring of mentions that were found in plain text."""

import pytest
from benchmark_tools import quick_bench
from benchmarking.internals import read_labels, read_output
from benchmarking.parts.finding import TextSet, outermost, score
from benchmarking.workloads import Mark, marked_xmi
from helpers import write

TEXT = "Basal cell\ncarcinoma & tags"
CARCINOMA, TUMOUR, TAGS = Mark(0, 20, ("HP:1",)), Mark(11, 20, ("HP:2",)), Mark(23, 27, ("HP:3",))
FILES = {
    "terms.tsv": "id\tname\talt_ids\nHP:1\tBCC\t\nHP:2\tTumour\t\nHP:3\tTag\tHP:9\n",
    "gold.pubtator": (
        "1|t|Basal cell carcinoma & tags\n"
        "1\t0\t20\tBasal cell carcinoma\tPhenotype\tHP:1\n"
        "1\t11\t20\tcarcinoma\tPhenotype\tHP:2\n"
        "1\t23\t27\ttags\tPhenotype\tHP:9\n\n"
        "2|t|Tags\n"
        "2\t0\t4\tTags\tPhenotype\tHP:3\n"
    ),
}


@pytest.fixture(scope="module")
def scored(encoder, tmp_path_factory):
    write(folder := tmp_path_factory.mktemp("data"), FILES)
    text_set = TextSet("Set", read_labels(folder / "gold.pubtator"), folder / "terms.tsv")
    bench = quick_bench(folder, folder / "work", encoder)
    return lambda marks: score(bench, text_set, marks)


def test_nested_spans_count_on_neither_side_and_alternate_ids_match(scored):
    marks = {"1": [CARCINOMA, Mark(0, 5, ("HP:2",)), TAGS], "2": [Mark(0, 4, ("HP:3",))]}
    assert scored(marks) == "100.0 / 100.0 / 100.0"


def test_a_piece_a_tie_and_a_document_without_mentions_all_cost(scored):
    assert scored({"1": [TUMOUR, TAGS._replace(ids=("HP:3", "HP:2"))]}) == "33.3 / 33.3 / 33.3"


def test_marks_that_cross_or_share_a_span_are_all_outermost():
    marks = [CARCINOMA, CARCINOMA._replace(ids=("HP:2",)), Mark(11, 27, ("HP:3",))]
    assert outermost([*marks, TUMOUR, TAGS]) == marks


def test_a_mention_without_a_concept_hides_none(scored, tmp_path):
    write(tmp_path, {"1.txt.xmi": marked_xmi(TEXT, [Mark(0, 27), CARCINOMA, TAGS])})
    assert scored(read_output(tmp_path)) == "100.0 / 66.7 / 80.0"
