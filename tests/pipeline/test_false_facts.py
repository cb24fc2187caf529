"""What a note does not support reaches no output: rejected concepts, pieces and rivals."""

import csv
import io
import json

import cassis
import pytest
from helpers import (
    ROOT,
    UNKNOWN,
    build,
    concept,
    concepts_of,
    cuis_of,
    element,
    features_of,
    mention,
    occurrence_key,
    put,
    sofa,
    view,
    xmi,
)
from hypothesis import given
from hypothesis import strategies as st
from report_data import data_of

from mcn_uima import Concept, Normalizer

DISEASE, SIGN, DRUG = "DiseaseDisorderMention", "SignSymptomMention", "MedicationMention"
SITE, PROCEDURE, UNTYPED = "AnatomicalSiteMention", "ProcedureMention", "IdentifiedAnnotation"
TERMS = {
    "cardiomyopathy": ("T047", "cm"),
    "left arm pain": ("T184",),
    "diabetes": ("T047",),
    "diabetes insipidus": ("T047",),
    "alcohol": ("T121",),
    "alcohol abuse": ("T048",),
    "artery": ("T023",),
    "coronary artery": ("T023",),
    "coronary artery disease": ("T047",),
    "pituitary gland": ("T023", "hypophysis"),
    "hypophysitis": ("T047", "pituitary gland"),
    "stroke": ("T047", "CVA"),
    "costovertebral angle": ("T029", "CVA"),
    "risk": ("T033",),
    "risk of": ("T033",),
}
CUIS = {name: f"C{number:07}" for number, name in enumerate(TERMS, 1)}
ATHENA = "concept_id,concept_name,vocabulary_id,standard_concept,concept_code\n" + "".join(
    f"{int(cui[1:])},{name},SNOMED,S,{cui[1:]}\n" for name, cui in CUIS.items()
)


@pytest.fixture(scope="module")
def model(encoder, tmp_path_factory):
    concepts = [
        Concept(id=CUIS[name], name=name, synonyms=tuple(synonyms), tuis=(tui,))
        for name, (tui, *synonyms) in TERMS.items()
    ]
    return build(concepts, tmp_path_factory.mktemp("model") / "facts", encoder, threshold=0.99)


def note(text, *marks):
    """Each mark is a mention's text, its class and its concepts. The ids start at 10."""
    parts = []
    for id_, (covered, mention_class, *names) in enumerate(marks, 10):
        held = {id_ * 10 + n: CUIS.get(name, name) for n, name in enumerate(names)}
        parts += [concept(n, c, codingScheme="SNOMEDCT_US", code=c[1:]) for n, c in held.items()]
        begin, refs = text.index(covered), " ".join(map(str, held)) or None
        parts.append(mention(id_, begin, begin + len(covered), refs, f"textsem:{mention_class}"))
    return xmi(*parts, sofa(text), view(" ".join(str(10 + n) for n in range(len(marks)))))


def run(model, data, **options):
    """Each mention's outcome and concepts. Annotating the output again must change nothing."""
    normalizer = Normalizer(model, device="cpu", **options)
    annotated = normalizer.annotate_xmi(data)
    assert normalizer.annotate_xmi(annotated.xmi).xmi == annotated.xmi
    names = {cui: name for name, cui in CUIS.items()}
    return [
        (result.outcome, *(names.get(cui, cui) for cui in cuis_of(annotated.xmi, result.id)))
        for result in annotated.results
    ]


INCISION = note("A 10-cm incision was made.", ("cm", DISEASE, "cardiomyopathy"))
OTHER_ARM = note("She has right arm pain.", ("right arm pain", SIGN, "left arm pain"))
INSIPIDUS = note(
    "No diabetes insipidus.",
    ("diabetes", DISEASE, "diabetes"),
    ("diabetes insipidus", DISEASE, "diabetes insipidus"),
)
GLAND = note(
    "pituitary gland",
    ("pituitary gland", DISEASE, "hypophysitis"),
    ("pituitary gland", SITE, "pituitary gland"),
)
CVA = note("CVA", ("CVA", DISEASE, "stroke"), ("CVA", SITE, "costovertebral angle"))


@pytest.mark.parametrize("data", [INCISION, OTHER_ARM])
def test_a_concept_that_is_found_wrong_is_removed(model, data):
    assert run(model, data) == [("rejected",)]
    assert run(model, data, cuiless="label") == [("rejected", "CUI-less")]
    assert run(model, data, existing="skip")[0][0] == "kept"


@pytest.mark.parametrize("text", ["aching limb", "arm pain"])
def test_a_concept_that_is_only_unproven_stays(model, text):
    data = note(text, (text, SIGN, "left arm pain"))
    assert run(model, data) == [("cuiless", "left arm pain")]


def test_only_the_wrong_one_of_several_concepts_goes(model):
    data = note("right arm pain", ("right arm pain", SIGN, "left arm pain", "risk"))
    assert run(model, data) == [("narrowed", "risk")]


def test_a_piece_of_a_phrase_loses_its_concepts(model):
    assert run(model, INSIPIDUS) == [("nested",), ("confirmed", "diabetes insipidus")]
    abuse = note(
        "alcohol abuse", ("alcohol", DRUG, "alcohol"), ("alcohol abuse", DISEASE, "alcohol abuse")
    )
    assert run(model, abuse)[0] == ("nested",)


@pytest.mark.parametrize("options", [{"nested": "keep"}, {"existing": "skip"}])
def test_pieces_can_be_kept(model, options):
    assert run(model, INSIPIDUS, **options)[0][1:] == ("diabetes",)


def test_a_piece_goes_even_if_the_model_lacks_both_concepts(model):
    data = note("lead pipe", ("lead", DRUG, UNKNOWN), ("lead pipe", SIGN, "C9999998"))
    assert run(model, data) == [("nested",), ("kept", "C9999998")]


def test_a_piece_stays_if_the_longer_mention_has_no_concept_or_says_no_more(model):
    text = "risk of brittle diabetes"
    marks = [("diabetes", DISEASE, "diabetes"), ("brittle diabetes", DISEASE)]
    marks += [("risk", SIGN, "risk"), ("risk of", SIGN, "risk of")]
    outcomes = [outcome for outcome, *_ in run(model, note(text, *marks))]
    assert outcomes == ["confirmed", "cuiless", "confirmed", "confirmed"]


def test_a_body_part_stays_inside_a_finding_but_not_inside_a_body_part(model):
    names = {"artery": SITE, "coronary artery": SITE, "coronary artery disease": DISEASE}
    data = note("coronary artery disease", *((name, kind, name) for name, kind in names.items()))
    assert [outcome for outcome, *_ in run(model, data)] == ["nested", "confirmed", "confirmed"]


def test_a_mention_in_another_view_is_no_piece_and_no_rival(model):
    text, tag = "diabetes insipidus", f"textsem:{DISEASE}"
    mentions = mention(10, 0, 8, tag=tag), mention(11, 0, 18, tag=tag, sofa=2)
    data = xmi(*mentions, sofa(text), sofa(text, 2, "Copy"), view(10), view(11, 2))
    assert run(model, data) == [("linked", "diabetes"), ("linked", "diabetes insipidus")]


def test_only_an_override_of_that_very_piece_gives_it_a_concept(model, tmp_path):
    path, row = tmp_path / "overrides.csv", f"diabetes,{CUIS['diabetes']}"
    path.write_text(f"text,id\n{row}\n")
    assert run(model, INSIPIDUS, overrides=path)[0] == ("nested",)
    key = occurrence_key("No diabetes insipidus.", 3, 11)
    path.write_text(f"text,id,occurrence_key\n{row},{key}\n")
    assert run(model, INSIPIDUS, overrides=path)[0] == ("overridden", "diabetes")


def test_rivals_compete_as_senses_do(model):
    assert run(model, GLAND) == [("rejected",), ("confirmed", "pituitary gland")]


def test_rivals_that_nothing_separates_are_a_tie(model):
    expected = [("ambiguous", "stroke"), ("ambiguous", "costovertebral angle")]
    assert run(model, CVA) == expected
    unlinked = note("CVA", ("CVA", DISEASE), ("CVA", SITE))
    assert run(model, unlinked) == expected
    output = Normalizer(model).annotate_xmi(unlinked).xmi
    assert [concepts_of(output, id_)[0]["disambiguated"] for id_ in (10, 11)] == ["false"] * 2


def test_an_override_of_one_rival_settles_their_tie(model, tmp_path):
    (path := tmp_path / "overrides.csv").write_text(
        f"text,class,id\nCVA,{DISEASE},{CUIS['stroke']}"
    )
    assert run(model, CVA, overrides=path) == [("overridden", "stroke"), ("rejected",)]


def test_a_rival_that_the_model_lacks_ties(model):
    data = note("stroke", ("stroke", DISEASE, "stroke"), ("stroke", PROCEDURE, UNKNOWN))
    assert run(model, data) == [("ambiguous", "stroke"), ("kept", UNKNOWN)]


def test_a_beaten_concept_goes_even_if_its_feature_cannot_hold_the_tie(model):
    entity = element("site:Entity", id=10, sofa=1, begin=0, end=3, code=UNKNOWN)
    options = {"mention_types": ["Entity"], "concept_feature": "code", "existing": "replace"}
    annotated = Normalizer(model, **options).annotate_xmi(xmi(entity, sofa("CVA"), view(10)))
    assert [result.outcome for result in annotated.results] == ["rejected"]
    assert features_of(annotated.xmi) == {}


@pytest.mark.parametrize("data", [INCISION, INSIPIDUS, GLAND, CVA])
def test_a_cas_gets_the_same_concepts(model, data):
    types = cassis.load_typesystem(ROOT / "typesystems/ctakes.xml")
    cas, normalizer = cassis.load_cas_from_xmi(io.BytesIO(data), types), Normalizer(model)
    annotated = normalizer.annotate_xmi(data)
    for result, expected in zip(normalizer.annotate_cas(cas), annotated.results, strict=True):
        assert result.outcome == expected.outcome
        assert cuis_of(cas.to_xmi().encode(), result.id) == cuis_of(annotated.xmi, result.id)


PHRASE = "coronary artery disease CVA pituitary gland"
SPANS = ["coronary artery disease", "coronary artery", "artery", "CVA", "pituitary gland", "gland"]
MARKS = st.tuples(
    st.sampled_from(SPANS),
    st.sampled_from([DISEASE, SITE, DRUG, UNTYPED]),
    st.lists(st.sampled_from([*TERMS, UNKNOWN]), max_size=2, unique=True),
)


@given(st.lists(MARKS, min_size=1, max_size=6))
def test_annotating_any_overlaps_again_changes_no_concept(normalizer_of_facts, marks):
    data = note(PHRASE, *((text, kind, *names) for text, kind, names in marks))
    once = normalizer_of_facts.annotate_xmi(data).xmi
    twice = normalizer_of_facts.annotate_xmi(once).xmi
    ids = range(10, 10 + len(marks))
    assert [cuis_of(twice, id_) for id_ in ids] == [cuis_of(once, id_) for id_ in ids]


@pytest.fixture(scope="module")
def normalizer_of_facts(model):
    return Normalizer(model, device="cpu")


@pytest.mark.parametrize("options", ["", "--standoff"])
def test_every_output_tells_the_same_story(annotate, cli, tmp_path, options):
    notes = [INCISION, OTHER_ARM, INSIPIDUS, GLAND, CVA]
    put({f"in/{n}.xmi": data for n, data in enumerate(notes, 1)} | {"athena/CONCEPT.csv": ATHENA})
    annotate(f"in -o out --table t.csv --with-text --summary s.json {options}")
    counts = json.loads((tmp_path / "s.json").read_text())["mentions"]
    assert (counts["rejected"], counts["nested"], counts["ambiguous"]) == (3, 1, 2)

    cli("omop", "t.csv", "--athena", "athena", "-o", "rows.csv")
    with open("rows.csv", encoding="utf-8", newline="") as file:
        rows = list(csv.DictReader(file))
    facts = [int(row["note_nlp_concept_id"]) for row in rows]
    kept = [int(CUIS[name][1:]) for name in ("diabetes insipidus", "pituitary gland")]
    assert (list(filter(None, facts)), len(rows)) == (kept, 8)
    tie = f"concepts={CUIS['stroke']},{CUIS['costovertebral angle']};"
    assert [tie in row["term_modifiers"] for row in rows[-2:]] == [True, True]

    change = json.loads(cli("compare", "t.csv", "out", "--json").stdout)["concepts"]
    assert change["before"] == change["after"] == change["kept"] == 4
    cli("report", "t.csv", "--documents", "out", "-o", "r.html")
    outcomes = data_of(tmp_path / "r.html")["overview"]["outcomes"]
    assert outcomes == {name: counts[name] for name in outcomes}
