"""Fixtures and helpers that drive the review page in Chromium."""

import csv
import json
import shutil
from pathlib import Path

import pytest
from helpers import mention, sofa, view, write, xmi
from playwright.sync_api import expect, sync_playwright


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
    file, events = tmp_path / "report.html", []

    def start(documents, *options, model=model, named=True, run=(), edit=None, **context):
        write(tmp_path / "in", documents)
        rules = ["--model", model, "--existing", "replace", *run]
        cli("annotate", "in", "-o", "out", "--table", "run.jsonl", *rules)
        if edit:
            edit()
        options += ("--model", model) if named else ()
        cli("report", "run.jsonl", "--documents", "out", "-o", file, "--force", *options)
        page = browser.new_context(**context).new_page()
        page.set_default_timeout(20_000)
        page.on("pageerror", events.append)
        page.on("console", lambda message: events.append(message.text))
        page.on("request", lambda request: events.append(request.url.partition("#")[0]))
        page.goto(file.as_uri())
        page.get_by_role("navigation").get_by_role("link").first.wait_for()
        return page

    yield start
    for context in browser.contexts:
        context.close()
    assert set(events) == {file.as_uri()}


def marked_words(text, *words):
    """A note in which each occurrence of these words is a mention, with ids from 10."""
    spans, begin = [], 0
    for word in text.split(" "):
        end = begin + len(word.encode("utf-16-le")) // 2
        if word in words:
            spans.append(mention(10 + len(spans), begin, end))
        begin = end + 1
    return xmi(*spans, sofa(text), view(" ".join(str(10 + i) for i in range(len(spans)))))


def edit_rows(change):
    """An `edit` for `review`. `change` gives the cells to set in a row of the table."""

    def edit():
        rows = map(json.loads, Path("run.jsonl").read_text().splitlines())
        Path("run.jsonl").write_text("".join(f"{json.dumps(r | change(r))}\n" for r in rows))

    return edit


def in_another_browser(page):
    """The same page for a second reviewer, who shares no storage with the first."""
    other = page.context.browser.new_page()
    other.goto(page.url.partition("#")[0])
    return other


def go(page, section, list_name=None):
    page.get_by_role("navigation").get_by_role("link", name=section).click()
    if list_name:
        page.get_by_role("group", name="Lists").get_by_role("link", name=list_name).click()


def press(page, keys):
    for key in keys.split():
        page.keyboard.press(key)


def shown(page, selector):
    return page.locator(f"{selector}:visible")


def title(page):
    return shown(page, ".panel h2")


def search(page, text):
    page.get_by_role("searchbox", name="Search concepts").fill(text)


def download(page, path="ours.csv"):
    """The downloaded rows, as dictionaries."""
    with page.expect_download() as started:
        page.get_by_role("button", name="Download overrides").click()
    started.value.save_as(path)
    with open(path, encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def decided(page):
    return [(row["text"], row["id"]) for row in download(page) if row["id"] != "undecided"]


def load(page, path):
    """Load a file with the page's button, and return what the page then says."""
    page.evaluate("document.getElementById('notice').replaceChildren()")
    with page.expect_file_chooser() as chooser:
        page.get_by_role("button", name="Load overrides", exact=True).click()
    chooser.value.set_files(path)
    expect(page.get_by_role("status")).to_contain_text("oaded")
    return page.get_by_role("status").text_content()
