"""`omop`, and its rows in a real PostgreSQL. The concept ids are invented."""

import csv
import errno
import gzip
import itertools
import json
import os
import re
import secrets
import subprocess
import sys
from operator import itemgetter
from pathlib import Path

import cassis
import pytest
from helpers import (
    COUGH,
    FEVER,
    ROOT,
    UNKNOWN,
    concept,
    element,
    marked,
    mention,
    note,
    put,
    sofa,
    table_rows,
    view,
    xmi,
)

SIGN = "textsem:SignSymptomMention"
CONCEPTS = [
    (0, "No matching concept", "None", "", "No matching concept"),
    (1, "Myocardial infarction", "SNOMED", "S", "22298006"),
    (2, '"MI, by MeSH', "MeSH", "", "D009203"),
    (3, "aspirin", "RxNorm", "S", "1191"),
    (4, "Cough with fever", "SNOMED", "", "44"),
    (5, "Cough", "SNOMED", "S", "55"),
    (6, "Fever", "SNOMED", "S", "66"),
    (7, "Maps to what is not here", "SNOMED", "", "77"),
    (8, "The same code elsewhere", "LOINC", "S", "1191"),
    (9, "Allergies and adverse reactions", "LOINC", "S", "48765-2"),
]
RELATIONSHIPS = [(2, 1, "Maps to", ""), (4, 5, "Maps to", ""), (4, 6, "Maps to", "")]
RELATIONSHIPS += [(4, 1, "Maps to", "D"), (4, 3, "Is a", ""), (7, 999, "Maps to", "")]
SCHEMA = """
CREATE TABLE concept (concept_id integer PRIMARY KEY);
INSERT INTO concept SELECT generate_series(0, 9);
CREATE TABLE note_nlp (
  note_nlp_id integer PRIMARY KEY, note_id integer NOT NULL,
  section_concept_id integer REFERENCES concept, snippet varchar(250), "offset" varchar(50),
  lexical_variant varchar(250) NOT NULL, note_nlp_concept_id integer REFERENCES concept,
  note_nlp_source_concept_id integer REFERENCES concept, nlp_system varchar(250),
  nlp_date date NOT NULL, nlp_datetime timestamp, term_exists varchar(1),
  term_temporal varchar(50), term_modifiers varchar(2000));
"""


def tabs(header, rows):
    return "".join("\t".join(map(str, row)) + "\n" for row in [header.split(), *rows])


ATHENA = {
    "athena/CONCEPT.csv": tabs(
        "concept_id concept_name vocabulary_id standard_concept concept_code", CONCEPTS
    ),
    "athena/CONCEPT_RELATIONSHIP.csv": tabs(
        "concept_id_1 concept_id_2 relationship_id invalid_reason", RELATIONSHIPS
    ),
}


def coded(text, *codes):
    """A mention that the model leaves alone, with the producer's CUI, scheme and code."""
    held = [concept(20 + n, c, codingScheme=s, code=k) for n, (c, s, k) in enumerate(codes)]
    ids = " ".join(str(20 + n) for n in range(len(codes)))
    return xmi(mention(10, 0, len(text), ids), *held, sofa(text), view(10))


@pytest.fixture
def export(annotate, cli):
    def run(notes, options="-o rows.sql", annotated=0, status=0):
        put({f"in/{name}": data for name, data in notes.items()})
        annotate("in -o out --table t.parquet --with-text --summary s.json", status=annotated)
        command = f"omop t.parquet --athena athena --summary s.json --force {options}"
        return cli(*command.split(), status=status)

    put(ATHENA)
    return run


@pytest.fixture
def rows(export):
    def run(notes, options=""):
        export(notes, f"-o rows.csv {options}")
        with open("rows.csv", newline="", encoding="utf-8") as file:
            return list(csv.DictReader(file))

    return run


@pytest.fixture
def psql(missing, monkeypatch):
    """In a schema of its own."""
    if not os.environ.get("MCN_UIMA_TEST_POSTGRES"):
        missing("needs a throwaway PostgreSQL: MCN_UIMA_TEST_POSTGRES=1 pg_virtualenv scripts/test")
    schema = f"test_{secrets.token_hex(6)}"
    monkeypatch.setenv("PGOPTIONS", f"-c search_path={schema}")

    def run(*arguments, status=0):
        done = subprocess.run(["psql", "-XqAt", *arguments], capture_output=True, encoding="utf-8")
        assert done.returncode == status, done.stderr
        return done.stderr if status else done.stdout

    run.rows = lambda: json.loads(
        run("-c", "SELECT json_agg(n ORDER BY note_nlp_id) FROM note_nlp n")
    )
    run("-c", f"CREATE SCHEMA {schema}; {SCHEMA}")
    yield run
    run("-c", f"DROP SCHEMA {schema} CASCADE")


def test_rows_load_with_their_text_as_it_is(export, psql):
    texts = [
        "heart attack",
        "\\.",
        "x'); DROP TABLE note_nlp; --",
        "\\N",
        "a\tb\n:x",
        "=\xe9" * 200,
    ]
    notes = {f"p/{n + 1}.txt.xmi": note(text) for n, text in enumerate(texts)}
    notes["p/1.txt.xmi"] = marked(SIGN, texts[0], polarity=-1, historyOf=1, subject="patient")
    assert "holds text" in export(notes, "-o rows.sql --date 2025-01-31").stderr
    psql("-f", "rows.sql")
    first, *others = psql.rows()
    assert [row["lexical_variant"] for row in others] == [
        " ".join(t.split())[:250] for t in texts[1:]
    ]
    assert re.fullmatch(r"mcn-uima [0-9.]+ model \w{16}", first.pop("nlp_system"))
    assert re.fullmatch(
        r"negated=true;subject=patient;assessed_by=producer;concept=C0027051;"
        r"probability=0\.\d{3};outcome=linked;class=SignSymptomMention;end=12",
        first.pop("term_modifiers"),
    )
    assert first == {
        "note_nlp_id": 1,
        "note_id": 1,
        "section_concept_id": None,
        "snippet": None,
        "offset": "0",
        "lexical_variant": "heart attack",
        "note_nlp_concept_id": 1,
        "note_nlp_source_concept_id": 1,
        "nlp_date": "2025-01-31",
        "nlp_datetime": None,
        "term_exists": "N",
        "term_temporal": "past",
    }


def test_a_new_load_replaces_only_our_rows_of_notes_that_changed(export, psql):
    psql(
        "-c",
        "INSERT INTO note_nlp (note_nlp_id, note_id, lexical_variant, nlp_date, nlp_system) "
        "VALUES (50, 2, 'theirs', now(), 'cTAKES')",
    )

    def load():
        psql("-f", "rows.sql")
        return [(row["note_nlp_id"], row["note_id"], row["lexical_variant"]) for row in psql.rows()]

    export({f"{number}.xmi": note("fever") for number in range(1, 6)})
    assert load() == load() == [(50, 2, "theirs"), *((50 + n, n, "fever") for n in range(1, 6))]
    os.remove("in/5.xmi")
    changed = {"2.xmi": note("cough"), "3.xmi": xmi(sofa("No mention")), "4.xmi": b"", "x.xmi": b""}
    export(changed, annotated=3)
    assert load() == [
        (50, 2, "theirs"),
        *((50 + n, n, "fever") for n in (1, 4, 5)),
        (56, 2, "cough"),
    ]


def test_a_load_that_fails_changes_nothing_and_quotes_no_row(export, psql):
    export({"1.xmi": note("fever")})
    psql("-f", "rows.sql")
    before = psql.rows()
    psql("-c", "ALTER TABLE note_nlp ADD CHECK (lexical_variant = 'fever')")
    export({"1.xmi": note("Secret")})
    assert "Secret" not in psql("-f", "rows.sql", status=3)
    assert psql.rows() == before


def test_the_csv_loads_too(rows, psql):
    exported = rows({"7.xmi": note("=heart attack"), "8.xmi": xmi(sofa("None"))}, "--first-id 100")
    psql("-c", "\\copy note_nlp FROM rows.csv CSV HEADER")
    assert list(psql.rows()[0]) == list(exported[0])
    assert (psql.rows()[0]["note_nlp_id"], exported[0]["lexical_variant"]) == (
        100,
        "'=heart attack",
    )
    assert Path("rows.notes.csv").read_text().split() == ["note_id", "7", "8"]


def test_the_docs_commands_reach_the_table(psql, model, scratch):
    page = (ROOT / "docs/guides/omop.md").read_text("utf-8")
    [script] = re.findall(r"```sh\n(#!/bin/sh.*?)```", page, re.S)
    put(ATHENA | {"ctakes-output/7.txt.xmi": note("heart attack"), "ctakes-output/8.txt.xmi": b""})
    Path("model").symlink_to(model)
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    script = script.replace("search_path=cdm", os.environ["PGOPTIONS"].split()[1])
    assert subprocess.run(["sh", "-c", script], env=os.environ | {"PATH": path}).returncode == 3
    assert [(row["note_id"], row["note_nlp_concept_id"]) for row in psql.rows()] == [(7, 1)]


def concept_ids(exported):
    """Each row's source concept and standard concept."""
    columns = ("note_nlp_source_concept_id", "note_nlp_concept_id")
    return [tuple(int(row[name]) for name in columns) for row in exported]


@pytest.mark.parametrize(
    ("document", "ids"),
    [
        (coded("x", (UNKNOWN, "RXNORM", "1191")), [(3, 3)]),
        (coded("x", (UNKNOWN, "MSH", "D009203")), [(2, 1)]),
        (coded("x", (UNKNOWN, "SNOMEDCT", "44")), [(4, 5), (4, 6)]),
        (coded("x", (UNKNOWN, "SNOMED", "77")), [(7, 0)]),
        (coded("x", (UNKNOWN, "SNOMED", "44"), (UNKNOWN, "SNOMED", "66")), [(6, 6)]),
        (coded("x", (UNKNOWN, "SNOMED", "55"), (COUGH, "SNOMED", "66")), [(0, 0)]),
        (coded("x", ("", "", "MESH:D009203")), [(2, 1)]),
        (coded("x", ("", "OMOP", "4")), [(4, 5), (4, 6)]),
        (coded("parking", (FEVER, "SNOMED", "66")), [(6, 6)]),
        (coded("fever", (FEVER, "SNOMED", "55"), (FEVER, "SNOMED", "66")), [(6, 6)]),
        (xmi(mention(10, 0, 99), sofa("fever")), []),
    ],
)
def test_codes_become_source_and_standard_concepts(rows, document, ids):
    assert concept_ids(rows({"1.xmi": document})) == ids


def test_a_brand_stands_for_its_ingredients(rows):
    header = "concept_id concept_name vocabulary_id standard_concept concept_code concept_class_id"
    drugs = [(1, "aspirin", "S", "Ingredient"), (2, "caffeine", "S", "Ingredient")]
    drugs += [(3, "Anacin", "", "Brand Name"), (4, "Anacin tablet", "S", "Branded Drug")]
    drugs = [(n, name, "RxNorm", standard, n * 11, kind) for n, name, standard, kind in drugs]
    links = [(3, other, "Brand name of", "") for other in (1, 2, 4)]
    put({"athena/CONCEPT.csv": tabs(header, drugs)})
    header = "concept_id_1 concept_id_2 relationship_id invalid_reason"
    put({"athena/CONCEPT_RELATIONSHIP.csv": tabs(header, links)})
    exported = rows({"1.xmi": coded("Anacin", (UNKNOWN, "RXNORM", "33"))})
    ids = itemgetter("note_nlp_source_concept_id", "note_nlp_concept_id")
    assert list(map(ids, exported)) == [("3", "1"), ("3", "2")]


def test_a_term_exists_only_as_a_plain_fact_about_the_patient(rows):
    said = [{}, {"polarity": 1, "subject": "patient", "historyOf": 0}, {"polarity": -1}]
    said += [{"uncertainty": 1}, {"conditional": "true"}, {"generic": "true"}, {"subject": "donor"}]
    exported = rows(
        {f"{n}.xmi": marked(SIGN, "fever", **features) for n, features in enumerate(said)}
    )
    assert [row["term_exists"] for row in exported] == [*"YYNNNNN"]
    assert [row["term_temporal"] for row in exported[:2]] == ["present", "present"]


@pytest.mark.parametrize("polarity", [0, 1])
def test_what_nothing_assessed_is_null(rows, polarity):
    """The note is in Spanish, which mcn-uima does not assess."""
    defaults = {"uncertainty": 0, "conditional": "false", "generic": "false", "historyOf": 0}
    marks = element(SIGN, id=10, sofa=1, end=5, polarity=polarity, **defaults)
    [row] = rows({"1.xmi": xmi(marks, sofa("fever, en una paciente con dolor del pie"), view(10))})
    assert (row["term_exists"], row["term_temporal"]) == ("", "")
    assert row["term_modifiers"].startswith(
        "negated=false;assessed_by=producer;" * polarity + "concept="
    )
    [mention_row] = table_rows("t.parquet")
    assert {mention_row[name] for name in ("uncertain", "conditional", "generic", "history")} == {
        None
    }


def test_a_mention_without_a_concept_is_no_fact(rows):
    [row] = rows({"1.xmi": marked(SIGN, "parking", polarity=1, subject="patient")})
    assert (row["note_nlp_concept_id"], row["term_exists"]) == ("0", "")


def test_mentions_of_one_span_and_concept_are_one_fact(rows):
    said = {"sofa": 1, "begin": 0, "end": 5, "subject": "patient"}
    both = element(SIGN, id=10, polarity=1, **said), element(SIGN, id=11, polarity=-1, **said)
    exported = rows({"1.xmi": xmi(*both, sofa("fever"), view("10 11"))})
    assert [row["term_exists"] for row in exported] == ["N"]


def under(heading, tag=SIGN):
    """A mention that the producer found to be the patient's, under this heading."""
    text, said = f"{heading}: fever", {"polarity": 1, "subject": "patient", "historyOf": 0}
    span = {"begin": len(text) - 5, "end": len(text)}
    return xmi(element(tag, id=10, sofa=1, **span, **said), sofa(text), view(10))


def test_the_section_decides_what_a_mention_says(rows, export, psql):
    notes = [under("Allergies", "textsem:MedicationMention"), under("Allergies")]
    notes += [under("Family history"), under("PMH"), under("HPI")]
    notes = {f"{n}.xmi": data for n, data in enumerate(notes)}
    columns = itemgetter("section_concept_id", "term_exists", "term_temporal")
    assert list(map(columns, exported := rows(notes))) == [
        ("9", "N", "present"),
        ("9", "", "present"),
        ("", "N", "present"),
        ("", "Y", "past"),
        ("", "Y", "present"),
    ]
    assert ";section=family history;" in exported[2]["term_modifiers"]
    export(notes)
    psql("-f", "rows.sql")
    assert [row["section_concept_id"] for row in psql.rows()] == [9, 9, None, None, None]


@pytest.mark.parametrize(("function", "calls"), [("fsync", 4), ("replace", 2)])
def test_a_failed_export_leaves_no_mixed_pair(export, cli, monkeypatch, function, calls):
    def notes_in(name):
        with open(name, encoding="utf-8", newline="") as file:
            return {row["note_id"] for row in csv.DictReader(file)}

    def fail_at_turn(*arguments):
        if next(turns) == failing:
            raise OSError(errno.ENOSPC, "No space left on device")
        real(*arguments)

    export({"1.xmi": note("fever")}, "-o rows.csv")
    old = {name: Path(name).read_bytes() for name in ("rows.csv", "rows.notes.csv")}
    export({"2.xmi": note("cough")})
    real = getattr(os, function)
    monkeypatch.setattr(os, function, fail_at_turn)
    for failing in range(calls):  # noqa: B007
        put(old)
        turns = itertools.count()
        cli("omop", "t.parquet", "--athena", "athena", "-o", "rows.csv", "--force", status=1)
        is_listed = Path("rows.notes.csv").exists()
        assert not is_listed or notes_in("rows.notes.csv") == notes_in("rows.csv")


@pytest.mark.parametrize(
    ("name", "old", "new", "cause"),
    [
        ("CONCEPT", "22298006", "2.23E+07", "line 3: a spreadsheet rounded the id to 2.23E+07"),
        ("CONCEPT", "48765-2", "Mar-16", "a spreadsheet turned the id into a date"),
        ("CONCEPT", "48765-2", "2024-03-01", "a spreadsheet turned the id into a date"),
        ("CONCEPT_RELATIONSHIP", "2\t1\t", "2\t4.33E+06\t", "line 2: a spreadsheet rounded"),
    ],
)
def test_what_a_spreadsheet_did_to_athena_is_refused(export, name, old, new, cause):
    path = f"athena/{name}.csv"
    put({path: ATHENA[path].replace(old, new)})
    assert cause in export({"1.xmi": note("heart attack")}, status=1).stderr


def test_a_code_that_lost_no_digit_is_repaired(rows):
    put({"athena/CONCEPT.csv": ATHENA["athena/CONCEPT.csv"].replace("22298006", "22298006.0")})
    assert rows({"1.xmi": note("heart attack")})[0]["note_nlp_source_concept_id"] == "1"


@pytest.mark.parametrize("name", ["7.json", "p/7.txt.JSON.gz"])
def test_json_cas_is_named_by_its_number_too(rows, name):
    types = cassis.load_typesystem(ROOT / "typesystems/ctakes.xml")
    data = cassis.load_cas_from_xmi(note("fever").decode(), types).to_json().encode()
    [row] = rows({name: gzip.compress(data) if name.endswith(".gz") else data})
    assert row["note_id"] == "7"


def test_athena_reads_the_same_as_a_database_exports_it(rows):
    for name, text in ATHENA.items():
        header, *lines = (line.split("\t") for line in text.splitlines())
        quoted = [
            ";".join('"{}"'.format(c.replace('"', '""')) for c in row)
            for row in [[h.upper() for h in header], *lines]
        ]
        put(
            {
                f"saved/{Path(name).name.lower()}.gz": gzip.compress(
                    "\r\n".join(["\ufeffTitle", *quoted, ""]).encode()
                )
            }
        )
    notes = {
        "1.xmi": coded("x", (UNKNOWN, "MSH", "D009203")),
        "2.xmi": coded("x", (UNKNOWN, "SNOMED", "44")),
    }
    for folder in ("athena", "saved"):
        assert concept_ids(rows(notes, f"--athena {folder}")) == [(2, 1), (4, 5), (4, 6)]


def test_a_real_concept_table_without_relationships(rows, shared, caplog):
    Path("real").symlink_to(shared / "vocabularies/omop")
    exported = rows({"1.xmi": coded("x", (UNKNOWN, "RXNORM", "20489"))}, "--athena real")
    assert concept_ids(exported) == [(1749008, 1749008)]
    assert "only standard codes" in caplog.text


@pytest.mark.parametrize("options", [r"--note-id-pattern note_(\d+)", "--note-ids ids.csv"])
def test_note_ids_by_a_pattern_or_a_table(rows, options):
    put({"ids.csv": "Our notes\n\nNote ID;File\n12;p9/note_012.txt\n13;other.txt\n"})
    assert rows({"p9/note_012.txt.xmi": note("fever")}, options)[0]["note_id"] == "12"


def test_a_table_with_two_columns_of_note_ids_is_refused(export):
    put({"ids.csv": "document,note_id,Note ID\n1.xmi,1,5\n"})
    refused = export({"1.xmi": note("fever")}, "-o rows.csv --note-ids ids.csv", status=1)
    assert "several columns are `noteid`" in refused.stderr


@pytest.mark.parametrize(
    ("names", "options", "cause"),
    [
        (["12_34.xmi"], "", "--note-id-pattern"),
        (["12.5.xmi"], "", "no note_id"),
        (["2147483648.xmi"], "", "no note_id"),
        (["a/7.xmi", "b/007.xmi"], "", "would both be note 7"),
        (["7.xmi"], "t.parquet", "a second time"),
        (["7.xmi", "8.xmi"], "--first-id 2147483647", "note_nlp_id would pass"),
        (["7.xmi"], "--athena in", "no CONCEPT.csv"),
        (["7.xmi"], "athena/CONCEPT.csv", "not a table that"),
        (["7.xmi"], "-o athena/CONCEPT.csv", "one of the inputs"),
    ],
)
def test_what_could_give_wrong_rows_is_refused(export, names, options, cause):
    notes = dict.fromkeys(names, note("fever"))
    assert cause in export(notes, f"-o rows.csv {options}", status=1).stderr
    assert not list(Path().glob("*rows*"))


@pytest.mark.parametrize(
    ("lines", "cause"), [([0, 1], "count 2"), ([0, 1, 2, 0, 1], "second time")]
)
def test_a_cut_or_doubled_table_is_refused(export, annotate, cli, lines, cause):
    assert "No concept maps" in export({"1.xmi": note("fever"), "2.xmi": note("cough")}).stderr
    annotate("in -o out --table t.csv --with-text")
    whole = Path("t.csv").read_text().splitlines(keepends=True)
    put({"t.csv": "".join(whole[line] for line in lines)})
    command = ["omop", "t.csv", "--athena", "athena", "--summary", "s.json", "-o", "a.sql"]
    assert cause in cli(*command, status=1).stderr


def test_a_table_without_text_and_an_unfinished_run_are_refused(export, annotate, cli):
    export({"1.xmi": note("fever")})
    annotate("in -o out --table bare.csv")
    assert (
        "--with-text"
        in cli("omop", "bare.csv", "--athena", "athena", "-o", "a.sql", status=1).stderr
    )
    command = ["omop", "t.parquet", "--athena", "athena", "--summary", "s.json", "-o"]
    assert "--force" in cli(*command, "rows.sql", status=1).stderr
    annotate("in -o out --summary s.json --device cuda:99", status=1)
    assert "did not finish" in cli(*command, "a.sql", status=1).stderr
