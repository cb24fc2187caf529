"""UIMA's JSON CAS, in and out."""

import gzip
import json
import re
from pathlib import Path

import cassis
import pytest
from helpers import (
    ANNOTATION,
    COUGH,
    FEVER,
    INFARCT,
    OLD_INFARCT,
    ROOT,
    STRING,
    concept,
    element,
    put,
    sofa,
    table_rows,
    view,
    xmi,
)
from report_data import data_of

from mcn_uima import DocumentError, Normalizer

ENTITY = "webanno.custom.Entity"
LAYER = "--mention-type Entity --concept-feature identifier"
OPTIONS = {"mention_types": ["Entity"], "concept_feature": "identifier"}
SYMPTOM = "org.apache.ctakes.typesystem.type.textsem.SignSymptomMention"


def inception(*spans, text="\U0001f912 fever, Mrs Secret"):
    """As Java writes it, with the sofa last. Nothing refers to structure 50."""
    feature = {"identifier": {"%NAME": "identifier", "%RANGE": STRING}}
    entities = [
        {"%ID": id_, "%TYPE": ENTITY, "@sofa": 51, "begin": begin, "end": end}
        for id_, (begin, end) in enumerate(spans, 1)
    ]
    return {
        "%HEADER": {"%VERSION": "0.4.0"},
        "%TYPES": {ENTITY: {"%NAME": ENTITY, "%SUPER_TYPE": ANNOTATION, **feature}},
        "%FEATURE_STRUCTURES": [
            *entities,
            {"%ID": 50, "%TYPE": "uima.cas.StringArray", "%ELEMENTS": ["unused"]},
            {
                "%ID": 51,
                "%TYPE": "uima.cas.Sofa",
                "sofaNum": 1,
                "sofaID": "_InitialView",
                "sofaString": text,
            },
        ],
        "%VIEWS": {"_InitialView": {"%SOFA": 51, "%MEMBERS": [each["%ID"] for each in entities]}},
    }


def encoded(document):
    return json.dumps(document).encode()


def test_only_the_concept_changes(annotate):
    document = inception((3, 8), (10, 13), (1, 8), (3, 99))
    put({"in/a.txt/anna.json": encoded(document), "in/exportedproject.json": "{}"})
    put({"in/b.json.gz": gzip.compress(b"\xef\xbb\xbf" + encoded(inception((10, 13))))})
    for _ in range(2):  # the second run reads only the texts
        done = annotate(f"in -o out {LAYER} --table t.csv --with-text")
        rows = [
            (row["view"], row["mention_id"], row["begin"], row["text"], row["outcome"])
            for row in table_rows("t.csv")
        ]
        assert rows[:4] == [
            ("_InitialView", "1", 3, "fever", "linked"),
            ("_InitialView", "2", 10, "Mrs", "cuiless"),
            ("_InitialView", "3", 1, None, "faulty"),
            ("_InitialView", "4", 3, None, "faulty"),
        ]
        assert "Other files passed over: 1" in done.stdout
    document["%FEATURE_STRUCTURES"][0]["identifier"] = FEVER
    assert json.loads(Path("out/a.txt/anna.json").read_bytes()) == document
    unchanged = (gzip.decompress(Path(top, "b.json.gz").read_bytes()) for top in ("in", "out"))
    assert len(set(unchanged)) == 1


def test_structures_may_be_keyed_by_id_and_leave_out_a_zero(model):
    document = inception((0, 5), text="fever")
    by_id = {str(each.pop("%ID")): each for each in document["%FEATURE_STRUCTURES"]}
    del by_id["1"]["begin"]
    document["%FEATURE_STRUCTURES"] = by_id
    done = Normalizer(model, **OPTIONS).annotate_xmi(encoded(document))
    by_id["1"]["identifier"] = FEVER
    assert json.loads(done.xmi) == document


def test_standoff_links_bring_their_types(model):
    normalizer = Normalizer(model, mention_types=["Entity"], standoff=True)
    done = normalizer.annotate_xmi(encoded(inception((3, 8))))
    [link] = cassis.load_cas_from_json(done.xmi.decode()).select("mcnuima.type.ConceptLink")
    assert (link.get_covered_text(), link.cui, link.mention.xmiID) == ("fever", FEVER, 1)
    assert len(link.candidates.elements) == 5
    ids = [each["%ID"] for each in json.loads(done.xmi)["%FEATURE_STRUCTURES"]]
    assert len(set(ids)) == len(ids)
    assert normalizer.annotate_xmi(done.xmi).xmi == done.xmi


def test_ctakes_gets_the_same_table_from_json_as_from_xmi(annotate, cli):
    text, tag = "\U0001f912 fever heart attack parking", "textsem:SignSymptomMention"
    source = xmi(
        element(
            tag, id=10, sofa=1, begin=3, end=8, polarity=-1, generic="true", ontologyConceptArr=20
        ),
        element(tag, id=11, sofa=1, begin=9, end=21, subject="family", ontologyConceptArr=21),
        element(tag, id=12, sofa=1, begin=22, end=29, ontologyConceptArr=20),
        concept(20, COUGH, code="1", tui="T184"),
        concept(21, OLD_INFARCT, code="2", tui="T047"),
        sofa(text),
        view("10 11 12"),
    )
    types = cassis.load_typesystem(ROOT / "typesystems/ctakes.xml")
    as_json = cassis.load_cas_from_xmi(source.decode(), types).to_json()
    put({"in/a.json": as_json, "in/a.xmi": source})
    annotate("in -o out --table t.jsonl --cuiless clear")
    rows = [row | {"document": ""} for row in table_rows("t.jsonl")]
    assert rows[:3] == rows[3:]
    assert (rows[0]["negated"], rows[0]["generic"]) == (True, True)

    written = Path("out/a.json").read_text("utf-8")
    mentions = cassis.load_cas_from_json(written).select(SYMPTOM)
    cuis = [{each.cui for each in mention.ontologyConceptArr.elements} for mention in mentions]
    assert cuis == [{FEVER}, {INFARCT}, set()]
    assert COUGH not in written
    annotate("out -o again --cuiless clear")
    assert Path("again/a.json").read_text("utf-8") == written
    assert json.loads(cli("compare", "out/a.xmi", "out/a.json", "--json").stdout)["changes"] == []


def test_the_other_commands_read_it(annotate, cli, model):
    put({"in/a.json": encoded(inception((3, 8)))})
    annotate(f"in -o out {LAYER} --table t.csv")
    compared = json.loads(cli("compare", "in", "out", "--json", *LAYER.split()).stdout)
    assert compared["concepts"]["added"] == 1
    put({"gold.csv": f"document,begin,end,mention,id\na,3,8,fever,{FEVER}\n"})
    assert "Fixed 1" in cli("compare", "in", "out", "--gold", "gold.csv", *LAYER.split()).stdout
    assert "1 mention in 1" in cli("report", "t.csv", "--documents", "out", "-o", "r.html").stdout
    scores = cli("evaluate", "out", "--model", model, "--json", *LAYER.split()).stdout
    assert json.loads(scores)["accuracy"] == 1


def test_without_a_mention_type_the_layers_are_listed(annotate):
    put({"in/a.json": encoded(inception((3, 8)))})
    assert f"Annotation types seen: {ENTITY} (1)" in annotate("in -o out").stderr
    misspelt = annotate("in -o x --mention-type Entity --concept-feature ident", status=3)
    assert "no string feature `ident`. It has: identifier" in misspelt.stderr


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda text: text[:-40], "cut off or broken, at line 1"),
        (lambda text: text.replace('"%TYPES"', '"%OTHER"'), "without a type system"),
        (lambda text: text.replace('"%ID": 50', '"%ID": 1'), "the same id"),
        (lambda text: text.replace('"%ID": 50', '"%ID": 50.0'), "not an integer"),
        (lambda text: text.replace('"identifier":', '"a-b":'), "UIMA does not allow"),
        (lambda text: text.replace('"begin"', '"Mrs Secret"'), "cassis cannot handle"),
        (lambda text: text.replace('"%MEMBERS": [1]', '"%MEMBERS": [7]'), "cassis cannot handle"),
    ],
)
def test_a_bad_document_is_named_without_its_text(model, damage, message):
    with pytest.raises(DocumentError, match=message) as caught:
        Normalizer(model, **OPTIONS).annotate_xmi(damage(json.dumps(inception((3, 8)))).encode())
    assert "Secret" not in str(caught.value)


def test_a_document_from_inception(plain_model, shared):
    source = (shared / "xmi/json-cas/inception-named-entities.json").read_bytes()
    options = OPTIONS | {"mention_types": ["NamedEntity"]}
    done = Normalizer(plain_model, threshold=-1, **options).annotate_xmi(source)
    assert done.results[0].mention.text == "Northern British Columbia"
    written = json.loads(done.xmi)
    ids = [
        each.pop("identifier") for each in written["%FEATURE_STRUCTURES"] if "identifier" in each
    ]
    assert ids == [result.link.concept.id for result in done.results]
    assert (len(ids), written) == (17, json.loads(source))


def test_the_other_commands_read_a_text_with_control_characters(annotate, cli):
    text = "\f\0\x85fever\x0b\r\n\u2028\ufdd0\uffff dry\fcough"
    put({"in/a.json": encoded(inception((3, 8), (15, 24), text=text))})
    annotate(f"in -o out {LAYER} --table t.csv --with-text")
    compared = json.loads(cli("compare", "in", "out", "--json", *LAYER.split()).stdout)
    assert compared["concepts"]["added"] >= 1
    assert "2 mentions in 1" in cli("report", "t.csv", "--documents", "out", "-o", "r.html").stdout
    [shown] = data_of()["notes"]
    assert shown["text"] == re.sub("[\0\ufdd0\uffff]", "\ufffd", text)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "is empty"),
        (b'{\n  "%HEA', "is JSON CAS that is cut off"),
        (json.dumps(inception()).encode("utf-16"), "is JSON CAS in UTF-16. Save it as UTF-8"),
        (json.dumps(inception()).encode("utf-16-be"), "is JSON CAS in UTF-16-BE."),
    ],
    ids=["empty", "cut", "utf-16", "utf-16-be"],
)
def test_a_damaged_file_in_a_folder_fails_by_name(annotate, content, cause):
    put({"in/a.json": encoded(inception((3, 8))), "in/b.json": content})
    assert f"b.json: {cause}" in annotate(f"in -o out {LAYER}", status=3).stderr


def test_a_minimal_ctakes_type_system_has_a_way_out(model):
    base = "org.apache.ctakes.typesystem.type.textsem.IdentifiedAnnotation"
    minimal = json.dumps(inception((3, 8))).replace(ENTITY, base).encode()
    with pytest.raises(DocumentError, match="export it with the full type system"):
        Normalizer(model).annotate_xmi(minimal)
