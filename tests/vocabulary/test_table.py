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
        ("concept id\tcode\tname\n1\t2\tFever\n", "several columns could be `id`"),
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


@pytest.mark.parametrize(
    ("cell", "id_"),
    [
        *((cell, "386661006") for cell in ["386661006.0", "386661006,00", "3.86661006E8"]),
        *((cell, "386661006") for cell in ["'386661006", "'386661006'", "38666\u200b1006\u200e"]),
        ("\u2060c0008031\u200d", "C0008031"),
        *((code, code) for code in ["250.0", "01.0", "E849.0", "1E30", "8140/3", "2345-7"]),
        *((code, code) for code in ["0002-1433-80", "1.1.1.1", "LOCAL 12", "FEVER", "G20.."]),
    ],
)
def test_an_id_is_repaired_only_where_that_is_certain(read, cell, id_):
    assert read(f"id\tname\n{cell}\tFever\n{id_}\tPyrexia\n") == [
        Concept(id=id_, name="Fever", synonyms=("Pyrexia",))
    ]


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["3.87E8", "3,87E+08", "4e+08", "900000000000207008.0"], "rounded the id"),
        (["386,661,006", "386 661 006", "386.661.006", "386'661'006", "1,191.00"], "grouped"),
        (["Jul-45", "1-Mar", "7/1/2345", "2345-07-01 00:00:00"], "into a date"),
        (["250,0"], "as the number"),
        (["N/A", "n/a", "-", "\u2014", "?", "TBD", "nan", "None", "#DIV/0!", "####"], "needs both"),
        (["C0008031;C0008033", "C0008031, C0008033", '"C0008031\nC0008033"'], "several ids"),
        (["R07.9/R07.89", "R07.9 or R07.89", "C0008031 (chest)"], "several ids"),
    ],
)
def test_any_other_mangled_id_is_refused(read, cells, message):
    for cell in cells:
        with pytest.raises(McnError, match=f"line 3: .*{message}"):
            read(f"id\tname\nL1\tFever\n{cell}\tChest pain\n")


def test_a_short_id_in_a_column_of_floats_could_be_either(read):
    with pytest.raises(McnError, match=r"line 2: 161\.0 could be a code or a whole number"):
        read("id,name\n161.0,Acetaminophen\n1191.0,Aspirin\n")


def test_a_word_in_place_of_an_id_does_not_merge_rows_silently(read, caplog):
    with pytest.raises(McnError, match="line 3: NA is the id of several names"):
        read("id,name\nNA,Chest pain\nNA,Rash\n")
    read("id,name\nFEVER,Fever\nFEVER,Pyrexia\n")
    assert not caplog.text
    read("id,name\nL1,Fever\nask Jo,Chest pain\nask Jo,Rash\n")
    assert "line 4: the id 'ask Jo' has no digit" in caplog.text


def test_alternate_ids_are_repaired_too(read):
    [fever] = read("id\tname\talt_ids\nL1\tFever\t386661006.0; 'R50.9|N/A, c0015967\n")
    assert fever.alternate_ids == ("386661006", "R50.9", "C0015967")


@pytest.mark.parametrize("header", ["ICD10,Diagnosis", "icd-10-cm,Diagnose", "V1,V2", "0,1"])
def test_a_header_with_a_digit_is_not_a_concept(read, header):
    with pytest.raises(McnError, match="no header with the columns"):
        read(f"{header}\nR50.9,Fever\n")


def test_ids_like_a_heading_need_no_header_if_all_are_alike(read):
    assert [concept.id for concept in read("LAB1,Sodium\nLAB2,Potassium\n")] == ["LAB1", "LAB2"]


@pytest.mark.parametrize("separator", ",\t")
def test_synonyms_may_be_on_separate_lines_of_a_cell(read, separator):
    text = 'id,name,synonyms\nL1,Fe\u200bver,"Pyrexia\r\nHigh  temperature|Hot"\nL1,Fever,N/A\n'
    [fever] = read(text.replace(",", separator))
    assert fever.names == ("Fever", "Pyrexia", "High temperature", "Hot")


def test_a_cell_that_may_hold_several_names_gets_a_warning(read, caplog):
    read('id,name,synonyms\nL1,"Fever\nPyrexia",\nL2,Cough,Tussis; Hack\n')
    assert "line 2: a name has a line break" in caplog.text
    assert "line 4: a synonym has a semicolon" in caplog.text


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le", "utf-16-be", "utf-32-le"])
@pytest.mark.parametrize("name", ["terms.tsv", "terms.bsv", "terms.obo"])
def test_utf_16_is_not_read_as_letters_with_gaps(read, encoding, name):
    with pytest.raises(McnError, match=r"line 1: .*UTF-8"):
        read("C0015967\tFever\n".encode(encoding), name)


@pytest.mark.parametrize(
    "ids",
    [
        ["8010.0", "8140.0", "8140.3"],
        ["46,XX", "47,XY,+21", "http://x.org/c?a=1;b=2", "0002 1433 80", "1.14.1001", "....."],
        ["active", "unknown"],
    ],
)
def test_valid_ids_that_look_mangled_are_kept(read, ids):
    rows = "".join(f"{id_}\tName {number}\n" for number, id_ in enumerate(ids))
    assert {concept.id for concept in read(f"id\tname\n{rows}")} == set(ids)


@pytest.mark.parametrize("id_", ["Jul-45", "TBD", "unknown", "A1,B2", "3.87E8"])
def test_a_refusal_names_the_heading_that_takes_ids_as_written(read, id_):
    rows = f"\tname\n1191.0\tAspirin\n{id_}\tFever\n"
    with pytest.raises(McnError, match="name their column `exact id`"):
        read(f"id{rows}")
    assert {concept.id for concept in read(f"exact id{rows}")} == {"1191.0", id_}


def test_a_first_row_that_could_be_a_header_asks_for_one(read):
    with pytest.raises(McnError, match="Add that header"):
        read("HER2,erbb2 receptor\nEGFR,egf receptor\n")


@pytest.mark.parametrize("id_", ["0", "-1"])
def test_a_placeholder_number_does_not_merge_rows_silently(read, caplog, id_):
    read(f"id,name\n{id_},Cough\n7,Fever\n7,Pyrexia\n")
    assert not caplog.text
    read(f"id,name\n{id_},Cough\n{id_},Itch\n")
    assert f"line 3: the id '{id_}' may mean a missing id" in caplog.text


def test_a_columns_main_heading_wins_over_its_others(read):
    [concept] = read("code,id,term,name\n7,C0015967,ignored,Fever\n", "terms.csv")
    assert (concept.ids, concept.names) == (("C0015967",), ("Fever",))
