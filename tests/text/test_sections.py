"""A mention's section, from its note's headings or its producer's segments."""

import pytest
from helpers import element, mention, put, run_command, sofa, table_rows, view, write, xmi

ALLERGIES = [
    "Allergies: XX",
    "ALLERGIES:\nXX",
    "allergy : XX",
    "Allergies\r\n\r\nXX",
    "Drug Allergies - XX",
    "**Allergies:** XX",
    "## Allergies\n- XX",
    "3. Allergies/Adverse reactions: XX",
    "MEDICATIONS:,  None.,ALLERGIES:,  XX,HABITS:, None.",
    "She is well.  Allergies: XX.",
    "Allergies:\n  Penicillin: rash\n  XX: hives",
    "Allergies:\nMedications: none\nFood: XX",
    "ALLERGIES\n---------\n\nXX",
    "Allergies (reviewed 3/4/24): XX",
    "| Allergies | XX |",
    "Allergies\tXX",
    "\u2022 Drug\xa0allergies: XX",
    "Allergies:\n- Latex\n\n- XX",
    "Allergies:\n\nLatex\n\nXX\n\nPlan: rest",
]


SECTIONS = [
    ("Family history: Mother: asthma. Father: XX", "family history"),
    ("FHx: unknown.\nMaternal aunt: XX", "family history"),
    ("PHYSICAL EXAM:\nHEENT: clear.\nLUNGS: XX", "physical examination"),
    ("HPI: She fell.\n\nThen XX.", "history of present illness"),
    ("Allergies: none\nMeds: XX", "medications"),
    ("ALLERGIES:, NKDA.,CURRENT MEDICATIONS,1. XX", "medications"),
    ("Allergies: none\nWound care: XX", None),
    ("Allergies:\nLatex\n\nShe was given XX.", None),
    ("Family history:\nNone\nHabits:\nXX", None),
    ("Allergies: none.\nHEENT: XX", None),
    ("She has no known\nallergies\nand takes XX.", None),
    ("We discussed her allergies, and started XX.", None),
    ("Pertinent Family History:\nMother had asthma.\n\nFather had XX.", "family history"),
    ("Allergies: NKDA\nCurrent Outpatient Medications\nXX", "medications"),
    ("Allergies: NKDA\rMedications: XX", "medications"),
    ("Allergies: NKDA\nBirth History\nXX", None),
    ("FAMILY HISTORY: None.\nImaging: XX", None),
    ("Plan:\n1. Allergies: loratadine\n2. Continue XX", None),
    ("PMH:\n- Allergies\n- XX", None),
    ("Allergies: latex\nHe was started on XX.", None),
    ("Allergies: latex\nHe is also allergic to XX.", "allergies"),
    ("PMH: asthma\n\nHe now has XX.", None),
    ("Jane Doe: XX", None),
    ("Family and social history: XX", None),
]


@pytest.fixture(scope="module")
def section_of(model, tmp_path_factory):
    """The section of the word XX in each of those texts, from one run."""
    folder, texts = tmp_path_factory.mktemp("sections"), [*ALLERGIES, *dict(SECTIONS)]
    for number, text in enumerate(texts):
        marked = mention(10, text.index("XX"), text.index("XX") + 2)
        write(folder, {f"in/{number:02}.xmi": xmi(marked, sofa(text), view(10))})
    options = ["-o", folder / "out", "--table", folder / "t.jsonl", "--workers", 1]
    run_command("annotate", folder / "in", "--model", model, *options)
    rows = table_rows(folder / "t.jsonl")
    return {text: row["section"] for text, row in zip(texts, rows, strict=True)}


@pytest.mark.parametrize("text", ALLERGIES)
def test_a_heading_as_people_type_it(section_of, text):
    assert section_of[text] == "allergies"


@pytest.mark.parametrize(("text", "name"), SECTIONS)
def test_where_a_section_runs(section_of, text, name):
    assert section_of[text] == name


@pytest.mark.parametrize(
    ("heading", "name"),
    [
        ("family_history", "family history"),
        ("Follow-Up", "follow up"),
        ("SIMPLE_SEGMENT", "allergies"),
    ],
)
def test_the_producers_segment_comes_before_the_heading(annotate, tmp_path, heading, name):
    segment = element("site:Segment", id=30, sofa=1, begin=0, end=16, preferredText=heading)
    put({"in/1.xmi": xmi(mention(10, 11, 16), segment, sofa("Allergies: fever"), view("10 30"))})
    for _ in ("the first run", "the run that resumes it"):
        annotate("in -o out --table t.csv")
        assert [row["section"] for row in table_rows(tmp_path / "t.csv")] == [name]


def sections_in(annotate, tmp_path, *parts):
    put({"in/1.xmi": xmi(*parts)})
    annotate("in -o out --table t.csv")
    return [row["section"] for row in table_rows(tmp_path / "t.csv")]


def test_a_heading_inside_a_segment_wins(annotate, tmp_path):
    segment = element("site:Segment", id=30, sofa=1, begin=0, end=27, preferredText="allergies")
    parts = mention(10, 22, 27), segment, sofa("Allergies: none\nPlan: fever"), view("10 30")
    assert sections_in(annotate, tmp_path, *parts) == ["plan"]


def test_a_drug_before_a_colon_is_no_heading(annotate, tmp_path):
    drug = mention(10, 17, 24, tag="textsem:MedicationMention")
    parts = drug, sofa("Allergies: latex\nCodeine: nausea"), view("10")
    assert sections_in(annotate, tmp_path, *parts) == ["allergies"]
