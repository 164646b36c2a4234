"""The time for a page with no rate limit, against Scrapy, on the same list and 15 kB detail pages.

Imports and start-up are left out on both sides, and both have 16 connections. civicflow archives every page,
checks the rows and stores them with history. Scrapy has its default settings but for the log, which is off.
It keeps no page, and only adds its items to a list. The server shares the machine, so it bounds the clock.
"""

import json
import random
import subprocess
import sys
import time
from tempfile import TemporaryDirectory

from benchmarks import crawling
from benchmarks.targets import at_least

PAGES, PAGE_BYTES, ROUNDS = 3000, 15_000, 3
DETAIL = {"owner": "#owner", "address": "dd.address", "licence": "dd.licence"}


def detail_page(id: str) -> str:
    """Menus, paragraphs and a table, as a portal's page has them: about 330 elements."""
    dice = random.Random(id)

    def words(count: int) -> str:
        return " ".join(f"{dice.getrandbits(24):x}" for _ in range(count))

    menu = "".join(f'<li class="item"><a href="/section/{n}">{words(2)}</a></li>' for n in range(60))
    facts = "".join(f'<dt>{name}</dt><dd class="{name}">{words(3)}</dd>' for name in ("address", "licence"))
    table = "".join(f"<tr>{''.join(f'<td>{words(2)}</td>' for _ in range(5))}</tr>" for _ in range(30))
    body = f'<nav><ul>{menu}</ul></nav><p id="owner">Owner {id}</p><dl>{facts}</dl><table>{table}</table>'
    while len(body) < PAGE_BYTES - 400:
        body += f"<p>{words(40)}</p>"
    return body


def with_scrapy(url: str) -> None:
    import scrapy
    from scrapy.crawler import CrawlerProcess

    rows, times = [], []

    class Places(scrapy.Spider):
        name = "places"
        start_urls = (f"{url}/places",)

        def parse(self, response):
            times.append((time.process_time(), time.perf_counter()))
            for row in response.css("table#list tbody tr"):
                listed = {name: row.css(f"{css} ::text").get() for name, css in crawling.FIELDS.items()}
                yield response.follow(row.css("td a")[0], self.detail, cb_kwargs={"listed": listed})
            yield from response.follow_all(css="a[rel=next]")

        def detail(self, response, listed):
            rows.append(listed | {name: response.css(f"{css}::text").get() for name, css in DETAIL.items()})

        def closed(self, reason):
            seconds, clock = time.process_time() - times[0][0], time.perf_counter() - times[0][1]
            json.dump({"seconds": seconds, "clock": clock, "rows": rows}, sys.stdout)

    quiet = {"LOG_ENABLED": False, "TELNETCONSOLE_ENABLED": False, "REMOTE_CONTROL_ENABLED": False}
    polite = {"ROBOTSTXT_OBEY": True, "DOWNLOAD_DELAY": 0, "CONCURRENT_REQUESTS_PER_DOMAIN": 16}
    process = CrawlerProcess(quiet | polite)
    process.crawl(Places)
    process.start()


def main() -> None:
    from civicflow.practice.portal import Portal
    from civicflow.practice.web import page

    ours, theirs = [], []
    with Portal(places=PAGES) as portal:
        pages = {row["id"]: page("A place", detail_page(row["id"])) for row in portal.places.rows}
        portal.routes = {r"/places/(\d+)": lambda _, id: pages[id]} | {
            path: answer for path, answer in portal.routes.items() if not path.startswith("/places/")
        }
        portal.places.page_size = 100
        source = crawling.places(portal.url, detail={"link": "td a", "fields": DETAIL})
        for _ in range(ROUNDS):
            command = [sys.executable, "-m", "benchmarks.crawl_speed", portal.url]
            with TemporaryDirectory() as home:
                ours.append(crawling.outcome(crawling.go(crawling.start(home, source))))
            theirs.append(json.loads(subprocess.check_output(command)))
    assert ours[0]["rows"] == sorted(theirs[0]["rows"], key=lambda row: row["id"])
    for what, measure in {"in processor time": "seconds", "by the clock": "clock"}.items():
        our, their = (1000 * min(run[measure] for run in runs) / PAGES for runs in (ours, theirs))
        detail = f"{our:.2f} ms against {their:.2f} ms a page; {PAGES:,} pages, best of {ROUNDS}"
        at_least(f"pages a second against Scrapy, {what}", their / our, 2, detail)


if __name__ == "__main__":
    with_scrapy(*sys.argv[1:]) if sys.argv[1:] else main()
