"""Concepts that tie, and terms with several CUIs: what is written, and that all outputs agree."""

import csv
import io
import json
from collections import Counter
from contextlib import closing
from pathlib import Path

import cassis
import pytest
from fastapi.testclient import TestClient
from helpers import (
    ROOT,
    UNKNOWN,
    assert_only_concepts_changed,
    build,
    concepts_of,
    cuis_of,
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
from internals import server_app
from lxml import etree
from report_data import data_of

from mcn_uima import Concept, Normalizer, Outcome

COLD, CHILL, RASH, ITCH = "C0000001", "C0000002", "C0000003", "C0000004"
EPILEPSY, SEIZURE, FITS = "C0014544", "C0036572", "HP:0001250"
CHILL_AS_JSON = {
    "id": CHILL,
    "cui": CHILL,
    "name": "cold",
    "tuis": ["T184"],
    "codes": [{"scheme": "SNOMEDCT_US", "code": "22"}],
}
OBO = "http://purl.obolibrary.org/obo/"
LAYER = {"mention_types": ["org.site.Entity"], "concept_feature": "code"}
TERMS = f"""id\tname\tcui\tsab\ttuis
11\tcold\t{COLD}\tSNOMEDCT_US\tT184
22\tcold\t{CHILL}\tSNOMEDCT_US\tT184
33\trash\t{RASH}\tSNOMEDCT_US\tT184
44\titching\t{ITCH}\tSNOMEDCT_US\tT184
55\tfalling sickness\t{EPILEPSY}\tSNOMEDCT_US\tT184
"""
ONTOLOGY = f"""[Term]
id: {FITS}
name: seizures
xref: UMLS:{SEIZURE}
xref: UMLS:{EPILEPSY}

[Term]
id: HP:0002373
name: febrile convulsion
xref: UMLS:{SEIZURE}
xref: UMLS:C0009952
xref: UMLS:C0751057
"""


@pytest.fixture(scope="module")
def model(encoder, tmp_path_factory):
    folder = tmp_path_factory.mktemp("ties")
    write(folder, {"terms.tsv": TERMS, "hp.obo": ONTOLOGY})
    options = ["--encoder", encoder, "--threshold", 0.99, "--mention-class", "SignSymptomMention"]
    run_command("build", folder / "terms.tsv", folder / "hp.obo", "-o", folder / "model", *options)
    return folder / "model"


@pytest.fixture(scope="module")
def ctakes_types():
    return cassis.load_typesystem(ROOT / "typesystems/ctakes.xml")


def snomed_note(text, *cuis, **options):
    return note(text, *cuis, **options).replace(b" code=", b' codingScheme="SNOMEDCT_US" code=')


CASES = [
    ("cold", [], [COLD, CHILL], "ambiguous"),
    ("cold", [CHILL, COLD], [COLD, CHILL], "ambiguous"),
    ("cold", [CHILL], [CHILL], "confirmed"),
    ("cold", [CHILL, CHILL], [CHILL], "confirmed"),
    ("cold", [RASH, CHILL], [CHILL], "narrowed"),
    ("cold", [RASH, CHILL, COLD], [COLD, CHILL], "narrowed"),
    ("cold", [RASH], [COLD, CHILL], "changed"),
    ("seizures", [], [EPILEPSY, SEIZURE], "ambiguous"),
    ("seizures", [SEIZURE, EPILEPSY], [EPILEPSY, SEIZURE], "ambiguous"),
    ("seizures", [SEIZURE], [SEIZURE], "confirmed"),
    ("seizures", [SEIZURE, RASH], [SEIZURE], "narrowed"),
    ("seizures", [RASH], [EPILEPSY, SEIZURE], "changed"),
]


@pytest.mark.parametrize("existing", ["revise", "replace"])
@pytest.mark.parametrize(("text", "before", "after", "outcome"), CASES)
def test_every_concept_of_a_tie_stands(model, ctakes_types, existing, text, before, after, outcome):
    normalizer, source = Normalizer(model, existing=existing), note(text, *before)
    annotated = normalizer.annotate_xmi(source)
    assert (annotated.results[0].outcome, cuis_of(annotated.xmi)) == (outcome, after)
    assert_only_concepts_changed(source, annotated.xmi, {"10"})
    assert normalizer.annotate_xmi(annotated.xmi).xmi == annotated.xmi
    elements = concepts_of(annotated.xmi)
    if outcome == "ambiguous" and before:
        assert annotated.xmi == source
    else:
        assert {each["disambiguated"] for each in elements} == {str(len(after) == 1).lower()}
    kept = {(cui, f"code{n}", "T000") for n, cui in enumerate(before) if cui in after}
    assert not kept or kept == {(each["cui"], each["code"], each["tui"]) for each in elements}

    cas = cassis.load_cas_from_xmi(io.BytesIO(source), ctakes_types)
    assert normalizer.annotate_cas(cas) == annotated.results
    [in_cas] = cas.select("org.apache.ctakes.typesystem.type.textsem.SignSymptomMention")
    assert [(c.cui, c.code, bool(c.disambiguated)) for c in in_cas.ontologyConceptArr.elements] == [
        (each["cui"], each["code"], each.get("disambiguated") == "true") for each in elements
    ]


def test_a_terms_cuis_are_written_with_its_own_code(model, java, tmp_path):
    annotated = Normalizer(model).annotate_xmi(note("seizures"))
    assert annotated.results[0].link.concept.id == FITS
    assert [(c["cui"], c["codingScheme"], c["code"]) for c in concepts_of(annotated.xmi)] == [
        (EPILEPSY, "HP", FITS),
        (SEIZURE, "HP", FITS),
    ]
    write(tmp_path, {"a.xmi": annotated.xmi})
    assert SEIZURE in str(java(tmp_path))


@pytest.mark.parametrize(
    ("id_", "after"),
    [(SEIZURE, [SEIZURE]), (f"umls:{SEIZURE}", [SEIZURE]), (FITS, [EPILEPSY, SEIZURE])],
)
def test_an_override_names_a_term_or_one_of_its_cuis(model, tmp_path, id_, after):
    write(tmp_path, {"ours.csv": f"text,id\nfits,{id_}\n"})
    normalizer = Normalizer(model, overrides=tmp_path / "ours.csv")
    annotated = normalizer.annotate_xmi(note("fits", RASH))
    assert (annotated.results[0].outcome, cuis_of(annotated.xmi)) == ("overridden", after)
    assert normalizer.annotate_xmi(annotated.xmi).xmi == annotated.xmi


@pytest.mark.parametrize(
    ("text", "prefix", "before", "after", "outcome"),
    [
        ("cold", None, "", "", "ambiguous"),
        ("cold", None, f"{COLD} {CHILL}", f"{COLD} {CHILL}", "ambiguous"),
        ("cold", None, CHILL, CHILL, "confirmed"),
        ("seizures", None, "", "", "ambiguous"),
        ("seizures", None, SEIZURE, SEIZURE, "confirmed"),
        ("seizures", OBO, "", f"{OBO}HP_0001250", "linked"),
    ],
)
def test_a_feature_with_one_value_is_left_on_a_tie(model, text, prefix, before, after, outcome):
    normalizer = Normalizer(model, **LAYER, iri_prefix=prefix)
    annotated = normalizer.annotate_xmi(marked("site:Entity", text, code=before))
    assert (annotated.results[0].outcome, features_of(annotated.xmi)["code"]) == (outcome, after)
    assert normalizer.annotate_xmi(annotated.xmi).xmi == annotated.xmi


def test_a_standoff_link_lists_a_tie_and_names_no_concept(model):
    normalizer = Normalizer(model, standoff=True, top_k=2)
    earlier = normalizer.annotate_xmi(note("rash")).xmi.replace(b'String="rash"', b'String="cold"')
    for source, outcome in ((note("cold"), "ambiguous"), (earlier, "changed")):
        annotated = normalizer.annotate_xmi(source)
        root = etree.fromstring(annotated.xmi)
        [link] = root.iter("{*}ConceptLink")
        assert annotated.results[0].outcome == outcome
        assert link.get("conceptId") is link.get("cui") is None
        assert {each.get("conceptId") for each in root.iter("{*}Candidate")} == {COLD, CHILL}
        assert normalizer.annotate_xmi(annotated.xmi).xmi == annotated.xmi


def test_link_names_a_tie_and_a_terms_cuis(cli, model):
    command = ["link", "--model", model, "cold", "seizures", "rash"]
    cold, seizures, rash = (line.split("\t") for line in cli(*command).stdout.splitlines())
    assert cold[5:] == [f"tied with: {CHILL} cold"]
    assert (seizures[1], seizures[5:]) == (FITS, [f"possible CUIs: {EPILEPSY}, {SEIZURE}"])
    assert rash[5:] == []
    cold, seizures, _ = map(json.loads, cli(*command, "--json").stdout.splitlines())
    assert cold["tied"] == [CHILL_AS_JSON]
    assert (seizures["cui"], seizures["possible_cuis"]) == (None, [EPILEPSY, SEIZURE])


def test_a_conflict_reaches_link_and_the_table(cli, annotate, encoder):
    sided = build([Concept(id=RASH, name="right arm rash")], Path("sided"), encoder)
    assert cli("link", "--model", sided, "left arm rash").stdout.endswith("\tconflict: side\n")
    put({"in/1.xmi": note("left arm rash")})
    annotate("in -o out --table t.csv --model sided")
    assert [row["conflict"] for row in table_rows("t.csv")] == ["side"]


def test_the_server_names_a_tie_and_keeps_one_best_guess(model):
    with closing(TestClient(server_app(model))) as client:
        cold, seizures = client.post("/link", json={"texts": ["cold", "seizures"]}).json()["links"]
        guess = client.post("/concept_norm/process", json={"entity_text": "cold"}).json()
    assert (cold["tied"], cold["conflict"]) == ([CHILL_AS_JSON], None)
    assert seizures["possible_cuis"] == [EPILEPSY, SEIZURE]
    assert guess == {"statuses": [COLD]}


def test_compare_tells_a_terms_possible_cuis_apart(cli, model, scratch):
    put({"a/1.xmi": note("fits", "C0009952"), "b/1.xmi": note("fits", "C0009952", "C0751057")})
    printed = cli("compare", "a", "b", "--json", "--model", model).stdout
    assert json.loads(printed)["concepts"]["added"] == 1


TESTED_ELSEWHERE = {"no_code", "superseded", "deleted", "rejected", "nested"}
STORY = [
    *CASES,
    ("rash", [], [RASH], "linked"),
    ("rash", [ITCH], [RASH], "changed"),
    ("parking", [], [], "cuiless"),
    ("parking", [RASH], [RASH], "cuiless"),
    ("parking", [RASH, ITCH], [RASH, ITCH], "cuiless"),
    ("rash", [UNKNOWN], [UNKNOWN], "kept"),
    ("rash", [RASH, UNKNOWN], [RASH, UNKNOWN], "kept"),
    ("prickle", [RASH], [ITCH], "overridden"),
    ("see above", [RASH], [], "overridden"),
]
ATHENA = "concept_id,vocabulary_id,concept_code,standard_concept,concept_name\n" + "".join(
    f"{id_},SNOMED,{code},S,x\n" for id_, code in [(1, 11), (2, 22), (3, 33), (4, 44), (9, "code0")]
)


@pytest.mark.parametrize("table", ["t.csv", "t.parquet"])
def test_every_output_tells_the_same_story(annotate, cli, table):
    sources = [snomed_note(text, *before) for text, before, _, _ in STORY]
    sources += [snomed_note("rash", ITCH, tag="textsem:LabMention")]
    sources += [xmi(mention(10, 0, 99), sofa("rash"), view(10))]
    expected = [(after, outcome) for _, _, after, outcome in STORY]
    expected += [([ITCH], "not_covered"), ([], "faulty")]
    assert {outcome for _, outcome in expected} == set(Outcome) - TESTED_ELSEWHERE
    put({f"in/{number}.xmi": data for number, data in enumerate(sources, 10)})
    put({"athena/CONCEPT.csv": ATHENA, "o.csv": f"text,id\nprickle,{ITCH}\nsee above,CUI-less\n"})

    printed = annotate(f"in -o out --table {table} --with-text --summary s.json --overrides o.csv")
    cli("omop", table, "--athena", "athena", "--summary", "s.json", "-o", "nlp.csv")
    cli("report", table, "--documents", "out", "-o", "r.html")
    page = data_of("r.html")
    with open("nlp.csv", newline="") as file:
        exported = {f"{row['note_id']}.xmi": row for row in csv.DictReader(file)}

    counts = Counter(outcome for _, outcome in expected)
    summary = json.loads(Path("s.json").read_text())["mentions"]
    assert {outcome: summary[outcome] for outcome in counts} == counts
    assert page["overview"]["outcomes"] == counts
    assert all(f"{counts[name]} {name} " in printed.stdout for name in ("narrowed", "ambiguous"))
    for name in ("changed", "narrowed", "cuiless"):
        assert page["overview"]["lists"][name]["mentions"] == counts[name]
    answers = {n["document"]: n["marks"][0]["answer"] for n in page["notes"]}
    assert len(answers) == len(expected) - counts["faulty"]

    rows = table_rows(table)
    for row, (after, outcome) in zip(rows, expected, strict=True):
        document = row["document"]
        output = Path("out", document).read_bytes()
        assert (cuis_of(output), sorted(row["concepts_after"])) == (after, after)
        assert row["outcome"] == outcome
        is_answer = len(after) == 1 and outcome not in ("cuiless", "kept", "not_covered")
        assert row["concept_id"] == (after[0] if is_answer else None)
        codes = {each["code"] for each in concepts_of(output)}
        assert {each["code"] for each in row["codes_after"]} == codes
        if answer := answers.get(document):
            assert (answer["outcome"], answer["after"]) == (outcome, after)
        if outcome == "faulty":
            assert document not in exported
            continue
        modifiers = dict(
            pair.split("=") for pair in exported[document]["term_modifiers"].split(";")
        )
        stated = modifiers.get("concept" if len(after) == 1 else "concepts", "")
        assert (modifiers["outcome"], sorted(filter(None, stated.split(",")))) == (outcome, after)
        mapped = [line for line in csv.reader(ATHENA.splitlines()) if line[2] in codes]
        is_fact = len(after) == 1 and mapped
        assert exported[document]["note_nlp_concept_id"] == (mapped[0][0] if is_fact else "0")

    several = [row["outcome"] for row in rows if len(row["concepts_after"]) > 1]
    ties = [outcome for outcome in several if outcome not in ("cuiless", "not_covered", "faulty")]
    unsure = [row for row in rows if row["concept_id"] and row["probability"] < 0.7]
    lists = page["overview"]["lists"]
    assert lists["ambiguous"]["mentions"] + lists["several"]["mentions"] == len(ties)
    assert lists["uncertain"]["mentions"] == len(unsure)


def test_a_concept_without_a_cui_keeps_the_producers_for_the_same_code(encoder, tmp_path):
    athena = [Concept(id="437663", name="fever", codes=(("OMOP", "437663"), ("SNOMED", "code0")))]
    normalizer = Normalizer(build(athena, tmp_path / "m", encoder), existing="replace")
    source = snomed_note("fever", RASH, ITCH)
    annotated = normalizer.annotate_xmi(source)
    assert [(each["cui"], each["tui"]) for each in concepts_of(annotated.xmi)] == [(RASH, "T000")]
    assert normalizer.annotate_xmi(annotated.xmi).xmi == annotated.xmi


def test_concepts_without_a_tui_get_one_warning(annotate, model, caplog):
    put({"in/1.xmi": note("rash"), "in/2.xmi": note("seizures", SEIZURE)})
    assert "Concepts with no" not in annotate("in -o out").stderr
    put({"in/3.xmi": note("seizures"), "in/4.xmi": note("febrile convulsion")})
    assert annotate("in -o out").stderr.count("Concepts with no TUI were written") == 1
    assert "Concepts with no" not in annotate("in -o out").stderr

    caplog.clear()
    normalizer = Normalizer(model)
    for _ in range(2):
        normalizer.annotate_xmi(note("seizures"))
    assert caplog.text.count("Concepts with no TUI were written") == 1
