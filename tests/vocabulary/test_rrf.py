"""A UMLS release."""

import gzip

import pytest
from helpers import atom

from mcn_uima import Concept, McnError

FEVER, SODIUM, MESH_ONLY = "C0015967", "C0037473", "C0000005"
MRCONSO = "".join(
    [
        atom(MESH_ONLY, "Albumin", "MSH", "D1", rank="P|PF|N"),
        atom(FEVER, "Fièvre", "MSHFRE", "D2", rank="P|PF|Y", lat="FRE"),
        atom(FEVER, '"Hot" patient', code="386661006"),
        atom(FEVER, "fever", code="386661006", rank="P|VC|Y"),
        atom(FEVER, "fever", "RXNORM", "NOCODE", rank="P|PF|N"),
        atom(FEVER, "Fever", "MSH", "D2", rank="P|PF|Y"),
        atom(FEVER, "Pyrexia NOS", code="999", suppress="O"),
        atom(SODIUM, "NA", "RXNORM", "9853"),
    ]
)
MRSTY = f"{FEVER}|T184|A2|Sign|AT1||\n{SODIUM}|T196|A1|Ion|AT2||\n{SODIUM}|T123|A1|Bio|AT3||\n"
MRCUI = (
    f"C0000001|2010AA|SY|||{FEVER}|Y|\nC0000002|2010AA|RB|||{FEVER}|Y|\n"
    "C0000003|2010AA|DEL|||||\nC0000004|2005AA|SY|||C0000001|N|\n"
)
RELEASE = {"META/MRCONSO.RRF": MRCONSO, "META/MRSTY.RRF": MRSTY, "META/MRCUI.RRF": MRCUI}
PAPER = {"source": ("SNOMEDCT_US", "RXNORM")}
SPACE = [
    Concept(
        id=FEVER,
        name="Fever",
        synonyms=('"Hot" patient', "fever"),
        tuis=("T184",),
        codes=(("SNOMEDCT_US", "386661006"),),
        alternate_ids=("C0000001", "C0000004"),
    ),
    Concept(id=SODIUM, name="NA", tuis=("T196", "T123"), codes=(("RXNORM", "9853"),)),
]


@pytest.fixture
def names(vocabulary):
    def read(files=(), *paths, **filters):
        concepts = vocabulary(RELEASE | dict(files), "META", *paths, **filters).concepts
        return {concept.id: concept.names for concept in concepts}

    return read


@pytest.mark.parametrize("paths", [["."], ["META"], ["META/MRCONSO.RRF"], [*RELEASE][::-1]])
def test_a_release_reads_the_same_however_it_is_named(vocabulary, paths):
    read = vocabulary(RELEASE, *paths, **PAPER)
    assert list(read.concepts) == SPACE
    assert len(read.sources) == 3


def test_renamed_files_are_known_by_their_rows(vocabulary):
    files = {"a/names.txt": MRCONSO, "b/types.txt": MRSTY, "c/history.txt": MRCUI}
    assert list(vocabulary(files, **PAPER).concepts) == SPACE


def test_an_export_may_have_a_header_no_trailing_bar_and_any_order(vocabulary):
    rows = [row[:-1] for row in MRCONSO.splitlines()]
    text = "\r\n".join(
        ["\ufeffCUI|LAT|TS|STR", *rows[2:6], rows[7], rows[1], rows[0], rows[6], "", ""]
    )
    files = {"names.txt": text, "MRSTY.RRF": MRSTY, "MRCUI.RRF": MRCUI}
    assert list(vocabulary(files, **PAPER).concepts) == SPACE
    with pytest.raises(McnError, match=r"line 1: is not a row of MRCONSO.*between bars"):
        vocabulary({"names.csv": text.replace("|", ",")})


@pytest.mark.parametrize("named", ["META", "META/MRCONSO.RRF.ab"])
@pytest.mark.parametrize("packing", ["none", "each part", "before the split"])
def test_parts_join_in_the_middle_of_a_character(vocabulary, packing, named):
    data = MRCONSO.encode()
    cut = data.index("è".encode()) + 1
    data = gzip.compress(data) if packing == "before the split" else data
    parts = [data[:cut], data[cut : cut + 20], data[cut + 20 :]]
    parts = map(gzip.compress, parts) if packing == "each part" else parts
    suffix = "" if packing == "none" else ".gz"
    files = {f"META/MRCONSO.RRF.a{x}{suffix}": part for x, part in zip("abc", parts, strict=True)}
    files |= {"META/MRSTY.RRF.gz": gzip.compress(MRSTY.encode()), "META/mrcui.rrf": MRCUI}
    read = vocabulary(files, named if named == "META" else named + suffix, **PAPER)
    assert (list(read.concepts), len(read.sources)) == (SPACE, 5)


@pytest.mark.parametrize(
    ("parts", "message"),
    [("aa ac", "part .ab is missing"), ("ab", "part .aa is"), ("aa ab.gz", "some of its parts")],
)
def test_no_part_is_passed_over(vocabulary, parts, message):
    with pytest.raises(McnError, match=message):
        vocabulary({f"MRCONSO.RRF.{part}": MRCONSO for part in parts.split()}, ".")


def test_a_file_that_lost_whole_rows_is_told_by_the_inventory(names, caplog):
    names({"META/MRFILES.RRF": "MRCONSO.RRF|Names|CUI|18|9|1|\nMRSTY.RRF|Types|CUI|6|3|1|\n"})
    [warning] = caplog.messages
    assert "MRCONSO.RRF: has 8 of the 9 rows" in warning


def test_the_filters(names):
    assert names().keys() == {MESH_ONLY, FEVER, SODIUM}
    assert names(source=("MSH",)) == {MESH_ONLY: ("Albumin",), FEVER: SPACE[0].names}
    assert names(language=("FRE",)) == {FEVER: ("Fièvre",)}
    assert names(language=("FRE", "ENG"))[FEVER][0] == "Fièvre"
    assert names(language=("ALL",))[FEVER][:2] == ("Fever", "Fièvre")
    assert names(tui=("T123",), **PAPER).keys() == {SODIUM}
    assert "Pyrexia NOS" in names(keep_suppressed=True)[FEVER]


@pytest.mark.parametrize(
    ("filters", "message"),
    [
        ({"source": ("SNOMED", "RXNORM")}, "--source SNOMED .*: MSH, MSHFRE, RXNORM, SNOMEDCT_US."),
        ({"language": ("EN",)}, "--language EN matches nothing.*: ENG, FRE."),
        ({"tui": ("T047",)}, "--tui T047 matches nothing.*: T123, T184, T196."),
        ({"source": ("MSHFRE",)}, r"MRCONSO.RRF: holds no concepts.*languages: ENG, FRE"),
        ({"domain": ("DRUG",)}, "Only OMOP"),
        ({"standard": True}, "Only OMOP"),
    ],
)
def test_a_filter_that_matches_nothing_lists_what_there_is(names, filters, message):
    with pytest.raises(McnError, match=message):
        names(**filters)


def test_missing_semantic_types_are_pointed_out(vocabulary):
    assert "MRSTY.RRF" in vocabulary({"MRCONSO.RRF": MRCONSO}).report[-1]
    with pytest.raises(McnError, match=r"--tui T184 matches nothing.*MRSTY"):
        vocabulary({"MRCONSO.RRF": MRCONSO}, tui=("T184",))


def test_local_synonyms_extend_the_release(names):
    site = f"cui,synonym\n{FEVER},temp up\nC0000004,febrile\nC0000002,unwell\n{MESH_ONLY},alb\n"
    by_id = names({"site.csv": site}, "site.csv", **PAPER)
    assert by_id[FEVER] == (*SPACE[0].names, "temp up", "febrile")
    assert "C0000002" not in by_id  # it was retired with no synonymous successor
    assert by_id[MESH_ONLY] == ("Albumin", "alb")


def test_a_cui_that_is_in_use_or_has_two_successors_stays_apart(names):
    history = f"{SODIUM}|2010AA|SY|||{FEVER}|Y|\n"
    history += "".join(f"C0000001|2010AA|SY|||{cui}|Y|\n" for cui in (FEVER, SODIUM))
    by_id = names({"META/MRCUI.RRF": history, "site.tsv": "C0000001\told\n"}, "site.tsv")
    assert (by_id[SODIUM], by_id["C0000001"]) == (("NA",), ("old",))


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("MRCONSO.RRF", MRCONSO[:-9], "line 8: is cut off"),
        ("MRCONSO.RRF", MRCONSO.replace("Fever", "Fe|ver|x"), "line 6: is not a row of MRCONSO"),
        ("MRCONSO.RRF", MRCONSO.replace("Fever", "Fe|ver"), "line 6: is not a row of MRCONSO"),
        ("MRCONSO.RRF", "Names\n" + MRCONSO, "line 1: is not a row"),
        ("MRCONSO.RRF", "", "holds no concepts"),
        ("MRSTY.RRF", MRSTY[:-12], "line 3: is cut off"),
        ("MRSTY.RRF", MRSTY.replace("T196", "Ion"), "line 2: 'Ion' is not a TUI"),
        ("MRCUI.RRF", MRCUI[:-6], "line 4: is cut off"),
    ],
)
def test_a_bad_file_is_named_with_its_line(names, name, text, message):
    with pytest.raises(McnError, match=f"META/{name}: {message}"):
        names({f"META/{name}": text})


def test_the_papers_space_is_one_command(cli, vocabulary, encoder, tmp_path):
    vocabulary(RELEASE)
    options = ["--source", "snomedct_us, RxNorm", "--encoder", encoder]
    built = cli("build", tmp_path / "META", "-o", tmp_path / "m", *options)
    assert (
        "MRCONSO.RRF (rrf): 8 rows read. Dropped: in other languages (1), suppressed (1).\n"
        in built.stderr
    )
    assert "Kept: 2 concepts with 4 names." in built.stderr
    assert "--source SNOMEDCT_US,RXNORM\n" in cli("info", "--model", tmp_path / "m").stdout
    assert cli("link", "NA", "--model", tmp_path / "m").stdout.startswith(f"NA\t{SODIUM}\t")


def test_a_real_sample(shared, vocabulary):
    albumin, lipid = vocabulary({}, shared / "vocabularies/rrf-scispacy").concepts
    assert albumin.names == ("(131)I-Macroaggregated Albumin", "(131)I-MAA")
    assert (lipid.tuis, lipid.codes) == (("T109", "T121"), (("MSH", "D015060"),))
