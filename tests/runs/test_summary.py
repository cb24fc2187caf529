"""`--summary`, and where a run may write it and its table."""

import json
import os
from pathlib import Path

import pytest
from helpers import model_id, note, put, sofa, xmi


def test_the_summary_has_counts_timings_and_failures(annotate, model):
    put({"in/a.xmi": note("fever"), "in/b.xmi": xmi(sofa("Secret"))})
    annotate("in -o out --summary s.json")
    put({"in/c.xmi": note("x" * 40), "in/p/d.xmi": b"", "in/e.txt": b""})
    annotate("in -o out --summary s.json", status=3)
    summary = json.loads(Path("s.json").read_text())
    assert (summary["status"], summary["model_id"]) == ("finished", model_id(model))
    counts = {"total": 4, "written": 1, "done_earlier": 2, "failed": 1, "passed_over": 1}
    assert summary["documents"] == counts
    mentions = {name: count for name, count in summary["mentions"].items() if count}
    assert mentions == {"total": 2, "linked": 1, "cuiless": 1, "truncated": 1}
    assert summary["failed"] == [
        {"document": "p/d.xmi", "input": "in/p/d.xmi", "cause": "is empty."}
    ]
    assert summary["without_mentions"] == ["b.xmi"]
    *parts, total = summary["seconds"].values()
    assert (len(parts), sum(parts)) == (3, pytest.approx(total, abs=0.01))
    annotate("in -o out --summary s.json --model nowhere", status=1)
    assert not Path("s.json").exists()


@pytest.mark.parametrize(
    "option", ["--table mine.csv", "--table mine.parquet", "--summary mine.json"]
)
def test_a_users_file_is_overwritten_only_with_force(annotate, option):
    name = option.split()[1]
    put({"in/a.xmi": note("fever"), name: "{}"})
    assert "--force" in annotate(f"in -o out {option}", status=1).stderr
    assert Path(name).read_text() == "{}"
    annotate(f"in -o out {option} --force")
    annotate(f"in -o out {option}")


@pytest.mark.parametrize(
    "options",
    [
        "--table out/t.csv",
        "--summary out/p/.s.json",
        "--table t.xlsx",
        "--with-text",
        "--summary in/a.xmi",
        "--summary t.csv --table t.csv",
    ],
)
def test_a_wrong_place_is_refused(annotate, options):
    put({"in/a.xmi": note("fever")})
    assert options.split()[0] in annotate(f"in -o out --force {options}", status=2).stderr
    assert os.listdir() == ["in"]


@pytest.mark.parametrize(
    "line",
    [
        "gone -o out",
        "in -o out --files-from gone.txt",
        "in -o out --overrides gone.csv",
        "in -o out --with-text",
        "in -o out --mistyped",
        "in -o out --shard 9/2",
        "in",
    ],
)
def test_a_refused_command_leaves_no_finished_summary(annotate, line):
    put({"in/a.xmi": note("fever")})
    annotate("in -o out --summary s.json")
    annotate("--help --summary s.json")
    assert Path("s.json").exists()
    annotate(f"{line} --summary s.json", status=2)
    assert not Path("s.json").exists()


def test_a_refused_command_deletes_neither_another_shards_summary_nor_another_file(annotate):
    put({"in/a.xmi": note("fever"), "mine.json": '{"status": "finished"}'})
    annotate("in -o out --shard 1/2 --summary s.json")
    for name in ("s.json", "mine.json"):
        annotate(f"gone -o out --shard 2/2 --summary {name}", status=2)
        assert Path(name).exists()
    annotate("gone -o out --shard 1/3 --summary s.json", status=2)
    assert not Path("s.json").exists()
