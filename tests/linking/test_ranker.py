"""The ranker's features, and their fit to a vocabulary and to labelled mentions."""

import json
import math
import shutil

import pytest
from helpers import COUGH, FEVER, build, files, manifest_of, random_concepts, words, write

from mcn_uima import Concept, McnError, Mention, Normalizer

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
    plain = build(TERMINOLOGY, tmp_path / "m", encoder, evidence=False)
    texts = ["haematuria", "hemmaturias"]
    assert best(built, *texts, threshold=0) == ["E1", "E1"] != best(plain, *texts, threshold=0)


def test_probabilities_are_the_nt_softmax_of_the_scores(built):
    manifest = manifest_of(built)
    [link] = Normalizer(built).link(["hematurias"], top_k=8)
    scores = [manifest["threshold"], *(each.similarity for each in link.candidates)]
    odds = [math.exp(score / manifest["calibrated_temperature"]) for score in scores]
    assert [each.probability for each in link.candidates] == pytest.approx(
        [each / sum(odds) for each in odds[1:]], abs=1e-3
    )


def test_a_weight_that_is_no_number_is_refused(built, tmp_path):
    path = shutil.copytree(built, tmp_path / "m") / "manifest.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | {"weights": {"centre": math.nan}}))
    with pytest.raises(McnError, match="impossible weights"):
        Normalizer(tmp_path / "m")


def test_the_threshold_is_fitted_on_the_vocabulary_unless_it_is_given(encoder, tmp_path):
    concepts = random_concepts(300)
    fitted = manifest_of(build(concepts, tmp_path / "a", encoder))
    assert fitted["held_out"] > 300
    assert (
        fitted["weights"] != manifest_of(build(concepts[:9], tmp_path / "few", encoder))["weights"]
    )
    assert fitted["cuiless_score"] < fitted["threshold"] < 1
    assert manifest_of(build(concepts, tmp_path / "again", encoder)) == fitted
    told = manifest_of(build(concepts, tmp_path / "b", encoder, threshold=0.5, temperature=0.1))
    assert (told["threshold"], told["temperature"], told["calibrated_temperature"]) == (
        0.5,
        0.1,
        None,
    )
    assert {path.name for path in tmp_path.iterdir()} == {"a", "again", "b", "few"}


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
    assert (shared[3].split("\t")[1], "class -" in shared[4]) == ("A1", True)
    assert cli("link", *options).stdout.splitlines()[1] == "  read as: potassium level"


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
    assert "without labelled mentions" in cli("info", "--model", built).stdout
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
    fit(start=build(TERMINOLOGY, tmp_path / "m", encoder, layout="concepts", evidence=False))
    assert best(tmp_path / "fit", "cold", "brrr", "hematuria") == ["D2", "D2", "E1"]


def test_dev_is_added_only_on_request(cli, built, tmp_path):
    rows = {"t.csv": "mention,id\nbrrr,D2\n", "d.csv": "mention,id\nhematuria,E1\n"}
    write(tmp_path, rows)
    options = ["--model", built, "--fit-only", "--dev", tmp_path / "d.csv"]
    for name, more, labels in (("fit", [], 1), ("both", ["--add-dev"], 2)):
        cli("train", tmp_path / "t.csv", "-o", tmp_path / name, *options, *more)
        assert manifest_of(tmp_path / name)["labels"] == labels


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


def train_on(cli, model, folder, rows, header="document,mention,id"):
    write(folder.parent, {"labels.csv": "\n".join([header, *rows, ""])})
    cli("train", folder.parent / "labels.csv", "--fit-only", "--model", model, "-o", folder)
    return folder


def test_one_label_does_not_overturn_a_name_but_many_do(cli, model, tmp_path):
    for documents, expected in ((1, COUGH), (12, FEVER)):
        rows = [f"n{n},cough,{FEVER}" for n in range(documents)]
        fitted = train_on(cli, model, tmp_path / str(documents), rows)
        for link in Normalizer(fitted, threshold=0.5).link(["cough", "Cough", "coughs"]):
            assert (link.concept.id, link.tied) == (expected, ())


def test_labels_add_up(cli, built, tmp_path):
    first = train_on(cli, built, tmp_path / "first", ["a,brrr,D2"])
    second = train_on(cli, first, tmp_path / "second", ["b,red pee,E1", "b,brrr,D2"])
    assert best(second, "brrr", "red pee") == ["D2", "E1"]
    stored = json.loads((second / "rows/labels.json").read_text())
    assert {text: documents for _, text, _, documents in stored} == {"brrr": 2, "red pee": 1}


def test_a_fit_without_cuiless_labels_leaves_other_texts_cuiless(cli, encoder, tmp_path):
    concepts = random_concepts(60)
    rows = [f"n{n % 9},{c.name[:5]} {words(1, n + 99)[0]},{c.id}" for n, c in enumerate(concepts)]
    fitted = train_on(cli, build(concepts, tmp_path / "m", encoder), tmp_path / "fit", rows)
    unknown = [word for word in words(100, seed=1_000) if len(word) > 5]
    assert sum(map(bool, best(fitted, *unknown))) <= 0.1 * len(unknown)
    assert all(best(fitted, *(each.name for each in concepts)))


@pytest.mark.parametrize(
    ("label", "name", "text", "is_linked"),
    [
        ("fast heart rate", "tachycardia", "slow heart rate", False),
        ("sleeping too little", "insomnia", "sleeping too much", False),
        ("RLL pneumonia", "basal pneumonia", "RUL pneumonia", False),
        ("hepatitis", "chronic viral liver disease", "acute hepatitis", False),
        ("gained 20 lbs", "weight gain", "gained 30 lbs", True),
    ],
)
def test_a_label_is_an_example_whose_opposite_does_not_link(
    cli, encoder, tmp_path, label, name, text, is_linked
):
    model = build([Concept(id="X", name=name)], tmp_path / "m", encoder)
    fitted = train_on(cli, model, tmp_path / "fit", [f"a,{label},X"])
    assert best(fitted, text, threshold=0) == ["X" if is_linked else None]


def test_a_fit_takes_a_given_threshold_only_without_dev(cli, built, tmp_path):
    write(tmp_path, {"one.csv": "mention,id\nbrrr,D2\n", "dev.csv": "mention,id\nred pee,E1\n"})
    command = ["train", tmp_path / "one.csv", "--fit-only", "--threshold", 0.9, "--model", built]
    cli(*command, "-o", tmp_path / "given")
    assert manifest_of(tmp_path / "given")["threshold"] == 0.9
    with_dev = cli(*command, "-o", tmp_path / "dev", "--dev", tmp_path / "dev.csv")
    assert "--threshold has no effect" in with_dev.stderr


def test_a_folder_of_format_1_opens_and_can_be_fitted(fit, encoder, tmp_path):
    old = build(TERMINOLOGY, tmp_path / "old", encoder, evidence=False)
    new = Normalizer(old, device="cpu").link(["cold", "colds"])
    fields = manifest_of(old)
    for added in (
        "weights",
        "labels",
        "calibrated_temperature",
        "training",
        "dev",
        "checksums",
        "slope",
    ):
        del fields[added]
    (old / "manifest.json").write_text(json.dumps(fields | {"format_version": 1}))
    assert Normalizer(old, device="cpu").link(["cold", "colds"]) == new
    assert "(format 7)" in fit(start=old).stdout
