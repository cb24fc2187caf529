"""RxNorm's own release."""

import pytest

from mcn_uima import Concept, McnError


def atom(rxcui, name, term_type, source="RXNORM", suppress="N"):
    return f"{rxcui}|ENG||||||1|1|{rxcui}||{source}|{term_type}|{rxcui}|{name}||{suppress}|4096|\n"


def related(second, relation, first):
    """The row that says, for instance, that `second` is a tradename_of `first`."""
    return f"{first}||CUI|RO|{second}||CUI|{relation}|1||RXNORM||||||\n"


RELEASE = {
    "rrf/RXNCONSO.RRF": "".join(
        [
            atom(1, "Paracetamol", "PT", "SNOMEDCT_US"),
            atom(1, "acetaminophen", "IN"),
            atom(2, "Tylenol", "BN"),
            atom(3, "APAP 650 MG Extended Release Oral Tablet", "SY"),
            atom(3, "8 HR acetaminophen 650 MG Extended Release Oral Tablet", "SCD"),
            atom(4, "acetaminophen 650 MG", "SCDC"),
            atom(5, "Oral Tablet", "DF"),
            atom(6, "Withdrawn", "BN", suppress="O"),
            atom(7, "Gauze", "CD", "MMSL"),
        ]
    ),
    "rrf/RXNSTY.RRF": "1|T121|A1.4.1.1.1|Pharmacologic Substance||4096|\n",
    "rrf/RXNREL.RRF": "".join(
        [
            related(2, "tradename_of", 1),
            related(1, "has_tradename", 2),
            related(3, "consists_of", 4),
            related(1, "ingredient_of", 4),
            related(3, "has_dose_form", 5),
            "|11|AUI|SY||12|AUI||1||MMSL||||||\n",
        ]
    ),
}


@pytest.mark.parametrize("path", [".", "rrf", "rrf/RXNCONSO.RRF"])
def test_a_release(vocabulary, path):
    ingredient, brand, tablet, *others = vocabulary(RELEASE, path).concepts
    assert ingredient == Concept(
        id="RXNORM:1",
        name="acetaminophen",
        synonyms=("Paracetamol",),
        tuis=("T121",),
        codes=(("RXNORM", "1"),),
        alternate_ids=("1",),
    )
    assert brand.name == "Tylenol"
    assert tablet.name.startswith("8 HR")
    assert "acetaminophen 650 MG Extended Release Oral Tablet" in tablet.synonyms
    assert [each.id for each in others] == ["RXNORM:4", "RXNORM:5"]


@pytest.mark.parametrize("ingredient", ["RXNORM:1", "rxnorm:1", "1"])
def test_brands_and_products_are_under_their_ingredient(vocabulary, ingredient):
    concepts = vocabulary(RELEASE, "rrf", under=(ingredient,)).concepts
    assert [each.alternate_ids for each in concepts] == [("1",), ("2",), ("3",), ("4",)]


def test_snomeds_drug_is_under_rxnorms(vocabulary):
    files = RELEASE | {"snomed.csv": "id,sab,name\n387517004,SNOMED,Paracetamol\n"}
    files["rrf/RXNCONSO.RRF"] = files["rrf/RXNCONSO.RRF"].replace("|PT|1|", "|PT|387517004|")
    substance, *_ = vocabulary(files, "rrf", "snomed.csv", under=("RXNORM:1",)).concepts
    assert substance.id == "387517004"


def test_a_sites_synonyms_join_by_the_code(vocabulary):
    files = RELEASE | {"site.csv": "code,sab,name\n1,RxNorm,para\n"}
    ingredient, *others = vocabulary(files, "rrf", "site.csv").concepts
    assert (ingredient.id, ingredient.synonyms[0], len(others)) == ("RXNORM:1", "para", 4)


def test_source_chooses_the_concepts(vocabulary):
    [gauze] = vocabulary(RELEASE, "rrf", source=("MMSL",)).concepts
    assert gauze.name == "Gauze"


def test_a_truncated_file_is_refused(vocabulary):
    with pytest.raises(McnError, match=r"RXNCONSO\.RRF: line 9: is cut off"):
        vocabulary({"RXNCONSO.RRF": RELEASE["rrf/RXNCONSO.RRF"][:-12]})


def test_a_real_sample(shared, vocabulary):
    concepts = list(vocabulary({}, shared / "vocabularies/rxnorm").concepts)
    rows = (shared / "vocabularies/rxnorm/RXNCONSO.RRF").read_text("utf-8").splitlines()
    own = {f[0] for f in (row.split("|") for row in rows) if (f[11], f[16]) == ("RXNORM", "N")}
    assert {each.codes for each in concepts} == {(("RXNORM", rxcui),) for rxcui in own}
