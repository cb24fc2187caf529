"""Fixtures. This file needs no more than the GPU tests do: torch, transformers, lxml and click."""

import json
import shutil
import subprocess
from dataclasses import replace
from pathlib import Path

import pytest
from helpers import CONCEPTS, ROOT, build, run_command, write
from hypothesis import settings
from internals import read_vocabulary
from tiny_encoder import save_tiny_encoder

from mcn_uima import McnError, Normalizer

JARS = Path("/usr/share/java")
PACKAGES = {"uimaj-core.jar": "libuima-core-java", "hsqldb.jar": "libhsqldb-java"}

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption(
        "--require-all",
        action="store_true",
        help="fail, rather than skip, where a test lacks anything but a GPU",
    )


@pytest.fixture(scope="session")
def missing(pytestconfig):
    return pytest.fail if pytestconfig.getoption("--require-all") else pytest.skip


@pytest.fixture(scope="session")
def shared(missing):
    folder = ROOT.parent / "shared"
    if not (folder / "xmi").is_dir():
        missing("needs other people's XMI and vocabularies, in ../shared")
    return folder


@pytest.fixture(scope="session")
def run_java(missing):
    """Run a single source file against a jar of Debian's, and return the rows that it prints."""

    def run(jar, source, *arguments):
        if not (shutil.which("javac") and (JARS / jar).exists()):
            missing(f"needs a JDK and {jar}, from Debian's {PACKAGES[jar]}")
        command = ["java", "-cp", JARS / jar, ROOT / source, *arguments]
        done = subprocess.run(command, capture_output=True)
        assert done.returncode == 0, done.stderr.decode()
        return [line.split("\t") for line in done.stdout.decode().split("\n")[:-1]]

    return run


@pytest.fixture(scope="session")
def java(run_java):
    """Load a folder strictly with the example program."""

    def read(folder, typesystem=ROOT / "typesystems/ctakes.xml"):
        return run_java("uimaj-core.jar", "examples/PrintConcepts.java", typesystem, folder)

    return read


@pytest.fixture(scope="session")
def java_annotations(run_java):
    """Load a folder strictly, and return the features of each indexed annotation of a type."""

    def read(folder, typesystem, type_name):
        source = "tests/java/PrintAnnotations.java"
        rows = run_java("uimaj-core.jar", source, typesystem, folder, type_name)
        return [dict(cell.split("=", 1) for cell in row) for row in rows]

    return read


@pytest.fixture(scope="session")
def encoder(tmp_path_factory):
    return save_tiny_encoder(tmp_path_factory.mktemp("encoder"))


@pytest.fixture(scope="session")
def model(encoder, tmp_path_factory):
    return build(CONCEPTS, tmp_path_factory.mktemp("model") / "tiny", encoder, threshold=0.99)


@pytest.fixture(scope="session")
def plain_model(encoder, tmp_path_factory):
    """At threshold -1 it links every mention: it has no reranker, and no CUI of a real note."""
    concepts = [
        replace(each, id=each.id.replace("C0", "C9"), alternate_ids=()) for each in CONCEPTS
    ]
    return build(concepts, tmp_path_factory.mktemp("model") / "plain", encoder, evidence=False)


@pytest.fixture(scope="session")
def normalizer(model):
    return Normalizer(model, device="cpu")


@pytest.fixture(scope="session")
def starter(missing):
    """The real starter model, from the user's cache if it is there."""
    try:
        return Normalizer("starter", device="cpu")
    except McnError as error:
        if "could not be fetched" not in str(error):
            raise
        missing(f"needs the starter's encoder: {error}")


@pytest.fixture
def vocabulary(tmp_path):
    """Write files, and read them or else the named paths."""

    def read(files, *paths, formats=(), **filters):
        write(tmp_path, files)
        return read_vocabulary([tmp_path / p for p in paths or files], formats, **filters)

    return read


@pytest.fixture
def read(vocabulary):
    """The concepts of one file."""
    return lambda content, name="terms.tsv", **options: list(
        vocabulary({name: content}, **options).concepts
    )


@pytest.fixture
def cli(monkeypatch):
    monkeypatch.delenv("MCN_UIMA_MODEL", raising=False)
    return run_command


@pytest.fixture
def read_as(cli, model):
    """The texts as `link` spells them out, with this table of abbreviations."""

    def read(table, *texts):
        options = ["--model", model, "--abbreviations", table, "--json", "--explain"]
        lines = cli("link", *options, *texts).stdout.splitlines()
        return [json.loads(line)["read_as"] for line in lines]

    return read


@pytest.fixture
def scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def annotate(cli, model, scratch):
    """Run `annotate` with the arguments in a line, in a scratch folder."""
    return lambda line, **options: cli("annotate", "--model", model, *line.split(), **options)
