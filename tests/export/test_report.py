"""What `report` puts in its page. The other test_report files drive the page itself."""

import json
import os
import random
import subprocess
import sys
from pathlib import Path

import pytest
from helpers import (
    COUGH,
    FEVER,
    INFARCT,
    OLD_INFARCT,
    RELEASED,
    ROOT,
    UNKNOWN,
    concept,
    mention,
    note,
    sofa,
    table_rows,
    view,
    write,
    xmi,
)
from report_data import data_of

from mcn_uima.export.report import concepts as page
from mcn_uima.export.report import reading, samples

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


def listed(data, name):
    """The text of each entry of a list, its mentions in that list, and all its mentions."""
    entries = (entry for entry in data["entries"] if name in entry["lists"])
    return [(entry["text"], entry["lists"][name], entry["mentions"]) for entry in entries]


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
    assert data["overview"]["lists"]["changed"] == {"texts": 3, "mentions": 4}
    assert data["overview"]["lists"]["all"] == {"texts": 4, "mentions": 7}


def test_every_table_format_gives_the_same_page(annotate, report):
    pages = []
    for table in ("run.csv", "run.jsonl", "run.parquet"):
        annotate(RUN, table=table)
        report("--force", table=table)
        pages.append(data_of())
    assert pages[0] == pages[1] == pages[2]


def test_worker_processes_give_the_same_page_and_errors(annotate, report, tmp_path, monkeypatch):
    annotate(RUN)
    write(tmp_path, {"out/f.xmi": note("cough")})
    alone = report(status=3).stderr, (tmp_path / "r.html").read_bytes()
    monkeypatch.setattr(reading, "_DOCUMENTS_WITHOUT_WORKERS", 1)
    monkeypatch.setattr(reading, "_DOCUMENTS_PER_TASK", 1)
    monkeypatch.setattr(reading, "_MAX_WORKERS", 2)
    assert (report("--force", status=3).stderr, (tmp_path / "r.html").read_bytes()) == alone
    assert "f.xmi: mention 10 is not where" in alone[0]


def test_the_queue_has_false_hits_first_and_then_what_changes_most(annotate, report):
    counts = {"pyrexia": 9, "xq": 3, "fever": 1, "today": 1, "zv": 5, "cough": 2}
    held = {"pyrexia": [FEVER], "fever": [COUGH], "today": [FEVER], "cough": [COUGH, UNKNOWN]}
    texts = [text for text, count in counts.items() for _ in range(count)]
    annotate({f"{i}-{text}.xmi": note(text, *held.get(text, ())) for i, text in enumerate(texts)})
    false_hit = {"conflict": "everyday_word"}
    rewrite(lambda rows: [row | (false_hit if "today" in row["document"] else {}) for row in rows])
    report()
    assert [(e["text"], e["answers"][0]["reasons"]) for e in data_of()["entries"]] == [
        ("today", ["false_hit", "cuiless"]),
        ("cough", ["several"]),
        ("zv", ["cuiless"]),
        ("fever", ["changed"]),
        ("xq", ["cuiless"]),
        ("pyrexia", []),
    ]


def test_an_older_tables_cuiless_mention_still_holds_its_concepts(annotate, report):
    annotate({"a.xmi": note(SECRET, COUGH)})
    rewrite(lambda rows: [{k: v for k, v in r.items() if k != "concepts_after"} for r in rows])
    report()
    assert data_of()["entries"][0]["answers"][0]["after"] == [COUGH]


def test_the_overview_and_the_uncertain_follow_the_probabilities(annotate, report):
    texts = ["cough", "fever", "FEVER", "Fever", "pyrexia"]
    annotate({f"{i}.xmi": note(text) for i, text in enumerate(texts)})
    chances = [0.12, 0.69, 0.51, 0.7, 1.0]
    rewrite(lambda rows: [r | {"probability": p} for r, p in zip(rows, chances, strict=True)])
    report()
    overview = data_of()["overview"]
    bins = overview["probabilities"]["concept"]
    assert [index for index, count in enumerate(bins) if count] == [2, 10, 13, 14, 19]
    assert [(c["name"], c["mentions"]) for c in overview["concepts"]] == [
        ("Fever", 4),
        ("Cough", 1),
    ]
    assert listed(data_of(), "uncertain") == [("fever", 2, 3), ("cough", 1, 1)]
    own = {n["document"]: n["marks"][0]["ranking"][0][2] for n in data_of()["notes"]}
    assert [own[f"{i}.xmi"] for i in range(5)] == chances


def test_the_overview_has_the_figures_of_the_summary_and_of_compare(cli, report, model, scratch):
    rivals = mention(10, 0, 5, "20"), mention(11, 0, 5, "21", tag="textsem:LabMention")
    held = concept(20, FEVER), concept(21, COUGH)
    others = {"rivals.xmi": xmi(*rivals, *held, sofa("fever"), view("10 11")), "bad.xmi": b"<"}
    others |= {"empty.xmi": xmi(sofa("none")), "two.xmi": note("pyrexia", COUGH, INFARCT)}
    write(Path("in"), RUN | others | {"new.xmi": note("cough")})
    outputs = ["-o", "out", "--table", "run.jsonl", "--summary", "s.json"]
    cli("annotate", "in", *outputs, "--model", model, status=3)
    report("--summary", "s.json")
    overview, summary = data_of()["overview"], json.loads(Path("s.json").read_text())
    rest = overview["without_rows"]
    assert (rest["without_mentions"], rest["failed"], rest["failures"][0][0]) == (1, 1, "bad.xmi")
    assert overview["documents"] + 2 == summary["documents"]["total"]
    assert overview["outcomes"].items() < summary["mentions"].items()
    assert sum(overview["outcomes"].values()) == summary["mentions"]["total"]
    assert (
        overview["changes"] == json.loads(cli("compare", "in", "out", "--json").stdout)["concepts"]
    )
    assert all(overview["changes"].values())

    rewrite(lambda rows: rows[1:])
    said = report("--summary", "s.json", "--force", status=1).stderr
    assert "Pass each table with its summary" in said


def test_the_sample_has_every_outcome_early_whatever_the_order(annotate, report, monkeypatch):
    documents = {f"{number}.xmi": note("fever", FEVER) for number in range(36)}
    documents |= {f"c{number}.xmi": note("fever", COUGH) for number in range(4)}
    annotate(documents | {"none.xmi": note(SECRET)})
    monkeypatch.setattr(samples, "_MENTIONS", 8)
    drawn = []
    for _ in range(2):
        report("--force")
        drawn.append([(m["answer"]["outcome"], m["document"]) for m in data_of()["sampled"]])
        rewrite(reversed)
    assert drawn[0] == drawn[1]
    assert data_of()["strata"] == {"confirmed": 36, "changed": 4}
    outcomes = [outcome for outcome, _ in drawn[0]]
    assert (set(outcomes[:2]), outcomes.count("changed")) == ({"changed", "confirmed"}, 2)


def test_text_comes_from_the_mentions_view_by_utf16_offsets(annotate, report):
    views = sofa("no cough"), sofa("😀😀 fever 😀 fever", 2, "Other"), view("10"), view("11 12", 2)
    mentions = mention(10, 3, 8), mention(11, 5, 10, sofa=2), mention(12, "+14", 19, sofa=2)
    annotate({"a.xmi": xmi(*mentions, *views)})
    report()
    data = data_of()
    examples = [entry["answers"][0]["examples"][0] for entry in data["entries"]]
    assert [(e["begin"], e["before"], e["text"], e["after"]) for e in examples] == [
        (3, "😀😀 ", "fever", " 😀 fever"),
        (3, "no ", "cough", ""),
    ]
    spans = {
        n["view"]: [(mark["begin"], mark["end"]) for mark in n["marks"]] for n in data["notes"]
    }
    assert spans == {"_InitialView": [(3, 8)], "Other": [(3, 8), (11, 16)]}


def test_the_producers_concepts_are_named_by_the_model_or_the_xmi(annotate, report, model):
    named = concept(20, UNKNOWN, preferredText="Tussis"), concept(21, COUGH)
    annotate({"a.xmi": xmi(mention(10, 0, 5, "20 21"), *named, sofa("cough"), view("10"))})

    def described(*options):
        report("--force", *options)
        return {each["id"]: (each["name"], each["in_model"]) for each in data_of()["concepts"]}

    assert described() == {COUGH: (None, None), UNKNOWN: ("Tussis", None)}
    assert described("--model", model) == {COUGH: ("Cough", True), UNKNOWN: ("Tussis", False)}
    rewrite(lambda rows: [row | {"model_id": "other"} for row in rows])
    assert "is not the model of every row" in report("--force", "--model", model).stderr
    assert "calibration" not in data_of()["overview"]["model"]


def test_as_much_of_the_vocabulary_as_fits_can_be_searched(annotate, report, model, monkeypatch):
    annotate({"a.xmi": note("fever")}, "--top-k", 1)

    def searchable():
        report("--force", "--model", model)
        data = data_of()
        return data["search_scope"], {tuple(c["ids"]): c["synonyms"] for c in data["vocabulary"]}

    scope, concepts = searchable()
    assert (scope, len(concepts), concepts[INFARCT, OLD_INFARCT]) == ("all", 5, ["heart attack"])
    longest = max(len(json.dumps(c, separators=(",", ":"))) for c in data_of()["vocabulary"])
    monkeypatch.setattr(page, "_VOCABULARY_BYTES", len(page.PackedLines()) + longest)
    scope, concepts = searchable()
    assert (scope, len(concepts), concepts[INFARCT, OLD_INFARCT]) == ("preferred_names", 5, [])
    monkeypatch.setattr(page, "_MOST_CONCEPTS_THAT_FIT", 4)
    assert searchable() == ("run", {(FEVER,): ["pyrexia", "high temperature"]})


def test_all_notes_are_there_or_else_a_sample_whatever_the_order(annotate, report, monkeypatch):
    annotate({f"{number}.xmi": note("fever") for number in range(60)})
    assert "Left out" not in report().stdout
    assert len(data_of()["notes"]) == 60
    monkeypatch.setattr(samples, "_MAX_SIZE", 7 * 35)
    drawn = []
    for _ in range(2):
        assert "all but a sample of 7 of the 60" in report("--force").stdout
        drawn.append([each["document"] for each in data_of()["notes"]])
        rewrite(reversed)
    assert drawn[0] == drawn[1]


def test_earlier_decisions_are_checked_and_protected(annotate, report, model, tmp_path):
    annotate(RUN)
    write(tmp_path, {"1.csv": f"text,id\nMI,{OLD_INFARCT}\n", "2.csv": f"text,id\nx,{UNKNOWN}\n"})
    os.chmod("1.csv", 0o600)
    options = ["--model", model, "--overrides", "1.csv", "--force"]
    assert "2.csv: line 2: the id is" in report(*options, "--overrides", "2.csv", status=1).stderr
    assert "one of the tables" in report(*options, output="1.csv", status=1).stderr
    report(*options)
    assert [(each["mention"], each["id"]) for each in data_of()["decisions"]] == [("MI", INFARCT)]
    assert os.stat("r.html").st_mode & 0o777 == 0o600


@pytest.mark.parametrize("content", [b"", b"PAR1 cut off"])
def test_a_damaged_parquet_table_is_refused(annotate, report, tmp_path, content):
    annotate(RUN)
    write(tmp_path, {"run.parquet": content})
    assert "run.parquet: is cut off" in report(table="run.parquet", status=1).stderr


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
    rng, rows = random.Random(0), []
    columns = [name for name in table_rows(RELEASED / "run-6/table.jsonl")[0] if name != "text"]

    def noise(length):
        return "".join(map(chr, rng.choices(range(0x4E00, 0x9FFF), k=length)))

    for number in range(40):
        spans = [(10 + i, 2_000 * i, 2_000 * i + 2_000) for i in range(20)]
        document = xmi(*(mention(*span) for span in spans), sofa(noise(40_000)))
        write(tmp_path, {f"out/{number}.xmi": document})
        for id_, begin, end in spans:
            other = {"id": noise(300), "name": noise(300), "similarity": 0.1, "probability": 0.1}
            rows.append(
                dict.fromkeys(columns)
                | {"document": f"{number}.xmi", "view": "_InitialView", "mention_id": str(id_)}
                | {"begin": begin, "end": end, "probability": 0.2, "outcome": "changed"}
                | {"mention_class": noise(300), "concept_id": noise(300), "name": noise(300)}
                | {"runners_up": [other] * 8, "concepts_before": [noise(300)]}
            )
    write(tmp_path, {"run.jsonl": "".join(f"{json.dumps(row)}\n" for row in rows)})
    printed, data = report().stdout, data_of()
    assert 8e6 < (tmp_path / "r.html").stat().st_size < 1e7
    omitted = 800 - len(data["entries"])
    assert data["left_out"] == [
        f"Texts: {omitted} rare ones of the 800, with {omitted} mentions.",
        f"Notes: all but a sample of {len(data['notes'])} of the 40.",
    ]
    assert all(line in printed for line in data["left_out"])


def test_report_does_not_import_torch(annotate, model):
    annotate(RUN)
    arguments = ["report", "run.jsonl", "--documents", "out", "-o", "r.html", "--model", model]
    command = [sys.executable, "-X", "importtime", "-m", "mcn_uima", *arguments]
    environment = os.environ | {"PYTHONPATH": str(ROOT)}
    done = subprocess.run(command, capture_output=True, text=True, check=True, env=environment)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "mcn_uima.export.report.entries" in imported
    assert "torch" not in imported
