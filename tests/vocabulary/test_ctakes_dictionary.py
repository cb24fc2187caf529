"""The HSQLDB script and BSV."""

import pytest

from mcn_uima import Concept, McnError

TERM = "INSERT INTO CUI_TERMS VALUES(15967,0,1,'fever','fever')\n"


def test_a_script_that_hsqldb_wrote(run_java, vocabulary, tmp_path):
    run_java("hsqldb.jar", "tests/java/WriteDictionary.java", tmp_path / "sno_rx/sno_rx")
    read = vocabulary({}, "sno_rx")
    assert list(read.concepts) == [
        Concept(
            id="C0015967",
            name="\U0001f912 c:\\users\\u0041 fever",
            codes=(("SNOMEDCT_US", "900000000000207008"),),
        ),
        Concept(
            id="C0025281",
            name="Ménière's Disease",
            synonyms=("ménière 's disease", "vertigo ', 0, ' (\"aural\")"),
            tuis=("T047",),
            codes=(("SNOMEDCT_US", "13445001"), ("MED-RT", "007")),
        ),
    ]
    assert read.report[0].endswith(
        "13 rows read. Dropped: whose number is not a CUI (1), empty (1), "
        "with a code stored as a fraction (1)."
    )


def test_a_script_that_ends_between_tables_gets_a_warning(read, caplog):
    read("CREATE MEMORY TABLE PUBLIC.TUI(CUI BIGINT,TUI INTEGER)\n" + TERM, "d.script")
    assert "no rows in TUI" in caplog.text


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (TERM + TERM[:-5], "line 2: is cut off"),
        (TERM + TERM[:4], "line 2: is cut off"),
        (TERM + "INSERT INTO CUI_TERMS VALUES(1,'a')", "line 2: a row of CUI_TERMS needs 5"),
        (TERM + "INSERT INTO TUI VALUES(1,'Sign')", "line 2: 'Sign' is not a TUI"),
        ("SET SCHEMA PUBLIC\n", "line 1: ends with no row of CUI_TERMS"),
        ("CREATE CACHED TABLE PUBLIC.TUI(CUI BIGINT,TUI INTEGER)\n", "line 1: TUI is a CACHED"),
        ("CREATE TEXT TABLE PUBLIC.TUI(CUI BIGINT,TUI INTEGER)\n", "line 1: TUI is a TEXT"),
    ],
)
def test_a_bad_script_is_named_with_its_line(read, text, message):
    with pytest.raises(McnError, match=f"d.script: {message}"):
        read(text, "d.script")


def test_bsv_rows_of_every_width_and_spelling(read):
    text = (
        "// CUI|TUI|Text|preferredTerm\r\n# a comment\r\n\r\n15967|pyrexia\r\n"
        'C00015967 | 184 | "hot"\r\nc15967||temp up|Fever\r\n|||\r\n5|T000|NA\r\nBING12|T4\r\n'
    )
    assert read(text, "custom.bsv") == [
        Concept(id="BING12", name="T4"),
        Concept(id="C0000005", name="NA"),
        Concept(
            id="C0015967", name="Fever", synonyms=("pyrexia", '"hot"', "temp up"), tuis=("T184",)
        ),
    ]


@pytest.mark.parametrize(
    "text", ["CUI|TUI|Text\n15967|184|Fever", "name|id|tui\nFever|C0015967|T184"]
)
def test_bsv_may_have_a_header(read, text):
    assert read(text, "a.bsv") == [Concept(id="C0015967", name="Fever", tuis=("T184",))]


def test_a_bsv_of_tuis_describes_the_concepts_of_another(vocabulary):
    files = {"names.bsv": "1|fever\n", "tuis.bsv": "1|184\nC2|T5\n"}
    assert list(vocabulary(files).concepts) == [
        Concept(id="C0000001", name="fever", tuis=("T184",))
    ]
    with pytest.raises(McnError, match=r"tuis\.bsv: only describes"):
        vocabulary({}, "tuis.bsv")


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("C00", "needs 2 to 4 fields"),
        ("1|2|a|b|c", "needs 2 to 4 fields"),
        ("1|", "has nothing but an id"),
        ("C12345678|a", "'C12345678' is not a CUI"),
        ("fever|C0015967", "'fever' is not a CUI"),
        ("1|fever|Fever", "'fever' is not a TUI"),
    ],
)
def test_a_bad_bsv_row_is_named_with_its_line(read, row, message):
    with pytest.raises(McnError, match=f"a.bsv: line 3: {message}"):
        read(f"// terms\n1|a\n{row}", "a.bsv")


def test_ctakess_own_samples(shared, vocabulary):
    def concepts(*names):
        paths = (shared / "vocabularies/ctakes-bsv" / f"{name}.bsv" for name in names)
        return {concept.id: concept for concept in vocabulary({}, *paths).concepts}

    assert concepts("tinyDict")["C0337443"].names == ("Sodium measurement", "sodium")
    assert concepts("custom_mixed_bsv")["C0000004"].name == "Automatic Rare Word Detection"
    assert concepts("custom_cui_bsv", "custom_tui_bsv")["C0000002"].tuis == ("T003",)
    assert len(concepts("custom_cui_tui_bsv")) == 10
