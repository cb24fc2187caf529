"""Other people's XMI."""

from collections import Counter

import pytest
from helpers import assert_only_concepts_changed, cuis_of, files, read

from mcn_uima import Normalizer


@pytest.fixture(scope="module")
def rewriter(plain_model):
    """Gives every mention new concepts: the most that a run can change."""
    return Normalizer(plain_model, threshold=-1, existing="replace", nested="keep")


@pytest.mark.parametrize(
    ("folder", "documents", "mentions"),
    [
        ("ctakes4", 2, 180),
        ("ctakes3-mtsamples", 30, 2_735),
        ("deepphe", 3, 36),
        ("ctakes-fixtures", 3, 97),
        ("format-tests", 148, 0),
        ("other-producers", 2, 0),
        ("webanno-e3c", 19, 0),
    ],
)
def test_only_concepts_change(shared, rewriter, folder, documents, mentions):
    sources = map(read, sorted((shared / "xmi" / folder).rglob("*.xm*")))
    sources = [source for source in sources if b"<typeSystemDescription" not in source]
    edited = []
    for source in sources:
        done = rewriter.annotate_xmi(source)
        ids = {result.id for result in done.results if result.link}
        assert_only_concepts_changed(source, done.xmi, ids)
        assert rewriter.annotate_xmi(done.xmi).xmi == done.xmi
        edited += ids
    assert (len(sources), len(edited)) == (documents, mentions)


def test_the_format_tests_survive_a_mention_being_linked(shared, rewriter):
    """They have no cTAKES mention and so are copied. With one added, they are written anew."""
    added = (
        b'<m:LabMention xmlns:m="http:///org/apache/ctakes/typesystem/type/textsem.ecore" '
        b'xmi:id="900001" sofa="900002" end="5"/><c:Sofa xmlns:c="http:///uima/cas.ecore" '
        b'xmi:id="900002" sofaString="fever"/><c:View xmlns:c="http:///uima/cas.ecore" '
        b'sofa="900002" members="900001"/></xmi:XMI>'
    )
    sources = map(read, (shared / "xmi/format-tests").rglob("*.xm*"))
    sources = [s.replace(b"</xmi:XMI>", added) for s in sources if b"</xmi:XMI>" in s]
    assert len(sources) == 148
    for source in sources:
        done = rewriter.annotate_xmi(source).xmi
        assert cuis_of(done, 900001)
        assert_only_concepts_changed(source, done, {"900001"})


@pytest.mark.parametrize("typesystem", ["ctakes-4.0.0.xml", "ctakes-6.0.0.xml"])
@pytest.mark.parametrize("folder", ["ctakes4", "ctakes3-mtsamples"])
def test_java_finds_the_concept_of_every_mention(
    cli, shared, java, plain_model, rewriter, tmp_path, folder, typesystem
):
    inputs = shared / "xmi" / folder
    options = ["--gunzip", "--existing", "replace", "--threshold", -1, "--nested=keep"]
    cli("annotate", inputs, "-o", tmp_path, "--model", plain_model, *options)
    rows = java(tmp_path, shared / "typesystems" / typesystem)

    expected = Counter(
        (
            path.name.removesuffix(".gz"),
            r.mention.mention_class,
            " ".join(r.mention.text.split()),
            r.link.concept.id if r.link.concept else "-",
        )
        for path in inputs.iterdir()
        for r in rewriter.annotate_xmi(read(path)).results
    )
    assert expected
    assert Counter(tuple(row[:4]) for row in rows) == expected


def test_the_main_job(cli, shared, java, starter, tmp_path):
    inputs = shared / "xmi/ctakes3-mtsamples"
    result = cli("annotate", inputs, "-o", tmp_path, "--model", "starter", "--gunzip")
    rows = java(tmp_path, shared / "typesystems/ctakes-4.0.0.xml")

    scored = [row for row in rows if row[5:] and float(row[5]) > 0]
    counts = {line.split()[1]: line.split()[0] for line in result.stdout.splitlines()[2:]}
    assert "Mentions: 2,735" in result.stdout
    assert (
        len(scored) == sum(int(counts[word]) for word in ("linked", "confirmed", "changed")) > 150
    )
    assert {row[1] for row in scored} == {"DiseaseDisorderMention", "SignSymptomMention"}


def test_deepphes_own_types_take_their_class_from_its_descriptor(shared, model):
    source = read(shared / "xmi/deepphe/doc2.txt.xmi")

    def classes(*typesystems):
        results = Normalizer(model, typesystems=typesystems).annotate_xmi(source).results
        return {result.id: result.mention.mention_class for result in results}

    assert classes()["18023"] == "org.apache.ctakes.cancer.type.textsem.ReceptorStatus"
    assert classes(shared / "typesystems/deepphe-partial.xml")["18023"] == "SignSymptomMention"


def test_broken_files_fail_or_pass_through(cli, shared, model, tmp_path):
    broken = shared / "xmi/broken"
    result = cli("annotate", broken, "-o", tmp_path, "--model", model, status=3)
    assert files(tmp_path) == {
        name: read(broken / name) for name in ("dangling-members.xmi", "duplicate-id.xml")
    }
    assert "no-declaration-start.xmi: is not XML" in result.stderr
    assert "xcas-not-xmi.xml: is XCAS" in result.stderr
