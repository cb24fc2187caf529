"""Comparing a mention with a name: rewordings, and the vetoes. The pairs are model-written."""

import pytest
from helpers import build, cuis_of, note
from hypothesis import given
from hypothesis import strategies as st

from mcn_uima import Concept, Normalizer
from mcn_uima.linking.vetoes import KINDS
from mcn_uima.linking.word_match import compare
from mcn_uima.model.names import NOTHING, Lexicon, write_name_indexes
from mcn_uima.text.terms import term_of

VOCABULARY = [
    *((f"renal {noun}", f"kidney {noun}") for noun in ("cyst", "stone", "abscess", "tumor")),
    *(
        (f"{shape} {part}",)
        for part in ("thumb", "jaw", "toe", "ear")
        for shape in ("flat", "bent")
    ),
    *((f"{kind} diabetes", f"{kind} diabetes mellitus") for kind in ("fragile", "lean", "new")),
    ("diarrhea", "ileum", "ilium", "hypokalemia", "hypertension"),
]


@pytest.fixture(scope="module")
def lexicon(tmp_path_factory):
    (folder := tmp_path_factory.mktemp("lexicon")).joinpath("rows").mkdir()
    concepts = [Concept(id=name, name=name, synonyms=tuple(more)) for name, *more in VOCABULARY]
    write_name_indexes(folder, concepts, len(concepts))
    return Lexicon(folder)


def test_minimal_pairs_show_which_terms_are_alike(lexicon):
    assert (
        lexicon.likeness("renal", term_of("kidney")) > 0.5 > -0.5 > lexicon.likeness("flat", "bent")
    )
    assert lexicon.likeness(term_of("mellitus"), NOTHING) > 0.5
    assert lexicon.likeness("renal", "flat") == 0
    assert lexicon.weight("cyst") > lexicon.weight("renal")


@pytest.mark.parametrize(
    "pair",
    [
        "headaches|Headache",
        "bony metastases|Bony metastasis",
        "pulmonary emboli|Pulmonary embolus",
        "DVTs|DVT",
        "oedema of the ankles|Ankle edema",
        "dyspnoea|Dyspnea",
        "Sjögren's syndrome|Sjogren syndrome",
        "second degree burn|Burn, 2nd degree",
        "diabetes, type IIb|Type 2B diabetes",
        "L hip pain|Pain in left hip",
        "digoxin 125 mcg|Digoxin 0.125 MG",
        "heparin 5,000 units|Heparin 5000 UNT",
        "non-viable fetus|Nonviable fetus",
        "ulcer w/o bleeding|Ulcer with no bleeding",
        "auto immune gastritis|Autoimmune gastritis",
        "raised urate|Elevated urate",
        "diarhea|Diarrhea",
        "hypokalemai|Hypokalemia",
        "hypertention|Hypertension",
        "constipaton|Constipation",
        "tumours|Tumor",
        "doesn't sweat|Unable to sweat",
        "absent pulse|Absence of pulse",
        "dehydrated|Dehydration",
        "cyanotic|Cyanosis",
        "femoral fracture|Fracture of femur",
        "short of breath|Shortness of breath",
        "chest xray|Chest X-ray",
        "intravenous fluids|IV fluids",
        "lower back pain|Low back pain",
        "sepsis, gram negative|Gram-negative sepsis",
        "CA 19.9|CA 19 . 9",
    ],
)
def test_rewordings(lexicon, pair):
    assert compare(*pair.split("|"), lexicon).is_reworded


@pytest.mark.parametrize(
    "pair",
    [
        "entirety|Enteritis",
        "hemithorax|Hemothorax",
        "ilium|Ileum",
        "tracheotomy|Tracheostomy",
        "prednisolone|Prednisone",
        "hyperkalemia|Hypercalcemia",
        "left wrist sprain|Wrist sprain",
        "ulcer without bleeding|Ulcer",
        "no appetite|Loss of appetite",
        "arm swelling|Swelling of upper limb",
        "juvenile diabetes|Type 1 diabetes",
        "subdural haemorrhage/haematoma|Subdural hematoma",
        "metformin 500 mg extended release|24 HR metformin 500 MG Extended Release",
    ],
)
def test_other_differences_are_left_to_the_ranker(lexicon, pair):
    match = compare(*pair.split("|"), lexicon)
    assert (match.is_reworded, match.veto) == (False, None)


@pytest.mark.parametrize(
    "case",
    [
        "left wrist sprain|Sprain of right wrist|side",
        "wrist sprain|Sprain of right wrist|side",
        "right eye, left ear|Left eye, right ear|side",
        "RLE edema|LLE edema|side",
        "unstable fracture|Stable fracture|negation",
        "non-Hodgkin's lymphoma|Hodgkin lymphoma|negation",
        "ulcer with bleeding|Ulcer without bleeding|negation",
        "injury without loss of vision|Injury with loss of vision|negation",
        "no chest pain|Pain|negation",
        "no pyrexia|Fever|negation",
        "HIV negative|HIV|negation",
        "apyrexial|Pyrexia|negation",
        "never smoker|Smoker|negation",
        "former smoker|Smoker|negation",
        "pneumonia ruled out|Pneumonia|negation",
        "(-) chest pain|Chest pain|negation",
        "fieberfrei|Fieber|negation",
        "pain-free|Pain|negation",
        "no seizures|Absence seizure|negation",
        "gram positive sepsis|Gram-negative sepsis|negation",
        "low calcium|Hypercalcemia|direction",
        "bradypnea|Tachypnea|direction",
        "upper lobe mass|Lower lobe mass|direction",
        "lung metastasis to brain|Brain metastasis to lung|direction",
        "warfarin 1 mg|Warfarin 10 MG|number",
        "digoxin 125 mg|Digoxin 125 mcg|number",
        "drug A 5 mg, drug B 10 mg|Drug A 10 MG, drug B 5 MG|number",
        "drug A 5 mg, drug B 5 mg|Drug A 5 MG, drug B 10 MG|number",
        "hepatitis|Hepatitis A|number",
        "syrup 5 ml|Syrup 5 mg|unit",
        "mild stenosis|Severe stenosis|grade",
        "lung infection|Recurrent lung infections|grade",
        "closed fracture|Open fracture|contrast",
        "non-large cell carcinoma|Non-small cell carcinoma|contrast",
        "keine Kopfschmerzen|Kopfschmerzen|negation",
        "keine Kopfschmerzen|Headache|negation",
        "Fraktur des linken Femurs|Fraktur des rechten Femurs|side",
        "pas de fièvre|Fièvre|negation",
        "sans douleur|Douleur|negation",
        "fracture du fémur gauche|Fracture du fémur droit|side",
        "sin fiebre|Fiebre|negation",
        "dolor de rodilla izquierda|Dolor de rodilla derecha|side",
        "rodilla izquierda|Right knee|side",
    ],
)
def test_vetoes(lexicon, case):
    text, name, kind = case.split("|")
    assert compare(text, name, lexicon).veto.kind == kind


@pytest.mark.parametrize(
    ("text", "name", "is_removed"),
    [
        ("right knee", "Left knee", True),
        ("left facial palsy", "Unilateral facial palsy", False),
        ("hypokalemia", "Hyperkalemia", True),
        ("type 1 diabetes", "Type 2 diabetes", True),
        ("gravida 2", "Gravida 2 (2 pregnancies)", False),
        ("unable to stand", "Difficulty standing", False),
        ("gas", "Group A streptococcus|GAS", True),
        ("March", "Hydranencephaly syndrome|MARCH", True),
        ("lab", "Laboratory|LAB", False),
        ("cachectic", "Cachexia", False),
    ],
)
def test_only_a_sure_veto_removes_the_producers_concept(encoder, tmp_path, text, name, is_removed):
    name, *synonyms = name.split("|")
    concepts = [Concept(id="C0000001", name=name, synonyms=tuple(synonyms))]
    done = Normalizer(build(concepts, tmp_path / "m", encoder)).annotate_xmi(note(text, "C0000001"))
    assert cuis_of(done.xmi) == ([] if is_removed else ["C0000001"])


WORDS = st.sampled_from(["left", "no", "non", "to", "and", "5", "mg", "a", "-", "+", "ulcer", "/"])
TEXTS = st.text(max_size=12) | st.lists(WORDS, max_size=7).map(" ".join)


@given(TEXTS, TEXTS)
def test_any_texts_can_be_compared(lexicon, text, name):
    veto = compare(text, name, lexicon).veto
    assert veto is None or veto.kind in KINDS
    assert compare(text, text, lexicon)[2:] == ([], [], 0, 0, None)


@given(st.lists(TEXTS | st.sampled_from(["fever", ",", "of", "("]), max_size=4).map(" ".join))
def test_any_text_gets_probabilities_that_add_up_to_at_most_1(normalizer, text):
    [link] = normalizer.link([text])
    cuiless = 0 if link.concept else link.probability
    assert 0 <= cuiless + sum(each.probability for each in link.candidates) <= 1 + 1e-6
