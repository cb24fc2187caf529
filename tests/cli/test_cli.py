"""`link`, and what all commands share."""

import json
import subprocess
import sys

import pytest
from helpers import COUGH, FEVER

FIELDS = ["id", "cui", "name", "tuis", "codes", "similarity", "probability"]


def test_json_has_a_line_for_each_line_of_input(cli, model):
    lines = "\ufefffever\r\n\r\nparking\u2028garage\nwobbly gait".encode()
    result = cli("link", "--model", model, "--json", "--top-k", 2, input=lines)
    rows = [json.loads(line) for line in result.stdout.splitlines()]
    assert [(row["text"], row["id"], row["cui"], row["name"]) for row in rows] == [
        ("fever", FEVER, FEVER, "Fever"),
        ("", None, None, None),
        ("parking\u2028garage", None, None, None),
        ("wobbly gait", "SITE:7", None, "wobbly gait"),
    ]
    assert list(rows[0]) == ["text", *FIELDS, "possible_cuis", "tied", "conflict", "candidates"]
    assert rows[0]["candidates"][0] == {field: rows[0][field] for field in FIELDS}
    assert [len(row["candidates"]) for row in rows] == [2, 0, 2, 2]


def test_plain_output(cli, model):
    lines = cli("link", "--model", model, "cough", "park\ting").stdout.splitlines()
    assert [line.split("\t")[:3] for line in lines] == [
        ["cough", COUGH, "Cough"],
        ["park ing", "CUI-less", "-"],
    ]
    assert len(cli("link", "--model", model, "cough", "--top-k", 3).stdout.splitlines()) == 4


def test_input_that_is_not_utf_8_is_refused(cli, model):
    assert "UTF-8" in cli("link", "--model", model, input=b"M\xe9ni\xe8re\n", status=1).stderr


@pytest.mark.parametrize("command", ["link fever", "info", "annotate . -o out"])
def test_the_model_has_no_default(cli, command):
    message = cli(*command.split(), status=2).stderr
    assert all(word in message for word in ("--model", "MCN_UIMA_MODEL", "folder", "starter"))


def test_the_model_can_come_from_the_environment(cli, model):
    assert FEVER in cli("link", "fever", env={"MCN_UIMA_MODEL": str(model)}).stdout


def test_a_run_says_that_its_threshold_was_not_fitted(cli, model):
    assert "not fitted" in cli("link", "--model", model, "fever").stderr
    assert not cli("link", "--model", model, "fever", "--threshold", 0.5).stderr


@pytest.mark.parametrize(
    "line", ["--help", "annotate -h", "link -h", "build -h", "info --model {}"]
)
def test_help_and_info_import_only_light_packages(model, line):
    command = [sys.executable, "-X", "importtime", "-m", "mcn_uima"]
    command += [word.format(model) for word in line.split()]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {row.rpartition("|")[2].strip() for row in done.stderr.splitlines()}
    assert "click" in imported
    heavy = {"torch", "transformers", "cassis", "obonet", "platformdirs", "pyarrow"}
    assert imported.isdisjoint(heavy)
