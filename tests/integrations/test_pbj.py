"""The annotator for cTAKES's Python bridge, called as the bridge calls it."""

import os
import subprocess
import sys

import cassis
import pytest
from helpers import COUGH, FEVER, ROOT, concept, cuis_of, mention, note, sofa, view, write, xmi
from pbj_pipeline import start

from mcn_uima import McnError, Normalizer
from mcn_uima.pbj import McnAnnotator

TYPES = cassis.load_typesystem(ROOT / "typesystems/ctakes.xml")


def load(data):
    return cassis.load_cas_from_xmi(data.decode(), TYPES)


@pytest.fixture
def annotator(model):
    return start(McnAnnotator(threshold=0.99), "--mcn_model", model)


def test_bad_documents_are_passed_on_and_logged_without_text(annotator, caplog):
    foreign, broken, good = cassis.Cas(), load(note("fever", COUGH)), load(note("fever"))
    for annotation in broken.select("SignSymptomMention"):
        annotation.ontologyConceptArr.elements[0].score = "Zebediah"
        annotation.ontologyConceptArr.elements[0].cui = FEVER
    faulty = load(xmi(mention(10, 0, 1), sofa(" Zebediah"), view(10)))
    for cas in (foreign, broken, faulty, good):
        assert annotator.process(cas) is cas
    annotator.collection_process_complete()

    assert cuis_of(good.to_xmi()) == [FEVER]
    first, second, third, summary = caplog.messages
    assert first.startswith("Document 1 is not a cTAKES CAS")
    assert second.startswith("Document 2 could not be processed: TypeError at ")
    assert third == "Document 3: mention 10 covers no text. Left alone: 1 mention."
    assert summary == "Documents: 2 annotated, 2 failed. Mentions: 1 faulty, 1 linked."
    assert "Zebediah" not in caplog.text


def test_a_pipeline_that_ends_early_still_gets_its_counts(annotator, caplog):
    annotator.process(load(note("fever")))
    annotator.handle_exception(object(), OSError(), False)
    assert caplog.messages == ["Documents: 1 annotated, 0 failed. Mentions: 1 linked."]


def test_the_model_has_no_default_but_the_environments(model, monkeypatch):
    monkeypatch.delenv("MCN_UIMA_MODEL", raising=False)
    with pytest.raises(McnError, match="--mcn_model"):
        start(McnAnnotator())
    monkeypatch.setenv("MCN_UIMA_MODEL", str(model))
    assert cuis_of(start(McnAnnotator()).process(load(note("cough"))).to_xmi()) == [COUGH]


@pytest.mark.parametrize("release", ["0.7.6", "0.9.1"])
def test_with_the_bridges_cassis_java_reads_what_annotate_would_write(
    release, missing, shared, java, model, tmp_path
):
    folder = ROOT / f".venv/cassis-{release}"
    if not folder.is_dir():
        missing(f"needs: pip install --target .venv/cassis-{release} dkpro-cassis=={release}")
    sources = {"real.xmi": min((shared / "xmi/ctakes4").iterdir()).read_bytes()}
    # An emoji, a shared concept, and a sofa whose id is the one that a new concept could get.
    mentions = mention(10, 3, 8, 20, sofa=21), mention(11, 9, 14, 20, sofa=21)
    text = sofa("\U0001f912 fever cough", 21)
    sources["own.xmi"] = xmi(*mentions, concept(20, COUGH), text, view("10 11", 21))
    write(tmp_path / "in", sources)
    types = shared / "typesystems/ctakes-6.0.0.xml"

    command = [sys.executable, ROOT / "tests/pbj_pipeline.py", types, tmp_path / "in"]
    done = subprocess.run(
        [*command, tmp_path / "out/bridge", "--mcn_model", model],
        env=os.environ | {"PYTHONPATH": os.pathsep.join(map(str, [folder, ROOT]))},
        capture_output=True,
        text=True,
    )
    assert done.stdout == f"{release}\n"
    assert "Documents: 2 annotated, 2 failed." in done.stderr

    normalizer = Normalizer(model, threshold=-1, existing="replace")
    write(tmp_path / "out/xmi", {n: normalizer.annotate_xmi(s).xmi for n, s in sources.items()})
    rows = java(tmp_path / "out", types)
    ours, expected = (
        sorted((row[0].removeprefix(way), *row[1:5]) for row in rows if row[0].startswith(way))
        for way in ("bridge", "xmi")
    )
    assert ours == expected
    assert len(ours) >= 92  # a CUI-less mention keeps all the dictionary's concepts
    assert ("/own.xmi", "SignSymptomMention", "fever", FEVER, "Fever") in ours
