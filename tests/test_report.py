"""What `report` puts in its page. The page itself is in test_report_page.py."""

import json
import os
import random
import subprocess
import sys

import pytest
from helpers import COUGH, FEVER, INFARCT, ROOT, UNKNOWN, mention, note, sofa, view, write, xmi
from lxml import html

from mcn_uima.export.report import content as page_content
from mcn_uima.tables.rows import columns

SECRET = "wobbly Mrs Quill"
RUN = {
    "a.xmi": note("Fever", COUGH),
    "ward/b.xmi": note("fever", COUGH),
    "c.xmi": note("fever", FEVER),
    "d.xmi": note("cough", INFARCT),
    "e.xmi": note("fever", COUGH, tag="textsem:DiseaseDisorderMention"),
    "f.xmi": note(SECRET),
    "g.xmi": note("cough", UNKNOWN),
    "h.xmi": xmi(mention(10, 0, 99), sofa("cough"), view("10")),
}


@pytest.fixture
def annotate(cli, model, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(documents, *options, table="run.jsonl"):
        write(tmp_path / "in", documents)
        cli("annotate", "in", "-o", "out", "--model", model, "--table", table, *options)

    return run


@pytest.fixture
def report(cli):
    def run(*options, table="run.jsonl", output="r.html", status=0):
        return cli("report", table, "--documents", "out", "-o", output, *options, status=status)

    return run


def data_of(path="r.html"):
    return json.loads(html.parse(path, html.HTMLParser(huge_tree=True)).find(".//script").text)


def listed(data, name):
    return [(e["text"], e["mentions"], e["in_run"]) for e in data["lists"][name]["entries"]]


def rewrite(change, table="run.jsonl"):
    with open(table) as file:
        rows = change(list(map(json.loads, file)))
    with open(table, "w") as file:
        file.writelines(f"{json.dumps(row)}\n" for row in rows)


@pytest.mark.parametrize("table", ["run.csv", "run.jsonl", "run.parquet"])
def test_lists_group_by_text_and_class_with_the_commonest_first(annotate, report, table):
    annotate(RUN, table=table)
    done, data = report(table=table), data_of()
    assert "r.html holds patient text" in done.stderr
    assert "8 mentions in 8 documents" in done.stdout
    once = dict.fromkeys(["confirmed", "cuiless", "kept", "faulty"], 1)
    assert data["overview"]["outcomes"] == {"changed": 4, **once}
    assert data["left_out"] == ["Only counted: 1 faulty mention. The table has each fault."]
    assert listed(data, "cuiless") == [(SECRET, 1, 1)]
    assert listed(data, "changed") == [("Fever", 2, 3), ("cough", 1, 2), ("fever", 1, 1)]


def test_the_overview_and_the_uncertain_follow_the_probabilities(annotate, report):
    texts = ["cough", "fever", "FEVER", "Fever", "pyrexia"]
    annotate({f"{i}.xmi": note(text) for i, text in enumerate(texts)})
    chances = [0.12, 0.69, 0.51, 0.7, 1.0]
    rewrite(lambda rows: [r | {"probability": p} for r, p in zip(rows, chances, strict=True)])
    report()
    overview, [fever, cough] = data_of()["overview"], data_of()["lists"]["uncertain"]["entries"]
    bins = overview["probabilities"]["concept"]
    assert [index for index, count in enumerate(bins) if count] == [2, 10, 13, 14, 19]
    assert [(c["name"], c["mentions"]) for c in overview["concepts"]] == [
        ("Fever", 4),
        ("Cough", 1),
    ]
    assert (fever["mentions"], fever["in_run"], cough["mentions"]) == (2, 3, 1)
    assert fever["answers"][0]["probability"] == 0.51


def test_text_comes_from_the_mentions_view_by_utf16_offsets(annotate, report):
    views = sofa("no cough"), sofa("😀😀 fever 😀", 2, "Other"), view("10"), view("11", 2)
    annotate({"a.xmi": xmi(mention(10, 3, 8), mention(11, 5, 10, sofa=2), *views)})
    rewrite(lambda rows: [row | {"probability": 0.5} for row in rows])
    report()
    assert [e["answers"][0]["snippets"] for e in data_of()["lists"]["uncertain"]["entries"]] == [
        [["a.xmi", "no ", "cough", ""]],
        [["a.xmi", "😀😀 ", "fever", " 😀"]],
    ]


def test_a_model_names_the_producers_concepts_and_lists_its_ids(
    annotate, report, model, monkeypatch
):
    annotate({"a.xmi": note("fever", COUGH, UNKNOWN)}, "--existing", "replace", "--top-k", 1)

    def before(*options):
        report("--force", *options)
        [entry] = data_of()["lists"]["changed"]["entries"]
        return [(old["name"], old["valid"]) for old in entry["answers"][0]["before"]]

    assert (before(), data_of()["vocabulary"]) == ([(None, None), (None, None)], None)
    assert before("--model", model) == [("Cough", True), (None, False)]
    assert ["wobbly gait", "SITE:7"] in data_of()["vocabulary"]
    monkeypatch.setattr(page_content, "_VOCABULARY_BYTES", 60)
    rewrite(lambda rows: [row | {"model_id": "other"} for row in rows])
    assert "is not the model of every row" in report("--force", "--model", model).stderr
    assert data_of()["vocabulary"] is None


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (note("cough"), "mention 10 is not where the table has it"),
        (note(SECRET.upper()), "mention 10 has a different text"),
        (note(SECRET).replace(b"_InitialView", b"Other"), "mention 10 is not where"),
        (b"", ""),
        (None, "cannot be read"),
    ],
)
def test_a_document_that_is_not_the_tables_is_only_counted(
    annotate, report, tmp_path, content, cause
):
    annotate(RUN, "--with-text")
    (tmp_path / "out/f.xmi").unlink()
    write(tmp_path, {} if content is None else {"out/f.xmi": content})
    done = report(status=3)
    assert f"f.xmi: {cause}" in done.stderr
    assert "quill" not in done.output.lower()
    assert (listed(data_of(), "cuiless"), data_of()["overview"]["outcomes"]["cuiless"]) == ([], 1)
    assert "1 mention of 1 document that could not be read" in data_of()["left_out"][-1]


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda rows: [], "has no mention"),
        (lambda rows: rows + rows, "has a second group of rows for a.xmi"),
        (lambda rows: [rows[0] | {"outcome": SECRET}], "is not as it was written"),
        (lambda rows: [rows[0] | {"probability": None}], "is not as it was written"),
        (lambda rows: [rows[0] | {"document": "z.xmi"}], "does not have the table's documents"),
        (lambda rows: [rows[0] | {"document": "../in/a.xmi"}], "is not below the folder"),
    ],
)
def test_a_doubtful_table_is_refused(annotate, report, tmp_path, change, cause):
    annotate(RUN)
    rewrite(change)
    said = report(status=1).stderr
    assert cause in said
    assert SECRET not in said
    assert not (tmp_path / "r.html").exists()


def test_nothing_is_overwritten_unasked_and_equal_runs_give_equal_bytes(annotate, report, tmp_path):
    annotate(RUN)
    report()
    first = (tmp_path / "r.html").read_bytes()
    write(tmp_path, {"r.html": "mine"})
    assert "Pass --force" in report(status=1).stderr
    assert (tmp_path / "r.html").read_text() == "mine"
    assert "one of the tables" in report("--force", output="run.jsonl", status=1).stderr
    assert "among the documents" in report(output="out/r.html", status=1).stderr
    report("--force")
    assert (tmp_path / "r.html").read_bytes() == first


def test_the_worst_run_stays_under_10_mb_and_says_what_it_left_out(report, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rng, long, rows = random.Random(0), "😀<" * 150, []
    other = {"id": long, "name": long, "similarity": 0.1, "probability": 0.1}
    for number in range(24):
        text = "".join(rng.choices("病熱咳痛<", k=60_000))
        spans = [(10 + i, 100 * i, 100 * i + 2_000) for i in range(16)]
        write(tmp_path, {f"out/{number}.xmi": xmi(*(mention(*s) for s in spans), sofa(text))})
        for id_, begin, end in spans:
            location = {"document": f"{number}.xmi", "view": "_InitialView", "mention_id": str(id_)}
            row = (
                dict.fromkeys(columns(with_text=False).names)
                | location
                | {"begin": begin, "end": end, "probability": 0.2}
            )
            row |= {
                "mention_class": f"{id_}{long}",
                "runners_up": [other] * 8,
                "outcome": "cuiless",
            }
            linked = {"outcome": "changed", "concept_id": f"{id_}{number}{long}", "name": long}
            rows.append(row | {"concepts_before": [long] * 9} | (linked if id_ % 2 else {}))
    write(tmp_path, {"run.jsonl": "".join(f"{json.dumps(row)}\n" for row in rows)})
    printed, data = report().stdout, data_of()
    assert 7e6 < (tmp_path / "r.html").stat().st_size < 1e7 - page_content._VOCABULARY_BYTES
    for listing in data["lists"].values():
        line = f"{listing['title']}: the rarest {192 - len(listing['entries'])} of 192 texts"
        assert line in printed
        assert line in " ".join(data["left_out"])
    assert f"a sample of {len(data['notes'])} of the 24" in printed


def test_report_does_not_import_torch(annotate, model):
    annotate(RUN)
    arguments = ["report", "run.jsonl", "--documents", "out", "-o", "r.html", "--model", model]
    command = [sys.executable, "-X", "importtime", "-m", "mcn_uima", *arguments]
    environment = os.environ | {"PYTHONPATH": str(ROOT)}
    done = subprocess.run(command, capture_output=True, text=True, check=True, env=environment)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "mcn_uima.export.report.stats" in imported
    assert "torch" not in imported
