"""The Site object that a scraper is given. It does the pacing, retries, archiving and resuming."""

import os
from collections.abc import Callable, Container, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import islice, takewhile
from typing import Any, TypedDict, Unpack

import orjson

from civicflow.progress import Progress
from civicflow.scrapers.addresses import encoded, joined, with_query
from civicflow.scrapers.crawl_log import CrawlLog, FailedPage
from civicflow.scrapers.fetching.fetcher import Fetcher, Workers
from civicflow.scrapers.messages import PageFault, Refused, Request, Secret, Shifted, Visit, fingerprint
from civicflow.scrapers.options import SearchedSource
from civicflow.scrapers.pages import markup
from civicflow.scrapers.pages.page import FORM_TYPE, BadPage, Page, Record
from civicflow.tables.columns import fold

__all__ = ["Page", "Record", "Request", "Site"]

PASSED_ON = ("check", "key", "row", "absent_ok")
SAMPLE_PAGES, SAMPLE_DETAILS, SAMPLE_REQUESTS = 2, 3, 12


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
    def __init__(
        self,
        fetcher: Fetcher,
        progress: Progress,
        *,
        sampling: bool = False,
        share: Container[int] | None = None,
    ) -> None:
        """`share` holds the numbers of the shares whose details are wanted. By default all are."""
        source = fetcher.source
        self.options: dict[str, Any] = dict(getattr(source, "options", {}))
        self.log = CrawlLog(source.expect.max_failed)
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
        self._max_pages: int = getattr(source, "max_pages", 1)
        self._fetcher, self._progress, self._workers = fetcher, progress, Workers(fetcher)
        self._foreseen = self._asked = 0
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

        def following(page: Page) -> Request | None:
            link = page.onward(next)
            return link and self.request(link, require=first.request.require, check=first.request.check)

        return self.chain(first, following, lambda page: markup.text(page.root))

    def chain(
        self, first: Page, following: Callable[[Page], Request | None], content: Callable[[Page], object]
    ) -> Iterator[Page]:
        """Pages that each name the next, until there is none or the `content` of one repeats."""
        page, asked, seen = first, {first.request.identity}, {fingerprint(content(first)): 1}
        while True:
            yield page
            request = following(page)
            if not request or request.identity in asked or (self.sampling and len(seen) >= SAMPLE_PAGES):
                return
            self._paged.add(first.request.identity)
            page = self._next(page, request)
            if request.step and seen.get(fingerprint(content(page))) == 1:
                # Some sites answer a token that has expired with the first page.
                page = self.get(request, afresh=True)
            if (mark := fingerprint(content(page))) in seen:
                return
            if len(seen) >= self._max_pages and content(page):
                raise Refused(
                    page.url, f"the list goes on past {len(seen):,} pages. If it should, raise max_pages"
                )
            asked.add(request.identity)
            seen[mark] = len(seen) + 1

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

    def foresee(self, pages: int) -> None:
        """Tell the progress bar of pages that will be asked for later, one by one."""
        self._foreseen += pages
        self._progress.expect(pages)

    def outcomes(
        self, requests: Iterable[Request], *, afresh: bool = False
    ) -> Iterator[tuple[Request, Page | PageFault]]:
        """Yield each request with its page or its fault, for a caller that counts failures itself."""
        requests = iter(requests)
        while batch := list(islice(requests, SAMPLE_DETAILS if self.sampling else 200_000)):
            if self.sampling and self._asked >= SAMPLE_REQUESTS:
                self.log.cut_short = True
                raise Sampled
            self._asked += len(batch)
            self._progress.expect(max(len(batch) - self._foreseen, 0))
            self._foreseen = max(self._foreseen - len(batch), 0)
            for request, outcome in self._workers.fetch(batch, afresh=afresh):
                self._progress.advance(at_no_cost=isinstance(outcome, Page) and not outcome.live)
                self.latest = outcome if isinstance(outcome, Page) else None
                self.log.list_pages.add(request.identity)  # `settle` takes the details out again.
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
            copy = self.latest = self._fetcher.stand_in(request)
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
        """Raise what stopped the crawl, even if the scraper swallowed it."""
        self._workers.raise_if_stopped()

    def close(self) -> None:
        self._workers.close()

    def _next(self, page: Page, request: Request) -> Page:
        try:
            return self.get(request)
        except Refused as refusal:
            if page.live or not refusal.status or self._fetcher.offline:
                raise
            raise Shifted(f"{refusal} Its link may have expired, so the next try starts anew.") from None

    def _rendering(self, browser: Visit | bool | None) -> Visit | None:
        if isinstance(browser, Visit):
            return browser
        return self._visit if (self.browser if browser is None else browser) else None
