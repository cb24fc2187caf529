# ruff: noqa: F811
"""How the review page keeps decisions: in the browser, and in the files that it saves and loads."""

import base64
import csv
import io
import json
import random
from importlib.resources import files
from pathlib import Path

import pytest
from helpers import COUGH, FEVER, INFARCT, OLD_INFARCT, UNKNOWN, cuis_of, note, put
from internals import overrides_in, read_corpus
from playwright.sync_api import expect
from report_browser import (  # noqa: F401
    browser,
    decided,
    download,
    go,
    in_another_browser,
    load,
    marked_words,
    press,
    review,
    search,
    shown,
    title,
)

from mcn_uima import McnError, Mention
from mcn_uima.corpora.decisions import settled_golds
from mcn_uima.linking.site_tables import case_of

RUN = {"a.xmi": note("cough", FEVER), "b.xmi": note("fever", COUGH)}
COLDS = '-😀 She was   cold\n\n and;=so "had" a cold , then cold feet.'


def through_spreadsheet(path, separator=";"):
    """As a spreadsheet saves it: sorted, under a title, with few quotes and with empty cells."""
    with open(path, encoding="utf-8-sig", newline="") as file:
        header, *rows = csv.reader(file)
    rows = [["Review", ""], [cell.title() for cell in header], *sorted(rows), [""] * len(header)]
    saved = io.StringIO()
    csv.writer(saved, delimiter=separator).writerows([*row, ""] for row in rows)
    Path("sheet.csv").write_text(saved.getvalue(), "utf-8-sig", newline="")
    return "sheet.csv"


def test_decisions_go_round_to_annotate_and_train(review, cli, model):
    typed = {
        " -ve": FEVER,
        "+ve": COUGH,
        "ve": "SITE:7",
        "007": COUGH,
        "1/2": FEVER,
        "=x": OLD_INFARCT,
        "'@home": FEVER,
        "\uff1dSUM(1)": FEVER,
        'naïve, "so";\ncalled 熱': COUGH,
    }
    ids = {" ".join(text.split()): id_ for text, id_ in typed.items()}
    cases = [(note(text), [INFARCT if id_ == OLD_INFARCT else id_]) for text, id_ in typed.items()]
    cases += [
        (note("pyrexia", COUGH), [FEVER]),
        (note("Heart attack", COUGH, UNKNOWN), [COUGH, UNKNOWN]),
        (note("heart  attack"), []),
        (note("cough", FEVER), []),
        (note("fever", COUGH, UNKNOWN), [UNKNOWN]),
        (note("heart attack", tag="textsem:DiseaseDisorderMention"), [INFARCT]),
    ]
    page = review({f"{number}.xmi": source for number, (source, _) in enumerate(cases, 10)})

    go(page, "Queue", "Changed")
    keys = {"pyrexia": "Enter", "Heart attack": "= Enter", "cough": "0 Enter", "fever": "6 Enter"}
    for _ in keys:
        press(page, keys[title(page).text_content()])
    go(page, "Queue", "CUI-less")
    for _ in typed:
        search(page, ids[title(page).text_content()].lower())
        press(page, "Enter")
    cells = [cell for row in download(page) for cell in row.values()]
    assert {"\ufeff007", "\ufeff1/2"} < set(cells)
    assert not any(cell.lstrip().startswith(tuple("-+=@\uff1d")) for cell in cells)

    for path in ("ours.csv", through_spreadsheet("ours.csv")):
        options = ["--model", model, "--overrides", path, "--existing", "replace"]
        cli("annotate", "in", "-o", f"{path}.out", *options)
        outputs = sorted(Path(f"{path}.out").glob("*.xmi"))
        assert [cuis_of(each.read_bytes()) for each in outputs] == [cuis for _, cuis in cases]

    cli("train", "sheet.csv", "--model", model, "-o", "fitted", "--fit-only")
    [labels] = Path("fitted").rglob("labels.json")
    assert {text for _, text, *_ in json.loads(labels.read_text())} == {*ids, "pyrexia", "cough"}


def test_a_decision_for_one_mention_reaches_it_alone_and_has_its_context(review, cli, model):
    text = "earlier words " * 30 + COLDS.replace("\n", " \n") + " later" * 60
    page = review({"a.xmi": marked_words(text, "cold"), "b.xmi": marked_words(COLDS, "cold")})
    go(page, "Queue")
    search(page, COUGH)
    press(page, "Enter")
    go(page, "Notes")
    press(page, "ArrowRight")
    search(page, FEVER)
    page.get_by_role("button", name="Only this mention").click()
    page.get_by_role("combobox").select_option("b.xmi")
    page.locator(".note mark").last.click()
    search(page, INFARCT)
    press(page, "Shift+Enter")
    download(page)

    Path("in/a.xmi").rename("in/renamed.xmi")
    path = through_spreadsheet("ours.csv")
    cli("annotate", "in", "-o", "again", "--model", model, "--overrides", path)
    renamed, other = (Path(f"again/{name}.xmi").read_bytes() for name in ("renamed", "b"))
    assert [cuis_of(renamed, id_) for id_ in (10, 11, 12)] == [[COUGH], [FEVER], [COUGH]]
    assert [cuis_of(other, id_) for id_ in (10, 11)] == [[COUGH], [INFARCT]]

    golds = read_corpus([Path(path)], model).golds
    mentions = {gold.labelled.ids[0]: gold.labelled.mention for gold in golds}
    fever, last = mentions[FEVER], mentions[INFARCT]
    assert fever.document[: fever.begin].endswith('She was cold and;=so "had" a ')
    assert fever.document[fever.end :].startswith(" , then cold feet. later")
    assert {fever.document.split()[0], fever.document.split()[-1]} <= {"earlier", "words", "later"}
    assert 20 <= len(fever.document[: fever.begin].split()) <= 30
    assert (last.document, last.document[last.end :]) == (
        " ".join(COLDS.split()),
        " feet.",
    )
    cli("train", path, "--model", model, "-o", "fitted", "--fit-only")


def test_decisions_survive_a_reload_and_the_browser_stores_no_text(review):
    page = review({"a.xmi": marked_words("Mrs Quill has pyrexia", "pyrexia")} | RUN)
    page.on("dialog", lambda dialog: dialog.accept())
    go(page, "Queue", "All texts")
    press(page, "0 Shift+Enter Enter")
    before = download(page)
    expect(page.locator("#saved")).to_contain_text("kept in this browser")
    page.reload()
    expect(page.get_by_role("status")).to_have_text("Restored 2 decisions from this browser.")
    assert download(page) == before

    [(name, value)] = page.evaluate("Object.entries(localStorage)")
    for word in ("Quill", "pyrexia", "fever", FEVER):
        assert word not in name + value
        assert word.encode() not in base64.b64decode(value)
    assert page.evaluate("sessionStorage.length") == 0
    assert page.evaluate("indexedDB.databases()") == []

    go(page, "Decisions")
    page.get_by_role("button", name="Clear this browser's copy").click()
    expect(page.get_by_role("status")).to_contain_text("no longer keeps")
    assert page.evaluate("localStorage.length") == 0


def test_two_tabs_share_their_decisions_and_another_run_does_not(review, cli):
    page = review(RUN)
    other = page.context.new_page()
    other.goto(page.url)
    go(page, "Queue")
    press(page, "Enter")
    expect(other.locator("#coverage")).to_contain_text("1 decision")
    go(other, "Queue")
    press(other, "ArrowDown Enter")
    expect(page.locator("#coverage")).to_contain_text("2 decisions")
    Path("one.jsonl").write_text(Path("run.jsonl").read_text().splitlines()[0])
    cli("report", "one.jsonl", "--documents", "out", "-o", "one.html")
    third = page.context.new_page()
    third.goto(Path("one.html").resolve().as_uri())
    expect(third.get_by_role("navigation")).to_contain_text("Decisions0")


def test_a_browser_without_room_is_reported(review):
    page = review(RUN)
    page.evaluate("() => { Storage.prototype.setItem = () => { throw new Error('full'); }; }")
    go(page, "Queue")
    press(page, "Enter")
    expect(page.locator("#saved")).to_contain_text("this browser cannot keep them")
    assert decided(page) == [("cough", COUGH)]


def test_leaving_warns_until_the_file_is_known_to_be_saved(review):
    page, warnings = review(RUN, accept_downloads=False), []
    page.on("dialog", lambda dialog: (warnings.append(dialog.type), dialog.accept()))
    go(page, "Queue")
    press(page, "Enter")
    for is_confirmed in (False, True):
        page.get_by_role("button", name="Download overrides").click()
        expect(page.locator("#saved")).to_contain_text("1 change not in a saved file, kept")
        if is_confirmed:
            page.get_by_role("button", name="Yes, it is saved").click()
        page.reload()
        assert warnings == ["beforeunload"]


@pytest.mark.parametrize("how", ["option", "button", "spreadsheet"])
def test_the_second_days_file_holds_both_days(review, model, how):
    page = review(RUN | {"c.xmi": marked_words(COLDS, "cold")})
    go(page, "Queue")
    press(page, "Enter 0 Enter 1 Shift+Enter")
    first_day = download(page, "day1.csv")
    earlier = ("--overrides", "day1.csv")
    page = review({"d.xmi": note("xq")}, *(earlier if how == "option" else ()), run=earlier)
    if how != "option":
        expect(page.locator(".warnings")).to_contain_text("Load their file")
        path = "day1.csv" if how == "button" else through_spreadsheet("day1.csv")
        assert load(page, path) == f"Loaded 3 decisions from {path}."
    expect(page.locator("#coverage")).to_contain_text("3 decisions, for 3 of 5 mentions")
    expect(page.locator("#saved")).to_have_text("All are in a saved file")
    go(page, "Queue")
    press(page, "/ x q Enter Enter")
    go(page, "Decisions")
    page.get_by_role("row").filter(has_text="feverSign").get_by_role("button").click()
    second_day = download(page, "day2.csv")
    assert [row for row in first_day if row not in second_day] == [first_day[1]]

    both = overrides_in([Path("day1.csv"), Path("day2.csv")], model)
    assert both == overrides_in([Path("day2.csv")], model)
    assert [text[:5] for text, *_ in both] == ["cough", "note-", "xq"]


def review_as(page, name, keys):
    """Decide the queue's first texts under this name, and download NAME.csv."""
    page.get_by_label("Your name").fill(name)
    go(page, "Queue")
    press(page, keys)
    return download(page, f"{name}.csv")


def test_two_reviewers_disagreements_are_shown_kept_and_settled(review, model, caplog):
    page = review(RUN | {"c.xmi": note("pyrexia", COUGH)})
    page.on("dialog", lambda dialog: dialog.accept())
    review_as(in_another_browser(page), "Bob", "0 Enter = Enter Enter")
    review_as(page, "Ann", "Enter Enter Enter")
    assert load(page, "Bob.csv") == "Loaded 3 decisions from Bob.csv. Settle 2 disagreements."
    expect(page.locator("#saved")).to_contain_text("kept in this browser")
    page.reload()
    expect(page.locator("#coverage")).to_contain_text("1 decision, for 1 of 3")
    assert len(download(page, "both.csv")) == 6
    overrides_in([Path("both.csv")], model)
    assert "2 disagreements" in caplog.text

    page.get_by_role("link", name="2 disagreements to settle").click()
    row = page.get_by_role("row").filter(has_text="coughSign")
    expect(row.locator(".opinion")).to_contain_text([f"{COUGH}Ann, ", "No conceptBob, "])
    row.get_by_role("button", name="Use this").last.click()
    page.get_by_role("row").filter(has_text="feverSign").get_by_role("link").click()
    press(page, "Enter")
    expect(page.get_by_role("status")).to_contain_text("Nothing was decided. Reviewers disagree")
    press(page, "1 Enter")
    assert "Already replaced by later decisions: 2." in load(page, "Bob.csv")
    expect(page.locator("#disputed")).to_be_empty()

    download(page, "settled.csv")
    caplog.clear()
    answers = overrides_in([Path(f"{name}.csv") for name in ("settled", "Ann", "Bob")], model)
    assert [answer for *_, answer in answers] == [None, FEVER, FEVER]
    assert "disagreement" not in caplog.text


def test_a_download_is_in_the_order_of_its_decisions_times(review):
    page = review(RUN)
    review_as(in_another_browser(page), "Bob", "0 Enter")
    review_as(page, "Ann", "Enter")
    load(page, "Bob.csv")
    assert [row["reviewer"] for row in download(page)] == ["Bob", "Ann"]


def test_scopes_disagree_unless_the_exception_was_made_knowingly(review, model):
    page = review({"a.xmi": note("fever", COUGH), "b.xmi": note("fever.", COUGH)})
    bob = in_another_browser(page)
    review_as(page, "Ann", "1 Shift+Enter")
    review_as(bob, "Bob", "0 Enter")
    assert "Settle 1 disagreement" in load(page, "Bob.csv")
    with pytest.raises(McnError, match="no settled decision"):
        learnt(model, "Ann.csv", "Bob.csv")
    go(page, "Decisions")
    expect(shown(page, ".opinion").nth(1)).to_contain_text("for every mention")
    page.get_by_role("button", name="Use this").first.click()
    expect(page.locator("#disputed")).to_be_empty()
    download(page)
    assert learnt(model, "ours.csv") == ["CUI-less", FEVER]

    load(bob, "Ann.csv")
    press(bob, "ArrowRight = Enter")
    expect(bob.locator("#disputed")).to_be_empty()


def learnt(model, *names):
    paths = list(map(Path, names))
    golds = settled_golds(read_corpus(paths, model).golds, paths, "utf-8")
    return [gold.labelled.ids[0] for gold in golds]


@pytest.mark.parametrize("corpora", [["all.csv"], ["days"]])
def test_train_leaves_out_disputed_and_replaced_rows(cli, model, tmp_path, monkeypatch, corpora):
    monkeypatch.chdir(tmp_path)
    header = "text,id,occurrence_key,reviewer,decided_at,replaces\n"
    first = f"hot,{FEVER},,Ann,1,\nhack,{FEVER},,Ann,2,\nwarm,{FEVER},,Ann,3,\n"
    second = f"hot,{COUGH},,Bob,4,\nhack,{COUGH},,Bob,5,{FEVER}@2\n"
    third = f"warm,undecided,,Bob,6,{FEVER}@3\n"
    Path("days").mkdir()
    put({f"days/{i}.csv": header + rows for i, rows in enumerate([second, first, third])})
    put({"all.csv": header + first + second + third})
    done = cli("train", *corpora, "--model", model, "-o", "fitted", "--fit-only")
    assert "2 rows that later decisions replace" in done.stderr
    assert "2 rows on which reviewers disagree" in done.stderr
    [labels] = Path("fitted").rglob("labels.json")
    assert [text for _, text, *_ in json.loads(labels.read_text())] == ["hack"]


@pytest.mark.parametrize("first", ["Ann", ""])
def test_a_shared_browser_keeps_another_reviewers_unsaved_decision(review, first):
    page = review({"a.xmi": note("cough", FEVER)})
    page.get_by_label("Your name").fill(first)
    go(page, "Queue")
    press(page, "Enter")
    expect(page.locator("#saved")).to_contain_text("kept in this browser")
    copy = page.context.new_page()
    copy.goto(page.url.partition("#")[0])
    expect(copy.locator("#coverage")).to_contain_text("1 decision")
    rows = review_as(copy, "Bob", "0 Enter")
    assert [(row["reviewer"], row["id"]) for row in rows] == [(first, COUGH), ("Bob", "CUI-less")]
    expect(page.locator("#disputed")).to_contain_text("1 disagreement")
    expect(page.get_by_label("Your name")).to_have_value(first or "Bob")
    copy.get_by_role("button", name="Yes, it is saved").click()
    go(copy, "Decisions")
    copy.get_by_role("button", name="Use this").last.click()
    assert decided(copy) == [("cough", "CUI-less")]


def test_a_reviewer_without_a_name_withdraws_only_their_own_decision(review, model):
    page = review(RUN)
    other = in_another_browser(page)
    for each, keys, name in ((page, "Enter", "ours.csv"), (other, "0 Enter", "theirs.csv")):
        go(each, "Queue")
        press(each, keys)
        download(each, name)
    go(other, "Decisions")
    other.get_by_role("button", name="Remove").click()
    download(other, "later.csv")
    paths = [Path(f"{name}.csv") for name in ("ours", "theirs", "later")]
    assert overrides_in(paths, model) == [("cough", "signsymptom", COUGH)]
    assert "disagreement" not in load(page, paths[::-1])
    assert decided(page) == [("cough", COUGH)]

    load(other, "ours.csv")
    other.get_by_role("button", name="Remove").click()
    download(other, "last.csv")
    assert "made in place of 1 decision of this page" in load(page, "last.csv")


def test_written_files_that_differ_are_disagreements_and_a_load_can_be_undone(review):
    tables = {"1.csv": f"Cough!,SignSymptom,{INFARCT}", "2.csv": "cough,SignSymptom,undecided"}
    options = [part for name in tables for part in ("--overrides", name)]
    files = {name: f"text,class,id\n{row}\n" for name, row in tables.items()}
    page = review(RUN, *options, edit=lambda: put(files | {"3.csv": "text,id\nx,CUI-less\n"}))
    load(page, "3.csv")
    press(page, "Control+z")
    go(page, "Decisions")
    expect(shown(page, ".opinion")).to_contain_text([f"{INFARCT}in 1.csv", "the modelin 2.csv"])
    assert decided(page) == [("Cough!", INFARCT)]


def test_a_decision_for_one_mention_spares_a_copy_of_its_note(review, cli, model):
    page = review({name: note("fever", COUGH) for name in ("a.xmi", "ward/b.xmi", "z.xmi")})
    go(page, "Queue")
    press(page, "ArrowRight 0 Shift+Enter")
    expect(page.locator("#coverage")).to_contain_text("for 1 of 3 mentions")
    [row] = download(page)
    done = cli("annotate", "in", "-o", "again", "--model", model, "--overrides", "ours.csv")
    cleared = [p for p in Path("again").rglob("*.xmi") if not cuis_of(p.read_bytes())]
    assert cleared == [Path("again", row["document"])]
    assert "matched no mention" not in done.stdout


def test_enter_after_a_download_or_a_load_decides_and_does_not_press_the_button(review):
    page = review(RUN)
    go(page, "Queue")
    press(page, "Enter")
    download(page)
    press(page, "Enter")
    expect(page.locator("#coverage")).to_contain_text("2 decisions")
    load(page, "ours.csv")
    press(page, "0 Enter")
    assert decided(page) == [("cough", COUGH), ("fever", "CUI-less")]


TABLES = {
    "tabs": f'Term\tCUI\r\n5" cut\t{FEVER.lower()}\r\n\r\n',
    "joined": f"text,id\nhot,{FEVER}\n\ufefftext,id\nHot,UMLS:{FEVER}\ncold,cuiless\n",
    "quoted id": f'sep=;\nid;text\n"=""{FEVER}""";"two\nlines"\n\'site:7 ;\'-ve\n',
    "keywords": f"text,id,producer_ids\nhot,Keep existing,\nx,{UNKNOWN},{UNKNOWN}\ny,-1,",
    "conflict": f'text,id\n"hot\n",{FEVER}\nHOT.,{FEVER}\nHot,{COUGH}\n',
    "unknown ids": f"text,id\nx,{UNKNOWN}\nhot,{FEVER}\ny,banana\n",
    "rounded": "text,id\nx,3.87E+08\n",
    "several": f"text,id\nx,{FEVER}|{COUGH}\n",
    "no id": "text,id\nx,\n",
    "no text": f"text,id\n,{FEVER}\n",
    "cut off": f'text,id\nhot,{FEVER}\n"x,',
    "ragged": f"text,id\nx,y,{FEVER}\n",
    "key": f"text,id,occurrence_key\nx,{FEVER},7\n",
    "no header": "some,words\n",
    "latin-1": f"text,id\nfièvre,{FEVER}\n".encode("latin-1"),
}


def test_the_page_reads_and_refuses_files_as_annotate_does(review, model):
    page, refused = review(RUN), []
    page.on("dialog", lambda dialog: dialog.accept())
    for name, table in TABLES.items():
        put({"t.csv": table})
        said = load(page, "t.csv")
        try:
            expected = overrides_in([Path("t.csv")], model)
        except McnError as error:
            refused.append(name)
            place = str(error).split(": ")[1] if name not in ("no header", "latin-1") else ""
            assert said.startswith(f"t.csv: {place}"), name
            assert ("text of line 2" in said) == (name == "conflict")
            expect(page.locator("#coverage")).to_contain_text("0 decisions")
        else:
            download(page)
            assert overrides_in([Path("ours.csv")], model) == expected, name
            go(page, "Decisions")
            page.get_by_role("button", name="Clear this browser's copy").click()
            expect(page.get_by_role("status")).to_contain_text("no longer keeps")
    assert refused == list(TABLES)[4:]


def test_the_pages_keys_are_those_of_annotate(browser):
    rng, parts = random.Random(0), [*"aAbBéÉßΣς熱😀½²_-+?.(↓ 5\n\u0301\u2013\xa0", "MAP", "fever"]
    texts = ["".join(rng.choices(parts, k=rng.randint(1, 7))) for _ in range(3_000)]
    script = (files("mcn_uima.export.report") / "page/keys.js").read_text("utf-8")
    with browser.new_page() as page:
        keys = page.evaluate(f"(ts) => {{{script} return ts.map(t => textKey(squeeze(t)))}}", texts)
    assert keys == [case_of(Mention(text))[0] for text in texts]
