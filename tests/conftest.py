"""Fixtures. This file needs no more than the GPU tests do: torch, transformers, lxml and click."""

import shutil
import string
import subprocess
from pathlib import Path

import pytest
import torch
import transformers
from click.testing import CliRunner
from helpers import CONCEPTS, ROOT, build
from hypothesis import settings

from mcn_uima import McnError, Normalizer
from mcn_uima.cli import main

UIMA_JAR = Path("/usr/share/java/uimaj-core.jar")

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption(
        "--require-all",
        action="store_true",
        help="fail, rather than skip, without Java, the reference data or the starter's encoder",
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
def java(missing):
    """Load a folder strictly with the example program, and return the rows that it prints."""
    if not (shutil.which("javac") and UIMA_JAR.exists()):
        missing("needs a JDK and Debian's libuima-core-java")

    def read(folder, typesystem=ROOT / "typesystems/ctakes.xml"):
        command = [
            "java",
            "-cp",
            UIMA_JAR,
            ROOT / "examples/PrintConcepts.java",
            typesystem,
            folder,
        ]
        done = subprocess.run(command, capture_output=True)
        assert done.returncode == 0, done.stderr.decode()
        return [line.split("\t") for line in done.stdout.decode().split("\n")[:-1]]

    return read


@pytest.fixture(scope="session")
def encoder(tmp_path_factory):
    """A random BERT over letters. Equal texts have cosine 1, and others stay well below 0.99."""
    folder = tmp_path_factory.mktemp("encoder")
    letters = string.ascii_lowercase + string.digits
    tokens = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *string.punctuation, *letters]
    tokens += [f"##{letter}" for letter in letters]
    config = transformers.BertConfig(
        vocab_size=len(tokens),
        hidden_size=64,
        num_hidden_layers=1,
        num_attention_heads=2,
        intermediate_size=64,
        max_position_embeddings=64,
        initializer_range=0.2,
    )
    torch.manual_seed(0)
    transformers.BertModel(config).save_pretrained(folder)
    # vocab.txt and no tokenizer.json, like the paper's SapBERT checkpoint.
    (folder / "vocab.txt").write_text("\n".join(tokens))
    return folder


@pytest.fixture(scope="session")
def model(encoder, tmp_path_factory):
    return build(CONCEPTS, tmp_path_factory.mktemp("model") / "tiny", encoder, threshold=0.99)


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
def cli(monkeypatch):
    monkeypatch.delenv("MCN_UIMA_MODEL", raising=False)

    def run(*arguments, status=0, **options):
        result = CliRunner().invoke(main, [*map(str, arguments)], catch_exceptions=False, **options)
        assert result.exit_code == status, result.output
        return result

    return run
