"""scripts/ctakes, and the batch recipes of docs/guides/ctakes.md, on real cTAKES."""

import csv
import hashlib
import json
import shlex
import sys
from pathlib import Path

import pytest
from ctakes_tools import (
    DICTIONARY,
    NOTES,
    RUN_PIPER,
    annotations,
    classpath,
    ctakes5_jars,
    ctakes_script,
    documented,
    fetch_jars,
    mentions,
    run,
    text_of,
)
from helpers import (
    CONCEPTS,
    COUGH,
    FEVER,
    INFARCT,
    ROOT,
    build,
    files,
    manifest_of,
    put,
    run_command,
    write,
)

from mcn_uima import Concept

MCN_UIMA = Path(sys.executable).with_name("mcn-uima")
FINDING, DISORDER, BARE = "SignSymptomMention", "DiseaseDisorderMention", "IdentifiedAnnotation"
RESOURCES = ROOT / "scripts/ctakes-runner/resources"


@pytest.fixture(scope="module")
def ctakes(missing):
    return ctakes_script(missing)


@pytest.fixture(scope="module")
def marked(ctakes, tmp_path_factory):
    """One run over notes and a dictionary as users save them: its files, and what it printed."""
    folder = tmp_path_factory.mktemp("my notes")
    odd = {
        "bom é.txt": "\ufeffFever.\fA cough",
        "empty.txt": "",
        "latin.txt": "Zebediah's café".encode("latin-1"),
        "utf-16.txt": "Zebediah".encode("utf-16-le"),
        ".git/config.txt": "fever",
        "note.ann": "fever",
    }
    write(folder / "notes", NOTES | odd)
    rows = [
        "\ufeffCUI|TUI|Text",
        "// a comment",
        f"{FEVER}|T184|fever|Fever",
        "10200 | 184 | cough",
        "",
        f"{INFARCT}|T047|heart attack|Myocardial infarction",
        f"{INFARCT}|T033,T046|infarct",
        "C1527336|Sjögren syndrome",
        "site:gait||wobbly gait|",
    ]
    write(folder, {"terms.bsv": "\r\n".join(rows)})
    options = ["--dictionary", "terms.bsv", "--extension", ".txt"]
    output = ctakes("notes", "-o", "marked", *options, status=3, cwd=folder, LC_ALL="C")
    return files(folder / "marked"), output


def test_folders_are_mirrored_and_texts_keep_their_offsets(marked):
    texts = {name.removesuffix(".xmi"): text_of(data) for name, data in marked[0].items()}
    assert texts == NOTES | {"bom é.txt": " Fever. A cough", "empty.txt": ""}
    assert [text for _, text, _ in mentions(marked[0]["bom é.txt.xmi"])] == ["Fever", "cough"]


def test_assertions_reach_note_nlp(ctakes, cli, model, scratch):
    said = {
        "Her mother has a fever.": "N",
        "Possible fever.": "N",
        "Return if fever develops.": "N",
        "She denies fever.": "N",
        "She has a fever.": "Y",
        "Her mother has noticed a fever.": "Y",
        "She has a fever without a rash.": "Y",
        "She is allergic to codeine.": "N",
        "Codeine allergy.": "N",
        "She takes codeine.": "Y",
    }
    put({"notes/1.txt": "\n".join(said), "terms.bsv": f"{FEVER}|T184|fever\nC0009214|T121|codeine"})
    put(
        {
            "athena/CONCEPT.csv": "concept_id,concept_name,vocabulary_id,standard_concept,"
            "concept_code\n"
        }
    )
    ctakes("notes", "-o", "marked", "--dictionary", "terms.bsv")
    cli("annotate", "marked", "-o", "out", "--model", model, "--table", "t.csv", "--with-text")
    cli("omop", "t.csv", "--athena", "athena", "-o", "rows.csv")
    with open("rows.csv", encoding="utf-8", newline="") as file:
        rows = sorted(csv.DictReader(file), key=lambda row: int(row["offset"]))
    assert dict(zip(said, (row["term_exists"] for row in rows), strict=True)) == said


def test_a_dictionary_gives_every_id_and_tui(marked):
    features = ("cui", "tui", "preferredText")
    assert mentions(marked[0]["p1/note.txt.xmi"], features) == [
        (FINDING, "fever", [(FEVER, "T184", "Fever")]),
        (FINDING, "cough", [(COUGH, "T184", "cough")]),
        (DISORDER, "heart attack", [(INFARCT, "T047", "Myocardial infarction")]),
        (
            FINDING,
            "heart attack",
            [(INFARCT, t, "Myocardial infarction") for t in ("T033", "T046")],
        ),
        (BARE, "wobbly gait", [("site:gait", "", "wobbly gait")]),
    ]
    [(_, text, [(cui, *_)])] = mentions(marked[0]["p2/note.txt.xmi"])
    assert (text, cui) == ("Sjögren syndrome", "C1527336")


def test_it_writes_sentences_parts_of_speech_chunks_and_negation(marked):
    spans = annotations(marked[0]["p1/note.txt.xmi"])

    def texts(feature, value):
        return {text for _, text, features in spans if features.get(feature) == value}

    assert [kind for kind, _, _ in spans].count("Sentence") == 2
    assert "has" in texts("partOfSpeech", "VBZ")
    assert "a cough" in texts("chunkType", "NP")
    assert texts("polarity", "-1") == {"heart attack"}


def test_a_bad_note_is_named_and_the_others_are_done(marked):
    _, output = marked
    assert "latin.txt: is not UTF-8 text" in output
    assert "utf-16.txt: is not UTF-8 text" in output
    assert "no TUI: 2 of 5" in output
    assert "Documents: 4 done, 2 failed. Annotations with concepts: 8." in output
    assert "Zebediah" not in output


def test_a_models_vocabulary_is_a_dictionary(ctakes, encoder, tmp_path):
    odd = Concept(id="no digits", name="a|b café", tuis=("T023",))
    cuis = ("C0014544", "C0036572")
    term = Concept(id="HP:1", name="seizure", codes=(("HP", "HP:1"), *(("UMLS", c) for c in cuis)))
    model = build([*CONCEPTS, odd, term], tmp_path / "a model?", encoder)
    text = "Pyrexia, wobbly gait, heart attack and a|b café. A seizure."
    write(tmp_path, {"note": text.encode("cp1252")})
    options = ["--model", model, "--default-tui", "33", "--encoding", "windows-1252"]
    ctakes(tmp_path / "note", "-o", tmp_path / "out", *options)
    codes = ("22298006", "D009203")
    assert mentions((tmp_path / "out/note.xmi").read_bytes(), ("cui", "tui", "code")) == [
        (FINDING, "Pyrexia", [(FEVER, "T184", "")]),
        (FINDING, "wobbly gait", [("SITE:7", "T033", "")]),
        (DISORDER, "heart attack", [(INFARCT, "T047", code) for code in codes]),
        (FINDING, "heart attack", [(INFARCT, "T046", code) for code in codes]),
        ("AnatomicalSiteMention", "a|b café", [("no digits", "T023", "")]),
        (FINDING, "seizure", [(cui, "T033", "HP:1") for cui in cuis]),
    ]


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("notes -o out", "either --dictionary or --model"),
        ("notes -o out --dictionary good.bsv --model notes", "either --dictionary or --model"),
        ("nowhere -o out --dictionary good.bsv", "nowhere: does not exist"),
        ("notes -o notes/out --dictionary good.bsv", "within the input"),
        ("notes -o out --model notes", "not a model folder"),
        ("notes -o out --dictionary bad.bsv", "bad.bsv, line 2: 'fever' is not a TUI"),
        ("notes -o out --dictionary empty.bsv", "holds no concepts"),
        ("notes -o out --dictionary good.bsv --extension .rtf", "holds no documents"),
        ("notes -o out --piper unknown.piper", "found for Nothing"),
        ("notes -o out --piper typo.piper", "line 1"),
    ],
)
def test_a_bad_argument_is_named(ctakes, tmp_path, line, cause):
    dictionaries = {"good.bsv": "1|fever", "bad.bsv": "1|fever\n2|fever|Fever", "empty.bsv": "#"}
    pipers = {"unknown.piper": "add Nothing", "typo.piper": "ad FileTreeXmiWriter"}
    write(tmp_path, {"notes/a.txt": "fever"} | dictionaries | pipers)
    assert cause in ctakes(*line.split(), status=1, cwd=tmp_path)


def test_output_is_private_and_a_failed_note_has_none(ctakes, tmp_path):
    notes = {"notes/a.txt": "fever", "notes/p/b.txt": "fever", "notes/p/bad.txt": b"\xff"}
    earlier = {"out/a.txt.xmi": "earlier", "out/p/bad.txt.xmi": "earlier"}
    write(tmp_path, notes | earlier | {"terms.bsv": "1|fever"})
    (tmp_path / "out/a.txt.xmi").chmod(0o644)
    (tmp_path / "notes/lost.txt").symlink_to("nowhere")
    ctakes("notes", "-o", "out", "--dictionary", "terms.bsv", status=3, cwd=tmp_path)
    out = tmp_path / "out"
    modes = {name: (out / name).stat().st_mode & 0o777 for name in files(out)}
    assert modes == {"a.txt.xmi": 0o600, "p/b.txt.xmi": 0o600}


@pytest.mark.parametrize("options", [[], ["--extension", ".txt"]])
def test_a_link_to_a_lost_folder_stops_the_run(ctakes, tmp_path, options):
    write(tmp_path, {"notes/p/a.txt": "fever", "terms.bsv": "1|fever"})
    (tmp_path / "notes/p/ward").symlink_to("unmounted")
    arguments = ["notes", "-o", "out", "--dictionary", "terms.bsv", *options]
    assert "notes/p/ward: cannot be read" in ctakes(*arguments, status=1, cwd=tmp_path)


@pytest.mark.parametrize("id_", ["386661006.0", "N/A", "3.87E8", f"{FEVER};{COUGH}"])
def test_a_mangled_id_is_refused(ctakes, tmp_path, id_):
    write(tmp_path, {"a.txt": "fever", "terms.bsv": f"R50.9|fever\n{id_}|T184|cough"})
    output = ctakes("a.txt", "-o", "out", "--dictionary", "terms.bsv", status=1, cwd=tmp_path)
    assert f"line 2: '{id_}' is not a CUI" in output


def checksums_of(folder, name):
    return {name: manifest_of(folder)["checksums"][name]}


def checksums_of_format_3(folder, name):
    data = (folder / name).read_bytes()
    return {name: hashlib.sha256(b"%d%b" % (len(data), data)).hexdigest()[:32]}


@pytest.mark.parametrize("checksums", [checksums_of, checksums_of_format_3])
def test_a_damaged_model_is_refused(ctakes, model, tmp_path, checksums):
    concepts = (model / "concepts.sqlite").read_bytes()
    manifest = json.dumps({"checksums": checksums(model, "concepts.sqlite")})
    write(tmp_path, {"m/concepts.sqlite": concepts, "m/manifest.json": manifest})
    (tmp_path / "empty").mkdir()
    arguments = ["empty", "-o", "out", "--model", "m"]
    assert "holds no documents" in ctakes(*arguments, status=1, cwd=tmp_path)
    write(tmp_path, {"m/concepts.sqlite": concepts.replace(b"Fever", b"Never")})
    assert "is not as it was written" in ctakes(*arguments, status=1, cwd=tmp_path)


def test_no_licensed_resource_is_fetched(ctakes):
    names = [jar.name for jar in ctakes5_jars().parent.iterdir()]
    assert "ctakes-dictionary-lookup-fast-5.1.0.jar" in names
    assert not [name for name in names if name.startswith("ctakes-resources")]


def test_from_plain_notes_to_links_with_the_starter(ctakes, starter, cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    mark, link = map(shlex.split, documented("ctakes.md", "examples/texts").splitlines())
    ctakes(*mark[1:], MCN_UIMA=MCN_UIMA)
    cli(*link[1:])
    linked = (tmp_path / "linked/clinic-visit.txt.xmi").read_bytes()
    links = {text: set(held) for _, text, held in mentions(linked, ("cui", "disambiguated"))}
    assert links["heart attack"] == {(INFARCT, "true")}


@pytest.fixture(scope="module")
def site(ctakes, model, tmp_path_factory):
    """A site's folder after the three steps, with cTAKES's own runner, reader and BSV classes."""
    folder = tmp_path_factory.mktemp("site")
    lookup, package = (RESOURCES / "lookup.xml").read_text(), "org.apache.ctakes.dictionary.lookup2"
    for ours, theirs in {
        "mcnuima.ctakes.Lookup$Terms": f"{package}.dictionary.BsvRareWordDictionary",
        "mcnuima.ctakes.Lookup$Concepts": f"{package}.concept.BsvConceptFactory",
        "<properties/>": '<properties><property key="bsvPath" value="terms.bsv"/></properties>',
    }.items():
        lookup = lookup.replace(ours, theirs)
    stages = (RESOURCES / "FindMentions.piper").read_text()
    jars = classpath(ctakes5_jars(), ctakes5_jars().parents[1] / "classes")
    java = ["java", "-Dfile.encoding=UTF-8", "-cp", jars, RUN_PIPER]
    write(folder / "notes", NOTES)
    write(
        folder,
        {
            "terms.bsv": DICTIONARY,
            "lookup.xml": lookup,
            "mark.piper": stages + documented("ctakes.md", "add FileTreeXmiWriter"),
            "finish.piper": documented("ctakes.md", "reader XmiTreeReader")
            + "add pretty.html.HtmlTextWriter SubDirectory=pretty",
            "bin/runPiperFile.sh": f'#!/bin/sh\nexec {shlex.join(java)} "$@"',
        },
    )
    (folder / "bin/runPiperFile.sh").chmod(0o755)
    write(folder, {"plain/p3/note.txt": "No pyrexia."})  # the last step reads this one too
    run_command("annotate", folder / "plain", "-o", folder / "linked", "--model", model, "--find")
    script = documented("ctakes.md", "-p mark.piper").replace("/models/site", str(model))
    run("bash", "-c", script.replace("mcn-uima", shlex.quote(str(MCN_UIMA))), cwd=folder)
    return folder


def test_the_script_marks_what_ctakess_own_bsv_classes_mark(ctakes, site):
    ctakes("notes", "-o", "ours", "--dictionary", "terms.bsv", cwd=site)
    ours, theirs = (
        {name: mentions(data, ("cui", "tui")) for name, data in files(site / folder).items()}
        for folder in ("ours", "marked")
    )
    assert ours == theirs
    assert sum(map(len, ours.values())) == 7


@pytest.fixture(scope="module", params=["5.1.0", "6.0.0"])
def results(request, missing, site):
    """What the writers of a release make of our output."""
    if request.param == "5.1.0":
        return site / "results"
    arguments = ["-p", "finish.piper", "-i", "linked", "-o", "results6"]
    run("java", "-cp", fetch_jars(missing, "ctakes6"), RUN_PIPER, *arguments, cwd=site)
    return site / "results6"


def test_the_table_writer_shows_our_concepts(results):
    rows = (results / "table/p1/note_table.BSV").read_text("utf-8").strip().split("\n")[1:]
    cells = {row[-1]: (row[0], row[4], *row[7:9]) for row in (row.split("|") for row in rows)}
    assert cells["fever"] == ("Finding", "false", FEVER, "Fever")
    assert cells["heart attack"][1:3] == ("true", INFARCT)
    assert cells["wobbly gait"] == ("Event", "false", "", "")  # it has no CUI
    assert cells["cough"] == ("Unknown", "false", COUGH, "Cough")  # and this no TUI


def test_the_table_writer_shows_a_found_mention(results):
    rows = (results / "table/p3/note_table.BSV").read_text("utf-8").strip().split("\n")[1:]
    [row] = (row.split("|") for row in rows)
    assert (row[0], row[4], row[7], row[-1]) == ("Finding", "true", FEVER, "pyrexia")


def test_the_html_writers_show_our_concepts(results):
    [page], [pretty] = (
        [path.read_text("utf-8") for path in (results / writer / "p1").glob("*.html")]
        for writer in ("html", "pretty")
    )
    ids = {FEVER, INFARCT, COUGH, "SITE:7"}
    assert {id for id in ids if id in page} == {FEVER, INFARCT}
    assert {id for id in ids if id in pretty} == {FEVER, INFARCT, COUGH}
