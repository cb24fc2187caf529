"""The ways in which XMI can be written, damaged or wrong."""

import re

import pytest
from helpers import (
    COUGH,
    CTAKES,
    FEVER,
    assert_only_concepts_changed,
    concept,
    concepts_of,
    cuis_of,
    element,
    mention,
    note,
    sofa,
    view,
    xmi,
)

from mcn_uima import DocumentError

M, S, V = mention(10, 0, 5), sofa("fever"), view("10")
OPEN = '<textsem:SignSymptomMention xmi:id="10" sofa="1" end="5">'
NOTE = xmi(M, S, V)


@pytest.mark.parametrize(
    "source",
    [
        pytest.param(xmi(S, M, V), id="sofa first"),
        pytest.param(xmi(M, S), id="no view"),
        pytest.param(xmi(M, S, view("10 11 12")), id="dangling members"),
        pytest.param(xmi(M, element("site:Token", id=1, sofa=1), S, V), id="sofa shares its id"),
        pytest.param(xmi(mention(10, 0, 5, "0"), S, V), id="null concept"),
        pytest.param(xmi(M, element("site:Last", id=2**31 - 1), S, V), id="highest id"),
        pytest.param(
            xmi(M, '<cas:Sofa xmi:id="1"><sofaString>fe<![CDATA[ver]]></sofaString></cas:Sofa>', V),
            id="text as a child",
        ),
        pytest.param(
            xmi(M, S, '<cas:View sofa="1"><members href="#10"/></cas:View>'),
            id="members as children",
        ),
        pytest.param(
            xmi(
                f'{OPEN}<ontologyConceptArr href="#20"/></textsem:SignSymptomMention>',
                concept(20, COUGH),
                S,
                V,
            ),
            id="concepts as children",
        ),
        pytest.param(
            xmi("<!-- a --><?pi b?>", M, "\n <x y='&lt;'>z</x>", S, V), id="unknown things"
        ),
        pytest.param(NOTE.replace(b"textsem:", b"t2:").replace(b":textsem", b":t2"), id="prefix"),
        pytest.param(NOTE.replace(f"{CTAKES}refsem".encode(), b"urn:other"), id="refsem is taken"),
        pytest.param(b"\xef\xbb\xbf" + NOTE, id="byte-order mark"),
        pytest.param(NOTE.decode().replace("UTF-8", "UTF-16").encode("utf-16"), id="UTF-16"),
        pytest.param(NOTE.partition(b"?>")[2], id="no declaration"),
        pytest.param(xmi(M, sofa("fever" + " " * 11_000_000), V), id="11 MB of text"),
    ],
)
def test_forms_of_xmi(normalizer, source):
    done = normalizer.annotate_xmi(source).xmi
    assert cuis_of(done) == [FEVER]
    assert done.startswith(b'<?xml version="1.0" encoding="UTF-8"?>')
    assert_only_concepts_changed(source, done, {"10"})


def test_comments_around_the_root_stay(normalizer):
    done = normalizer.annotate_xmi(NOTE.replace(b"?>", b"?><!--before-->") + b"<!--after-->").xmi
    assert b"<!--before--><xmi:XMI" in done
    assert b"</xmi:XMI><!--after-->" in done


def test_a_new_id_is_a_java_int_that_nothing_dangles_at(normalizer):
    assert b'ontologyConceptArr="13"' in normalizer.annotate_xmi(xmi(M, S, view("10 11 12"))).xmi
    last = element("site:Last", id=2**31 - 1)
    assert b'ontologyConceptArr="3"' in normalizer.annotate_xmi(xmi(M, last, S, V)).xmi


@pytest.mark.parametrize(
    "referrer",
    [
        element("refsem:Event", id=30, ontologyConcept=20),
        element("site:Thing", id=30, anything="7 20"),
        '<site:Thing xmi:id="30"><anything href="#20"/></site:Thing>',
        '<site:Thing xmi:id="30" anything="2&#48;"/>',
        view("20"),
    ],
)
def test_a_concept_stays_while_anything_may_refer_to_it(normalizer, referrer):
    source = xmi(mention(10, 0, 5, "20"), concept(20, FEVER), S, referrer, V)
    done = normalizer.annotate_xmi(source).xmi
    assert concept(20, FEVER).encode() in done
    assert concepts_of(done)[0]["disambiguated"] == "true"


@pytest.mark.parametrize("encoding", ["UTF-8", "UTF-16"])
@pytest.mark.parametrize("text", ["fever", "fever 20"])
def test_a_concept_that_only_edited_mentions_had_goes(normalizer, text, encoding):
    mentions = (mention(id_, 0, 5, "20") for id_ in (10, 11))
    source = xmi(*mentions, concept(20, FEVER), sofa(text), view("10 11 21")).decode()
    done = normalizer.annotate_xmi(source.replace("UTF-8", encoding).encode(encoding)).xmi
    assert re.findall(rb'Concept xmi:id="(\d+)"', done) == [b"22", b"23"]


@pytest.mark.parametrize(
    ("parts", "fault"),
    [
        ([mention(10, 0, 6), S, V], "ends at 6, but its text has 5 characters"),
        ([mention(10, 4, 2), S, V], "impossible offsets"),
        ([mention(10, -1, 5), S, V], "impossible offsets"),
        ([mention(10, "x", 5), S, V], "not integers"),
        ([mention(10, 2, 2), S, V], "covers no text"),
        ([M, sofa("     "), V], "covers no text"),
        ([M, sofa("feve\U0001f912"), V], "splits a character"),
        ([M, V], "has no sofa"),
        ([M, element("cas:Sofa", id=1, sofaURI="file:note.txt"), V], "no text in this file"),
        ([M, S, sofa("cough"), V], "several sofas"),
        ([M, element("site:Token", id=10), S, V], "shares its id"),
        ([M, S, view("")], "in no view"),
        ([mention(10, 0, 5, "20"), S, V], "missing"),
        ([mention(10, 0, 5, "20"), concept(20, FEVER), concept(20, COUGH), S, V], "shares its id"),
    ],
)
def test_a_faulty_mention_is_left_alone(normalizer, parts, fault):
    done = normalizer.annotate_xmi(xmi(*parts))
    [result] = done.results
    assert (result.outcome, done.xmi) == ("faulty", xmi(*parts))
    assert result.fault.startswith("mention 10 ")
    assert fault in result.fault


SECRET = note("Mrs Secret has fever")
LAUGHS = "".join(f'<!ENTITY e{n + 1} "{f"&e{n};" * 10}">' for n in range(12))


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        (b"", "empty"),
        (SECRET[: SECRET.index(b"has fever")], "cut off"),
        (SECRET[:-4], "cut off"),
        (b"Mrs Secret has fever", "not XML"),
        (b"<Secret/>", "not XMI"),
        (
            SECRET.replace(b"Secret", b"&Secret;"),
            "not well-formed XML: undeclared entity at line 1",
        ),
        (SECRET.replace(b"Secret", b"Secret\xff"), "not well-formed"),
        (SECRET.replace(b"Secret", b"Secret&#12;"), "not well-formed"),
        (SECRET.replace(b"UTF-8", b"Secret"), "not well-formed"),
        (SECRET.replace(b"xmlns:textsem", b"xmlns:other"), "not well-formed"),
        (b'<CAS version="2"><uima.cas.Sofa sofaString="Secret"/></CAS>', "XCAS"),
        (xmi(M, S, element("cas:View", sofa=1, added_members=10)), "delta CAS"),
        (SECRET.replace(b"?>", b'?><!DOCTYPE x SYSTEM "x.dtd">'), "DOCTYPE"),
        (f'<!DOCTYPE x [<!ENTITY e0 "ha">{LAUGHS}]><x y="&e12;"/>'.encode("utf-16"), "DOCTYPE"),
        (xmi(sofa("\ufdd0"), version="1.1"), "noncharacter"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_document_gives_its_cause_and_no_text(normalizer, source, cause):
    with pytest.raises(DocumentError, match=cause) as caught:
        normalizer.annotate_xmi(source)
    assert "Secret" not in str(caught.value)


def test_results_do_not_print_the_text(normalizer):
    assert "Secret" not in repr(normalizer.annotate_xmi(SECRET))


def test_xml_1_1_keeps_its_character_references(normalizer):
    text = "&#12;&#146;&#8232;&#133;heart&#12;attack"
    source = xmi("<!--&#xC;-->", mention(10, 4, 16), sofa("TEXT"), V, version="1.1")
    done = normalizer.annotate_xmi(source.replace(b"TEXT", text.encode()))
    assert (done.results[0].mention.text, done.results[0].outcome) == ("heart\fattack", "linked")
    assert done.xmi.startswith(b'<?xml version="1.1"')
    assert f'"{text}"'.encode() in done.xmi
    assert b"<!--&#xC;-->" in done.xmi


def test_the_comparison_notices_other_changes(normalizer):
    done = normalizer.annotate_xmi(NOTE).xmi
    for changed, edited in [
        (done, set()),
        (done.replace(b'"fever"', b'"fever "'), {"10"}),
        (done.replace(b'<cas:NULL xmi:id="0"/>', b""), {"10"}),
        (done.replace(b'end="5"', b'end="5" confidence="1"'), {"10"}),
    ]:
        with pytest.raises(AssertionError):
            assert_only_concepts_changed(NOTE, changed, edited)


@pytest.mark.parametrize("id_", [10, 20], ids=["mention", "concept"])
@pytest.mark.parametrize(
    "twin",
    [
        "<site:Token xmi:id = '{}0'/>",
        '<site:Token xmi:id="{}&#48;"/>',
        '<site:Token xmlns:x="http://www.omg.org/XMI" x:id="{}0"/>',
        '<site:Token xmi:id\x85="{}0"/>',
    ],
)
def test_a_shared_id_is_seen_however_it_is_written(normalizer, twin, id_):
    parts = mention(10, 0, 5, "20"), concept(20, COUGH), twin.format(id_ // 10), S, V
    [result] = normalizer.annotate_xmi(xmi(*parts, version="1.1")).results
    assert "shares its id" in result.fault


def test_what_only_looks_like_a_shared_id_is_no_fault(normalizer):
    source = xmi(M, '<!-- xmi:id="10" -->', '<site:Token xmi:id="30" site:id="10"/>', S, V)
    assert cuis_of(normalizer.annotate_xmi(source).xmi) == [FEVER]


def test_a_concept_with_an_id_that_is_no_number_stays_while_it_is_shared(normalizer):
    referrer = element("refsem:Event", id=30, ontologyConcept="c.1")
    source = xmi(mention(10, 0, 5, "c.1"), concept("c.1", COUGH), referrer, S, V)
    done = normalizer.annotate_xmi(source).xmi
    assert cuis_of(done) == [FEVER]
    assert concept("c.1", COUGH).encode() in done


def test_a_mention_has_its_offsets_in_code_points(normalizer):
    text = "\U0001f912\U00020000 fever \U0001f912 cough"
    source = xmi(mention(10, 5, 10), mention(11, 14, 19), sofa(text), view("10 11"))
    mentions = [result.mention for result in normalizer.annotate_xmi(source).results]
    assert [(m.text, m.begin, m.end) for m in mentions] == [("fever", 3, 8), ("cough", 11, 16)]
    assert {m.document for m in mentions} == {text}
