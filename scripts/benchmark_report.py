"""Measure `report` and its page on a generated run, with Playwright and the `chromium` on PATH.

Usage: .venv/bin/python scripts/benchmark_report.py [MENTIONS]

The default is a million. Texts follow Zipf's law, and the documents hold nothing but mentions.
The CPU time includes the worker processes, and the peak memory is that of the largest process.
"""

import multiprocessing
import os
import random
import shutil
import string
import subprocess
import sys
import tempfile
import time
from itertools import accumulate
from pathlib import Path
from typing import Any

from playwright.sync_api import sync_playwright

from mcn_uima.tables.rows import Row, columns
from mcn_uima.tables.write import new_table

TEXTS, CONCEPTS, MENTIONS_PER_NOTE = 400_000, 60_000, 100
SCHEMA = columns(with_text=False)
CLASSES = ["DiseaseDisorder", "SignSymptom", "Procedure", "Medication", "AnatomicalSite", "Lab"]
OUTCOMES = {"confirmed": 45, "linked": 15, "changed": 15, "cuiless": 15, "kept": 10}
XMI = (
    '<?xml version="1.0" encoding="UTF-8"?><xmi:XMI xmlns:xmi="http://www.omg.org/XMI" '
    'xmlns:cas="http:///uima/cas.ecore" '
    'xmlns:textsem="http:///org/apache/ctakes/typesystem/type/textsem.ecore">{mentions}'
    '<cas:Sofa xmi:id="1" sofaID="_InitialView" sofaString="{text}"/></xmi:XMI>'
)
SEARCH = """async (input, word) => {
  const start = performance.now();
  input.value = word;
  input.dispatchEvent(new Event("input"));
  await new Promise((done) => requestAnimationFrame(() => setTimeout(done)));
  return performance.now() - start;
}"""
DECIDE = """async () => {
  const start = performance.now();
  document.querySelector(".special input").click();
  document.querySelector(".actions button").click();
  await new Promise((done) => requestAnimationFrame(() => setTimeout(done)));
  return performance.now() - start;
}"""


def generate_row(number: int, words: list[str], names: list[str]) -> Row:
    """The table row for one of the distinct texts, without a document or offsets."""
    rng = random.Random(number)
    [outcome] = rng.choices(list(OUTCOMES), list(OUTCOMES.values()))
    probability = rng.betavariate(5, 1.5)
    concepts: list[dict[str, Any]] = [
        {"id": f"C{n:07}", "name": names[n], "similarity": 0.9 - rank / 50}
        | {"probability": (1 - probability) / 2**rank if rank else probability}
        for rank, n in enumerate(rng.sample(range(CONCEPTS), 5))
    ]
    best, before = concepts[0], concepts[outcome != "confirmed"]["id"]
    row = dict.fromkeys(SCHEMA.names) | {
        "text": " ".join(rng.choices(words, k=rng.randint(1, 4))),
        "mention_class": f"{rng.choice(CLASSES)}Mention",
        "outcome": outcome,
        "concepts_before": [] if outcome == "linked" else [before],
        "runners_up": [] if outcome == "kept" else concepts[outcome != "cuiless" :],
    }
    if outcome != "kept":
        row |= {"similarity": best["similarity"], "probability": probability}
    if outcome not in ("kept", "cuiless"):
        row |= {"concept_id": best["id"], "name": best["name"]}
    return row | {"concepts_after": [row["concept_id"] or before]}


def write_run(folder: Path, mentions: int) -> None:
    rng = random.Random(0)
    letters = string.ascii_lowercase
    words = ["".join(rng.choices(letters, k=rng.randint(3, 11))) for _ in range(30_000)]
    names = [" ".join(rng.choices(words, k=rng.randint(1, 5))) for _ in range(CONCEPTS)]
    zipf, distinct = list(accumulate(1 / rank for rank in range(1, TEXTS + 1))), set[int]()
    (folder / "out").mkdir()
    with new_table(folder / "run.parquet", SCHEMA) as add:
        for note in range(mentions // MENTIONS_PER_NOTE):
            name, text, elements = f"note-{note}.txt.xmi", "", []
            for id_, number in enumerate(
                rng.choices(range(TEXTS), cum_weights=zipf, k=MENTIONS_PER_NOTE)
            ):
                row = generate_row(number, words, names)
                text += f" {' '.join(rng.choices(words, k=4))} "
                begin, text = len(text), text + row["text"]
                elements.append(
                    f'<textsem:{row["mention_class"]} xmi:id="{id_ + 2}" sofa="1" '
                    f'begin="{begin}" end="{len(text)}"/>'
                )
                location = {"document": name, "view": "_InitialView", "mention_id": str(id_ + 2)}
                add([row | location | {"begin": begin, "end": len(text), "model_id": "generated"}])
                distinct.add(number)
            (folder / "out" / name).write_text(XMI.format(mentions="".join(elements), text=text))
    print(f"{mentions:,} mentions of {len(distinct):,} texts", file=sys.stderr)


def make_report(folder: Path) -> str:
    arguments = ["report", "run.parquet", "--documents", "out", "-o", "report.html"]
    start = time.perf_counter()
    process = subprocess.Popen([sys.executable, "-m", "mcn_uima", *arguments], cwd=folder, stdout=2)
    _, status, usage = os.wait4(process.pid, 0)
    seconds = time.perf_counter() - start
    if status:
        sys.exit("The report failed.")
    size = (folder / "report.html").stat().st_size / 1e6
    cpu_seconds, mib = usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024
    return f"| {size:.1f} MB | {seconds:.0f} s | {cpu_seconds:.0f} s | {mib:,.0f} MiB |"


def use_page(file: Path) -> str:
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        page.goto(file.as_uri())
        page.wait_for_selector("nav a")
        milliseconds = [page.evaluate("performance.now()")]
        page.get_by_role("navigation").get_by_role("link", name="Queue").click()
        words, boxes = ("a", "ab", "abc", "c001", ""), page.get_by_role("searchbox").all()
        milliseconds.append(max(box.evaluate(SEARCH, word) for box in boxes for word in words))
        milliseconds.append(max(page.evaluate(DECIDE) for _ in range(10)))
    return "".join(f" {each:.0f} ms |" for each in milliseconds)


def main(mentions: int) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        # Generated in a child process, so that its memory is not counted in the report's peak.
        with multiprocessing.Pool(1) as pool:
            pool.apply(write_run, (folder := Path(scratch), mentions))
        row = make_report(folder) + use_page(folder / "report.html")
    header = "| Size | Time | CPU | Peak memory | Page load | Slowest search | Slowest decision |"
    print(header, "|---" * 7 + "|", row, sep="\n")


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 1_000_000)
