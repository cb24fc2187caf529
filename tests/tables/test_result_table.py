"""The mention table that `annotate --table` writes."""

import csv
import os
import re
from pathlib import Path

import pyarrow.parquet as pq
import pytest
from helpers import (
    COUGH,
    FEVER,
    INFARCT,
    OLD_INFARCT,
    UNKNOWN,
    concepts_of,
    element,
    marked,
    mention,
    model_id,
    note,
    put,
    sofa,
    table_rows,
    view,
    xmi,
)

from mcn_uima.files.atomic import lock_output_file
from mcn_uima.tables import mention_table
from mcn_uima.tables.mention_table import read_table

SIGN = "textsem:SignSymptomMention"


@pytest.fixture
def rows(annotate):
    def run(documents, options="", status=0):
        put({f"in/{number}.xmi": data for number, data in enumerate(documents)})
        annotate(f"in -o out --table t.jsonl {options}", status=status)
        return table_rows("t.jsonl")

    return run


def test_a_row_says_all_about_a_mention_but_its_text(rows, model):
    said = {"polarity": -1, "uncertainty": 1, "subject": "family_member", "historyOf": 1}
    document = xmi(
        element(
            SIGN, id=10, sofa=2, begin=3, end=15, ontologyConceptArr=20, conditional="false", **said
        ),
        element("refsem:UmlsConcept", id=20, cui=COUGH, codingScheme="SNOMED", code="49727002"),
        sofa("\U0001f600 heart attack", 2, "gold"),
        view(10, 2),
    )
    [row] = rows([document])
    runners_up = row.pop("runners_up")
    assert row == {
        "document": "0.xmi",
        "view": "gold",
        "mention_id": "10",
        "mention_class": "SignSymptomMention",
        "begin": 3,
        "end": 15,
        "offset_unit": "utf-16",
        "negated": True,
        "uncertain": True,
        "conditional": False,
        "generic": None,
        "subject": "family_member",
        "history": True,
        "concept_id": INFARCT,
        "cui": INFARCT,
        "name": 'Myocardial infarction <"MI" & co>',
        "tuis": ["T047", "T046"],
        "codes": [
            {"scheme": "SNOMEDCT_US", "code": "22298006"},
            {"scheme": "MSH", "code": "D009203"},
        ],
        "similarity": row["similarity"],
        "probability": float(concepts_of(Path("out/0.xmi").read_bytes())[0]["score"]),
        "concepts_before": [COUGH],
        "codes_before": [{"scheme": "SNOMED", "code": "49727002"}],
        "outcome": "changed",
        "fault": None,
        "model_id": model_id(model),
        "concepts_after": [INFARCT],
        "codes_after": row["codes"],
        "conflict": None,
        "section": None,
        "found": False,
        "assessed_by": "producer",
    }
    assert {other["id"] for other in runners_up} == {COUGH, FEVER, "C565588", "SITE:7"}
    scores = [row["similarity"], *(other["similarity"] for other in runners_up)]
    assert scores == sorted(scores, reverse=True)
    assert rows([document], "--with-text")[0]["text"] == "heart attack"


def test_each_outcome_has_the_concept_that_the_model_wrote(rows):
    documents = [note("heart attack", OLD_INFARCT), note("fever", UNKNOWN), note("parking", FEVER)]
    documents += [note("blistering"), xmi(mention(10, "x", 99), sofa("fever"))]
    found = rows(documents, "--top-k 2 --with-text")
    assert [(r["outcome"], r["concept_id"], r["cui"], len(r["runners_up"])) for r in found] == [
        ("superseded", INFARCT, INFARCT, 1),
        ("kept", None, None, 0),
        ("cuiless", None, None, 2),
        ("linked", "C565588", None, 1),
        ("faulty", None, None, 0),
    ]
    assert (found[0]["tuis"], found[0]["codes"][0]["code"]) == (["T000"], "code0")
    assert found[1]["concepts_before"] == [UNKNOWN]
    assert [found[4][name] for name in ("begin", "end", "text")] == [None, 99, None]


def test_clamps_assertion_and_concept_are_read_under_standoff_too(rows):
    entity = {"semanticTag": "problem", "cui": COUGH}
    documents = [
        marked("clamp:ClampNameEntityUIMA", "fever", assertion=value, **entity)
        for value in ("present", "absent", "possible")
    ]
    found = rows(documents, "--standoff")
    assert [(row["negated"], row["uncertain"]) for row in found] == [
        (False, False),
        (True, False),
        (False, True),
    ]
    assert (found[0]["concepts_before"], found[0]["concept_id"]) == ([COUGH], FEVER)


def test_it_covers_the_commands_inputs_whenever_they_were_done(rows, annotate):
    rows([note("fever"), note("cough"), note("pyrexia")])
    os.remove("in/2.xmi")
    found = rows([b"", note("cough")], "--with-text", status=3)
    assert [(row["document"], row["text"], row["outcome"]) for row in found] == [
        ("1.xmi", "cough", "linked")
    ]


HOSTILE = ["=1+1", "+ve", "-ve", "@x", " =x", "\t=x", "'=x", "\uff1dx", 'a,"b"\nc', "'tis"]


def test_the_three_formats_hold_the_same_rows(rows, annotate, monkeypatch):
    monkeypatch.setattr(mention_table, "_ROW_GROUP", 4)
    texts = ["fever", "\xe9\u2028x", *HOSTILE]
    expected = rows([note(text, COUGH) for text in texts], "--with-text")
    assert sorted(row["text"] for row in expected) == sorted(texts)
    for name in ("t.PARQUET", "t.csv"):
        annotate(f"in -o out --with-text --table {name}")
    assert pq.read_table("t.PARQUET").to_pylist() == list(read_table(Path("t.PARQUET"))) == expected
    for row, read in zip(expected, read_table(Path("t.csv")), strict=True):
        assert read.pop("text").split() == row.pop("text").split()
        assert read == row


def test_no_cell_of_a_csv_can_run_as_a_formula(annotate):
    put({f"in/={number}.xmi": note(text) for number, text in enumerate(HOSTILE)})
    assert "holds text" in annotate("in -o out --with-text --table t.csv").stderr
    with open("t.csv", newline="", encoding="utf-8") as file:
        found = list(csv.DictReader(file))
    assert [row["text"] for row in found] == [
        *(f"'{text}".replace("\t", "\t'") for text in HOSTILE[:8]),
        *HOSTILE[8:],
    ]
    assert found[0]["document"] == "'=0.xmi"


@pytest.mark.parametrize("name", ["t.csv", "t.parquet", "t.jsonl"])
def test_a_cut_table_is_refused_by_name(annotate, cli, name):
    put({"in/a.xmi": note("fever")})
    annotate(f"in -o out --table {name}")
    os.truncate(name, os.path.getsize(name) - 60)
    refusal = cli("report", name, "--documents", "out", "-o", "r.html", status=1).stderr
    assert re.search(f"{name}: .*(cut off|quotes)", refusal)


def test_a_file_name_that_is_not_utf_8_reaches_the_table(annotate):
    put({os.fsdecode(b"in/caf\xe9.xmi"): note("fever")})
    annotate("in -o out --table t.parquet")
    assert pq.read_table("t.parquet")["document"].to_pylist() == ["caf\\xe9.xmi"]


def test_two_exports_cannot_write_one_file(annotate, cli):
    header = "concept_id,vocabulary_id,concept_code,standard_concept,concept_name"
    put({"in/1.xmi": note("fever"), "athena/CONCEPT.csv": f"{header}\n1,SNOMED,2,S,Fever\n"})
    annotate("in -o out --table t.csv --with-text")
    with lock_output_file(Path("n.sql")):
        refused = cli("omop", "t.csv", "--athena", "athena", "-o", "n.sql", status=1)
    assert "n.sql: another run is writing it" in refused.stderr
