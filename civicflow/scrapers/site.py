"""The Site object that a scraper is given. It does the pacing, retries, archiving and resuming."""

import os
from collections import deque
from collections.abc import Callable, Container, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import islice, takewhile
from typing import Any, TypedDict, Unpack

import orjson

from civicflow.progress import Progress
from civicflow.scrapers.addresses import encoded, joined, with_query
from civicflow.scrapers.crawl_log import CrawlLog, FailedPage
from civicflow.scrapers.fetching.fetcher import Fetcher
from civicflow.scrapers.fetching.workers import Workers
from civicflow.scrapers.messages import BUSY, PageFault, Refused, Request, Secret, Shifted, Visit, fingerprint
from civicflow.scrapers.options import SearchedSource
from civicflow.scrapers.pages.forms import FORM_TYPE
from civicflow.scrapers.pages.next_links import Filters
from civicflow.scrapers.pages.page import BadPage, Page, Record
from civicflow.scrapers.pages.remarks import CrawlRemarks
from civicflow.tables.columns import fold

__all__ = ["Page", "Record", "Request", "Site", "Visit"]

PASSED_ON = ("check", "key", "row", "absent_ok")
SAMPLE_PAGES, SAMPLE_DETAILS, SAMPLE_REQUESTS = 2, 3, 12
EMPTY_PAGES, EMPTY_REPLIES = 5, 50
"""A list is followed through so many empty web pages in a row, or replies of an API."""


class RequestOptions(TypedDict, total=False):
    """The keyword arguments of a request. `Request` explains those from `require` on."""

    params: Mapping[str, Any] | None
    data: Mapping[str, Any] | None
    json: Any
    headers: Mapping[str, str | Secret] | None
    browser: Visit | bool | None
    require: str | Sequence[str]
    check: Callable[[Page], object] | None
    key: Mapping[str, Any] | None
    row: Mapping[str, Any] | None
    absent_ok: bool


class Sampled(BaseException):
    """Ends a scraper early, because `civicflow check` has seen enough pages."""


class Site:
    """Fetches a source's pages for its scraper, and keeps the log of the crawl."""

    def __init__(
        self,
        fetcher: Fetcher,
        progress: Progress,
        *,
        sampling: bool = False,
        share: Container[int] | None = None,
    ) -> None:
        """Start a crawl. `share` holds the numbers of the shares whose details are wanted; by default all."""
        source = fetcher.source
        self.options: dict[str, Any] = dict(getattr(source, "options", {}))
        self.log = CrawlLog(source.expect.max_failed)
        self.remarks = CrawlRemarks()
        self.sampling = sampling
        self.today = fetcher.started.astimezone().date()
        """The day on which the crawl began, also when it is continued or read again later."""
        self.latest: Page | None = None
        """The page that the scraper was given last."""
        browser = getattr(source, "browser", False)
        self.browser = bool(browser)
        self._visit = browser if isinstance(browser, Visit) else Visit()
        plain = {name: value for name, value in source.params.items() if not isinstance(value, Secret)}
        self.url = with_query(fetcher.addresses.start, {} if isinstance(source, SearchedSource) else plain)
        self._max_pages = source.max_pages
        self._fetcher, self._progress, self._workers = fetcher, progress, Workers(fetcher)
        self._expected = self._asked = 0
        self._paged: set[str] = set()
        self._share, self._shares = share, getattr(source, "shares", 1)

    def request(self, target: str | Request, **given: Unpack[RequestOptions]) -> Request:
        """Build a request to send later. `data` or `json` make it a POST."""
        require = given.get("require", ())
        changes: dict[str, Any] = {name: given.get(name) for name in PASSED_ON if name in given}
        if require:
            changes["require"] = (require,) if isinstance(require, str) else tuple(require)
        if isinstance(target, Request):
            if given.get("browser") is False and not target.step:
                changes["visit"] = None
            return replace(target, **changes) if changes else target
        params, headers = given.get("params") or {}, dict(given.get("headers") or {})
        secrets = {name: value for name, value in params.items() if isinstance(value, Secret)}
        plain = {name: value for name, value in params.items() if name not in secrets and value is not None}
        url = with_query(self._fetcher.addresses.place(joined(self.url, target)), plain)
        if (data := given.get("data")) is not None:
            body, headers["Content-Type"] = encoded(data).encode(), FORM_TYPE
        elif given.get("json") is not None:
            body, headers["Content-Type"] = orjson.dumps(given["json"], default=str), "application/json"
        else:
            return Request(
                url, "GET", None, headers, self._rendering(given.get("browser")), secrets, **changes
            )
        return Request(url, "POST", body, headers, None, secrets, **changes)

    def index(self, **given: Unpack[RequestOptions]) -> Page:
        """Fetch the page at the source's url."""
        return self.get(self.url, **given)

    def get(self, target: str | Request, *, afresh: bool = False, **given: Unpack[RequestOptions]) -> Page:
        """Fetch one page. If that fails, the crawl is incomplete."""
        [(_, outcome)] = self.outcomes([self.request(target, **given)], afresh=afresh)
        if isinstance(outcome, PageFault):
            raise outcome
        return outcome

    def get_all(
        self, targets: Iterable[str | Request], *, essential: bool = False, **given: Unpack[RequestOptions]
    ) -> Iterator[Page]:
        """Fetch pages side by side, and yield them in order. One that fails is left out and counted.

        A small share of detail pages may fail. No `essential` page may, but the others are still fetched.
        """
        requests = (self.request(target, **given) for target in targets)
        for request, outcome in self.outcomes(requests if essential else filter(self.is_mine, requests)):
            if page := self.settle(request, outcome, essential=essential):
                yield page

    def pages(self, first: Page, next: str) -> Iterator[Page]:
        """Yield `first` and the pages that its next link leads to."""

        next_requests = self.next_links(first, next)

        def following(page: Page) -> list[Request]:
            given = first.request
            return [
                self.request(way, require=given.require, check=given.check) for way in next_requests(page)
            ]

        # The text that is hidden counts too, since a script may be what shows the rows.
        return self.chain(first, following, _all_text)

    def next_links(self, first: Page, css: str) -> Callable[[Page], list[Request]]:
        """Return a function that gives the requests for what follows each page of the list from `first`."""
        filters, backward = Filters(first.url, self.note), not first.next_requests(css, backward=False)

        def next_requests(page: Page) -> list[Request]:
            ways = page.next_requests(css, backward=backward)
            return [r for way in ways for r in filters.restoring(way, in_session=page.archived.in_session)]

        return next_requests

    def chain(
        self,
        first: Page,
        following: Callable[[Page], Request | Iterable[Request] | None],
        content: Callable[[Page], object],
    ) -> Iterator[Page]:
        """Yield pages that each name the next, until none is named whose `content` is new.

        `following` may give several requests, which are tried in turn. An empty page does not end the list.
        """
        page: Page | None = first
        numbers: dict[str, int] = {}
        """The number of the page that each request gave, and of the page with each content."""
        number = empty = 0
        while page:
            number, held = number + 1, content(page)
            if number > self._max_pages and held:
                remedy = "If it should, raise max_pages"
                raise Refused(page.url, f"the list goes on past {self._max_pages:,} pages. {remedy}")
            numbers[page.request.identity] = numbers[fingerprint(held)] = number
            empty = 0 if held else empty + 1
            if number == 2:
                self._paged.add(first.request.identity)
            yield page
            if self.sampling and number >= SAMPLE_PAGES:
                return
            if empty >= (EMPTY_PAGES if page.is_html else EMPTY_REPLIES):
                self.note(f"The list was taken to end at {page.url}, after {empty} empty pages in a row.")
                return
            ways = following(page) or []
            page = self._next(page, [ways] if isinstance(ways, Request) else ways, content, numbers)

    def probe(self, request: Request, *, doubt: str = "") -> Page | None:
        """Fetch a page that may well not exist. None if the site turns it down, unless that is for load.

        `doubt` is the note to add if the site answers with a server error.
        """
        [(_, outcome)] = self.outcomes([request.as_probe()])
        if isinstance(outcome, Page):
            return outcome
        page = outcome.page if isinstance(outcome, BadPage) else None
        if isinstance(outcome, Refused) or (page and page.status not in BUSY):
            if doubt and page and page.status >= 500:
                self.note(doubt)
            return None
        raise outcome

    def secret(self, variable: str, prefix: str = "") -> Secret | None:
        """Return a secret for `params` or `headers`, or None if it is unset or --input is given."""
        usable = os.environ.get(variable, "").strip() and not self._fetcher.addresses.is_moved
        return Secret(env=variable, prefix=prefix) if usable else None

    def claims(self, rows: int) -> None:
        """Add to the number of records that the site says it has. Fewer is a drift."""
        self.log.claimed = (self.log.claimed or 0) + rows

    def note(self, sentence: str) -> None:
        """Add a sentence to the terminal's output and the report."""
        if sentence not in self.log.notes:
            self.log.notes.append(sentence)

    def is_mine(self, detail: Request) -> bool:
        """Whether a detail page is in this worker's share. One opened by a click goes with its list."""
        if self._share is None or detail.by_position:
            return True
        return int(detail.identity, 16) % self._shares in self._share

    def expect_pages(self, pages: int) -> None:
        """Tell the progress bar of pages that will be asked for later, one by one."""
        self._expected += pages
        self._progress.expect(pages)

    def outcomes(
        self, requests: Iterable[Request], *, afresh: bool = False
    ) -> Iterator[tuple[Request, Page | PageFault]]:
        """Yield each request with its page or its fault, for a caller that counts failures itself."""
        # Requests are listed ahead for the progress bar to count, unless it has been told their number.
        requests, most = iter(requests), 2_000 if self._expected else 200_000
        while batch := deque(islice(requests, SAMPLE_DETAILS if self.sampling else most)):
            if self.sampling and self._asked >= SAMPLE_REQUESTS:
                self.log.cut_short = True
                raise Sampled
            self._asked += len(batch)
            self._progress.expect(max(len(batch) - self._expected, 0))
            self._expected = max(self._expected - len(batch), 0)
            each_once = (batch.popleft() for _ in range(len(batch)))  # So that each is freed in its turn.
            for request, outcome in self._workers.fetch(each_once, afresh=afresh):
                self._progress.advance(at_no_cost=isinstance(outcome, Page) and not outcome.live)
                self.latest = outcome if isinstance(outcome, Page) else None
                self.log.list_pages.add(request.identity)  # `settle` takes the details out again.
                if self.latest:
                    self.remarks.add(self.latest)
                yield request, outcome
            if self.sampling:
                return

    def settle(self, request: Request, outcome: Page | PageFault, *, essential: bool) -> Page | None:
        """Enter an outcome in the log, and return the page to read, if there is one.

        A declared source carries the records of a failed page over by their key. Otherwise the last good
        crawl's copy of the page is read in its place, so that what the list says now still counts.
        """
        if not essential and request.identity not in self._paged:
            self.log.list_pages.discard(request.identity)
        if isinstance(outcome, Page):
            self.log.count(None, essential=essential)
            return outcome
        self._fetcher.suspect(outcome.page if isinstance(outcome, BadPage) else None)
        failure, copy = FailedPage.of(outcome, self._leading_key(request.key or {})), None
        if failure.key and isinstance(self._fetcher.source, SearchedSource):
            failure = replace(failure, listed=dict(request.row or {}))
        elif not essential:
            copy = self.latest = self._workers.run(self._fetcher.stand_in(request))
            failure = replace(failure, stood_in=copy is not None)
            self.log.may_retire &= bool(copy or failure.key)
        gone = isinstance(outcome, Refused) and outcome.status != 403
        self.log.count(failure, essential=essential, gone=gone)
        return copy

    def has_key(self, row: Mapping[str, Any]) -> bool:
        return len(self._leading_key(row)) == len(self._fetcher.source.key)

    def _leading_key(self, values: Mapping[str, Any]) -> dict[str, Any]:
        """Return as many of the key's first columns as the values hold."""
        source = self._fetcher.source
        known = {fold(name): value for name, value in {**source.constants, **values}.items()}
        names = takewhile(lambda name: known.get(fold(name)) not in (None, ""), source.key)
        return {name: known[fold(name)] for name in names}

    def finish(self) -> None:
        """Raise what stopped the crawl, even if the scraper swallowed it, and enter the pages' notes."""
        self._workers.raise_if_stopped()
        for sentence in self.remarks.notes():
            self.note(sentence)
        for url in self._fetcher.client.unproven[:1]:
            self.note(f"{url} states no length and stops within a line. Check that its last row is whole.")

    def close(self) -> None:
        self._workers.close()

    def _next(
        self, page: Page, ways: Iterable[Request], content: Callable[[Page], object], numbers: dict[str, int]
    ) -> Page | None:
        """Return the page of the first request that does not lead to a page already read."""
        number, reached, is_probe = numbers[page.request.identity], 0, False
        for request in ways:
            is_probe = request.probe
            if request.identity not in numbers:
                if not (found := self._linked(page, request, after_empty=not content(page))):
                    continue
                if request.step and content(found) and numbers.get(fingerprint(content(found))) == 1:
                    # Some sites answer a token that has expired with the first page.
                    found = self.get(request, afresh=True)
                if not (held := content(found)) or fingerprint(held) not in numbers:
                    return found
                numbers[request.identity] = numbers[fingerprint(held)]
            reached = max(reached, numbers[request.identity])
        if 0 < reached < number and not is_probe and content(page):
            self.note(
                f"The list was taken to end at page {number}, whose next link leads back to page {reached}."
            )
        return None

    def _linked(self, page: Page, request: Request, *, after_empty: bool) -> Page | None:
        try:
            return self.probe(request) if request.probe else self.get(request)
        except Refused as refusal:
            if after_empty and (refusal.status in (404, 410) or self._fetcher.offline):
                return None
            if page.live or not refusal.status or self._fetcher.offline:
                raise
            raise Shifted(f"{refusal} Its link may have expired, so the next try starts anew.") from None

    def _rendering(self, browser: Visit | bool | None) -> Visit | None:
        if isinstance(browser, Visit):
            return browser
        return self._visit if (self.browser if browser is None else browser) else None


def _all_text(page: Page) -> str:
    parts = (node for node in page.root.traverse(include_text=True) if node.is_text_node)
    return " ".join(n.text().strip() for n in parts if n.parent and n.parent.tag not in ("script", "style"))
