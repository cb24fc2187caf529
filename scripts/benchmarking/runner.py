"""The scheduler: it runs each part in a process of its own, and stores the part's tables."""

import importlib
import json
import os
import re
import subprocess
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import click

from benchmarking.bench import ROOT, Bench, all_cores, digest, in_process
from benchmarking.parts import PARTS
from benchmarking.tables import Tables

_HARNESS = Path(__file__).parent


def run_parts(bench: Bench, names: Sequence[str], *, resume: bool) -> Tables:
    """Run the untimed parts side by side, and then the timed parts one at a time."""

    def run(name: str, cores: int) -> Tables:
        stored = _result_file(bench, name)
        if resume and stored.exists():
            took = "stored by an earlier run"
        else:
            start = time.perf_counter()
            tables: Tables = in_process(measure, bench, name, threads=cores)
            (draft := stored.with_suffix(".partial")).write_text(json.dumps(tables), "utf-8")
            draft.replace(stored)
            took = f"{(time.perf_counter() - start) / 60:.1f} minutes"
        tables = dict(json.loads(stored.read_bytes()))
        click.echo("\n\n".join([f"\n## {name} ({took})", *tables.values()]))
        return tables

    untimed = [name for name in names if not PARTS[name].timed]
    lanes = max(min(len(untimed), all_cores()), 1)
    with ThreadPoolExecutor(lanes) as pool:
        results = list(pool.map(run, untimed, [all_cores() // lanes] * len(untimed)))
    results += [run(name, all_cores()) for name in names if PARTS[name].timed]
    return {name: table for tables in results for name, table in tables.items()}


def measure(bench: Bench, name: str) -> Tables:
    """Run one part in this process, with an empty scratch folder."""
    module = importlib.import_module(f"benchmarking.parts.{name.replace('-', '_')}")
    scratch = replace(bench, scratch=bench.work / "scratch").fresh(name)
    scratch.mkdir(parents=True)
    tables: Tables = module.measure(replace(bench, scratch=scratch))
    return tables


def _result_file(bench: Bench, name: str) -> Path:
    """A result is valid for one version of the product and of the part, and one set of options."""
    source = _HARNESS / "parts" / f"{name.replace('-', '_')}.py"
    key = digest(repr(bench), source, *sorted(_HARNESS.glob("*.py")))
    bench.cache.mkdir(parents=True, exist_ok=True)
    return bench.cache / f"{name}-{key}.json"


def describe_run(bench: Bench) -> str:
    """The sentence that names the commit and the machine."""
    commit = _git("rev-parse", "--short", "HEAD") or "unknown"
    if _git("status", "--porcelain", "--", "mcn_uima", "scripts"):
        commit += " with uncommitted changes"
    cpuinfo = Path("/proc/cpuinfo").read_text()
    model = re.search(r"model name\s*: (.*)", cpuinfo)
    vectors = "AVX-512" if "avx512f" in cpuinfo else "AVX2" if "avx2" in cpuinfo else "no AVX2"
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 1e9
    return (
        f"Measured at commit {commit}, on {all_cores()} cores of {model[1] if model else 'a CPU'} "
        f"with {vectors}, {memory:.0f} GB of memory and {bench.gpu or 'no GPU'}."
    )


def _git(*arguments: str) -> str:
    """Git's output, or nothing on a host that has no git or no repository."""
    try:
        done = subprocess.run(["git", "-C", ROOT, *arguments], capture_output=True, text=True)
    except FileNotFoundError:
        return ""
    return done.stdout.strip()
