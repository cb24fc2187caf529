"""False hits: units, titles and everyday words that a dictionary took for medical terms."""

import re

import pytest
from helpers import build, concept, cuis_of, mention, sofa, view, xmi

from mcn_uima import Concept, Mention, Normalizer

DISEASE, DRUG, LAB, BODY, FINDING, QUANTITY = "T047", "T121", "T059", "T023", "T033", "T081"
NAMES = [
    ("cardiomyopathy", "cm", DISEASE),
    ("magnesium measurement", "mg", LAB),
    ("multiple myeloma", "mm", DISEASE),
    ("morphine", "ms", DRUG),
    ("heart murmur", "m", FINDING),
    ("unilateral", "u/l", FINDING),
    ("millimeter", "mm", QUANTITY),
    ("milliliter", "ml", QUANTITY),
    ("twice a day", "b.i.d.", "T079"),
    ("cephapirin brand", "today", DRUG),
    ("nutrition brand", "promote", DRUG),
    ("ethanol", "alcohol", DRUG),
    ("skin neoplasm", "skin", DISEASE),
    ("injury", "wounds", DISEASE),
    ("hand", "main", BODY),
    ("anamnesis", "history", FINDING),
]
CONCEPTS = [
    Concept(id=f"C{number:07}", name=name, synonyms=(synonym,), tuis=(tui,))
    for number, (name, synonym, tui) in enumerate(NAMES)
]


@pytest.fixture(scope="module")
def folder(encoder, tmp_path_factory):
    return build(CONCEPTS, tmp_path_factory.mktemp("hits") / "model", encoder)


@pytest.fixture(scope="module")
def linker(folder):
    return Normalizer(folder, device="cpu")


def bracketed(sentence):
    match = re.search(r"\[(.*)\]", sentence)
    text = sentence.replace("[", "").replace("]", "")
    return Mention(match[1], None, text, match.start(), match.end() - 2)


@pytest.mark.parametrize(
    ("sentence", "kind"),
    [
        ("A 10-[cm] incision was made.", "unit_of_measure"),
        ("The mass is 2.5 x 3[cm] in size.", "unit_of_measure"),
        ("TAKE 500 [MG] DAILY.", "unit_of_measure"),
        ("The AST was 45 [U/L].", "unit_of_measure"),
        ("It contains 5 ml/[mg] of it.", "unit_of_measure"),
        ("We saw [Ms]. A in clinic.", "title"),
        ("She came at 2:30 p.[m]. with her son.", "fragment"),
        ("She presents [today] with her son.", "everyday_word"),
        ("She is well. [Today] she walked home.", "everyday_word"),
        ("The [skin] was closed with staples.", "everyday_word"),
    ],
)
def test_a_false_hit_is_cuiless_and_says_why(linker, sentence, kind):
    [link] = linker.link([bracketed(sentence)])
    assert (link.concept, link.conflict) == (None, kind)
    assert link.probability > 0.5 > link.candidates[0].probability


@pytest.mark.parametrize(
    "sentence",
    [
        "She has ischemic [CM] and a low ejection fraction.",
        "Ca 9.1 [Mg] 2.0",
        "ca 9.1 [mg] 2.0",
        "He has stage 3 [MM].",
        "Problems: 1. [MM], in remission.",
        "Problems\n3 [MM]",
        "In 2010 [MM] was found.",
        "She was given 5 [ml] of it.",
        "She has [MS]. A scan is planned.",
        "She takes it [b.i.d.] with food.",
        "She drinks [alcohol] with her meals.",
        "Her [wounds] have closed.",
        "The tube feeds are now [Promote] with fiber.",
        "Medications:\n[Promote] 240 ml at night",
        "Her [history] is long.",
        "Douleur vive dans sa [main] droite depuis hier.",
    ],
)
def test_a_true_use_of_the_same_texts_is_linked(linker, sentence):
    [link] = linker.link([bracketed(sentence)])
    assert link.concept


def test_without_offsets_every_occurrence_must_be_false(linker):
    notes = ["A 3 cm mass, 2 cm deep.", "A 3 cm mass. Has cm too.", "Nothing.", None]
    links = linker.link(Mention("cm", None, note) for note in notes)
    assert [link.concept is None for link in links] == [True, False, False, False]


def test_a_false_hit_is_removed(folder):
    marked = mention(10, 5, 10, 20, "textsem:MedicationMention")
    data = xmi(marked, concept(20, "C0000009"), sofa("Seen today at home."), view(10))
    normalizer = Normalizer(folder)
    done = normalizer.annotate_xmi(data)
    assert (done.results[0].outcome, cuis_of(done.xmi)) == ("rejected", [])
    assert normalizer.annotate_xmi(done.xmi).xmi == done.xmi


def test_a_cleared_unit_is_not_linked_by_a_second_run(folder):
    marked = mention(10, 4, 6, 20, "textsem:IdentifiedAnnotation")
    normalizer = Normalizer(folder, cuiless="clear")
    for data in (marked, marked.replace("IdentifiedAnnotation", "DiseaseDisorderMention")):
        done = normalizer.annotate_xmi(
            xmi(data, concept(20, "C0000002"), sofa("A 3 mm cyst."), view(10))
        )
        assert "C0000002" not in cuis_of(done.xmi)
        assert normalizer.annotate_xmi(done.xmi).xmi == done.xmi


def test_a_label_outweighs_a_words_frequency(cli, folder, tmp_path):
    (tmp_path / "gold.csv").write_text("mention,id\ntoday,C0000009\nalcohol,C0000011\n")
    (tmp_path / "dev.csv").write_text("mention,id\nethanol,C0000011\n")
    options = ["--dev", tmp_path / "dev.csv", "--fit-only", "-o", tmp_path / "fitted"]
    cli("train", tmp_path / "gold.csv", "--model", folder, *options)
    [link] = Normalizer(tmp_path / "fitted").link([bracketed("The cow was given [today] again.")])
    assert link.concept.id == "C0000009"
