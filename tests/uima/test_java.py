"""Java UIMA 2 and 3 load what we write, strictly, in the cases where it is particular."""

import hashlib
import subprocess

import pytest
from ctakes_tools import mentions, uima_jars
from helpers import (
    COUGH,
    CTAKES,
    FEVER,
    INFARCT,
    ROOT,
    concept,
    element,
    mention,
    note,
    sofa,
    view,
    xmi,
)

from mcn_uima import Normalizer


@pytest.fixture(params=[2, 3], ids=["UIMA 2", "UIMA 3"])
def java(request, missing, java):
    """Load a folder strictly with the example program."""
    if request.param == 2:
        return java
    command = ["java", "-cp", uima_jars(missing, 3), ROOT / "examples/PrintConcepts.java"]

    def read(folder, typesystem=ROOT / "typesystems/ctakes.xml"):
        done = subprocess.run([*command, typesystem, folder], capture_output=True)
        assert done.returncode == 0, done.stderr.decode()
        return [line.split("\t") for line in done.stdout.decode().split("\n")[:-1]]

    return read


def write(normalizer, folder, documents):
    folder.mkdir(exist_ok=True)
    for name, source in documents.items():
        (folder / name).write_bytes(normalizer.annotate_xmi(source).xmi)


def test_java_finds_each_kind_of_concept(java, model, tmp_path):
    controls = xmi(mention(10, 4, 9), sofa("TEXT"), view("10"), version="1.1")
    documents = {
        "cleared": note("parking", COUGH),
        "emoji": xmi(mention(10, 4, 17), sofa("\U0001f912\r\nheart\r\nattack"), view("10")),
        "no-cui": note("wobbly gait"),
        "undeclared": note("fever").replace(f'xmlns:refsem="{CTAKES}refsem.ecore"'.encode(), b""),
        "xml-1.1": controls.replace(b"TEXT", b"&#12;&#146;&#8232;&#133;fever"),
    }
    write(Normalizer(model, cuiless="clear"), tmp_path, documents)
    assert [[row[0], *row[2:4]] for row in java(tmp_path)] == [
        ["cleared", "parking", "-"],
        ["emoji", "heart attack", INFARCT],
        ["no-cui", "wobbly gait", "SITE:7"],
        ["undeclared", "fever", FEVER],
        ["xml-1.1", "fever", FEVER],
    ]


@pytest.mark.parametrize(
    ("version", "filler"),
    [
        ("1.1", "\f\x01\x92\x85\u2028\r\n\U0001f912"),
        ("1.0", "Well. é\n" * 1_400_000),
        ("1.1", "Page one.\f\x92" * 1_000_000),
    ],
    ids=["controls", "over 10 MB", "both"],
)
def test_javas_text_comes_back_to_java_whole(
    cli, run_java, java_annotations, model, tmp_path, version, filler
):
    types, text = ROOT / "typesystems/ctakes.xml", f"{filler}fever".encode()
    (tmp_path / "text").write_bytes(text)
    files = (types, tmp_path / "text", tmp_path / "note.xmi")
    run_java("uimaj-core.jar", "tests/java/WriteNote.java", *files, version)
    written = files[2].read_bytes().decode()
    assert f'version="{version}"' in written[:30]
    # Java writes these two raw, and so would itself read them back as spaces.
    files[2].write_bytes(written.translate({0x85: "&#133;", 0x2028: "&#8232;"}).encode())

    cli("annotate", files[2], "-o", tmp_path / "out", "--model", model)
    lab = "org.apache.ctakes.typesystem.type.textsem.LabMention"
    [found] = java_annotations(tmp_path / "out", types, lab)
    assert (found["text"], found["ontologyConceptArr.0.cui"]) == ("fever", FEVER)
    assert found["document"] == hashlib.sha256(text).hexdigest()


def test_a_site_may_keep_its_concept_arrays_apart(java, model, normalizer, tmp_path):
    types = tmp_path / "types.xml"
    flag = "</elementType><multipleReferencesAllowed>true</multipleReferencesAllowed>"
    types.write_text((ROOT / "typesystems/ctakes.xml").read_text().replace("</elementType>", flag))
    held = mention(10, 0, 5, "30") + element("cas:FSArray", id=30, elements=20) + concept(20, COUGH)
    write(normalizer, tmp_path / "out", {"seen": xmi(held, sofa("fever"), view("10"))})
    write(Normalizer(model, typesystems=[types]), tmp_path / "out", {"declared": note("fever")})
    assert [row[3] for row in java(tmp_path / "out", types)] == [FEVER, FEVER]


def test_java_finds_our_concepts_in_real_ctakes_output(java, shared, model, tmp_path):
    source = min((shared / "xmi/ctakes4").iterdir()).read_bytes()
    annotated = Normalizer(model, threshold=-1, existing="replace").annotate_xmi(source)
    (tmp_path / "note.xmi").write_bytes(annotated.xmi)
    rows = java(tmp_path, shared / "typesystems/ctakes-6.0.0.xml")
    written = [
        (kind, " ".join(text.split()), id)
        for kind, text, concepts in mentions(annotated.xmi, ("cui", "code"))
        for id in {cui or code for cui, code in concepts}
    ]
    assert {tuple(row[1:4]) for row in rows if row[3] != "-"} == set(written)
    assert mentions(annotated.xmi) != mentions(source)


def test_the_java_check_is_strict(java, tmp_path):
    (tmp_path / "a.xmi").write_bytes(note("fever").replace(b"begin=", b'invented="1" begin='))
    with pytest.raises(AssertionError, match="invented"):
        java(tmp_path)
