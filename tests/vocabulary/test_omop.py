"""OMOP's tables, from Athena."""

import pytest
from helpers import concepts_of, note

from mcn_uima import Concept, McnError, Normalizer

CONCEPT = """\
concept_id|concept_name|domain_id|vocabulary_id|concept_class_id|standard_concept|concept_code|\
valid_start_date|valid_end_date|invalid_reason
0|No matching concept|Metadata|None|Undefined||No matching concept|19700101|20991231|
11|"Light-for-dates|Condition|SNOMED|Disorder|S|007|19700101|20991231|
12|NA|Drug|RxNorm|Ingredient|S|9853|19700101|20991231|
13|Old" name|Condition|SNOMED|Disorder||1|19700101|20100101|U
14||Procedure|CPT4|CPT4|S|0001A|19700101|20991231|
15|Fever, unspecified|Condition|ICD10CM|4-char||R50.9|19700101|20991231
""".replace("|", "\t")
SYNONYM = """\
concept_id|concept_synonym_name|language_concept_id
11|Small baby|4180186
11|Bebé pequeño|4182511
11||4180186
12|sodium|4093769
13|Older name|4180186
""".replace("|", "\t")
ATHENA = {"athena/CONCEPT.csv": CONCEPT, "athena/CONCEPT_SYNONYM.csv": SYNONYM}


@pytest.mark.parametrize("paths", [["athena"], ["athena/CONCEPT.csv"], [*ATHENA][::-1]])
def test_a_download(vocabulary, paths):
    light, sodium, fever = vocabulary(ATHENA, *paths).concepts
    codes = (("OMOP", "11"), ("SNOMED", "007"))
    assert light == Concept(id="11", name='"Light-for-dates', synonyms=("Small baby",), codes=codes)
    assert (sodium.names, fever.id) == (("NA", "sodium"), "15")


def test_a_sites_table_of_that_name_is_read_alone(vocabulary):
    files = ATHENA | {"athena/CONCEPT.csv": "id,name\n11,Fever\n"}
    assert list(vocabulary(files, "athena/CONCEPT.csv").concepts) == [
        Concept(id="11", name="Fever")
    ]


def test_the_filters(vocabulary):
    def names(**filters):
        return {c.id: c.names for c in vocabulary(ATHENA, "athena", **filters).concepts}

    assert [*names(source=("RXNORM", "ICD10CM"))] == ["12", "15"]
    assert [*names(domain=("CONDITION",), standard=True)] == ["11"]
    assert names(keep_suppressed=True)["13"] == ('Old" name', "Older name")
    assert names(language=("4182511",))["11"] == ('"Light-for-dates', "Bebé pequeño")
    with pytest.raises(McnError, match=r"exist: CPT4, ICD10CM, None, RxNorm, SNOMED\."):
        names(source=("SNOMEDCT_US",))


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("CONCEPT.csv", CONCEPT[:-30], "line 7: is cut off"),
        ("CONCEPT.csv", CONCEPT.replace("12\t", "x\t"), "line 4: 'x' is not a concept_id"),
        ("CONCEPT_SYNONYM.csv", SYNONYM[:-12], "line 6: is cut off"),
    ],
)
def test_a_bad_file_is_named_with_its_line(vocabulary, name, text, message):
    with pytest.raises(McnError, match=f"{name}: {message}"):
        vocabulary(ATHENA | {f"athena/{name}": text}, "athena")


def test_a_real_export_with_commas_and_quotes(shared, vocabulary):
    concepts = {c.id: c for c in vocabulary({}, shared / "vocabularies/omop").concepts}
    assert (len(concepts), concepts["1749008"].codes[1]) == (245, ("RxNorm", "20489"))
    assert any(c.name.endswith(", porcine 5000 UNT/ML Injection") for c in concepts.values())


def test_ctakes_is_told_that_the_code_is_omops(cli, vocabulary, encoder, tmp_path):
    vocabulary(ATHENA)
    cli("build", tmp_path / "athena", "-o", tmp_path / "m", "--encoder", encoder)
    [concept] = concepts_of(Normalizer(tmp_path / "m").annotate_xmi(note("sodium")).xmi)
    assert (concept["type"], concept["codingScheme"], concept["code"]) == (
        "OntologyConcept",
        "OMOP",
        "12",
    )


def test_numbers_that_pandas_wrote_as_floats_are_repaired(read):
    header = "concept_id,concept_name,vocabulary_id,concept_code\n"
    aspirin, diabetes = read(f"{header}11.0,Aspirin,RxNorm,161.0\n12,Diabetes,ICD9CM,250.0\n")
    assert (aspirin.id, aspirin.codes[1]) == ("11", ("RxNorm", "161"))
    assert diabetes.codes[1] == ("ICD9CM", "250.0")
    with pytest.raises(McnError, match="line 2: a spreadsheet rounded"):
        read(f"{header}11,Fever,SNOMED,3.87E+08\n")
