"""`link --input`, and what `link` says of other input."""

import csv
import datetime
import gzip
import json
import subprocess
import sys
from decimal import Decimal
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from helpers import COUGH, FEVER, INFARCT, build, put

from mcn_uima import Concept, Mention
from mcn_uima.linking.linker import Linker
from mcn_uima.tables import link_column

ROWS = [
    ["mrn", "Problem", "note"],
    ["007", "fever", " two  spaces "],
    ["1.50", "", "-5"],
    ["", "", ""],
    ["1E5", "heart  attack", 'a "quote", a; and\r\na line break'],
    ["mrn", "N/A", "#N/A"],
    ["NULL", "parking garage", "'007"],
]
IDS = [FEVER, "", "", INFARCT, "", ""]


@pytest.fixture
def link(cli, model, scratch):
    return lambda line, **options: cli("link", "--model", model, *line.split(), **options)


def save(name, rows, encoding="utf-8", **dialect):
    with open(name, "w", newline="", encoding=encoding) as file:
        csv.writer(file, **dialect).writerows(rows)


def load(name, **dialect):
    with open(name, newline="", encoding="utf-8-sig") as file:
        return list(csv.reader(file, **dialect))


def column(name, heading):
    header, *rows = load(name)
    return [row[header.index(heading)] for row in rows]


@pytest.mark.parametrize(
    ("separator", "encoding"), [(",", "utf-8"), (";", "utf-8-sig"), (",", "utf-8-sig")]
)
def test_every_row_and_cell_stays_as_it_was(link, monkeypatch, separator, encoding):
    monkeypatch.setattr(link_column, "_BATCH_ROWS", 2)
    save("in.csv", ROWS, encoding, delimiter=separator)
    printed = link("--input in.csv --column problem -o out.csv").stdout
    assert printed == "Rows: 6\n  2 linked\n  1 CUI-less\n  3 with no text\n"
    rows = load("out.csv", delimiter=separator)
    assert [row[:3] for row in rows] == ROWS
    assert [row[3] for row in rows] == ["concept_id", *IDS]
    assert not any(rows[2][3:])
    assert Path("out.csv").read_bytes()[:3] == Path("in.csv").read_bytes()[:3]


def test_the_answers_are_those_of_link_json(link):
    put({"in.tsv.gz": gzip.compress(b'size\tproblem\n5" wide, red\theart attack\n')})
    link("--input in.tsv.gz --column problem -o out.parquet --top-k 2")
    [row] = pq.read_table("out.parquet").to_pylist()
    answer = json.loads(link("--json", input="heart attack").stdout)
    assert answer["tuis"] == ["T047", "T046"]
    assert answer["codes"][0] == {"scheme": "SNOMEDCT_US", "code": "22298006"}
    for name in ("cui", "name", "tuis", "codes", "tied", "conflict"):
        assert row[name] == answer[name]
    assert row["probability"] == pytest.approx(answer["probability"], abs=1e-5)
    assert [each["id"] for each in row["runners_up"]] == [answer["candidates"][1]["id"]]
    link("--input in.tsv.gz --column problem -o out.tsv")
    assert f'\n5" wide, red\theart attack\t{INFARCT}\t' in Path("out.tsv").read_text()


def test_parquet_keeps_its_types(link):
    table = pa.table(
        {
            "problem": pa.array(["fever", None, "cough"]).dictionary_encode(),
            "mrn": ["007", "=1+1", None],
            "visit": pa.array([2**60, None, -1]),
            "cost": [Decimal("1.50"), None, None],
            "seen": pa.array([1, None, None], pa.timestamp("ns")),
            "more": [{"days": [datetime.date(2020, 1, 2)]}, None, None],
        }
    )
    pq.write_table(table, "in.parquet", row_group_size=2)
    link("--input in.parquet --column problem -o out.parquet")
    linked = pq.read_table("out.parquet")
    assert linked.select(range(6)).equals(pq.read_table("in.parquet"))
    assert linked["cui"].to_pylist() == [FEVER, None, COUGH]

    link("--input in.parquet --column problem -o out.csv")
    first, second, third = (row[1:6] for row in load("out.csv")[1:])
    assert first[:4] == ["007", str(2**60), "1.50", "1970-01-01 00:00:00.000000001"]
    assert (first[4], second[0], third[1]) == ('{"days":["2020-01-02"]}', "'=1+1", "-1")
    assert (
        "holds int64, not text"
        in link("--input in.parquet --column visit -o x.csv", status=1).stderr
    )


def test_int96_timestamps_keep_the_first_and_the_last_day(link):
    days = [datetime.datetime(9999, 12, 31, 23, 59, 59, 999_999), datetime.datetime(1, 1, 1)]
    table = pa.table({"problem": ["fever", "cough"], "until": days, "all": [days, []]})
    pq.write_table(table, "in.parquet", use_deprecated_int96_timestamps=True, store_schema=False)
    link("--input in.parquet --column problem -o out.parquet")
    assert pq.read_table("out.parquet").select(range(3)).to_pylist() == table.to_pylist()
    link("--input in.parquet --column problem -o out.csv")
    assert [cell[:10] for cell in column("out.csv", "until")] == ["9999-12-31", "0001-01-01"]


@pytest.mark.parametrize(
    ("table", "line"),
    [
        ("mrn,dx\n1,aspirin\n2,Problem\n3,fever\n", 3),
        ("Export\nmrn;dx\n2;Problem\n", 3),
        ("dx\nproblem\nfever\n", 2),
        ("Secret,fever\nSmith,Problem\n", 2),
    ],
)
def test_a_row_of_data_is_not_taken_for_the_header(link, table, line):
    put({"in.csv": table})
    refusal = link("--input in.csv --column problem -o out.csv", status=1).stderr
    assert f"`problem`. Its first row must name the columns. If line {line} is" in refusal
    assert "Secret" not in refusal


def test_a_title_that_a_spreadsheet_padded_is_passed_over(link):
    put({"in.csv": "Problem list,\n,\nid,problem\n1,fever\n"})
    link("--input in.csv --column problem -o out.csv")
    assert column("out.csv", "cui") == [FEVER]


def test_parquet_that_cannot_be_linked_has_a_way_out(link):
    Path("parts").mkdir()
    pq.write_table(pa.table({"problem": [b"fever"]}), "parts/0.parquet")
    for name, way_out in (("parts", "each of its part files"), ("parts/0.parquet", "cast it")):
        assert way_out in link(f"--input {name} --column problem -o o.csv", status=1).stderr


def test_a_single_column_keeps_its_commas_and_blank_lines(link):
    put({"in.csv": "name\nfever\n\ncough, dry\n"})
    done = link("--input in.csv --column name -o out.csv")
    assert column("out.csv", "name") == ["fever", "", "cough, dry"]
    assert column("out.csv", "linked_name")[:2] == ["Fever", ""]
    assert "the answer's is `linked_name`" in done.stderr


def test_a_single_column_loses_its_quotes(link):
    save("in.csv", [["problem"], ["cough, dry"], ["two\nlines"]])
    link("--input in.csv --column problem -o out.csv")
    assert column("out.csv", "problem") == ["cough, dry", "two\nlines"]


def test_a_table_with_no_rows_keeps_its_header(link):
    put({"in.csv": "Problem list\n\nid, problem\n"})
    assert "1 line above the header" in link("--input in.csv --column problem -o out.csv").stderr
    assert [row[:3] for row in load("out.csv")] == [["id", "problem", "concept_id"]]


def test_class_context_ties_and_overrides(cli, encoder, scratch):
    concepts = [
        Concept(id="C0000001", name="potassium", tuis=("T121",)),
        Concept(id="C0000002", name="potassium", tuis=("T059",)),
        Concept(id="C0000003", name="=wobbly gait", synonyms=("wobbly gait",)),
    ]
    build(concepts, Path("model"), encoder, threshold=0.99)
    long_note = "wobbly gait (WG) " + "and so on " * 20_000
    rows = [["potassium", "LabMention", ""], ["potassium", "drug", ""], ["potassium", "", ""]]
    rows += [["WG", "", long_note], ["WG", "", ""], ["K", "Ward", ""]]
    save("in.csv", [["text", "kind", "note"], *rows])
    put({"o.csv": "text,id\nK,C0000002\n"})
    options = "--column text --class-column kind --context-column note --overrides o.csv"
    done = cli(*f"link --model model --input in.csv -o out.csv {options}".split())
    assert column("out.csv", "outcome") == [
        *["linked"] * 2,
        "ambiguous",
        "linked",
        "cuiless",
        "overridden",
    ]
    assert [id_[-1:] for id_ in column("out.csv", "cui")] == ["2", "1", "", "3", "", "2"]
    tied = json.loads(column("out.csv", "tied")[2])
    assert [each["id"] for each in tied] == ["C0000001", "C0000002"]
    assert column("out.csv", "name")[3] == "'=wobbly gait"
    assert "The class of 1 row says nothing" in done.stderr


def test_rows_are_linked_as_they_are_read_and_a_failure_leaves_no_file(link, monkeypatch):
    sizes, link_batch = [], Linker.link
    monkeypatch.setattr(
        Linker,
        "link",
        lambda self, batch, k: sizes.append(len(batch)) or link_batch(self, batch, k),
    )
    put({"in.csv": "id,problem\n" + "1,fever\n" * 9_000 + "2,Mrs Secret,fever\n"})
    refusal = link("--input in.csv --column problem -o out.csv", status=1).stderr
    assert "in.csv: line 9002: has more than 2 columns" in refusal
    assert "Secret" not in refusal
    assert (sizes, [path.name for path in Path().iterdir()]) == ([4_096, 4_096], ["in.csv"])


def test_the_output_is_as_private_as_the_input(link):
    put({"in.csv": "problem\nfever\n"})
    Path("in.csv").chmod(0o600)
    link("--input in.csv --column problem -o out.csv")
    assert Path("out.csv").stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize(
    ("line", "status", "message"),
    [
        ("--input in.csv --column problems -o o.csv", 1, "Do you mean column 3?"),
        ("--input bare.csv --column problem -o o.csv", 1, "first row must name the columns"),
        ("--input in.csv --column problem --class-column c -o o.csv", 1, "has no column `c`"),
        ("--input in.csv --column a -o o.csv", 1, "several columns are named `a`"),
        ("--input in.csv --column problem -o o.parquet", 1, "two columns share a name"),
        ("--input cut.parquet --column problem -o o.csv", 1, "is cut off, or is not Parquet"),
        ("--input in.csv --column problem -o bare.csv", 1, "Pass --force"),
        ("--input in.csv --column problem -o in.csv --force", 2, "must not be the input"),
        ("--input in.csv --column problem -o o.xlsx", 2, ".csv, .tsv, .parquet"),
        ("--input in.csv --column problem -o o.csv --json", 2, "cannot be used with --input"),
        ("--input in.csv --column problem -o o.csv fever", 2, "TEXT or --input"),
        ("--input in.csv", 2, "needs --column and -o"),
        ("--column problem", 2, "--column needs --input"),
    ],
)
def test_a_mistake_is_named(link, line, status, message):
    put({"in.csv": "a,a,problem\n1,2,fever\n", "bare.csv": "Secret,fever\n", "cut.parquet": "PAR1"})
    refusal = link(line, status=status).stderr
    assert message in refusal
    assert "secret" not in refusal.lower()
    assert not list(Path().glob("o.*"))


@pytest.mark.parametrize(
    ("lines", "is_table"),
    [("id,problem\n1,fever\n", True), ("cough, dry\nfever, high\n", False), ("fever\n", False)],
)
def test_a_table_on_standard_input_is_pointed_out(link, lines, is_table):
    assert ("--input TABLE" in link("", input=lines).stderr) == is_table


@pytest.mark.parametrize(
    ("missing", "kind"), [(None, "None"), (float("nan"), "a float"), (Mention(None), "None")]
)
def test_python_names_a_missing_text(normalizer, missing, kind):
    with pytest.raises(TypeError, match=f"the text at index 1 is {kind}"):
        normalizer.link(["fever", missing])


@pytest.mark.parametrize("options", ["--column secrets", "--column problem --class-column kind"])
def test_a_first_row_that_may_be_data_is_never_quoted(link, options):
    put({"in.csv": "Secret,problem\nSmith,fever\n"})
    refusal = link(f"--input in.csv {options} -o o.csv", status=1).stderr
    assert "has no column" in refusal
    assert "secret" not in refusal.replace("`secrets`", "").lower()


@pytest.mark.parametrize("separator", [",", "\t"])
def test_a_last_row_that_is_cut_off_is_refused(link, separator):
    put({"in.csv": "id,problem,ward\n1,fever,A\n2,heart".replace(",", separator)})
    assert "line 3: is cut off" in link("--input in.csv --column problem -o o.csv", status=1).stderr


def test_a_run_removes_the_draft_that_a_killed_one_left(link):
    put({"in.csv": "id,problem\n1,fever\n"})
    killed = "import os, pathlib, mcn_uima.files.atomic as atomic\n"
    killed += "with atomic.new_file(pathlib.Path('o.csv')): os._exit(0)"
    subprocess.run([sys.executable, "-c", killed], check=True)
    assert len(list(Path().iterdir())) == 2
    link("--input in.csv --column problem -o o.csv")
    assert sorted(path.name for path in Path().iterdir()) == ["in.csv", "o.csv"]
