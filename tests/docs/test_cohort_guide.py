"""The commands and queries of docs/guides/cohort.md."""

import re

import duckdb
from helpers import ROOT, element, put, sofa, view, xmi

TERMS = """id,sab,cui,name,synonyms,parents
1,SNOMEDCT_US,C0018801,heart failure,,
2,SNOMEDCT_US,C0018802,congestive heart failure,chf|ccf,1
3,SNOMEDCT_US,C0000003,chronic heart failure,chf,1
4,SNOMEDCT_US,C0000004,carotid cavernous fistula,ccf,
6809,RXNORM,C0025598,metformin,,
7,RXNORM,C0000007,glucophage,,6809
"""
NOTES = {
    "a kind": ("", "congestive heart failure", {}),
    "a tie of two kinds": ("", "chf", {}),
    "a tie with another thing": ("", "ccf", {}),
    "negated": ("", "heart failure", {"polarity": -1}),
    "not assessed": ("", "heart failure", {"polarity": 0}),
    "a relative": ("", "heart failure", {"subject": "family_member"}),
    "family history": ("Family history: ", "heart failure", {}),
    "a brand": ("", "glucophage", {}),
    "allergic": ("Allergies: ", "metformin", {}),
}


def note(heading, text, said):
    span = {"begin": len(heading), "end": len(heading + text)}
    said = {"polarity": 1, "subject": "patient"} | said
    mention = element("textsem:SignSymptomMention", id=10, sofa=1, **span, **said)
    return xmi(mention, sofa(heading + text), view(10))


def test_the_guide_finds_the_patients(cli, encoder, scratch):
    put({f"ctakes-output/{n}.xmi": note(*parts) for n, parts in enumerate(NOTES.values())})
    patients = "".join(f"{n}.xmi,{patient}\n" for n, patient in enumerate(NOTES))
    put({"terms.csv": TERMS, "notes.csv": f"document,patient_id\n{patients}"})
    cli("build", "terms.csv", "--encoder", encoder, "--threshold", 0.99, "-o", "model")
    guide = (ROOT / "docs/guides/cohort.md").read_text("utf-8")
    for command in re.findall(r"(?m)^mcn-uima (.*)", guide):
        cli(*command.split())
    with duckdb.connect() as database:
        queries = re.findall(r"```sql\n(.*?)```", guide, re.S)
        _, disorder, drug = (sorted(database.execute(query).fetchall()) for query in queries)
    assert disorder == [("a kind",), ("a tie of two kinds",)]
    assert drug == [("a brand",)]
