"""ICD-10-CM, and the names that its conventions imply."""

import pytest

from mcn_uima import McnError

CODES = [
    ("I10", 1, "Essential (primary) hypertension"),
    ("J18", 0, "Pneumonia, unspecified organism"),
    ("J181", 1, "Lobar pneumonia, unspecified organism"),
    ("J189", 1, "Pneumonia, unspecified organism"),
    ("J45", 0, "Asthma"),
    ("J459", 0, "Other and unspecified asthma"),
    ("J4590", 0, "Unspecified asthma"),
    ("J45901", 1, "Unspecified asthma with (acute) exacerbation"),
    ("J45909", 1, "Unspecified asthma, uncomplicated"),
    ("M25561", 1, "Pain in right knee"),
    ("M25569", 1, "Pain in unspecified knee"),
    ("N390", 1, "Urinary tract infection, site not specified"),
    ("R55", 1, "Syncope and collapse"),
    ("S930XXA", 1, "Dislocation of ankle, initial encounter"),
    ("S930XXS", 1, "Dislocation of ankle, sequela"),
]
ORDER = "".join(
    f"{number:05} {code:7} {billable} {title[:60]:60} {title}\r\n"
    for number, (code, billable, title) in enumerate(CODES, 1)
)
BILLABLE = "".join(f"{code:7} {title}\r\n" for code, billable, title in CODES if billable)
TABULAR = """<?xml version="1.0" encoding="utf-8"?>
<ICD10CM.tabular><version>2026</version>
<chapter><name>19</name><desc>Injuries (S00-T88)</desc>
<section id="S90-S99"><desc>Ankle and foot</desc>
  <diag><name>S93</name><desc>Dislocation and sprain</desc>
    <excludes1><note>broken ankle (S82.-)</note></excludes1>
    <sevenChrDef><extension char="A">initial encounter</extension>
      <extension char="S">sequela</extension></sevenChrDef>
    <diag><name>S93.0</name><desc>Dislocation of ankle</desc>
      <inclusionTerm><note>Dislocation of talus NOS</note>
        <note>any condition in S92.1</note><note>Astragalus</note></inclusionTerm></diag>
  </diag>
</section></chapter></ICD10CM.tabular>"""


def owners(concepts, name):
    return [each.id for each in concepts if name.lower() in map(str.lower, each.names)]


@pytest.mark.parametrize("text", [ORDER, BILLABLE], ids=["order", "codes"])
@pytest.mark.parametrize(
    ("name", "codes"),
    [
        ("asthma", ["J45.909"]),
        ("asthma with exacerbation", ["J45.901"]),
        ("hypertension", ["I10"]),
        ("essential hypertension", ["I10"]),
        ("pneumonia", ["J18.9"]),
        ("lobar pneumonia", ["J18.1"]),
        ("urinary tract infection", ["N39.0"]),
        ("pain in knee", ["M25.569"]),
        ("syncope", ["R55"]),
        ("dislocation of ankle", []),  # the note does not say which encounter it is
    ],
)
def test_what_a_note_says_names_the_billable_code(read, text, name, codes):
    assert owners(read(text, "icd10cm.txt"), name) == codes


def test_a_code_has_its_dot_and_its_title(read):
    by_id = {each.id: each for each in read(ORDER, "icd.txt")}
    asthma = by_id["J45.909"]
    assert asthma.name == "Unspecified asthma, uncomplicated"
    assert (asthma.codes, asthma.alternate_ids) == ((("ICD10CM", "J45.909"),), ("J45909",))
    assert by_id["J45"].names == ("Asthma (J45.-)",)


@pytest.mark.parametrize("header", ["J45.90", "j45.90"])
def test_the_codes_file_has_the_hierarchy_though_it_lacks_the_headers(read, header):
    assert [each.id for each in read(BILLABLE, "icd10cm.txt", under=(header,))] == [
        "J45.901",
        "J45.909",
    ]


def test_the_tabular_list_has_inclusion_terms_seventh_characters_and_chapters(read):
    concepts = read(TABULAR, "icd.xml", under=("S00-T88",))
    assert {each.id: each.names for each in concepts} == {
        "S93": ("Dislocation and sprain",),
        "S93.0": ("Dislocation of ankle", "Dislocation of talus"),
        "S93.0XXA": ("Dislocation of ankle, initial encounter",),
        "S93.0XXS": ("Dislocation of ankle, sequela",),
    }
    assert len(read(TABULAR, "icd.xml", under=("S93.0",))) == 3


@pytest.mark.parametrize(
    ("code", "title", "term", "names"),
    [
        ("R20.2", "Paresthesia", "Pins and needles", ["Pins and needles"]),
        ("F12", "Cannabis related disorders", "marijuana", []),
        ("T78.2", "Anaphylactic shock", "Anaphylaxis", ["Anaphylaxis"]),
        ("A69.22", "Neurologic disorders in Lyme disease", "Neurologic deficit", []),
        ("A69.23", "Arthritis in Lyme disease", "Lyme arthritis", ["Lyme arthritis"]),
    ],
)
def test_an_inclusion_term_is_a_name_only_if_it_stands_alone(read, code, title, term, names):
    note = f"<inclusionTerm><note>{term}</note></inclusionTerm>"
    diag = f"<diag><name>{code}</name><desc>{title}</desc>{note}</diag>"
    [concept] = read(f"<ICD10CM.tabular><section>{diag}</section></ICD10CM.tabular>", "icd.xml")
    assert list(concept.synonyms) == names


def test_other_codes_in_the_same_layout_are_not_taken_for_it(read):
    with pytest.raises(McnError, match="pass --format"):
        read("J1100   Injection of dexamethasone\n", "hcpcs.txt")
    assert read(BILLABLE, "mine.txt", formats=["icd10cm"])[0].id == "I10"


def test_a_download_is_read_from_its_fullest_file(vocabulary):
    files = {"icd10cm-order-2026.txt": ORDER, "icd10cm-codes-2026.txt": BILLABLE}
    files["icd10cm-order-addenda-2026.txt"] = "Add:  1 A000  Cholera\n"
    assert len(list(vocabulary(files, ".").concepts)) == len(CODES)


def test_a_sites_synonyms_join_with_or_without_the_dot(vocabulary):
    files = {"icd.txt": ORDER, "site.csv": "code,name\nN39.0,UTI\nN390,water infection\n"}
    concepts = list(vocabulary(files).concepts)
    assert owners(concepts, "UTI") == owners(concepts, "water infection") == ["N39.0"]


@pytest.mark.parametrize(
    ("text", "message"),
    [(ORDER[:-50], "line 15: is cut off"), (TABULAR[:-30], "XML")],
    ids=["order", "tabular"],
)
def test_a_truncated_file_is_refused(read, text, message):
    with pytest.raises(McnError, match=message):
        read(text, "icd.txt")


def test_real_samples(shared, vocabulary):
    folder = shared / "vocabularies/icd10cm"
    cholera = list(vocabulary({}, folder / "icd10cm-order-first-lines.txt").concepts)
    assert owners(cholera, "cholera") == ["A00.9"]
    chapter = (folder / "icd10cm-tabular-one-chapter.xml").read_text("utf-8")
    ids = {each.id for each in vocabulary({"chapter.xml": chapter}).concepts}
    assert len(ids) >= chapter.count("<diag")
