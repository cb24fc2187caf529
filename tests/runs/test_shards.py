"""`--shard`, `--files-from` and `--workers`."""

import gzip
import os
from pathlib import Path

import pytest
from helpers import files, note, put, table_rows
from internals import limit_batches

NAMES = sorted(f"p{n % 3}/{n}.xmi" for n in range(20))


@pytest.fixture(autouse=True)
def _notes(scratch):
    put({f"in/{name}": note(f"fever {name}") for name in NAMES} | {"in/notes.txt": "x"})


def documents(table):
    return [row["document"] for row in table_rows(table)]


@pytest.mark.parametrize("numbers", [(1, 2, 3), (0, 1, 2)])
def test_shards_share_a_folder_and_take_each_document_once(annotate, numbers):
    for number in numbers:
        annotate(f"in -o out --shard {number}/3 --table {number}.csv")
    shares = [documents(f"{number}.csv") for number in numbers]
    assert all(shares)
    assert sorted(name for share in shares for name in share) == sorted(files(Path("out"))) == NAMES
    assert "0 written" in annotate("in -o out --shard 1/2").stdout
    assert "Done earlier, and counted below: 20" in annotate("in -o out").stdout


def test_a_documents_shard_depends_only_on_its_path(annotate):
    put({"more/p1/a.xmi": note("fever"), "more/p2/a.xmi": note("fever")})
    put({"more/p1/a.xmi.gz": gzip.compress(note("cough"))})
    for number, names in {71: ["p1/a.xmi", "p1/a.xmi.gz"], 87: ["p2/a.xmi"]}.items():
        annotate(f"more -o {number} --shard {number}/100")
        assert sorted(files(Path(str(number)))) == names


def test_an_empty_shard_or_list_gives_an_empty_table(annotate):
    annotate("in -o out --shard 1/100000 --table shard.parquet")
    annotate("-o out --files-from - --table list.csv", input="")
    assert documents("shard.parquet") == documents("list.csv") == []


def test_shards_cannot_overwrite_each_others_table(annotate):
    annotate("in -o out --shard 1/2 --table t.csv")
    first = documents("t.csv")
    assert "shard 1/2" in annotate("in -o out --shard 2/2 --table t.csv --force", status=1).stderr
    assert documents("t.csv") == first
    os.remove("t.csv")
    annotate("in -o out --shard 2/2 --table t.csv")


@pytest.mark.parametrize("options", ["--shard 3/2", "--shard 0/0", "--shard 1", "--workers 0"])
def test_impossible_numbers_are_refused(annotate, options):
    assert options.split()[0] in annotate(f"in -o out {options}", status=2).stderr


def test_a_list_chooses_from_a_folder_however_it_is_written(annotate):
    lines = ["\ufeffp0/0.xmi", "", "in/p1/1.xmi ", f'"{Path.cwd()}/in/p2/2.xmi"', "./in/p0/0.xmi"]
    put({"list.txt": "\r\n".join([*lines, "in/notes.txt", "p0/lost.xmi"])})
    result = annotate("in -o out --files-from list.txt", status=3)
    assert sorted(files(Path("out"))) == ["p0/0.xmi", "p1/1.xmi", "p2/2.xmi"]
    assert "in/p0/lost.xmi: cannot be read: No such file" in result.stderr


def test_without_a_folder_a_list_stands_for_the_inputs(annotate):
    annotate("-o out --files-from -", input="in/p0/0.xmi\nin/p1\n")
    assert sorted(files(Path("out"))) == sorted(["0.xmi", *os.listdir("in/p1")])


@pytest.mark.parametrize(
    ("line", "listed", "status", "cause"),
    [
        ("-o out", "", 2, "Name an INPUT"),
        ("in/p0 in/p1 -o out --files-from -", "0.xmi", 2, "one folder"),
        ("in/p0 -o out --files-from -", "../p1/1.xmi", 1, "not inside"),
        ("-o out --files-from -", "in/p0/0.xmi\0in/p1/1.xmi\0", 1, "line 1"),
    ],
)
def test_a_wrong_list_is_refused(annotate, line, listed, status, cause):
    assert cause in annotate(line, status=status, input=listed).stderr


def test_the_number_of_workers_changes_no_byte(annotate, monkeypatch):
    limit_batches(monkeypatch, documents=3)
    put({"in/bad.xmi": b"", "in/z.xmi.gz": gzip.compress(note("cough"))})
    runs = [
        annotate(
            f"in -o {n} --workers {n} --table {n}.csv --threshold 0 --view _InitialView --view x",
            status=3,
        )
        for n in (1, 3)
    ]
    assert files(Path("1")) == files(Path("3"))
    assert Path("1.csv").read_bytes() == Path("3.csv").read_bytes()
    assert runs[0].output == runs[1].output
    assert "No document has the view x" in runs[1].stderr
