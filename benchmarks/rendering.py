"""Rendered pages a second, against tuned Selenium loops: in one browser or four, whichever is faster.

Each page is drawn by a script from JSON that it loads. Both sides start their own browsers within the time,
and must give the same cells. civicflow also archives every page and stores the rows. Processor time is
that of the whole machine, which should be idle.
"""

import argparse
import os
import tempfile
import time
from collections import ChainMap
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import psutil
from selectolax.lexbor import LexborHTMLParser
from selenium import webdriver
from selenium.webdriver.common.by import By
from selenium.webdriver.support import expected_conditions
from selenium.webdriver.support.wait import WebDriverWait

from benchmarks.browsers import plain_selenium
from benchmarks.targets import at_least
from civicflow.practice.portal import Portal
from civicflow.scrapers.browser import chrome
from civicflow.scrapers.collect import collect
from civicflow.scrapers.job import Job
from civicflow.scrapers.options import HtmlSource
from civicflow.storage import records
from civicflow.storage.database import open_database

ROWS, INCOME = "#list tbody tr", "td:last-child"
ROUNDS = 2
ONLY_THE_PORTAL = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"


def ours(portal: Portal) -> list[str]:
    source = HtmlSource.checked(
        {
            "kind": "html",
            "url": f"{portal.url}/xacxom/{{id}}",
            "each": {"id": list(portal.register.people)},
            "browser": True,
            "rate": float("inf"),
            "rows": ROWS,
            "fields": {"income": INCOME},
        }
    )
    db = open_database()
    return list(records.read(db, collect(db, Job(portal.url, "pages", source)).load.id)["income"])


def loop(portal: Portal, ids: Iterator[int]) -> dict[int, list[str]]:
    """One browser, with civicflow's own choice of Chrome and its flags, that looks every 10 ms."""
    binary, driver_path = chrome.find_chrome()
    options = webdriver.ChromeOptions()
    options.binary_location = binary
    as_root = ["--no-sandbox"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []
    for flag in [*chrome.FLAGS, ONLY_THE_PORTAL, *as_root]:
        options.add_argument(flag)
    incomes = {}
    with plain_selenium(options, driver_path) as driver:
        wait = WebDriverWait(driver, 30, poll_frequency=0.01)
        for id in ids:
            driver.get(f"{portal.url}/xacxom/{id}")
            wait.until(expected_conditions.presence_of_element_located((By.CSS_SELECTOR, ROWS)))
            incomes[id] = [td.text() for td in LexborHTMLParser(driver.page_source).css(f"{ROWS} {INCOME}")]
    return incomes


def loops(portal: Portal, browsers: int) -> list[str]:
    ids = iter(portal.register.people)
    with ThreadPoolExecutor(browsers) as pool:
        incomes = ChainMap(*pool.map(lambda _: loop(portal, ids), range(browsers)))
    return [income for id in portal.register.people for income in incomes[id]]


def busy_seconds() -> float:
    """The processor time of the whole machine. Chrome's processes are killed, so none reports its own."""
    times = psutil.cpu_times()
    return times.user + times.system


def compare(pages: int, latency: float) -> None:
    sides = [ours, partial(loops, browsers=1), partial(loops, browsers=4)]
    clocks, costs, results = [[] for _ in sides], [[] for _ in sides], []
    for at, side in list(enumerate(sides)) * ROUNDS:
        with Portal(people=pages, latency=latency) as portal:
            began, busy = time.perf_counter(), busy_seconds()
            results.append(side(portal))
            clocks[at].append(time.perf_counter() - began)
            costs[at].append(busy_seconds() - busy)
    assert all(result == results[0] for result in results)
    for what, seconds in {"by the clock": clocks, "in processor time": costs}.items():
        mine, one, four = (1000 * min(runs) / pages for runs in seconds)
        detail = f"{mine:.0f} ms a page, against {one:.0f} with one browser and {four:.0f} with four"
        at_least(f"Selenium, {pages} pages, {latency:g} s latency, {what}", min(one, four) / mine, 1, detail)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--full", action="store_true", help="three times as many pages")
    scale = 3 if parser.parse_args().full else 1
    with tempfile.TemporaryDirectory() as home:
        os.environ |= {"CIVICFLOW_HOME": home, "CIVICFLOW_DATABASE_URL": ""}
        open_database()
        print(f"Both sides use {Path(chrome.find_chrome().chrome).name}.")
        compare(200 * scale, latency=0)
        compare(32 * scale, latency=0.2)
