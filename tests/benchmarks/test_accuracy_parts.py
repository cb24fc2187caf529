"""The parts that measure accuracy, on invented data."""

import gzip
import re
from dataclasses import replace

import pytest
import torch
from benchmark_tools import quick_bench
from benchmarking import data
from benchmarking.internals import Label
from benchmarking.parts import curve, layers
from benchmarking.parts import encoder as second_encoder
from benchmarking.parts.accuracy import LISTED
from benchmarking.runner import measure
from helpers import CONCEPTS, golds, write

from mcn_uima import Link, Mention

NAMES = {f"D{n}": letter * 3 for n, letter in enumerate("abcdefghijklmnopqrst")}


def invented():
    terms = "id\tname\n" + "".join(f"{id_}\t{name}\n" for id_, name in NAMES.items())
    files = dict.fromkeys([data.MEDIC, *data.ASKAPATIENT.vocabularies], terms)
    files |= dict.fromkeys(data.MESH, gzip.compress(terms.encode()))
    for n, split in enumerate(("train", "dev", "test")):
        rows = f"{n}\t0\t3\tAAA\tDisease\tD0\n{n}\t4\t9\tbbb {n}\tDisease\tD1\n"
        abstract = files[getattr(data.NCBI, split)] = f"{n}|t|AAA bbb {n}\n{rows}"
        files[getattr(data.DISEASES, split)] = abstract + rows.replace("Disease", "Chemical")
        table = "".join(f"{id_}\t{name}\t{name} {n}\n" for id_, name in NAMES.items())
        files[getattr(data.ASKAPATIENT, split)] = table
    for path, word, cui in ((data.MEDMENTIONS_DEV, "dev", 2), (data.MEDMENTIONS_TEST, "new", 3)):
        rows = f"1\t0\t3\tAAA\tT047\tC0000001\n1\t4\t7\t{word}\tT047\tC000000{cui}\n"
        files[path] = gzip.compress(f"1|t|AAA {word}\n{rows}".encode())
    return files


@pytest.fixture(scope="module")
def bench(encoder, tmp_path_factory):
    write(folder := tmp_path_factory.mktemp("data"), invented())
    return quick_bench(folder, folder / "work", encoder, scale=0.01)


@pytest.mark.parametrize(
    ("part", "table", "row"),
    [
        ("accuracy", "steps", r"\| Nearest name \| "),
        ("encoder", "encoder", r"\| NCBI Disease \| 0 \| [12] \| [12] \|"),
        ("curve", "curve", r"\| In the queue's order( \| [\d.]+){3} \|"),
        ("large", "large", r"\| CUI-less share \| 0.0 \| 0.0 \| 50.0 \|"),
        ("training", "forgetting", r"\| SapBERT's objective, nearest name( \| [\d.-]+){4} \|"),
        ("ncbi", "ncbi-test", r"\| Strict accuracy, seen concepts \| \d"),
        ("layers", "layers", ".*".join(rf"\| {title} \|" for title in layers.LAYERS.values())),
    ],
    ids=lambda value: value[:10],
)
def test_a_part_makes_its_tables(bench, monkeypatch, part, table, row):
    monkeypatch.setattr(second_encoder, "SECOND_ENCODER", bench.encoder)
    tables = measure(bench, part)
    assert re.search(row, tables[table], re.DOTALL), tables


def test_dev_runs_need_no_test_set(encoder, tmp_path):
    tests = {corpus.test for corpus in data.CORPORA}
    write(tmp_path, {path: text for path, text in invented().items() if path not in tests})
    assert measure(quick_bench(tmp_path, tmp_path / "work", encoder, dev=True, scale=0), "curve")


def test_withheld_concepts_make_their_share_of_the_mentions_cuiless(bench):
    start = next(layers.train_layer(bench, layers.model_of_some_concepts(bench), "trained", 1e-4))
    assert start.scores["cuiless"]["mentions"] == 6


def test_the_queue_has_each_text_once_and_the_most_weighted_mentions_first():
    sure, tied = Link(concept=CONCEPTS[0], similarity=1, probability=1), (CONCEPTS[1],)
    links = {"sure": sure, "none": replace(sure, concept=None), "tie": replace(sure, tied=tied)}
    texts = ["sure"] * 9 + ["none"] * 3 + ["tie"]
    labels = [Label(Mention(text), ("D0",)) for text in texts]
    ordered = curve.in_queue_order(labels, [links[text] for text in texts])
    assert [label.mention.text for label in ordered] == ["tie", "none", "sure"]


def test_a_name_is_turned_round_once_and_only_at_a_whole_word_or_a_prefix():
    names = ["Left upper lobe", "Cleft lip", "Hypokalemia", "Pain without fever"]
    expected = ["right upper lobe", "cleft lip", "hyperkalemia", "pain with fever"]
    assert list(map(LISTED.turned_round, names)) == expected


def test_cosines_are_of_the_gold_concept_and_the_ten_best_others():
    scores = torch.arange(12.0).repeat(2, 1)
    assert layers.mean_cosines(scores, golds(("a", 11), ("b", None))) == [11, 5.5, 11]


def test_a_softmax_with_a_threshold_learns_nothing_from_cuiless_mentions():
    layer = layers.SoftmaxWithThreshold(torch.eye(3))
    assert layer.loss(torch.eye(3), torch.tensor([3, 3, 3])) == 0
    assert layer.loss(torch.eye(3), torch.tensor([0, 3, 3])) > 0
