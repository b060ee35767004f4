"""How long the report of a campaign of 5,000 candidates takes to write, and to open in Chromium."""

import contextlib
import shutil
import sys
import tempfile
import time
from pathlib import Path

from playwright.sync_api import sync_playwright

from leanevolve.runs.reading import History
from leanevolve.views.report.pages import run_page

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))
from support.sample_runs import campaign

CANDIDATES = 5000
# Each reply, changed line and message carries this much more text.
PADDING = "lorem ipsum " * 80

with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
    folder = campaign(CANDIDATES, PADDING)
    start = time.perf_counter()
    file = folder / "report.html"
    file.write_text(run_page(History(folder)))
    size = file.stat().st_size / 1e6
    print(f"writing, {CANDIDATES:,} candidates: {time.perf_counter() - start:.1f} s, {size:.1f} MB")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        for _ in range(3):
            page = browser.new_page()
            start = time.perf_counter()
            page.goto(file.as_uri())
            page.wait_for_selector(".frame .caption")
            page.evaluate("new Promise((drawn) => requestAnimationFrame(() => setTimeout(drawn)))")
            print(f"opening until drawn and playable: {time.perf_counter() - start:.2f} s")
            page.close()
