"""What the benchmark's parts share: making a model by the command line, and a percentage."""

import subprocess
import sys
from pathlib import Path


def make_model(folder: Path, *arguments: str | Path) -> Path:
    """Run an mcn-uima command that makes this model, unless an earlier run has made it."""
    if not folder.exists():
        command = [sys.executable, "-m", "mcn_uima", *map(str, arguments), "-o", str(folder)]
        subprocess.run(command, stdout=sys.stderr, check=True)
    return folder


def percent(part: int, whole: int) -> str:
    return f"{part / whole * 100:.1f}" if whole else "-"
