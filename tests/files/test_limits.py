"""Input that would use up the memory or the time is refused at once."""

import gzip

import pytest
from helpers import FEVER, note, put

LONG_LINE = gzip.compress(b"a" * (2**24 + 1), 1)
LARGE = gzip.compress(b"fever,C0015967\n" * 100_000)
NESTED = "[" * 200_000


@pytest.mark.parametrize(
    "command",
    [
        "build t.csv.gz -o new",
        "evaluate t.csv.gz --model {}",
        "link --input t.csv.gz --column text -o new.csv --model {}",
        "link fever --overrides t.csv.gz --model {}",
        "link fever --abbreviations t.csv.gz --model {}",
        "link fever --document t.csv.gz --model {}",
    ],
)
def test_a_line_has_a_limit(cli, model, scratch, command):
    put({"t.csv.gz": LONG_LINE})
    printed = cli(*command.format(model).split(), status=1).stderr
    assert "t.csv.gz: line 1: has more than 16,777,216 characters" in printed


@pytest.mark.parametrize(
    "command", ["report t.jsonl --documents in -o r.html", "compare t.jsonl in"]
)
def test_nesting_has_a_limit(cli, scratch, command):
    put({"t.jsonl": NESTED, "in/1.xmi": note("fever")})
    assert "nested too deeply" in cli(*command.split(), status=1).stderr


@pytest.mark.parametrize(
    "command",
    [
        "compare in in",
        "report t.csv --documents in -o r.html",
        "evaluate in --model {}",
        "evaluate gold.csv.gz --model {}",
        "evaluate brat --model {}",
        "adapt in --model {} -o new",
    ],
)
def test_unzipped_bytes_have_a_limit(annotate, cli, model, monkeypatch, command):
    put({"in/1.xmi.gz": gzip.compress(note("fever", FEVER) + b" " * 2**20), "gold.csv.gz": LARGE})
    put({"brat/1.ann": "T1\tSign 0 5\tfever\n", "brat/1.txt.gz": LARGE})
    annotate("in -o out --table t.csv")
    monkeypatch.setenv("MCN_UIMA_MAX_DOCUMENT_MIB", "1")
    printed = cli(*command.format(model).split(), status=1).stderr
    assert "more than 1 MiB, which is the limit. The environment variable MCN_UIMA_MAX" in printed
