"""A model with one changed bit must be refused, and never give other answers."""

import json
import os
import shutil
import zlib
from pathlib import Path

import numpy as np
import pytest
from helpers import RELEASED, manifest_of, model_id

from mcn_uima import McnError, Normalizer


def flip(path, offset, bit=0):
    """Change one bit, and keep the modification time, as a copy tool does."""
    status = path.stat()
    with path.open("r+b") as file:
        [byte] = os.pread(file.fileno(), 1, offset)
        os.pwrite(file.fileno(), bytes([byte ^ 1 << bit]), offset)
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))


@pytest.fixture
def copy(model, tmp_path, monkeypatch):
    monkeypatch.setenv("MCN_UIMA_CACHE", str(tmp_path / "cache"))
    return shutil.copytree(model, tmp_path / "copy")


@pytest.fixture
def large_file(copy):
    """A file of the model that is large enough to be verified only once."""

    def checksum(data):
        return f"crc32:{zlib.crc32(data):08x}"

    path = copy / "rows/large.npy"
    path.touch()
    os.truncate(path, 2**26)
    manifest = manifest_of(copy)
    checksums = manifest["checksums"]
    del checksums["manifest.json"]
    checksums["rows/large.npy"] = checksum(bytes(2**26))
    checksums["manifest.json"] = checksum(json.dumps(manifest, sort_keys=True).encode())
    (copy / "manifest.json").write_text(json.dumps(manifest))
    return path


@pytest.mark.parametrize("released", [None, "model-3-trained"])
def test_a_bit_in_any_file_is_noticed(copy, tmp_path, released):
    folder = shutil.copytree(RELEASED / released, tmp_path / "old") if released else copy
    paths = [path for path in folder.rglob("*.*") if path.name != "manifest.json"]
    assert len(paths) >= 10
    for path in paths:
        flip(path, path.stat().st_size // 2)
        with pytest.raises(McnError, match=f"{path.name} is not as it was written"):
            Normalizer(folder)
        flip(path, path.stat().st_size // 2)


def test_a_bit_in_any_byte_of_the_manifest_is_noticed(copy):
    path = copy / "manifest.json"
    for offset in range(path.stat().st_size):
        flip(path, offset)
        with pytest.raises(McnError):
            Normalizer(copy)
        flip(path, offset)


def test_a_manifest_may_have_windows_line_ends(copy, model):
    path = copy / "manifest.json"
    path.write_bytes(path.read_bytes().replace(b"\n", b"\r\n"))
    assert model_id(copy) == model_id(model)


def test_a_released_manifest_cannot_lose_its_checksums(tmp_path):
    path = shutil.copytree(RELEASED / "model-3-built", tmp_path / "old") / "manifest.json"
    flip(path, path.read_bytes().index(b"checksums"))
    with pytest.raises(McnError, match="has no checksums"):
        Normalizer(path.parent)


def test_a_bit_in_a_large_file_is_noticed_after_it_was_verified(cli, copy, large_file):
    cli("info", "--model", copy)
    flip(large_file, 100_000)  # between the blocks that format 3 samples
    with pytest.raises(McnError, match=r"large\.npy is not as it was written"):
        Normalizer(copy)


def test_only_info_verify_reads_a_verified_large_file_again(cli, copy, large_file, monkeypatch):
    cli("info", "--model", copy)
    assert "every byte" in cli("info", "--model", copy, "--verify").stderr
    # A disk that decays returns other bytes, and leaves the file's status as it was.
    real_open, decayed = Path.open, copy / "concepts.sqlite"
    monkeypatch.setattr(
        Path, "open", lambda p, *a, **k: real_open(decayed if p == large_file else p, *a, **k)
    )
    cli("info", "--model", copy)
    assert "large.npy" in cli("info", "--model", copy, "--verify", status=1).stderr
    assert "large.npy" in cli("info", "--model", copy, status=1).stderr


def test_a_cache_that_cannot_be_written_is_no_error(cli, copy, large_file, tmp_path):
    (tmp_path / "cache").write_text("not a folder")
    cli("info", "--model", copy)


@pytest.mark.parametrize(
    ("name", "unchecked"),
    [("model-2", "Nothing was verified"), ("model-3-built", "covers: manifest.json.")],
)
def test_verify_says_what_an_old_format_cannot_check(cli, name, unchecked):
    printed = cli("info", "--model", RELEASED / name, "--verify", "--json")
    assert unchecked in printed.stderr
    assert json.loads(printed.stdout)["concepts"]


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("exact", [False, True])
@pytest.mark.parametrize("value", [np.nan, np.inf, 1e30])
@pytest.mark.parametrize("name", ["model-1", "model-2"])
def test_impossible_scores_are_refused_where_there_is_no_checksum(tmp_path, name, value, exact):
    path = shutil.copytree(RELEASED / name, tmp_path / "old") / "rows/names.npy"
    rows = np.load(path)
    rows[3, 5], rows[4, 5] = value, -value
    np.save(path, rows)
    with pytest.raises(McnError, match="is damaged"):
        Normalizer(tmp_path / "old", device="cpu", exact=exact).link(["fever", "cold"])
