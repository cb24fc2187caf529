"""The real starter model, and the examples."""

import re
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from helpers import ROOT, STARTER_ENCODER, cuis_of, note

from mcn_uima import Normalizer
from mcn_uima.training import starter as starter_module
from mcn_uima.training.settings import BuildConfig


def test_everyday_wording(starter):
    links = starter.link(["heart attack", "shortness of breath", "parking garage"])
    assert [link.concept and link.concept.cui for link in links] == ["C0027051", "C0013404", None]


def test_the_ontologys_root_is_not_a_concept(starter):
    assert starter.link(["ALL"])[0].concept is None


def test_a_hub_encoder_is_recorded_with_its_revision_and_pooling(cli, starter, tmp_path):
    (tmp_path / "terms.tsv").write_text("C0015967\tFever\n")
    encoder = STARTER_ENCODER
    assert f" {encoder}, revision" in cli("info", "--model", "starter").stdout
    built = cli("build", tmp_path / "terms.tsv", "-o", tmp_path / "m", "--encoder", encoder)
    assert re.search(r"revision [0-9a-f]{40}\nPooling: +mean", built.stdout)


def test_each_use_says_what_the_starter_is_in_one_line(cli, starter):
    for command in (["link", "fever"], ["info"]):
        [line] = cli(*command, "--model", "starter").stderr.splitlines()
        assert "findings and disorders" in line
        assert "mcn-uima build" in line


def test_common_symptoms_in_easy_forms(starter):
    texts = [
        "dizziness",
        "rash on the skin",
        "diabetes",
        "headaches",
        "fevers",
        "R knee pain",
        "diarhea",
    ]
    names = [
        "Vertigo",
        "Skin rash",
        "Diabetes mellitus",
        "Headache",
        "Fever",
        "Knee pain",
        "Diarrhea",
    ]
    assert [link.concept and link.concept.name for link in starter.link(texts)] == names


def test_seizures_are_not_stated_to_be_epilepsy(starter):
    [link] = starter.link(["seizures"])
    assert (link.concept.cui, link.concept.possible_cuis) == (None, ("C0014544", "C0036572"))
    done = starter.annotate_xmi(note("seizures", "C0036572"))
    assert (done.results[0].outcome, cuis_of(done.xmi)) == ("confirmed", ["C0036572"])


def test_the_examples_hold_wording_that_a_dictionary_would_miss(starter):
    notes = (ROOT / "examples/notes").iterdir()
    results = [r for path in notes for r in starter.annotate_xmi(path.read_bytes()).results]
    linked = [result for result in results if result.outcome == "linked"]
    assert len(linked) == 10
    for result in linked:
        assert result.mention.text.lower() not in map(str.lower, result.link.concept.names)


def test_java_reads_the_annotated_examples(cli, java, starter, tmp_path):
    cli("annotate", ROOT / "examples/notes", "-o", tmp_path, "--model", "starter")
    concepts = {row[2]: row[3] for row in java(tmp_path)}
    assert concepts["trouble swallowing"] == "C0011168"
    assert concepts["pain in lower back"] == "C0024031"
    assert (concepts["aspirin"], concepts["feeling off"]) == ("C0004057", "-")


@pytest.fixture
def small_starter(encoder, tmp_path, monkeypatch):
    """The starter's own code, on a tiny encoder and ontology."""
    obo = tmp_path / "hp.obo"
    obo.write_text("[Term]\nid: HP:1\nname: Fever\nxref: UMLS:C0015967\n[Term]\nid: HP:2\nname: x")
    read = starter_module.read_vocabulary
    monkeypatch.setattr(starter_module, "read_vocabulary", lambda _: read([obo]))
    monkeypatch.setattr(starter_module, "STARTER_CONFIG", BuildConfig(encoder=str(encoder)))
    monkeypatch.setenv("MCN_UIMA_CACHE", str(tmp_path / "cache"))


def test_the_starter_is_built_once_with_a_progress_bar(cli, small_starter):
    first, second = (cli("info", "--model", "starter") for _ in range(2))
    assert ("Encoding" in first.stderr, "Encoding" in second.stderr) == (True, False)
    assert "Concepts:    1\n" in second.stdout


def test_an_offline_machine_keeps_an_earlier_starter(small_starter, monkeypatch, caplog):
    earlier = starter_module.model_folder("starter")
    monkeypatch.setattr(starter_module, "STARTER_CONFIG", BuildConfig(encoder="no such encoder"))
    assert starter_module.model_folder("starter") == earlier
    assert f"{earlier} is used instead" in caplog.text


def test_two_first_uses_at_once_both_succeed(small_starter, tmp_path):
    with ThreadPoolExecutor() as pool:
        folders = set(pool.map(starter_module.model_folder, ["starter"] * 2))
    assert folders == set(filter(Path.is_dir, (tmp_path / "cache").iterdir()))
    assert Normalizer("starter").link(["fever"])[0].concept.cui == "C0015967"


def test_the_real_encoder_gives_the_references_answers(starter):
    texts = [
        "heart attack",
        "Trouble swallowing",
        "parking garage",
        "na\xefve T-cell \u2193",
        "of " * 40,
    ]
    pairs = zip(
        starter.link(texts),
        Normalizer("starter", device="cpu", exact=True).link(texts),
        strict=True,
    )
    for fast, exact in pairs:
        assert (fast.concept, fast.truncated) == (exact.concept, exact.truncated)
        assert fast.similarity == pytest.approx(exact.similarity, abs=5e-6)
