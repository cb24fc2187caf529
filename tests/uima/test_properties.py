"""Generated documents: emoji, CRLF, several views and shared concepts."""

import io

import cassis
from helpers import (
    COUGH,
    FEVER,
    INFARCT,
    ROOT,
    UNKNOWN,
    assert_only_concepts_changed,
    concept,
    concepts_of,
    cuis_of,
    mention,
    sofa,
    view,
    xmi,
)
from hypothesis import given
from hypothesis import strategies as st

TYPES = cassis.load_typesystem(ROOT / "typesystems/ctakes.xml")
TERMS = {"fever": FEVER, "Cough": COUGH, "heart\r\nattack": INFARCT, "parking": None}
SHARED = {"901": FEVER, "902": COUGH, "903": UNKNOWN}

fillers = st.lists(st.sampled_from([*"\U0001f912\U00020000\ufeff\u0301é&<\"'\t\r x\x85", "\r\n"]))
concept_ids = st.lists(st.sampled_from(sorted(SHARED)), unique=True)
views = st.lists(
    st.lists(st.tuples(fillers, st.sampled_from(sorted(TERMS)), concept_ids), max_size=4),
    min_size=1,
    max_size=3,
)


def document(views):
    """The XMI, and each mention's text and CUIs by its id."""
    parts, tail, mentions = [concept(id, cui) for id, cui in SHARED.items()], [], {}
    for number, pieces in enumerate(views, 1):
        text, members = "", []
        for filler, term, concepts in pieces:
            text += "".join(filler)
            begin = sum(2 if ord(character) > 0xFFFF else 1 for character in text)
            text += term
            id = str(100 + len(mentions))
            parts.append(
                mention(id, begin, begin + len(term), " ".join(concepts) or None, sofa=number)
            )
            members.append(id)
            mentions[id] = term, sorted(SHARED[c] for c in concepts)
        parts.append(sofa(text, number, "_InitialView" if number == 1 else f"view{number}"))
        tail.append(view(" ".join(members), number))
    return xmi(*parts, *tail), mentions


@given(views)
def test_each_mention_gets_its_own_concept_and_nothing_else_changes(normalizer, views):
    source, mentions = document(views)
    done = normalizer.annotate_xmi(source)

    assert [(r.id, r.mention.text) for r in done.results] == [
        (i, m[0]) for i, m in mentions.items()
    ]
    edited = {id for id, (term, had) in mentions.items() if TERMS[term] and UNKNOWN not in had}
    for id, (term, had) in mentions.items():
        assert cuis_of(done.xmi, id) == ([TERMS[term]] if id in edited else had)
    assert_only_concepts_changed(source, done.xmi, edited)
    assert normalizer.annotate_xmi(done.xmi).xmi == done.xmi


@given(views)
def test_a_cas_gets_what_its_xmi_gets(normalizer, views):
    source, mentions = document(views)
    from_xmi = normalizer.annotate_xmi(source)
    cas = cassis.load_cas_from_xmi(io.BytesIO(source), TYPES)

    assert normalizer.annotate_cas(cas) == from_xmi.results

    def features(data, id):
        return [c | {"score": float(c.get("score", 0))} for c in concepts_of(data, id)]

    written = cas.to_xmi()
    for id in mentions:
        assert features(written, id) == features(from_xmi.xmi, id)
    normalizer.annotate_cas(cas)
    assert cas.to_xmi() == written
