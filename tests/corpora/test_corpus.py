import gzip
import logging
import re

import pytest
from helpers import (
    CONCEPTS,
    COUGH,
    FEVER,
    INFARCT,
    OLD_INFARCT,
    UNKNOWN,
    build,
    concept,
    element,
    marked,
    mention,
    note,
    sofa,
    view,
    write,
    xmi,
)
from internals import read_corpus

from mcn_uima import Concept, McnError
from mcn_uima.corpora.split import apart_from, hold_out

CLEAN = [("hot, very", (FEVER,)), ("hacking", (COUGH,)), ("parking", ("CUI-less",))]
NOTE = "Seen today.\nHeart had an attack.\nNo fever, and parking is hard.\n"
PUBTATOR = f"""11|t|Fever and aspirin.
11|a|Cough or fever.
11\t0\t5\tFever\tDisease\t {FEVER}
11\t10\t17\taspirin\tChemical\t-1
11\t19\t33\tCough or fever\tDisease\t{COUGH}|{FEVER}\tCough|fever
11\tCID\tD001241\t{FEVER}

12|t|Blisters.
12|a|
12\t0\t8\tBlisters\tDisease\tMESH:C565588
"""


@pytest.fixture
def corpus(tmp_path, model):
    """Write files, and read the named paths or else the first file."""

    def read(files, *paths, model=model, **reading):
        write(tmp_path, files)
        named = [tmp_path / path for path in paths or [next(iter(files))]]
        return read_corpus(named, model, **reading)

    return read


@pytest.fixture
def evaluate(cli, model, tmp_path):
    """Write files, and run `evaluate` on the named path or else the first file."""

    def run(files, path=None, *options, model=model, status=0):
        write(tmp_path, files)
        named = tmp_path / (path or next(iter(files)))
        return cli("evaluate", named, "--model", model, *options, status=status)

    return run


def labels(corpus):
    return [(gold.text, gold.labelled.ids) for gold in corpus.golds]


@pytest.mark.parametrize(
    "content",
    [
        f'mention,id\n"hot, very",{FEVER}\nhacking,{COUGH}\nparking,CUI-less\n',
        f"\ufeffGold, 2026\r\n\r\nCUI;Mention Text\r\n{FEVER.lower()};hot, very\r\n;\r\n"
        f"UMLS:{COUGH}; hacking \r\ncuiless;parking",
        f"id\ttext\tmention\tcui\n1\tx\thot, very\t{FEVER}\nid\ttext\tmention\tcui\n"
        f"2\tx\thacking\t{COUGH}\n3\tx\tparking\tCUILESS\n",
        f"{FEVER}\tFever\thot, very\n{COUGH}\tCough\thacking\nCUI-less\t\tparking\n",
        f"hot, very\t{FEVER}\nhacking\t{COUGH}\nparking\tCUI-less\n",
        f'{FEVER},"hot, very"\n{COUGH},hacking\n-1,parking\n',
        f"7\thot, very\t{FEVER}\n7\thacking\t{COUGH}\n8\tparking\tCUI-less\n",
    ],
)
def test_a_table_reads_the_same_however_it_was_saved(corpus, content):
    assert labels(corpus({"gold.txt": content})) == CLEAN
    assert labels(corpus({"gold.csv.gz": gzip.compress(content.encode())})) == CLEAN


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("what,which\n" + f"hot,{FEVER}\n" * 9, "a header with `mention` and `id`"),
        ("hot,fever\nhacking,cough\n", "a header with `mention` and `id`"),
        (f"mention,cui,cui\nhot,{FEVER},{COUGH}\n", "several columns are `cui`"),
        (f"mention,id\n,{FEVER}\n", "line 2: has no mention"),
        (f"mention,id\nhot, very,{FEVER}\n", "line 2: has more than 2 columns"),
        ("mention,id\nhot,3.38401E+15\n", "line 2: a spreadsheet rounded"),
        ("mention,id\n", "has no labelled mention"),
        ("", "has no labelled mention"),
        (PUBTATOR + "12\t0\t8\n", "line 11: is not a PubTator mention"),
        (PUBTATOR + "13\t0\t3\thot\tDisease\t-1\n", "line 11: does not follow the title"),
    ],
)
def test_a_file_that_is_unclear_is_refused_without_its_text(evaluate, content, cause):
    refusal = evaluate({"gold.txt": content}, status=1).stderr.partition("Error: ")[2]
    assert re.search(rf"gold\.txt: .*{cause}", refusal)
    assert "hot" not in refusal.partition("gold.txt")[2]


def test_another_encoding_must_be_named_unless_it_spoils_next_to_nothing(corpus, caplog):
    text = f"mention,id\nSjögren,{FEVER}\n"
    for encoding in ("cp1252", "utf-16"):
        with pytest.raises(McnError, match=f"--encoding {encoding}"):
            corpus({"gold.csv": text.encode(encoding)})
        found = corpus({}, "gold.csv", encoding=encoding)
        assert labels(found) == [("Sjögren", (FEVER,))]
    with pytest.raises(McnError, match="utf-16"):
        corpus({"gold.csv": text}, encoding="utf-16")
    long = text + f"hot,{FEVER}\n" * 1_000
    assert labels(corpus({"gold.csv": long.encode("cp1252")}))[0] == ("Sj\ufffdgren", (FEVER,))
    assert "unreadable characters in 1 line, from line 2. Name its encoding" in caplog.text


def test_a_folder_gives_its_labels_but_not_its_notes_or_hidden_copies(corpus):
    table = f"mention\tid\nhot\t{FEVER}\n"
    files = {"g/a.txt": table, "g/.checkpoints/a.tsv": table, "g/note.txt": "Aspirin, 10mg\n"}
    assert labels(corpus(files, "g")) == [("hot", (FEVER,))]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("b.txt.gz", gzip.compress(PUBTATOR.encode())[:-20]),
        ("b.txt", PUBTATOR.encode("utf-16")),
        ("b.pipe.txt", "report.txt||Disease_Disorder||C0015967||3\n"),
    ],
    ids=["cut off", "utf-16", "malformed"],
)
def test_labels_in_a_folder_that_cannot_be_read_are_not_passed_over(evaluate, name, content):
    refusal = evaluate({"g/a.txt": PUBTATOR, f"g/{name}": content}, "g", status=1).stderr
    assert name in refusal.partition("Error: ")[2]


def test_the_columns_that_are_read_are_told_and_names_for_mentions_are_doubted(corpus, caplog):
    caplog.set_level(logging.INFO, "mcn_uima")
    found = corpus({"a.csv": f"id,text,entity,UMLS CUI\n1,He is hot.,hot,{FEVER}\n"})
    assert labels(found) == [("hot", (FEVER,))]
    assert "reading the mention in column 3, id in column 4" in caplog.text
    corpus({"b.tsv": f"{FEVER}\thot\tFever\n" * 20})
    assert "nearly every mention is its concept's preferred name" in caplog.text


def test_copies_of_a_document_get_a_warning(evaluate):
    done = evaluate({"g/ann.xmi": note("hot", FEVER), "g/bob.xmi": note("hot", COUGH)}, "g")
    assert "counted again in 1 file" in done.stderr


def test_pubtator_keeps_each_mention_with_its_document(corpus):
    golds = corpus({"set.txt": PUBTATOR.replace("\n", "\r\n")}).golds
    assert [(g.text, g.kind, g.labelled.document) for g in golds] == [
        ("Fever", "concept", "11"),
        ("aspirin", "cuiless", "11"),
        ("Cough or fever", "several_ids", "11"),
        ("Blisters", "concept", "12"),
    ]
    assert golds[2].labelled.mention.document[19:33] == "Cough or fever"


def test_an_entity_type_filters_and_must_exist(corpus):
    assert labels(corpus({"a": PUBTATOR}, entity_types=("CHEMICAL",))) == [
        ("aspirin", ("CUI-less",))
    ]
    with pytest.raises(McnError, match=r"no entity type gene. Its types: Chemical \(1\), Disease"):
        corpus({"a": PUBTATOR}, entity_types=("Disease", "Gene"))


ROWS = [f"{INFARCT}||12||17||25||31", f"{FEVER}||36||41", "CUI-less||47||54"]
IN_NOTE = [("Heart attack", (INFARCT,)), ("fever", (FEVER,)), ("parking", ("CUI-less",))]
NORM = "".join(f"N00{n}||{row}\n" for n, row in enumerate(ROWS))
PIPE = "".join(f"report.txt||Disease_Disorder||{row}\r\n" for row in ROWS)


@pytest.mark.parametrize(
    "files",
    [
        {"train_norm/7.norm": NORM, "train_note/7.txt": NOTE, "test_note/7.txt": "Another."},
        {"a/7.NORM": f"\n{NORM}", "a/7.TXT": NOTE.replace("\n", "\r\n")},
        {"a/7.txt.norm": NORM, "b/7.txt.gz": gzip.compress(NOTE.encode())},
        {"labels/report.pipe.txt": PIPE, "reports/report.txt": NOTE},
        {"gold/report.txt": PIPE, "gold-2011/report.txt": PIPE, "text/report.txt": NOTE},
    ],
)
def test_n2c2_and_share_join_discontinuous_spans_from_the_note(corpus, files):
    assert labels(corpus(files)) == IN_NOTE
    assert labels(corpus(files, next(iter(files)).partition("/")[0])) == IN_NOTE


def test_offsets_that_count_carriage_returns_find_the_same_text(corpus):
    windows = f"N1||{INFARCT}||13||18||26||32\nN2||{FEVER}||38||43\nN3||CUI-less||49||56\n"
    for text in (NOTE, NOTE.replace("\n", "\r\n")):
        assert labels(corpus({"a/7.norm": windows, "a/7.txt": text})) == IN_NOTE


def test_a_note_that_is_missing_ambiguous_or_another_is_named(corpus, tmp_path, caplog):
    with pytest.raises(McnError, match=r"7\.norm: its note 7\.txt is not in"):
        corpus({"set/a/7.norm": NORM})
    with pytest.raises(McnError, match=r"could be .* Pass --notes"):
        corpus({"set/a/7.norm": NORM, "set/b/7.txt": NOTE, "set/c/7.txt": "Short."})
    assert labels(corpus({}, "set/a", notes=(tmp_path / "set/b",))) == IN_NOTE
    with pytest.raises(McnError, match=r"line 1: .* past the end of 7\.txt"):
        corpus({}, "set/a", notes=(tmp_path / "set/c",))
    corpus({"set/a/7.norm": NORM, "set/a/7.txt": f"A new header on top of it\n{NOTE}"})
    assert "many offsets fall inside words" in caplog.text
    with pytest.raises(McnError, match="line 4: is neither"):
        corpus({"set/a/7.norm": f"{NORM}N9||{FEVER}||36\n"})


def test_in_xmi_no_concept_is_unlabelled_and_several_cuis_are_counted(corpus, caplog):
    files = {
        "gold/a.xmi": note("hot", FEVER, FEVER),
        "gold/b.xmi.gz": gzip.compress(note("ill", FEVER, COUGH)),
        "gold/deep/c.xmi": note("parking"),
        "gold/deep/d.xmi": note("garage", "CUI-less"),
        "gold/e.xmi": xmi(mention(10, 0, 99), sofa("short"), view(10)),
        "gold/README.txt": "Our gold, by the team.",
    }
    found = corpus(files, "gold", "gold/a.xmi")
    assert [gold.kind for gold in found.golds] == [
        "concept",
        "several_ids",
        "cuiless",
    ]
    assert found.unlabelled == 1
    assert "with no label: 1 mention" in caplog.text
    assert "Left out as faulty: 1 mention" in caplog.text
    assert "look like" not in caplog.text
    assert ("parking", ("CUI-less",)) in labels(corpus({}, "gold", unlabelled_is_cuiless=True))


def test_xmi_is_read_by_any_profile(corpus):
    clamp = marked("clamp:ClampNameEntityUIMA", "hot", semanticTag="problem", cui=FEVER)
    assert labels(corpus({"a.xmi": clamp})) == [("hot", (FEVER,))]
    layer = marked("site:Entity", "hot", iri=f"http://x/{FEVER}")
    profile = {"mention_types": ["Entity"], "concept_feature": "iri", "iri_prefix": "http://x/"}
    assert labels(corpus({"b.xmi": layer}, documents=profile)) == [("hot", (FEVER,))]


def test_a_broken_document_stops_the_reading(evaluate):
    files = {"gold/a.xmi": note("hot", FEVER), "gold/b.xmi": note("hot")[:-20]}
    assert re.search(r"Error: .*b\.xmi: ", evaluate(files, "gold", status=1).stderr)


def test_classes_that_the_model_does_not_cover_are_left_out(corpus, encoder, tmp_path):
    narrow = build(CONCEPTS, tmp_path / "m", encoder, mention_classes=("SignSymptomMention",))
    drug = note("aspirin", UNKNOWN, tag="textsem:MedicationMention")
    found = corpus({"g/a.xmi": note("hot", FEVER), "g/b.xmi": drug}, "g", model=narrow)
    assert (labels(found), found.not_covered) == ([("hot", (FEVER,))], 1)


@pytest.mark.parametrize(
    ("technique", "features", "maker"),
    [(1, {}, "cTAKES's dictionary"), (0, {"score": 0.8, "disambiguated": "true"}, "a model")],
)
def test_gold_that_a_program_made_gets_a_warning(evaluate, technique, features, maker):
    span = {"sofa": 1, "begin": 0, "end": 3, "ontologyConceptArr": 20}
    found = element("textsem:SignSymptomMention", id=10, discoveryTechnique=technique, **span)
    done = evaluate({"a.xmi": xmi(found, concept(20, FEVER, **features), sofa("hot"), view(10))})
    assert f"look like the output of {maker}" in done.stderr


def test_ids_resolve_through_alternates_and_prefixes_and_the_rest_are_counted(
    corpus, evaluate, caplog
):
    ids = [OLD_INFARCT, "mesh:c565588", "site:7", UNKNOWN, UNKNOWN, "a note's words", "D1+D2"]
    table = {"gold.csv": "mention,id\n" + "".join(f"x,{id_}\n" for id_ in ids)}
    golds = corpus(table).golds
    assert [gold.concept_indices for gold in golds] == [(2,), (3,), (4,), (), (), (), ()]
    assert re.findall(r"Counted as wrong: (.*)\.", evaluate(table).stderr) == [
        f"3 mentions whose id the vocabulary lacks (2 ids, such as {UNKNOWN})",
        "1 mention with several ids",
    ]
    kinds = [gold.kind for gold in corpus(table, unknown_is_cuiless=True).golds]
    assert kinds == ["concept"] * 3 + ["cuiless"] * 4
    assert "taken as CUI-less: 3 mentions whose id the vocabulary lacks" in caplog.text

    shifted = {"shifted.csv": "mention,id\nhot,MRN445566\n"}
    warning = evaluate(shifted).stderr
    assert ("Counted as wrong: 1 mention" in warning, "MRN" in warning) == (True, False)
    with pytest.raises(McnError, match="none of its ids"):
        corpus(shifted, unknown_is_cuiless=True)


def test_an_id_means_its_own_concept_before_any_that_has_it_as_an_alternate(
    corpus, encoder, tmp_path
):
    concepts = [Concept(id="A1", name="a", alternate_ids=("B1", "X1")), Concept(id="B1", name="b")]
    concepts.append(Concept(id="MESH:D1", name="c", alternate_ids=("X1",)))
    own = build(concepts, tmp_path / "m", encoder)
    golds = corpus({"g.csv": "mention,id\nx,B1\nx,X1\nx,D1\n"}, model=own).golds
    assert [gold.concept_indices for gold in golds] == [(1,), (0, 2), (2,)]


def test_a_split_is_seeded_and_never_cuts_a_document(corpus, caplog):
    rows = "".join(f"note{n % 20},text {n},{FEVER}\n" for n in range(100))
    golds = corpus({"g.csv": f"document,mention,id\n{rows}"}).golds
    train, dev = hold_out(golds, 0.2, seed=1)
    assert (len(train), len(dev)) == (80, 20)
    assert {g.labelled.document for g in train}.isdisjoint(g.labelled.document for g in dev)
    assert hold_out(golds, 0.2, seed=1)[1] == dev != hold_out(golds, 0.2, seed=2)[1]
    assert len(hold_out(golds, 0.999, seed=1)[0]) == 5
    rows = corpus({"h.csv": "mention,id\n" + f"hot,{FEVER}\n" * 10}).golds
    assert len(hold_out(rows, 0.2, seed=1)[1]) == 2
    assert "held out one by one" in caplog.text


@pytest.mark.parametrize("share", [0.2, 0.8])
def test_each_side_of_a_split_has_a_concept(corpus, share):
    rows = f"hot,{FEVER}\nill,{FEVER}\n" + "car,CUI-less\n" * 4
    golds = corpus({"g.csv": f"mention,id\n{rows}"}).golds
    for seed in range(20):
        assert all(any(g.concept_indices for g in side) for side in hold_out(golds, share, seed))


def test_one_large_document_does_not_swallow_the_split(corpus):
    rows = "".join(f"note{min(n, 5)},text {n},{FEVER}\n" for n in range(95))
    golds = corpus({"g.csv": f"document,mention,id\n{rows}"}).golds
    assert {len(hold_out(golds, 0.1, seed)[1]) for seed in range(9)} == {5}


def test_the_views_of_a_file_are_one_document(corpus):
    first = [mention(10, 0, 3, 20), concept(20, FEVER), sofa("hot"), view(10)]
    second = [mention(11, 0, 3, 20, sofa=2), sofa("ill", 2, "Other"), view(11, 2)]
    with pytest.raises(McnError, match="One document"):
        hold_out(corpus({"a.xmi": xmi(*first, *second)}).golds, 0.5, seed=1)


def test_a_copy_of_a_dev_document_is_not_trained_on(corpus):
    def left(train, dev):
        return [gold.text for gold in apart_from(corpus(train, "t").golds, corpus(dev).golds)]

    files = {"t/a.xmi": note("too\r\nhot", FEVER), "t/b.xmi": note("ill", COUGH)}
    assert left(files, {"copy.xmi": note("too\nhot", FEVER)}) == ["ill"]
    by_name = {"d.csv": f"pmid,mention,id\n11,Fever,{FEVER}\n"}
    assert left({"t/c.txt": PUBTATOR}, by_name)[2:] == ["Blisters"]
    table = f"mention,id\nhot,{FEVER}\n"
    assert "hot" not in left({"t/d.csv": table}, {"copy.csv": table})
    with pytest.raises(McnError, match="every training document"):
        apart_from(corpus(by_name).golds, corpus(by_name).golds)


@pytest.mark.parametrize(
    ("name", "types", "mentions"),
    [
        ("ncbi-disease/NCBItrainset_corpus.txt", (), 5_145),
        ("ncbi-disease", (), 5_145 + 787 + 960),
        ("bc5cdr/CDR_TestSet.PubTator.txt", ("Disease",), 4_424),
        ("askapatient/AskAPatient.fold-0.train.txt", (), 15_612),
        ("twadr-l/TwADR-L.fold-0.test.txt", (), 143),
    ],
)
def test_public_corpora_have_their_published_sizes(shared, model, name, types, mentions):
    found = read_corpus([shared / "corpora" / name], model, entity_types=types)
    assert (len(found.golds), found.unlabelled) == (mentions, 0)


def test_real_ctakes_output_is_not_taken_for_gold_but_e3c_is(shared, model, caplog):
    caplog.set_level(logging.WARNING)
    e3c = {"mention_types": ["CLINENTITY"], "concept_feature": "entityID"}
    assert len(read_corpus([shared / "xmi/webanno-e3c"], model, documents=e3c).golds) == 254
    assert not caplog.text
    read_corpus([shared / "xmi/ctakes4"], model)
    assert "look like the output of cTAKES's dictionary" in caplog.text
