"""The examples and links in the README and the docs."""

import re
import shlex
import shutil
from pathlib import Path

import pytest
from helpers import ROOT

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").rglob("*.md"))]
_SCORE = re.compile(r"\b[01]\.\d{3}\b")


def scores_in(text):
    return list(map(float, _SCORE.findall(text)))


def test_the_python_example_runs(starter, monkeypatch):
    monkeypatch.chdir(ROOT)
    page = (ROOT / "docs/reference/python.md").read_text("utf-8")
    [code] = re.findall(r"```python\n(.*?)```", page, re.S)
    exec(code, {})


def test_the_readme_shows_what_link_prints(cli, starter):
    readme = (ROOT / "README.md").read_text("utf-8")
    examples = re.findall(r"\$ scripts/run (.*?)\n(.*?)```", readme, re.S)
    assert len(examples) == 2
    for command, printed in examples:
        assert cli(*shlex.split(command)).stdout == printed


def test_the_tutorial_runs_and_shows_what_its_commands_print(cli, starter, scratch):
    shutil.copytree(ROOT / "examples/notes", "notes")
    tutorial = (ROOT / "docs/tutorial.md").read_text("utf-8")
    saved_file = r"`([^`\s]+)`:\n\n```csv\n(.*?)```"
    console = r"```console\n\$ mcn-uima (.*?)\n(.*?)```"
    commands = []
    for name, content, command, shown in re.findall(f"{saved_file}|{console}", tutorial, re.S):
        if name:
            Path(name).write_text(content, "utf-8")
            continue
        commands.append(command)
        printed = cli(*shlex.split(command)).stdout
        if shown:
            assert _SCORE.sub("", printed) == _SCORE.sub("", shown)
            # A processor that has int8 rounds differently.
            assert scores_in(printed) == pytest.approx(scores_in(shown), abs=0.02)
    assert commands == re.findall(r"(?m)^(?:\$ )?mcn-uima (.*)", tutorial)
    assert 'cui="C0008031"' in Path("linked/emergency-visit.txt.xmi").read_text("utf-8")


def prose(page):
    return re.sub(r"```.*?```", "", page.read_text("utf-8"), flags=re.S)


def anchors(page):
    """The anchors that GitHub makes of a page's headings."""
    headings = re.findall(r"(?m)^#+ (.*)", prose(page))
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def broken_links(page):
    broken = []
    for link in re.findall(r"\]\((?!https?://)([^)]+)\)", prose(page)):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            broken.append(link)
    return broken


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.relative_to(ROOT).as_posix())
def test_every_relative_link_and_anchor_resolves(page):
    assert broken_links(page) == []


def test_a_missing_page_or_anchor_is_a_broken_link(tmp_path):
    page = tmp_path / "a.md"
    page.write_text("# A `b`\n[1](#a-b) [2](a.md#a-b) [3](b.md) [4](#c)\n```sh\n# c\n```\n")
    assert broken_links(page) == ["b.md", "#c"]
