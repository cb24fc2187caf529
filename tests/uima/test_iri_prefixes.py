"""--iri-prefix with the prefix of a well-known coding scheme."""

import pytest
from helpers import build, features_of, marked, put, table_rows

from mcn_uima import Concept, Normalizer

SNOMED, MESH = "http://snomed.info/id/", "http://id.nlm.nih.gov/mesh/"
OBO, UMLS = "http://purl.obolibrary.org/obo/", "https://uts.nlm.nih.gov/uts/umls/concept/"
RXNORM = "http://purl.bioontology.org/ontology/RXNORM/"
LAYER = {"mention_types": ["org.site.Entity"], "concept_feature": "code"}
DIABETES = "C0011849"
DIABETES_CODES = (("SNOMEDCT_US", "73211009"), ("SNOMEDCT_US", "191044006"), ("MSH", "D003920"))
CONCEPTS = [
    Concept(id="1112807", name="aspirin", codes=(("OMOP", "1112807"), ("RxNorm", "1191"))),
    Concept(id="1191", name="unrelated", codes=(("OMOP", "1191"), ("LOINC", "2823-3"))),
    Concept(id="386661006", name="fever"),
    Concept(id="C0000001", name="cold", codes=(("SNOMEDCT_US", "82272006"),)),
    Concept(id="C0000002", name="cold", codes=(("SNOMED", "82272006"),)),
    Concept(id="C0000003", name="rash"),
    Concept(id=DIABETES, name="diabetes", codes=(*DIABETES_CODES, ("HPO", "HP:0000819"))),
    Concept(id="MESH:D003371", name="cough"),
]


@pytest.fixture(scope="module")
def model(encoder, tmp_path_factory):
    return build(CONCEPTS, tmp_path_factory.mktemp("iri") / "model", encoder, threshold=0.99)


def annotated_twice(model, prefix, text, before=""):
    """The first run's outcome and value. A second run must confirm it, and change nothing."""
    normalizer = Normalizer(model, **LAYER, iri_prefix=prefix)
    first = normalizer.annotate_xmi(marked("site:Entity", text, code=before))
    second = normalizer.annotate_xmi(first.xmi)
    outcome = first.results[0].outcome
    assert second.xmi == first.xmi
    assert second.results[0].outcome == (outcome if outcome in ("no_code", "kept") else "confirmed")
    return outcome, features_of(first.xmi)["code"]


@pytest.mark.parametrize(
    ("prefix", "text", "code"),
    [
        (SNOMED, "diabetes", "73211009"),
        ("https://identifiers.org/snomedct:", "diabetes", "73211009"),
        (SNOMED, "fever", "386661006"),
        (SNOMED, "cold", "82272006"),
        (MESH, "diabetes", "D003920"),
        (MESH, "cough", "D003371"),
        (OBO, "diabetes", "HP_0000819"),
        (UMLS, "diabetes", DIABETES),
        (RXNORM, "aspirin", "1191"),
        ("https://loinc.org/", "unrelated", "2823-3"),
        ("https://example.org/terms/", "diabetes", DIABETES),
    ],
)
def test_a_prefix_gets_its_schemes_code(model, prefix, text, code):
    assert annotated_twice(model, prefix, text) == ("linked", prefix + code)


@pytest.mark.parametrize(
    ("prefix", "text"),
    [
        (SNOMED, "rash"),
        (SNOMED, "aspirin"),
        (RXNORM, "unrelated"),
        (OBO, "rash"),
        (OBO, "cough"),
        (UMLS, "fever"),
        ("http://www.wikidata.org/entity/", "diabetes"),
        ("http://purl.bioontology.org/ontology/ICD10CM/", "diabetes"),
    ],
)
def test_a_concept_without_such_a_code_is_not_written(model, prefix, text):
    assert annotated_twice(model, prefix, text) == ("no_code", "")


@pytest.mark.parametrize(
    ("before", "outcome", "after"),
    [
        (SNOMED + "191044006", "confirmed", "191044006"),
        (SNOMED + DIABETES, "confirmed", "73211009"),
        (DIABETES, "confirmed", "73211009"),
        (SNOMED + "386661006", "changed", "73211009"),
        (SNOMED + "1112807", "kept", "1112807"),
    ],
)
def test_an_existing_iri_is_matched_by_its_code(model, before, outcome, after):
    assert annotated_twice(model, SNOMED, "diabetes", before) == (outcome, SNOMED + after)


@pytest.mark.parametrize("prefix", [OBO + "HP_", SNOMED.rstrip("/")])
def test_a_near_miss_of_a_known_prefix_is_refused(model, prefix):
    with pytest.raises(ValueError, match="--iri-prefix"):
        Normalizer(model, **LAYER, iri_prefix=prefix)


def test_a_run_says_what_it_wrote_and_what_it_left(annotate):
    put({"in/1.xmi": marked("site:Entity", "diabetes"), "in/2.xmi": marked("site:Entity", "rash")})
    layer = f"--mention-type Entity --concept-feature code --iri-prefix {SNOMED}"
    printed = annotate(f"in -o out --table t.csv {layer}")
    assert "1 left alone  1 whose concept has no code for --iri-prefix" in printed.stdout
    assert "2.xmi: mention 10 links to a concept that has no code" in printed.stderr
    written, left = table_rows("t.csv")
    assert (written["concept_id"], written["concepts_after"]) == (DIABETES, ["73211009"])
    assert [each["code"] for each in written["codes_after"]] == [
        "73211009",
        "D003920",
        "HP:0000819",
    ]
    assert (left["outcome"], left["concept_id"], left["concepts_after"]) == ("no_code", None, [])
