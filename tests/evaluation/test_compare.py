import gzip
import json
from pathlib import Path

import pytest
from helpers import (
    COUGH,
    FEVER,
    INFARCT,
    OLD_INFARCT,
    UNKNOWN,
    concept,
    marked,
    mention,
    note,
    put,
    sofa,
    view,
    xmi,
)

TEXT = "\U0001f912 Seen.\nA pyrexia, a cough and a heart attack.\nNo parking or blistering today."
SIGN, DISEASE = "SignSymptomMention", "DiseaseDisorderMention"

pytestmark = pytest.mark.usefixtures("scratch")


def document(*mentions, text=TEXT):
    """Each mention is its words, its class and its CUIs."""
    parts = []
    for number, (words, mention_class, *cuis) in enumerate(mentions, 1):
        begin = len(text[: text.index(words)].encode("utf-16-le")) // 2
        ids = [100 * number + offset for offset in range(1, len(cuis) + 1)]
        held = " ".join(map(str, ids)) or None
        parts.append(
            mention(100 * number, begin, begin + len(words), held, f"textsem:{mention_class}")
        )
        parts += map(concept, ids, cuis)
    members = " ".join(str(100 * number) for number in range(1, len(mentions) + 1))
    return xmi(*parts, sofa(text), view(members))


def brat(name, *labels, text=TEXT):
    lines = (
        f"T{n}\tProblem {text.index(words)} {text.index(words) + len(words)}\t{words}\n"
        f"N{n}\tReference T{n} UMLS:{cui}\n"
        for n, (words, cui) in enumerate(labels)
    )
    return {f"{name}.ann": "".join(lines), f"{name}.txt": text}


BEFORE = document(
    ("pyrexia", SIGN, FEVER, FEVER, COUGH),
    ("pyrexia", DISEASE, FEVER),
    ("cough", SIGN, COUGH),
    ("heart attack", DISEASE),
    ("parking", SIGN, UNKNOWN),
    ("today", SIGN, COUGH),
)
AFTER = document(
    ("pyrexia", SIGN, FEVER),
    ("pyrexia", DISEASE, FEVER),
    ("cough", SIGN, FEVER),
    ("heart attack", DISEASE, INFARCT),
    ("parking", SIGN, "CUI-less"),
    ("today", SIGN),
)
LABELS = [
    ("pyrexia", FEVER),
    ("cough", COUGH),
    ("heart attack", INFARCT),
    ("parking", "CUI-less"),
    ("blistering", UNKNOWN),
]
RUNS = {"before/p/a.txt.xmi.gz": gzip.compress(BEFORE), "after/p/a.txt.xmi": AFTER}


@pytest.fixture
def compare(cli):
    return lambda line, status=0: cli("compare", *line.split(), status=status)


@pytest.fixture
def figures(compare):
    return lambda line: json.loads(compare(f"{line} --json").stdout)


def test_changes_are_counted_by_span_and_by_class(figures):
    put(RUNS)
    result = figures("before after")
    assert result["concepts"] == {
        "before": 5, "after": 3, "kept": 1, "added": 1, "removed": 3, "replaced": 1
    }  # fmt: skip
    assert {name: list(counts.values()) for name, counts in result["by_class"].items()} == {
        DISEASE: [1, 2, 1, 1, 0, 0],
        SIGN: [5, 2, 1, 0, 3, 1],
    }
    assert {"before": [COUGH, FEVER], "after": [FEVER], "spans": 1} in result["changes"]
    assert (len(result["changes"]), result["gold"]) == (5, None)


def test_the_commonest_change_comes_first_and_its_text_only_on_request(compare, model):
    put(RUNS | {"before/b.xmi": note("hack", COUGH), "after/b.xmi": note("hack", FEVER)})
    for line in ("before after", "before after --json"):
        assert not {"cough", "hack", "pyrexia"} & set(
            compare(line).output.replace('"', " ").split()
        )
    shown = compare(f"before after --with-text --top 1 --model {model}").stdout
    assert shown.endswith(f'spans:\n      2  {COUGH} (Cough) -> {FEVER} (Fever)  "hack"\n')


def test_each_concept_on_a_span_is_a_claim(figures, compare):
    put(RUNS | brat("gold/p/a", *LABELS))
    gold = figures("before after --gold gold")["gold"]
    on_gold, on_all = gold["gold_spans"], gold["all_spans"]
    assert (gold["concepts"], on_gold["spans"], on_all["spans"]) == (4, 5, 6)
    assert list(on_gold["before"].values()) == [4, 2, 2 / 4, 2 / 4, 4 / 8]
    assert list(on_gold["after"].values()) == [3, 2, 2 / 3, 2 / 4, 4 / 7]
    assert list(on_all["before"].values()) == [5, 2, 2 / 5, 2 / 4, 4 / 9]
    assert [(s["fixed"], s["broken"]) for s in (on_gold, on_all)] == [(3, 1), (4, 1)]
    assert on_gold["interval"][0] < on_gold["fixed_share"] == 3 / 4 < on_gold["interval"][1]
    assert "Fixed 3, broken 1: 75.0% are fixes" in compare("before after --gold gold").stdout


@pytest.mark.parametrize(
    ("before", "after", "fixed", "broken"),
    [
        ("gw", "g", 1, 0),
        ("w", "g", 1, 0),
        ("", "g", 1, 0),
        ("w", "", 1, 0),
        ("gwx", "gw", 1, 0),
        ("gw", "w", 0, 1),
        ("gwx", "w", 0, 1),
        ("g", "gw", 0, 1),
        ("", "w", 0, 1),
        ("", "gw", 0, 1),
        ("w", "x", 0, 0),
        ("gw", "gw", 0, 0),
    ],
)
def test_a_span_is_fixed_only_if_nothing_got_worse(figures, before, after, fixed, broken):
    cuis = {"g": FEVER, "w": COUGH, "x": INFARCT}  # the gold one, and two wrong ones
    for folder, held in {"before": before, "after": after, "gold": "g"}.items():
        put({f"{folder}/a.xmi": note("hot", *map(cuis.get, held))})
    scores = figures("before after --gold gold")["gold"]["gold_spans"]
    assert (scores["spans"], scores["fixed"], scores["broken"]) == (1, fixed, broken)


def gold_table(name):
    rows = ((words, cui, TEXT.index(words) + 1) for words, cui in LABELS)  # in UTF-16 units
    lines = (f"{name},{begin},{begin + len(words)},{words},{cui}\n" for words, cui, begin in rows)
    return "document,begin,end,mention,cui\n" + "".join(lines)


GOLD_XMI = document(*((words, SIGN, cui) for words, cui in LABELS))
OTHER_GOLDS = [
    brat("other/p/a", *LABELS, text="\ufeff" + TEXT.replace("\n", "\r\n")),
    {"other/p/a.xml": GOLD_XMI},
    {"other/gold.csv": gold_table("p\\a.txt")},
]


@pytest.mark.parametrize(
    "files", [*OTHER_GOLDS, brat("other/renamed", *LABELS, text=TEXT.replace(" a ", "  a "))]
)
def test_gold_is_matched_whatever_its_format_and_white_space(figures, files):
    put(RUNS | brat("gold/p/a", *LABELS) | files)
    assert figures("before after --gold other") == figures("before after --gold gold")


@pytest.mark.parametrize("suffix", ["csv", "jsonl", "parquet"])
def test_tables_tell_the_same_story_as_their_xmi(annotate, figures, suffix):
    put({"in/p/a.txt.xmi": BEFORE, "in/b.xmi": note("fever")} | brat("gold/p/a", *LABELS))
    annotate(f"in -o one --table one.{suffix} --existing skip")
    annotate(f"in -o two --table two.{suffix}")
    expected = figures("one two --gold gold")
    assert expected["gold"]["gold_spans"]["fixed"] == 1
    assert figures(f"one.{suffix} two.{suffix} --gold gold") == expected
    assert figures(f"one two.{suffix} --gold gold") == expected
    for number, files in enumerate(OTHER_GOLDS):
        put({f"{number}/{name}": content for name, content in files.items()})
        assert figures(f"one.{suffix} two.{suffix} --gold {number}") == expected


def rewrite_rows(path, change):
    rows = map(json.loads, Path(path).read_text().splitlines())
    Path(path).write_text("".join(f"{json.dumps(row)}\n" for row in change(list(rows))))


def test_a_table_says_what_a_cuiless_mention_holds(annotate, figures, compare):
    put({"in/a.xmi": note("zzz", COUGH)})
    annotate("in -o out --table t.jsonl")
    rewrite_rows("t.jsonl", lambda rows: [row | {"concepts_after": []} for row in rows])
    assert figures("in t.jsonl")["concepts"]["removed"] == 1

    def as_older_table(rows):
        return [{key: row[key] for key in row if key != "concepts_after"} for row in rows]

    rewrite_rows("t.jsonl", as_older_table)
    assert figures("in t.jsonl")["concepts"]["kept"] == 1
    assert "is taken to keep its concepts (1 mention)" in compare("in t.jsonl").stderr


def test_tables_may_order_their_documents_differently_but_not_mix_them(annotate, figures, compare):
    put({"in/a.xmi": BEFORE, "in/b.xmi": note("fever"), "in/c.xmi": note("cough")})
    annotate("in -o out --table t.jsonl")
    expected = figures("in t.jsonl")["concepts"]
    rewrite_rows("t.jsonl", reversed)
    assert figures("in t.jsonl")["concepts"] == expected
    rewrite_rows("t.jsonl", lambda rows: rows[-1:] + rows[:-1])
    assert "has the document a twice" in compare("in t.jsonl", status=1).stderr


def test_standoff_links_and_other_producers_are_read(annotate, figures):
    clamp = marked("clamp:ClampNameEntityUIMA", "fever", semanticTag="problem", cui=COUGH)
    put({"in/a.xmi": note("fever", COUGH), "in/b.xmi": clamp, "in/c.xmi": note("x", UNKNOWN)})
    annotate("in -o inline")
    annotate("in -o standoff --standoff")
    for output in ("inline", "standoff"):
        counts = figures(f"in {output}")["concepts"]
        assert (counts["replaced"], counts["kept"]) == (2, 1)


def test_the_gold_may_be_of_another_producer(figures, compare):
    put({"a/n.xmi": note("hot"), "b/n.xmi": note("hot", FEVER)})
    put({"gold/n.xml": marked("site:Entity", "hot", cui=FEVER)})
    result = figures("a b --gold gold --gold-mention-type Entity --gold-concept-feature cui")
    assert result["gold"]["gold_spans"]["fixed"] == 1
    for options in ("", "--mention-type Entity --concept-feature cui"):
        assert "--gold-mention-type" in compare(f"a b --gold gold {options}", status=1).stderr


def test_a_model_resolves_alternate_ids(figures, model):
    put({"a/n.xmi": note("MI"), "b/n.xmi": note("MI", INFARCT), "g/n.xmi": note("MI", OLD_INFARCT)})
    rights = (figures(f"a b --gold g {option}") for option in ("", f"--model {model}"))
    assert [result["gold"]["gold_spans"]["after"]["right"] for result in rights] == [0, 1]


def test_documents_that_do_not_pair_are_named_and_not_counted(compare, figures):
    put(RUNS)
    expected = figures("before after")["concepts"]
    put({"before/old.xmi": BEFORE, "after/new.xmi": AFTER})
    put({"before/edit.xmi": note("hot", FEVER), "after/edit.xmi": note("hit", COUGH)})
    put({"before/cut.xmi": BEFORE[:-50], "after/cut.xmi": AFTER})
    result = compare("before after --json", status=3)
    assert json.loads(result.stdout)["concepts"] == expected
    assert json.loads(result.stdout)["not_compared"] == {
        "could not be read": 1,
        "have another text in AFTER": 1,
        "only BEFORE has": 1,
        "only AFTER has": 1,
    }
    assert "only BEFORE has: 1, such as old.xmi" in result.stderr
    assert "cut.xmi: is cut off" in result.stderr
    assert "1 document (4 more left out)" in compare("before after", status=3).stdout


def test_gold_that_does_not_fit_is_named_and_not_scored(compare, figures):
    put(RUNS | brat("gold/p/a", *LABELS))
    expected = figures("before after --gold gold")["gold"]
    for side in ("before", "after"):
        put({f"{side}/q/a.xmi": note("ill", FEVER), f"{side}/edit.xmi": note("hot", FEVER)})
    put(brat("gold/edit", ("hot", FEVER), text="hot feet") | brat("gold/z", ("z", FEVER), text="z"))
    result = compare("before after --gold gold --json")
    assert json.loads(result.stdout)["gold"] == expected | {
        "not_scored": {"have another text than the gold of their name": 1, "have no gold": 1},
        "unmatched_gold_documents": 2,
    }
    assert "Gold documents that match no compared document: 2" in result.stderr


def test_a_document_without_mentions_misses_its_gold(figures):
    put({"a/n.xmi": document(), "a/o.xmi": note("hot")} | brat("gold/other", *LABELS))
    assert figures("a a --gold gold")["gold"]["gold_spans"]["after"]["recall"] == 0


def test_a_table_is_not_scored_against_another_text(annotate, compare):
    put({"in/a.xmi": BEFORE} | brat("gold/a", *LABELS, text=f"Header {TEXT}"))
    annotate("in -o out --table t.csv")
    assert "do not fit the gold's text" in compare("t.csv t.csv --gold gold", status=1).stderr


def test_two_views_are_not_merged_against_the_gold(compare, figures):
    second = (
        mention(11, 0, 3, 20, sofa=2),
        sofa("hot", 2, "Gold"),
        view(11, 2),
        concept(20, FEVER),
    )
    put({"a/n.xmi": xmi(mention(10, 0, 3), sofa("hot"), view(10), *second)})
    assert "several views" in compare("a a --gold a --gold-view Gold", status=1).stderr
    scores = figures("a a --gold a --gold-view Gold --view _InitialView")["gold"]["gold_spans"]
    assert (scores["spans"], scores["after"]["claims"]) == (1, 0)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("before other", "No document can be compared. Documents that only BEFORE has: 1"),
        ("before empty", "holds no XMI file and no table"),
        ("before empty/a.txt", "is neither XMI nor a table"),
        ("before terms.csv", "is not a table that `annotate --table` wrote"),
        ("before after --gold other", "No document can be scored against the gold"),
        ("before after --gold terms.csv", "gives no document and offsets"),
        ("before after --gold shifted.csv", "do not have the gold table's mentions at its offsets"),
        ("before after --model empty", "empty"),
    ],
)
def test_what_cannot_be_compared_is_an_error(compare, line, message):
    put(RUNS | {"other/b.xmi": note("hot", FEVER), "empty/a.txt": "A note."})
    put({"terms.csv": f"mention,id\nhot,{FEVER}\n"})
    put({"shifted.csv": f"document,begin,end,mention,id\na,0,5,cough,{COUGH}\n"})
    assert message in compare(line, status=1).stderr


def test_real_output_is_the_same_as_itself(shared, figures):
    folder = shared / "xmi/ctakes4"
    result = figures(f"{folder} {folder}")
    assert result["concepts"]["kept"] == result["concepts"]["before"] > 0
    assert (result["documents"], result["changes"]) == (2, [])


def test_gold_ids_that_cannot_match_get_a_warning(compare):
    table = gold_table("p/a.txt")
    put(RUNS | {"good.csv": table, "tbd.csv": table.replace(COUGH, "TBD")})
    put({"other.csv": table.replace(",C0", ",D0")})
    good, tbd, other = (
        compare(f"before after --gold {name}.csv").stderr for name in ("good", "tbd", "other")
    )
    assert "line 3 has a placeholder" in tbd
    assert "No gold id matches either run" in other
    assert "placeholder" not in good + other
    assert "No gold id" not in good + tbd
