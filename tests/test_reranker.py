"""The reranker's features, and their fit to labelled mentions."""

import json
import random
import shutil
from dataclasses import replace
from zlib import crc32

import numpy as np
import pytest
from helpers import COUGH, FEVER, build, files, golds, random_concepts, words, write

from mcn_uima import Concept, McnError, Mention, Normalizer
from mcn_uima.evaluation.scores import calibration_error
from mcn_uima.linking import text_features
from mcn_uima.linking.mention_features import FeatureBatch
from mcn_uima.linking.reranker import LinearReranker
from mcn_uima.model import name_table
from mcn_uima.model.manifest import FEATURES, Manifest
from mcn_uima.text.spelling import fold, skeleton
from mcn_uima.training.fit import fit_temperature, fit_weights

TERMINOLOGY = [
    Concept(id="A1", name="potassium", tuis=("T196",)),
    Concept(id="A2", name="potassium level", synonyms=("Potassium",), tuis=("T059",)),
    Concept(id="B1", name="MAP"),
    Concept(id="B2", name="map"),
    Concept(id="D1", name="cold"),
    Concept(id="D2", name="chill", synonyms=("cold",)),
    Concept(id="E1", name="hematuria"),
    *(
        Concept(id=f"F{n}", name=f"hae {letter}turia")
        for n, letter in enumerate("bcdfghjklnpqrvwxz")
    ),
]


@pytest.fixture(scope="module")
def built(encoder, tmp_path_factory):
    return build(TERMINOLOGY, tmp_path_factory.mktemp("evidence") / "m", encoder)


def best(model, *mentions, **options):
    links = Normalizer(model, device="cpu", **options).link(mentions)
    return [link.concept and link.concept.id for link in links]


def test_the_class_settles_a_shared_name_but_does_not_forbid_one(built):
    classes = ["MedicationMention", "ProcedureMention", "LabMention", "test", None, "site.Own"]
    mentions = [Mention("potassium", name) for name in classes]
    assert best(built, *mentions) == ["A1", "A2", "A2", "A2", "A1", "A1"]
    assert best(built, Mention("potassium level", "AnatomicalSiteMention"), threshold=0.99) == [
        "A2"
    ]


def test_case_tells_an_acronym_from_a_word_where_both_are_names(built):
    assert best(built, "MAP", "map", "Map", "COLD") == ["B1", "B2", "B2", "D1"]


def test_spelling_finds_what_the_encoder_misses(built, encoder, tmp_path):
    plain = build(TERMINOLOGY, tmp_path / "m", encoder, weights={})
    texts = ["haematuria", "hemmaturias"]
    assert best(built, *texts, threshold=0) == ["E1", "E1"] != best(plain, *texts, threshold=0)


@pytest.mark.parametrize(
    "pair",
    [
        "HER2+|HER2-",
        "Rh\u2212|Rh",
        "↑ potassium|↓ potassium",
        "BMI ≤30|BMI ≥30",
        "rash?|rash",
        "(-) fever|fever",
        ".5 mg|5 mg",
        "factor VII deficiency|factor VIII deficiency",
        "vitamin A deficiency|vitamin E deficiency",
        "afebrile|febrile",
        "macrocytic|microcytic",
        "hypertension|hypotension",
        "left to right shunt|right to left shunt",
    ],
)
def test_a_small_difference_in_meaning_is_no_misspelling(pair):
    one, other = pair.split("|")
    assert fold(one) != fold(other)
    assert skeleton(one) != skeleton(other)


def test_an_accent_is_the_same_however_it_is_composed():
    assert fold("Sjo\u0308gren") == fold("Sj\u00f6gren") == "sj\u00f6gren"


def test_skeletons_are_those_that_stored_models_hold():
    assert skeleton("Oedemas, tumour; pnuemonia") == skeleton("edema tumor pneumonia")
    assert skeleton("Haemorrhages of the iliac, type III 2b") == crc32(
        b"ehmrhg of the ilc typ iii 2b"
    )


def test_spelling_forgives_a_slip_more_than_another_number(encoder, tmp_path):
    names = [Concept(id="1", name="diabetes type I"), Concept(id="2", name="diabetis type II")]
    model = build(names, tmp_path / "m", encoder, weights={"spelling": 1.0})
    slip, number = Normalizer(model).link(["diabetes type II"])[0].candidates
    assert slip.concept.id == "2"
    assert slip.similarity > 0.85 > number.similarity


def test_features_are_the_same_in_any_block_of_concepts_or_texts(encoder, tmp_path, monkeypatch):
    concepts = [
        *random_concepts(40),
        Concept(id="D1", name="\u75db\u98ce \U0001f600", synonyms=("...",)),
    ]
    texts = [*words(20, seed=7), "\u75db\u98ce", "...", "!"]
    expected = Normalizer(build(concepts, tmp_path / "a", encoder), device="cpu").link(texts)
    monkeypatch.setattr(name_table, "_CONCEPTS_AT_ONCE", 3)
    monkeypatch.setattr(text_features, "_TEXTS_AT_ONCE", 4)
    assert (
        Normalizer(build(concepts, tmp_path / "b", encoder), device="cpu").link(texts) == expected
    )


def test_with_its_weights_at_zero_a_model_is_the_papers(built, encoder, tmp_path):
    plain = build(TERMINOLOGY, tmp_path / "plain", encoder, weights={})
    manifest = Manifest.read(zeroed := shutil.copytree(built, tmp_path / "zeroed"))
    replace(
        manifest, weights=dict.fromkeys(manifest.weights, 0.0), threshold=0.9, cuiless_score=None
    ).write(zeroed)
    mentions = ["haematuria", Mention("CD", "LabMention", "cold day (CD)"), "potassium"]
    links = [Normalizer(model, device="cpu").link(mentions) for model in (plain, zeroed, built)]
    assert links[0] == links[1] != links[2]


def test_impossible_weights_are_refused(built, tmp_path):
    path = shutil.copytree(built, tmp_path / "m") / "manifest.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | {"weights": {"spelling": 2}}))
    with pytest.raises(McnError, match="impossible weights"):
        Normalizer(tmp_path / "m")


def test_explain_shows_parts_that_add_up_to_each_score(cli, built, tmp_path):
    write(tmp_path, {"note.txt": "The potassium level (PL) is low."})
    options = ["PL", "--model", built, "--explain", "--document", tmp_path / "note.txt"]
    options += ["--mention-class", "LabMention"]
    record = json.loads(cli("link", *options, "--json").stdout)
    assert (record["id"], record["read_as"]) == ("A2", "potassium level")
    for candidate in record["candidates"]:
        assert sum(candidate["evidence"].values()) == pytest.approx(
            candidate["similarity"], abs=1e-5
        )
    shared = cli("link", "potassium", *options[1:]).stdout.splitlines()
    assert (shared[3].split("\t")[1], shared[4].split(", ")[4]) == ("A1", "class -0.050")
    assert cli("link", *options).stdout.splitlines()[1:4:2] == [
        "  read as: potassium level",
        "\tcosine +1.000, row +0.000, spelling +0.000, exact +0.000, class +0.000, "
        "preferred +0.000, text_words +0.000, name_words +0.000",
    ]


LABELS = [("cold", "D2"), ("brrr", "D2"), ("red pee", "E1"), ("potassium", "CUI-less")]


@pytest.fixture
def fit(cli, built, tmp_path):
    def run(*options, start=built, output="fit", status=0):
        rows = "".join(f"n{n},{text},{id_}\n" for n in range(5) for text, id_ in LABELS)
        write(tmp_path, {"gold.csv": f"document,mention,id\n{rows}"})
        options = ["--model", start, "-o", tmp_path / output, "--fit-only", *options]
        return cli("train", tmp_path / "gold.csv", *options, status=status)

    return run


def test_a_fit_adds_the_mentions_and_leaves_the_encoder(fit, cli, built, tmp_path):
    texts = [text for text, _ in LABELS]
    assert best(built, *texts) == ["D1", None, None, "A1"]
    assert "Calibrated:  no" in cli("info", "--model", built).stdout
    printed = fit().stdout
    assert best(tmp_path / "fit", *texts, "red pees", "MAP") == ["D2", "D2", "E1", None, "E1", "B1"]
    assert "Calibrated:  yes" in printed
    assert "the text of 4 labelled mentions" in printed
    assert files(tmp_path / "fit/encoder") == files(built / "encoder")
    fit(output="again")
    assert files(tmp_path / "again") == files(tmp_path / "fit")


def test_a_label_votes_in_its_own_class_where_it_beats_the_semantic_types(cli, built, tmp_path):
    rows = "potassium,MedicationMention,A1\n" * 9 + "potassium,LabMention,A1\n"
    write(tmp_path, {"t.csv": f"mention,class,id\n{rows}", "d.csv": "mention,id\nhematuria,E1\n"})
    options = ["--model", built, "--fit-only", "--dev", tmp_path / "d.csv", "--precision", 0.5]
    cli("train", tmp_path / "t.csv", "-o", tmp_path / "m", *options)
    mentions = [Mention("potassium", name) for name in ("Procedure", "LabMention", None)]
    assert best(tmp_path / "m", *mentions, "chill") == ["A2", "A1", "A1", "D2"]


def test_a_fit_can_start_from_the_papers_layer(fit, encoder, tmp_path):
    fit(start=build(TERMINOLOGY, tmp_path / "m", encoder, layout="concepts", weights={}))
    assert best(tmp_path / "fit", "cold", "brrr", "hematuria") == ["D2", "D2", "E1"]


def test_the_commoner_label_settles_a_name_that_was_never_labelled(cli, built, tmp_path):
    rows = {"t.csv": "mention,id\nbrrr,D2\n", "d.csv": "mention,id\nhematuria,E1\n"}
    write(tmp_path, rows)
    options = ["--model", built, "--fit-only", "--dev", tmp_path / "d.csv"]
    for name, more, labels in (("fit", [], 1), ("both", ["--add-dev"], 2)):
        cli("train", tmp_path / "t.csv", "-o", tmp_path / name, *options, *more)
        assert Manifest.read(tmp_path / name).labels == labels
        assert best(tmp_path / name, "cold") == ["D2"]


@pytest.mark.parametrize(
    "options", [["--no-evidence"], ["--epochs", 2], ["--rows", "names"], ["--precision", 0]]
)
def test_options_that_a_fit_would_ignore_are_wrong_usage(fit, options):
    assert "Error:" in fit(*options, status=2).stderr


def test_a_threshold_can_be_chosen_for_a_precision(cli, model, tmp_path):
    dev = f"mention,id\npyrexia,{FEVER}\nqqq,SITE:7\nzzz,SITE:7\nxxx,SITE:7\ncoughs,{COUGH}\n"
    write(
        tmp_path,
        {"t.csv": f"mention,id\nhot,{FEVER}\n", "d.csv": dev, "no.csv": f"cough,{FEVER}\n"},
    )

    def train(dev, status):
        options = ["--fit-only", "--dev", tmp_path / dev, "--precision", 1, "--force"]
        return cli(
            "train",
            tmp_path / "t.csv",
            "--model",
            model,
            "-o",
            tmp_path / "m",
            *options,
            status=status,
        )

    assert "No threshold gives a precision of 1.0" in train("no.csv", 1).stderr
    assert "threshold for precision 1.0" in train("d.csv", 0).stdout
    options = ["--model", tmp_path / "m", "--json", "--precision", 1]
    scores = json.loads(cli("evaluate", tmp_path / "d.csv", *options).stdout)
    assert scores["links"]["accuracy"] == 1 > scores["for_precision"]["coverage"] > 0
    assert scores["for_precision"]["threshold"] == scores["threshold"]


def simulated(weights, temperature, count):
    """Candidates whose gold concepts are drawn by the NT-softmax itself."""
    draw, shape = np.random.default_rng(0), (count, 4)
    batch = FeatureBatch(
        concept_indices=np.tile(np.arange(4), (count, 1)),
        is_candidate=np.ones(shape, bool),
        cosines=draw.uniform(0.6, 0.8, shape),
        differences=draw.uniform(-0.3, 0.3, (*shape, len(FEATURES))),
        is_name=np.zeros(shape, bool),
        is_exact=np.zeros(shape, bool),
        label_votes=np.zeros(shape),
        is_broader=np.zeros(shape, bool),
        is_compared=np.ones(shape, bool),
        conflicts=np.zeros(shape, int),
        log_rest=np.full(count, -np.inf),
    )
    rankings = LinearReranker(weights, temperature, -1, cuiless_index=9).rank(batch, 4)
    choose = random.Random(0).choices
    return golds(*(("x", *choose(r.concept_indices, r.probabilities)) for r in rankings)), batch


def test_the_fit_recovers_the_weights_and_temperature_that_made_the_labels():
    truth = {"spelling": 0.4, "prior": 0.02}
    dev, batch = simulated(truth, 0.06, 1_500)
    start = LinearReranker({"spelling": 0.15, "prior": 0.15}, 0.03, 0, cuiless_index=9)
    weights = fit_weights(start, dev, batch)
    assert weights == pytest.approx(truth, abs=0.06)
    temperature = fit_temperature(replace(start, weights=weights), dev, batch)
    assert temperature == pytest.approx(0.06, rel=0.2)
    assert fit_weights(start, *simulated(truth, 0.06, 2)) == pytest.approx(start.weights, abs=0.08)


def test_calibration_error_is_the_mean_gap_within_bins():
    assert calibration_error([True, False, True, True], [0.95, 0.95, 0.25, 1.0]) == pytest.approx(
        (0.9 + 0.75) / 4
    )


def test_a_folder_of_format_1_opens_and_can_be_fitted(fit, encoder, tmp_path):
    old = build(TERMINOLOGY, tmp_path / "old", encoder, weights={})
    new = Normalizer(old, device="cpu").link(["cold", "colds"])
    fields = json.loads((old / "manifest.json").read_text())
    for added in ("weights", "labels", "calibrated_temperature", "training", "dev", "checksums"):
        del fields[added]
    (old / "manifest.json").write_text(json.dumps(fields | {"format_version": 1}))
    assert Normalizer(old, device="cpu").link(["cold", "colds"]) == new
    assert "(format 6)" in fit(start=old).stdout
