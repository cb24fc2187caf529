"""`annotate --find`, and plain notes through each front end."""

import gzip
import json
from pathlib import Path

import cassis
import pytest
from fastapi.testclient import TestClient
from helpers import (
    ANNOTATION,
    CONCEPTS,
    COUGH,
    FEVER,
    INFARCT,
    ROOT,
    STRING,
    build,
    concept,
    cuis_of,
    element,
    features_of,
    files,
    manifest_of,
    mention,
    put,
    sofa,
    table_rows,
    view,
    xmi,
)
from hypothesis import given
from hypothesis import strategies as st
from internals import server_app

from mcn_uima import Concept, DocumentError, McnError, Normalizer

RASH, CHEST, CHEST_PAIN, CODEINE, ALLERGY = (f"C100000{n}" for n in range(5))
TERMS = [
    *CONCEPTS,
    Concept(id=RASH, name="skin rash", tuis=("T184",)),
    Concept(id=CHEST, name="chest", tuis=("T029",)),
    Concept(id=CHEST_PAIN, name="chest pain", tuis=("T184",)),
    Concept(id=CODEINE, name="codeine", tuis=("T109", "T121")),
    Concept(id=ALLERGY, name="allergy", tuis=("T047",)),
    Concept(id="C1000005", name="nausea and vomiting", tuis=("T184",)),
    Concept(id="C1000006", name="Left", tuis=("T033",)),
    Concept(id="C1000007", name="history", tuis=("T033",)),
    Concept(id="C1000008", name="stethoscope", tuis=("T074",)),
    *(Concept(id=f"C100001{n}", name="tonsil", tuis=("T023",)) for n in range(2)),
    Concept(id="C1000012", name="Ménière disease", tuis=("T047",)),
    Concept(id="C1000013", name="pain", tuis=("T184",)),
    Concept(id="C1000009", name="hepatitis A", tuis=("T047",)),
]
NOTE = "\U0001f912 She had a heart attack.\r\nNo skin rashes. Her mother has pyrexia.\x0c"
TYPES = ROOT / "typesystems/ctakes.xml"


@pytest.fixture(scope="module")
def model(encoder, tmp_path_factory):
    return build(TERMS, tmp_path_factory.mktemp("finder") / "model", encoder, threshold=0.9)


@pytest.fixture(scope="module")
def finder(model):
    return Normalizer(model, device="cpu", find=True)


@pytest.fixture(scope="module")
def normalizer(model):
    return Normalizer(model, device="cpu")


def found(annotated):
    return [each.mention.text for each in annotated.results if each.found]


@pytest.mark.parametrize(
    ("note", "texts"),
    [
        ("Skin rashes, and pain in the chest.", ["Skin rashes", "pain in the chest"]),
        ("She has chest\npain.", ["chest\npain"]),
        ("She has pain in her chest.", ["pain in her chest"]),
        ("Chest\nPain", ["Chest", "Pain"]),
        ("The chest. Pain", ["chest", "Pain"]),
        ("She has hepatitis A.", ["hepatitis A"]),
        ("Me\u0301nie\u0300re disease", ["Me\u0301nie\u0300re disease"]),
        ("Pyrexia: resolved.", ["Pyrexia"]),
        ("She has a cough.", ["cough"]),
        ("Nausea or vomiting", []),
        ("Nausea and vomiting", ["Nausea and vomiting"]),
        ("She left. The history is long. A stethoscope.", []),
        ("ALLERGIES: an allergy", ["allergy"]),
        ("A skin rash (SR). The SR has faded.", ["skin rash", "SR", "SR"]),
        ("non - ' 12.5 " + "x" * 500, []),
        ("", []),
    ],
)
def test_what_is_found(finder, note, texts):
    assert found(finder.annotate_text(note)) == texts


def test_a_note_becomes_xmi_that_java_reads_with_classes_and_assertions(annotate, java_annotations):
    put({"in/note.txt": NOTE})
    annotate("in -o out --find")
    mentions = java_annotations(
        "out", TYPES, "org.apache.ctakes.typesystem.type.textsem.IdentifiedAnnotation"
    )
    units = NOTE.encode("utf-16-le")
    assert [
        (units[2 * int(m["begin"]) : 2 * int(m["end"])].decode("utf-16-le"), *map(m.get, names))
        for m in mentions
        for names in [("typeID", "polarity", "subject")]
    ] == [
        ("heart attack", "2", "1", "patient"),
        ("skin rashes", "3", "-1", "patient"),
        ("pyrexia", "3", "1", "family_member"),
    ]


@pytest.mark.parametrize(
    ("folder", "types"), [("ctakes3-mtsamples", "ctakes-4.0.0.xml"), ("clamp", "clamp-1.2.1.xml")]
)
def test_java_reads_real_documents_with_found_mentions(
    cli, starter, shared, java_annotations, scratch, folder, types
):
    notes = sorted((shared / "xmi" / folder).glob("*.gz"))[:3]
    options = "--model", "starter", "--find", "--gunzip", "--table", "t.jsonl"
    cli("annotate", *notes, "-o", "out", *options)
    added = [(row["begin"], row["end"]) for row in table_rows("t.jsonl") if row["found"]]
    in_java = java_annotations("out", shared / "typesystems" / types, ANNOTATION)
    marked = [
        each
        for each in in_java
        if "mcn-uima" in each.get("attribute", "") or each.get("discoveryTechnique") == "100"
    ]
    assert sorted((int(each["begin"]), int(each["end"])) for each in marked) == sorted(added) != []


def test_notes_as_users_save_them_give_the_same_mentions(annotate):
    put(
        {"in/a.txt": NOTE, "in/b.TXT": f"\ufeff{NOTE}", "in/c.txt.gz": gzip.compress(NOTE.encode())}
    )
    put({"in/empty.txt": "", "in/latin.txt": "Café, fever".encode("latin-1"), "in/.x.txt": "cough"})
    result = annotate("in -o out --find --table t.csv", status=3)
    assert "latin.txt: is in another encoding. Pass --encoding." in result.stderr
    assert sorted(files(Path("out"))) == ["a.txt.xmi", "b.TXT.xmi", "c.txt.xmi.gz", "empty.txt.xmi"]
    rows = [(row["begin"], row["concept_id"]) for row in table_rows("t.csv")]
    assert rows == [(13, INFARCT), (31, RASH), (59, FEVER)] * 3
    annotate("in/latin.txt -o out --find --encoding latin-1 --table t.csv")
    assert [row["concept_id"] for row in table_rows("t.csv")] == [FEVER]


def test_without_the_option_nothing_is_added_and_a_note_is_explained(annotate, normalizer):
    put({"in/a.txt": NOTE})
    assert "pass --find" in annotate("in -o out", status=1).stderr
    assert "pass --find" in annotate("in/a.txt -o out", status=3).stderr
    assert normalizer.annotate_xmi(bare := xmi(sofa("Fever"), view(""))).xmi == bare


def test_a_run_resumes_and_every_output_shows_what_was_found(annotate, cli):
    headings = "concept_id,concept_name,vocabulary_id,standard_concept,concept_code\n"
    put({"in/1.txt": NOTE, "athena/CONCEPT.csv": headings})
    line = "in -o out --find --table t.jsonl --with-text --summary s.json"
    assert "Mentions: 3, of which mcn-uima found 3" in annotate(line).stdout
    rows = table_rows("t.jsonl")
    assert [(row["text"], row["found"], row["assessed_by"]) for row in rows] == [
        (text, True, "mcn-uima") for text in ("heart attack", "skin rashes", "pyrexia")
    ]
    assert "Done earlier" in annotate(line).stdout
    assert table_rows("t.jsonl") == rows
    assert json.loads(Path("s.json").read_text())["mentions"]["found"] == 3

    compared = json.loads(cli("compare", "out", "t.jsonl", "--json").stdout)
    assert (compared["found"], compared["changes"]) == ({"before": 3, "after": 3}, [])
    cli("omop", "t.jsonl", "--athena", "athena", "-o", "rows.csv")
    exported = table_rows("rows.csv")
    assert [row["term_exists"] for row in exported] == ["Y", "N", "N"]
    assert all("assessed_by=mcn-uima;found=true" in row["term_modifiers"] for row in exported)


def test_the_producers_mentions_stay_and_a_found_one_may_nest_them(finder):
    text = "Pyrexia, a bad cough and chest pain"
    marked = [mention(10, 0, 7, 20), mention(11, 11, 20), mention(12, 25, 30, 21)]
    held = concept(20, FEVER), concept(21, CHEST)
    annotated = finder.annotate_xmi(xmi(*marked, *held, sofa(text), view("10 11 12")))
    assert [(each.mention.text, each.found) for each in annotated.results] == [
        ("Pyrexia", False),
        ("bad cough", False),
        ("chest", False),
        ("chest pain", True),
    ]
    assert annotated.results[2].outcome == "nested"
    assert cuis_of(annotated.xmi, annotated.results[3].id) == [CHEST_PAIN]


WORDS = [
    "chest",
    "pain",
    "in the",
    "no",
    "skin rashes",
    "cough",
    ",",
    "\n",
    "\U0001f912",
    "(SR)",
    "SR",
]


@given(st.lists(st.sampled_from(WORDS), max_size=20).map(" ".join))
def test_annotating_the_output_again_changes_nothing(finder, text):
    first = finder.annotate_text(text)
    again = finder.annotate_xmi(first.xmi)
    assert again.xmi == first.xmi
    assert [(r.mention, r.found, r.assertion) for r in again.results] == [
        (r.mention, True, r.assertion) for r in first.results
    ]


def test_views_with_mentions_are_searched_unless_others_are_named(model, finder):
    sofas = sofa("cough"), sofa("fever, pyrexia", 2, "Text"), sofa("heart attack", 3, "Other")
    document = xmi(mention(10, 0, 5, sofa=2), *sofas, view("10", 2))
    assert found(finder.annotate_xmi(document)) == ["pyrexia"]
    other = Normalizer(model, find=True, views=["Other"])
    annotated = other.annotate_xmi(document)
    assert found(annotated) == ["heart attack"]
    assert other.annotate_xmi(annotated.xmi).results[0].outcome == "confirmed"


def test_clamp_gets_its_own_entities(finder):
    entity = element("clamp:ClampNameEntityUIMA", id=10, sofa=1, end=5, semanticTag="problem")
    annotated = finder.annotate_xmi(xmi(entity, sofa("Cough. No pyrexia. Tonsil."), view("10")))
    features = features_of(annotated.xmi, annotated.results[1].id)
    assert (features["semanticTag"], features["assertion"]) == ("problem", "absent")
    assert features["cui"] == FEVER
    again = finder.annotate_xmi(annotated.xmi)
    assert (again.xmi, found(again)) == (annotated.xmi, ["pyrexia", "Tonsil"])


def test_another_producer_needs_its_type_named(model, finder):
    document = xmi(element("site:Token", id=10, sofa=1, end=2), sofa("No pyrexia"), view("10"))
    document = document.replace(b"org/apache/ctakes", b"a").replace(b"edu/uth", b"b")
    with pytest.raises(DocumentError, match="needs --mention-type"):
        finder.annotate_xmi(document)
    options = {"find": True, "concept_feature": "code"}
    with pytest.raises(DocumentError, match="full name"):
        Normalizer(model, mention_types=["Term"], **options).annotate_xmi(document)
    annotated = Normalizer(model, mention_types=["org.site.Term"], **options).annotate_xmi(document)
    [result] = annotated.results
    assert (features_of(annotated.xmi, result.id), result.assertion.negated) == (
        {"code": FEVER},
        True,
    )


def test_a_cas_and_json_cas_get_the_same_mentions(finder):
    def new_cas():
        return cassis.Cas(cassis.load_typesystem(TYPES), sofa_string=NOTE[:-1])

    def summary(results):
        return [(each.mention, each.assertion, each.link.concept.id) for each in results]

    expected = summary(finder.annotate_text(NOTE[:-1]).results)
    assert summary(finder.annotate_cas(cas := new_cas())) == expected
    assert summary(finder.annotate_xmi(cas.to_xmi().encode()).results) == expected
    annotated = finder.annotate_xmi(new_cas().to_json().encode())
    again = finder.annotate_xmi(annotated.xmi)
    assert summary(annotated.results) == summary(again.results) == expected
    assert again.xmi == annotated.xmi


def test_a_json_layer_gets_offsets_in_utf16(annotate):
    types = cassis.TypeSystem()
    types.create_feature(types.create_type("custom.Term", ANNOTATION), "code", STRING)
    put({"in/a.json": cassis.Cas(types, sofa_string=NOTE).to_json()})
    annotate("in -o out --find --mention-type Term --concept-feature code --table t.jsonl")
    written = json.loads(Path("out/a.json").read_bytes())["%FEATURE_STRUCTURES"]
    spans = [(each["begin"], each["end"]) for each in written if "code" in each]
    assert spans == [(row["begin"], row["end"]) for row in table_rows("t.jsonl")]
    assert spans[0] == (13, 25)


def test_overrides_and_abbreviations_apply_to_found_mentions(model, scratch):
    put({"o.tsv": f"text\tclass\tid\ncough\t\tCUI-less\nfever\tSignSymptomMention\t{COUGH}\n"})
    put({"p.tsv": "text\tid\nchest pain\tCUI-less\ncodeine\tkeep-existing\n"})
    assert not Normalizer(model, overrides="p.tsv").annotate_text("Chest pain, codeine").results
    put({"a.tsv": "abbreviation\texpansion\nCP\tchest pain\n"})
    site = Normalizer(model, overrides="o.tsv", abbreviations="a.tsv")
    results = site.annotate_text("Cough, fever and CP").results
    assert [(each.mention.text, each.link.concept.id) for each in results] == [
        ("fever", COUGH),
        ("CP", CHEST_PAIN),
    ]


def test_a_model_finds_only_the_classes_that_it_covers(encoder, tmp_path):
    model = build(TERMS, tmp_path / "m", encoder, mention_classes=("SignSymptomMention",))
    results = Normalizer(model).annotate_text("Codeine for a cough and pyrexia").results
    assert [(each.mention.text, each.mention.mention_class) for each in results] == [
        ("cough", "SignSymptomMention"),
        ("pyrexia", "SignSymptomMention"),
    ]


def test_what_cannot_work_is_refused(model, plain_model, finder):
    with pytest.raises(McnError, match="has no ranker"):
        Normalizer(plain_model, find=True)
    with pytest.raises(McnError, match="has no ranker"):
        Normalizer(plain_model).annotate_text("fever")
    with pytest.raises(ValueError, match="--standoff"):
        Normalizer(model, find=True, standoff=True)
    with pytest.raises(DocumentError, match="limit for finding mentions"):
        finder.annotate_text("fever " * 400_000)
    with pytest.raises(TypeError, match="takes a string"):
        finder.annotate_text(b"fever")


def test_the_server_and_link_give_the_same_mentions(cli, model):
    note = "ALLERGIES: codeine"
    reply = TestClient(server_app(model)).post("/annotate-text", json={"text": note}).json()
    printed = cli("link", "--model", model, "--find", "--json", note).stdout
    [served], [linked] = reply["mentions"], json.loads(printed)["mentions"]
    assert served.keys() == linked.keys()
    for each in (served, linked):
        assert (each["id"], each["begin"], each["conditional"]) == (CODEINE, 11, True)
    assert cuis_of(reply["xmi"].encode(), served["mention_id"]) == [CODEINE]
    lines = cli("link", "--model", model, "--find", "Her mother has no fever").stdout
    assert lines.endswith("\tnegated, subject: family_member\n")


@pytest.mark.parametrize(
    ("attributes", "negated", "assessed_by"),
    [
        ({}, True, "mcn-uima"),
        ({"polarity": 1}, False, "both"),
        ({"polarity": 1, "subject": "patient"}, False, "producer"),
    ],
)
def test_a_producers_mention_is_assessed_only_where_it_was_not(
    normalizer, attributes, negated, assessed_by
):
    marked = element("textsem:SignSymptomMention", id=10, sofa=1, begin=3, end=8, **attributes)
    annotated = normalizer.annotate_xmi(xmi(marked, sofa("No fever"), view("10")))
    [result] = annotated.results
    assert (result.assertion.negated, result.assessed_by) == (negated, assessed_by)
    assert features_of(annotated.xmi).keys() == {"ontologyConceptArr", *attributes}


def abstracts(labelled, count):
    """PubTator abstracts of one text, with these of its words labelled."""
    text = "Pyrexia, cough, heart attack, skin rash, chest pain, fever and hot spells."
    rows = [(text.index(words), words, id_) for words, id_ in labelled.items()]
    return "".join(
        f"{n}|t|{text} {n}\n{n}|a|\n"
        + "".join(
            f"{n}\t{at}\t{at + len(words)}\t{words}\tDisease\t{id_}\n" for at, words, id_ in rows
        )
        + "\n"
        for n in range(count)
    )


def test_labels_teach_new_texts_and_the_span_score(cli, model, scratch):
    labels = {"Pyrexia": FEVER, "cough": COUGH, "heart attack": INFARCT, "hot spells": FEVER}
    labels |= {"skin rash": RASH, "chest pain": CHEST_PAIN}
    put({"all.pubtator": abstracts(labels, 10)})
    cli("train", "all.pubtator", "--fit-only", "--model", model, "-o", "fitted")
    assert manifest_of("fitted")["span_weights"]["mention"] > 0
    note = "She has hot spells."
    assert found(Normalizer(model).annotate_text(note)) == []
    assert found(Normalizer("fitted").annotate_text(note)) == ["hot spells"]


def test_labels_of_only_some_mentions_leave_the_span_score_alone(cli, model, scratch):
    labels = {"Pyrexia": FEVER, "hot": FEVER, "spells": FEVER}
    put({"some.pubtator": abstracts(labels, 10)})
    result = cli("train", "some.pubtator", "--fit-only", "--model", model, "-o", "fitted")
    assert "leaves most mentions unlabelled" in result.stderr
    assert manifest_of("fitted")["span_weights"] == {}
