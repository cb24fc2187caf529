"""The commands of docs/guides/update.md."""

import re
import shlex
import shutil
from pathlib import Path

from helpers import ROOT

SAVED_FILE = r"`([^`\s]+)`:\n\n```csv\n(.*?)```"


def test_the_guide_runs_and_shows_what_its_commands_print(cli, starter, scratch):
    shutil.copytree(ROOT / "examples/notes", "notes")
    tutorial, guide = (
        (ROOT / "docs" / p).read_text("utf-8") for p in ("tutorial.md", "guides/update.md")
    )
    for name, content in re.findall(SAVED_FILE, tutorial + guide, re.S):
        Path(name).write_text(content, "utf-8")
    commands = re.findall(r"(?m)^\$ mcn-uima (.*)\n((?:(?!\$ |```).*\n)*)", guide)
    assert len(commands) == 5
    for command, shown in commands:
        assert cli(*shlex.split(command)).stdout.endswith(shown.removeprefix("...\n"))
