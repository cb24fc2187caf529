"""The reference pages name every command, option, output field and public Python name."""

import csv
import dataclasses
import json
import re
from pathlib import Path

from helpers import ROOT

import mcn_uima
from mcn_uima.finding import span_score


def undocumented(names, *pages):
    """The names that are in no code span or indented block of these reference pages."""
    text = "\n".join((ROOT / "docs/reference" / page).read_text("utf-8") for page in pages)
    text = re.sub(r"```.*?```", "", text, flags=re.S)
    code = " ".join(re.findall(r"`[^`]+`|^    .*", text, re.M))
    return set(names) - set(re.findall(r"[\w-]+", code))


def keys(value):
    """The keys of a JSON value, at any depth."""
    if isinstance(value, dict):
        return {*value, *keys(list(value.values()))}
    return set().union(*map(keys, value)) if isinstance(value, list) else set()


def test_every_command_and_option(cli):
    commands = re.findall(r"(?m)^  ([a-z]+) ", cli("--help").stdout.partition("Commands:")[2])
    assert "annotate" in commands
    names = set(commands)
    for command in commands:
        names.update(re.findall(r"--[a-z][\w-]*\w(?=[\s,])", cli(command, "--help").stdout))
    assert not undocumented(names - {"--help"}, "cli.md", "corpora.md", "vocabularies.md")


def test_every_column_summary_field_and_outcome(cli, starter, scratch):
    outputs = ("-o", "out", "--table", "table.csv", "--with-text", "--summary", "summary.json")
    cli("annotate", str(ROOT / "examples/notes"), "--model", "starter", *outputs)
    columns = next(csv.reader(Path("table.csv").read_text("utf-8").splitlines()))
    summary = json.loads(Path("summary.json").read_text("utf-8"))
    link = json.loads(cli("link", "--model", "starter", "--json", "cough").stdout)
    outcomes = {outcome.value for outcome in mcn_uima.Outcome}
    assert not undocumented({*columns, *keys(summary), *keys(link)} - outcomes, "tables.md")
    assert not undocumented(outcomes, "documents.md")


def test_every_feature_of_the_ranker(cli, starter):
    manifest = json.loads(cli("info", "--model", "starter", "--json").stdout)
    assert not undocumented(manifest["weights"], "ranker.md")


def test_every_feature_of_the_span_score():
    assert not undocumented(span_score.START, "finder.md")


def test_every_public_python_name():
    names = set(mcn_uima.__all__)
    names.update(name for name in vars(mcn_uima.Normalizer) if not name.startswith("_"))
    for public in (getattr(mcn_uima, name) for name in mcn_uima.__all__):
        if dataclasses.is_dataclass(public):
            names.update(field.name for field in dataclasses.fields(public))
    assert not undocumented(names, "python.md")
