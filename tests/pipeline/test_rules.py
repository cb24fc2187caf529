"""Which annotations are mentions, and what is written to them."""

import pytest
from helpers import (
    CONCEPTS,
    COUGH,
    FEVER,
    INFARCT,
    OLD_INFARCT,
    UNKNOWN,
    assert_only_concepts_changed,
    build,
    concept,
    concepts_of,
    cuis_of,
    element,
    mention,
    note,
    sofa,
    view,
    xmi,
)

from mcn_uima import McnError, Normalizer

NONSENSE = "parking garage"


@pytest.mark.parametrize(
    ("existing", "cuiless", "text", "before", "after", "outcome"),
    [
        ("revise", "leave", "fever", [], [FEVER], "linked"),
        ("revise", "leave", "fever", [COUGH], [FEVER], "changed"),
        ("revise", "leave", "fever", [OLD_INFARCT], [FEVER], "changed"),
        ("revise", "leave", "fever", [COUGH, FEVER], [FEVER], "narrowed"),
        ("revise", "leave", "fever", [FEVER, UNKNOWN], [FEVER, UNKNOWN], "kept"),
        ("revise", "leave", "heart attack", [OLD_INFARCT], [INFARCT], "superseded"),
        ("revise", "leave", "heart attack", [OLD_INFARCT, INFARCT], [INFARCT], "superseded"),
        ("revise", "leave", "wobbly gait", [COUGH], ["SITE:7"], "changed"),
        ("replace", "leave", "fever", [UNKNOWN], [FEVER], "changed"),
        ("skip", "leave", "fever", [COUGH], [COUGH], "kept"),
        ("skip", "leave", "fever", [], [FEVER], "linked"),
        ("replace", "leave", NONSENSE, [COUGH], [COUGH], "cuiless"),
        ("revise", "clear", NONSENSE, [COUGH], [], "cuiless"),
        ("revise", "clear", NONSENSE, [], [], "cuiless"),
        ("revise", "clear", NONSENSE, [UNKNOWN], [UNKNOWN], "kept"),
        ("revise", "label", NONSENSE, [], ["CUI-less"], "cuiless"),
        ("replace", "label", NONSENSE, [UNKNOWN], ["CUI-less"], "cuiless"),
        ("skip", "label", NONSENSE, [COUGH], [COUGH], "kept"),
    ],
)
def test_existing_and_cuiless(model, existing, cuiless, text, before, after, outcome):
    normalizer = Normalizer(model, existing=existing, cuiless=cuiless)
    source = note(text, *before)
    done = normalizer.annotate_xmi(source)
    assert ([r.outcome for r in done.results], cuis_of(done.xmi)) == ([outcome], after)
    assert_only_concepts_changed(source, done.xmi, {"10"})
    assert normalizer.annotate_xmi(done.xmi).xmi == done.xmi
    if outcome in ("kept", "cuiless") and before == after:
        assert done.xmi == source


def test_a_concept_has_an_element_for_each_tui_and_code(normalizer):
    done = normalizer.annotate_xmi(note("heart attack"))
    assert concepts_of(done.xmi) == [
        {
            "type": "UmlsConcept",
            "codingScheme": scheme,
            "code": code,
            "cui": INFARCT,
            "tui": tui,
            "preferredText": CONCEPTS[2].name,
            "score": f"{done.results[0].link.probability:.6f}",
            "disambiguated": "true",
        }
        for tui in ("T047", "T046")
        for scheme, code in CONCEPTS[2].codes
    ]


@pytest.mark.parametrize(
    ("text", "features"),
    [
        ("cough", {"type": "UmlsConcept", "cui": COUGH, "preferredText": "Cough"}),
        ("blistering", {"type": "OntologyConcept", "code": "C565588"}),
        ("wobbly gait", {"type": "OntologyConcept", "codingScheme": "SITE", "code": "SITE:7"}),
    ],
)
def test_no_tui_or_code_is_invented(normalizer, text, features):
    [written] = concepts_of(normalizer.annotate_xmi(note(text)).xmi)
    assert written == features | {"score": written["score"], "disambiguated": "true"}


def test_a_confirmed_concept_keeps_its_codes_and_tuis(normalizer):
    done = normalizer.annotate_xmi(note("fever", FEVER, COUGH, FEVER)).xmi
    kept = [(c["code"], c["tui"], c["disambiguated"]) for c in concepts_of(done)]
    assert kept == [("code0", "T000", "true"), ("code2", "T000", "true")]
    assert done.count(b"UmlsConcept") == 2


def test_ytex_has_its_cui_in_the_code(normalizer):
    ytex = element("refsem:OntologyConcept", id=20, code=FEVER)
    done = normalizer.annotate_xmi(xmi(mention(10, 0, 5, "20"), ytex, sofa("fever"), view("10")))
    assert done.results[0].outcome == "confirmed"


@pytest.mark.parametrize(("drift", "rewritten"), [(0.00003, False), (0.01, True)])
def test_rounding_does_not_rewrite_a_score(normalizer, drift, rewritten):
    score = normalizer.link(["fever"])[0].probability + drift
    held = concept(20, FEVER, score=score, disambiguated="true")
    source = xmi(mention(10, 0, 5, "20"), held, sofa("fever"), view("10"))
    assert (normalizer.annotate_xmi(source).xmi != source) == rewritten


@pytest.mark.parametrize(
    ("tag", "bare", "with_concepts"),
    [
        ("textsem:MedicationEventMention", "MedicationEventMention", "MedicationEventMention"),
        ("textsem:LabMention", "LabMention", "LabMention"),
        ("textsem:EventMention", None, "EventMention"),
        ("textsem:IdentifiedAnnotation", None, "IdentifiedAnnotation"),
        ("site:SignSymptomMention", None, "org.site.SignSymptomMention"),
        ("textsem:SeverityModifier", None, None),
        ("textsem:TimeMention", None, None),
        ("textsem:Markable", None, None),
    ],
)
def test_what_is_a_mention(normalizer, tag, bare, with_concepts):
    for held, expected in (([], bare), ([COUGH], with_concepts)):
        results = normalizer.annotate_xmi(note("fever", *held, tag=tag)).results
        assert [r.mention.mention_class for r in results] == ([expected] if expected else [])


def test_another_producers_concept_array_is_not_ours(model):
    foreign = mention(10, 0, 5, "20", "site:Problem") + element("site:Code", id=20, cui=COUGH)
    source = xmi(foreign, sofa("fever"), view("10"))
    assert Normalizer(model, existing="replace").annotate_xmi(source).xmi == source


def test_a_model_leaves_other_classes_alone(encoder, tmp_path):
    normalizer = Normalizer(
        build(CONCEPTS, tmp_path / "m", encoder, mention_classes=("LabMention",))
    )
    lab = mention(11, 0, 5, tag="textsem:LabMention")
    done = normalizer.annotate_xmi(xmi(mention(10, 0, 5), lab, sofa("fever"), view("10 11")))
    assert [result.outcome for result in done.results] == ["not_covered", "linked"]
    assert (cuis_of(done.xmi, 10), cuis_of(done.xmi, 11)) == ([], [FEVER])


def descriptor(path, name, supertype, imports=""):
    path.write_text(
        '<typeSystemDescription xmlns="http://uima.apache.org/resourceSpecifier">'
        f"<imports>{imports}</imports><types><typeDescription><name>{name}</name>"
        f"<supertypeName> {supertype} </supertypeName></typeDescription></types>"
        "</typeSystemDescription>"
    )
    return path


def test_a_type_system_adds_a_sites_subtypes(model, tmp_path):
    lab = "org.apache.ctakes.typesystem.type.textsem.LabMention"
    descriptor(tmp_path / "base.xml", "org.site.Base", lab, '<import location="site.xml"/>')
    imports = '<import name="org.apache.ctakes.TypeSystem"/><import location="base.xml"/>'
    site = descriptor(tmp_path / "site.xml", "org.site.Vital", "org.site.Base", imports)
    done = Normalizer(model, typesystems=[site]).annotate_xmi(note("fever", tag="site:Vital"))
    assert (done.results[0].mention.mention_class, cuis_of(done.xmi)) == ("LabMention", [FEVER])


def test_a_bad_type_system_is_named(model, tmp_path, caplog):
    Normalizer(model, typesystems=[descriptor(tmp_path / "a.xml", "org.site.A", "org.site.Lost")])
    assert "org.site.Lost is not declared" in caplog.text
    (tmp_path / "note.xml").write_bytes(note("fever"))
    with pytest.raises(McnError, match=r"note\.xml: is not a UIMA type system"):
        Normalizer(model, typesystems=[tmp_path / "note.xml"])
