"""`build`, `info`, and the folder between them."""

import hashlib
import json
import os
import shutil
import socket
import subprocess
import sys

import numpy as np
import pytest
import transformers
from helpers import CONCEPTS, FEVER, RELEASED, build, files, manifest_of, model_id, write

from mcn_uima import McnError, Normalizer


@pytest.fixture
def table(tmp_path):
    path = tmp_path / "terms.tsv"
    path.write_text(f"id\tname\n{FEVER}\tFever\n{FEVER}\tPyrexia\nL1\tWobbly\n")
    return path


def test_info_tells_what_build_was_given(cli, encoder, table, tmp_path):
    options = "--rows concepts --pooling cls --threshold 0.5 --temperature 0.1 --max-tokens 16"
    options += " --mention-class labmention"
    built = cli("build", table, "-o", tmp_path / "m", "--encoder", encoder, *options.split())
    assert "Encoding: 100%" in built.stderr
    assert cli("info", "--model", tmp_path / "m").stdout == built.stdout
    assert "0.5, not fitted" in built.stdout
    manifest = json.loads(cli("info", "--model", tmp_path / "m", "--json").stdout)
    assert manifest.pop("checksums").keys() == files(tmp_path / "m").keys()
    assert manifest == {
        "format_version": 7,
        "adapted": None,
        "label_contexts": 0,
        "encoder": {
            "name": str(encoder),
            "revision": None,
            "pooling": "cls",
            "max_tokens": 16,
            "int8": False,
        },
        "layout": "concepts",
        "matrices": {"concepts": {"dtype": "float32", "rows": 2, "dimensions": 64}},
        "concepts": 2,
        "temperature": 0.1,
        "threshold": 0.5,
        "threshold_fitted": False,
        "threshold_given": True,
        "mention_classes": ["LabMention"],
        "sources": [
            {"name": "terms.tsv", "sha256": hashlib.sha256(table.read_bytes()).hexdigest()}
        ],
        "filters": [],
        "weights": {},
        "span_weights": {},
        "spread": 1.0,
        "slope": None,
        "labels": 0,
        "calibrated_temperature": None,
        "cuiless_score": None,
        "held_out": 0,
        "training": None,
        "dev": None,
    }


def test_the_same_build_gives_the_same_bytes_and_no_pickle(encoder, model, tmp_path):
    again = files(build(CONCEPTS, tmp_path / "again", encoder, threshold=0.99))
    assert again == files(model)
    assert {name.rpartition(".")[2] for name in again} <= {"json", "npy", "safetensors", "sqlite"}
    assert len({path.stat().st_mode for path in model.rglob("*.*")}) == 1


def test_a_moved_model_needs_neither_its_encoder_nor_the_network(encoder, tmp_path, monkeypatch):
    source = shutil.copytree(encoder, tmp_path / "encoder")
    moved = build(CONCEPTS, tmp_path / "model", source).rename(tmp_path / "moved #1?")
    shutil.rmtree(source)
    attempts = []
    monkeypatch.setattr(socket.socket, "connect", lambda *args: attempts.append(args))
    monkeypatch.setattr(socket, "getaddrinfo", lambda *args, **_: attempts.append(args))
    assert Normalizer(moved).link(["heart attack"])[0].concept == CONCEPTS[2]
    assert not attempts


def test_only_a_model_is_replaced_and_only_with_force(cli, encoder, table, tmp_path):
    command = ("build", table, "--encoder", encoder, "-o")
    cli(*command, tmp_path / "m")
    assert "--force" in cli(*command, tmp_path / "m", status=1).stderr
    cli(*command, tmp_path / "m", "--force", "--rows", "concepts")
    assert os.listdir(tmp_path / "m/rows") == ["concepts.npy"]
    (tmp_path / "m/notes.txt").write_text("mine")
    assert "not a model's" in cli(*command, tmp_path / "m", "--force", status=1).stderr


def test_a_manifest_need_not_list_filters(model, tmp_path):
    path = shutil.copytree(model, tmp_path / "m") / "manifest.json"
    manifest = json.loads(path.read_text())
    del manifest["filters"], manifest["checksums"]
    path.write_text(json.dumps(manifest | {"format_version": 2}))
    assert Normalizer(tmp_path / "m").link(["pyrexia"])[0].concept.id == FEVER


def test_an_encoder_that_cannot_be_fetched_names_the_option(table, tmp_path):
    offline = os.environ | {"HF_HUB_OFFLINE": "1", "HF_HUB_CACHE": str(tmp_path / "empty")}
    command = [sys.executable, "-m", "mcn_uima", "build", table, "-o", tmp_path / "m"]
    done = subprocess.run(command, env=offline, capture_output=True, text=True)
    [line] = done.stderr.splitlines()
    assert "SapBERT-from-PubMedBERT-fulltext could not be fetched" in line
    assert "--encoder" in line
    assert (done.returncode, (tmp_path / "m").exists()) == (1, False)


@pytest.mark.parametrize(
    ("option", "status"),
    [
        ("--threshold=65", 2),
        ("--threshold=nan", 2),
        ("--temperature=0", 2),
        ("--mention-class=Drug", 2),
        ("--device=tpu", 2),
        ("--encoder=./nowhere", 1),
        ("--max-tokens=2", 1),
        ("--max-tokens=65", 1),
    ],
)
def test_impossible_settings_are_refused(cli, encoder, table, tmp_path, option, status):
    result = cli("build", table, "--encoder", encoder, "-o", tmp_path / "m", option, status=status)
    assert option.partition("=")[0] in result.stderr
    assert os.listdir(tmp_path) == [table.name]


@pytest.fixture
def pooling_of(cli, table, tmp_path):
    """The pooling that `build` chooses for an encoder."""

    def run(encoder):
        cli("build", table, "-o", tmp_path / "m", "--encoder", encoder, "--no-evidence")
        return manifest_of(tmp_path / "m")["encoder"]["pooling"]

    return run


@pytest.mark.parametrize(
    ("folder", "pooling"),
    [
        ("SapBERT-from-PubMedBERT-fulltext", "cls"),
        ("SapBERT-from-PubMedBERT-fulltext-mean-token", "mean"),
        ("SapBERT-UMLS-2020AB-all-lang-from-XLMR", "cls"),
        ("models--cambridgeltl--SapBERT-from-PubMedBERT-fulltext/snapshots/0a1b", "cls"),
        ("sapbert-trials/minilm", "mean"),
    ],
)
def test_sapbert_gets_its_own_pooling(pooling_of, encoder, tmp_path, caplog, folder, pooling):
    assert pooling_of(shutil.copytree(encoder, tmp_path / folder)) == pooling
    assert "--pooling" in caplog.text


def test_a_models_encoder_keeps_its_pooling(pooling_of, encoder, tmp_path):
    model = build(CONCEPTS, tmp_path / "model", encoder, pooling="cls")
    assert pooling_of(model / "encoder") == "cls"


def test_a_sentence_transformer_states_its_pooling(pooling_of, encoder, tmp_path):
    folder = shutil.copytree(encoder, tmp_path / "encoder")
    write(folder, {"1_Pooling/config.json": '{"pooling_mode_cls_token": true}'})
    assert pooling_of(folder) == "cls"


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("1_Pooling/config.json", {"pooling_mode_lasttoken": True}, "the pooling lasttoken"),
        ("1_Pooling/config.json", {"pooling_mode": "max"}, "the pooling max"),
        (
            "1_Pooling/config.json",
            {"pooling_mode_cls_token": True, "pooling_mode_mean_tokens": True},
            "the pooling cls_token and mean_tokens",
        ),
        ("modules.json", [{"type": "sentence_transformers.models.Dense"}], "a Dense layer"),
        ("config_sentence_transformers.json", {"prompts": {"query": "query: "}}, "a prompt"),
    ],
)
def test_an_encoder_that_needs_more_than_a_pooling_is_refused(
    encoder, tmp_path, name, content, cause
):
    folder = shutil.copytree(encoder, tmp_path / "encoder")
    write(folder, {"1_Pooling/config.json": '{"pooling_mode": "mean"}', name: json.dumps(content)})
    with pytest.raises(McnError, match=f"needs {cause}"):
        build(CONCEPTS, tmp_path / "model", folder)
    assert build(CONCEPTS, tmp_path / "model", folder, pooling="mean").exists()


@pytest.mark.parametrize(
    "config",
    [
        transformers.DistilBertConfig(vocab_size=128, dim=16, n_layers=1, n_heads=2),
        transformers.T5Config(vocab_size=128, d_model=16, d_ff=16, num_layers=1, num_heads=2),
    ],
    ids=["distilbert", "t5"],
)
def test_other_architectures(encoder, tmp_path, config):
    transformers.AutoModel.from_config(config).save_pretrained(tmp_path / "other")
    transformers.AutoTokenizer.from_pretrained(encoder).save_pretrained(tmp_path / "other")
    model = build(CONCEPTS, tmp_path / "model", tmp_path / "other")
    assert Normalizer(model).link(["pyrexia"])[0].concept.id == FEVER


@pytest.mark.parametrize("damage", ["delete", "cut", "zero"])
@pytest.mark.parametrize(
    "name",
    [
        "manifest.json",
        "concepts.sqlite",
        "rows/names.npy",
        "rows/name-owners.npy",
        "rows/lexicon.npy",
        "encoder/config.json",
        "encoder/model.safetensors",
        "encoder/tokenizer.json",
    ],
)
def test_a_damaged_model_is_refused_by_name(model, tmp_path, name, damage):
    path = shutil.copytree(model, tmp_path / "damaged") / name
    half = path.stat().st_size // 2
    path.unlink() if damage == "delete" else os.truncate(path, half)
    if damage == "zero":  # as a copy leaves it that reserves the space first
        os.truncate(path, 2 * half + 1)
    with pytest.raises(McnError, match="damaged: "):
        Normalizer(tmp_path / "damaged")


def test_format_3_samples_a_large_file_from_end_to_end(tmp_path):
    """A model without checksums gets its id from the same samples: 512, of 64 KiB each."""
    old, size, gap = shutil.copytree(RELEASED / "model-1", tmp_path / "old"), 2**26, 132_000
    distinct = set()
    for start in (0, 50_000, size // 2, size - 15, size):
        with (old / "rows/large.npy").open("wb") as file:
            file.seek(start)
            file.write(b"x" * gap)
            file.truncate(size)
        distinct.add(model_id(old))
    assert len(distinct) == 5


def test_a_folder_of_format_2_opens_and_has_an_id_of_its_content(model, normalizer, tmp_path):
    old = shutil.copytree(model, tmp_path / "old")
    assert model_id(old) == model_id(model)
    fields = manifest_of(old)
    del fields["checksums"]
    (old / "manifest.json").write_text(json.dumps(fields | {"format_version": 2}))
    assert Normalizer(old, device="cpu").link(["fevers"]) == normalizer.link(["fevers"])
    before = model_id(old)
    np.save(old / "rows/names.npy", -np.load(old / "rows/names.npy"))
    assert model_id(old) != before


def test_a_model_that_is_replaced_while_it_loads_is_refused(model, encoder, tmp_path, monkeypatch):
    folder = shutil.copytree(model, tmp_path / "m")
    other = build(CONCEPTS[::-1], tmp_path / "other", encoder, threshold=0.99)
    load = transformers.AutoModel.from_pretrained

    def replace_and_load(*arguments, **options):
        shutil.rmtree(folder)
        other.rename(folder)
        return load(*arguments, **options)

    monkeypatch.setattr(transformers.AutoModel, "from_pretrained", replace_and_load)
    with pytest.raises(McnError, match="was replaced while it was loading"):
        Normalizer(folder, device="cpu", exact=True)


def test_a_newer_format_is_refused(tmp_path):
    (tmp_path / "manifest.json").write_text('{"format_version": 8}')
    with pytest.raises(McnError, match=r"format 8.*format 7"):
        Normalizer(tmp_path)


def test_a_model_path_that_is_not_utf_8_is_not_called_damaged(tmp_path):
    with pytest.raises(McnError, match=r"caf\\xe9: a model's path must be UTF-8"):
        Normalizer(tmp_path / "caf\udce9")
