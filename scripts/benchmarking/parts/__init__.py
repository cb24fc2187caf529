"""The parts of the benchmark. Each is a module whose `measure(bench)` returns tables by name.

docs/benchmarks.md marks the place of each table that it shows with `<!-- table: NAME -->`.
"""

from typing import NamedTuple


class Part(NamedTuple):
    """When and how a part runs."""

    on_page: bool = False
    """Whether the default run includes it. The others are slow, and need `--only`."""
    timed: bool = False
    """Whether it measures time or memory, and so runs alone."""
    offline: bool = False
    """Whether it also works with generated inputs."""


PARTS = {
    # These share the cores. The longest start first, so that the cores finish together.
    "scoreboard": Part(on_page=True),
    "accuracy": Part(on_page=True),
    "finding": Part(on_page=True),
    "encoder": Part(on_page=True),
    "abbreviations": Part(on_page=True),
    "curve": Part(on_page=True),
    "false-hits": Part(on_page=True),
    "negation": Part(on_page=True),
    "encoders": Part(),
    "large": Part(),
    "training": Part(),
    "ncbi": Part(),
    "layers": Part(),
    "ctakes": Part(on_page=True, timed=True),
    "mentions": Part(on_page=True, timed=True, offline=True),
    "agreement": Part(on_page=True, timed=True),
    "encoding": Part(on_page=True, timed=True),
    "documents": Part(on_page=True, timed=True, offline=True),
    "build": Part(on_page=True, timed=True, offline=True),
    "hierarchy": Part(on_page=True, timed=True, offline=True),
    "report": Part(on_page=True, timed=True, offline=True),
    "text": Part(timed=True),
    "million": Part(timed=True),
    "models": Part(timed=True, offline=True),
    "commands": Part(timed=True, offline=True),
    "growth": Part(timed=True, offline=True),
    "host": Part(timed=True, offline=True),
    "training-memory": Part(timed=True, offline=True),
}
