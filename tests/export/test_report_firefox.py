"""A day's review in Firefox. Playwright cannot drive Debian's build, so Selenium does."""

import csv
import shutil
from pathlib import Path

import pytest
from helpers import COUGH, FEVER, note, put
from selenium import webdriver
from selenium.common import StaleElementReferenceException
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.common.by import By
from selenium.webdriver.support.wait import WebDriverWait


@pytest.fixture
def firefox(missing, tmp_path):
    program, driver = shutil.which("firefox-esr"), shutil.which("geckodriver")
    if not (program and driver):
        missing("needs Debian's firefox-esr, and geckodriver")
    options = webdriver.FirefoxOptions()
    options.binary_location = program
    options.add_argument("-headless")
    options.set_preference("browser.download.folderList", 2)  # the folder below
    options.set_preference("browser.download.dir", str(tmp_path))
    options.set_preference("browser.download.alwaysOpenPanel", False)
    # Given both programs, Selenium downloads nothing.
    with webdriver.Firefox(options, webdriver.FirefoxService(driver)) as browser:
        yield browser


def test_decisions_are_made_kept_merged_and_downloaded(firefox, cli, model, scratch):
    wait = WebDriverWait(firefox, 20, 0.05, [StaleElementReferenceException])

    def see(selector, text):
        wait.until(
            lambda _: any(text in e.text for e in firefox.find_elements(By.CSS_SELECTOR, selector)),
            f"{selector} lacks {text!r}",
        )

    def click(selector):
        firefox.find_element(By.CSS_SELECTOR, selector).click()

    def press(*keys):
        ActionChains(firefox).send_keys(*keys).perform()

    put({"in/a.xmi": note("cough", FEVER), "in/b.xmi": note("pyrexia", COUGH)})
    put({"bob.csv": "text,class,id\ncough,SignSymptom,CUI-less\n"})
    cli("annotate", "in", "-o", "out", "--table", "run.csv", "--model", model)
    cli("report", "run.csv", "--documents", "out", "-o", "r.html", "--model", model)
    firefox.get(Path("r.html").resolve().as_uri())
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
    wait.until(lambda _: file.exists() and file.stat().st_size)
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
