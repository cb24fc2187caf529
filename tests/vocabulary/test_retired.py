"""CUIs that UMLS has merged or deleted, and a site's rows that are keyed by a source code."""

import csv
import json
from pathlib import Path

import cassis
import pytest
from helpers import (
    ROOT,
    UNKNOWN,
    assert_only_concepts_changed,
    atom,
    concepts_of,
    cuis_of,
    element,
    features_of,
    marked,
    mention,
    note,
    put,
    run_command,
    sofa,
    table_rows,
    view,
    write,
    xmi,
)

from mcn_uima import Normalizer

FEVER, COUGH, COLD, CHILL = "C0015967", "C0010200", "C0009443", "C0234192"
MERGED, MERGED_COLD, DELETED, BROADENED, ELSEWHERE, REVIVED = (f"C000000{n}" for n in range(1, 7))
RELEASE = {
    "META/MRCONSO.RRF": atom(FEVER, "fever", code="386661006")
    + atom(COUGH, "cough", code="49727002")
    + atom(COUGH, "tussis", "RXNORM", "1191")
    + atom(COLD, "cold", code="82272006")
    + atom(CHILL, "cold", code="82272006")
    + atom(REVIVED, "fievre", lat="FRE"),
    "META/MRCUI.RRF": f"{MERGED}|2020AA|SY|||{FEVER}|Y|\n{MERGED_COLD}|2020AA|SY|||{COLD}|Y|\n"
    f"{DELETED}|2020AA|DEL|||||\n{BROADENED}|2020AA|RB|||{FEVER}|Y|\n"
    f"{ELSEWHERE}|2020AA|SUBX|||||\n{REVIVED}|2010AA|DEL|||||\n",
}
CASES = [
    ("fever", [MERGED], {}, [FEVER], "superseded"),
    ("fever", [MERGED, FEVER], {}, [FEVER], "superseded"),
    ("fever", [MERGED, COUGH], {}, [FEVER], "narrowed"),
    ("cough", [MERGED], {}, [COUGH], "changed"),
    ("cold", [MERGED_COLD, CHILL], {}, [COLD, CHILL], "superseded"),
    ("parking", [MERGED], {}, [FEVER], "superseded"),
    ("parking", [MERGED, FEVER, COUGH], {}, [COUGH, FEVER], "superseded"),
    ("fever", [MERGED, UNKNOWN], {}, [FEVER, UNKNOWN], "superseded"),
    ("fever", [DELETED], {}, [DELETED], "deleted"),
    ("fever", [BROADENED, FEVER], {}, [BROADENED, FEVER], "deleted"),
    ("fever", [ELSEWHERE], {}, [ELSEWHERE], "kept"),
    ("fever", [REVIVED], {}, [REVIVED], "kept"),
    ("fever", [UNKNOWN], {}, [UNKNOWN], "kept"),
    ("parking", [MERGED], {"cuiless": "clear"}, [], "cuiless"),
    ("fever", [MERGED], {"existing": "skip"}, [MERGED], "kept"),
    ("fever", [DELETED], {"existing": "replace"}, [FEVER], "changed"),
]


@pytest.fixture(scope="module")
def model(encoder, tmp_path_factory):
    folder = tmp_path_factory.mktemp("retired")
    write(folder, RELEASE)
    command = ["build", folder / "META", "-o", folder / "model", "--encoder", encoder]
    run_command(*command, "--threshold", 0.99)
    return folder / "model"


@pytest.mark.parametrize(("text", "before", "options", "after", "outcome"), CASES)
def test_no_merged_cui_is_left_standing(model, text, before, options, after, outcome):
    normalizer, source = Normalizer(model, **options), note(text, *before)
    done = normalizer.annotate_xmi(source)
    assert (done.results[0].outcome, cuis_of(done.xmi)) == (outcome, after)
    assert_only_concepts_changed(source, done.xmi, {"10"})
    assert normalizer.annotate_xmi(done.xmi).xmi == done.xmi

    types = cassis.load_typesystem(ROOT / "typesystems/ctakes.xml")
    cas = cassis.load_cas_from_xmi(source.decode(), types)
    assert normalizer.annotate_cas(cas)[0].outcome == outcome
    assert cuis_of(cas.to_xmi()) == after


def test_a_successor_keeps_the_producers_code_and_without_a_link_its_score(model):
    features = {"codingScheme": "SNOMEDCT_US", "code": "1", "tui": "T033", "score": "0.5"}
    old = element("refsem:UmlsConcept", id=20, cui=MERGED, preferredText="Febrile", **features)
    ytex = element("refsem:OntologyConcept", id=21, code=MERGED_COLD)
    source = xmi(mention(10, 0, 7, "20 21"), old, ytex, sofa("parking"), view(10))
    assert concepts_of(Normalizer(model).annotate_xmi(source).xmi) == [
        {"type": "UmlsConcept", "cui": FEVER, "preferredText": "fever", **features},
        {"type": "OntologyConcept", "code": COLD},
    ]


@pytest.mark.parametrize("text", ["fever", "parking"])
@pytest.mark.parametrize("prefix", [None, "https://uts.nlm.nih.gov/uts/umls/concept/"])
def test_a_string_feature_gets_the_successor(model, text, prefix):
    options = {"mention_types": ["Entity"], "concept_feature": "code", "iri_prefix": prefix}
    source = marked("site:Entity", text, code=f"{prefix or ''}{MERGED}")
    done = Normalizer(model, **options).annotate_xmi(source)
    assert done.results[0].outcome == "superseded"
    assert features_of(done.xmi) == {"code": f"{prefix or ''}{FEVER}"}


def test_every_output_counts_merged_and_deleted_cuis(annotate, cli):
    cases = [case for case in CASES if not case[2]]
    put({f"in/{n}.xmi": note(text, *before) for n, (text, before, *_) in enumerate(cases, 10)})
    for _ in range(2):  # the second run takes its counts from the resume state
        printed = annotate("in -o out --table t.csv --with-text --summary s.json").stdout
        assert " 6 superseded " in printed
        assert "3 with concepts that are protected or not clearly beaten, 2 with a CUI" in printed
        counts = json.loads(Path("s.json").read_text())["mentions"]
        assert [counts[name] for name in ("superseded", "deleted", "kept")] == [6, 2, 3]
        for row, (_, before, _, after, outcome) in zip(table_rows("t.csv"), cases, strict=True):
            written = concepts_of(Path("out", row["document"]).read_bytes())
            assert (row["concepts_before"], sorted(row["concepts_after"])) == (before, after)
            assert row["outcome"] == outcome
            assert {c["code"] for c in row["codes_after"]} == {c["code"] for c in written}

    headings = "concept_id,vocabulary_id,concept_code,standard_concept,concept_name"
    put({"athena/CONCEPT.csv": f"{headings}\n1,SNOMED,1,S,x\n"})
    cli("omop", "t.csv", "--athena", "athena", "-o", "nlp.csv")
    with open("nlp.csv", newline="") as file:
        modifiers = [row["term_modifiers"] for row in csv.DictReader(file)]
    assert sum("outcome=superseded" in each for each in modifiers) == 6
    assert not any(MERGED in each for each in modifiers)
    assert "13 mentions" in cli("report", "t.csv", "--documents", "out", "-o", "r.html").stdout


def test_an_override_with_a_merged_cui_gives_the_successor(annotate):
    put({"in/1.xmi": note("burning up"), "o.csv": f"text,id\nburning up,{MERGED}\n"})
    annotate("in -o out --overrides o.csv")
    assert cuis_of(Path("out/1.xmi").read_bytes()) == [FEVER]


@pytest.mark.parametrize("order", [("META", "site.csv"), ("site.csv", "META")])
@pytest.mark.parametrize(
    ("table", "code"),
    [
        ("id,synonyms\n386661006,hot\n", "386661006"),
        ("id,synonyms\nSNOMED:386661006,hot\n", "SNOMED:386661006"),
        ("code,synonyms,code system\n386661006,hot,SNOMEDCT\n", "386661006"),
        ("code,synonyms,code system\n386661006,hot,SNOMED CT\n", "386661006"),
        ("code,synonyms,code system\n386661006,hot,http://snomed.info/sct\n", "386661006"),
    ],
)
def test_a_row_with_a_snomed_code_joins_its_cui(vocabulary, table, code, order):
    read = vocabulary(RELEASE | {"site.csv": table}, *order)
    [fever] = (concept for concept in read.concepts if "hot" in concept.names)
    assert (fever.id, fever.name, fever.codes) == (FEVER, "fever", (("SNOMEDCT_US", "386661006"),))
    assert code in fever.alternate_ids
    assert f"Joined by source code: 1 id, such as {code} to {FEVER}." in read.report


@pytest.mark.parametrize(
    ("table", "joined", "remark"),
    [
        ("id,name,sab\n1191,hot,RxNorm\n", COUGH, "Joined"),
        ("id,name\n1191,hot\n", "1191", "brings 1 new"),
        ("id,name,sab\n386661006,hot,LOCAL\n", "386661006", "brings 1 new"),
        ("id,name\n82272006,hot\n", "82272006", "several concepts have the code"),
        ("id,name\n49727001,a\n49727002,hot\n49727003,b\n", "49727002", "most numbers"),
    ],
)
def test_a_code_joins_only_where_its_meaning_is_sure(vocabulary, table, joined, remark):
    read = vocabulary(RELEASE | {"site.csv": table}, "META", "site.csv")
    assert [concept.id for concept in read.concepts if "hot" in concept.names] == [joined]
    assert remark in " ".join(read.report)


def test_an_override_with_a_deleted_cui_says_so(annotate):
    put({"in/1.xmi": note("hot"), "o.csv": f"text,id\nhot,{DELETED}\nill,{UNKNOWN}\n"})
    refusal = annotate("in -o out --overrides o.csv", status=1).stderr
    assert "o.csv: line 2: UMLS has deleted the CUI" in refusal
    assert "line 3: the id is not in" in refusal


@pytest.mark.parametrize("order", [("META", "site"), ("site", "META")])
@pytest.mark.parametrize(
    ("site", "ids"),
    [
        (f"id,synonyms\n{DELETED},off\n", []),
        (f"{DELETED}|T184|off\n", []),
        ("id,synonyms\nC0000009,off\n", []),
        (f"id,cui,name\nL1,{DELETED},off\n", [("L1",)]),
        (f"format-version: 1.2\n\n[Term]\nid: X:1\nname: off\nxref: UMLS:{DELETED}\n", [("X:1",)]),
    ],
)
def test_no_file_brings_a_deleted_cui_back(vocabulary, caplog, site, ids, order):
    retirements = f"{RELEASE['META/MRCUI.RRF']}C0000009|2010AA|SY|||{DELETED}|Y|\n"
    read = vocabulary(RELEASE | {"META/MRCUI.RRF": retirements, "site": site}, *order)
    assert [concept.ids for concept in read.concepts if "off" in concept.names] == ids
    assert {DELETED, "C0000009"} <= set(read.deleted_cuis)
    assert "site: UMLS has deleted 1 CUI that it names" in caplog.text


def test_reuse_without_mrcui_says_what_it_forgets(cli, model, scratch):
    put(RELEASE | {"bare/MRCONSO.RRF": RELEASE["META/MRCONSO.RRF"]})
    assert "forgets" not in cli("build", "META", "--reuse", model, "-o", "whole").stderr
    warning = cli("build", "bare", "--reuse", model, "-o", "new").stderr
    assert "no MRCUI.RRF, so the new model forgets 2 merged CUIs and 2 deleted CUIs" in warning
