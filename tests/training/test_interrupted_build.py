import os
import shutil
import signal
import subprocess
import sys

import pytest
from helpers import files, words
from internals import watch_encoder

from mcn_uima.model.staging import open_staging
from mcn_uima.training import build

BLOCK = 8  # concepts, of two names each


@pytest.fixture
def run(cli, encoder, tmp_path, monkeypatch):
    """Build a table of five blocks, and return the messages and how many names were encoded."""
    monkeypatch.setattr(build, "_CONCEPTS_AT_ONCE", BLOCK)

    def run(output, *options, stop_after=None, word="name", encoder=encoder):
        encoded = []

        def count(texts, job):
            if job == "build":
                if stop_after is not None and len(encoded) == 2 * BLOCK * stop_after:
                    raise KeyboardInterrupt
                encoded.extend(texts)

        table = tmp_path / "terms.tsv"
        table.write_text("".join(f"{n}\t{word} {n}\n{n}\t{n} too\n" for n in range(5 * BLOCK)))
        command = ["build", table, "-o", tmp_path / output, "--encoder", encoder, *options]
        with monkeypatch.context() as patch:
            watch_encoder(patch, count)
            return cli(*command, status=0 if stop_after is None else 1).stderr, len(encoded)

    return run


@pytest.mark.parametrize("rows", ["names", "concepts"])
def test_a_build_continues_and_gives_the_same_bytes(run, tmp_path, rows):
    messages, _ = run("m", "--rows", rows, stop_after=4)
    assert "The same command continues" in messages
    assert not (tmp_path / "m").exists()

    messages, encoded = run("m", "--rows", rows)
    assert "Continuing an interrupted build, which encoded 48 names" in messages
    assert "80/80 names, 00:00 left" in messages
    assert encoded == 32
    run("whole", "--rows", rows)
    assert files(tmp_path / "m") == files(tmp_path / "whole")
    assert sorted(os.listdir(tmp_path)) == ["m", "terms.tsv", "whole"]


@pytest.mark.parametrize("size", [0, 50, 5_000, 12_416, 14_000])
def test_a_torn_last_block_is_encoded_again(run, tmp_path, size):
    run("m", stop_after=4)
    [rows] = tmp_path.glob(".m.unfinished/*/rows/names.npy")
    rows.write_bytes(rows.read_bytes()[: max(size - 100, 0)].ljust(size, b"\0"))
    run("m")
    run("whole")
    assert files(tmp_path / "m") == files(tmp_path / "whole")


def test_rows_are_reused_only_for_the_same_names_and_encoder(run, encoder, tmp_path):
    other = shutil.copytree(encoder, tmp_path / "other")
    run("m", stop_after=4, encoder=other)
    changes = [("--max-tokens=9",), ("--pooling=cls",), ("--rows=concepts",)]
    attempts = [run("m", *options, stop_after=1, encoder=other) for options in changes]
    attempts.append(run("m", stop_after=1, word="term", encoder=other))
    weights = bytearray((other / "model.safetensors").read_bytes())
    weights[-4] ^= 1
    (other / "model.safetensors").write_bytes(weights)
    attempts.append(run("m", stop_after=1, encoder=other))
    for messages, _ in attempts:
        assert ("Starting afresh" in messages, "Continuing" in messages) == (True, False)
    # None of those cost the first its work, and the rows do not depend on the threshold.
    assert run("m", "--threshold=0.5")[1] == 32


def test_the_old_model_stays_until_the_new_one_is_whole(run, model, tmp_path):
    shutil.copytree(model, tmp_path / "m")
    run("m", "--force", stop_after=3)
    assert files(tmp_path / "m") == files(model)
    assert run("m", "--force")[1] == 48
    assert files(tmp_path / "m") != files(model)


def test_two_builds_do_not_share_a_folder(cli, encoder, tmp_path):
    (tmp_path / "a.tsv").write_text("1\tFever\n")
    with open_staging(tmp_path / "m", force=False) as workshop:
        command = ["build", tmp_path / "a.tsv", "-o", tmp_path / "m", "--encoder", encoder]
        assert "another process" in cli(*command, status=1).stderr
        assert workshop.path.exists()


def test_a_killed_process_is_continued(cli, encoder, tmp_path):
    rows = (f"{n}\t{name}\n" for n, name in enumerate(words(2_100, seed=0)))  # three blocks
    (tmp_path / "a.tsv").write_text("".join(rows))
    command = ["build", tmp_path / "a.tsv", "--encoder", encoder, "--device=cpu", "-o"]
    doomed = (
        "import os, mcn_uima.cli, mcn_uima.training.build as build;"
        "build.write_name_concepts = lambda *_: os.kill(os.getpid(), 9); mcn_uima.cli.main()"
    )
    killed = subprocess.run([sys.executable, "-c", doomed, *command, tmp_path / "m"])
    assert killed.returncode == -signal.SIGKILL
    assert "which encoded 2,048 names" in cli(*command, tmp_path / "m").stderr
    cli(*command, tmp_path / "whole")
    assert files(tmp_path / "m") == files(tmp_path / "whole")
