import io
import json
from collections import Counter

import cassis
import pytest
from helpers import (
    CONCEPTS,
    COUGH,
    FEVER,
    INFARCT,
    UNKNOWN,
    build,
    features_of,
    marked,
    read,
    without,
)

from mcn_uima import Normalizer

ENTITY = "edu.uth.clamp.nlp.typesystem.ClampNameEntityUIMA"


def entity(text, cui="", tag="problem", attribute='{"umlsCuiDesc":"Old","k":"\\u0027"}'):
    return marked("clamp:ClampNameEntityUIMA", text, semanticTag=tag, cui=cui, attribute=attribute)


def name_in(features):
    return json.loads(features.get("attribute", "{}")).get("umlsCuiDesc")


def written(normalizer, source):
    done = normalizer.annotate_xmi(source)
    assert normalizer.annotate_xmi(done.xmi).xmi == done.xmi
    features = features_of(done.xmi)
    return done.results[0].outcome, features["cui"], json.loads(features.get("attribute", "{}"))


@pytest.mark.parametrize(
    ("cui", "outcome"),
    [
        ("", "linked"),
        (COUGH, "changed"),
        (f"{COUGH} SNOMEDCT_US[49727002,11833005]", "changed"),
        (f"{COUGH},{INFARCT}", "narrowed"),
    ],
)
def test_a_new_cui_comes_with_its_own_name_and_no_old_code(normalizer, cui, outcome):
    details = {"umlsCuiDesc": CONCEPTS[2].name, "k": "'"}
    assert written(normalizer, entity("heart attack", cui)) == (outcome, INFARCT, details)


def test_naming_clamps_type_and_feature_still_renames_the_concept(model):
    named = Normalizer(model, mention_types=["ClampNameEntityUIMA"], concept_feature="cui")
    assert written(named, entity("fever", COUGH))[2]["umlsCuiDesc"] == "Fever"
    assert written(named, entity("fever", "", "site tag", ""))[1:] == (
        FEVER,
        {"umlsCuiDesc": "Fever"},
    )


@pytest.mark.parametrize(
    ("cui", "outcome"),
    [(f"{FEVER}, RxNorm=[1]", "confirmed"), (UNKNOWN, "kept"), ("RxNorm=[1]", "kept")],
)
def test_a_right_or_unknown_concept_stays_byte_for_byte(normalizer, cui, outcome):
    done = normalizer.annotate_xmi(source := entity("fever", cui))
    assert (done.results[0].outcome, done.xmi) == (outcome, source)


@pytest.mark.parametrize(("cuiless", "cui"), [("clear", ""), ("label", "CUI-less")])
def test_a_cuiless_mention_loses_the_name_with_the_cui(model, cuiless, cui):
    normalizer = Normalizer(model, cuiless=cuiless, existing="replace")
    assert written(normalizer, entity("parking", COUGH)) == ("cuiless", cui, {"k": "'"})


@pytest.mark.parametrize("attribute", ["Cough", '["Cough"]', '{"umlsCuiDesc":"Cou'])
def test_a_name_that_cannot_be_rewritten_keeps_its_cui(normalizer, attribute):
    done = normalizer.annotate_xmi(source := entity("fever", COUGH, attribute=attribute))
    assert done.results[0].fault == "mention 10 has no JSON object in its feature `attribute`."
    assert done.xmi == source


def test_tags_say_what_is_a_mention_and_which_model_covers_it(encoder, tmp_path):
    findings = build(CONCEPTS, tmp_path / "m", encoder, mention_classes=("SignSymptomMention",))
    normalizer = Normalizer(findings)

    def outcomes(tag, cui=""):
        results = normalizer.annotate_xmi(entity("fever", cui, tag)).results
        return [(result.mention.mention_class, result.outcome) for result in results]

    assert outcomes("problem") == [("problem", "linked")]
    assert outcomes("treatment") == [("treatment", "not_covered")]
    assert outcomes("temporal") == []
    assert outcomes("BDL", COUGH) == [("BDL", "not_covered")]


def test_java_loads_real_output_with_every_cui_changed(
    cli, shared, java_annotations, model, tmp_path
):
    inputs = shared / "xmi/clamp"
    options = ["--gunzip", "--existing=replace", "--threshold=-1"]
    assert (
        "Mentions: 2,960"
        in cli("annotate", inputs, "-o", tmp_path, "--model", model, *options).stdout
    )

    entities = java_annotations(tmp_path, shared / "typesystems/clamp-1.2.1.xml", ENTITY)
    names = {id_: concept.name for concept in CONCEPTS for id_ in concept.ids}
    expected = Counter()
    for path in inputs.iterdir():
        before, after = read(path), read(tmp_path / path.stem)
        assert without(after, "cui", "attribute") == without(before, "cui", "attribute")
        for (_, old, *_), (_, new, *_) in zip(without(before), without(after), strict=True):
            if "cui" in new:
                same = old["cui"] == new["cui"]
                expected[new["cui"], name_in(old) if same else names.get(new["cui"])] += 1
    assert Counter((entity["cui"], name_in(entity)) for entity in entities) == expected
    assert expected.total() == 2_960


@pytest.mark.filterwarnings("ignore:Feature with name")
def test_a_cas_gets_what_its_xmi_gets(shared, model):
    normalizer = Normalizer(model, existing="replace", threshold=-1)
    source = read(shared / "xmi/clamp/100_1442.xmi.gz")
    types = cassis.load_typesystem(shared / "typesystems/clamp-1.2.1.xml")
    cas = cassis.load_cas_from_xmi(io.BytesIO(source), types)
    done = normalizer.annotate_xmi(source)
    assert normalizer.annotate_cas(cas) == done.results != []
    for result in done.results:
        assert features_of(cas.to_xmi(), result.id) == features_of(done.xmi, result.id)
