"""The harness itself: its command line, its caches and its page."""

import os
import re
import shlex
import subprocess
import sys
from dataclasses import replace

import pytest
from benchmark_tools import quick_bench
from benchmarking import runner
from benchmarking.__main__ import main
from benchmarking.bench import digest
from benchmarking.parts import PARTS
from benchmarking.tables import with_blocks
from click.testing import CliRunner
from helpers import ROOT, write

from mcn_uima.cli import main as mcn_uima

PAGE = (ROOT / "docs/benchmarks.md").read_text()


def test_the_benchmark_runs_with_no_data_and_no_network(tmp_path):
    write(tmp_path, {"page.md": PAGE})
    command = [ROOT / "scripts/benchmark", "--tiny", "--offline", "--scale", "0.002"]
    command += ["--only", "documents", "--work", tmp_path, "--page", "page.md", "--device", "cpu"]
    environment = os.environ | {"PYTHON": sys.executable, "HF_HUB_OFFLINE": "1"}
    printed = subprocess.check_output(command, cwd=tmp_path, env=environment, text=True)
    [row] = re.findall(r"\| mcn-uima, 1 core \|.*", printed)
    page = (tmp_path / "page.md").read_text()
    assert row in page
    assert "<!-- table: run -->\nMeasured at commit " in page


def test_a_part_that_needs_the_public_files_is_refused_offline():
    result = CliRunner().invoke(main, ["--offline", "--only", "scoreboard"])
    assert result.exit_code == 2
    assert "scoreboard needs the public files" in result.output


def test_a_run_resumes_at_the_parts_without_a_result_for_its_code_and_options(
    tmp_path, monkeypatch
):
    ran = []
    monkeypatch.setattr(runner, "in_process", lambda _, __, part, threads: ran.append(part) or {})
    bench = quick_bench(None, tmp_path)
    runner.run_parts(bench, ["build"], resume=True)
    runner.run_parts(bench, ["build", "report"], resume=True)
    assert ran == ["build", "report"]
    runner.run_parts(bench, ["build"], resume=False)
    runner.run_parts(replace(bench, scale=2), ["build"], resume=True)
    runner.run_parts(replace(bench, cache=tmp_path / "other code"), ["build"], resume=True)
    assert ran[2:] == ["build"] * 3


def test_the_cache_key_follows_the_content_of_code_and_inputs(tmp_path):
    write(tmp_path, {"code/a.py": "1"})
    before = digest(tmp_path / "code")
    write(tmp_path, {"code/__pycache__/a.pyc": "1"})
    assert digest(tmp_path / "code") == before
    write(tmp_path, {"code/a.py": "2"})
    assert digest(tmp_path / "code") != before


def test_what_failed_half_way_is_not_cached(tmp_path):
    def fail(folder):
        write(folder, {"half": ""})
        raise OSError

    bench = quick_bench(None, tmp_path)
    with pytest.raises(OSError, match=r"^$"):
        bench.cached("model", [], fail)
    made = bench.cached("model", [], lambda folder: write(folder, {"whole": ""}))
    assert [path.name for path in made.iterdir()] == ["whole"]
    assert bench.cached("model", [], fail) == made


def test_only_the_marked_tables_are_rewritten():
    page = "A.\n\n<!-- table: a -->\n{}\nB.\n\n| x |\n\n<!-- table: b -->\n| kept |\n"
    for old in ("", "| old |\n| older |\n"):
        new = with_blocks(page.format(old), {"a": "| new |", "unmarked": "| other |"})
        assert new == page.format("| new |\n")


def test_the_page_names_every_part_and_has_a_place_for_the_tables_of_the_default_run():
    assert all(f"`{name}`" in PAGE for name in PARTS)
    parts = ROOT / "scripts/benchmarking/parts"
    shown = ["text", "million", *(name for name, part in PARTS.items() if part.on_page)]
    sources = (parts / f"{name.replace('-', '_')}.py" for name in shown)
    tables = {name for p in sources for name in re.findall(r'"([\w-]+)": table', p.read_text())}
    assert sorted(re.findall(r"<!-- table: (\S+) -->", PAGE)) == sorted({"run", *tables})


def test_the_commands_for_licensed_corpora_are_valid_usage(tmp_path, monkeypatch):
    lines = re.findall(r"(?m)^mcn-uima (?:build|train|evaluate) .*", PAGE.replace("\\\n", ""))
    assert len(lines) == 6
    monkeypatch.chdir(tmp_path)
    for _, name, *arguments in map(shlex.split, lines):
        for folder in ("META", *(word for word in arguments if "/" in word)):
            (tmp_path / folder).mkdir(parents=True, exist_ok=True)
        mcn_uima.commands[name].make_context(name, arguments)
