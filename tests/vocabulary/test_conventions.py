"""The names that the conventions of SNOMED CT and RxNorm imply, in a release of UMLS."""

import pytest
from helpers import FEVER, atom


@pytest.mark.parametrize(
    ("shipped", "usual"),
    [
        (["Liver structure (body structure)"], ["Liver structure", "Liver"]),
        (["Disorder of liver (disorder)", "Disorder of liver"], ["Disorder of liver"]),
        (["Attention, function (observable entity)"], ["Attention, function"]),
        (["Hernia (inguinal)"], ["Hernia (inguinal)"]),
        (["CHF - Congestive heart failure"], ["Congestive heart failure", "CHF"]),
        (["Fracture", "Fx - Fracture"], ["Fracture", "Fx"]),
        (["CA - Cancer of colon"], ["Cancer of colon", "CA of colon"]),
        (["SOB - Shortness of breath"], ["Shortness of breath", "SOB"]),
        (["TB - Tuberculous meningitis"], ["TB - Tuberculous meningitis"]),
        (["ECG - normal"], ["ECG - normal"]),
        (["O/E - fever", "Fever"], ["O/E - fever", "Fever"]),
        (["FH - Asthma"], ["FH - Asthma"]),
        (["Pain - postoperative"], ["Pain - postoperative"]),
        (["Entire heart", "Heart"], ["Entire heart"]),
        (
            ["Heart structure", "Entire heart", "Heart"],
            ["Heart structure", "Entire heart", "Heart"],
        ),
        (["24 HR metformin 500 MG"], ["24 HR metformin 500 MG", "metformin 500 MG"]),
    ],
    ids=lambda names: names[0],
)
def test_a_concept_has_the_names_that_people_write(read, shipped, usual):
    [concept] = read("".join(atom(FEVER, name) for name in shipped), "MRCONSO.RRF")
    assert list(concept.names) == usual


def test_source_chooses_the_concepts_and_codes_but_not_the_names(read):
    rows = atom(FEVER, "Fever", code="386661006") + atom(FEVER, "PUO", "CHV", "7")
    [fever] = read(
        rows + atom("C0000005", "Albumin", "MSH"), "MRCONSO.RRF", source=("SNOMEDCT_US",)
    )
    assert (fever.names, fever.codes) == (("Fever", "PUO"), (("SNOMEDCT_US", "386661006"),))


def test_a_sites_own_names_stay_as_written(vocabulary):
    files = {"MRCONSO.RRF": atom(FEVER, "Fever"), "site.csv": f"id,name\n{FEVER},Hot (finding)\n"}
    [fever] = vocabulary(files).concepts
    assert "Hot (finding)" in fever.names
    [fever] = vocabulary(files, "site.csv").concepts
    assert fever.names == ("Hot (finding)",)
