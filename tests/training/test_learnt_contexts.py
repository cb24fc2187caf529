"""Contexts that `adapt` learns from notes, and `train` from labelled mentions."""

import gzip
import json
import shutil
from pathlib import Path

import pytest
from helpers import RELEASED, build, files, manifest_of, put, sofa, words, xmi

from mcn_uima import Concept, Mention, Normalizer

AIR, ARTHRITIS, FEVER = "C0000002", "C0000003", "C0000004"
CONCEPTS = [
    Concept(id=AIR, name="room air", synonyms=("RA", "ambient")),
    Concept(id=ARTHRITIS, name="rheumatoid arthritis", synonyms=("RA",)),
    Concept(id=FEVER, name="fever", synonyms=("pyrexia",)),
]
BREATHING, JOINTS = "saturating well on {} at rest", "zyxwv methotrexate for {} flares"
"""The tiny encoder knows no meanings, so only learning can tie these to a sense."""
NOTES = {
    f"notes/{name}-{number}.txt": f"{word} {template.format(name)}"
    for name, template in (("room air", BREATHING), ("rheumatoid arthritis", JOINTS))
    for number, word in enumerate(words(4, seed=1))
}


@pytest.fixture(scope="module")
def built(encoder, tmp_path_factory):
    return build(CONCEPTS, tmp_path_factory.mktemp("senses") / "model", encoder)


@pytest.fixture
def adapt(cli, built, scratch):
    return lambda line, **options: cli("adapt", "--model", built, *line.split(), **options)


def answers(model, text="RA", **options):
    mentions = [Mention(text, None, template.format(text)) for template in (BREATHING, JOINTS)]
    links = Normalizer(model, **options).link(mentions)
    return ["tie" if link.tied else link.concept and link.concept.id for link in links]


def test_adapt_learns_the_contexts_of_long_forms(adapt, built):
    put(NOTES)
    done = adapt("notes -o adapted")
    assert answers("adapted") == [AIR, ARTHRITIS] != answers(built)
    assert answers("adapted", context=False) == ["tie", "tie"]
    assert "made from 8 notes" in done.stdout
    assert "8/8 notes" in done.stderr
    stored = b"".join(files(Path("adapted")).values())
    assert b"zyxwv" not in stored
    assert b"notes/" not in stored


def test_xmi_and_text_give_the_same_model(adapt):
    put(NOTES)
    put({f"x{name}.xmi.gz": gzip.compress(xmi(sofa(text))) for name, text in NOTES.items()})
    adapt("notes -o a")
    adapt("xnotes -o b")
    assert files(Path("a")) == files(Path("b"))


def test_a_faulty_note_is_named_and_the_rest_are_learnt(adapt):
    put(NOTES | {"notes/bad.xmi": "<secret", "notes/latin.txt": b"secret \xe9"})
    done = adapt("notes -o adapted", status=3)
    assert "bad.xmi" in done.stderr
    assert "latin.txt: is in another encoding" in done.stderr
    assert "secret" not in done.output
    assert answers("adapted") == [AIR, ARTHRITIS]


@pytest.mark.parametrize(
    ("notes", "line", "message"),
    [
        ({"notes/a.txt": "room air and room air"}, "notes", "nothing to learn"),
        ({"notes/a.pdf": "x"}, "notes", "has no .txt or .xmi file"),
        ({"a.csv": "x"}, "a.csv", "is not a .txt or .xmi file"),
    ],
)
def test_adapt_refuses_what_it_cannot_learn_from(adapt, notes, line, message):
    put(notes)
    assert message in adapt(f"{line} -o adapted", status=1).stderr
    assert not list(Path().glob("*adapted*"))


def test_an_adapted_model_is_no_more_open_than_its_notes(adapt):
    put(NOTES)
    Path(next(iter(NOTES))).chmod(0o600)
    adapt("notes -o adapted")
    assert {file.stat().st_mode & 0o077 for file in Path("adapted/rows").iterdir()} == {0}


def test_a_released_model_can_be_adapted(cli, scratch):
    old = shutil.copytree(RELEASED / "model-3-fitted", "old")
    shutil.copytree(RELEASED / "inputs/texts", "notes")
    cli("adapt", "notes", "--model", old, "-o", "new")
    before, after = (Normalizer(model).link(["fever", "cough"]) for model in (old, "new"))
    assert [link.concept for link in after] == [link.concept for link in before]
    assert manifest_of("new")["adapted"]["contexts"]


@pytest.fixture
def fit(cli, built, scratch):
    def run(text, *labels, model=built):
        rows = [
            f"{text},{label},{word} {template.format(text)}\n"
            for label, template in zip(labels, (BREATHING, JOINTS), strict=True)
            for word in words(3, seed=2)
        ]
        put(
            {
                "gold.csv": "".join(["text,id,context\n", *rows]),
                "dev.csv": f"text,id\nfever,{FEVER}\n",
            }
        )
        cli("train", "gold.csv", "--dev", "dev.csv", "--fit-only", "--model", model, "-o", "fitted")
        return "fitted"

    return run


@pytest.mark.parametrize(
    ("text", "labels"),
    [("RA", [AIR, ARTHRITIS]), ("RA", ["CUI-less", AIR]), ("ambient", [AIR, "CUI-less"])],
)
def test_three_labels_a_sense_separate_one_text(fit, text, labels):
    fitted = fit(text, *labels)
    assert answers(fitted, text) == [None if each == "CUI-less" else each for each in labels]
    assert b"zyxwv" not in b"".join(files(Path(fitted)).values())


def test_evaluate_reads_a_tables_context(cli, fit):
    command = ["evaluate", "gold.csv", "--json", "--model", fit("RA", "CUI-less", AIR)]
    assert json.loads(cli(*command).stdout)["accuracy"] == 1
    assert json.loads(cli(*command, "--no-context").stdout)["accuracy"] == 0.5


def test_contexts_follow_their_concepts_into_a_rebuilt_model(adapt, cli, fit):
    put(NOTES)
    adapt("notes -o adapted")
    fit("ambient", AIR, "CUI-less", model="adapted")
    rows = [f"{c.id},{c.name},{'|'.join(c.synonyms)}\n" for c in CONCEPTS]
    put({"terms.csv": "".join(["id,name,synonyms\nC0000001,cough,\n", *rows])})
    cli("build", "terms.csv", "--reuse", "fitted", "-o", "rebuilt")
    assert answers("rebuilt") == [AIR, ARTHRITIS]
    assert answers("rebuilt", "ambient") == [AIR, None]


@pytest.mark.parametrize("paths", ["notes notes", "notes/n.txt notes", "notes marked"])
def test_copies_of_a_note_count_once(cli, model, scratch, paths):
    text = "She has a fever\r\nand a cough."
    put({"notes/n.txt": f"\ufeff{text}", "marked/n.txt.xmi": xmi(sofa(f" {text}"))})
    refusal = cli("adapt", *paths.split(), "--model", model, "-o", "new", status=1).stderr
    assert "named in 2 notes or more" in refusal
