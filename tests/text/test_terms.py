"""The forms in which texts are compared, and which models store."""

from zlib import crc32

import pytest

from mcn_uima.text.terms import fold, skeleton


@pytest.mark.parametrize(
    "pair",
    [
        "HER2+|HER2-",
        "Rh\u2212|Rh",
        "↑ potassium|↓ potassium",
        "BMI ≤30|BMI ≥30",
        "rash?|rash",
        "(-) fever|fever",
        ".5 mg|5 mg",
        "factor VII deficiency|factor VIII deficiency",
        "vitamin A deficiency|vitamin E deficiency",
        "afebrile|febrile",
        "macrocytic|microcytic",
        "hypertension|hypotension",
        "left to right shunt|right to left shunt",
    ],
)
def test_a_small_difference_in_meaning_is_no_misspelling(pair):
    one, other = pair.split("|")
    assert fold(one) != fold(other)
    assert skeleton(one) != skeleton(other)


def test_an_accent_is_the_same_however_it_is_composed():
    assert fold("Sjo\u0308gren") == fold("Sj\u00f6gren") == "sj\u00f6gren"


def test_skeletons_are_those_that_stored_models_hold():
    assert skeleton("Oedemas, tumour; pnuemonia") == skeleton("edema tumor pneumonia")
    assert skeleton("Haemorrhages of the iliac, type III 2b") == crc32(
        b"ehmrhg of the ilc typ iii 2b"
    )
