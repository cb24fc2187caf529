"""What the parts share. Everything measured runs in a process of its own."""

import json
import multiprocessing
import os
import shutil
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from benchmarking import material

CONCEPTS, NAMES, ALL_OF_UMLS = 434_056, 1_130_000, 4_500_000

# Nothing here may report to its makers.
_QUIET = {"ORT_DISABLE_TELEMETRY": "1", "HF_HUB_DISABLE_TELEMETRY": "1", "CI": "true"}


class ProcessResult(NamedTuple):
    """A finished process's time, memory and output."""

    seconds: float
    peak_mb: float
    printed: str

    @property
    def figures(self) -> Any:
        return json.loads(self.printed.splitlines()[-1])


class MissingLibrary(Exception):
    """A peer's library is not installed."""


@dataclass(frozen=True)
class Bench:
    """The benchmark's settings. It makes the models and runs the measured processes."""

    work: Path
    data: Path | None
    encoder: str
    small_encoder: str
    device: str
    peers: str
    scale: float
    """Of the rows, mentions and documents."""

    @property
    def mention_count(self) -> int:
        return 2_000 if self.device == "cpu" else 200_000

    def scaled(self, count: int) -> int:
        return max(round(count * self.scale), 2)

    def model(
        self, concepts: int, names: int = 0, evidence: bool = False, small: bool = False
    ) -> Path:
        encoder = self.small_encoder if small else self.encoder
        count, rows = self.scaled(concepts), names and self.scaled(names)
        folder = self.work / f"{Path(encoder).name}-{count}-{rows}-{evidence}"
        if not folder.exists():
            texts, draft = material.mentions(self.data, 20_000), self.fresh("draft")
            in_subprocess(_write_model, draft, encoder, count, rows, evidence, texts)
            draft.rename(folder)
        return folder

    def mentions(self, count: int) -> Path:
        texts = material.mentions(self.data, self.scaled(count))
        (path := self.work / "mentions.json").write_text(json.dumps(texts))
        return path

    def fresh(self, name: str) -> Path:
        shutil.rmtree(self.work / name, ignore_errors=True)
        return self.work / name

    def command(self, *arguments: object, cores: int | None = None) -> ProcessResult:
        return run(
            sys.executable, "-m", "mcn_uima", *arguments, "--device", self.device, cores=cores
        )

    def ours(self, job: str, *arguments: object, cores: int | None = None) -> ProcessResult:
        module = (sys.executable, "-m", "benchmarking.ours")
        return run(*module, job, self.device, *arguments, cores=cores)

    def peer(self, job: str, *arguments: object, cores: int | None = None) -> ProcessResult:
        script = Path(__file__).with_name("peers.py")
        return run(self.peers, "-P", script, job, self.device, *arguments, cores=cores)


def run(*command: object, cores: int | None = None) -> ProcessResult:
    chosen = sorted(os.sched_getaffinity(0))[:cores]
    os.sync()  # or it would wait for what came before to reach the disk
    start = time.perf_counter()
    with subprocess.Popen(
        list(map(str, command)),
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        env=os.environ | _QUIET,
        preexec_fn=lambda: os.sched_setaffinity(0, chosen),
    ) as process:
        assert process.stdout
        printed = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status and "ModuleNotFoundError" in printed:
        raise MissingLibrary(printed.splitlines()[-1].partition(": ")[2])
    if status:
        sys.exit(f"{command} failed:\n{printed[-2_000:]}")
    return ProcessResult(time.perf_counter() - start, usage.ru_maxrss * 1024 / 1e6, printed)


def in_subprocess(function: Callable[..., object], *arguments: object) -> None:
    """In another process, or this one's memory would count towards each later peak."""
    process = multiprocessing.get_context("spawn").Process(target=function, args=arguments)
    process.start()
    process.join()
    if process.exitcode:
        sys.exit("The material could not be made.")


def save_encoders(small: Path, full: Path | None) -> None:
    from tiny_encoder import save_tiny_encoder

    save_tiny_encoder(small)
    if full:
        save_tiny_encoder(full, full_size=True)


def _write_model(*arguments: Any) -> None:
    from benchmarking.models import write_model

    write_model(*arguments)
