import pytest
from helpers import COUGH, FEVER, INFARCT, cuis_of, mention, sofa, view, write, xmi
from hypothesis import given
from hypothesis import strategies as st

from mcn_uima import McnError, Mention, Normalizer
from mcn_uima.text.abbreviations import definitions, spell_out


@pytest.mark.parametrize(
    ("document", "text", "read"),
    [
        ("The mean arterial pressure (MAP) fell.", "low MAP", "low mean arterial pressure"),
        ("The mean arterial pressure (MAP) fell.", "map", "map"),
        ("The mean arterial pressure (MAP) fell.", "MAPK", "MAPK"),
        ("Has COPD (chronic obstructive\npulmonary disease).", "COPD", None),
        ("With ataxia-telangiectasia ( A-T; 208900).", "A-T", "ataxia-telangiectasia"),
        ("In myotonic dystrophy (DM).", "DM", "myotonic dystrophy"),
        ("Two septal defects [SDs].", "SD", "septal defect"),
        ("A septal defect (SD).", "SDs", "septal defect"),
        ("Prader-Willi syndrome (PWS).", "PWS syndrome", "Prader-Willi syndrome"),
        ("Factor nine (FN) lack.", "Factor nine (FN) lack", "Factor nine lack"),
        ("Breast cancer (BC), and hereditary BC (HBC).", "HBC", "hereditary Breast cancer"),
        ("Heart failure (HF). Hay fever (HF).", "HF", "Heart failure"),
        ("He was seen by the nurse (MI).", "MI", "MI"),
        ("Mild. Infarct (MI).", "MI", "MI"),
        ("Echo: MR (moderate), AS (asymptomatic).", "MR, AS", "MR, AS"),
        ("UTI (urine culture pending)", "UTI", "UTI"),
        ("With peripheral edema (PE, CHF, or pneumonia).", "PE", "PE"),
        ("On anticoagulation for prior stroke (AF).", "AF", "AF"),
        ("Chronic pain\nHeart failure (CHF)", "CHF", "CHF"),
        ("Has SOB (shortness of breath).", "SOB", "shortness of breath"),
        ("With aortic stenosis (AS; n = 17).", "AS", "aortic stenosis"),
        ("With Alport syndrome (AS, MIM 301050).", "AS", "Alport syndrome"),
        ("Given prednisone (PRN, 10 mg).", "PRN", "PRN"),
        ("With normocytic anemia (Na, 130).", "Na", "Na"),
        ("With chronic renal failure (Cr: 2.1).", "Cr", "Cr"),
        ("On metformin (MI, 2019).", "MI", "MI"),
        ("With pedal edema (PE, DVT, 2 ulcers).", "PE", "PE"),
        ("With pedal edema (PE; DVT).", "PE", "PE"),
        ("Given 2,4-dinitrophenol (2,4-DNP).", "2,4-DNP", "2,4-dinitrophenol"),
        ("Given N-(2-furyl)acetamide (NFA).", "NFA", "N-(2-furyl)acetamide"),
        ("Heart (or lung) failure (LF).", "LF", "LF"),
        ("Has multiple myeloma (MM).", "MM", "multiple myeloma"),
        ("On combined oral contraceptives (COCs).", "COC", "combined oral contraceptive"),
        ("Has an ataxia (AA).", "AA", "ataxia"),
        ("He came by car (yesterday).", "yesterday", "yesterday"),
    ],
)
def test_a_document_defines_its_abbreviations(document, text, read):
    assert spell_out(text, definitions(document)) == (
        read or "chronic obstructive pulmonary disease"
    )


@given(st.text("AB abİß(),;-s\n1", max_size=40), st.text("AB ab()-s1", max_size=12))
def test_any_text_can_be_read_and_changes_only_by_a_definition(document, text):
    long_forms = definitions(document)
    assert spell_out(text, long_forms) == text or any(short in text for short in long_forms)


def test_the_same_text_links_by_its_own_document(normalizer):
    documents = ["Had a heart attack (HA).", "Has a high temperature (HT).", None]
    links = normalizer.link([Mention("HA", None, document) for document in documents])
    assert [link.concept and link.concept.id for link in links] == [INFARCT, None, None]
    note = xmi(mention(10, 23, 25), sofa("High temperature (HT). HT again."), view(10))
    assert cuis_of(normalizer.annotate_xmi(note).xmi) == [FEVER]


def test_a_sites_table_yields_to_the_document_and_keeps_its_case(model, tmp_path):
    write(tmp_path, {"short.csv": "HA,cough\nc/o,fever\n"})
    normalizer = Normalizer(model, device="cpu", abbreviations=tmp_path / "short.csv")
    links = normalizer.link(["HA", "ha", "c/o", Mention("HA", None, "heart attack (HA)")])
    assert [link.concept and link.concept.id for link in links] == [COUGH, None, FEVER, INFARCT]


def test_a_sites_short_forms_are_whole_words_with_their_signs(read_as, tmp_path):
    write(tmp_path, {"t": "s,without\nw/,with\n"})
    read = read_as(tmp_path / "t", "Crohn's w/ fever s cough")
    assert read == ["Crohn's with fever without cough"]


def test_a_name_that_holds_a_short_form_stays_as_it_is(model, tmp_path):
    write(tmp_path, {"short.csv": "heart,cardiac\nfever,cough\n"})
    normalizer = Normalizer(model, device="cpu", abbreviations=tmp_path / "short.csv")
    links = normalizer.link(["heart attack", "fever"])
    assert [link.concept.id for link in links] == [INFARCT, COUGH]


@pytest.mark.parametrize(
    "content",
    [
        "MI\tinfarct, acute\nSOB\tdyspnea\n",
        "\ufeffOurs\r\nMeaning;Note;Short form\r\ninfarct, acute;;MI\r\n;;\r\ndyspnea;x;SOB\r\n",
        'abbreviation,expansion\nMI,"infarct, acute"\nSOB,dyspnea\nSOB,Dyspnea',
    ],
)
def test_the_table_reads_the_same_however_it_was_saved(read_as, tmp_path, content):
    write(tmp_path, {"t": content})
    others = ["Ours", "Meaning", "Short form", "abbreviation", "x"]
    assert read_as(tmp_path / "t", "MI", "SOB", *others) == ["infarct, acute", "dyspnea", *others]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("MI,infarct, acute\n", "line 1: needs a frequency"),
        ("MI,\n", "line 1: needs both"),
        ("infarct,MI\n", "line 1: the abbreviation comes first"),
        ("MI infarct\n", "needs a header"),
    ],
)
def test_an_unclear_table_is_refused(model, tmp_path, content, cause):
    write(tmp_path, {"t": content})
    with pytest.raises(McnError, match=cause):
        Normalizer(model, abbreviations=tmp_path / "t")


def test_the_documented_headings_win_over_others(read_as, tmp_path):
    path = tmp_path / "short.csv"
    path.write_text("description,acronym,abbreviation,expansion\nseen in triage,yes,SOB,dyspnea\n")
    assert read_as(path, "SOB", "yes") == ["dyspnea", "yes"]
