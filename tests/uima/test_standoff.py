"""--standoff, and the command that merges its types with a producer's."""

import io
from dataclasses import replace
from xml.etree import ElementTree

import cassis
import pytest
from helpers import (
    ANNOTATION,
    COUGH,
    FEVER,
    INFARCT,
    ROOT,
    STRING,
    build,
    descriptor,
    features_of,
    marked,
    mention,
    note,
    random_concepts,
    read,
    sofa,
    view,
    without,
    xmi,
)

from mcn_uima import Concept, DocumentError, Normalizer

LINK = "mcnuima.type.ConceptLink"
CTAKES_TYPES = ROOT / "typesystems/ctakes.xml"


def links(data):
    """Each link's features, with its candidates' ids."""
    annotations = [
        dict(e.items()) for e in ElementTree.fromstring(data) if e.tag.endswith("}ConceptLink")
    ]
    for link in annotations:
        link["candidates"] = [
            features_of(data, id)["conceptId"] for id in link["candidates"].split()
        ]
    return annotations


def assert_only_links_were_added(before, after):
    assert without(after, "members", package="mcnuima") == without(before, "members")
    for old, new in zip(
        *(ElementTree.fromstring(d).findall("{*}View") for d in (before, after)), strict=True
    ):
        assert new.get("members", "").startswith(old.get("members", ""))


@pytest.fixture
def merged(cli, tmp_path):
    def merge(*descriptors):
        cli("typesystem", *descriptors, "-o", tmp_path / "merged.xml", "--force")
        return tmp_path / "merged.xml"

    return merge


def test_java_finds_each_link_in_its_mentions_view(java_annotations, merged, model, tmp_path):
    mentions = [mention(10, 3, 15), mention(11, 0, 5, sofa=2), mention(12, 6, 13, sofa=2)]
    sofas = [sofa("\U0001f912 heart attack"), sofa("fever parking", 2, "other")]
    listed = '<cas:View sofa="2"><members href="#11"/><members href="#12"/></cas:View>'
    normalizer = Normalizer(model, standoff=True, top_k=3, cuiless="label")
    (tmp_path / "out").mkdir()
    done = normalizer.annotate_xmi(xmi(*mentions, *sofas, view(10), listed))
    (tmp_path / "out/a.xmi").write_bytes(done.xmi)

    annotations = java_annotations(tmp_path / "out", merged(CTAKES_TYPES), LINK)
    assert [
        (f["view"], f["text"], f["conceptId"], f.get("cui"), f.get("tuis")) for f in annotations
    ] == [
        ("_InitialView", "heart attack", INFARCT, INFARCT, "T047 T046"),
        ("other", "fever", FEVER, FEVER, "T184"),
        ("other", "parking", "CUI-less", None, None),
    ]
    for link, result in zip(annotations, done.results, strict=True):
        assert link["mention"] == "SignSymptomMention"
        assert float(link["probability"]) == pytest.approx(result.link.probability, abs=1e-6)
        assert "candidates.3.conceptId" not in link
        for rank, candidate in enumerate(result.link.candidates):
            assert link[f"candidates.{rank}.preferredText"] == candidate.concept.name
            similarity = float(link[f"candidates.{rank}.similarity"])
            assert similarity == pytest.approx(candidate.similarity, abs=1e-6)


def test_the_producers_concepts_neither_change_nor_count(model):
    done = Normalizer(model, standoff=True).annotate_xmi(source := note("fever", "C9999999"))
    [link] = links(done.xmi)
    assert (link["conceptId"], link["candidates"][0], len(link["candidates"])) == (FEVER, FEVER, 5)
    assert_only_links_were_added(source, done.xmi)


def test_a_cuiless_mention_gets_no_link_by_default(model):
    assert Normalizer(model, standoff=True).annotate_xmi(note("parking")).xmi == note("parking")


def test_a_second_run_rewrites_the_link_and_never_doubles_it(model, encoder, tmp_path):
    def run(source, model, **options):
        normalizer = Normalizer(model, standoff=True, **options)
        done = normalizer.annotate_xmi(source).xmi
        assert normalizer.annotate_xmi(done).xmi == done
        return done

    first = run(note("fever"), model)
    other = build([Concept(id=COUGH, name="fever")], tmp_path / "other", encoder)
    assert run(first, other) == first
    second = run(first, other, existing="replace")
    [link] = links(second)
    assert (link["conceptId"], link["candidates"], "tuis" in link) == (COUGH, [COUGH], False)
    assert second.count(b":Candidate ") == 1
    [cleared] = links(run(second, other, cuiless="clear", threshold=1))
    assert cleared.keys().isdisjoint({"conceptId", "cui", "preferredText"})


@pytest.mark.parametrize(("span", "top_k"), [((6, 11), 1), ((0, 5), 3)])
def test_a_link_follows_a_moved_mention_and_a_new_top_k(model, merged, span, top_k):
    source = xmi(mention(10, 0, 5), sofa("fever fever"), view(10))
    first = Normalizer(model, standoff=True, top_k=1).annotate_xmi(source).xmi
    moved = first.replace(
        b'id="10" sofa="1" begin="0" end="5"', b'id="10" sofa="1" begin="%d" end="%d"' % span
    )
    again = Normalizer(model, standoff=True, top_k=top_k)
    cas = cassis.load_cas_from_xmi(io.BytesIO(moved), cassis.load_typesystem(merged(CTAKES_TYPES)))
    again.annotate_cas(cas)
    for data in (again.annotate_xmi(moved).xmi, cas.to_xmi()):
        [link] = links(data)
        assert (int(link["begin"]), int(link["end"]), len(link["candidates"])) == (*span, top_k)


def test_a_cas_gets_what_its_xmi_gets(model, merged):
    normalizer, source = Normalizer(model, standoff=True), note("heart attack", COUGH)
    cas = cassis.load_cas_from_xmi(io.BytesIO(source), cassis.load_typesystem(merged(CTAKES_TYPES)))
    done = normalizer.annotate_xmi(source)
    assert normalizer.annotate_cas(cas) == done.results
    assert [result.outcome for result in normalizer.annotate_cas(cas)] == ["confirmed"]
    [[ours], [theirs]] = links(done.xmi), links(cas.to_xmi())
    for feature in ("mention", "begin", "end", "conceptId", "preferredText", "candidates"):
        assert ours[feature] == theirs[feature]
    with pytest.raises(DocumentError, match="mcn-uima typesystem"):
        normalizer.annotate_cas(cassis.Cas(cassis.load_typesystem(CTAKES_TYPES)))


@pytest.mark.parametrize(
    ("folder", "descriptors", "mentions"),
    [
        ("clamp", ["clamp-1.2.1.xml"], 2_960),
        ("ctakes4", ["ctakes-4.0.0.xml"], 180),
    ],
)
def test_java_loads_real_output_with_the_merged_types_only(
    cli, shared, java_annotations, merged, plain_model, tmp_path, folder, descriptors, mentions
):
    inputs, out = shared / "xmi" / folder, tmp_path / "out"
    options = ["--model", plain_model, "--standoff", "--gunzip", "--threshold=-1", "--nested=keep"]
    cli("annotate", inputs, "-o", out, *options)
    paths = [shared / "typesystems" / name for name in descriptors]
    annotations = java_annotations(out, merged(*paths), LINK)
    assert len(annotations) == mentions
    assert all(link["conceptId"] == link["candidates.0.conceptId"] for link in annotations)
    with pytest.raises(AssertionError, match="mcnuima"):
        java_annotations(out, paths[0], LINK)
    for path in inputs.iterdir():
        assert_only_links_were_added(read(path), read(out / path.name.removesuffix(".gz")))


@pytest.mark.parametrize(
    ("name", "type_name"), [("test.xmi.xml", "ConceptMention"), ("100_1442.xmi", "DictionaryTerm")]
)
def test_medtagger_and_biomedicus(shared, plain_model, name, type_name):
    source = read(shared / "xmi/other-producers" / name)
    normalizer = Normalizer(
        plain_model, mention_types=[type_name], standoff=True, threshold=-1, nested="keep"
    )
    done = normalizer.annotate_xmi(source).xmi
    assert len(links(done)) == source.count(f":{type_name} ".encode()) > 0
    assert_only_links_were_added(source, done)


def test_imports_are_followed_and_declarations_of_one_type_are_joined(
    cli, java_annotations, merged, model, tmp_path
):
    imports = '<import location="base%20types.xml"/><import name="org.site.Other"/>'
    files = {
        "top.xml": descriptor({"org.site.Drug": (ANNOTATION, {"dose": STRING})}, imports),
        "base types.xml": descriptor({"org.site.Entity": (ANNOTATION, {"kind": STRING})}),
        "other.xml": descriptor(
            {"org.site.Drug": ("org.site.Entity", {"route": STRING})}, name="org.site.Other"
        ),
    }
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    alone = cli("typesystem", tmp_path / "top.xml")
    assert '<import name="org.site.Other"/>' in alone.stdout
    assert "org.site.Other is imported by name" in alone.stderr

    (tmp_path / "a.xmi").write_bytes(marked("site:Drug", "fever", dose="1", route="2", kind="3"))
    options = ["--model", model, "--mention-type=Drug", "--standoff"]
    cli("annotate", tmp_path / "a.xmi", "-o", tmp_path / "out", *options)
    once = merged(tmp_path / "top.xml", tmp_path / "other.xml").read_bytes()
    [link] = java_annotations(tmp_path / "out", tmp_path / "merged.xml", LINK)
    assert (link["mention"], link["cui"]) == ("Drug", FEVER)
    assert merged(tmp_path / "merged.xml").read_bytes() == once


@pytest.mark.parametrize(
    ("second", "message"),
    [
        (("uima.cas.StringList", {}), "b.xml: derives a.A from"),
        ((ANNOTATION, {"x": "uima.cas.Integer"}), "b.xml: makes a.A:x a uima.cas.Integer"),
    ],
)
def test_declarations_that_disagree_are_refused(cli, tmp_path, second, message):
    (tmp_path / "a.xml").write_text(descriptor({"a.A": (ANNOTATION, {"x": STRING})}))
    (tmp_path / "b.xml").write_text(descriptor({"a.A": second}))
    stderr = cli("typesystem", tmp_path / "a.xml", tmp_path / "b.xml", status=1).stderr
    assert message in stderr


def test_types_that_java_would_miss_are_named(cli, tmp_path):
    (tmp_path / "a.xml").write_text(descriptor({"a.A": ("a.Base", {"x": "a.Range", "y": STRING})}))
    imports = f'<import location="{(tmp_path / "a.xml").as_uri()}"/>'
    (tmp_path / "b.xml").write_text(descriptor({}, imports))
    assert cli("typesystem", tmp_path / "b.xml").stderr.endswith(": a.Base, a.Range.\n")


def test_a_file_is_overwritten_only_with_force(cli, merged):
    assert "--force" in cli("typesystem", "-o", merged(), status=1).stderr


def test_a_score_that_rounding_took_past_1_is_written(encoder, tmp_path):
    concepts = random_concepts(100)
    twins = [
        replace(each, id=f"C9{each.id[2:]}", synonyms=each.synonyms[::-1]) for each in concepts
    ]
    model = build([*concepts, *twins], tmp_path / "m", encoder)
    normalizer = Normalizer(model, standoff=True)
    for name in (name for concept in concepts for name in concept.names):
        [link] = links(normalizer.annotate_xmi(note(name)).xmi)
        assert link["similarity"] == "1.000000"
