"""The examples in the docs."""

import re
import shlex

from helpers import ROOT


def test_the_python_example_runs(starter, monkeypatch):
    monkeypatch.chdir(ROOT)
    [code] = re.findall(r"```python\n(.*?)```", (ROOT / "docs/reference/python.md").read_text("utf-8"), re.S)
    exec(code, {})


def test_the_readme_shows_what_link_prints(cli, starter):
    readme = (ROOT / "README.md").read_text("utf-8")
    [(command, printed)] = re.findall(r"\$ scripts/run (.*?)\n(.*?)```", readme, re.S)
    assert cli(*shlex.split(command)).stdout == printed
