"""What the hierarchy changes in the outputs: a tie's broadest concept, and a broader answer."""

import csv
import json
from pathlib import Path

import pytest
from helpers import concept, cuis_of, mention, note, put, run_command, sofa, table_rows, view, xmi
from report_data import data_of

FAILURE, CONGESTIVE, CHRONIC, FIBROSIS, COLD, CHILL = (f"C000000{n}" for n in range(1, 7))
TERMS = f"""id,sab,cui,name,synonyms,parents
11,SNOMEDCT_US,{FAILURE},heart failure,,
22,SNOMEDCT_US,{CONGESTIVE},congestive heart failure,chf|ccf,11
33,SNOMEDCT_US,{CHRONIC},chronic congestive heart failure,chf|ccf,22
44,SNOMEDCT_US,{FIBROSIS},congenital cystic fibrosis,ccf,
55,SNOMEDCT_US,{COLD},common cold,cold,66
66,SNOMEDCT_US,{CHILL},chill,cold,55
"""
ATHENA = "concept_id\tconcept_name\tvocabulary_id\tstandard_concept\tconcept_code\n" + "".join(
    f"{n}\tname\tSNOMED\tS\t{n}{n}\n" for n in range(1, 7)
)


@pytest.fixture(scope="module")
def model(encoder, tmp_path_factory):
    folder = tmp_path_factory.mktemp("broadest")
    (folder / "terms.csv").write_text(TERMS)
    options = ["--encoder", encoder, "--threshold", 0.99]
    run_command("build", folder / "terms.csv", "-o", folder / "model", *options)
    return folder / "model"


@pytest.fixture
def export(annotate, cli):
    """The mention table's rows and NOTE_NLP's, for one document."""

    def run(document):
        put({"in/1.xmi": document, "athena/CONCEPT.csv": ATHENA})
        annotate("in -o out --table t.parquet --with-text")
        cli("omop", "t.parquet", "--athena", "athena", "-o", "rows.csv")
        with open("rows.csv", newline="", encoding="utf-8") as file:
            return table_rows("t.parquet"), list(csv.DictReader(file))

    return run


@pytest.mark.parametrize("before", [(), (CHRONIC, CONGESTIVE)])
def test_a_tie_on_one_line_of_descent_states_its_broadest_concept(export, before):
    [row], [fact] = export(note("chf", *before))
    assert (row["outcome"], row["concepts_after"]) == ("ambiguous", sorted(row["concepts_after"]))
    assert (row["cui"], row["name"]) == (CONGESTIVE, "congestive heart failure")
    assert cuis_of(Path("out/1.xmi").read_bytes()) == [CONGESTIVE, CHRONIC]
    assert f"concept={CONGESTIVE};concepts=" in fact["term_modifiers"]
    if not before:  # the producer's own codes are not SNOMED CT's
        assert fact["note_nlp_concept_id"] == "2"


@pytest.mark.parametrize("text", ["ccf", "cold"], ids=["another branch", "a cycle"])
def test_any_other_tie_states_none(export, text):
    [row], [fact] = export(note(text))
    assert (row["outcome"], row["concept_id"]) == ("ambiguous", None)
    assert fact["note_nlp_concept_id"] == "0"


def test_tied_mentions_of_one_span_are_one_fact(export):
    snomed = {"codingScheme": "SNOMEDCT_US"}
    document = xmi(
        mention(10, 0, 3, "20"),
        mention(11, 0, 3, "21", "textsem:DiseaseDisorderMention"),
        concept(20, CHRONIC, code="33", **snomed),
        concept(21, CONGESTIVE, code="22", **snomed),
        sofa("chf"),
        view("10 11"),
    )
    rows, [fact] = export(document)
    assert [row["cui"] for row in rows] == [CONGESTIVE, CONGESTIVE]
    assert fact["note_nlp_concept_id"] == "2"


def test_compare_and_report_still_see_the_whole_tie(export, cli, model):
    export(note("chf"))
    for after in ("out", "t.parquet"):
        assert json.loads(cli("compare", "in", after, "--json").stdout)["concepts"]["after"] == 2
    cli("report", "t.parquet", "--documents", "out", "--model", model, "-o", "page.html")
    assert CHRONIC in json.dumps(data_of(Path("page.html")))


def test_a_linked_table_has_the_broadest_too(cli, model, scratch):
    put({"list.csv": "problem\nchf\nccf\n"})
    cli("link", "--model", model, "--input", "list.csv", "--column", "problem", "-o", "out.csv")
    chf, ccf = table_rows("out.csv")
    assert (chf["outcome"], chf["cui"], ccf["cui"]) == ("ambiguous", CONGESTIVE, None)
    assert {each["id"] for each in json.loads(chf["tied"])} == {CONGESTIVE, CHRONIC}


def test_evaluate_tells_a_broader_or_narrower_answer_from_another(cli, model, scratch):
    rows = [("heart failure", CHRONIC), ("heart failure", CONGESTIVE), ("heart failure", COLD)]
    rows += [("congestive heart failure", FAILURE), ("chill", COLD), ("heart failure", FAILURE)]
    put({"gold.csv": "mention,id\n" + "".join(f"{text},{id_}\n" for text, id_ in rows)})
    evaluate = ["evaluate", "gold.csv", "--model", model]
    scores = json.loads(cli(*evaluate, "--json", "--errors", "errors.csv").stdout)
    assert (scores["accuracy"], scores["broader_links"], scores["narrower_links"]) == (1 / 6, 2, 1)
    causes = [row["cause"].removesuffix("_concept") for row in table_rows("errors.csv")]
    assert causes == ["broader", "broader", "other", "narrower", "other"]
    assert "2 links, to an ancestor" in cli(*evaluate).stdout
