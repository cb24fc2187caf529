"""LOINC's table, and the names that people write for its terms. The ranks are invented."""

import csv
import io

import pytest

from mcn_uima import McnError

HEADER = "LOINC_NUM STATUS CLASSTYPE RELATEDNAMES2 SHORTNAME LONG_COMMON_NAME COMMON_TEST_RANK"
TERMS = [
    ("2823-3", "Potassium SerPl-sCnc", "Potassium [Moles/volume] in Serum or Plasma", 3),
    ("6298-4", "Potassium Bld-sCnc", "Potassium [Moles/volume] in Blood", 100),
    ("2828-2", "Potassium Ur-sCnc", "Potassium [Moles/volume] in Urine", 400),
    ("22760-3", "Potassium SerPl-mCnc", "Potassium [Mass/volume] in Serum or Plasma", 0),
    ("4548-4", "HbA1c MFr Bld", "Hemoglobin A1c/Hemoglobin.total in Blood", 80),
    ("777-3", "Platelet # Bld Auto", "Platelets [#/volume] in Blood by Automated count", 18),
    ("1558-6", "Glucose p fast SerPl-mCnc", "Fasting glucose [Mass/volume] in Serum or Plasma", 0),
    ("5902-2", "Prothrombin time", "Prothrombin time (PT)", 0),
    ("600-7", "Bacteria Bld Cult", "Bacteria identified in Blood by Culture", 0),
    ("13992-3", "Albumin MFr Ur Elph", "Albumin/Protein.total in Urine by Electrophoresis", 9),
    ("1754-1", "Albumin Ur-mCnc", "Albumin [Mass/volume] in Urine", 0),
    ("2350-7", "Glucose Ur-mCnc", "Glucose [Mass/volume] in Urine", 0),
]


def table(terms=TERMS, status="ACTIVE", **dialect):
    writer = csv.writer(text := io.StringIO(), **{"quoting": csv.QUOTE_ALL} | dialect)
    writer.writerow(HEADER.split())
    writer.writerows((code, status, 1, "Chemistry; Level", *rest) for code, *rest in terms)
    return text.getvalue()


def owners(concepts, name):
    return [each.id for each in concepts if name.lower() in map(str.lower, each.names)]


@pytest.mark.parametrize(
    ("name", "codes"),
    [
        ("serum potassium", ["2823-3"]),
        ("potassium", ["2823-3"]),
        ("potassium level", ["2823-3"]),
        ("blood potassium", ["6298-4"]),
        ("urine potassium", ["2828-2"]),
        ("hemoglobin A1c", ["4548-4"]),
        ("HbA1c", ["4548-4"]),
        ("platelet count", ["777-3"]),
        ("fasting glucose", ["1558-6"]),
        ("PT", ["5902-2"]),
        ("blood culture", ["600-7"]),
        ("bacteria", []),
        ("urine albumin", ["1754-1"]),
        ("glucose", []),  # urine does not go without saying
        ("chemistry", []),  # RELATEDNAMES2 has keywords
    ],
)
def test_an_everyday_name_goes_to_the_usual_test(read, name, codes):
    assert owners(read(table(), "Loinc.csv"), name) == codes


def test_without_ranks_a_name_stays_with_all_that_may_be_meant(read):
    unranked = [(*term[:-1], "") for term in TERMS]
    assert owners(read(table(unranked), "core.csv"), "serum potassium") == ["22760-3", "2823-3"]


@pytest.mark.parametrize("dialect", [{}, {"delimiter": ";"}, {"delimiter": "\t", "quoting": 0}])
def test_a_download(vocabulary, dialect):
    [term] = vocabulary({"LoincTable/Loinc.csv": table(TERMS[:1], **dialect)}, ".").concepts
    assert (term.id, term.name, term.codes) == ("2823-3", TERMS[0][2], (("LNC", "2823-3"),))


def test_a_deprecated_term_is_left_out(read):
    with pytest.raises(McnError, match=r"holds no concepts.*deprecated \(12\)"):
        read(table(status="DEPRECATED"), "Loinc.csv")
    assert len(read(table(status="DEPRECATED"), "Loinc.csv", keep_suppressed=True)) == 12


def test_a_code_that_a_spreadsheet_made_a_date_of_is_refused(read):
    with pytest.raises(McnError, match="line 2"):
        read(table().replace("2823-3", "Mar-23"), "Loinc.csv")
