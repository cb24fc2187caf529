"""A day's review in Firefox. Playwright cannot drive Debian's build, so Marionette does."""

import csv
import shutil
from pathlib import Path

import pytest
from helpers import COUGH, FEVER, note, put
from marionette_driver import By, Wait
from marionette_driver.keys import Keys
from marionette_driver.marionette import Marionette


@pytest.fixture
def firefox(missing, tmp_path):
    if not (program := shutil.which("firefox-esr")):
        missing("needs Debian's firefox-esr")
    downloads = {"browser.download.folderList": 2, "browser.download.dir": str(tmp_path)}
    downloads["browser.download.alwaysOpenPanel"] = False
    log = str(tmp_path / "firefox.log")
    browser = Marionette(bin=program, port=0, headless=True, prefs=downloads, gecko_log=log)
    browser.start_session()
    yield browser
    browser.cleanup()


def test_decisions_are_made_kept_merged_and_downloaded(firefox, cli, model, scratch):
    def see(selector, text):
        def is_shown(_):
            return any(
                text in each.text for each in firefox.find_elements(By.CSS_SELECTOR, selector)
            )

        Wait(firefox, timeout=20).until(is_shown, f"{selector} lacks {text!r}")

    def click(selector):
        firefox.find_element(By.CSS_SELECTOR, selector).click()

    def press(*keys):
        firefox.actions.sequence("key", "keyboard").send_keys("".join(keys)).perform()

    put({"in/a.xmi": note("cough", FEVER), "in/b.xmi": note("pyrexia", COUGH)})
    put({"bob.csv": "text,class,id\ncough,SignSymptom,CUI-less\n"})
    cli("annotate", "in", "-o", "out", "--table", "run.csv", "--model", model)
    cli("report", "run.csv", "--documents", "out", "-o", "r.html", "--model", model)
    firefox.navigate(Path("r.html").resolve().as_uri())
    see("h2", "2 mentions in 2 documents")

    click("nav a[href='#queue']")
    press(Keys.ENTER, "high temp", Keys.ENTER, Keys.ENTER)
    see("#saved", "2 changes not in a saved file, kept in this browser")
    firefox.refresh()
    see("#notice", "Restored 2 decisions")

    firefox.find_element(By.ID, "file").send_keys(str(Path("bob.csv").resolve()))
    see("#disputed", "1 disagreement")
    click("#disputed a")
    click("td p button")
    click("#download")
    file = Path("overrides.csv")
    Wait(firefox, timeout=20).until(lambda _: file.exists() and file.stat().st_size)
    rows = csv.DictReader(file.read_text("utf-8-sig").splitlines())
    assert [(row["text"], row["id"]) for row in rows] == [("pyrexia", FEVER), ("cough", COUGH)]

    click("nav a[href='#notes']")
    press("fever")
    see(".note .hit", "pyrexia")
    click("nav a[href='#sample']")
    press("1", Keys.ENTER, "1", Keys.ENTER)
    click("nav a[href='#overview']")
    see(".precision tr", "The whole run 2 of 2")
    firefox.set_window_rect(width=640, height=700)
    click("nav a[href='#queue']")
    see(".actions", "Only this mention")
    assert firefox.execute_script("return document.body.scrollWidth <= innerWidth")
