"""The page of `report`, in Chromium."""

import csv
import json
import shutil

import pytest
from helpers import (
    CONCEPTS,
    COUGH,
    FEVER,
    INFARCT,
    OLD_INFARCT,
    UNKNOWN,
    build,
    cuis_of,
    mention,
    note,
    sofa,
    view,
    write,
    xmi,
)
from playwright.sync_api import expect, sync_playwright

from mcn_uima import Concept

MARKUP = "</script><!--<img src=x onerror=alert(1)>&amp; ${data}"


@pytest.fixture(scope="module")
def browser(missing):
    if not (chromium := shutil.which("chromium")):
        missing("needs Debian's chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def review(browser, cli, model, tmp_path, monkeypatch):
    """Annotate documents and open their report. The page must ask for nothing, and log nothing."""
    monkeypatch.chdir(tmp_path)
    page, file, events = browser.new_page(), tmp_path / "report.html", []
    page.set_default_timeout(10_000)
    page.on("pageerror", events.append)
    page.on("console", lambda message: events.append(message.text))
    page.on("request", lambda request: events.append(request.url))

    def start(documents, *options, model=model):
        write(tmp_path / "in", documents)
        rules = ["--model", model, "--existing", "replace"]
        cli("annotate", "in", "-o", "out", "--table", "run.csv", *rules)
        cli("report", "run.csv", "--documents", "out", "-o", file, *options)
        page.goto(file.as_uri())
        return page

    yield start
    page.close()
    assert set(events) == {file.as_uri()}


def go(page, section):
    page.get_by_role("navigation").get_by_role("button", name=section).press("Enter")


def press(page, keys):
    for key in keys.split():
        page.keyboard.press(key)


def type_id(page, id_):
    press(page, "i")
    page.keyboard.insert_text(id_)
    press(page, "Enter")


def download(page, path="ours.csv"):
    with page.expect_download() as started:
        page.get_by_role("button", name="Download overrides").click()
    started.value.save_as(path)
    with open(path, encoding="utf-8-sig", newline="") as file:
        return list(csv.reader(file))[1:]


def test_decisions_go_round_to_annotate_and_train(review, cli, model, tmp_path):
    typed = {
        " -ve": FEVER,
        "+ve": COUGH,
        "ve": "SITE:7",
        "=x": OLD_INFARCT,
        "'@home": FEVER,
        "\uff1dSUM(1)": FEVER,
        'naïve, "so";\ncalled 熱': COUGH,
    }
    expected = {f"typed{i}.xmi": [id_] for i, id_ in enumerate(typed.values())}
    documents = dict(zip(expected, map(note, typed), strict=True))
    for name, document, cuis in [
        ("accepted.xmi", note("pyrexia", COUGH), [FEVER]),
        ("picked.xmi", note("Heart attack", COUGH), [COUGH]),
        ("picked-too.xmi", note("heart  attack", INFARCT), [COUGH]),
        ("cleared.xmi", note("cough", FEVER), []),
    ]:
        documents[name], expected[name] = document, cuis
    documents["other.xmi"] = note("heart attack", tag="textsem:DiseaseDisorderMention")
    page = review(documents, "--model", model)

    go(page, "Changed")
    expect(page.get_by_role("option").first).to_contain_text("Fever → Cough")
    press(page, "c")
    page.get_by_role("button", name="producer's").click()
    press(page, "a")
    go(page, "CUI-less")
    ids = {" ".join(text.split()): id_ for text, id_ in typed.items()}
    for _ in typed:
        type_id(page, ids[page.locator(".panel h2").text_content()].lower())
    rows = download(page)
    assert len(rows) == 10
    assert not any(cell.lstrip().startswith(tuple("-+=@\uff1d")) for row in rows for cell in row)

    done = cli("annotate", "in", "-o", "again", "--model", model, "--overrides", "ours.csv")
    assert "11 overridden" in done.stdout
    expected["other.xmi"] = [INFARCT]
    assert {
        name: cuis_of((tmp_path / "again" / name).read_bytes()) for name in expected
    } == expected

    cli("train", "ours.csv", "--model", model, "-o", "fitted", "--fit-only")
    [labels] = (tmp_path / "fitted").rglob("labels.json")
    texts = {text for _, text, *_ in json.loads(labels.read_text())}
    assert texts == {*ids, "pyrexia", "Heart attack", "cough"}


def test_kept_concepts_and_ties_are_not_drawn_as_removals(review, encoder, tmp_path):
    twins = [Concept(id=cui, name="cold") for cui in (COUGH, FEVER)]
    model = build(twins, tmp_path / "model", encoder, threshold=0.99)
    documents = {"a.xmi": note("parking", FEVER), "b.xmi": note("cold", UNKNOWN, FEVER, COUGH)}
    page = review(documents | {"c.xmi": note("cold", tag="textsem:LabMention")}, model=model)
    expect(page.locator(".tiles")).to_contain_text("Narrowed1")
    expect(page.locator(".tiles")).to_contain_text("Ambiguous1")
    after = page.locator(".change > div").last
    go(page, "Changed")
    expect(after).to_have_text(f"Narrowedcold {COUGH}cold {FEVER}")
    expect(page.get_by_role("button", name="Accept")).to_be_disabled()
    go(page, "Uncertain")
    expect(page.get_by_role("option")).to_have_count(2)
    expect(after).to_have_text(f"Ambiguouscold {COUGH}cold {FEVER}")
    go(page, "CUI-less")
    expect(page.get_by_role("option")).not_to_contain_text("→")
    expect(after).to_have_text(f"CUI-lessleft as it wascold {FEVER}")
    press(page, "a")
    assert download(page) == [["parking", "SignSymptomMention", FEVER]]


def test_markup_stays_text(review, encoder, tmp_path):
    concepts = [*CONCEPTS, Concept(id="<b>1", name=MARKUP, synonyms=("rash",))]
    model = build(concepts, tmp_path / "model", encoder, threshold=0.99)
    name, text = "<img src=x>.xmi", f"{MARKUP} rash"
    document = xmi(mention(10, len(text) - 4, len(text)), sofa(text), view("10"))
    page = review({name: document, "b.xmi": note(MARKUP, "<i>2")}, "--model", model, model=model)
    shown = {"Overview": [MARKUP, "<b>1"], "Changed": [MARKUP, "<i>2"], "Notes": [text, name]}
    for section, texts in shown.items():
        go(page, section)
        for text in texts:
            expect(page.get_by_role("main")).to_contain_text(text)
        assert page.locator("img, b, i").count() == 0


def test_the_policy_stops_requests_and_foreign_scripts(review, browser):
    url = review({"a.xmi": note("fever")}).url
    with browser.new_page() as page:
        page.goto(url)
        stopped = page.evaluate("""() => new Promise((done) => {
            const stopped = [];
            addEventListener("securitypolicyviolation", (event) => {
                if (stopped.push(event.effectiveDirective) === 3) done(stopped);
            });
            setTimeout(done, 10000, stopped);
            document.body.append(Object.assign(document.createElement("script"), {text: "0"}));
            fetch("data:,");
            new Image().src = "x.png";
        })""")
    assert set(stopped) == {"script-src-elem", "connect-src", "img-src"}


def test_a_long_list_is_searched_and_walked_to_its_end(review):
    text = "".join(f"qz{number:03} " for number in range(130))
    spans = (mention(10 + n, 6 * n, 6 * n + 5) for n in range(130))
    page = review({"a.xmi": xmi(*spans, sofa(text)), "b.xmi": note("qz077")})
    expect(page.get_by_role("banner")).to_contain_text("Holds patient text")
    expect(page.locator(".tiles")).to_contain_text("CUI-less131")
    go(page, "CUI-less")
    rows, title = page.get_by_role("option"), page.locator(".panel h2")
    expect(title).to_have_text("qz077")
    expect(page.locator("blockquote")).to_have_count(2)
    expect(rows).to_have_count(100)
    page.get_by_role("button", name="Show more").click()
    expect(rows).to_have_count(130)
    press(page, "/ Q Z 1 2 Enter ArrowDown")
    expect(rows).to_have_count(10)
    expect(title).to_have_text("qz121")
    page.get_by_role("searchbox").fill("nowhere")
    expect(page.locator(".panel")).to_have_text("Nothing to review.")


def test_overlapping_mentions_can_each_be_reached_and_decided(review):
    spans = mention(10, 3, 13), mention(11, 8, 20), mention(12, 8, 13)
    page = review({"a.xmi": xmi(*spans, sofa("😀 high fever spikes\nthen none"))})
    go(page, "Notes")
    assert page.locator(".note").text_content() == "😀 high fever spikes\nthen none"
    expect(page.locator(".note mark")).to_have_text(["high ", "fever", " spikes"])
    title = page.locator(".panel h2")
    for text in ("fever spikes", "fever", "high fever"):
        page.locator(".note .overlap").click()
        expect(title).to_have_text(text)
    press(page, "ArrowRight ArrowRight 1")
    assert download(page) == [["fever", "SignSymptomMention", FEVER]]


def test_a_text_has_one_decision_wherever_it_is_shown(review):
    page = review({"a.xmi": note("Fever", COUGH), "b.xmi": note("FEVER", COUGH)})
    go(page, "Changed")
    press(page, "a")
    go(page, "Notes")
    page.get_by_role("combobox").select_option("b.xmi")
    expect(page.locator(".decision")).to_contain_text(FEVER)
    press(page, "c")
    assert download(page) == [["FEVER", "SignSymptomMention", "CUI-less"]]


@pytest.mark.parametrize("checked", [True, False])
def test_a_typed_id_is_checked_as_far_as_the_page_can(review, model, checked):
    page = review({"a.xmi": note("fever", UNKNOWN)}, *(["--model", model] if checked else []))
    go(page, "Changed")
    assert page.get_by_role("button", name="producer's").is_disabled() == checked
    type_id(page, f"{FEVER}|{COUGH}")
    expect(page.get_by_role("status")).to_have_text("0 decisions")
    page.get_by_role("textbox").fill("C0000001")
    press(page, "Enter")
    expect(page.get_by_role("status")).to_contain_text("0 decisions" if checked else "1 decision")
    expect(page.get_by_text("unchecked")).to_have_count(0 if checked else 1)


def test_leaving_warns_until_the_decisions_are_downloaded_and_nothing_is_stored(review):
    page, warnings = review({"a.xmi": note("fever", COUGH)}), []
    page.on("dialog", lambda dialog: (warnings.append(dialog.type), dialog.accept()))
    for keys, saved, warned in (("a u", False, 0), ("a", True, 0), ("a", False, 1)):
        go(page, "Changed")
        press(page, keys)
        if saved:
            download(page)
        assert page.evaluate("localStorage.length + sessionStorage.length") == 0
        assert page.evaluate("indexedDB.databases()") == []
        page.reload()
        assert warnings == ["beforeunload"] * warned
