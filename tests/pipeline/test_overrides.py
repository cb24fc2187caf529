import json
from itertools import permutations
from pathlib import Path

import pytest
from helpers import (
    COUGH,
    FEVER,
    INFARCT,
    OLD_INFARCT,
    UNKNOWN,
    build,
    concepts_of,
    cuis_of,
    files,
    mention,
    note,
    occurrence_key,
    put,
    sofa,
    table_rows,
    view,
    write,
    xmi,
)
from internals import overrides_in, read_corpus, read_mentions

from mcn_uima import Concept, McnError, Mention, Normalizer, Outcome

TABLE = f"""text,class,concept
fever,,{COUGH}
fever,Lab,{INFARCT}
cough,,CUI-less
MAP,,{OLD_INFARCT}
"""


@pytest.fixture
def overriding(model, tmp_path):
    def load(table=TABLE, **options):
        write(tmp_path, {"ours.csv": table})
        return Normalizer(model, device="cpu", overrides=tmp_path / "ours.csv", **options)

    return load


def test_an_override_goes_by_text_and_class_and_an_acronym_by_its_case(overriding):
    mentions = ["FEVER ", Mention("Fever", "LabMention"), "cough", "MAP", "map", "pyrexia"]
    assert [
        (link.concept and link.concept.id, link.overridden) for link in overriding().link(mentions)
    ] == [
        (COUGH, True),
        (INFARCT, True),
        (None, True),
        (INFARCT, True),
        (None, False),
        (FEVER, False),
    ]


def test_an_override_keeps_to_its_signs_and_follows_a_note_in_capitals(overriding, caplog):
    normalizer = overriding(
        "text,class,id\nMI?,,CUI-less\nmg,,CUI-less\npain,,CUI-less\nx,Disease,-1\n"
    )
    mentions = ["MI?", "MI", "mg", "Mg", "PAIN", Mention("PAIN", None, "NO PAIN.")]
    assert [link.overridden for link in normalizer.link(mentions)] == [1, 0, 1, 0, 0, 1]
    assert "line 5: its class is not one of" in caplog.text


@pytest.mark.parametrize("existing", ["revise", "replace", "skip"])
@pytest.mark.parametrize(("text", "cuis"), [("fever", [COUGH]), ("cough", []), ("MAP", [INFARCT])])
def test_an_override_wins_over_existing_and_a_second_run_changes_nothing(
    overriding, existing, text, cuis
):
    normalizer = overriding(existing=existing)
    first = normalizer.annotate_xmi(note(text, UNKNOWN, INFARCT))
    assert (cuis_of(first.xmi), first.results[0].outcome) == (cuis, Outcome.OVERRIDDEN)
    assert normalizer.annotate_xmi(first.xmi).xmi == first.xmi


def test_overrides_are_any_iterable_of_files_but_never_an_empty_name(model, tmp_path):
    write(tmp_path, {"ours.csv": TABLE})
    [link] = Normalizer(model, overrides=tmp_path.glob("*.csv")).link(["fever"])
    assert link.overridden
    with pytest.raises(McnError):
        Normalizer(model, overrides="")


def test_a_cuiless_override_is_labelled_on_request(overriding):
    assert cuis_of(overriding(cuiless="label").annotate_xmi(note("cough", COUGH)).xmi) == [
        "CUI-less"
    ]


def test_each_command_marks_or_counts_overrides(cli, model, tmp_path):
    gold = f"mention,id\nfever,{COUGH}\ncough,CUI-less\ncough,{COUGH}\n"
    write(tmp_path, {"ours.csv": TABLE, "in/a.xmi": note("fever"), "gold.csv": gold})
    options = ["--model", model, "--overrides", tmp_path / "ours.csv"]
    assert "1 overridden" in cli("annotate", tmp_path / "in", "-o", tmp_path / "o", *options).stdout
    assert cli("link", "cough", *options).stdout.endswith("\toverridden\n")
    assert json.loads(cli("link", "fever", "--json", "--explain", *options).stdout)["overridden"]
    options += ["--json", "--threshold", 1, "--errors", tmp_path / "misses.csv"]
    assert json.loads(cli("evaluate", tmp_path / "gold.csv", *options).stdout)["accuracy"] == 2 / 3


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        (f"hot,,{UNKNOWN}", "not in the model's vocabulary"),
        ("hot,,", "needs the id of one concept"),
        (f"hot,,{FEVER}|{COUGH}", "needs the id of one concept"),
        (f"Fever,,{FEVER}", "a second concept to the text of line 2"),
    ],
)
def test_a_doubtful_override_is_refused(overriding, row, cause):
    with pytest.raises(McnError, match=rf"ours\.csv: line 6: .*{cause}"):
        overriding(f"{TABLE}{row}\n")


def test_an_id_may_be_quoted_or_pasted_but_not_a_placeholder(overriding):
    [link] = overriding(f"text,id\nhot,'{FEVER}\u200b\n").link(["hot"])
    assert (link.concept.id, link.overridden) == (FEVER, True)
    for cell in ("#N/A", "TBD", "-", f"{FEVER};{COUGH}"):
        with pytest.raises(McnError, match="line 2: "):
            overriding(f"text,id\nhot,{cell}\n")


def test_an_error_value_can_be_a_mentions_text(overriding):
    [link] = overriding("text,id\n#N/A,CUI-less\n#N/A,#N/A\n").link(["#N/A"])
    assert (link.concept, link.overridden) == (None, True)


def test_an_id_that_the_model_has_is_taken_as_written(encoder, tmp_path):
    ids = ["1191.0", "161.0", "46,XX", "3.87E8", "unknown"]
    concepts = [Concept(id=id_, name=f"drug {id_}") for id_ in [*ids, "1191"]]
    model = build(concepts, tmp_path / "model", encoder)
    texts = list("abcde")
    rows = (f'{text},"{id_}"\n' for text, id_ in zip(texts, ids, strict=True))
    write(tmp_path, {"ours.csv": "text,id\n" + "".join(rows)})
    normalizer = Normalizer(model, device="cpu", overrides=tmp_path / "ours.csv")
    assert [link.concept.id for link in normalizer.link(texts)] == ids
    golds = read_corpus([tmp_path / "ours.csv"], model).golds
    assert [(gold.kind, *gold.labelled.ids) for gold in golds] == [("concept", i) for i in ids]


def test_files_add_up_and_the_later_one_wins_or_withdraws(cli, model, tmp_path):
    first = f"text,id\nhot,{COUGH}\nhack,{COUGH}\npyrexia,{COUGH}\n"
    second = f"text,id\nHot,{FEVER}\nMI,{INFARCT}\npyrexia,Undecided\n"
    write(tmp_path, {"1.csv": first, "2.csv": second})

    def ids(*names):
        options = [part for name in names for part in ("--overrides", tmp_path / name)]
        done = cli("link", "hot", "hack", "MI", "pyrexia", "--json", "--model", model, *options)
        return [json.loads(line)["id"] for line in done.stdout.splitlines()]

    assert ids("1.csv", "2.csv") == [FEVER, COUGH, INFARCT, FEVER]
    assert ids("2.csv", "1.csv") == [COUGH, COUGH, INFARCT, COUGH]


def downloaded(*rows):
    """A file as the review page writes it. A row is a text, an id, a time and what it replaces."""
    return "\n".join(["text,id,decided_at,replaces", *rows, ""])


def test_annotate_counts_and_lists_the_rows_that_disagree(annotate):
    texts = [f"text {number}" for number in range(12)]
    put({"in/a.xmi": note("text 0"), "same.csv": f"text,id\nText 0,{COUGH}\n"})
    for name, id_ in (("ann", FEVER), ("bob", COUGH)):
        put({f"{name}.csv": downloaded(*(f"{text},{id_},{name}," for text in texts))})
    options = "--overrides ann.csv --overrides same.csv --overrides bob.csv --summary s.json"
    done = annotate(f"in -o out {options}")
    assert cuis_of(Path("out/a.xmi").read_bytes()) == [COUGH]
    assert "The overrides have 12 disagreements" in done.stderr
    assert "the last won: 12\n  bob.csv line 2 over ann.csv line 2\n" in done.stdout
    assert "and 2 more" in done.stdout
    listed = json.loads(Path("s.json").read_text())["disagreeing_overrides"]
    assert listed == [
        [{"file": "bob.csv", "line": line}, {"file": "ann.csv", "line": line}]
        for line in range(2, 14)
    ]


ANN, BOB = f"hot,{FEVER},t1,", f"hot,{COUGH},t2,"
ANN_WITHDRAWS = f"hot,undecided,t3,{FEVER}@t1"
SETTLED = f"hot,{INFARCT},t4,{FEVER}@t1|{COUGH}@t2"


@pytest.mark.parametrize(
    ("rows", "answers"),
    [
        ([ANN, BOB, ANN_WITHDRAWS], [COUGH]),
        ([ANN, ANN_WITHDRAWS], []),
        ([ANN, BOB, SETTLED], [INFARCT]),
    ],
)
def test_a_decision_replaces_only_those_it_names_in_any_order(
    model, scratch, caplog, rows, answers
):
    put({f"{number}.csv": downloaded(row) for number, row in enumerate(rows)})
    for paths in permutations(Path().glob("*.csv")):
        assert [answer for *_, answer in overrides_in(paths, model)] == answers
    assert "disagreement" not in caplog.text


def test_a_written_row_wins_over_an_earlier_download_that_replaced_its_like(model, scratch, caplog):
    put({"1.csv": downloaded(f"hot,{COUGH},t1,{FEVER}@"), "2.csv": f"text,id\nhot,{FEVER}\n"})
    assert overrides_in([Path("2.csv"), Path("1.csv")], model) == [("hot", "", COUGH)]
    assert "disagreement" not in caplog.text
    assert overrides_in([Path("1.csv"), Path("2.csv")], model) == [("hot", "", FEVER)]
    assert "2.csv line 2 over 1.csv line 2" in caplog.text


def test_a_class_that_a_run_can_have_gets_no_warning(overriding, caplog):
    overriding(f"text,class,id\nhot,EntityMention,{FEVER}\n")
    overriding(f"text,class,id,producer_ids\nhot,temporal,{FEVER},\n")
    assert "its class" not in caplog.text


def test_an_override_knows_its_file_and_line(annotate):
    put({"day1.csv": TABLE, "day2.csv": f"text,id\n\nfever,{FEVER}\n"})

    def unmatched(text):
        put({"in/a.xmi": note(text)})
        annotate("in -o out --overrides day1.csv --overrides day2.csv --summary s.json")
        return json.loads(Path("s.json").read_text())["unmatched_overrides"]

    assert unmatched("rash") == {"day1.csv": [3, 4, 5], "day2.csv": [3]}
    assert unmatched("cough") == {"day1.csv": [3, 5], "day2.csv": [3]}
    assert unmatched("fever") == {"day1.csv": [3, 4, 5]}


def test_a_merged_id_gives_its_successor_and_does_not_conflict_with_it(overriding):
    [link] = overriding(f"text,id\nMI,{OLD_INFARCT}\nMI,{INFARCT}\n").link(["MI"])
    assert (link.concept.id, link.overridden) == (INFARCT, True)


def test_all_lines_with_unknown_ids_are_named(overriding):
    rows = [f"text {number},C99{number:05}\n" for number in range(23)]
    with pytest.raises(McnError, match=r"ours\.csv: lines 2, 4: the id is not in"):
        overriding(f"text,id\n{rows[0]}hot,{FEVER}\n{rows[1]}")
    with pytest.raises(McnError, match=r"lines 2, 3, .*, 21 and 3 more: "):
        overriding("text,id\n" + "".join(rows))


def test_an_id_that_the_page_could_not_check_does_not_void_the_file(overriding, caplog):
    normalizer = overriding(f"text,id,id_unchecked\nhot,{UNKNOWN},yes\nhack,{COUGH},yes\n")
    hot, hack = normalizer.link(["hot", "hack"])
    assert (hot.overridden, hack.overridden, hack.concept.id) == (False, True, COUGH)
    assert "ours.csv: line 2: not used, since the id is not in" in caplog.text


def test_an_override_for_one_mention_wins_there_and_only_there(overriding):
    text = "😀 cold, cold, cold"
    spans = mention(10, 3, 7), mention(11, 9, 13), mention(12, 15, 19)
    normalizer = overriding(
        "text,class,id,occurrence_key\n"
        f"cold,SignSymptomMention,{COUGH},\n"
        f"cold,,{FEVER},{occurrence_key(text, 8, 12).upper()}\n"
        f"cold,LabMention,{INFARCT},{occurrence_key(text, 14, 18)}\n"
    )
    for document, expected in ((text, [COUGH, FEVER, COUGH]), (f"{text}.", [COUGH] * 3)):
        output = normalizer.annotate_xmi(xmi(*spans, sofa(document), view("10 11 12"))).xmi
        assert [cui for id_ in (10, 11, 12) for cui in cuis_of(output, id_)] == expected


def test_a_damaged_occurrence_key_is_refused(overriding):
    with pytest.raises(McnError, match="line 2: its `occurrence_key` is not as"):
        overriding(f"text,id,occurrence_key\ncold,{FEVER},note-12:3-7\n")


def test_an_override_that_keeps_is_a_label_only_if_it_says_what_is_kept(model, tmp_path):
    rows = f"hot,keep-existing,{FEVER}\ncold,Keep existing,\nrash,undecided,\n"
    write(tmp_path, {"ours.csv": f"text,id,producer_ids\n{rows}"})
    corpus = read_corpus([tmp_path / "ours.csv"], model, unlabelled_is_cuiless=True)
    assert [(gold.text, *gold.labelled.ids) for gold in corpus.golds] == [("hot", FEVER)]


@pytest.mark.parametrize("options", [{}, {"existing": "replace", "cuiless": "clear"}])
@pytest.mark.parametrize("cuis", [(), (COUGH,), (UNKNOWN,), (COUGH, FEVER, UNKNOWN)])
def test_keep_existing_leaves_whatever_the_producer_said(overriding, options, cuis):
    normalizer = overriding("text,id\nfever,keep-existing\n", **options)
    annotated = normalizer.annotate_xmi(note("fever", *cuis))
    assert (annotated.xmi, annotated.results[0].outcome) == (note("fever", *cuis), Outcome.KEPT)
    [link] = normalizer.link(["fever"])
    assert (link.concept.id, link.overridden) == (FEVER, False)


def test_a_concept_that_only_the_producer_knows_is_kept_but_never_added(annotate):
    table = f"text,id,producer_ids\nfever,{UNKNOWN},{COUGH}|{UNKNOWN}\n"
    notes = {"in/a.xmi": note("fever", COUGH, UNKNOWN), "in/b.xmi": note("fever", COUGH)}
    put(notes | {"ours.csv": table})
    annotate("in -o out --overrides ours.csv --table t.csv")
    annotate("out -o again --overrides ours.csv")
    annotate("in -o standoff --overrides ours.csv --standoff --table s.csv")
    [kept] = concepts_of(Path("out/a.xmi").read_bytes())
    assert (kept["cui"], kept["code"]) == (UNKNOWN, "code1")
    assert files(Path("again")) == files(Path("out"))
    for name in ("t.csv", "s.csv"):
        assert [(row["outcome"], row["concepts_after"]) for row in table_rows(name)] == [
            ("overridden", [UNKNOWN]),
            ("kept", [COUGH]),
        ]


@pytest.mark.parametrize(
    "table",
    [
        f"text,id,term\nhot,{FEVER},cough\n",
        f"text,cui,id\nhot,{COUGH},{FEVER}\n",
        f"name,label,text,type,class,id\ncough,checked,hot,LabMention,,{FEVER}\n",
    ],
)
def test_a_documented_heading_wins_over_an_extra_column(model, tmp_path, table):
    (path := tmp_path / "overrides.csv").write_text(table)
    [link] = Normalizer(model, overrides=path).link(["hot"])
    assert (link.overridden, link.concept.id) == (True, FEVER)
    [labelled] = read_mentions([path])
    assert (labelled.mention.text, labelled.ids) == ("hot", (FEVER,))
