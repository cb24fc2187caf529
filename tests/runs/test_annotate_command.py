"""`annotate` over files and folders."""

import errno
import gzip
import os
import shutil
from pathlib import Path

import pytest
from helpers import COUGH, FEVER, ROOT, UNKNOWN, cuis_of, files, mention, note, put, read, sofa, xmi
from internals import as_if_on_a_gpu, limit_batches, watch_encoder, watch_linker

FEVERISH = note("fever")


def test_the_output_mirrors_the_tree_and_holds_only_documents(annotate):
    names = ["a.xmi", "p1/a.xmi", "p1/B.XMI", "p2/c.xml", "p2/d.xmi.gz", "p2/e.xml.GZ"]
    put({f"in/{n}": gzip.compress(FEVERISH) if n[-1] in "zZ" else FEVERISH for n in names})
    put({"in/a.txt": b"fever", "in/._a.xmi": b"\0", "single.out": FEVERISH})
    Path("more").mkdir()
    for folder in ("in", "more"):
        shutil.copy(ROOT / "typesystems/ctakes.xml", f"{folder}/TypeSystem.xml")
    before = files(Path("in"))

    result = annotate("in more single.out -o out")

    assert sorted(files(Path("out"))) == sorted([*names, "single.out"])
    assert cuis_of(read(Path("out/p2/d.xmi.gz"))) == cuis_of(read(Path("out/p2/c.xml"))) == [FEVER]
    assert "passed over: 4" in result.stdout
    assert files(Path("in")) == before


def test_the_options_reach_the_rules(annotate):
    put({"in/a.xmi": note("fever", tag="site:Vital"), "in/b.xmi": note("parking", UNKNOWN)})
    types = (ROOT / "typesystems/ctakes.xml").read_text()
    lab = "org.apache.ctakes.typesystem.type.textsem.LabMention"
    vital = f"<name>org.site.Vital</name><supertypeName>{lab}</supertypeName>"
    Path("site.xml").write_text(
        types.replace("<types>", f"<types><typeDescription>{vital}</typeDescription>")
    )
    annotate("in -o out --typesystem site.xml --existing replace --cuiless label")
    assert [cuis_of(read(Path("out", name))) for name in ("a.xmi", "b.xmi")] == [
        [FEVER],
        ["CUI-less"],
    ]


def test_gunzip_writes_plain_xmi(annotate):
    put({"in/a.xmi.gz": gzip.compress(FEVERISH)})
    annotate("in -o out --gunzip")
    assert cuis_of(Path("out/a.xmi").read_bytes()) == [FEVER]


def test_the_same_command_and_a_second_pass_give_the_same_bytes(annotate):
    put({"in/a.xmi.gz": gzip.compress(FEVERISH), "in/b.xmi": note("cough", FEVER)})
    for line in ("in -o one", "in -o two", "one -o three"):
        annotate(line)
    assert files(Path("one")) == files(Path("two")) == files(Path("three"))
    assert Path("one/a.xmi.gz").read_bytes()[4:8] == bytes(4), "gzip's date"


def test_the_summary_counts_every_mention(annotate):
    notes = [FEVERISH, note("fever", FEVER), note("fever", COUGH), note("fever", UNKNOWN)]
    notes += [note("x" * 40), note("parking"), xmi(mention(412, 0, 5120), sofa("Secret"))]
    put({f"in/{number}.xmi": data for number, data in enumerate(notes)})
    result = annotate("in -o out")
    assert result.stdout.splitlines() == [
        "Documents: 7 written, 0 failed",
        "Mentions: 7",
        "  1 linked      had no concept",
        "  1 confirmed   had one concept, which stands",
        "  0 narrowed    had several concepts, and now has fewer",
        "  0 ambiguous   several concepts tie",
        "  1 changed     had other concepts",
        "  2 CUI-less    the model has no concept for it",
        "  0 rejected    its concepts were found wrong, and removed",
        "  0 nested      a piece of a longer mention, so it has no concept",
        "  2 left alone  1 with concepts that are protected or not clearly beaten, 1 faulty",
        "Mentions cut at the model's token limit: 1",
    ]
    assert "in/6.xmi: mention 412 ends at 5,120, but its text has 6 characters." in result.stderr
    assert "Secret" not in result.output


def test_bad_documents_get_a_line_each_and_the_rest_is_done(annotate):
    packed = gzip.compress(FEVERISH)
    put({"in/cut.xmi": FEVERISH[:-40], "in/cut.xml.gz": packed[:-20], "in/good.xmi": FEVERISH})
    put({"in/plain.xmi.gz": FEVERISH, "in/xcas.xml": b"<CAS/>"})
    Path("in/lost.xmi").symlink_to("nowhere")
    result = annotate("in -o out --threshold 0.99", status=3)
    _device, *errors = result.stderr.splitlines()
    assert [line[:28] for line in errors] == [
        "in/cut.xmi: is cut off, or i",
        "in/cut.xml.gz: is cut off: i",
        "in/lost.xmi: cannot be read:",
        "in/plain.xmi.gz: is named .g",
        "in/xcas.xml: is XCAS, not XM",
    ]
    assert list(files(Path("out"))) == ["good.xmi"]
    assert "1 written, 5 failed" in result.stdout


def test_nothing_is_overwritten_without_force(annotate):
    put({"in/a.xmi": FEVERISH, "in/b.xmi": FEVERISH, "out/b.xmi": b"mine"})
    assert "--force" in annotate("in -o out", status=1).stderr
    assert files(Path("out")) == {"b.xmi": b"mine"}
    annotate("in -o out --force")
    assert cuis_of(Path("out/b.xmi").read_bytes()) == [FEVER]


def test_a_document_that_now_fails_loses_its_old_output(annotate):
    put({"in/a.xmi": b"", "out/a.xmi": FEVERISH})
    assert "earlier output was removed" in annotate("in -o out --force", status=3).stderr
    assert files(Path("out")) == {}


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("in -o in", "overlaps"),
        ("in -o in/out", "overlaps"),
        ("in -o .", "overlaps"),
        ("in -o alias", "overlaps"),
        ("in/a.xmi -o in", "overlaps"),
        ("linked/a.xmi -o linked", "overlaps"),
        ("linked -o in", "overlaps"),
        ("in -o trap", "leaves the output folder"),
        ("in other -o out", "would both be written"),
        ("in/a.xmi in/p/a.xmi -o out", "would both be written"),
        ("in zipped -o out --gunzip", "would both be written"),
        ("in other/p -o out", "both a file and a folder"),
        ("empty -o out", "no .xmi, .xml or JSON CAS document"),
    ],
)
def test_a_run_that_could_lose_something_is_refused_before_any_work(annotate, line, cause):
    put(dict.fromkeys(["in/a.xmi", "in/p/a.xmi", "other/a.xmi", "other/p"], FEVERISH))
    put({"zipped/a.xmi.gz": gzip.compress(FEVERISH)})
    for folder in ("empty", "trap", "linked"):
        os.mkdir(folder)
    for link, target in {"alias": "in", "trap/p": "../in/p", "linked/a.xmi": "../in/a.xmi"}.items():
        os.symlink(target, link)
    before = files(Path())
    assert cause in annotate(f"{line} --force", status=1).stderr
    assert (files(Path()), Path("out").exists()) == (before, False)


def test_links_to_folders_are_followed_but_not_in_circles(annotate):
    put({"in/a.xmi": FEVERISH, "elsewhere/b.xmi": FEVERISH})
    os.symlink("../elsewhere", "in/more")
    os.symlink(".", "in/loop")
    annotate("in -o out")
    assert sorted(files(Path("out"))) == ["a.xmi", "more/b.xmi"]


def test_a_failed_write_leaves_the_old_file_whole(annotate, monkeypatch):
    def full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    put({"in/a.xmi": FEVERISH, "out/a.xmi": b"old"})
    monkeypatch.setattr(os, "fsync", full)
    assert "a.xmi: cannot be written: No space" in annotate("in -o out --force", status=1).stderr
    assert files(Path("out")) == {"a.xmi": b"old"}


@pytest.mark.parametrize(("limit", "value"), [("documents", 3), ("size", 3 * len(FEVERISH))])
def test_mentions_are_batched_across_a_bounded_number_of_documents(
    annotate, monkeypatch, limit, value
):
    calls = []
    watch_linker(monkeypatch, lambda texts: calls.append((len(texts), len(files(Path("out"))))))
    limit_batches(monkeypatch, **{limit: value})
    put({f"in/{number}.xmi": note(f"feve{number}") for number in range(7)})
    annotate("in -o out --workers 1")
    assert calls == [(3, 0), (3, 3), (1, 6)]


@pytest.mark.parametrize("on_a_gpu", [False, True])
def test_workers_rank_and_the_main_process_only_encodes(annotate, monkeypatch, on_a_gpu):
    ranked, encoded = [], []
    watch_linker(monkeypatch, ranked.extend)
    watch_encoder(monkeypatch, lambda texts, _: encoded.extend(texts))
    if on_a_gpu:
        as_if_on_a_gpu(monkeypatch)
    limit_batches(monkeypatch, documents=1)
    texts = ["fever", "cough", "parking", "parking", "Cough", "Fever", "fever"]
    put({f"in/{number}.xmi": note(text) for number, text in enumerate(texts)})
    annotate("in -o shared --workers 3")
    assert not ranked
    assert sorted(encoded) == ([] if on_a_gpu else sorted(set(texts)))
    annotate("in -o alone --workers 1")
    shared, alone = (files(Path(name)) for name in ("shared", "alone"))
    assert {n: cuis_of(x) for n, x in shared.items()} == {n: cuis_of(x) for n, x in alone.items()}
    assert cuis_of(shared["5.xmi"]) == [FEVER]


def test_a_run_without_mentions_says_what_it_saw(annotate):
    put({"in/a.xmi": note("fever", tag="site:Problem")})
    assert "org.site.Problem (1)" in annotate("in -o out").stderr
    put({"in/b.xmi": FEVERISH})
    assert "org.site.Problem" not in annotate("in -o out2").stderr


@pytest.mark.parametrize("listed", [None, "ward"])
@pytest.mark.parametrize("target", ["../unmounted/ward", "ward"])
def test_a_link_to_a_lost_folder_stops_the_run(annotate, target, listed):
    put({"in/a.xmi": FEVERISH})
    os.symlink(target, "in/ward")
    result = annotate("in -o out" + (" --files-from -" if listed else ""), input=listed, status=1)
    assert "in/ward: cannot be read, and may be a folder of documents" in result.stderr
    assert not Path("out").exists()


def test_a_listed_folder_that_is_gone_stops_the_run(annotate):
    put({"in/a.xmi": FEVERISH})
    assert "in/ward: " in annotate("in -o out --files-from -", input="ward", status=1).stderr


def test_a_link_to_an_empty_mount_point_gets_a_warning(annotate):
    put({"in/a.xmi": FEVERISH})
    os.mkdir("mount")
    os.symlink("../mount", "in/ward")
    assert "in/ward: is a link to an empty folder" in annotate("in -o out").stderr


def test_an_empty_mount_point_that_had_documents_stops_the_run(annotate):
    put({"in/ward2/a.xmi": FEVERISH, "mount/b.xmi": FEVERISH})
    os.symlink("../mount", "in/ward")
    annotate("in -o out")
    os.remove("mount/b.xmi")
    assert "in/ward: is empty, but an earlier run" in annotate("in -o out", status=1).stderr
    os.remove("in/ward")
    annotate("in -o out")


@pytest.mark.parametrize("option", ["", "--files-from -"])
def test_hidden_folders_are_passed_over_unless_they_are_the_input(annotate, option):
    names = ["a.xmi", ".snapshot/daily/a.xmi", "p/.Trash-0/b.xmi", "$RECYCLE.BIN/c.xmi"]
    put({f".in/{name}": FEVERISH for name in names})
    os.symlink("nowhere", ".in/.lost")
    annotate(f".in -o out {option}", input="\n".join([*names, ".snapshot"]))
    assert list(files(Path("out"))) == ["a.xmi"]
