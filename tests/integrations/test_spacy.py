"""The spaCy component, in a blank pipeline whose entities come from patterns."""

import importlib
import json
import subprocess
import sys
from importlib.metadata import entry_points

import pytest
from helpers import CONCEPTS, COUGH, FEVER, INFARCT, build, write

from mcn_uima import Concept, McnError, Mention, Normalizer

COLD, CHILL, INSULIN, INSULIN_LEVEL = "C0009443", "C0234192", "C0021641", "C0202098"
TWINS = [
    Concept(id=COLD, name="Common cold", synonyms=("cold",), tuis=("T047",)),
    Concept(id=CHILL, name="Cold sensation", synonyms=("cold",), tuis=("T047",)),
    Concept(id=INSULIN, name="Human insulin", synonyms=("insulin",), tuis=("T121",)),
    Concept(id=INSULIN_LEVEL, name="Insulin level", synonyms=("insulin",), tuis=("T059",)),
]
LABELS = {"fever": "PROBLEM", "heart attack": "DISEASE", "cold": "ENTITY", "parking": "ENTITY"}
NOTE = "🙂 No fever or cold after a heart attack while parking."


@pytest.fixture(scope="module")
def spacy(missing):
    if not importlib.util.find_spec("spacy"):
        missing("needs spaCy, from the extra `spacy`")
    importlib.import_module("mcn_uima.spacy")
    return importlib.import_module("spacy")


@pytest.fixture(scope="module")
def pipeline(spacy, encoder, tmp_path_factory):
    folder = tmp_path_factory.mktemp("model") / "twins"
    model = build([*CONCEPTS, *TWINS], folder, encoder, threshold=0.99)

    def make(**config):
        nlp = spacy.blank("en")
        patterns = [{"pattern": text, "label": LABELS[text], "id": "rule"} for text in LABELS]
        nlp.add_pipe("entity_ruler").add_patterns(patterns)
        nlp.add_pipe("mcn_uima_linker", config={"model": str(model), **config})
        return nlp

    return make


@pytest.fixture(scope="module")
def nlp(pipeline):
    return pipeline()


def answers(doc):
    return [(ent.kb_id_, sorted(id_ for id_, _ in ent._.kb_ents)) for ent in doc.ents]


def test_an_entity_gets_its_concept_and_a_tie_or_a_cuiless_one_gets_no_kb_id(nlp):
    doc = nlp(NOTE)
    assert answers(doc) == [(FEVER, [FEVER]), ("", [COLD, CHILL]), (INFARCT, [INFARCT]), ("", [])]
    fever, cold, _, parking = (json.loads(json.dumps(ent._.mcn_link)) for ent in doc.ents)
    assert doc.ents[0]._.kb_ents == [(FEVER, fever["similarity"])]
    assert (fever["name"], len(fever["candidates"])) == ("Fever", 5)
    assert (len(cold["tied"]), parking["id"]) == (1, None)


@pytest.mark.parametrize(("label", "id_"), [("CHEMICAL", INSULIN), ("TEST", INSULIN_LEVEL)])
def test_the_label_chooses_between_concepts_of_one_name(nlp, spacy, label, id_):
    doc = nlp.make_doc("insulin")
    doc.ents = [spacy.tokens.Span(doc, 0, 1, label)]
    assert answers(nlp.get_pipe("mcn_uima_linker")(doc)) == [(id_, [id_])]


def test_a_batch_is_linked_in_one_call_with_each_mentions_document(nlp, monkeypatch):
    calls, link = [], Normalizer.link

    def recorded(self, mentions, **options):
        calls.append(list(mentions))
        return link(self, calls[-1], **options)

    monkeypatch.setattr(Normalizer, "link", recorded)
    texts = ["🙂 fever", "", "A heart attack", "Nothing."]
    docs = nlp.pipe(texts, batch_size=3)
    assert [[ent.kb_id_ for ent in doc.ents] for doc in docs] == [[FEVER], [], [INFARCT], []]
    fever = Mention("fever", "PROBLEM", texts[0], 2, 7)
    assert calls == [[fever, Mention("heart attack", "problem", texts[2], 2, 14)], []]


def test_other_attributes_stay_and_an_earlier_linkers_answer_goes(nlp, spacy):
    spacy.tokens.Span.set_extension("is_negated", default=False, force=True)
    doc = nlp(NOTE, disable=["mcn_uima_linker"])
    doc.ents[0]._.is_negated = True
    doc.ents[3][0].ent_kb_id_, doc.ents[3]._.kb_ents = COUGH, [(COUGH, 1.0)]
    nlp.get_pipe("mcn_uima_linker")(doc)
    assert [(ent.label_, ent.id_, ent._.is_negated) for ent in doc.ents] == [
        (LABELS[ent.text], "rule", ent.text == "fever") for ent in doc.ents
    ]
    assert answers(doc) == answers(nlp(NOTE))


def test_only_the_chosen_labels_are_linked_and_with_the_normalizers_options(pipeline, tmp_path):
    write(tmp_path, {"overrides.csv": f"text,id\nparking,{COUGH}\n"})
    options = {"overrides": str(tmp_path / "overrides.csv")}
    fever, *_, parking = pipeline(labels=["ENTITY"], top_k=1, options=options)(NOTE).ents
    assert (fever.kb_id_, fever._.kb_ents, fever._.mcn_link) == ("", [], None)
    assert parking.kb_id_ == COUGH


def test_a_missing_model_is_an_error_when_the_component_is_added(pipeline, tmp_path):
    with pytest.raises(McnError, match="nowhere"):
        pipeline(model=str(tmp_path / "nowhere"))


def test_a_document_survives_docbin(nlp, spacy):
    doc = nlp(NOTE)
    stored = spacy.tokens.DocBin(docs=[doc], store_user_data=True).to_bytes()
    [copy] = spacy.tokens.DocBin().from_bytes(stored).get_docs(spacy.vocab.Vocab())
    assert answers(copy) == answers(doc)
    assert json.dumps(copy.ents[1]._.mcn_link) == json.dumps(doc.ents[1]._.mcn_link)


def test_a_saved_pipeline_loads_in_a_program_that_imports_only_spacy(nlp, missing, tmp_path):
    if not entry_points(group="spacy_factories", name="mcn_uima_linker"):
        missing("needs mcn-uima to be installed, for its entry point")
    nlp.to_disk(tmp_path)
    code = "import spacy, sys; print(spacy.load(sys.argv[1])('A fever').ents[0].kb_id_)"
    assert (
        subprocess.check_output([sys.executable, "-c", code, tmp_path], text=True) == f"{FEVER}\n"
    )
