"""SNOMED CT's Release Format 2. The rows are invented, in the real layout."""

import io
import zipfile

import pytest
from helpers import atom, put

from mcn_uima import Concept, McnError

FSN, SYNONYM, IS_A = "900000000000003001", "900000000000013009", "116680003"
US, GB = "900000000000509007", "900000000000508004"
PREFERRED, ACCEPTABLE = "900000000000548007", "900000000000549004"
FAILURE, CHF, EDEMA, RETIRED = "84114007", "42343007", "267038008", "155374007"
HEADERS = {
    "Concept": "definitionStatusId",
    "Description": "conceptId languageCode typeId term caseSignificanceId",
    "Relationship": "sourceId destinationId relationshipGroup typeId characteristicTypeId "
    "modifierId",
    "Language": "refsetId referencedComponentId acceptabilityId",
}
ROWS = {
    "Concept": [(id_, 1, "9") for id_ in (FAILURE, CHF, EDEMA, IS_A, US)] + [(RETIRED, 0, "9")],
    "Description": [
        ("11", 1, FAILURE, "en", FSN, "Heart failure (disorder)", "9"),
        ("12", 1, FAILURE, "en", SYNONYM, "Cardiac failure", "9"),
        ("13", 1, FAILURE, "en", SYNONYM, "Heart failure", "9"),
        ("14", 0, FAILURE, "en", SYNONYM, "Weak heart NOS", "9"),
        ("21", 1, CHF, "en", FSN, "Congestive heart failure (disorder)", "9"),
        ("22", 1, CHF, "en", SYNONYM, "CHF - Congestive heart failure", "9"),
        ("31", 1, EDEMA, "en", SYNONYM, "Oedema", "9"),
        ("32", 1, EDEMA, "en", SYNONYM, '"Dropsy', "9"),
        ("33", 1, EDEMA, "en", SYNONYM, "Edema", "9"),
        ("34", 1, EDEMA, "en", FSN, "Edema (finding)", "9"),
        ("35", 1, EDEMA, "es", SYNONYM, "hidropesía", "9"),
        ("41", 1, RETIRED, "en", SYNONYM, "Heart failure", "9"),
        ("51", 1, US, "en", FSN, "US English (foundation metadata concept)", "9"),
    ],
    "Relationship": [
        ("1", 1, CHF, FAILURE, "0", IS_A, "9", "9"),
        ("2", 0, EDEMA, FAILURE, "0", IS_A, "9", "9"),
        ("3", 1, EDEMA, CHF, "0", "42752001", "9", "9"),  # due to
    ],
    "Language": [
        ("a", 1, US, "13", PREFERRED),
        ("b", 1, US, "12", ACCEPTABLE),
        ("c", 1, GB, "31", PREFERRED),
        ("d", 1, US, "33", PREFERRED),
        ("e", 0, US, "32", PREFERRED),
    ],
}


def release(rows=ROWS, kind="Snapshot", date="20250101", folder="SnomedCT"):
    files = {}
    for table, own in rows.items():
        lines = [f"id effectiveTime active moduleId {HEADERS[table]}".split()]
        lines += [(id_, date, str(active), "9", *rest) for id_, active, *rest in own]
        name = f"Terminology/sct2_{table}_{kind}{'-en' * (table == 'Description')}"
        if table == "Language":
            name = f"Refset/Language/der2_cRefset_Language{kind}-en"
        text = "".join("\t".join(line) + "\r\n" for line in lines)
        files[f"{folder}/{kind}/{name}_INT_{date}.txt"] = text
    return files


def zipped(files):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, text in files.items():
            archive.writestr(name, text)
    return buffer.getvalue()


def snomed(id_, tui, name, *synonyms):
    codes = (("SNOMEDCT_US", id_),)
    return Concept(id=id_, name=name, synonyms=synonyms, tuis=(tui,), codes=codes)


SNAPSHOT = release()
CONCEPTS, DESCRIPTIONS, *_ = SNAPSHOT
EXPECTED = [
    snomed(EDEMA, "T033", "Edema", "Oedema", '"Dropsy'),
    snomed(CHF, "T047", "Congestive heart failure", "CHF"),
    snomed(FAILURE, "T047", "Heart failure", "Cardiac failure"),
]


@pytest.mark.parametrize(
    "paths",
    [["SnomedCT"], ["SnomedCT/Snapshot"], [DESCRIPTIONS], [CONCEPTS, DESCRIPTIONS], ["sct.zip"]],
)
def test_only_active_rows_count_however_the_release_is_named(vocabulary, paths):
    files = SNAPSHOT | release(kind="Full") | release({"Concept": []}, kind="Delta")
    read = vocabulary(files | {"sct.zip": zipped(files)}, *paths)
    assert list(read.concepts) == EXPECTED
    assert [edge[:2] for edge in read.edges] == [(CHF, FAILURE)]


def test_in_a_full_release_the_latest_version_counts(vocabulary):
    files = release(kind="Full")
    concepts, descriptions, *_ = files
    files[concepts] += f"{RETIRED}\t20020131\t1\t9\t9\r\n{CHF}\t20020131\t0\t9\t9\r\n"
    files[descriptions] += f"12\t20020131\t1\t9\t{FAILURE}\ten\t{SYNONYM}\tMisspelt\t9\r\n"
    assert list(vocabulary(files, "SnomedCT").concepts) == EXPECTED


def test_an_extension_changes_the_edition_that_it_builds_on(vocabulary):
    changes = {
        "Concept": [(EDEMA, 0, "9")],
        "Description": [("91", 1, CHF, "en", SYNONYM, "CCF", "9")],
    }
    files = SNAPSHOT | release(changes, date="20250301", folder="Extension")
    chf, failure = vocabulary(files, "Extension", "SnomedCT").concepts
    assert (chf.synonyms, failure) == (("CHF", "CCF"), EXPECTED[2])


def test_the_filters(vocabulary):
    def names(**filters):
        return [each.name for each in vocabulary(SNAPSHOT, "SnomedCT", **filters).concepts]

    assert names(language=("SPA",)) == ["hidropesía"]
    assert names(tui=("T033",)) == ["Edema"]
    assert names(under=(FAILURE,)) == ["Congestive heart failure", "Heart failure"]


def test_a_morphology_leaves_its_name_to_the_disorder(vocabulary):
    terms = [(FSN, "Edema (morphologic abnormality)"), (SYNONYM, "Edema"), (SYNONYM, "Hydrops")]
    rows = [(f"6{n}", 1, "79654002", "en", *term, "9") for n, term in enumerate(terms)]
    more = release({"Concept": [("79654002", 1, "9")], "Description": rows}, date="20250301")
    by_id = {each.id: each for each in vocabulary(SNAPSHOT | more, "SnomedCT").concepts}
    assert by_id["79654002"].names == ("Edema (morphology)", "Hydrops")
    assert by_id[EDEMA] == EXPECTED[0]


def test_beside_umls_its_concepts_and_parents_join_their_cuis(vocabulary):
    names = atom("C0018801", "Weak heart", code=FAILURE) + atom("C0018802", "CCF", code=CHF)
    read = vocabulary(SNAPSHOT | {"MRCONSO.RRF": names}, "SnomedCT", "MRCONSO.RRF")
    edema, failure, chf = read.concepts
    assert (edema.id, failure.ids) == (EDEMA, ("C0018801", FAILURE))
    assert chf.names == ("Congestive heart failure", "CHF", "CCF")
    assert [edge[:2] for edge in read.edges] == [(chf.id, failure.id)]


def test_a_label_may_name_its_scheme(cli, encoder, scratch):
    labels = [f"Edema,{prefix}:{EDEMA}\n" for prefix in ("SCTID", "SNOMEDCT_US", "RXNORM")]
    put(SNAPSHOT | {"gold.csv": f"mention,id\n{''.join(labels)}"})
    cli("build", "SnomedCT", "--encoder", encoder, "--no-evidence", "-o", "m")
    assert '"unknown_id": 1,' in cli("evaluate", "gold.csv", "--model", "m", "--json").stdout


def test_a_sites_synonyms_join_by_the_code(vocabulary):
    files = SNAPSHOT | {"site.csv": f"id,name\n{EDEMA},puffy\n"}
    edema, *_ = vocabulary(files, "SnomedCT", "site.csv").concepts
    assert edema.names == (*EXPECTED[0].names, "puffy")


@pytest.mark.parametrize("formats", [(), ("table",)])
def test_the_descriptions_are_never_read_without_their_concepts(vocabulary, formats):
    with pytest.raises(McnError, match="RF2"):
        vocabulary({"names.txt": SNAPSHOT[DESCRIPTIONS]}, formats=formats)
    with pytest.raises(McnError, match="RF2"):
        vocabulary({DESCRIPTIONS: SNAPSHOT[DESCRIPTIONS]}, formats=formats)


@pytest.mark.parametrize(
    ("files", "message"),
    [
        (release(kind="Delta"), "is an RF2 Delta"),
        (SNAPSHOT | {DESCRIPTIONS: SNAPSHOT[DESCRIPTIONS][:-9]}, "Description.*line 14: is cut"),
        (SNAPSHOT | {CONCEPTS: SNAPSHOT[CONCEPTS].replace("\t", ",")}, "line 1: is not a header"),
        (SNAPSHOT | {CONCEPTS: SNAPSHOT[CONCEPTS].replace(US, "9E+17")}, "line 6: a spreadsheet"),
    ],
)
def test_a_bad_release_is_refused(vocabulary, files, message):
    with pytest.raises(McnError, match=message):
        vocabulary(files, "SnomedCT")


def test_a_damaged_zip_file_is_refused(vocabulary):
    data = bytearray(zipped(SNAPSHOT))
    with pytest.raises(McnError, match="ZIP"):
        vocabulary({"cut.zip": bytes(data[:-40])})
    data[120:130] = bytes(10)
    with pytest.raises(McnError, match=r"damaged\.zip"):
        vocabulary({"damaged.zip": bytes(data)})
