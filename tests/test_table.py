"""A site's own table."""

import pytest

from mcn_uima import Concept, McnError


@pytest.mark.parametrize(
    "text",
    [
        'id\tname\nC0000001\tPain, "sharp"\n007\tNA\n',
        'C0000001\tPain, "sharp"\n007\tNA',
        '\ufeffID\tName\r\nc0000001\t"Pain, ""sharp"""\r\n\t\r\n007\tNA\r\n',
        'Our terms,\n,\nConcept ID,Preferred name\nC0000001,"Pain, ""sharp"""\n\n007,NA\n',
        'name;note;id\n"Pain,\n""sharp""";;UMLS:C0000001\n NA ; old ; 007 \n',
        'id\tname\nC0000001\tPain, "sharp"\nid\tname\n007\tNA\n007\tNA\n',
        'sep=;\rCode;Description\rC0000001;"Pain, ""sharp"""\r"=""007""";NA\r',
        ',\nC0000001,"Pain, ""sharp"""\n007,NA\n',
        'id\tname\tnote\nC0000001\t"Pain,\n\n""sharp"""\t"a\nb"\n007\tNA\n',
        'note\tid\tname\n\tC0000001\t"Pain,\t""sharp"""\n""\t007\tNA\n',
        'id,"Owner, dept",name,"By\n(who, when)"\nC0000001,a,"Pain, ""sharp"""\n007,b,NA',
        'id,cui,name,synonym,tui\n#N/A,C0000001,"Pain, ""sharp""",NULL,NA\n007,NA,NA,\\N,\n',
        'id,synonym\nC0000001,"Pain, ""sharp"""\nCode,Synonyms\n007,NA\n',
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


def test_a_code_is_a_source_code_only_with_its_scheme(read):
    [fever] = read("cui,code,Coding scheme,name\nC0015967,386661006,SNOMED,a\nC0015967,L1,,b\n")
    assert (fever.codes, fever.alternate_ids) == ((("SNOMED", "386661006"),), ("386661006", "L1"))


def test_a_description_is_the_name_only_where_there_is_no_other(read):
    assert read("id,description,name\n1,Above 38,Fever\n") == [Concept(id="1", name="Fever")]


def test_quotes_in_two_cells_of_a_full_row_do_not_join_them(read):
    [needle] = read('id\tname\tsynonym\nL1\t"Big needle\tneedle 5"\n')
    assert needle.names == ('"Big needle', 'needle 5"')


def test_bars_need_no_header(read):
    assert read("7|Fever\n", formats=["table"]) == [Concept(id="7", name="Fever")]


def test_a_row_without_the_cui_joins_the_one_that_has_it(read):
    [fever] = read("id,cui,name\nL1,C0015967,Fever\nL1,,Pyrexia\n")
    assert (fever.names, fever.ids) == (("Fever", "Pyrexia"), ("C0015967", "L1"))
    assert [c.id for c in read("id,cui,name\n1,C0015967,Fever\n1,,Cough\n")] == ["1", "C0015967"]


def test_cells_under_no_heading_are_counted(vocabulary):
    read = vocabulary({"a.csv": "id,name,,\nL1,Fever,Pyrexia,Hot\nL2,Cough,,\n"})
    assert read.report[0].endswith("Dropped: cells under no heading (2).")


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
        ('id,name\n1,"Pain\n2,Fever\n', "line 2: .*Check the quotes"),
        ('Title\nid\tname\n1\t"a\nb"\n\tFever\n', "line 5: needs both"),
        ("1|Fever\n", "--format bsv or --format table"),
        ("icd10_code,icd10_description\nR50.9,Fever\n", "no header"),
        ("id,name\n#N/A,Itch\n", "line 2: needs both"),
        ("id,name\n3.38401e+15,Arthrotec\n", "line 2: a spreadsheet rounded"),
        ("sab,code,name\nICD10CM,V10.0,a\nICD9CM,V10.0,b\n", "line 3: V10.0 is a code of both"),
        ("id,name,tuis\n1,Fever,T184\n2,Myocardial inf", "line 3: is cut off"),
        ("id\tcode\tname\n1\t2\tFever\n", "several columns could be `id`"),
        ("id\tname\n3.38401E+15\tArthrotec\n", "line 2: a spreadsheet rounded"),
        ("cui\tname\n15967\tFever\n", "not a CUI"),
        ("id\tname\ttui\n1\tFever\tFinding\n", "not a TUI"),
    ],
)
def test_a_bad_table_names_the_file_and_the_cause(read, text, message):
    with pytest.raises(McnError, match=f"terms.tsv: .*{message}"):
        read(text)


def test_medic(shared, vocabulary):
    medic = {c.id: c for c in vocabulary({}, shared / "vocabularies/medic-2012.tsv").concepts}
    assert (len(medic), medic["C567755"].alternate_ids) == (11_915, ("613097",))
