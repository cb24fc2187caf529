"""Makes one decision of each kind on a review page, and saves its download and browser storage."""

import json
import shutil
from pathlib import Path

from playwright.sync_api import sync_playwright

DECISIONS = {
    "Fever": ["0", "Enter"],
    "cold": ["=", "Enter"],
    "Parking garage": [*"hematuria", "Enter", "Shift+Enter"],
}

with sync_playwright() as playwright:
    page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
    page.goto(Path("review.html").resolve().as_uri())
    page.get_by_role("navigation").get_by_role("link", name="Queue").click()
    page.get_by_role("group", name="Lists").get_by_role("link", name="All texts").click()
    for text, keys in DECISIONS.items():
        page.locator(".row .text").filter(has_text=text).click()
        for key in keys:
            page.keyboard.press(key, delay=200)
    with page.expect_download() as download:
        page.get_by_role("button", name="Download overrides").click()
    download.value.save_as("overrides.csv")
    page.wait_for_timeout(2_000)  # the page stores its decisions in the background
    Path("browser-storage.json").write_text(json.dumps(page.evaluate("({...localStorage})")))
