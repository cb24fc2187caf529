"""What released commits stored must open, and give the answers that they gave.

released/make.sh says which commit made each file.
"""

import csv
import json
import re
import shutil

import pytest
from helpers import RELEASED, cuis_of, files, manifest_of, put, same_rows, stored_concepts
from internals import watch_encoder
from report_browser import browser, download  # noqa: F401

MODELS = sorted(path.stem for path in RELEASED.glob("model-*.jsonl"))
RUNS = {
    "3": (RELEASED, RELEASED / "state-1", RELEASED / "model-3-built"),
    "6": (RELEASED / "run-6", RELEASED / "run-6/state", RELEASED / "model-6-built"),
}
"""By the model's format: the folder of a run's tables and summary, its output, and its model."""
TABLES = ["table.parquet", "table.csv", "table.jsonl"]
ANSWER = ("id", "name", "similarity", "probability")


def answers(json_lines):
    links = map(json.loads, json_lines.splitlines())
    return [[[each[key] for key in ANSWER] for each in (k, *k["candidates"])] for k in links]


def ids(json_lines):
    """Each text's concept, with those that tie with it."""
    links = map(json.loads, json_lines.splitlines())
    return [[each["id"] for each in (link, *link.get("tied", ()))] for link in links]


def test_every_format_of_a_model_is_stored(model):
    stored = {manifest_of(RELEASED / name)["format_version"] for name in MODELS}
    assert stored == set(range(1, manifest_of(model)["format_version"] + 1))


@pytest.mark.parametrize("options", [[], ["--exact"]])
@pytest.mark.parametrize("name", MODELS)
def test_a_model_gives_its_answers(cli, name, options):
    texts = (RELEASED / "inputs/texts.txt").read_text("utf-8")
    printed = cli("link", "--model", RELEASED / name, "--json", *options, input=texts).stdout
    stored = (RELEASED / f"{name}.jsonl").read_text()
    if name == "model-1":  # the paper's model
        assert same_rows(answers(printed), answers(stored))
    # The first releases linked the nonsense to a labelled concept.
    for text, new, old in zip(texts.splitlines(), ids(printed), ids(stored), strict=True):
        assert old[0] in new or (text, new) == ("parking garage", [None])


@pytest.mark.parametrize("cache", ["cache", "a file/cache"])
def test_an_upgrade_encodes_no_name_and_leaves_the_folder(cli, tmp_path, monkeypatch, cache):
    (tmp_path / "a file").touch()
    monkeypatch.setenv("MCN_UIMA_CACHE", str(tmp_path / cache))
    encoded = []
    watch_encoder(monkeypatch, lambda texts, job: encoded.extend(() if job == "fit" else texts))
    model = shutil.copytree(RELEASED / "model-6-fitted", tmp_path / "model")
    assert "a ranker is fitted" in cli("link", "--model", model, "x").stderr
    assert encoded
    names = {name for c in stored_concepts(model) for name in (c["name"], *c["synonyms"])}
    assert not names & set(encoded)
    assert files(model) == files(RELEASED / "model-6-fitted")
    again = cli("link", "--model", model, "red pee")
    assert "C0018965" in again.stdout
    assert ("a ranker is fitted" in again.stderr) == (cache != "cache")
    assert not any(b"red pee" in data for data in files(tmp_path / "cache").values())


@pytest.mark.parametrize("name", MODELS)
def test_a_model_can_be_fitted(cli, name, tmp_path):
    options = ["--model", RELEASED / name, "-o", tmp_path / "new", "--fit-only"]
    cli("train", RELEASED / "inputs/gold.csv", *options)
    assert "C0018965" in cli("link", "red pee", "--model", tmp_path / "new").stdout


def test_an_early_models_default_threshold_is_not_taken_for_the_users(cli, tmp_path):
    options = ["--reuse", RELEASED / "model-3-built", "-o", tmp_path / "new"]
    cli("build", RELEASED / "inputs/terms.tsv", *options)
    assert not manifest_of(tmp_path / "new")["threshold_given"]


@pytest.mark.parametrize("name", MODELS[1:])  # format 1 has no reranker, so it reads no context
def test_a_model_can_be_adapted(cli, name, tmp_path):
    cli("adapt", RELEASED / "inputs/texts", "--model", RELEASED / name, "-o", tmp_path / "new")
    assert "C0015967" in cli("link", "fever", "--model", tmp_path / "new").stdout


@pytest.mark.parametrize("run", RUNS)
def test_a_model_keeps_its_id(cli, run):
    folder, _, model = RUNS[run]
    model_id = json.loads((folder / "summary.json").read_text())["model_id"]
    assert model_id in cli("info", "--model", model).stdout


@pytest.mark.parametrize("run", RUNS)
def test_a_run_that_an_earlier_scoring_decided_is_redone_without_force(cli, scratch, tmp_path, run):
    folder, state, model = RUNS[run]
    output = shutil.copytree(state, tmp_path / "out")
    for name in ("table.jsonl", "summary.json"):
        shutil.copy(folder / name, name)
    command = ["annotate", RELEASED / "inputs/notes", "-o", output]
    command += ["--model", model, "--table", "table.jsonl"]
    printed = cli(*command, "--summary", "summary.json").stdout
    assert "Documents: 2 written, 0 failed\nMentions: 6" in printed
    assert "concepts_after" in (tmp_path / "table.jsonl").read_text()
    assert "Done earlier, and counted below: 2" in cli(*command).stdout


@pytest.mark.parametrize("run", RUNS)
def test_a_new_run_writes_the_same_documents_but_for_their_scores(cli, tmp_path, run):
    _, state, model = RUNS[run]
    cli("annotate", RELEASED / "inputs/notes", "-o", tmp_path, "--model", model)
    new, old = (
        {name: re.sub(r' score="[^"]*"', "", data.decode()) for name, data in files(folder).items()}
        for folder in (tmp_path, state)
    )
    assert same_rows(sorted(new.items()), sorted(old.items()))


@pytest.mark.parametrize("run", RUNS)
@pytest.mark.parametrize("name", TABLES)
def test_a_table_can_be_reported_and_exported(cli, scratch, tmp_path, name, run):
    folder, state, _ = RUNS[run]
    printed = cli("report", folder / name, "--documents", state, "-o", "r.html")
    assert "6 mentions in 2 documents" in printed.stdout
    put(
        {
            "athena/CONCEPT.csv": "concept_id,vocabulary_id,concept_code,standard_concept,"
            "concept_name\n260427,SNOMED,82272006,S,Common cold\n"
        }
    )
    options = ["--athena", "athena", "--summary", folder / "summary.json", "-o", "rows.csv"]
    assert "Mentions: 6" in cli("omop", folder / name, *options).stdout
    assert ",cold,260427,260427," in (tmp_path / "rows.csv").read_text()


def test_downloaded_decisions_apply(cli, tmp_path):
    folder, _, model = RUNS["6"]
    options = ["--model", model, "--overrides", folder / "overrides.csv"]
    cli("annotate", RELEASED / "inputs/notes", "-o", tmp_path, *options)
    output = (tmp_path / "1.xmi").read_bytes()
    assert [cuis_of(output, id_) for id_ in (10, 11, 13)] == [[], ["C0009443"], ["C0018965"]]


def test_a_new_page_finds_the_decisions_in_a_browsers_storage(cli, browser, scratch, tmp_path):  # noqa: F811
    folder, state, model = RUNS["6"]
    cli("report", folder / "table.csv", "--documents", state, "--model", model, "-o", "r.html")
    page = browser.new_page()
    stored = (folder / "browser-storage.json").read_text()
    page.add_init_script(f"Object.assign(localStorage, {stored})")
    page.goto((tmp_path / "r.html").as_uri())
    with (folder / "overrides.csv").open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    assert [{name: row[name] for name in rows[0]} for row in download(page)] == rows
