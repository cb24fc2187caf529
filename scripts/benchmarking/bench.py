"""What the parts share: the settings, running and timing a command, and the cache of models."""

import fcntl
import hashlib
import json
import multiprocessing
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, Self, TypeVar

import click

from benchmarking.data import Corpus, Data

_HERE = Path(__file__).resolve().parent
ROOT = _HERE.parents[1]
MINILM = "sentence-transformers/all-MiniLM-L6-v2"
BERT = "google-bert/bert-base-uncased"
"""It has the architecture and the size of SapBERT, the product's default encoder."""

_NO_TELEMETRY = {"ORT_DISABLE_TELEMETRY": "1", "HF_HUB_DISABLE_TELEMETRY": "1", "CI": "true"}

T = TypeVar("T")


class Run(NamedTuple):
    """A finished command's time, peak memory and standard output."""

    seconds: float
    peak_mb: float
    """Of its largest process."""
    output: str

    def json(self) -> Any:
        return json.loads(self.output)


class MissingLibrary(click.ClickException):
    """A command failed because a Python library is not installed."""


@dataclass(frozen=True)
class Bench:
    """The settings of a run, with the methods by which a part drives mcn-uima and its peers."""

    data: Data
    work: Path
    cache: Path
    """The folder for what this version of the product made."""
    scratch: Path
    """The running part's own folder. It is kept until that part runs again."""
    encoder: str
    large_encoder: str
    tiny_encoder: str
    scale: float
    device: str
    gpu: str | None
    peers: str | None
    """The peers' interpreter, if it is not that of their own environments."""

    @classmethod
    def prepare(
        cls,
        data: Data,
        work: Path,
        encoder: str,
        tiny: bool,
        scale: float,
        device: str,
        peers: str | None,
    ) -> Self:
        """Find the device, and generate the encoders that are not downloaded."""
        small = large = generated_encoder(work, "tiny")
        if tiny:
            encoder = small
        else:
            large = BERT if data.folder else generated_encoder(work, "full-size")
        gpu = None if device == "cpu" else in_process(_gpu_name, device)
        device = device if device != "auto" else "cuda" if gpu else "cpu"
        cache = work / "cache" / digest(ROOT / "mcn_uima")
        return cls(data, work, cache, work, encoder, large, small, scale, device, gpu, peers)

    def scaled(self, count: int) -> int:
        return max(round(count * self.scale), 2)

    def fresh(self, name: str) -> Path:
        """A path in the scratch folder, with no folder there yet."""
        shutil.rmtree(self.scratch / name, ignore_errors=True)
        return self.scratch / name

    def command(self, name: str, *arguments: object, cores: int | None = None) -> Run:
        """Run a command of mcn-uima."""
        device = () if name in ("compare", "report") else ("--device", self.device)
        return run(sys.executable, "-m", "mcn_uima", name, *arguments, *device, cores=cores)

    def evaluate(self, model: Path, gold: Path, *options: object) -> dict[str, Any]:
        return dict(self.command("evaluate", gold, "--model", model, "--json", *options).json())

    def peer(self, job: str, *arguments: object, cores: int | None = None) -> Run:
        """Run a job of peers.py in the peers' environment."""
        python, script = self.peers or _install("peers"), _HERE / "peers.py"
        return run(python, "-P", script, job, self.device, *arguments, cores=cores)

    def fasthpocr(self, texts: Path) -> Run:
        """Run FastHPOCR on a folder of texts. Its index is kept when the product changes."""
        script = _HERE / "fasthpocr.py"
        command = (self.peers or _install("fasthpocr"), "-P", script)
        folder = self.work / "fasthpocr" / digest(script, script.with_suffix(".txt"))
        index = _made_once(folder, lambda draft: run(*command, "index", draft))
        return run(*command, "annotate", index, texts)

    def cached(self, name: str, inputs: Sequence[object], make: Callable[[Path], object]) -> Path:
        """The folder that `make` writes, kept until the product's code or an input changes."""
        return _made_once(self.cache / f"{name}-{digest(self.device, *inputs)}", make)

    def model(self, *command: Any) -> Path:
        """The cached model that a `build`, `train` or `adapt` command makes."""
        return self.cached(command[0], command, lambda folder: self.command(*command, "-o", folder))

    def built(self, *vocabularies: str | Path, encoder: str | None = None) -> Path:
        """`build`'s default model. A vocabulary is a name in the data folder, or a path."""
        files = (self.data[each] if isinstance(each, str) else each for each in vocabularies)
        return self.model("build", *files, "--encoder", encoder or self.encoder)

    def trained(self, corpus: Corpus, *options: object) -> Path:
        """The built model after `train --add-dev`. With `--dev`, it does not see the dev set."""
        dev = ("--dev-share", 0.2) if self.data.dev else ("--dev", self.data[corpus.dev])
        start = ("--model", self.built(*corpus.vocabularies))
        labels = (self.data[corpus.train], *dev, "--add-dev", *corpus.options)
        return self.model("train", *labels, *start, *options)

    def ctakes(self, texts: Mapping[str, str], vocabulary: Path) -> Path:
        """cTAKES's output for these texts. It is kept when the product changes."""

        def make(output: Path) -> None:
            notes = write_texts(self.fresh("texts"), texts)
            run(ROOT / "scripts/ctakes", notes, "-o", output, "--model", self.built(vocabulary))

        return _made_once(self.work / "ctakes" / digest(sorted(texts.items()), vocabulary), make)


def write_texts(folder: Path, texts: Mapping[str, str]) -> Path:
    folder.mkdir()
    for name, text in texts.items():
        (folder / f"{name}.txt").write_bytes(text.encode())
    return folder


def all_cores() -> int:
    return len(os.sched_getaffinity(0))


def run(*command: object, cores: int | None = None) -> Run:
    """Run a command on so many cores, by default all, and measure it."""
    words = list(map(str, command))
    environment = os.environ | _NO_TELEMETRY
    if cores:
        chosen = sorted(os.sched_getaffinity(0))[:cores]
        words = ["taskset", "--cpu-list", ",".join(map(str, chosen)), *words]
        environment["OMP_NUM_THREADS"] = str(len(chosen))
    os.sync()  # so that the command does not wait for earlier writes to reach the disk
    with tempfile.TemporaryFile("w+") as log:
        start = time.perf_counter()
        with subprocess.Popen(words, stdout=subprocess.PIPE, stderr=log, env=environment) as child:
            assert child.stdout
            output = child.stdout.read().decode()
            _, status, usage = os.wait4(child.pid, 0)
        seconds = time.perf_counter() - start
        log.seek(0)
        errors = log.read()
    if status and "ModuleNotFoundError" in errors:
        raise MissingLibrary(errors.splitlines()[-1].partition(": ")[2])
    if status:
        raise click.ClickException(f"{' '.join(words)} failed:\n{errors[-2_000:]}")
    return Run(seconds, usage.ru_maxrss * 1024 / 1e6, output)


def in_process(function: Callable[..., T], *arguments: object, threads: int | None = None) -> T:
    """Call a function in a new process.

    A child's peak memory starts from its parent's, so a timed part does all heavy work this way.
    """
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        pool.submit(_set_threads, threads).result()
        return pool.submit(function, *arguments).result()


def _set_threads(threads: int | None) -> None:
    if threads:
        os.environ["OMP_NUM_THREADS"] = str(threads)


def timed(work: Callable[..., T], *arguments: object) -> tuple[float, T]:
    """The seconds that a call takes, and its result."""
    start, result = time.perf_counter(), work(*arguments)
    return time.perf_counter() - start, result


def digest(*inputs: object) -> str:
    """A short hash of these values. A path counts by its content, and a model by its manifest."""
    hashed = hashlib.sha256()
    for each in inputs:
        if not isinstance(each, Path):
            hashed.update(repr(each).encode())
        elif (each / "manifest.json").exists():
            hashed.update((each / "manifest.json").read_bytes())
        else:
            for path in sorted([each, *each.rglob("*")]):
                if path.is_file() and "__pycache__" not in path.parts:
                    hashed.update(bytes(path.relative_to(each)) + path.read_bytes())
    return hashed.hexdigest()[:12]


def _made_once(folder: Path, make: Callable[[Path], object]) -> Path:
    """The folder appears whole or not at all, and parts that need it wait for one another."""
    folder.parent.mkdir(parents=True, exist_ok=True)
    with folder.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not folder.exists():
            shutil.rmtree(draft := folder.with_suffix(".partial"), ignore_errors=True)
            make(draft)
            draft.rename(folder)
    return folder


def _install(name: str) -> Path:
    """The interpreter of an environment that has the requirements in NAME.txt.

    The backends of peers.py need an older transformers than ours. FastHPOCR needs no torch.
    """
    folder, wanted = ROOT / ".venv" / name, _HERE / f"{name}.txt"
    python, stamp = folder / "bin/python", folder / "installed"
    if not (stamp.exists() and stamp.read_bytes() == wanted.read_bytes()):
        click.echo(f"Installing {wanted.name} into {folder}.", err=True)
        run(sys.executable, "-m", "venv", folder)
        run(python, "-m", "pip", "install", "-c", ROOT / "scripts/constraints.txt", "-r", wanted)
        shutil.copy(wanted, stamp)
    return python


def generated_encoder(work: Path, shape: str) -> str:
    """The folder of a random encoder, with one of the shapes in tiny_encoder.py."""
    folder = work / "encoders" / shape
    return str(_made_once(folder, lambda draft: in_process(_save_encoder, draft, shape)))


def _save_encoder(folder: Path, shape: str) -> None:
    from tiny_encoder import save_tiny_encoder  # slow: it imports torch

    save_tiny_encoder(folder, shape)


def _gpu_name(device: str) -> str | None:
    import torch

    if not torch.cuda.is_available():
        return None
    return torch.cuda.get_device_name(None if device == "auto" else device)
