"""--mention-type, --concept-feature, --iri-prefix and --view."""

import io

import cassis
import pytest
from helpers import (
    ANNOTATION,
    COUGH,
    FEVER,
    INFARCT,
    OLD_INFARCT,
    ROOT,
    STRING,
    UNKNOWN,
    build,
    cuis_of,
    descriptor,
    element,
    features_of,
    marked,
    mention,
    read,
    sofa,
    view,
    without,
    xmi,
)

from mcn_uima import Concept, DocumentError, Normalizer

IRI = "https://example.org/umls/"
OBO = "http://purl.obolibrary.org/obo/"
LAYER = {"mention_types": ["org.site.Entity"], "concept_feature": "code"}
TYPES = descriptor(
    {
        "org.site.Entity": (ANNOTATION, {"code": STRING, "count": "uima.cas.Integer"}),
        "org.site.Drug": ("org.site.Entity", {}),
    }
)


@pytest.fixture
def types(tmp_path):
    (tmp_path / "types.xml").write_text(TYPES)
    return tmp_path / "types.xml"


@pytest.fixture
def annotate(cli, model, tmp_path):
    def run(source, *options, status=0):
        (tmp_path / "a.xmi").write_bytes(source)
        command = ["annotate", tmp_path / "a.xmi", "-o", tmp_path / "out", "--model", model]
        return cli(*command, "--force", *options, status=status).stderr

    return run


@pytest.mark.parametrize(
    ("text", "before", "options", "outcome", "after"),
    [
        ("fever", None, {}, "linked", FEVER),
        ("fever", COUGH, {}, "changed", FEVER),
        ("fever", f"{COUGH} {FEVER}", {}, "narrowed", FEVER),
        ("fever", UNKNOWN, {}, "kept", UNKNOWN),
        ("fever", f"{COUGH}|HP:9", {}, "kept", f"{COUGH}|HP:9"),
        ("fever", f"{FEVER};SITE:7", {}, "narrowed", FEVER),
        ("wobbly gait", None, {"iri_prefix": OBO}, "linked", OBO + "SITE_7"),
        ("fever", OBO + "SITE_7", {"iri_prefix": IRI}, "kept", OBO + "SITE_7"),
        ("fever", COUGH, {"existing": "skip"}, "kept", COUGH),
        ("heart attack", OLD_INFARCT, {}, "superseded", INFARCT),
        ("wobbly gait", "", {}, "linked", "SITE:7"),
        ("parking", COUGH, {}, "cuiless", COUGH),
        ("parking", COUGH, {"cuiless": "clear"}, "cuiless", None),
        ("parking", None, {"cuiless": "label", "iri_prefix": IRI}, "cuiless", "CUI-less"),
        ("heart attack", IRI + COUGH, {"iri_prefix": IRI}, "changed", IRI + INFARCT),
        ("fever", FEVER, {"iri_prefix": IRI}, "confirmed", IRI + FEVER),
        ("fever", f"urn:other:{COUGH}", {"iri_prefix": IRI}, "kept", f"urn:other:{COUGH}"),
    ],
)
def test_a_string_feature_in_xmi_and_in_a_cas(model, text, before, options, outcome, after):
    normalizer = Normalizer(model, **LAYER, **options)
    source = marked("site:Entity", text, **({} if before is None else {"code": before}))
    done = normalizer.annotate_xmi(source)
    assert (done.results[0].outcome, features_of(done.xmi).get("code")) == (outcome, after)
    assert without(done.xmi, "code") == without(source, "code")
    assert normalizer.annotate_xmi(done.xmi).xmi == done.xmi

    cas = cassis.load_cas_from_xmi(io.BytesIO(source), cassis.load_typesystem(TYPES))
    assert normalizer.annotate_cas(cas) == done.results
    assert [entity.code for entity in cas.select("org.site.Entity")] == [after]


def test_an_obo_iri_has_the_terms_id_even_where_that_took_a_cui(encoder, tmp_path):
    fever = Concept(id=FEVER, name="fever", alternate_ids=(UNKNOWN, "HP:0001945"))
    model = build([fever], tmp_path / "m", encoder)
    done = Normalizer(model, **LAYER, iri_prefix=OBO).annotate_xmi(marked("site:Entity", "fever"))
    assert features_of(done.xmi) == {"code": OBO + "HP_0001945"}


@pytest.mark.filterwarnings("ignore:Trying to add feature")
def test_a_feature_that_cassis_renames(model):
    cas = cassis.Cas(cassis.load_typesystem(TYPES.replace("code", "type")), sofa_string="fever")
    cas.add(entity := cas.typesystem.get_type("org.site.Entity")(begin=0, end=5))
    Normalizer(model, **LAYER | {"concept_feature": "type"}).annotate_cas(cas)
    assert entity.type_ == FEVER


def test_each_type_must_be_known_to_have_the_feature(annotate, types):
    entity = element("site:Entity", id=10, sofa=1, end=5, code=COUGH)
    source = xmi(
        entity,
        *(mention(11 + n, 0, 5, tag=f"site:{t}") for n, t in enumerate(["Event", "Drug"])),
        sofa("fever"),
    )
    options = ["--mention-type=Entity", "--mention-type=Event", "--concept-feature=code"]
    [_, _, warning] = annotate(source, *options, "--typesystem", types).splitlines()
    assert warning.startswith("No org.site.Event had the feature `code`")


def test_a_feature_in_a_child_element_is_read_and_a_list_is_not_overwritten(model):
    def annotated(children):
        source = marked("site:Entity", "fever").replace(
            b'"5"/>', b'"5">%b</site:Entity>' % children
        )
        return Normalizer(model, **LAYER).annotate_xmi(source)

    done = annotated(f"<code>{COUGH}</code>".encode())
    assert (done.results[0].outcome, COUGH.encode() in done.xmi) == ("changed", False)
    assert annotated(b"<code>a</code><code>b</code>").results[0].outcome == "faulty"


def test_only_the_named_types_and_their_declared_subtypes_are_mentions(model, types):
    tags = ["site:Entity", "site:Drug", "textsem:LabMention"]
    source = xmi(*(mention(10 + n, 0, 5, tag=tag) for n, tag in enumerate(tags)), sofa("fever"))

    def mention_ids(name, *typesystems):
        layer = LAYER | {"mention_types": [name], "typesystems": typesystems}
        return [result.id for result in Normalizer(model, **layer).annotate_xmi(source).results]

    assert (
        mention_ids("org.site.Entity") == mention_ids("Entity") == mention_ids("entity") == ["10"]
    )
    assert mention_ids("Entity", types) == ["10", "11"]


def test_a_short_name_of_two_types_is_refused(model):
    source = xmi(*(mention(10, 0, 5, tag=f"{p}:Entity") for p in ("site", "clamp")), sofa("fever"))
    with pytest.raises(DocumentError, match=r"Name one of edu.*Entity, org\.site\.Entity"):
        Normalizer(model, **LAYER | {"mention_types": ["Entity"]}).annotate_xmi(source)


def test_a_feature_that_java_would_refuse_is_caught(annotate, types):
    source, named = marked("site:Entity", "fever", code=COUGH), "--mention-type=Entity"
    assert "`Code` as `code`" in annotate(source, named, "--concept-feature=Code", status=3)
    assert "Features seen: code." in annotate(source, named, "--concept-feature=cui")
    log = annotate(source, named, "--concept-feature=code")
    assert log.count("\n") == 2  # the threshold and the device
    for feature in ("cui", "count"):
        options = (named, f"--concept-feature={feature}", "--typesystem", types)
        assert f"no string feature `{feature}`. It has: code." in annotate(
            source, *options, status=2
        )


def test_a_type_or_view_that_no_document_has_is_named_with_those_there_are(annotate):
    source = marked("site:Entity", "fever")
    options = ["--mention-type=Entity", "--mention-type=Drug", "--standoff", "--view=gold"]
    messages = annotate(source, *options)
    assert "the type Drug. Annotation types seen: org.site.Entity (1)." in messages
    assert "the view gold. Views seen: _InitialView." in messages


@pytest.mark.parametrize(
    "options",
    [
        "--mention-type=A",
        "--concept-feature=a",
        "--mention-type=A --concept-feature=a --standoff",
        "--mention-type=A --concept-feature=begin",
        "--mention-type=A --concept-feature=ontologyConceptArr",
        "--mention-type=A --concept-feature=a:b",
        "--mention-type=A --concept-feature=a --iri-prefix=",
        "--iri-prefix=urn:",
        "--top-k=3",
        "--standoff --top-k=0",
    ],
)
def test_options_that_do_not_go_together(annotate, options):
    last = options.split()[-1].partition("=")[0]
    assert last in annotate(b"", *options.split(), status=2).splitlines()[-1]


def test_views_are_picked_by_name(model):
    sofas = [sofa("fever"), sofa("cough", 2, "gold")]
    source = xmi(mention(10, 0, 5), mention(11, 0, 5, sofa=2), *sofas, view(10), view(11, 2))
    normalizer = Normalizer(model, views=["gold"])
    done = normalizer.annotate_xmi(source)
    assert (cuis_of(done.xmi, 10), cuis_of(done.xmi, 11)) == ([], [COUGH])
    types = cassis.load_typesystem(ROOT / "typesystems/ctakes.xml")
    assert normalizer.annotate_cas(cassis.load_cas_from_xmi(source.decode(), types)) == done.results


def test_webanno_with_a_model_that_covers_only_some_classes(cli, shared, starter, tmp_path):
    inputs = shared / "xmi/webanno-e3c"
    layer = ["--mention-type=webanno.custom.CLINENTITY", "--concept-feature=entityID"]
    options = [*layer, "--iri-prefix", IRI, "--existing=replace", "--model=starter"]
    summary = cli("annotate", inputs, "-o", tmp_path, *options).stdout
    assert "Mentions: 254" in summary
    assert "does not cover" not in summary
    assert features_of(read(tmp_path / "EN100006.xml"), 4858) == {"entityID": IRI + FEVER}
    for path in inputs.iterdir():
        assert without(read(tmp_path / path.name), "entityID") == without(read(path), "entityID")
