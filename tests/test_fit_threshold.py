"""A fit whose labels have no CUI-less mention must not make a model that links anything."""

import numpy as np
import pytest
from helpers import build, golds, random_concepts, words, write

from mcn_uima import Concept, Mention, Normalizer
from mcn_uima.compute.device import choose_device
from mcn_uima.evaluation.answers import Answer
from mcn_uima.linking.linker import Linker
from mcn_uima.linking.mention_features import Query
from mcn_uima.linking.model import Model
from mcn_uima.linking.reranker import LinearReranker
from mcn_uima.model.manifest import Manifest
from mcn_uima.training import train
from mcn_uima.training.absent import absent_names, best_scores, without_concepts
from mcn_uima.training.fit import starting_weights
from mcn_uima.training.threshold import fit_threshold, threshold_without_dev

CONCEPTS = [
    *random_concepts(60),
    Concept(id="M1", name="hypomagnesemia"),
    Concept(id="M2", name="heart murmur", synonyms=("m",)),
    Concept(id="M3", name="large breast"),
]


def linker_of(folder):
    return Linker(Model(folder), choose_device("cpu"))


@pytest.fixture(scope="module")
def built(encoder, tmp_path_factory):
    return build(CONCEPTS, tmp_path_factory.mktemp("threshold") / "m", encoder)


@pytest.fixture
def fit(cli, built, tmp_path):
    """Dev's texts are like no name, so only a very low threshold gets any of them right."""

    def run(*options, output="fit"):
        labels = [*((c.name, c.id) for c in CONCEPTS[::2]), ("low magnesium", "M1"), ("m", "M2")]
        dev = [(f"{c.name[:5]} {words(1, n)[0]}", c.id) for n, c in enumerate(CONCEPTS[:12])]
        tables = {"train.csv": labels, "dev.csv": dev}
        for name, rows in tables.items():
            write(tmp_path, {name: "mention,id\n" + "".join(f"{t},{i}\n" for t, i in rows)})
        options = ["--model", built, "-o", tmp_path / output, "--fit-only", *options]
        cli("train", tmp_path / "train.csv", "--dev", tmp_path / "dev.csv", *options)
        return tmp_path / output

    return run


@pytest.mark.parametrize("options", [[], ["--precision", 0.01]])
def test_a_fit_without_cuiless_labels_leaves_other_texts_cuiless(fit, options):
    folder = fit(*options)
    manifest, normalizer = Manifest.read(folder), Normalizer(folder)
    assert manifest.dev.cuiless == 0 < manifest.held_out
    unknown = [word for word in words(100, seed=1_000) if len(word) > 5]
    assert sum(bool(link.concept) for link in normalizer.link(unknown)) <= 0.1 * len(unknown)
    fragment = Mention("m", None, "Seen at 2:30 p.m. today.", 15, 16)
    links = normalizer.link(["hypermagnesemia", "high magnesium", "small breast", fragment])
    assert [link.concept for link in links] == [None] * 4
    assert all(link.concept for link in normalizer.link([each.name for each in CONCEPTS]))


def test_a_labelled_text_does_not_hide_a_contradiction_with_the_name(cli, encoder, tmp_path):
    concepts = [*CONCEPTS, Concept(id="H", name="hepatitis, chronic viral disease")]
    write(tmp_path, {"labels.csv": "mention,id\nhepatitis,H\n"})
    options = ["--model", build(concepts, tmp_path / "m", encoder), "-o", tmp_path / "fit"]
    cli("train", tmp_path / "labels.csv", "--fit-only", *options)
    links = Normalizer(tmp_path / "fit", threshold=0).link(["old hepatitis", "acute hepatitis"])
    assert [bool(link.concept) and link.concept.id == "H" for link in links] == [True, False]


@pytest.mark.parametrize(
    ("label", "name", "opposite", "is_linked"),
    [
        ("fast heart rate", "tachycardia", "slow heart rate", False),
        ("sleeping too little", "insomnia", "sleeping too much", False),
        ("reduced ejection fraction", "systolic failure", "preserved ejection fraction", False),
        ("RLL pneumonia", "basal pneumonia", "RUL pneumonia", False),
        ("large renal cyst", "renal cyst", "small renal cyst", True),
    ],
)
def test_the_opposite_of_a_labelled_text_links_only_if_it_holds_the_name(
    cli, encoder, tmp_path, label, name, opposite, is_linked
):
    write(tmp_path, {"labels.csv": f"mention,id\n{label},X\n"})
    model = build([*CONCEPTS, Concept(id="X", name=name)], tmp_path / "m", encoder)
    cli("train", tmp_path / "labels.csv", "--fit-only", "--model", model, "-o", tmp_path / "fit")
    [link] = Normalizer(tmp_path / "fit", threshold=0).link([opposite])
    assert (bool(link.concept) and link.concept.id == "X") == is_linked


def test_a_fit_without_dev_lowers_the_threshold_with_the_scores(cli, built, tmp_path):
    write(tmp_path, {"one.csv": f"mention,id\nburning up,{CONCEPTS[0].id}\n"})
    write(tmp_path, {"dev.csv": "mention,id\nlow magnesium,M1\n"})
    command = ["train", tmp_path / "one.csv", "--fit-only", "--model", built, "-o"]
    cli(*command, tmp_path / "fit")
    assert Manifest.read(tmp_path / "fit").threshold < Manifest.read(built).threshold
    cli(*command, tmp_path / "given", "--threshold", 0.9)
    assert Manifest.read(tmp_path / "given").threshold == 0.9
    with_dev = cli(*command, tmp_path / "dev", "--threshold", 0.9, "--dev", tmp_path / "dev.csv")
    assert "--threshold has no effect" in with_dev.stderr


def test_another_known_modifier_rules_out_a_labelled_concept(cli, encoder, tmp_path):
    concepts = [*CONCEPTS, Concept(id="B", name="barking cough"), Concept(id="S", name="silent mi")]
    write(tmp_path, {"labels.csv": "mention,id\ncroupy,B\n"})
    options = ["--model", build(concepts, tmp_path / "m", encoder), "-o", tmp_path / "fit"]
    cli("train", tmp_path / "labels.csv", "--fit-only", *options)
    links = Normalizer(tmp_path / "fit", threshold=0).link(["seal cough", "silent cough"])
    assert [bool(link.concept) and link.concept.id == "B" for link in links] == [True, False]


def test_only_new_wording_in_dev_moves_the_weights(fit, cli, built, tmp_path):
    write(tmp_path, {"names.csv": "mention,id\n" + "".join(f"{c.name},{c.id}\n" for c in CONCEPTS)})
    cli("train", tmp_path / "names.csv", "--model", built, "-o", tmp_path / "m", "--fit-only")
    on_names, on_others = (Manifest.read(folder).weights for folder in (tmp_path / "m", fit()))
    assert on_names == starting_weights("names") != on_others


@pytest.mark.parametrize("index", range(4))
def test_taking_a_concept_out_scores_as_a_model_without_it_does(built, encoder, tmp_path, index):
    others = CONCEPTS[:index] + CONCEPTS[index + 1 :]
    whole, part = linker_of(built), linker_of(build(others, tmp_path / "m", encoder))
    queries = [Query(name) for name in CONCEPTS[index].names]
    reranker = LinearReranker.of(whole.manifest, 0)
    absent = without_concepts(whole.features(queries), [[index]] * len(queries))
    scores, expected = (best_scores(reranker, b)[0] for b in (absent, part.features(queries)))
    assert scores == pytest.approx(expected, abs=1e-4)


def test_a_name_that_another_concept_has_too_is_no_example(encoder, tmp_path):
    concepts = [Concept(id=f"D{n}", name=name) for n, name in enumerate(["cold", "cold", "rash"])]
    assert len(absent_names(linker_of(build(concepts, tmp_path / "m", encoder))).cosines) == 1


def test_only_many_dev_mentions_lower_the_threshold_and_few_raise_it(built):
    reranker = LinearReranker(starting_weights("names"), 0.05, 0.5, len(CONCEPTS))
    absent = absent_names(linker_of(built))
    cautious = threshold_without_dev(reranker, absent)
    [right, cuiless] = golds(("a", 1), ("b", None))

    def threshold(*answers):
        return fit_threshold(reranker, answers, absent)

    low = Answer(right, [1], [cautious - 0.095])
    assert threshold(*[low] * 3) == cautious
    assert threshold(*[low] * 30) == pytest.approx(cautious - 0.1)
    wrong = Answer(right, [2], [cautious - 0.095])
    assert threshold(*[low] * 10) < threshold(*[low] * 10, *[wrong] * 200) == cautious
    assert threshold(Answer(cuiless, [1], [cautious + 0.015])) == pytest.approx(cautious + 0.02)


def test_false_links_outweigh_a_small_gain_on_a_large_dev_set(built):
    reranker = LinearReranker({"spelling": 0.1}, 0.05, 0.5, len(CONCEPTS))
    absent = absent_names(linker_of(built))
    [gold] = golds(("a", 1))
    answers = [Answer(gold, [1], [0.605])] * 30 + [Answer(gold, [1], [1.0])] * 1_000

    def threshold(cosine):
        cosines, differences = np.full_like(absent.cosines, cosine), absent.differences * 0
        return fit_threshold(
            reranker, answers, absent._replace(cosines=cosines, differences=differences)
        )

    assert (threshold(0.3), threshold(0.7)) == (0.6, 0.79)


def test_a_fit_that_copies_the_indexes_links_as_one_that_writes_them(fit, monkeypatch):
    copied = fit("--add-dev")
    monkeypatch.setattr(train, "_unchanged", lambda job: None)
    written = fit("--add-dev", output="written")
    texts = [*words(30, seed=5), "low magnesium", "hypomagnesaemia"]
    assert Normalizer(copied).link(texts) == Normalizer(written).link(texts)
