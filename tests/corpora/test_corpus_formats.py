"""brat, Anafora and Usagi, and the spans that every reader keeps."""

import gzip
import json

import pytest
from helpers import COUGH, FEVER, INFARCT, mention, sofa, view, write, xmi
from helpers import concept as concept_element
from internals import read_mentions

from mcn_uima import McnError

NOTE = "Seen today.\nHeart had an attack.\nNo fever, and parking is hard.\n"
WINDOWS_NOTE = NOTE.replace("\n", "\r\n")
IN_NOTE = [("Heart attack", (INFARCT,)), ("fever", (FEVER,)), ("parking", ("CUI-less",))]
ENCLOSED = ["Heart had an attack", "fever", "parking"]

ANN = f"""T1\tDisease 12 17;25 31\tHeart attack
T2\tFinding 36 41\tfever
A1\tNegated T2
T3\tFinding 47 54\tparking
R1\tCauses Arg1:T1 Arg2:T2\t
*\tEquiv T1 T2
N1\tReference T1 UMLS:{INFARCT}\tMyocardial infarction
#1\tAnnotatorNotes T1\t{COUGH}
#2\tAnnotatorNotes T2\t{FEVER}
E1\tEvent:T3
N2\tReference E1 UMLS:CUI-less
"""


@pytest.fixture
def corpus(tmp_path):
    """Write files, and read the named paths or else all."""

    def read(files, *paths, **reading):
        write(tmp_path / "gold", files)
        named = [tmp_path / "gold" / path for path in paths or [""]]
        return read_mentions(named, **reading)

    return read


def labels(mentions):
    return [(labelled.mention.text, labelled.ids) for labelled in mentions]


def enclosed(mentions):
    return [m.mention.document[m.mention.begin : m.mention.end] for m in mentions]


@pytest.mark.parametrize(
    "files",
    [
        {"7.ann": ANN, "7.txt": NOTE, "annotation.conf": "[entities]\n", "8.ann": "", "8.txt": "x"},
        {"7.ann": "\ufeff" + ANN.replace("\n", "\r\n\r\n"), "7.txt": WINDOWS_NOTE},
        {"7.ann.gz": gzip.compress(ANN.encode()), "7.txt": NOTE},
        {"7.ann": ANN.replace("\t", "    "), "7.txt": NOTE},
    ],
)
def test_brat_joins_each_entity_with_its_reference_or_its_comment(corpus, files):
    for paths in ((), (next(iter(files)),)):
        mentions = corpus(files, *paths)
        assert (labels(mentions), enclosed(mentions)) == (IN_NOTE, ENCLOSED)


def test_brat_offsets_may_count_carriage_returns_and_a_byte_order_mark(corpus):
    files = {"7.ann": f"T1\tFinding 39 44\tfever\nN1\tReference T1 UMLS:{FEVER}", "7.txt": NOTE}
    assert enclosed(corpus(files)) == ["fever"]


def test_brat_keeps_a_database_only_where_the_id_needs_it(corpus):
    references = ["HPO:HP:0001945", "HP:0001945", "MeSH:D005334", f"UMLS_CUI:{FEVER}"]
    lines = [f"N{n}\tReference T1 {reference}\tx\n" for n, reference in enumerate(references)]
    entities = "T1\tFinding 36 41\tfever\nT2\tFinding 47 54\tparking\n#1\tNote T2\task Bob\n"
    assert labels(corpus({"7.ann": "".join(lines) + entities, "7.txt": NOTE})) == [
        ("fever", ("HP:0001945", "MeSH:D005334", FEVER)),
        ("parking", ()),
    ]


@pytest.mark.parametrize(
    ("ann", "note", "message"),
    [
        (ANN, f"Header. {NOTE}", "line 1: its text is not at its offsets"),
        (ANN, "Short.", "line 1: has offsets that are empty, or past the end"),
        (f"{ANN}N3\tReference T9 UMLS:{FEVER}\n", NOTE, "line 12: refers to T9"),
        (f"{ANN}T2\tFinding 0 4\tSeen\n", NOTE, "line 12: defines T2 a second time"),
        (f"{ANN}T4\tFinding 36\n", NOTE, "line 12: is not a brat annotation"),
        (ANN, None, "its note 7.txt is not in"),
    ],
)
def test_a_faulty_brat_file_is_named_without_its_text(corpus, ann, note, message):
    with pytest.raises(McnError, match=message) as error:
        corpus({"7.ann": ann} | ({"7.txt": note} if note else {}))
    assert "7.ann" in str(error.value)
    assert "Heart" not in str(error.value)


def test_brat_under_another_name_is_not_taken_for_a_table(corpus):
    with pytest.raises(McnError, match=r"Name it NOTE\.ann"):
        corpus({"7.tsv": ANN})


def anafora(*entities):
    def entity(number, span, entity_type, code):
        properties = "" if code is None else f"<associatedCode>{code}</associatedCode>"
        return (
            f"<entity><id>{number}@e</id><span>{span}</span><type>{entity_type}</type>"
            f"<properties>{properties}</properties></entity>\n"
        )

    listed = "".join(entity(number, *fields) for number, fields in enumerate(entities))
    return f'<?xml version="1.0"?>\n<data><annotations>{listed}</annotations></data>'


# These offsets count CRLF line ends.
ANAFORA = anafora(
    ("13,18;26,32", "Disease_Disorder", INFARCT),
    ("35,37", "negation_indicator_class", None),
    ("38,43", "Sign_symptom", FEVER),
    ("49,56", "Hobby", "CUI-less"),
)
OTHER = anafora(("38,43", "Sign_symptom", COUGH))


@pytest.mark.parametrize("note", [NOTE, WINDOWS_NOTE])
def test_anafora_reads_the_entities_that_have_a_code(corpus, note):
    mentions = corpus({"n.1/n.1": note, "n.1/n.1.umls.ann.completed.xml": ANAFORA})
    assert (labels(mentions), enclosed(mentions)) == (IN_NOTE, ENCLOSED)
    classes = [labelled.mention.mention_class for labelled in mentions]
    assert classes == ["DiseaseDisorderMention", "SignSymptomMention", "Hobby"]


def test_anafora_reads_one_annotator_for_each_note(corpus, caplog):
    files = {
        "n/n": NOTE,
        "n/n.umls.ann.completed.xml": ANAFORA,
        "n/n.umls-relation.ann.completed.xml": ANAFORA,
        "n/n.temporal.cy.completed.xml": anafora(("0,4", "EVENT", None)),
        "n/n.umls.bob.inprogress.xml": OTHER,
    }
    assert labels(corpus(files)) == IN_NOTE
    assert "Anafora files that are unfinished: 1 file" in caplog.text
    assert labels(corpus({}, "n/n.umls.bob.inprogress.xml")) == [("fever", (COUGH,))]

    with pytest.raises(McnError, match=r"several annotators, ann, bob, .* --annotator"):
        corpus({"n/n.umls.bob.completed.xml": OTHER})
    assert labels(corpus({}, annotator="Bob")) == [("fever", (COUGH,))]
    assert corpus({}, annotator="rob") == []
    assert "No Anafora file is by rob. Annotators seen: ann, bob, cy." in caplog.text

    adjudicated = {
        "n/n.umls-Adjudication.gold.completed.xml": OTHER,
        "n/n.umls.gold.completed.xml": anafora(("36,41", "Sign_symptom", FEVER)),
    }
    assert labels(corpus(adjudicated)) == [("fever", (FEVER,))]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("n.xml", ANAFORA, "is not named NOTE.SCHEMA.ANNOTATOR"),
        ("m.umls.ann.completed.xml", ANAFORA, "its note m is not in"),
        ("n.umls.ann.completed.xml", ANAFORA[:-30], "is cut off"),
        ("n.umls.ann.completed.xml", anafora(("38-43", "Lab", FEVER)), "line 2: its span is not"),
    ],
)
def test_a_faulty_anafora_file_is_named(corpus, name, content, message):
    with pytest.raises(McnError, match=f"{name}: .*{message}"):
        corpus({"n/n": NOTE, f"n/{name}": content})


USAGI = """sourceCode,sourceName,matchScore,mappingStatus,conceptId,conceptName,mappingType
1,"hot, very",0.7,APPROVED,437663,Fever,MAPS_TO
1,"hot, very",0.7,APPROVED,586323,degree Celsius,MAPS_TO_UNIT
2,hacking,0.4,UNCHECKED,4329847,Myocardial infarction,MAPS_TO
3,parking,0,APPROVED,0,Unmapped,
4,cough and fever,0.6,APPROVED,254761,Cough,MAPS_TO
5,wobbly,0.2,FLAGGED,254761,Cough,MAPS_TO
4,cough and fever,0.6,APPROVED,437663,Fever,MAPS_TO
"""


@pytest.mark.parametrize(
    "content",
    [
        USAGI,
        USAGI.replace("conceptId", "targetConceptId").replace("437663", "437663.0"),
        "\ufeff" + USAGI.replace(",", ";").replace("hot;", "hot,").replace("\n", "\r\n"),
    ],
)
def test_usagi_gives_each_approved_term_its_concepts(corpus, caplog, content):
    assert labels(corpus({"map.csv": content}, unlabelled_is_cuiless=True)) == [
        ("hot, very", ("437663",)),
        ("parking", ("CUI-less",)),
        ("cough and fever", ("254761", "437663")),
    ]
    assert "Usagi rows that are not APPROVED: 2 rows" in caplog.text


def test_a_usagi_term_is_labelled_only_with_a_concept_that_means_the_same(corpus):
    table = (
        "sourceName,mappingStatus,equivalence,conceptId,mappingType\n"
        "hx of stroke,APPROVED,EQUAL,1340204,MAPS_TO\n"
        "hx of stroke,APPROVED,EQUAL,381316,MAPS_TO_VALUE\n"
        "no fever,APPROVED,UNMATCHED,437663,MAPS_TO\n"
        "parking,APPROVED,UNMATCHED,0,MAPS_TO\n"
    )
    assert labels(corpus({"map.csv": table})) == [("parking", ("CUI-less",))]


def test_an_approved_usagi_row_needs_a_concept_id(corpus):
    with pytest.raises(McnError, match="line 5: is APPROVED, but its conceptId"):
        corpus({"map.csv": USAGI.replace("APPROVED,0,", "APPROVED,,")})


def test_every_reader_keeps_the_spans_that_it_knows(corpus):
    files = {
        "a.norm": f"N1||{FEVER}||36||41\n",
        "a.txt": NOTE,
        "b.pubtator": f"1|t|No\n1|a|fever\n1\t3\t8\tfever\tDisease\t{FEVER}\n",
        "c.xmi": xmi(
            mention(10, 3, 8, 20), concept_element(20, FEVER), sofa("\U0001f912 fever"), view(10)
        ),
    }
    assert enclosed(corpus(files)) == ["fever"] * 3

    [shifted] = corpus({"b.pubtator": files["b.pubtator"].replace("No", "Not")}, "b.pubtator")
    assert (shifted.mention.text, shifted.span) == ("fever", None)


def test_a_table_gives_spans_as_spreadsheets_write_numbers(corpus):
    cells = ["1204;1209", "1204.0;1209,00", "1,204;1.209", "1 204;1209", "n/a;1209", "9;3"]
    rows = "".join(f"n;{offsets};fever;{FEVER}\n" for offsets in cells)
    mentions = corpus({"d.csv": f"document;start;end;text;cui\n{rows}"})
    assert [labelled.span for labelled in mentions] == [(1204, 1209)] * 4 + [None] * 2


def test_a_mention_is_a_duplicate_only_at_the_same_place(cli, model, tmp_path):
    def warnings(*rows):
        write(tmp_path, {"a.norm": "".join(rows), "a.txt": "fever fever"})
        return cli("evaluate", tmp_path, "--model", model).stderr

    first, second = f"N1||{FEVER}||0||5\n", f"N2||{FEVER}||6||11\n"
    assert "Duplicates" not in warnings(first, second)
    repeated = warnings(first, second, second)
    assert "a.norm: line 3 repeats line 2. Duplicates: 1 of 3 gold mentions." in repeated


def test_evaluate_scores_brat_by_class_and_warns_of_duplicates(cli, model, tmp_path):
    again = f"T4\tFinding 36 41\tfever\nN4\tReference T4 UMLS:{FEVER}\n"
    wrong = f"T5\tFinding 0 4\tSeen\nN5\tReference T5 UMLS:{COUGH}\n"
    write(tmp_path, {"7.ann": ANN + again + wrong, "7.txt": NOTE})
    result = cli("evaluate", tmp_path, "--model", model, "--json")
    assert json.loads(result.stdout)["by_class"] == {
        "Finding": {"mentions": 4, "accuracy": 3 / 4},
        "Disease": {"mentions": 1, "accuracy": 1.0},
    }
    assert "line 12 repeats line 2" in result.stderr
    assert "Finding:          75.0% of 4" in cli("evaluate", tmp_path, "--model", model).stdout


def test_train_reads_brat_and_anafora(cli, model, tmp_path):
    dev = {"n/n": f"{NOTE}Done.", "n/n.umls.ann.completed.xml": ANAFORA}
    write(tmp_path, {"brat/7.ann": ANN, "brat/7.txt": NOTE} | dev)
    trained = tmp_path / "trained"
    arguments = ["--dev", tmp_path / "n", "--model", model, "-o", trained, "--fit-only"]
    cli("train", tmp_path / "brat", *arguments, "--annotator", "ann")
    scores = json.loads(cli("evaluate", tmp_path / "n", "--model", trained, "--json").stdout)
    assert scores["seen"] == {"mentions": 2, "accuracy": 1.0}


def test_the_published_samples_are_read(shared, caplog):
    notes = read_mentions([shared / "corpora/anafora"])
    assert (len(notes), sum(m.ids == ("CUI-less",) for m in notes)) == (359, 27)
    # Only the first note's offsets count carriage returns.
    assert {"partial thyroidectomy", "azithromycin"} <= {m.mention.text for m in notes}
    assert "inside words" not in caplog.text
    assert labels(read_mentions([shared / "corpora/brat"])) == [
        ("inherited breast and ovarian cancer", ("MeSH:D061325",)),
        ("tumour", ("MeSH:D009369",)),
    ]
