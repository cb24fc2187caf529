# ruff: noqa: F811
"""Reading and deciding on the page of `report`, in Chromium."""

import json
import re
import shutil
from importlib.resources import files
from pathlib import Path

import pytest
from helpers import (
    CONCEPTS,
    COUGH,
    FEVER,
    INFARCT,
    UNKNOWN,
    build,
    concept,
    mention,
    note,
    random_concepts,
    sofa,
    view,
    xmi,
)
from playwright.sync_api import expect
from report_browser import (  # noqa: F401
    browser,
    decided,
    download,
    edit_rows,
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

from mcn_uima import Concept
from mcn_uima.export.report import concepts as page_concepts
from mcn_uima.export.report import samples
from mcn_uima.linking import false_hits, vetoes

MARKUP = "</script><!--<img src=x onerror=alert(1)>&amp; ${data}"
CHANGED = {
    "a.xmi": note("cough", FEVER),
    "b.xmi": note("fever", COUGH),
    "c.xmi": note("pyrexia", COUGH),
}


def accept(page):
    return page.get_by_role("button", name="Accept for")


def expect_decisions(page, count):
    expect(page.get_by_role("navigation")).to_contain_text(f"Decisions{count}Help")


def test_accept_records_what_was_picked_or_typed(review):
    page = review(CHANGED)
    go(page, "Queue")
    shown(page, ".choice").filter(has_text="producer's").click()
    expect(shown(page, ".effect")).to_have_text("Fever changes 1 of 1 mention.")
    expect_decisions(page, 0)
    accept(page).click()
    search(page, "site:7")
    accept(page).click()
    search(page, "no such thing")
    accept(page).click()
    expect(page.get_by_role("status")).to_contain_text("Nothing was decided")
    expect(page.get_by_role("status")).to_contain_text("The search found nothing")
    press(page, "Escape 1")
    expect(page.get_by_role("status")).to_be_empty()
    press(page, "Enter")
    assert decided(page) == [("cough", FEVER), ("fever", "SITE:7"), ("pyrexia", FEVER)]


def test_a_double_click_or_a_held_key_decides_one_entry(review):
    page = review(CHANGED)
    go(page, "Queue")
    accept(page).dblclick()
    expect(title(page)).to_have_text("fever")
    expect_decisions(page, 1)
    for _ in range(3):
        page.keyboard.down("Enter")
    page.keyboard.up("Enter")
    expect_decisions(page, 2)
    go(page, "Decisions")
    page.get_by_role("button", name="Remove").first.dblclick()
    assert decided(page) == [("cough", COUGH)]


@pytest.mark.parametrize("words", ["acute cough", "10 cm", "386661006", "= u"])
def test_stray_typing_goes_to_the_search_and_decides_nothing(review, words):
    page = review(CHANGED)
    go(page, "Queue")
    accept(page).click()
    page.keyboard.type(words)
    press(page, "Enter")
    expect_decisions(page, 1)
    typed = page.get_by_role("searchbox", name="Search concepts").input_value()
    assert typed.replace(" ", "") == words.replace(" ", "")


def test_undo_goes_back_to_each_decision_from_anywhere(review):
    page = review(CHANGED)
    go(page, "Queue")
    page.get_by_label("Undecided only").check()
    press(page, "Enter 0 Enter")
    expect(shown(page, ".row")).to_have_count(1)
    go(page, "Notes")
    press(page, "Control+z")
    expect(title(page)).to_have_text("fever")
    expect_decisions(page, 1)
    page.get_by_role("button", name="Undo").click()
    expect(title(page)).to_have_text("cough")
    expect(shown(page, ".row")).to_have_count(3)
    expect(page.get_by_role("button", name="Undo")).to_be_disabled()


def test_a_concept_is_found_by_a_synonym(review):
    page = review({"a.xmi": note("xq")})
    go(page, "Queue")
    page.keyboard.type("Attack hea")
    expect(shown(page, ".choices .choice")).to_contain_text(["heart attack"])
    press(page, "Enter")
    expect_decisions(page, 0)
    press(page, "Enter")
    assert decided(page) == [("xq", INFARCT)]


def test_a_large_model_says_what_can_be_searched(review, encoder, tmp_path, monkeypatch):
    concepts = random_concepts(3_000)
    model = build(concepts, tmp_path / "model", encoder, threshold=0.99)
    monkeypatch.setattr(page_concepts, "_VOCABULARY_BYTES", 110_000)
    met, unmet = concepts[2_002], concepts[2_999]
    page = review({"a.xmi": note(met.name), "b.xmi": note("xq zv xq")}, model=model)
    expect(page.locator(".warnings")).to_contain_text("only concepts that came up in this run")
    go(page, "Queue")
    search(page, met.synonyms[-1])
    expect(shown(page, ".choices")).to_contain_text(met.id)
    expect(shown(page, ".choices > *").first).to_contain_text("only concepts that came up")
    expect(page.get_by_placeholder("of this run only")).to_be_visible()
    search(page, unmet.name)
    expect(shown(page, ".choices")).to_contain_text("No concept has this name or id. The model is")
    search(page, unmet.id)
    expect(shown(page, ".choices")).to_contain_text("unchecked id")
    press(page, "Enter")
    assert decided(page) == [("xq zv xq", unmet.id)]


@pytest.mark.parametrize("named", [True, False])
def test_no_typed_id_makes_annotate_refuse_the_file(review, cli, model, named):
    page = review(CHANGED, named=named)
    go(page, "Queue")
    press(page, "Enter")
    for typed in ("banana", "C00159", f"{FEVER}|{COUGH}", "b12", "C0000001"):
        expect_decisions(page, 1)
        search(page, typed)
        accept(page).click()
    assert decided(page)[1:] == ([] if named else [("fever", "C0000001")])
    done = cli("annotate", "in", "-o", "again", "--model", model, "--overrides", "ours.csv")
    assert "1 overridden" in done.stdout
    assert ("line 3: not used" in done.stderr) != named


def test_kept_concepts_and_ties_are_not_drawn_as_removals(review, encoder, tmp_path):
    twins = [Concept(id=cui, name="cold") for cui in (COUGH, FEVER)]
    model = build(twins, tmp_path / "model", encoder, threshold=0.99)
    documents = {"a.xmi": note("parking", FEVER), "b.xmi": note("cold", UNKNOWN, FEVER, COUGH)}
    page = review(documents | {"c.xmi": note("cold", tag="textsem:LabMention")}, model=model)
    expect(page.locator(".tiles")).to_contain_text(
        "Ambiguous1 textwith 1 mentionSeveral left1 text"
    )
    output = shown(page, ".answer > div").last
    go(page, "Queue", "Narrowed")
    expect(output).to_have_text(f"The output holdscold {COUGH}cold {FEVER}")
    press(page, "Enter")
    expect(page.get_by_role("status")).to_contain_text("Nothing was decided. Several concepts tie")
    go(page, "Queue", "CUI-less")
    expect(shown(page, ".row .aside")).to_have_text("Still holds cold")
    expect(output).to_have_text(f"The producer said, and the output holdscold {FEVER}")
    expect(shown(page, ".effect")).to_contain_text("leaves this output as it is")
    press(page, "Enter")
    assert decided(page) == [("parking", "keep-existing")]


def test_a_false_hit_is_first_and_explained_and_its_other_mentions_are_safe(review):
    def mark_false_hits():
        rows = list(map(json.loads, Path("run.jsonl").read_text().splitlines()))
        for row in rows[-2:]:
            row |= {"outcome": "cuiless", "concept_id": None, "conflict": "unit_of_measure"}
            row["concepts_after"] = row["concepts_before"]
        Path("run.jsonl").write_text("".join(f"{json.dumps(row)}\n" for row in rows))

    hits = {"y.xmi": note("10-cm", FEVER), "z.xmi": note("Cough", COUGH)}
    page = review(CHANGED | hits, edit=mark_false_hits)
    go(page, "Queue")
    expect(shown(page, ".row .reason")).to_have_text(["False hit?"] * 2 + ["Changed"] * 2)
    press(page, "Enter")
    expect(page.get_by_role("status")).to_contain_text("These mentions have different answers")
    press(page, "ArrowDown")
    expect(shown(page, ".answer")).to_contain_text("false hit. Here the text seems to be a unit")
    press(page, "Enter")
    assert decided(page) == [("10-cm", "CUI-less")]


def test_the_page_explains_every_conflict():
    words = (files("mcn_uima.export.report") / "page/words.js").read_text("utf-8")
    explained = re.findall(r'(?m)^  "?([\w-]+)"?:\s+"', words)
    assert {*vetoes.KINDS, false_hits.CLASS, false_hits.ACRONYM, *false_hits.KINDS} <= set(
        explained
    )


def test_the_overview_says_what_the_model_is(review, model, tmp_path, monkeypatch):
    monkeypatch.setenv("MCN_UIMA_CACHE", str(tmp_path / "cache"))
    warnings = review(CHANGED).locator(".warnings")
    expect(warnings).to_contain_text("The model is not calibrated")
    expect(warnings).not_to_contain_text("starter")
    shutil.copytree(model, tmp_path / "cache/starter-1")
    warnings = review(CHANGED, named=False).locator(".warnings")
    expect(warnings).to_contain_text("This run used the starter model")
    expect(warnings).to_contain_text("cannot tell whether the model is calibrated")


def test_markup_stays_text(review, encoder, tmp_path):
    concepts = [*CONCEPTS, Concept(id="<b>1", name=MARKUP, synonyms=("rash",))]
    model = build(concepts, tmp_path / "model", encoder, threshold=0.99)
    name, text = "<img src=x>.xmi", f"{MARKUP} rash"
    page = review({name: marked_words(text, "rash"), "b.xmi": note(MARKUP, "<i>2")}, model=model)
    go(page, "Queue")
    press(page, "Shift+Enter")
    expected = {"Overview": [MARKUP, "<b>1"], "Queue": [MARKUP], "Notes": [name]}
    for section, texts in (expected | {"Decisions": [MARKUP]}).items():
        go(page, section)
        for text in texts:
            expect(shown(page, "main > *")).to_contain_text(text)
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


def test_a_long_list_is_filtered_and_walked_to_its_end(review):
    words = [f"qz{number:03}" for number in range(130)]
    page = review({"a.xmi": marked_words(" ".join(words), *words), "b.xmi": note("qz077")})
    expect(page.get_by_role("banner")).to_contain_text("Holds patient text")
    expect(page.locator(".tiles")).to_contain_text("CUI-less130 textswith 131 mentions")
    go(page, "Queue")
    rows = shown(page, ".row")
    expect(title(page)).to_have_text("qz077")
    expect(page.locator("blockquote")).to_have_count(2)
    press(page, "Enter")
    expect(page.locator("#coverage")).to_have_text("1 decision, for 2 of 131 mentions (1.5%)")
    expect(shown(page, ".list")).to_contain_text("1 of 130 texts decided")
    page.get_by_role("button", name="More texts").click()
    expect(rows).to_have_count(30)
    press(page, "/ Q Z 1 2 Enter ArrowDown")
    expect(rows).to_have_count(10)
    expect(title(page)).to_have_text("qz121")
    page.get_by_role("searchbox", name="Filter").fill("nowhere")
    expect(shown(page, ".panel")).to_have_text("No text matches the filter.")


def test_tabs_keep_their_place_and_back_and_reload_return_to_it(review):
    page = review(CHANGED | {"d.xmi": marked_words("then a fever", "fever")})
    selected = page.get_by_role("listbox", name="Mentions").get_by_role("option", selected=True)
    go(page, "Queue", "Changed")
    press(page, "/ f e v Enter ArrowRight")
    expect(selected).to_contain_text("d.xmi")
    selected.get_by_role("link").click()
    expect(page.locator(".note")).to_have_text("then a fever")
    for move in (page.go_back, lambda: (go(page, "Help"), go(page, "Queue")), page.reload):
        move()
        expect(title(page)).to_have_text("fever")
        expect(selected).to_contain_text("d.xmi")
        expect(page.locator(".chips [aria-current=true]")).to_contain_text("Changed")
    assert "fev" not in page.url


def test_overlapping_mentions_can_each_be_reached_and_decided(review):
    spans = mention(10, 3, 13), mention(11, 8, 20), mention(12, 8, 13)
    page = review({"a.xmi": xmi(*spans, sofa("😀 high fever spikes\nthen none"), view("10 11 12"))})
    go(page, "Notes")
    assert page.locator(".note").text_content() == "😀 high fever spikes\nthen none"
    expect(page.locator(".note mark")).to_have_text(["high ", "fever", " spikes"])
    for text in ("fever spikes", "fever", "high fever"):
        page.locator(".note .overlap").click()
        expect(title(page)).to_have_text(text)
    press(page, "ArrowRight ArrowRight 1 Enter")
    assert decided(page) == [("fever", FEVER)]


def test_the_notes_mark_corrected_and_accepted_mentions(review):
    page = review({"a.xmi": marked_words("Fever or FEVER or cough", "Fever", "FEVER", "cough")})
    go(page, "Notes")

    def signs():
        return [mark.get_attribute("data-sign") for mark in page.locator(".note mark").all()]

    press(page, "1 Enter")
    assert signs() == ["✓", "✓", ""]
    press(page, "ArrowRight 0 Shift+Enter")
    assert signs() == ["✓", "✎", ""]
    expect(page.locator("#coverage")).to_contain_text("2 decisions, for 2 of 3 mentions")
    go(page, "Decisions")
    expect(shown(page, "tr")).to_contain_text(["Text", "One mention", "Every mention2 in this run"])


@pytest.mark.parametrize("height", [480, 800])
def test_a_narrow_window_keeps_the_candidates_and_buttons_in_view(review, height):
    words = [f"qz{number}" for number in range(40)]
    documents = {f"{i}.xmi": marked_words(" and so ".join(words), *words) for i in range(4)}
    page = review(documents, viewport={"width": 640, "height": height})
    for section in ("Queue", "Notes"):
        go(page, section)
        for _ in range(3):
            for part in (shown(page, ".choices .choice").first, accept(page), title(page)):
                expect(part).to_be_in_viewport(ratio=0.95)
            accept(page).click()
            press(page, "ArrowDown")
    go(page, "Queue")
    expect(shown(page, ".choices .choice").nth(1)).to_be_in_viewport(ratio=0.95)
    page.get_by_role("button", name="☰").click()
    expect(shown(page, ".row").last).to_be_visible()
    before = page.locator("#coverage").text_content()
    press(page, "ArrowDown Enter")
    expect(title(page)).to_be_visible()
    expect(page.locator("#coverage")).to_have_text(before)
    for section in ("Overview", "Queue", "Notes", "Decisions", "Help"):
        go(page, section)
        assert page.evaluate("document.documentElement.scrollWidth") == 640


def test_one_mentions_decision_is_not_offered_for_the_next_or_counted_for_all(review):
    page = review({"a.xmi": marked_words("fever and fever and fever", "fever")})
    chosen = shown(page, ".choice:has(:checked)")
    go(page, "Queue", "All texts")
    press(page, "0 Shift+Enter ArrowLeft")
    expect(chosen).to_contain_text("No concept")
    press(page, "ArrowRight")
    expect(chosen).to_contain_text("Fever")
    press(page, "= ArrowRight")
    expect(chosen).to_contain_text("Keep what the producer said")
    expect(shown(page, ".effect")).to_contain_text("2 of 3 mentions. Accepting for all skips 1")
    press(page, "Enter")
    expect(page.get_by_role("status")).to_contain_text("for 2 mentions")


def test_a_row_sums_up_its_mentions_in_the_list(review):
    documents = {"a.xmi": note("fever", COUGH), "b.xmi": note("fever", FEVER)}
    page = review(documents | {"c.xmi": note("xq", COUGH), "d.xmi": note("xq.", FEVER)})
    summaries = shown(page, ".row > :nth-child(3)")
    go(page, "Queue")
    expect(shown(page, ".row .count")).to_have_text(["\u00d7 1 of 2", "\u00d7 2"])
    expect(summaries).to_have_text(["Cough → Fever", "2 answers: Cough; Fever"])
    press(page, "Enter")
    expect(shown(page, "blockquote").first).to_contain_text("CUI-less, still holds Cough")
    press(page, "0 Shift+Enter")
    expect(summaries).to_have_text(["✓ Fever", "1 of 2 decided one by one"])
    press(page, "0 Enter")
    expect(summaries).to_have_text(["✓ Fever", "✎ No concept"])


def test_a_reopened_page_starts_at_the_first_undecided_text(review):
    page = review(CHANGED)
    go(page, "Queue")
    press(page, "Enter Enter")
    expect(page.locator("#saved")).to_contain_text("kept in this browser")
    reopened = page.context.new_page()
    reopened.goto(page.url.partition("#")[0])
    go(reopened, "Queue")
    expect(title(reopened)).to_have_text("pyrexia")


def test_a_download_warns_of_a_numbered_name_and_can_be_confirmed_in_a_narrow_window(review):
    page = review(CHANGED, viewport={"width": 640, "height": 480})
    go(page, "Queue")
    press(page, "Enter")
    download(page)
    expect(page.get_by_role("status")).to_contain_text("has a number if that name was taken")
    assert page.get_by_role("status").evaluate("e => e.scrollHeight <= e.clientHeight")
    page.get_by_role("button", name="Yes, it is saved").click()
    expect(page.locator("#saved")).to_be_visible()


def test_a_concept_without_a_name_shows_the_producers_codes(review):
    held = [concept(20 + i, UNKNOWN, codingScheme="SNOMED", code=f"{i}001") for i in (2, 1)]
    page = review({"a.xmi": xmi(mention(10, 0, 2, "21 22"), *held, sofa("xq"), view("10"))})
    go(page, "Queue")
    expect(shown(page, ".answer")).to_contain_text("A concept here has no name")
    expect(shown(page, ".choice").filter(has_text=UNKNOWN)).to_contain_text(
        "SNOMED 1001, SNOMED 2001"
    )


def test_an_ontology_term_is_listed_once_under_the_producers_cui(review, encoder, tmp_path):
    term = Concept(id="HP:1", name="cough", codes=(("UMLS", COUGH), ("UMLS", UNKNOWN)))
    model = build(
        [term, Concept(id=FEVER, name="fever")], tmp_path / "model", encoder, threshold=0.99
    )
    page = review({"a.xmi": note("fever", COUGH, FEVER)}, model=model)
    go(page, "Queue")
    choices = shown(page, ".choices .choice")
    expect(choices).to_contain_text([FEVER, COUGH])
    expect(choices).to_have_count(2)
    expect(choices.last.locator(".figure")).to_have_count(2)
    search(page, "cough")
    expect(choices).to_contain_text([COUGH, UNKNOWN])
    choices.last.click()
    press(page, "Enter")
    assert decided(page) == [("fever", UNKNOWN)]


def test_the_overview_warns_of_a_model_fitted_on_a_few_decisions(review, cli, model, tmp_path):
    rows = [f"{text},{FEVER}" for text in ("hot", "warm", "febrile", "burning", "feverish")]
    (tmp_path / "few.csv").write_text("\n".join(["text,id", *rows, f"hack,{COUGH}", ""]))
    cli("train", "few.csv", "--model", model, "-o", "fitted", "--fit-only")
    page = review(CHANGED, model=tmp_path / "fitted")
    expect(page.locator(".warnings")).to_contain_text("The model was tuned on only")


def test_each_kind_of_false_hit_is_queued_with_its_own_explanation(review):
    mark_false_hits = edit_rows(lambda row: {"conflict": row["document"].removesuffix(".xmi")})
    documents = {f"{kind}.xmi": note(f"xq{i}", FEVER) for i, kind in enumerate(false_hits.KINDS)}
    page, explanations = review(documents, edit=mark_false_hits), {}
    go(page, "Queue", "Likely false hits")
    for _ in documents:
        text = shown(page, ".answer .aside").text_content()
        [explanations[shown(page, "cite a").text_content()]] = re.findall(
            "hit. (.+) The output", text
        )
        press(page, "ArrowDown")
    assert len(set(explanations.values())) == len(false_hits.KINDS)
    assert "piece of a longer word" in explanations["fragment.xmi"]


def test_numbers_are_the_models_ranking_and_a_quick_correction_is_no_search(review):
    page = review({"a.xmi": note("fever", UNKNOWN), "b.xmi": note("cough", FEVER)})
    chosen = shown(page, ".choice:has(:checked)")
    go(page, "Queue")
    press(page, "0 6")
    expect(chosen).to_contain_text(UNKNOWN)
    press(page, "ArrowDown 2 1")
    expect(chosen).to_contain_text(COUGH)
    press(page, "6 Enter")
    expect(page.get_by_role("status")).to_contain_text("Nothing was decided")
    expect(page.get_by_role("searchbox", name="Search concepts")).to_be_empty()


def test_enter_changes_a_mentions_own_decision(review):
    page = review({"a.xmi": marked_words("fever and fever", "fever")})
    go(page, "Queue", "All texts")
    press(page, "0 Shift+Enter ArrowLeft 1 Enter")
    [row] = download(page)
    assert (row["id"], row["begin"]) == (FEVER, "0")


def test_an_entry_is_finished_once_its_listed_mentions_are_decided(review, monkeypatch):
    monkeypatch.setattr(samples, "_MAX_SIZE", 0)
    documents = {f"{number}.xmi": note("fever", COUGH) for number in range(5)}
    page = review(documents | {"ok.xmi": note("fever", FEVER), "z.xmi": note("cough", FEVER)})
    go(page, "Queue")
    expect(shown(page, ".examples")).to_contain_text("Not shown: 2 mentions")
    press(page, "Shift+Enter " * 3)
    expect(title(page)).to_have_text("cough")
    expect(shown(page, ".list")).to_contain_text("1 of 2 texts decided")
    expect(shown(page, ".row").first).to_contain_text("3 of 6 decided one by one")


def test_an_abbreviation_leads_to_a_decision_for_one_mention(review):
    page = review({"a.xmi": note("MI"), "b.xmi": note("wobbly")})
    go(page, "Queue")
    expect(shown(page, ".actions .primary")).to_contain_text("Only this mention")
    expect(shown(page, ".actions")).to_contain_text("several senses")
    press(page, "ArrowDown")
    expect(shown(page, ".actions .primary")).to_contain_text("Accept for")
    expect(shown(page, ".actions")).not_to_contain_text("several senses")


def test_each_mention_shows_its_own_scores_and_whether_the_model_agrees(review):
    def scores(row):
        own = {"a.xmi": 0.95, "b.xmi": 0.8, "c.xmi": 0.02}[row["document"]]
        other = {"id": COUGH, "name": "Cough", "similarity": 0.5, "probability": 0.99 - own}
        return {"probability": own, "runners_up": [other]}

    page = review({f"{name}.xmi": note("fever", FEVER) for name in "abc"}, edit=edit_rows(scores))
    expect(page.locator(".tiles")).to_contain_text("Outranked1 textwith 1 mention")
    go(page, "Notes")
    for figure in ("0.95", "0.80", "0.02"):
        expect(shown(page, ".choice").filter(has_text=FEVER)).to_contain_text(figure)
        said = shown(page, ".answer").text_content()
        assert ("prefers Cough (0.97 against 0.02)" in said) == (figure == "0.02")
        page.get_by_role("button", name="Next note").click()


def test_a_change_shows_where_mentions_overlap(review):
    site = mention(11, 5, 16, "21", tag="textsem:AnatomicalSiteMention")
    parts = mention(10, 0, 16, "20"), site, concept(20, COUGH), concept(21, UNKNOWN)
    outer = {"outcome": "changed", "concept_id": FEVER, "concepts_after": [FEVER], "probability": 1}
    page = review(
        {"a.xmi": xmi(*parts, sofa("high temperature"), view("10 11"))},
        edit=edit_rows(lambda row: outer if row["begin"] == 0 else {}),
    )
    go(page, "Notes")
    expect(page.locator(".note mark.changed")).to_have_text(["high ", "temperature"])
    expect(shown(page, ".others")).to_contain_text("temperatureAnatomicalSiteCUI-less")


def test_assertions_sections_and_found_mentions_are_shown(review):
    cells = {
        "a.xmi": {"negated": True, "subject": "family_member", "section": "allergies"}
        | {"assessed_by": "producer"},
        "b.xmi": {"negated": False, "assessed_by": "mcn-uima", "found": True},
        "c.xmi": {"negated": None, "assessed_by": None},
    }
    page = review(
        dict.fromkeys(cells, note("fever")), edit=edit_rows(lambda r: cells[r["document"]])
    )
    expect(shown(page, "main > *")).to_contain_text("also found 1 mention that the producer missed")
    go(page, "Queue", "Found")
    expect(shown(page, ".answer")).to_contain_text("The producer missed this mention")
    expect(shown(page, ".answer")).to_contain_text("Not negated, as assessed by mcn-uima")
    tags = shown(page, "blockquote").filter(has_text="a.xmi").locator(".tag")
    expect(tags).to_contain_text(["negated", "about: family member", "section: allergies"])
    go(page, "Notes")
    expect(page.locator(".note mark.negated")).to_have_text("fever")
    expect(shown(page, ".answer")).to_contain_text("Negated, as assessed by the producer")
    page.get_by_role("combobox").select_option("c.xmi")
    expect(shown(page, ".answer")).to_contain_text("Negation was not assessed")


def test_a_tie_shows_what_separates_its_concepts(review, cli, encoder, tmp_path):
    rows = [
        "id,name,tuis,parents",
        f"{COUGH},cold,T047,{INFARCT}",
        f"{COUGH},coryza,T047,",
        f"{FEVER},cold,T184,",
        f"{INFARCT},infection,T047,",
    ]
    Path("terms.csv").write_text("\n".join([*rows, ""]))
    cli("build", "terms.csv", "--encoder", encoder, "-o", "ties")
    page = review({"a.xmi": note("cold", COUGH, FEVER, tag="textsem:EntityMention")}, model="ties")
    go(page, "Queue")
    details = shown(page, ".choice.detailed").filter(has_text=COUGH).locator("small")
    expect(details).to_contain_text(
        re.compile("Disease or Syndrome.* · A kind of infection · Also coryza · .*code0")
    )


def test_the_notes_are_searched_by_text_concept_and_name_and_typing_decides_nothing(review):
    documents = {"a.xmi": note("cough"), "b.xmi": marked_words("had pyrexia (twice)", "pyrexia")}
    page = review(documents | {"ward/c.xmi": marked_words("a cough, no fever", "cough,")})
    found = page.get_by_role("combobox").locator("option")
    go(page, "Notes")
    press(page, "Enter f e v e r")
    expect(found).to_have_text(["b.xmi", "ward/c.xmi"])
    expect(page.locator(".note .hit")).to_have_text("pyrexia")
    press(page, "Enter")
    expect(page.locator(".note .hit")).to_have_text("fever")
    press(page, "Enter Escape Enter")
    expect_decisions(page, 0)
    queries = {"high temp": ["b.xmi"], FEVER: ["b.xmi"], "(twi": ["b.xmi"], "WARD/": ["ward/c.xmi"]}
    for query, names in (queries | {"ever": []}).items():
        page.get_by_role("searchbox", name="Search notes").fill(query)
        expect(found).to_have_text(names)
    expect(shown(page, ".list")).to_contain_text("Found in 0 of 3 notes")


def test_a_blind_sample_gives_the_precision_and_two_judges_add_up(review, monkeypatch):
    monkeypatch.setattr(samples, "_MENTIONS", 3)
    documents = {f"{number}.xmi": note("fever", FEVER) for number in range(9)}
    page = review(documents | {"c.xmi": note("cough", FEVER)})

    def judge(page, is_right):
        go(page, "Sample")
        press(page, "Enter")
        expect(page.get_by_role("status")).to_contain_text("Nothing was recorded")
        for _ in range(3):
            said = shown(page, ".panel").text_content()
            assert not re.search(r"(?i)producer|model|changed|confirmed|\d\.\d", said)
            press(page, "1 Enter" if is_right else "0 Enter")

    def figures(row):
        go(page, "Overview")
        return page.locator(".precision tr").filter(has_text=row).locator("td").all_text_contents()

    judge(page, is_right=True)
    # Weights of 4.5, 4.5 and 1 are worth 2.41 mentions. The intervals are Wilson's for that size.
    assert figures("whole run")[1:] == ["3 of 10", "90.0% 31.4% to 99.4%", "100.0% 38.5% to 100.0%"]
    assert figures("Changed")[1:] == ["1 of 1", "0.0% 0.0% to 79.3%", "100.0% 20.7% to 100.0%"]
    expect_decisions(page, 0)

    judge(other := in_another_browser(page), is_right=False)
    with other.expect_download() as started:
        other.get_by_role("button", name="Download judgements").click()
    started.value.save_as("theirs.json")
    assert "fever" not in Path("theirs.json").read_text()
    page.reload()
    assert load(page, "theirs.json") == "Loaded 3 judgements from theirs.json."
    assert figures("whole run")[3].startswith("50.0% ")


def test_one_judgement_does_not_give_away_its_mentions_outcome(review):
    page = review(CHANGED)
    go(page, "Sample")
    press(page, "1 Enter")
    go(page, "Overview")
    expect(page.locator(".precision")).to_contain_text("1 mention. The figures need 3 judged.")
    expect(page.locator(".precision table")).to_have_count(0)


def test_a_decision_for_a_text_does_not_count_its_nested_mentions(review):
    nested = {"outcome": "nested", "concept_id": None, "probability": None, "concepts_after": []}
    page = review(
        {f"{name}.xmi": note("fever", COUGH) for name in "abc"},
        edit=edit_rows(lambda row: nested if row["document"] == "a.xmi" else {}),
    )
    go(page, "Queue")
    expect(accept(page)).to_contain_text("Accept for 2 of 3")
    expect(shown(page, ".effect")).to_contain_text("skips 1 nested in a longer mention")
    press(page, "Enter")
    expect(page.get_by_role("status")).to_contain_text("for 2 mentions")
    expect(page.locator("#coverage")).to_contain_text("for 2 of 3 mentions")
    go(page, "Notes")
    expect(page.locator(".note mark")).to_have_attribute("data-sign", "")
    go(page, "Decisions")
    expect(shown(page, "tr").last).to_contain_text("2 in this runbut not 1 nested")


def test_vetoed_and_identical_candidates_are_called_so(review, encoder, tmp_path):
    twins = [Concept(id=cui, name="cold") for cui in (COUGH, FEVER)]
    model = build([*twins, Concept(id=INFARCT, name="hot")], tmp_path / "twins", encoder)
    vetoed = {"id": INFARCT, "name": "hot", "similarity": -1.0, "probability": 0.0}
    edit = edit_rows(lambda row: {"runners_up": [vetoed]})
    page = review({"a.xmi": note("cold", COUGH, FEVER)}, model=model, edit=edit)
    go(page, "Queue", "All texts")
    choices = shown(page, ".choices .choice")
    expect(choices.filter(has_text=INFARCT).locator(".figure").first).to_have_text("ruled out")
    expect(choices.filter(has_text=f"cold {COUGH}")).to_contain_text(f"tells it from {FEVER}")


def test_a_crowded_panel_says_that_it_scrolls_and_a_context_is_one_sentence(review):
    documents = {"a.xmi": marked_words("then a fever came and " * 15, "fever")}
    page = review(documents)
    go(page, "Queue", "All texts")
    page.set_viewport_size({"width": 900, "height": 600})
    expect(shown(page, ".examples.more")).to_have_count(1)
    shown(page, ".examples").evaluate("e => e.scrollTo(0, e.scrollHeight)")
    expect(shown(page, ".examples.more")).to_have_count(0)
    press(page, "1 Shift+Enter")
    go(page, "Decisions")
    box = shown(page, "td mark").bounding_box()
    assert box["width"] > box["height"]


def test_nothing_is_cut_off_in_small_windows_and_the_theme_follows_the_systems(review):
    cut_off = """() => [...document.querySelectorAll("body, header, nav, main > *, .card, .answer")]
        .filter((e) => e.scrollWidth > e.clientWidth + 1 ||
            (e.matches(".answer") && e.scrollHeight > e.clientHeight + 1))
        .map((e) => e.className || e.tagName)"""
    page = review(CHANGED | {f"{'long-name' * 9}.xmi": note("MI", COUGH, FEVER, UNKNOWN)})
    go(page, "Queue")
    press(page, "0 Enter")
    go(page, "Sample")
    press(page, "1 Enter " * 4)
    for width, height in ((640, 600), (900, 600), (1280, 720)):
        page.set_viewport_size({"width": width, "height": height})
        for section in ("Overview", "Queue", "Notes", "Sample", "Decisions", "Help"):
            go(page, section)
            assert page.evaluate(cut_off) == [], (width, section)
    expect(page.locator("html")).to_have_css("background-color", "rgb(242, 245, 247)")
    page.emulate_media(color_scheme="dark")
    expect(page.locator("html")).to_have_css("background-color", "rgb(16, 23, 29)")
