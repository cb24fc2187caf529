"""Input that would use up the memory or the time is refused at once, or read in pieces."""

import gzip
import tracemalloc

import pytest
from helpers import CONCEPTS, FEVER, note, put

from mcn_uima import Mention, limits
from mcn_uima.text import windows
from mcn_uima.training import adapt
from mcn_uima.training.adapt import NameMatcher

LONG_LINE = gzip.compress(b"a" * (limits.LONGEST_LINE + 1), 1)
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


def test_a_long_note_is_searched_for_names_in_blocks(monkeypatch):
    matcher, text = NameMatcher(CONCEPTS), "a heart attack, then high temperature and cough. " * 40
    whole = list(matcher.find(text))
    assert len(whole) == 120
    for size in range(7, 20):
        monkeypatch.setattr(adapt, "_WORDS_AT_ONCE", size)
        assert list(matcher.find(text)) == whole
    text *= 50
    tracemalloc.start()
    assert sum(1 for _ in matcher.find(text)) == 6_000
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < len(text)


def test_a_note_is_searched_once_for_all_mentions_of_a_text():
    text = "".join(f"CP on day {day}.\n" for day in range(100, 400))
    windows.occurrences.cache_clear()
    for begin in range(0, len(text), 15):
        context = windows.Context.of(Mention("CP", None, text, begin, begin + 2))
        assert len(windows.windows_of(context)[1]) == 4
    assert windows.occurrences.cache_info().misses == 1
