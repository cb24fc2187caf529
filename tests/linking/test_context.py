"""The context step: senses chosen by the words around a mention."""

import json
from pathlib import Path

import pytest
from helpers import (
    CTAKES,
    INFARCT,
    ROOT,
    STARTER_ENCODER,
    build,
    concept,
    cuis_of,
    element,
    mention,
    put,
    sofa,
    view,
    xmi,
)

from mcn_uima import Concept, McnError, Mention, Normalizer

CLOTTING, THERAPY, MITRAL, SCLEROSIS, MORPHINE = (f"C000000{n}" for n in range(1, 6))
SENSES = [
    Concept(id=CLOTTING, name="prothrombin time", synonyms=("PT",)),
    Concept(id=THERAPY, name="physical therapy", synonyms=("PT",)),
    Concept(id=MITRAL, name="mitral stenosis", synonyms=("MS",), tuis=("T047",)),
    Concept(id=SCLEROSIS, name="multiple sclerosis", synonyms=("Ms", "MS"), tuis=("T047",)),
    Concept(id=MORPHINE, name="morphine sulfate", synonyms=("MS",), tuis=("T121",)),
    Concept(id="C0000006", name="common cold", synonyms=("cold",)),
    Concept(id="C0000007", name="low temperature", synonyms=("cold",)),
]
LAB = "Coagulation tests show that the PT was 11, with a normal clotting time."
REHAB = "She will have PT, OT and speech therapy for rehabilitation."
VALVE = "The echocardiogram shows a calcified heart valve with severe MS and regurgitation."
ON_MORPHINE = "History of MS, on oxycodone and morphine for pain."
VAGUE = "See PT above."


@pytest.fixture(scope="module")
def real_model(starter, tmp_path_factory):
    return build(SENSES, tmp_path_factory.mktemp("senses") / "model", STARTER_ENCODER)


@pytest.fixture(scope="module")
def real(real_model):
    return Normalizer(real_model, device="cpu")


def at(text, document, mention_class=None, start=0):
    begin = document.index(text, start)
    return Mention(text, mention_class, document, begin, begin + len(text))


def ids(link):
    return {each.id for each in (link.concept, *link.tied) if each}


def document(text, short, *cuis, tag="textsem:DiseaseDisorderMention", extra=()):
    begin = len(text[: text.index(short)].encode("utf-16-le")) // 2
    held = " ".join(str(20 + n) for n in range(len(cuis))) or None
    concepts = [concept(20 + n, cui) for n, cui in enumerate(cuis)]
    return xmi(
        mention(10, begin, begin + len(short), held, tag), *concepts, *extra, sofa(text), view(10)
    )


def test_one_text_gets_a_sense_for_each_context(real):
    links = real.link([at("PT", LAB), at("PT", REHAB), at("PT", VAGUE), "PT"])
    assert list(map(ids, links)) == [{CLOTTING}, {THERAPY}, *[{CLOTTING, THERAPY}] * 2]
    assert links[0].probability > 0.85 > 0.6 > links[2].probability
    for link in links:
        assert sum(each.probability for each in link.candidates) <= 1 + 1e-6


def test_one_note_may_use_both_senses(real):
    note = f"Labs: {LAB}\nPlan: {REHAB}"
    links = real.link([at("PT", note), at("PT", note, start=note.index("Plan"))])
    assert list(map(ids, links)) == [{CLOTTING}, {THERAPY}]


def test_an_ordinary_word_with_unrelated_senses_is_read_too(real):
    [link] = real.link([at("cold", "She caught a cold, with a cough, sneezing and a runny nose.")])
    assert ids(link) == {"C0000006"}


@pytest.mark.parametrize("elsewhere", ["Her prothrombin time is known.", LAB])
def test_the_rest_of_the_note_counts(real, elsewhere):
    def odds(note):
        [link] = real.link([at("PT", note)])
        by_id = {each.concept.id: each.probability for each in link.candidates}
        return by_id[CLOTTING] / by_id[THERAPY]

    note = f"{VAGUE}\nOther: "
    assert odds(note + elsewhere) > 1.1 * odds(note)


def test_a_link_does_not_depend_on_its_batch(real_model, real):
    mentions = [at("PT", LAB), at("MS", VALVE), at("PT", REHAB)]
    for each, link in zip(mentions, real.link(mentions), strict=True):
        [alone] = Normalizer(real_model, device="cpu").link([each])
        assert alone == link


@pytest.mark.parametrize(
    ("text", "short", "before", "outcome", "after"),
    [
        (LAB, "PT", [CLOTTING, THERAPY], "narrowed", [CLOTTING]),
        (VAGUE, "PT", [CLOTTING, THERAPY], "ambiguous", [CLOTTING, THERAPY]),
        (VAGUE, "PT", [THERAPY], "confirmed", [THERAPY]),
        (VALVE, "MS", [SCLEROSIS], "changed", [MITRAL]),
        (ON_MORPHINE, "MS", [SCLEROSIS], "confirmed", [SCLEROSIS]),
        (VALVE, "MS", [], "linked", [MITRAL]),
    ],
)
def test_annotate_narrows_or_overrules_only_when_sure(real, text, short, before, outcome, after):
    done = real.annotate_xmi(document(text, short, *before))
    assert (done.results[0].outcome, cuis_of(done.xmi)) == (outcome, after)
    assert real.annotate_xmi(done.xmi).xmi == done.xmi


def test_a_sense_that_the_class_rules_out_makes_the_mention_cuiless(real):
    done = real.annotate_xmi(document(VALVE, "MS", MORPHINE, tag="textsem:MedicationMention"))
    assert (done.results[0].outcome, done.results[0].link.conflict) == ("rejected", "other_sense")


def test_an_abbreviation_is_no_title_unless_it_stands_like_one(starter, tmp_path):
    senses = [SENSES[3], Concept(id="C0000009", name="miss", synonyms=("MS",))]
    normalizer = Normalizer(build(senses, tmp_path / "m", STARTER_ENCODER))
    done = normalizer.annotate_xmi(
        document("She is a lady, and she has MS. She is well.", "MS", SCLEROSIS)
    )
    assert cuis_of(done.xmi) == [SCLEROSIS]


def test_a_text_in_capitals_is_no_plural_of_a_shorter_form(starter, tmp_path):
    senses = [
        Concept(id="C0000001", name="central nervous system", synonyms=("CNS",)),
        Concept(id="C0000002", name="cranial nerves", synonyms=("CNs",)),
    ]
    normalizer = Normalizer(build(senses, tmp_path / "m", STARTER_ENCODER))
    note = "Risks are nerve injury, numbness of the face and {} side effects."
    links = normalizer.link([at(short, note.format(short)) for short in ("CNS", "CNs")])
    assert list(map(ids, links)) == [{"C0000001"}, {"C0000002"}]


def test_the_example_note_shows_the_gain(starter):
    data = (ROOT / "examples/notes/cardiology-consult.txt.xmi").read_bytes()
    done = starter.annotate_xmi(data)
    assert [cuis_of(done.xmi, id_) for id_ in (20, 30, 40)] == [
        ["C0008031"],
        ["C0018817"],
        ["C1510586"],
    ]
    assert starter.annotate_xmi(done.xmi).xmi == done.xmi
    assert Normalizer("starter", context=False).annotate_xmi(data).xmi == data


def test_link_explains_the_context_and_can_do_without(cli, real_model, scratch):
    put({"note.txt": LAB})
    command = ["link", "PT", "--model", real_model, "--document", "note.txt", "--json", "--explain"]
    answer = json.loads(cli(*command).stdout)
    loser = answer["candidates"][1]
    assert (answer["id"], answer["tied"], loser["id"]) == (CLOTTING, [], THERAPY)
    assert loser["evidence"]["context"] < -0.1
    assert sum(loser["evidence"].values()) == pytest.approx(loser["similarity"], abs=1e-4)
    assert len(json.loads(cli(*command, "--no-context").stdout)["tied"]) == 1


def test_without_context_a_mention_is_linked_as_its_text_is(real_model):
    on, mentions = real_model, [at("PT", LAB), at("cold", REHAB + " She has a cold.")]
    expected = Normalizer(on).link(each.text for each in mentions)
    assert Normalizer(on, context=False).link(mentions) == expected
    assert Normalizer(on).link(mentions) != expected


def test_a_rerun_without_context_redoes_the_documents(cli, real_model, scratch):
    put({"in/a.xmi": document(LAB, "PT", CLOTTING, THERAPY)})
    command = ["annotate", "in", "-o", "out", "--model", real_model]
    assert "1 narrowed" in cli(*command).stdout
    assert "1 ambiguous" in cli(*command, "--no-context").stdout


def test_the_producers_section_bounds_the_window(real):
    text = f"\U0001f600\U0001f600 {REHAB.replace('PT', 'rest')} PT {LAB.replace('PT was', 'was')}"
    begin = text.index("PT") + 2  # in UTF-16 units

    def linked(heading, *span):
        features = {"xmlns:span": f"{CTAKES}textspan.ecore", "preferredText": heading}
        segment = element("span:Segment", id=5, sofa=1, begin=span[0], end=span[1], **features)
        return cuis_of(real.annotate_xmi(document(text, "PT", extra=[segment])).xmi)

    assert linked("plan", 0, begin + 2) == [THERAPY]
    assert linked("labs", begin, len(text) + 2) == [CLOTTING]


@pytest.fixture
def with_table(real_model, tmp_path):
    def load(*rows, **options):
        (tmp_path / "t.csv").write_text("\n".join(["abbreviation,expansion,frequency", *rows, ""]))
        return Normalizer(real_model, abbreviations=tmp_path / "t.csv", **options)

    return load


def test_the_context_chooses_among_a_tables_senses(with_table):
    normalizer = with_table("XY,prothrombin time,", "XY,physical therapy,")
    mentions = [at("XY", text.replace("PT", "XY")) for text in (LAB, REHAB, VAGUE)]
    links = normalizer.link([*mentions, "XY"])
    assert list(map(ids, links)) == [{CLOTTING}, {THERAPY}, *[{CLOTTING, THERAPY}] * 2]


@pytest.mark.parametrize("context", [True, False])
def test_a_tables_frequencies_count_without_a_document(with_table, context):
    rows = ["XY,prothrombin time,5", "XY,physical therapy,95"]
    [link] = with_table(*rows, context=context).link(["XY"])
    assert (ids(link), link.probability) == ({THERAPY}, pytest.approx(0.95, abs=0.02))


def test_a_tables_sense_may_have_no_concept(with_table):
    normalizer = with_table("PT,prothrombin time,", "PT,physical therapy,", "PT,platinum metal,")
    metal = "The ring is an alloy of gold, silver and PT, a precious metal."
    links = normalizer.link([at("PT", metal), at("PT", LAB)])
    [bare] = normalizer.link(["PT"])
    assert bare.probability + sum(each.probability for each in bare.candidates) <= 1 + 1e-6
    assert (links[0].concept, links[0].conflict, ids(links[1])) == (None, "other_sense", {CLOTTING})


@pytest.mark.parametrize(
    "table",
    [
        "abbreviation,expansion,frequency\nPT,a b,0.75\nPT,c d,0.25\n",
        "SF;Sense;Count\nPT;c d;1,000\nPT;a b;1,000\nPT;a b;2,000\n",
        "Inventory\n\nshort\tlong\tpercent\nPT\ta b\t75%\nPT\tc d\t25 %\n",
        "PT;a b;0,75\nPT;c d;0,25\n",
    ],
)
def test_frequencies_are_read_as_users_write_them(model, tmp_path, table):
    (path := tmp_path / "t").write_text(
        table.replace("a b", "heart attack").replace("c d", "wobbly gait")
    )
    [link] = Normalizer(model, abbreviations=path).link(["PT"])
    first, second = link.candidates[:2]
    assert (first.concept.id, second.concept.id) == (INFARCT, "SITE:7")
    assert first.probability / second.probability == pytest.approx(0.75 / 0.25, rel=0.01)


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        ("short;long;count\nPT;a b;1.200\nPT;c d;35\n", "line 2: the dot"),
        ("short,expansion,expansion 2\nPT,a b,c d\n", "several columns of expansions"),
    ],
)
def test_a_table_that_could_be_misread_is_refused(model, tmp_path, table, cause):
    (tmp_path / "t").write_text(table)
    with pytest.raises(McnError, match=cause):
        Normalizer(model, abbreviations=tmp_path / "t")


@pytest.mark.parametrize("cell", ["", "often", "-1"])
def test_a_missing_or_wrong_frequency_is_refused(model, tmp_path, cell):
    (tmp_path / "t").write_text(f"short,long,count\nPT,a b,3\nPT,c d,{cell}\n")
    with pytest.raises(McnError, match="line 3: needs a frequency"):
        Normalizer(model, abbreviations=tmp_path / "t")


def test_a_drug_beside_a_disorders_abbreviation_does_not_replace_it(real):
    done = real.annotate_xmi(document("She was seen for MS, and given morphine.", "MS", SCLEROSIS))
    assert cuis_of(done.xmi) == [SCLEROSIS]


def test_three_labels_in_like_contexts_overrule_the_producer(cli, starter, scratch):
    palsy, pain = "C0007789", "C0008031"
    senses = [
        Concept(id=palsy, name="cerebral palsy", synonyms=("CP",)),
        Concept(id=pain, name="chest pain"),
    ]
    model = build(senses, Path("built"), STARTER_ENCODER)
    notes = [
        "He denies CP or shortness of breath",
        "Reports CP on exertion",
        "No CP or palpitations",
    ]
    put({"gold.csv": "text,id,context\n" + "".join(f"CP,{pain},{note}\n" for note in notes)})
    cli("train", "gold.csv", "--fit-only", "--model", model, "-o", "fitted")
    data = document("She denies CP, palpitations or dyspnea on exertion.", "CP", palsy)
    results = (Normalizer(each).annotate_xmi(data).xmi for each in (model, "fitted"))
    assert list(map(cuis_of, results)) == [[palsy], [pain]]
