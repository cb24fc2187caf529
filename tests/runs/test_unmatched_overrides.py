"""A run names the overrides that matched no mention."""

import json
from pathlib import Path

import pytest
from helpers import COUGH, FEVER, note, put

ROWS = [f"hot,{FEVER}", f"Mrs Secret,{COUGH}", "rash,keep-existing", "see above,CUI-less"]


@pytest.fixture
def unmatched(annotate):
    put({"in/1.xmi": note("hot"), "in/2.xmi": note("rash", COUGH), "in/3.xmi": note("fever")})

    def run(rows, options="", summary="s.json"):
        put({"o.csv": "\n".join(["text,id", *rows, ""])})
        done = annotate(f"in -o out --overrides o.csv --summary {summary} {options}")
        assert "Secret" not in done.output + Path(summary).read_text()
        return done.stdout, json.loads(Path(summary).read_text())["unmatched_overrides"]

    return run


def test_the_lines_are_named_and_a_resumed_run_counts_earlier_documents(unmatched):
    printed, lines = unmatched(ROWS)
    assert printed.endswith("Overrides that matched no mention: 2 of 4\n  o.csv: lines 3, 5\n")
    assert lines == {"o.csv": [3, 5]}
    printed, lines = unmatched(ROWS[::-1])
    assert ("Done earlier, and counted below: 3" in printed, lines) == (True, {"o.csv": [2, 4]})


def test_nothing_is_said_if_all_match_and_a_replaced_row_does_not_count(unmatched):
    put({"later.csv": f"text,id\nhot,{COUGH}\n"})
    printed, lines = unmatched(ROWS[:1], "--overrides later.csv")
    assert ("matched no mention" in printed, lines) == (False, {})


def test_each_shard_speaks_for_itself(unmatched):
    shards = [unmatched(ROWS, f"--shard {n}/2", f"s{n}.json") for n in (1, 2)]
    assert "matched no mention in shard 1/2" in shards[0][0]
    assert set.intersection(*(set(lines["o.csv"]) for _, lines in shards)) == {3, 5}
    assert sum(len(lines["o.csv"]) for _, lines in shards) == 6
