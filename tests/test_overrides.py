import json

import pytest
from helpers import COUGH, FEVER, INFARCT, OLD_INFARCT, UNKNOWN, build, cuis_of, note, write

from mcn_uima import Concept, McnError, Mention, Normalizer, Outcome
from mcn_uima.corpora import read_corpus
from mcn_uima.corpora.reading import CorpusConfig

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
        (OLD_INFARCT, True),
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
@pytest.mark.parametrize(
    ("text", "cuis"), [("fever", [COUGH]), ("cough", []), ("MAP", [OLD_INFARCT])]
)
def test_an_override_wins_over_existing_and_a_second_run_changes_nothing(
    overriding, existing, text, cuis
):
    normalizer = overriding(existing=existing)
    first = normalizer.annotate_xmi(note(text, UNKNOWN, INFARCT))
    assert (cuis_of(first.xmi), first.results[0].outcome) == (cuis, Outcome.OVERRIDDEN)
    assert normalizer.annotate_xmi(first.xmi).xmi == first.xmi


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
        (f"Fever,,{FEVER}", "a second concept"),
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
    golds = read_corpus([tmp_path / "ours.csv"], model, CorpusConfig()).golds
    assert [(gold.kind, *gold.labelled.ids) for gold in golds] == [("concept", i) for i in ids]
