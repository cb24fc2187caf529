"""The time and memory of `report`, and its page's speed in Chromium, for a generated run.

The mentions' texts follow Zipf's law. `--scale 10` gives a million mentions.
"""

import random
import shutil
from itertools import accumulate
from pathlib import Path

from benchmarking import workloads
from benchmarking.bench import Bench, in_process
from benchmarking.tables import Tables, table

_MENTIONS, _TEXTS, _MENTIONS_PER_NOTE = 100_000, 40_000, 100
_SEARCH = """async (input, word) => {
  const start = performance.now();
  input.value = word;
  input.dispatchEvent(new Event("input"));
  await new Promise((done) => requestAnimationFrame(() => setTimeout(done)));
  return performance.now() - start;
}"""
_DECIDE = """async () => {
  const start = performance.now();
  document.querySelector(".special input").click();
  document.querySelector(".actions button").click();
  await new Promise((done) => requestAnimationFrame(() => setTimeout(done)));
  return performance.now() - start;
}"""


def measure(bench: Bench) -> Tables:
    mentions, documents = bench.scaled(_MENTIONS), bench.fresh("out")
    run_table, page = bench.scratch / "run.parquet", bench.scratch / "report.html"
    notes, distinct = in_process(_write_notes, bench, mentions)
    model = workloads.random_model(bench, bench.tiny_encoder, 1_000)
    outputs = ("-o", documents, "--table", run_table, "--with-text")
    bench.command("annotate", notes, "--model", model, *outputs)

    run = bench.command("report", run_table, "--documents", documents, "-o", page)
    made = f"{run.seconds:.0f} s", f"{run.peak_mb:,.0f} MB", f"{page.stat().st_size / 1e6:.1f} MB"
    header = ["Mentions", "Distinct texts", "Time", "Peak memory", "Page size"]
    header += ["Page load", "Slowest search", "Slowest decision"]
    return {"report": table(header, [[mentions, distinct, *made, *_use_page(page)]])}


def _write_notes(bench: Bench, mentions: int) -> tuple[Path, int]:
    """The folder of documents, and how many distinct texts they have."""
    draw, words, count = random.Random(0), workloads.random_words(30_000), bench.scaled(_TEXTS)
    texts = [" ".join(draw.choices(words, k=draw.randint(1, 4))) for _ in range(count)]
    zipf = list(accumulate(1 / rank for rank in range(1, count + 1)))
    drawn = draw.choices(texts, cum_weights=zipf, k=mentions)
    starts = range(0, mentions, _MENTIONS_PER_NOTE)
    notes = [workloads.xmi(drawn[start : start + _MENTIONS_PER_NOTE]) for start in starts]
    return workloads.write_documents(bench, notes), len(set(drawn))


def _use_page(file: Path) -> list[str]:
    """The times of loading, searching and deciding, or dashes without Playwright and Chromium."""
    try:
        from playwright.sync_api import sync_playwright
    except ImportError:
        return ["-"] * 3
    if not (chromium := shutil.which("chromium")):
        return ["-"] * 3
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=chromium).new_page()
        page.goto(file.as_uri())
        page.wait_for_selector("nav a")
        load = page.evaluate("performance.now()")
        page.get_by_role("navigation").get_by_role("link", name="Queue").click()
        words, boxes = ("a", "ab", "abc", "c001", ""), page.get_by_role("searchbox").all()
        search = max(box.evaluate(_SEARCH, word) for box in boxes for word in words)
        decision = max(page.evaluate(_DECIDE) for _ in range(10))
    return [f"{milliseconds:,.0f} ms" for milliseconds in (load, search, decision)]
