"""No output is more open than its input, or than the file that it replaces."""

import os
from pathlib import Path

import pytest
from helpers import FEVER, note, put

RUN = "in -o out --table t.csv --with-text --summary s.json"
REPORTS = ("t.csv", "s.json")


@pytest.fixture(autouse=True)
def notes(scratch):
    previous = os.umask(0o022)
    os.chmod(".", 0o755)
    put({"in/p/1.xmi": note("fever"), "in/2.xmi": note("cough")})
    yield
    os.umask(previous)


def modes(*paths):
    return [os.stat(path).st_mode & 0o777 for path in paths]


def record_of(source):
    [path] = (p for p in Path("out/.mcn-uima").glob("*/*") if source in p.read_text())
    return path


def test_open_inputs_give_what_the_umask_allows(annotate):
    os.chmod("in/2.xmi", 0o777)
    os.chmod("in/p/1.xmi", 0o444)
    annotate(RUN)
    assert modes("out/2.xmi", "out/p/1.xmi", *REPORTS) == [0o644] * 4


@pytest.mark.parametrize("resumed", [False, True])
@pytest.mark.parametrize(("path", "mode"), [("in/p/1.xmi", 0o600), ("in/p", 0o700)])
def test_a_private_input_gives_private_outputs(annotate, resumed, path, mode):
    if resumed:
        annotate(RUN)
    os.chmod(path, mode)
    annotate(RUN)
    assert modes("out/p/1.xmi", record_of("in/p/1.xmi"), *REPORTS) == [0o600] * 4
    assert modes("out/2.xmi") == [0o644]


def test_a_file_that_was_made_private_stays_so(annotate):
    annotate(RUN)
    outputs = ["out/2.xmi", record_of("in/2.xmi"), *REPORTS]
    for path in outputs:
        os.chmod(path, 0o600)
    annotate(f"{RUN} --force")
    assert modes(*outputs) == [0o600] * 4


def test_a_draft_is_as_private_as_its_file(annotate, monkeypatch):
    os.chmod("in", 0o700)
    drafts = []
    monkeypatch.setattr(os, "fsync", lambda descriptor: drafts.extend(modes(descriptor)))
    annotate(RUN)
    assert set(drafts) == {0o600}


@pytest.mark.parametrize("is_member", [True, False])
def test_access_for_one_group_does_not_pass_to_another(annotate, monkeypatch, missing, is_member):
    def refuse(*_):
        raise PermissionError

    group = next((g for g in os.getgroups() if g != os.getegid()), os.getegid() + 1)
    try:
        os.chown("in/2.xmi", -1, group)
    except OSError:
        missing("needs root, or a user with two groups")
    os.chmod("in/2.xmi", 0o640)
    if not is_member:
        monkeypatch.setattr(os, "chown", refuse)
    annotate(RUN)
    for path in ("out/2.xmi", *REPORTS):
        expected = (0o640, group) if is_member else (0o600, os.getegid())
        assert (*modes(path), os.stat(path).st_gid) == expected


@pytest.mark.parametrize("private", ["t.csv", "out/2.xmi"])
def test_the_review_page_is_as_private_as_its_tables_and_documents(annotate, cli, private):
    annotate(RUN)
    os.chmod(private, 0o600)
    cli("report", "t.csv", "--documents", "out", "-o", "r.html")
    assert modes("r.html") == [0o600]


def test_an_export_is_as_private_as_its_tables(annotate, cli):
    annotate(RUN)
    os.chmod("t.csv", 0o600)
    header = "concept_id,vocabulary_id,concept_code,standard_concept,concept_name"
    put({"athena/CONCEPT.csv": f"{header}\n1,SNOMED,2,S,Fever\n"})
    for name in ("n.sql", "n.csv"):
        cli("omop", "t.csv", "--athena", "athena", "-o", name)
    assert modes("n.sql", "n.csv", "n.notes.csv") == [0o600] * 3


def test_a_list_of_misses_is_as_private_as_its_corpus(cli, model):
    put({"gold.csv": f"mention,id\ncough,{FEVER}\n"})
    os.chmod("gold.csv", 0o600)
    cli("evaluate", "gold.csv", "--model", model, "--errors", "e.csv")
    assert modes("e.csv") == [0o600]


@pytest.mark.parametrize(("mode", "expected"), [(0o700, 0o600), (0o755, 0o644)])
def test_a_link_is_as_private_as_the_folders_that_it_leads_through(annotate, mode, expected):
    put({"store/ward/3.xmi": note("fever")})
    os.chmod("store", mode)
    os.symlink("../store/ward/3.xmi", "in/3.xmi")
    os.symlink("../store/ward", "in/ward")
    annotate(RUN)
    assert modes("out/3.xmi", "out/ward/3.xmi", *REPORTS) == [expected] * 4
    assert modes("out/2.xmi") == [0o644]


def all_modes(folder):
    return set(modes(folder, *Path(folder).rglob("*")))


@pytest.mark.parametrize("private", ["gold", "gold/ward", "gold/ward/a/1.ann", "gold/ward/a/1.txt"])
def test_a_trained_model_is_as_private_as_its_labels_and_their_notes(cli, model, private):
    labels = f"T1\tSign 0 3\thot\nN1\tReference T1 UMLS:{FEVER}\thot\n"
    put({"gold/ward/a/1.ann": labels, "gold/ward/a/1.txt": "hot"})
    os.chmod(private, 0o700)
    cli("train", "gold", "--fit-only", "--model", model, "-o", "new")
    assert all_modes("new") == {0o600, 0o700}


def test_an_adapted_model_and_its_drafts_are_as_private_as_the_notes(cli, model, monkeypatch):
    put({"in/a.txt": "A fever since Monday.", "in/b.txt": "The fever broke."})
    os.chmod("in/a.txt", 0o600)
    staged = []
    monkeypatch.setattr(os, "fsync", lambda _: staged.extend(modes(".new.unfinished")))
    cli("adapt", "in", "--model", model, "-o", "new")
    assert (all_modes("new"), set(staged)) == ({0o600, 0o700}, {0o700})
