"""What a second run redoes, keeps and refuses."""

import gzip
import json
import os
import shutil
from dataclasses import replace
from pathlib import Path

import pytest
from helpers import CONCEPTS, COUGH, FEVER, build, cuis_of, files, note, put

from mcn_uima.runs import state
from mcn_uima.settings import RunSettings
from mcn_uima.training.upgrade import open_model_folder

NOTES = {"in/a.xmi": note("fever"), "in/p/b.xmi.gz": gzip.compress(note("cough", FEVER))}


@pytest.fixture
def redone(annotate):
    """After a first run: run again, and return the names of the files that were written."""
    put(NOTES)
    annotate("in -o out")

    def inodes():
        statuses = {name: os.stat(f"out/{name}") for name in files(Path("out"))}
        return {name: (status.st_ino, status.st_ctime_ns) for name, status in statuses.items()}

    def run(options="", source="in", **keywords):
        before = inodes()
        annotate(f"{source} -o out {options}", **keywords)
        return sorted(name for name, inode in inodes().items() if before.get(name) != inode)

    return run


def records():
    return sorted(Path("out/.mcn-uima").glob(".??/.*"))


@pytest.mark.parametrize(
    "options",
    [
        "",
        "--workers 3",
        "--device cpu",
        "--threshold 0.99",
        "--table t.csv --with-text",
        "--shard 1/1",
    ],
)
def test_nothing_is_redone_if_nothing_that_matters_changed(redone, options):
    assert redone(options) == []


def test_a_moved_or_touched_input_and_a_copied_model_are_the_same(redone, model):
    shutil.move("in", "moved")
    Path("moved/a.xmi").touch()
    assert redone(f"--model {shutil.copytree(model, 'copy')}", source="moved") == []


def test_only_new_changed_and_missing_documents_are_redone(redone, annotate):
    put({"in/a.xmi": note("cough"), "in/c.xmi": note("fever")})
    assert redone() == ["a.xmi", "c.xmi"]
    assert cuis_of(Path("out/a.xmi").read_bytes()) == [COUGH]
    os.remove("out/c.xmi")
    assert annotate("in -o out").stdout.splitlines()[:3] == [
        "Documents: 1 written, 0 failed",
        "Done earlier, and counted below: 2",
        "Mentions: 3",
    ]


def test_a_change_that_keeps_the_size_and_date_is_seen(redone, monkeypatch):
    monkeypatch.setattr(state, "_CLOCK_STEP_NS", 0)
    redone("--force")
    old = os.stat("in/a.xmi")
    put({"in/a.xmi": note("cough")})
    os.utime("in/a.xmi", ns=(old.st_atime_ns, old.st_mtime_ns))
    assert redone() == ["a.xmi"]


def test_untouched_files_are_not_read_again(redone, monkeypatch):
    monkeypatch.setattr(state, "_CLOCK_STEP_NS", 0)
    redone("--force")
    monkeypatch.delattr(state.hashlib, "file_digest")
    assert redone() == []


@pytest.mark.parametrize(
    "options",
    [
        "--force",
        "--threshold 0",
        "--existing skip",
        "--cuiless clear",
        "--standoff",
        "--exact",
        "--view other",
        "--table t.csv --top-k 2",
        "--abbreviations short.csv",
        "--overrides chosen.csv",
    ],
)
def test_other_options_redo_everything(redone, options):
    put({"short.csv": "MI,heart attack\n", "chosen.csv": "text,id\nfever,CUI-less\n"})
    assert len(redone(options)) == 2


def test_a_changed_site_table_or_model_redoes_everything(redone, encoder, tmp_path):
    for id_ in (FEVER, COUGH):
        put({"chosen.csv": f"text,id\nfever,{id_}\n"})
        assert len(redone("--overrides chosen.csv")) == 2
    for concepts in (CONCEPTS, CONCEPTS[:2]):
        shutil.rmtree("m", ignore_errors=True)
        assert len(redone(f"--model {build(concepts, tmp_path / 'm', encoder)}")) == 2


def test_a_file_that_someone_changed_is_theirs(redone, annotate):
    put({"out/a.xmi": note("edited by hand"), "in/new.xmi": note("fever")})
    assert "out/a.xmi: was changed" in annotate("in -o out", status=1).stderr
    assert not Path("out/new.xmi").exists()
    assert len(redone("--force")) == 3


def test_another_patients_note_of_the_same_name_does_not_replace_one(redone, annotate):
    put({"other/a.xmi": note("cough")})
    assert "was made from" in annotate("other -o out", status=1).stderr
    assert cuis_of(Path("out/a.xmi").read_bytes()) == [FEVER]


def test_a_mistyped_path_does_not_remove_another_inputs_output(redone, annotate):
    os.remove("in/a.xmi")
    annotate("-o out --files-from -", input="typo/a.xmi", status=3)
    assert Path("out/a.xmi").exists()


def test_a_document_that_now_fails_loses_its_output_and_is_tried_again(redone, annotate):
    put({"in/a.xmi": b"<cut"})
    assert "earlier output was removed" in annotate("in -o out", status=3).stderr
    assert (list(files(Path("out"))), len(records())) == (["p/b.xmi.gz"], 1)
    assert redone(status=3) == []
    put(NOTES)
    assert redone() == ["a.xmi"]


@pytest.mark.parametrize("kept", [0, 50, -20])
def test_a_record_that_a_power_cut_tore_costs_only_its_document(redone, kept):
    record = records()[0]
    record.write_bytes(record.read_bytes()[:kept])
    assert len(redone()) == 1


def test_state_of_a_newer_format_is_refused(redone, annotate):
    records()[0].write_text('{"format_version": 2}\n')
    assert "format 2" in annotate("in -o out", status=1).stderr


def test_state_is_hidden_from_ctakes_and_holds_no_text(annotate):
    put({"in/a.xmi": note("Secretive fever"), "in/b.xmi": note("Fever")})
    annotate("in -o out --table t.csv --with-text")
    paths = list(Path("out/.mcn-uima").rglob("*"))
    assert all(path.name.startswith(".") for path in paths)
    stored = b"".join(path.read_bytes() for path in paths if path.is_file()).lower()
    assert (FEVER.lower().encode() in stored, b"secret" in stored, b"fever" in stored) == (
        True,
        False,
        False,
    )
    assert "passed over" not in annotate("out -o again").stdout


def test_state_of_format_1_opens(redone, annotate):
    """The record is spelt out here, so that a change to its place or layout fails."""
    path = Path("out/.mcn-uima/.a1/.8006b14b9d7a57a66a5420ff9cfaaf")
    header = json.loads(path.read_text().splitlines()[0])
    assert list(header) == ["format_version", "settings", "source", "input", "outputs"]
    finding = ["10", "LabMention", "v", 0, 5, [True, None, None, None, "x", False]]
    finding += [
        [["C1", "T1", "S", "1"]],
        "changed",
        None,
        COUGH,
        COUGH,
        0.5,
        0.25,
        [[FEVER, 0.4, 0.2]],
        False,
    ]
    path.write_text(f"{json.dumps(header)}\n{json.dumps([finding])}\n")
    annotate("in/a.xmi -o out --table t.jsonl")
    row = json.loads(Path("t.jsonl").read_text())
    assert (row["negated"], row["name"], row["probability"]) == (True, "Cough", 0.25)
    assert (row["concepts_before"], row["runners_up"][0]["name"]) == (["C1"], "Fever")


def test_the_settings_hash_stays_until_the_scoring_version_is_raised(model, monkeypatch):
    opened = replace(open_model_folder(model), id="0123")

    def hash_at(version):
        monkeypatch.setattr(state, "SCORING_VERSION", version)
        return state.settings_hash(opened, RunSettings(model=model))

    assert hash_at(5) == "18980529370d58b9f5f003a6a18b4e07" != hash_at(6)
