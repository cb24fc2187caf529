"""The vocabularies of MedCAT and scispaCy."""

import gzip
import json

import pytest
from helpers import COUGH, FEVER

from mcn_uima import Concept, McnError

EXPECTED = [
    Concept(id=COUGH, name="Cough"),
    Concept(id=FEVER, name="Fever", synonyms=("Pyrexia", "febrile"), tuis=("T184", "T033")),
]
ENTITIES = [
    {
        "concept_id": FEVER,
        "aliases": ["Pyrexia", "Fever (finding)", "febrile"],
        "canonical_name": "Fever",
        "types": ["T184", "T033"],
        "definition": "A high temperature.",
    },
    {"concept_id": COUGH, "aliases": [], "canonical_name": "Cough", "types": []},
]
LINES = "".join(f"{json.dumps(entity)}\n" for entity in ENTITIES)


def test_medcats_csv(read):
    text = (
        "cui,name,ontologies,name_status,type_ids,description\n"
        f"{FEVER},Pyrexia|febrile,MSH,A,T184|T033,\n{FEVER},Fever,MSH,P,T184,Hot\n{COUGH},Cough,,,,\n"
    )
    assert read(text, "cdb.csv") == EXPECTED


def test_medcats_csv_may_have_only_ids_and_names(read):
    [fever] = read(f"cui,name\n{FEVER},Fever|Pyrexia\n", "cdb.csv")
    assert fever.names == ("Fever", "Pyrexia")


def test_medcats_snomed_has_codes_and_takes_types_from_the_tags(read):
    text = "cui,name,name_status,ontologies,type_ids\n386661006,Fever (finding),P,SNOMED-CT,6766\n"
    codes = (("SNOMEDCT_US", "386661006"),)
    assert read(text) == [Concept(id="386661006", name="Fever", tuis=("T033",), codes=codes)]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("kb.jsonl", LINES),
        ("kb.jsonl", "\ufeff" + LINES.replace("\n", "\r\n\r\n")),
        ("kb.jsonl.gz", gzip.compress(LINES.encode())),
        ("kb.json", json.dumps(ENTITIES)),
        ("kb.json", json.dumps(ENTITIES, indent=2)),
    ],
    ids=["lines", "windows", "gzip", "list", "indented"],
)
def test_scispacys_knowledge_base(read, name, content):
    assert read(content, name) == EXPECTED


@pytest.mark.parametrize(
    ("content", "message"),
    [(LINES[:-9], "line 2: is cut off"), (json.dumps(ENTITIES)[:-9], "kb.json: is cut off")],
    ids=["lines", "list"],
)
def test_a_truncated_knowledge_base_is_refused(read, content, message):
    with pytest.raises(McnError, match=message):
        read(content, "kb.json")
