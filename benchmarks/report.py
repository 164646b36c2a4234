"""The report on 43,600 generated rows with a map of points: its size, and how soon it is usable."""

import os
import statistics
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from selenium import webdriver

import civicflow
from benchmarks.browsers import plain_selenium
from benchmarks.generated_tables import register
from benchmarks.targets import at_most
from civicflow.analysis.cluster.options import MapOptions
from civicflow.analysis.cluster.section import section
from civicflow.analysis.cluster.section.map import map_section
from civicflow.report.contents import Entry, Report
from civicflow.report.write import write_report
from civicflow.scrapers.browser import chrome

ROWS, COLUMNS, ROUNDS = 43_600, 24, 3

# Usable: the first chart is drawn, and a search of all the members has been answered.
WATCH = """
window.moments = {};
new MutationObserver(() => {
  const state = document.body.dataset.drawn;
  if (!moments.first && !moments.all) {
    const box = document.querySelector("input"), found = document.querySelector("output");
    new MutationObserver(() => {
      moments.found = found.value;
      moments.usable = performance.now() / 1000;
    }).observe(found, { childList: true });
    box.value = "official 43599";
    box.oninput();
  }
  moments[state] = performance.now() / 1000;
}).observe(document, { subtree: true, attributeFilter: ["data-drawn"] });
"""


def write(out):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(register(rng, ROWS, COLUMNS)).round(1).add_prefix("declared_amount_")
    columns = list(table)
    table.insert(0, "name", [f"Generated official {n}" for n in range(ROWS)])
    table["office"] = rng.choice([f"Generated office {n}" for n in range(12)], ROWS)
    table["lat"], table["lon"] = rng.normal(47, 2, ROWS), rng.normal(104, 6, ROWS)
    result = civicflow.cluster(table, id="name", columns=columns)
    start = time.process_time()
    map = map_section(result, table, MapOptions(latitude="lat", longitude="lon"), None)
    entry = Entry("analyses", "cluster", section(result, table, map), result.table)
    page = write_report(out, Report("Generated officials", [entry], "benchmark", generated=True))
    return page, time.process_time() - start


def read(page):
    found, options = chrome.find_chrome(), webdriver.ChromeOptions()
    options.binary_location = str(found.chrome)
    flags = ["--headless", "--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND"]
    for flag in [*flags, "--window-size=1200,900", *["--no-sandbox"] * (os.geteuid() == 0)]:
        options.add_argument(flag)
    with plain_selenium(options, found.driver) as driver:
        driver.implicitly_wait(120)
        driver.execute_cdp_cmd("Page.addScriptToEvaluateOnNewDocument", {"source": WATCH})
        driver.get(page.as_uri())
        driver.find_element("css selector", "body[data-drawn=all]")
        moments = driver.execute_script("return moments")
    assert moments["found"] == "1 of 1 matching rows", moments
    return moments["usable"], moments["all"]


def main():
    with tempfile.TemporaryDirectory() as folder:
        page, seconds = write(Path(folder))
        detail = f"all output written in {seconds:.1f} s of processor time"
        at_most(f"report.html, {ROWS:,} rows", page.stat().st_size / 1e6, 15, detail, " MB")
        usable, drawn = map(statistics.median, zip(*(read(page) for _ in range(ROUNDS)), strict=True))
        at_most("first chart drawn and members searched", usable, 3, f"every chart by {drawn:.1f} s", " s")


if __name__ == "__main__":
    main()
