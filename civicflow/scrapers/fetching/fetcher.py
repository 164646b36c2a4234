"""Fetching pages on worker threads: from the archive where it has them, and otherwise from the site."""

import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from itertools import islice
from queue import SimpleQueue

import sqlalchemy as sa

from civicflow.errors import CivicflowError
from civicflow.scrapers.addresses import Addresses
from civicflow.scrapers.conduct import CrawlStopped
from civicflow.scrapers.fetching.client import SiteClient
from civicflow.scrapers.messages import (
    BUSY,
    Challenge,
    PageFault,
    Refused,
    Reply,
    Request,
    answered,
    fingerprint,
    is_struggling,
)
from civicflow.scrapers.options import BaseSource, CrawledSource
from civicflow.scrapers.pages import checks
from civicflow.scrapers.pages.page import BadPage, Page
from civicflow.scrapers.secrets import MARK
from civicflow.storage import archive
from civicflow.storage.archive import ArchivedPage, CrawlPages

ABSENT = (404, 410)


class Fetcher:
    """Fetches, archives and checks pages. Any thread may call `fetch`.

    `pages` is this crawl's part of the archive; without it nothing is stored. `earlier` is the last good
    crawl's part.
    """

    def __init__(
        self,
        db: sa.Engine,
        source: BaseSource,
        addresses: Addresses,
        pages: CrawlPages | None = None,
        earlier: CrawlPages | None = None,
        *,
        offline: bool = False,
        refresh: bool = False,
        files: Mapping[str, bytes] | None = None,
    ) -> None:
        self.source, self.addresses, self.offline = source, addresses, offline
        self.client = SiteClient(db, source, addresses, self._archived, files or {})
        self.conduct = self.client.conduct
        self.rendered = self.generated = False
        self.retrieved: datetime | None = None
        self.started = pages.started if pages else archive.now()
        self.missed = False
        """An offline reading asked for a page that its crawl does not hold."""
        self._pages, self._earlier, self._refresh = pages, earlier, refresh
        self._renewed: Page | None = None
        self._lock = threading.Lock()

    def fetch(self, request: Request, *, afresh: bool = False) -> Page:
        """Return the page, archived and checked. `afresh` asks the site even if the archive has it."""
        self.conduct.sleep(0)
        if self.offline:
            page = self._from_archive(request)
        else:
            page = (None if afresh else self._kept(request)) or self._from_site(request, afresh)
        with self._lock:
            fetched_at = page.archived.fetched_at
            self.retrieved = max(self.retrieved or fetched_at, fetched_at)
            self.rendered |= bool(request.visit)
            self.generated |= "x-generated-data" in page.headers
        return page

    def stand_in(self, request: Request) -> Page | None:
        """Return the last good crawl's copy of a page that cannot be fetched now."""
        copy = _find(self._earlier, request)
        if copy and request.by_position and copy.version != _version(request):
            return None
        return self._carried_over(request, copy, suspect=True)

    def suspect(self, page: Page | None) -> None:
        """Have the next try fetch this page again, although it is in the archive."""
        if page and page.archived.identity and self._pages and not self.offline:
            self._pages.suspect(page.archived.identity)

    def _from_archive(self, request: Request) -> Page:
        if copy := _find(self._pages, request):
            return self._judged(request, copy, live=False)
        self.missed = True
        raise Refused(request.url, "this page is not in the archive")

    def _kept(self, request: Request) -> Page | None:
        """Return this crawl's copy if it is good, or the last crawl's if its list row is unchanged."""
        if copy := _find(self._pages, request):
            # Another row may have slid into this place since the copy was fetched.
            has_slid = request.by_position and request.row and copy.version != _version(request)
            return None if has_slid else self._if_good(request, copy)
        source = self.source
        if not (isinstance(source, CrawledSource) and source.changed_only and request.row) or self._refresh:
            return None
        copy = _find(self._earlier, request)
        if copy and copy.version == _version(request):
            days = (archive.now() - copy.fetched_at) / timedelta(days=1)
            return self._carried_over(request, copy, suspect=False) if days < source.full_pass_days else None
        return None

    def _if_good(self, request: Request, copy: ArchivedPage) -> Page | None:
        try:
            return self._judged(request, copy, live=False)
        except (PageFault, Challenge):
            return None

    def _carried_over(self, request: Request, copy: ArchivedPage | None, *, suspect: bool) -> Page | None:
        """Add an earlier crawl's page to this crawl, with the time at which it was really fetched."""
        if not (copy and self._pages and (page := self._if_good(request, copy))):
            return None
        copy.id, copy.suspect = 0, suspect
        self._pages.save(copy)
        return page

    def _from_site(self, request: Request, afresh: bool) -> Page:
        copy = None if request.step or self._refresh else _find(self._earlier, request)
        # A form that is turned down twice, and not for load, has probably outlived its tokens.
        most_rejections = min(2, self.source.retries or 1)
        rejections = most_rejections if afresh else 0

        def attempt() -> Page:
            nonlocal copy, rejections
            sent = self._current(request, renew=rejections >= most_rejections)
            rejections %= most_rejections
            try:
                return self._received(request, self.client.send(sent, copy), final=True)
            except BadPage as fault:
                copy = None
                rejections += fault.page is not None and fault.page.status not in BUSY
                raise

        return self.client.retrying(attempt, most=2 if request.probe else None)

    def _current(self, request: Request, *, renew: bool) -> Request:
        """Return the request with valid form tokens, fetching the pages that lead to it if need be."""
        if not (step := request.step):
            return request
        page = self._renewed
        if renew or not page or page.request.identity != step.parent.identity:
            if not (renew or step.needs_session):
                return request
            path, start = [], step.parent
            while start.step:
                path.append((start, start.step.rebuild))
                start = start.step.parent
            page = self._revisit(start, start)
            for known, rebuild in reversed(path):
                page = self._revisit(known, rebuild(page))
            self._renewed = page
        return step.rebuild(page)

    def _revisit(self, known: Request, sent: Request) -> Page:
        """Fetch a page again only for its tokens. The crawl's rows still come from the first copy."""
        return self.client.retrying(
            lambda: self._received(known, self.client.send(sent), final=False), most=2
        )

    def _received(self, request: Request, reply: Reply, *, final: bool) -> Page:
        readable = final and not reply.lacks and (reply.status < 300 or reply.status in ABSENT)
        try:
            return self._judged(
                request, self._archived(request, reply, readable), live=True, lacks=reply.lacks
            )
        except PageFault as fault:
            fault.cause += f" ({reply.remark})" if reply.remark else ""
            raise

    def _archived(self, request: Request, reply: Reply, readable: bool = False) -> ArchivedPage:
        way = "browser" if request.visit else "http"
        page = _for_archive(reply, way)
        page.method, page.in_session = request.method, self.client.http.has_session
        page.asked = request.asked and request.asked.replace("\0", "")
        page.loaded = [_for_archive(loaded, way) for loaded in reply.captured]
        if readable:
            page.identity, page.version = request.identity, _version(request)
        if self._pages:
            self._pages.save(page)
        return page

    def _judged(self, request: Request, archived: ArchivedPage, *, live: bool, lacks: str = "") -> Page:
        page = Page(request, archived, self.addresses, self.source.encoding, live=live)
        checks.stop_at_challenge(page, failed=page.status >= 300)
        if page.status in ABSENT and request.absent_ok:
            return page
        if page.status >= 300:
            if is_struggling(page.status) or request.step:
                raise page.fault(answered(page.status))
            raise Refused(request.url, answered(page.status), page.status)
        try:
            if lacks:
                raise page.fault(lacks)
            if not (request.check or request.require or request.absent_ok) and checks.is_error_page(page):
                raise page.fault("it is an error page")
            for selector in request.require:
                page.all(selector)
            page.checked = _checked(page, request.check) if request.check else None
        except PageFault:
            checks.stop_at_challenge(page, failed=True)
            raise
        return page


def _checked(page: Page, check: Callable[[Page], object]) -> object:
    """Run a request's check. A KeyError or the like means that the page is not of the expected shape."""
    try:
        return check(page)
    except CivicflowError:
        raise
    except (LookupError, AttributeError, TypeError, ValueError) as error:
        raise page.fault(f"its check raised {type(error).__name__}: {error}") from error


def _find(pages: CrawlPages | None, request: Request) -> ArchivedPage | None:
    return pages.find(request.identity) if pages else None


def _for_archive(reply: Reply, way: str) -> ArchivedPage:
    headers = reply.headers | {"set-cookie": MARK} if "set-cookie" in reply.headers else reply.headers
    return ArchivedPage(reply.url, reply.body, way, reply.status, headers)


def _version(request: Request) -> str | None:
    return fingerprint(*request.row.items()) if request.row else None


AHEAD = 8
"""So many pages may wait to be read, for each connection. This bounds a crawl's memory."""


@dataclass(slots=True)
class _Fetch:
    request: Request
    afresh: bool
    done: threading.Lock = field(default_factory=threading.Lock)
    outcome: Page | PageFault | None = None
    wanted: bool = True


class Workers:
    """Fetches pages side by side. The threads are daemons, so a hung one cannot keep the process alive."""

    def __init__(self, fetcher: Fetcher) -> None:
        self._fetcher = fetcher
        self._fetchs: SimpleQueue[_Fetch | None] = SimpleQueue()
        self._threads: list[threading.Thread] = []
        self._fatal: BaseException | None = None

    def fetch(
        self, requests: Iterable[Request], *, afresh: bool = False
    ) -> Iterator[tuple[Request, Page | PageFault]]:
        """Yield each request with its page or its fault, in order."""
        waiting: deque[_Fetch] = deque()
        requests = iter(requests)
        try:
            while True:
                # A site may keep a form's state in its session, so steps of a form go one at a time.
                while (
                    not (waiting and waiting[-1].request.step)
                    and len(waiting) < AHEAD * self._fetcher.client.connections
                ):
                    if not (more := [self._start(request, afresh) for request in islice(requests, 1)]):
                        break
                    waiting += more
                if not waiting:
                    return
                fetch = waiting.popleft()
                while not fetch.done.acquire(timeout=0.1):
                    self.raise_if_stopped()
                self.raise_if_stopped()
                assert fetch.outcome is not None
                yield fetch.request, fetch.outcome
        finally:
            for fetch in waiting:
                fetch.wanted = False

    def raise_if_stopped(self) -> None:
        try:
            self._fetcher.conduct.sleep(0)
        except CrawlStopped as stopped:
            raise self._fatal or stopped from None

    def close(self) -> None:
        self._fetcher.client.close()
        for _ in self._threads:
            self._fetchs.put(None)
        for thread in self._threads:
            thread.join(0.5 / len(self._threads) + 0.1)

    def _start(self, request: Request, afresh: bool) -> _Fetch:
        fetch = _Fetch(request, afresh)
        fetch.done.acquire()
        self._fetchs.put(fetch)
        if len(self._threads) < self._fetcher.client.connections:
            self._threads.append(threading.Thread(target=self._work, name="civicflow-fetch", daemon=True))
            self._threads[-1].start()
        return fetch

    def _work(self) -> None:
        while fetch := self._fetchs.get():
            try:
                if fetch.wanted:
                    fetch.outcome = self._fetcher.fetch(fetch.request, afresh=fetch.afresh)
            except PageFault as fault:
                fetch.outcome = fault
            except BaseException as error:
                # A challenge or a long Retry-After stops every thread now, not when its page is reached.
                self._fatal = self._fatal or error
                self._fetcher.conduct.stopping.set()
            fetch.done.release()
