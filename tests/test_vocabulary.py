import os

import pytest

from mcn_uima import Concept, McnError
from mcn_uima.vocabulary import read_vocabulary


@pytest.fixture
def read(tmp_path):
    def concepts(text, name="terms.tsv", encoding="utf-8"):
        (tmp_path / name).write_bytes(text.encode(encoding))
        return read_vocabulary([tmp_path / name]).concepts

    return concepts


@pytest.mark.parametrize(
    "text",
    [
        'id\tname\nC0000001\tPain, "sharp"\n007\tNA\n',
        'C0000001\tPain, "sharp"\n007\tNA',
        '\ufeffID\tName\r\nc0000001\t"Pain, ""sharp"""\r\n\t\r\n007\tNA\r\n',
        'Our terms,\n,\nConcept ID,Preferred name\nC0000001,"Pain, ""sharp"""\n\n007,NA\n',
        'name;note;id\n"Pain,\n""sharp""";;UMLS:C0000001\n NA ; old ; 007 \n',
        'id\tname\nC0000001\tPain, "sharp"\nid\tname\n007\tNA\n007\tNA\n',
    ],
)
def test_a_table_reads_the_same_however_it_was_saved(read, text):
    assert read(text) == [
        Concept(id="007", name="NA"),
        Concept(id="C0000001", name='Pain, "sharp"'),
    ]


def test_an_open_quote_between_tabs_is_part_of_the_name(read):
    assert [c.name for c in read('1\t"Flu\n2\tlike" illness\n')] == ['"Flu', 'like" illness']


def test_rows_of_one_id_merge(read):
    [fever] = read(
        "id\tcui\tname\tsynonyms\talt_ids\ttui\n"
        "L1\tC0015967\tFever\tPyrexia|Hot\tX9\tt184\n"
        "\tC0015967\tPyrexia\t\t\tT033\n"
    )
    assert fever.names == ("Fever", "Pyrexia", "Hot")
    assert (fever.cui, fever.alternate_ids, fever.tuis) == (
        "C0015967",
        ("L1", "X9"),
        ("T184", "T033"),
    )


def test_a_mesh_id_is_not_a_cui(read):
    assert [c.cui for c in read("C565588\ta\nC000657245\tb\n")] == [None, None]


def test_columns_that_are_not_read_are_named(read, caplog):
    read("id\tname\taliases\n1\tFever\tPyrexia\n")
    assert "aliases" in caplog.text


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "holds no concepts"),
        ("id\tname\n", "holds no concepts"),
        ("key\tlabel\n1\tFever\n", "no header with the columns `id` and `name`"),
        ("icd10\tDescription\nR50\tFever\n", "no header"),
        ("C0000001|C0000002\tFever\n", "line 1: has several ids"),
        ("Fever\tC0015967\n", "no header"),
        ("id\tname\n1\tFever\n2\n", "line 3: needs both"),
        ("id,name\n1,Pain, sharp\n", "line 2: has more than 2 columns"),
        ('id,name\n1,"Pain\n2,Fever\n', "Check the quotes"),
        ("id\tcode\tname\n1\t2\tFever\n", "several columns could be `id`"),
        ("id\tname\n3.38401E+15\tArthrotec\n", "line 2: a spreadsheet rounded"),
        ("cui\tname\n15967\tFever\n", "not a CUI"),
        ("id\tname\ttui\n1\tFever\tFinding\n", "not a TUI"),
    ],
)
def test_a_bad_table_names_the_file_and_the_cause(read, text, message):
    with pytest.raises(McnError, match=f"terms.tsv: .*{message}"):
        read(text)


def test_a_pipe_is_refused_since_its_checksum_would_be_wrong(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(McnError, match="not a regular file"):
        read_vocabulary([tmp_path / "pipe"])


def test_another_encoding_is_refused(read):
    with pytest.raises(McnError, match="UTF-8"):
        read("id\tname\n1\tMénière\n", encoding="cp1252")


OBO = r"""format-version: 1.2

[Term]
id: HP:2
name: Respiratory distress
xref: SNOMEDCT_US:222
xref: UMLS:C0000009
xref: UMLS:C0000003
xref: UMLS:C0000001

[Term]
! a comment
id: HP:1
name: Dyspnea {source="x"} ! another
alt_id: HP:11
synonym: "Short of \"breath\" ! really" EXACT layperson []
synonym: "Panting" RELATED []
synonym: "Breathing problem" BROAD []
synonym: "Withdrawn" EXACT obsolete_synonym []
xref: UMLS_CUI:C0000001 {source="y"}
xref: SNOMEDCT_US_2025_09_01:111
xref: ICD10CM:R06
[Term]
id: HP:3
name: Weight loss
xref: UMLS:C0000003

[Term]
id: HP:4
name: No CUI
xref: UMLS:0189573

[Term]
id: HP:5
is_obsolete: true

[Typedef]
id: part_of
name: part of
"""


def test_obo_terms_merge_on_the_cui_that_they_take(read):
    assert read(OBO, "hp.OBO") == [
        Concept(
            id="C0000001",
            name="Dyspnea",
            synonyms=('Short of "breath" ! really', "Respiratory distress"),
            codes=(("HP", "HP:1"), ("SNOMEDCT_US", "111"), ("HP", "HP:2")),
            alternate_ids=("HP:1", "HP:11", "C0000009", "HP:2"),
        ),
        Concept(
            id="C0000003", name="Weight loss", codes=(("HP", "HP:3"),), alternate_ids=("HP:3",)
        ),
        Concept(id="HP:4", name="No CUI", codes=(("HP", "HP:4"),)),
    ]


@pytest.mark.parametrize(
    ("text", "message"),
    [("\n[Term]\nid: X:1\n", "line 2: .* one `name`"), ("[Term]\nid: X:1\nnam", "line 3: is not")],
)
def test_a_bad_obo_file_names_the_line(read, text, message):
    with pytest.raises(McnError, match=message):
        read(text, "cut.obo")


def test_several_files_merge_and_the_first_names_the_concept(tmp_path):
    (tmp_path / "hp.obo").write_text(OBO)
    (tmp_path / "site.tsv").write_text("C0000003\tGetting thin\n")
    vocabulary = read_vocabulary([tmp_path / "hp.obo", tmp_path / "site.tsv"])
    assert vocabulary.concepts[1].names == ("Weight loss", "Getting thin")
    assert [source.name for source in vocabulary.sources] == ["hp.obo", "site.tsv"]


def test_real_vocabularies(shared):
    def concepts(name):
        return {c.id: c for c in read_vocabulary([shared / "vocabularies" / name]).concepts}

    medic = concepts("medic-2012.tsv")
    assert (len(medic), medic["C567755"].alternate_ids) == (11_915, ("613097",))
    nephropathy = concepts("DO_infectious_disease_slim.obo")["C1697878"]
    assert "PVAN" in nephropathy.names
    assert ("SNOMEDCT_US", "713886006") in nephropathy.codes
