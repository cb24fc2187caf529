"""Comparing a mention with a name word by word. The pairs are model-written."""

from collections import namedtuple
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mcn_uima import Concept
from mcn_uima.linking import word_match
from mcn_uima.linking.conflicts import CONFLICTS, conflict_name
from mcn_uima.linking.phrases import objects
from mcn_uima.linking.word_match import WordMatcher
from mcn_uima.model.lexicon import Lexicon, Relation, write_lexicon
from mcn_uima.text.terms import term_of, terms_of

ORGANS = ("cyst", "stone", "abscess", "tumor")
VOCABULARY = [
    *((f"renal {noun}", f"kidney {noun}") for noun in ORGANS),
    *((f"{width} {part}",) for width in ("broad", "narrow") for part in ("thumb", "jaw")),
    *((f"{kind} diabetes", f"{kind} diabetes mellitus") for kind in ("fragile", "lean", "new")),
    *((f"high {serum}", f"low {serum}") for serum in ("zinc", "iron", "lead")),
    ("diarrhea", "ileum", "ilium", "hypokalemia", "hypertension"),
]


@pytest.fixture(scope="module")
def lexicon(tmp_path_factory):
    (folder := tmp_path_factory.mktemp("lexicon")).joinpath("rows").mkdir()
    concepts = [Concept(id=name, name=name, synonyms=tuple(more)) for name, *more in VOCABULARY]
    write_lexicon(folder, concepts, len(concepts))
    return Lexicon(folder, SimpleNamespace(has_lexicon=True))


Match = namedtuple("Match", "text_words name_words is_equivalent conflict")


def match_all(pairs, lexicon):
    matches = WordMatcher(lexicon).match(*map(objects, zip(*pairs, strict=True)))
    return [Match(*match[:3], conflict_name(match[3])) for match in matches.tolist()]


def match_one(text, name, lexicon):
    return match_all([(text, name)], lexicon)[0]


def test_equivalents_and_contrasts_are_mined_from_minimal_pairs(lexicon):
    def relation(first, second):
        return lexicon.relations(objects([term_of(first)]), objects([second and term_of(second)]))

    assert relation("renal", "kidney") == relation("mellitus", "") == Relation.EQUIVALENT
    assert relation("broad", "narrow") == relation("cyst", "stone") == Relation.CONTRAST
    assert relation("renal", "broad") == Relation.UNKNOWN
    assert lexicon.weight("cyst") > lexicon.weight("renal")


@pytest.mark.parametrize(
    ("text", "name"),
    [
        ("headaches", "Headache"),
        ("bony metastases", "Bony metastasis"),
        ("pulmonary emboli", "Pulmonary embolus"),
        ("DVTs", "DVT"),
        ("oedema of the ankles", "Ankle edema"),
        ("Sjögren's syndrome", "Sjogren syndrome"),
        ("second degree burn", "Burn, 2nd degree"),
        ("diabetes, type IIb", "Type 2B diabetes"),
        ("L hip pain", "Pain in left hip"),
        ("digoxin 125 mcg", "Digoxin 0.125 MG"),
        ("heparin 5,000 units", "Heparin 5000 UNT"),
        ("non-viable fetus", "Nonviable fetus"),
        ("ulcer w/o bleeding", "Ulcer with no bleeding"),
        ("auto immune gastritis", "Autoimmune gastritis"),
        ("raised urate", "Elevated urate"),
        ("diarhea", "Diarrhea"),
        ("hypokalemai", "Hypokalemia"),
        ("hypertention", "Hypertension"),
        ("constipaton", "Constipation"),
        ("tumours", "Tumor"),
        ("tendonits", "Tendonitis"),
        ("doesn't sweat", "Unable to sweat"),
        ("ribs", "Rib"),
        ("absent pulse", "Absence of pulse"),
        ("kidney biopsy", "Renal biopsy"),
        ("diabetes", "Diabetes mellitus"),
    ],
)
def test_equivalent_wordings(lexicon, text, name):
    assert match_one(text, name, lexicon) == (1, 1, True, None)


@pytest.mark.parametrize(
    ("text", "name", "conflict"),
    [
        ("left wrist sprain", "Sprain of right wrist", "side"),
        ("wrist sprain", "Sprain of right wrist", "side"),
        ("right eye, left ear", "Left eye, right ear", "side"),
        ("unstable fracture", "Stable fracture", "negation"),
        ("non-Hodgkin's lymphoma", "Hodgkin lymphoma", "negation"),
        ("ulcer with bleeding", "Ulcer without bleeding", "negation"),
        ("injury without loss of vision", "Injury with loss of vision", "negation"),
        ("no chest pain", "Pain", "negation"),
        ("HIV negative", "HIV", "negation"),
        ("low calcium", "Hypercalcemia", "direction"),
        ("low zinc", "High zinc", "direction"),
        ("upper lobe mass", "Lower lobe mass", "direction"),
        ("lung metastasis to brain", "Brain metastasis to lung", "direction"),
        ("warfarin 1 mg", "Warfarin 10 MG", "number"),
        ("digoxin 125 mg", "Digoxin 125 mcg", "number"),
        ("drug A 5 mg, drug B 10 mg", "Drug A 10 MG, drug B 5 MG", "number"),
        ("hepatitis", "Hepatitis A", "number"),
        ("syrup 5 ml", "Syrup 5 mg", "unit"),
        ("mild stenosis", "Severe stenosis", "grade"),
        ("broad nose", "Narrow nose", "contrast"),
        ("fast eye movements", "Slow eye movements", "contrast"),
        ("optic nerve disease", "Optic nerve injury", "contrast"),
        ("obsessive compulsive symptoms", "Obsessive-compulsive disorder", "contrast"),
        ("closed fracture", "Open fracture", "contrast"),
        ("RLE edema", "LLE edema", "side"),
        ("pain-free", "Pain", "negation"),
        ("denies pain", "Pain", "negation"),
        ("no seizures", "Absence seizure", "negation"),
        ("hyperkalemia", "Hypercalcemia", "look-alike"),
        ("tracheotomy", "Tracheostomy", "look-alike"),
        ("lice", "LICS", "look-alike"),
        ("tests", "Testis", "look-alike"),
        ("blade", "blad", "look-alike"),
        ("stage 2-3 ulcer", "Stage 2 ulcer", "coordination"),
        ("prednisolone", "Prednisone", "look-alike"),
        ("ilium", "Ileum", "look-alike"),
        ("bradypnea", "Tachypnea", "look-alike"),
        ("colon and rectal polyps", "Rectal polyp", "coordination"),
        ("hip/knee pain", "Knee pain", "coordination"),
    ],
)
def test_conflicts(lexicon, text, name, conflict):
    match = match_one(text, name, lexicon)
    assert (match.conflict, match.is_equivalent) == (conflict, False)


@pytest.mark.parametrize(
    ("text", "name"),
    [
        ("left wrist sprain", "Wrist sprain"),
        ("ulcer without bleeding", "Ulcer"),
        ("dehydrated", "Dehydration"),
        ("cyanotic", "Cyanosis"),
        ("epileptic", "Epilepsy"),
        ("edematous", "Edema"),
        ("paralyzed", "Paralysis"),
        ("fibromata", "Fibroma"),
        ("feverish", "Fever"),
        ("no appetite", "Loss of appetite"),
        ("femoral fracture", "Fracture of femur"),
        ("adenocarcinoma of lung", "Carcinoma of lung"),
        ("optic nerve damage", "Optic nerve diseases"),
        ("arm swelling", "Swelling of upper limb"),
        ("severe nausea and vomiting", "Nausea and vomiting"),
    ],
)
def test_a_broader_name_or_a_paraphrase_is_no_conflict(lexicon, text, name):
    assert match_one(text, name, lexicon)[2:] == (False, None)


WORDS = st.sampled_from(["left", "no", "non", "to", "and", "5", "mg", "a", "-", "+", "ulcer", "/"])
TEXTS = st.text(max_size=12) | st.lists(WORDS, max_size=7).map(" ".join)


@given(TEXTS, TEXTS)
def test_any_texts_can_be_compared(lexicon, text, name):
    match = match_one(text, name, lexicon)
    assert -1e-9 <= match.text_words <= 1
    assert -1e-9 <= match.name_words <= 1
    assert match.conflict in (None, *CONFLICTS)
    assert match_one(text, text, lexicon).is_equivalent == bool(terms_of(text))


@given(st.lists(st.tuples(TEXTS, TEXTS), min_size=2, max_size=6))
def test_a_match_does_not_depend_on_the_other_pairs_of_its_batch(lexicon, pairs):
    assert match_all(pairs, lexicon) == [match_one(*pair, lexicon) for pair in pairs]


def test_the_terms_of_earlier_batches_change_no_match_and_are_not_kept_for_ever(
    lexicon, monkeypatch
):
    monkeypatch.setattr(word_match, "_MOST_TERMS", 20)
    matcher = WordMatcher(lexicon)
    for number in range(40):
        pair = objects([f"renal cyst {number}"]), objects([f"kidney cyst {number // 2 * 2}"])
        assert matcher.match(*pair) == WordMatcher(lexicon).match(*pair)
    assert len(matcher._table) < 30
