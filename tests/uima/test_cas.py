"""What is particular to a CAS in memory. test_properties.py compares it with XMI."""

import cassis
import pytest
from helpers import COUGH, FEVER, ROOT, note

from mcn_uima import DocumentError, Normalizer

LAB = "org.apache.ctakes.typesystem.type.textsem.LabMention"


@pytest.fixture
def types():
    return cassis.load_typesystem(ROOT / "typesystems/ctakes.xml")


def test_a_cas_brings_its_own_subtypes(normalizer, types):
    vital = types.create_type("org.site.Vital", LAB)
    cas = cassis.Cas(types, sofa_string="\U0001f912 fever")
    valid, faulty = vital(begin=2, end=7), vital(begin=2, end=70)
    cas.add_all([valid, faulty])
    assert [result.outcome for result in normalizer.annotate_cas(cas)] == ["linked", "faulty"]
    assert [concept.cui for concept in valid.ontologyConceptArr.elements] == [FEVER]
    assert faulty.ontologyConceptArr is None


def test_cassis_reads_a_cleared_mention(model, types):
    done = Normalizer(model, cuiless="clear").annotate_xmi(note("parking", COUGH))
    cas = cassis.load_cas_from_xmi(done.xmi.decode(), types)
    [mention] = cas.select(LAB.replace("Lab", "SignSymptom"))
    assert mention.ontologyConceptArr.elements == []


def test_a_cas_without_ctakes_types_is_refused(normalizer):
    with pytest.raises(DocumentError, match="not a cTAKES CAS"):
        normalizer.annotate_cas(cassis.Cas())


def test_a_mention_has_its_offsets_in_code_points(normalizer, types):
    cas = cassis.Cas(types, sofa_string="\U0001f912 fever")
    cas.add(types.get_type(LAB)(begin=2, end=7))
    [result] = normalizer.annotate_cas(cas)
    assert (result.mention.text, result.mention.begin, result.mention.end) == ("fever", 2, 7)
