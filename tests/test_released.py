"""What released commits stored must open, and give the answers that they gave.

released/make.sh says which commit made each file.
"""

import json
import shutil

import pytest
from helpers import ROOT, files, put, same_rows

RELEASED = ROOT / "tests/released"
MODELS = ["model-1", "model-2", "model-3-built", "model-3-fitted", "model-3-trained"]
TABLES = ["table.parquet", "table.csv", "table.jsonl"]
NAMES = {"fever", "cold", "potassium", "MI", "sjögren's syndrome"}
ANSWER = ("id", "name", "similarity", "probability")


def answers(json_lines):
    links = map(json.loads, json_lines.splitlines())
    return [[[each[key] for key in ANSWER] for each in (k, *k["candidates"])] for k in links]


def without_candidates(links, texts):
    """Each text's concept, and the score of each text that is one of the vocabulary's names."""
    return [
        link[0][:3] if text in NAMES else link[0][:2]
        for link, text in zip(links, texts, strict=True)
    ]


@pytest.mark.parametrize("options", [[], ["--exact"]])
@pytest.mark.parametrize("name", MODELS)
def test_a_model_gives_its_answers(cli, name, options):
    texts = (RELEASED / "inputs/texts.txt").read_text("utf-8")
    printed = cli("link", "--model", RELEASED / name, "--json", *options, input=texts).stdout
    new, old = answers(printed), answers((RELEASED / f"{name}.jsonl").read_text())
    if name != "model-1":  # a reranker now also scores equivalent wordings and conflicts
        new, old = (without_candidates(links, texts.splitlines()) for links in (new, old))
    assert same_rows(new, old)


@pytest.mark.parametrize("name", MODELS)
def test_a_model_can_be_fitted(cli, name, tmp_path):
    options = ["--model", RELEASED / name, "-o", tmp_path / "new", "--fit-only"]
    cli("train", RELEASED / "inputs/gold.csv", *options)
    assert "C0018965" in cli("link", "red pee", "--model", tmp_path / "new").stdout


def test_a_model_keeps_its_id(cli):
    model_id = json.loads((RELEASED / "summary.json").read_text())["model_id"]
    assert model_id in cli("info", "--model", RELEASED / "model-3-built").stdout


def test_a_run_that_an_earlier_scoring_decided_is_redone_without_force(cli, scratch, tmp_path):
    output = shutil.copytree(RELEASED / "state-1", tmp_path / "out")
    for name in ("table.jsonl", "summary.json"):
        shutil.copy(RELEASED / name, name)
    command = ["annotate", RELEASED / "inputs/notes", "-o", output]
    command += ["--model", RELEASED / "model-3-built", "--table", "table.jsonl"]
    printed = cli(*command, "--summary", "summary.json").stdout
    assert "Documents: 2 written, 0 failed\nMentions: 6" in printed
    assert "concepts_after" in (tmp_path / "table.jsonl").read_text()
    assert "Done earlier, and counted below: 2" in cli(*command).stdout


def test_a_new_run_writes_the_same_documents(cli, tmp_path):
    options = ["-o", tmp_path, "--model", RELEASED / "model-3-built"]
    cli("annotate", RELEASED / "inputs/notes", *options)
    new, old = (
        {name: data.decode() for name, data in files(folder).items()}
        for folder in (tmp_path, RELEASED / "state-1")
    )
    assert same_rows(sorted(new.items()), sorted(old.items()))


@pytest.mark.parametrize("name", TABLES)
def test_a_table_can_be_reported_and_exported(cli, scratch, tmp_path, name):
    printed = cli("report", RELEASED / name, "--documents", RELEASED / "state-1", "-o", "r.html")
    assert "6 mentions in 2 documents" in printed.stdout
    put(
        {
            "athena/CONCEPT.csv": "concept_id,vocabulary_id,concept_code,standard_concept,"
            "concept_name\n260427,SNOMED,82272006,S,Common cold\n"
        }
    )
    options = ["--athena", "athena", "--summary", RELEASED / "summary.json", "-o", "rows.csv"]
    assert "Mentions: 6" in cli("omop", RELEASED / name, *options).stdout
    assert ",cold,260427,260427," in (tmp_path / "rows.csv").read_text()
