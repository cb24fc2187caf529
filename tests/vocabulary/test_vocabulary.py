"""What holds for every format: recognition, gzip, merging and streaming."""

import gzip
import os
import tracemalloc

import pytest
from helpers import FEVER, atom

from mcn_uima import McnError

SAMPLES = {
    "rrf": atom(FEVER, "Fever"),
    "hsqldb": "SET DATABASE GC 0\nINSERT INTO CUI_TERMS VALUES(15967,0,1,'Fever','Fever')\n",
    "bsv": f"{FEVER}|T184|Fever\n",
    "obo": f"[Term]\nid: HP:1\nname: Fever\nxref: UMLS:{FEVER}\n",
    "omop": "CONCEPT_ID,CONCEPT_NAME,VOCABULARY_ID,CONCEPT_CODE\n437663,Fever,SNOMED,386661006\n",
    "table": f"cui|name\n{FEVER}|Fever\n",
}


@pytest.mark.parametrize("name", ["data.txt", "DATA.GZ"])
@pytest.mark.parametrize("kind", SAMPLES)
def test_each_format_is_known_by_its_content_plain_or_gzipped(vocabulary, kind, name):
    data = SAMPLES[kind].replace("\n", "\r\n").encode("utf-8-sig")
    read = vocabulary({name: gzip.compress(data) if name.endswith("GZ") else data})
    assert [concept.name for concept in read.concepts] == ["Fever"]
    assert f"{name} ({kind}): 1 " in read.report[0]


def test_format_overrides_once_or_for_each(cli, encoder, tmp_path):
    (tmp_path / "a.txt").write_text("15967|Fever\n")
    (tmp_path / "b.txt").write_text("7\tCough\n")
    command = ["build", tmp_path / "a.txt", tmp_path / "b.txt", "-o", tmp_path / "m"]
    command += ["--encoder", encoder]
    assert "Pass --format bsv" in cli(*command, status=1).stderr
    assert "b.txt: line 1: needs 2 to 4" in cli(*command, "--format=bsv", status=1).stderr
    cli(*command, *["--format=bsv"] * 3, status=2)
    cli(*command, "--source=", status=2)
    assert "Kept: 2 concepts" in cli(*command, "--format=BSV", "--format=auto").stderr


def test_a_cut_or_false_gzip_file_is_named_with_its_line(read):
    data = gzip.compress("".join(f"{n}\tname {n * n}\n" for n in range(20_000)).encode())
    with pytest.raises(McnError, match=r"a.gz: line \d{4,5}: is cut off"):
        read(data[: len(data) // 2], "a.gz")
    with pytest.raises(McnError, match=r"a\.gz: line 1: is not valid gzip"):
        read("1\tFever\n", "a.gz")


def test_another_encoding_is_refused_at_its_line(read):
    with pytest.raises(McnError, match="line 3001: is not UTF-8"):
        read(("1\tFever\n" * 3_000 + "2\tMénière\n").encode("cp1252"))


def test_a_pipe_is_refused_since_its_checksum_would_be_wrong(vocabulary, tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(McnError, match="not a regular file"):
        vocabulary({}, "pipe")


def test_a_folder_must_hold_a_release(vocabulary):
    with pytest.raises(McnError, match="holds no MRCONSO"):
        vocabulary({"terms/a.tsv": "1\tFever\n"}, "terms")


def test_several_files_merge_and_the_first_preferred_name_wins(vocabulary):
    files = {"a.bsv": "15967|184|temp up\n", "hp.obo": SAMPLES["obo"], "b.tsv": f"{FEVER}\tHot\n"}
    read = vocabulary(files)
    [fever] = read.concepts
    assert (fever.names, fever.tuis) == (("Fever", "temp up", "Hot"), ("T184",))
    assert [source.name for source in read.sources] == list(files)


def test_the_report_tells_synonyms_from_new_concepts(vocabulary):
    site = f"cui,synonym\n{FEVER},hot\nC0015976,mistyped\n"
    report = vocabulary({"MRCONSO.RRF": SAMPLES["rrf"], "site.csv": site}).report
    assert report[2].endswith("1 concept of earlier files, and brings 1 new, such as C0015976.")


def test_an_empty_file_is_refused_beside_others_too(vocabulary):
    with pytest.raises(McnError, match=r"b\.csv: holds no concepts"):
        vocabulary({"a.tsv": "1\tFever\n", "b.csv": "id,name\n"})


def test_the_type_filter_spares_concepts_that_have_no_type_and_says_so(vocabulary):
    files = {"a.bsv": "1|184|fever\n2|121|aspirin\n", "b.tsv": "C0000002\tASA\nL1\twobbly\n"}
    read = vocabulary(files, tui=("T184",))
    assert [concept.id for concept in read.concepts] == ["C0000001", "L1"]
    assert read.report[-2:] == (
        "Kept: 2 concepts with 2 names. Dropped: concepts of other semantic types (1).",
        "Kept with no TUI: 1 concept.",
    )


def test_pythons_memory_does_not_grow_with_the_vocabulary(vocabulary, tmp_path):
    def peak(size):
        with (tmp_path / "MRCONSO.RRF").open("w") as file:
            file.writelines(atom(f"C{n:07}", f"name {n}") for n in range(size))
        tracemalloc.start()
        try:
            assert sum(1 for _ in vocabulary({}, ".").concepts) == size
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    assert peak(10_000) < 1.5 * peak(1_000)
