"""`build --reuse`."""

import errno
import json
import os
import shutil
from pathlib import Path

import numpy as np
import pytest
from helpers import (
    RELEASED,
    atom,
    files,
    manifest_of,
    model_id,
    put,
    random_concepts,
    same_rows,
    stored_concepts,
    words,
)
from internals import watch_encoder

FEVER, PYREXIA, COUGH, RASH, ACHE = (f"C000000{number}" for number in (2, 3, 4, 5, 1))
OLD = f"id,name\n{FEVER},fever\n{PYREXIA},pyrexia\n{COUGH},cough\n{RASH},rash\n{RASH},exanthem\n"
NEW = (
    f"id,name,alt_ids\n{ACHE},ache,\n{FEVER},fever,{PYREXIA}\n{FEVER},pyrexia,\n"
    f"{RASH},rash,\n{RASH},spots,\n"
)
GOLD = (
    f"text,id\nburning up,{FEVER}\nburning up,{PYREXIA}\nroasting,{PYREXIA}\nhacking,{COUGH}\n"
    f"blotches,{RASH}\nsee above,CUI-less\n"
)
DEV = f"text,id\nfevers,{FEVER}\nparking,CUI-less\n"


@pytest.fixture
def run(cli, encoder, scratch):
    """Run a command line. A build without --reuse gets the tiny encoder."""
    put({"old.csv": OLD, "new.csv": NEW, "gold.csv": GOLD, "dev.csv": DEV})

    def run_line(line, **options):
        is_first = line.startswith("build") and "--reuse" not in line
        return cli(*line.split(), *["--encoder", encoder] * is_first, **options)

    return run_line


@pytest.fixture
def encoded(monkeypatch):
    """The texts that a build's encoder is given."""
    texts = []
    watch_encoder(monkeypatch, lambda batch, job: texts.extend(batch if job == "build" else ()))
    return texts


@pytest.fixture
def links(cli):
    def link(model, *texts):
        printed = cli("link", "--model", model, "--json", *texts).stdout
        return list(map(json.loads, printed.splitlines()))

    return link


def table(concepts):
    return "id,name\n" + "".join(f"{c.id},{name}\n" for c in concepts for name in c.names)


def rows_of(model, concept_id, layout):
    index = [concept["id"] for concept in stored_concepts(model)].index(concept_id)
    rows = np.load(f"{model}/rows/{layout}.npy")
    own = np.load(f"{model}/rows/name-owners.npy") == index if layout == "names" else [index]
    return rows[own]


@pytest.mark.parametrize("options", ["", "--rows concepts", "--rows concepts --evidence"])
def test_it_gives_the_model_of_a_full_build(run, links, options):
    concepts = random_concepts(1_300)  # enough to be calibrated, and to fill two blocks
    added = "".join(f"C{i * 61:07},{name}\n" for i, name in enumerate(words(20, seed=-1)))
    put(
        {
            "old.csv": table(concepts[:-20]),
            "new.csv": table(concepts[10:600] + concepts[601:]) + added,
        }
    )
    put({"types.bsv": "C0000700|T047\n"})
    run(f"build old.csv -o old --max-tokens 20 {options}")
    run("build new.csv types.bsv --reuse old -o reused")
    run(f"build new.csv types.bsv -o full --max-tokens 20 {options}")

    reused, full = manifest_of("reused"), manifest_of("full")
    assert reused | {"checksums": {}} == full | {"checksums": {}}
    assert reused["held_out"] > 0 or options == "--rows concepts"
    for path in Path("full/rows").glob("*.npy"):
        arrays = np.load(path), np.load(Path("reused/rows", path.name))
        if arrays[0].dtype.kind == "f":
            np.testing.assert_allclose(*arrays, atol=1e-5)
        else:
            np.testing.assert_array_equal(*arrays)
    texts = [*words(20, seed=-1), *(f"{concept.name}s" for concept in concepts[::20])]
    answers = ([[k["id"], k["similarity"]] for k in links(m, *texts)] for m in ("reused", "full"))
    assert same_rows(*answers)


@pytest.mark.parametrize(
    ("rows", "names"),
    [("names", ["ache", "spots"]), ("concepts", ["ache", "fever", "pyrexia", "rash", "spots"])],
)
def test_only_what_is_new_is_encoded_and_the_changes_are_printed(run, encoded, rows, names):
    run(f"build old.csv -o old --rows {rows}")
    encoded.clear()
    printed = run("build new.csv --reuse old -o new").stdout
    assert encoded == names
    assert (
        f"Reused:      old (id {model_id('old')})\n"
        f"Added:       1 concept: {ACHE}\n"
        f"Removed:     1 concept: {COUGH}\n"
        f"Merged:      1 concept: {PYREXIA} into {FEVER}\n"
        "Names:       1 added and 1 removed, in the concepts that stay\n"
        f"Encoded:     {len(names)} of 5 names\n"
    ) in printed


@pytest.mark.parametrize("training", [None, "--fit-only", "--epochs 1", "--objective sapbert"])
def test_an_unchanged_vocabulary_gives_the_same_model(run, training):
    run(f"build old.csv -o {'built' if training else 'old'}")
    if training:
        run(f"train gold.csv --model built -o old {training} --dev dev.csv")
    run("build old.csv --reuse old -o new")
    old, new = (manifest_of(name) | {"checksums": {}} for name in ("old", "new"))
    assert new == old
    rebuilt = {name: data for name, data in files(Path("new")).items() if name != "manifest.json"}
    assert rebuilt.items() <= files(Path("old")).items()
    assert training or model_id("new") == model_id("old")


def test_settings_and_filters_carry_over_unless_they_are_given(run):
    put({"META/MRCONSO.RRF": atom(FEVER, "fever") + atom(COUGH, "cough", "MSH")})
    options = "--threshold 0.7 --temperature 0.1 --mention-class LabMention --pooling cls"
    run(f"build META -o old --source MSH --keep-suppressed {options}")
    assert "--source MSH" in run("build META --reuse old -o same").stderr
    assert manifest_of("same") == manifest_of("old")

    run("build META --reuse old -o other --language ENG --threshold 0.6 --no-evidence")
    other = manifest_of("other")
    assert (other["concepts"], other["filters"], other["threshold"]) == (2, ["--language ENG"], 0.6)
    assert (other["weights"], other["temperature"], other["mention_classes"]) == (
        {},
        0.1,
        ["LabMention"],
    )


@pytest.mark.parametrize(
    "option", ["--encoder other", "--pooling cls", "--max-tokens 9", "--rows concepts"]
)
def test_an_option_that_the_embeddings_depend_on_cannot_change(run, option):
    run("build old.csv -o old")
    refusal = run(f"build new.csv --reuse old -o new {option}", status=2).stderr
    assert f"Leave out {option.split()[0]}, or build without --reuse" in refusal
    run("build new.csv --reuse old -o new --max-tokens 32")


def test_labels_follow_merged_ids(run, links):
    run("build old.csv -o built")
    run("train gold.csv --model built -o old --fit-only --dev dev.csv")
    done = run("build new.csv --reuse old -o new")
    assert f"1 labelled text whose concept was removed, such as {COUGH}" in done.stderr
    assert "hacking" not in done.output

    old, new = manifest_of("old"), manifest_of("new")
    for name in ("weights", "threshold", "threshold_fitted", "calibrated_temperature", "dev"):
        assert new[name] == old[name]
    stored = json.loads(Path("new/rows/labels.json").read_text())
    labels = [((concept, text), documents) for concept, text, _, documents in stored]
    assert labels == [
        ((1, "burning up"), 2),
        ((1, "roasting"), 1),
        ((2, "blotches"), 1),
        ((3, "see above"), 1),
    ]
    assert np.load("new/rows/label-counts.npy").tolist() == [0, 3, 1, 1]
    answers = links("new", "roasting", "blotches", "spots", "ache", "see above")
    assert [link["id"] for link in answers] == [FEVER, RASH, RASH, ACHE, None]
    assert "only `train`" in run("build new.csv --reuse old -o x --no-evidence", status=2).stderr


def test_a_model_that_holds_labels_stays_private(run):
    run("build old.csv -o built")
    Path("gold.csv").chmod(0o600)
    run("train gold.csv --model built -o old --fit-only --dev dev.csv")
    run("build new.csv --reuse old -o new")
    assert Path("new/rows/labels.json").stat().st_mode & 0o777 == 0o600


def test_labels_follow_a_term_that_loses_its_cui(run, links):
    term = "[Term]\nid: HP:1\nname: fever\n{}\n[Term]\nid: HP:2\nname: cough\n"
    put({"old.obo": term.format(f"xref: UMLS:{FEVER}\n"), "new.obo": term.format("")})
    run("build old.obo -o built")
    run("train gold.csv --model built -o old --fit-only --dev dev.csv")
    assert f"{FEVER} into HP:1" in run("build new.obo --reuse old -o new").stdout
    assert links("new", "burning up")[0]["id"] == "HP:1"


@pytest.mark.parametrize(("evidence", "untrained"), [("--evidence", 1), ("--no-evidence", 3)])
def test_gradient_training_carries_over_to_the_concepts_that_it_saw(
    run, links, evidence, untrained
):
    run("build old.csv -o built")
    run(f"train gold.csv --model built -o old --epochs 2 --learning-rate 0.001 {evidence}")
    done = run("build new.csv --reuse old -o new")
    assert f"Gradient training cannot carry over to {untrained} new" in done.stderr
    assert files(Path("new/encoder")) == files(Path("old/encoder"))
    assert manifest_of("new")["training"] == manifest_of("old")["training"]
    is_kept = np.array_equal(*(rows_of(name, RASH, "concepts") for name in ("old", "new")))
    assert is_kept == (evidence == "--evidence")
    np.testing.assert_allclose(*(rows_of("new", ACHE, x) for x in ("concepts", "names")), atol=1e-5)
    if is_kept:
        assert [link["id"] for link in links("new", "spots", "ache")] == [RASH, ACHE]


@pytest.mark.parametrize("name", sorted(path.name for path in RELEASED.glob("model-*/")))
def test_a_model_of_every_released_format_can_be_reused(run, links, encoded, name):
    shutil.copytree(RELEASED / name, "old")
    shutil.copy(RELEASED / "inputs/terms.tsv", ".")
    put({"more.csv": f"id,name\n{ACHE},sore elbow\n"})
    run("build terms.tsv more.csv --reuse old -o new")
    assert set(encoded) == {"sore elbow"}
    old, new = manifest_of("old"), manifest_of("new")
    assert (new["labels"], new["layout"]) == (old.get("labels", 0), old["layout"])
    assert bool(new["weights"]) == bool(old.get("weights"))
    texts = ["fever", "potassium", *["red pee"] * bool(old.get("labels"))]
    expected = [ACHE, *(link["id"] for link in links("old", *texts))]
    assert [link["id"] for link in links("new", "sore elbow", *texts)] == expected


def test_a_model_is_replaced_in_place_but_not_by_the_new_synonyms_alone(run, links):
    put({"more.csv": f"id,synonyms\n{RASH},spots\n"})
    run("build old.csv -o model")
    before = files(Path("model"))
    assert "--force" in run("build old.csv more.csv --reuse model -o model", status=1).stderr
    refusal = run("build more.csv --reuse model -o model --force", status=1).stderr
    assert "lack 3 of the 4 concepts" in refusal
    assert files(Path("model")) == before
    assert "lack 3 of the 4 concepts" in run("build more.csv --reuse model -o small").stderr
    run("build old.csv more.csv --reuse model -o model --force")
    assert links("model", "spots")[0]["id"] == RASH


def test_a_damaged_model_is_not_reused(run):
    run("build old.csv -o old")
    with open("old/rows/names.npy", "r+b") as file:
        file.seek(200)
        file.write(b"damage")
    assert "is not as it was written" in run("build new.csv --reuse old -o new", status=1).stderr


def test_a_cut_off_model_without_checksums_is_not_reused(run):
    shutil.copytree(RELEASED / "model-1", "old")
    os.truncate("old/rows/names.npy", 200)
    assert "cannot be read" in run("build new.csv --reuse old -o new", status=1).stderr


def test_an_interrupted_rebuild_continues(run, monkeypatch):
    concepts = random_concepts(3_300)
    put({"old.csv": table(concepts[::3] + concepts[1::3]), "new.csv": table(concepts)})
    run("build old.csv -o old --no-evidence")
    run("build new.csv --reuse old -o whole")
    fsync, blocks = os.fsync, iter(range(4))

    def sync_until_full(file):
        if os.readlink(f"/proc/self/fd/{file}").endswith("/names.npy") and next(blocks) == 3:
            raise OSError(errno.ENOSPC, "No space left on device")
        fsync(file)

    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", sync_until_full)
        run("build new.csv --reuse old -o new", status=1)
    assert "Continuing an interrupted build" in run("build new.csv --reuse old -o new").stderr
    assert files(Path("new")) == files(Path("whole"))


def test_a_new_name_that_competes_with_a_label_is_counted(run):
    names = f"{RASH},Hacking\n{ACHE},see above\n{RASH},blotches\n{RASH},spots\n"
    put({"site.csv": f"id,name\n{names}"})
    run("build old.csv -o built")
    run("train gold.csv --dev dev.csv --model built -o old --fit-only")
    warning = run("build old.csv site.csv --reuse old -o new").stderr
    assert f"another label for 2 new names, such as one of {ACHE}" in warning
    assert "another label" not in run("build old.csv site.csv --reuse new -o newer").stderr
