"""Fetching one page: from the archive where it has the page, and otherwise from the site."""

import asyncio
from collections.abc import Callable, Mapping
from contextvars import ContextVar
from datetime import datetime, timedelta
from functools import partial

import sqlalchemy as sa

from civicflow.errors import CivicflowError
from civicflow.scrapers.addresses import Addresses
from civicflow.scrapers.fetching.blocking import in_thread, is_local
from civicflow.scrapers.fetching.client import SiteClient
from civicflow.scrapers.messages import (
    BUSY,
    Challenge,
    PageFault,
    Refused,
    Reply,
    Request,
    answered,
    is_struggling,
)
from civicflow.scrapers.options import BaseSource, CrawledSource, PythonSource
from civicflow.scrapers.pages import checks
from civicflow.scrapers.pages.page import BadPage, Page
from civicflow.scrapers.secrets import REDACTED
from civicflow.storage import archive
from civicflow.storage.archive import ArchivedPage, CrawlPages

ABSENT_STATUSES = (404, 410)
SMALL = 100_000
"""A page of fewer bytes is saved and read so quickly that the event loop may wait for it."""
IN_CHECK = ContextVar("in_check", default=False)
"""Whether the running code was called by a request's check."""


class Fetcher:
    """Fetches, archives and checks pages. `Workers` runs its coroutines.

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
        self._is_local = is_local(db)
        self._unsaved: list[ArchivedPage] = []
        self._saving: asyncio.Task[None] | None = None
        """The commit that will take the unsaved pages."""
        self._committing = asyncio.Lock()

    async def fetch(self, request: Request, *, afresh: bool = False) -> Page:
        """Return the page, archived and checked. `afresh` asks the site even if the archive has it."""
        self.conduct.raise_if_stopped()
        if self.offline:
            page = await self._from_archive(request)
        else:
            page = (None if afresh else await self._kept(request)) or await self._from_site(request, afresh)
        self.retrieved = max(self.retrieved or page.archived.fetched_at, page.archived.fetched_at)
        self.rendered |= bool(request.visit)
        self.generated |= "x-generated-data" in page.headers
        return page

    async def stand_in(self, request: Request) -> Page | None:
        """Return the last good crawl's copy of a page that cannot be fetched now."""
        copy = await self._find(self._earlier, request)
        if copy and request.by_position and copy.version != request.version:
            return None
        return await self._carried_over(request, copy, suspect=True)

    def suspect(self, page: Page | None) -> None:
        """Have the next try fetch this page again, although it is in the archive."""
        if page and page.archived.identity and self._pages and not self.offline:
            self._pages.suspect(page.archived.identity)

    async def _from_archive(self, request: Request) -> Page:
        if copy := await self._find(self._pages, request):
            return await self._judged(request, copy, live=False)
        self.missed = True
        raise Refused(request.url, "this page is not in the archive")

    async def _kept(self, request: Request) -> Page | None:
        """Return this crawl's copy if it is good, or the last crawl's if its list row is unchanged."""
        if copy := await self._find(self._pages, request):
            # Another row may have slid into this place since the copy was fetched.
            has_slid = request.by_position and request.row and copy.version != request.version
            return None if has_slid else await self._if_good(request, copy)
        source = self.source
        if not (isinstance(source, CrawledSource) and source.changed_only and request.row) or self._refresh:
            return None
        copy = await self._find(self._earlier, request)
        if copy and copy.version == request.version:
            days = (archive.now() - copy.fetched_at) / timedelta(days=1)
            return (
                await self._carried_over(request, copy, suspect=False)
                if days < source.full_pass_days
                else None
            )
        return None

    async def _if_good(self, request: Request, copy: ArchivedPage) -> Page | None:
        try:
            return await self._judged(request, copy, live=False)
        except (PageFault, Challenge):
            return None

    async def _carried_over(
        self, request: Request, copy: ArchivedPage | None, *, suspect: bool
    ) -> Page | None:
        """Add an earlier crawl's page to this crawl, with the time at which it was really fetched."""
        if not (copy and self._pages and (page := await self._if_good(request, copy))):
            return None
        copy.id, copy.suspect = 0, suspect
        await self._save(copy)
        return page

    async def _from_site(self, request: Request, afresh: bool) -> Page:
        """Ask the site for a page, with retries, and archive each reply."""
        copy = None if request.step or self._refresh else await self._find(self._earlier, request)
        # A form that is turned down twice, and not for load, has probably outlived its tokens.
        most_rejections = min(2, self.source.retries or 1)
        rejections = most_rejections if afresh else 0

        async def attempt() -> Page:
            nonlocal copy, rejections
            sent = await self._current(request, renew=rejections >= most_rejections)
            rejections %= most_rejections
            try:
                return await self._received(request, await self.client.send(sent, copy), final=True)
            except BadPage as fault:
                copy = None
                rejections += fault.page is not None and fault.page.status not in BUSY
                raise

        return await self.client.retrying(attempt, most=2 if request.probe else None)

    async def _current(self, request: Request, *, renew: bool) -> Request:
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
            page = await self._revisit(start, start)
            for known, rebuild in reversed(path):
                page = await self._revisit(known, rebuild(page))
            self._renewed = page
        return step.rebuild(page)

    async def _revisit(self, known: Request, sent: Request) -> Page:
        """Fetch a page again only for its tokens. The crawl's rows still come from the first copy."""

        async def attempt() -> Page:
            return await self._received(known, await self.client.send(sent), final=False)

        return await self.client.retrying(attempt, most=2)

    async def _received(self, request: Request, reply: Reply, *, final: bool) -> Page:
        """Archive a reply, and return its page. Only a `final` one is read again by later runs."""
        readable = final and not reply.lacks and (reply.status < 300 or reply.status in ABSENT_STATUSES)
        try:
            return await self._judged(
                request, await self._archived(request, reply, readable), live=True, lacks=reply.lacks
            )
        except PageFault as fault:
            fault.cause += f" ({reply.remark})" if reply.remark else ""
            raise

    async def _archived(self, request: Request, reply: Reply, readable: bool = False) -> ArchivedPage:
        way = "browser" if request.visit else "http"
        page = _for_archive(reply, way)
        page.method, page.in_session = request.method, self.client.http.has_session
        page.asked = request.asked and request.asked.replace("\0", "")
        page.loaded = [_for_archive(loaded, way) for loaded in reply.captured]
        if readable:
            page.identity, page.version = request.identity, request.version
        if self._pages:
            await self._save(page)
        return page

    async def _save(self, page: ArchivedPage) -> None:
        """Commit a page together with those that arrive with it, since a commit costs more than a page."""
        self._unsaved.append(page)
        self._saving = self._saving or asyncio.create_task(self._commit())
        await self._saving

    async def _commit(self) -> None:
        assert self._pages
        async with self._committing:
            count = 0
            while count < (count := len(self._unsaved)):
                await asyncio.sleep(0)  # The event loop reads the replies that are there already.
                await asyncio.sleep(0)  # Their pages join this commit.
            batch, self._unsaved, self._saving = self._unsaved, [], None
            is_quick = self._is_local and all(len(page.content) < SMALL for page in batch)
            await in_thread(partial(self._pages.save, *batch), unless=is_quick)

    async def _find(self, pages: CrawlPages | None, request: Request) -> ArchivedPage | None:
        if not (pages and pages.has(request.identity)):
            return None
        return await in_thread(partial(pages.find, request.identity), unless=self._is_local)

    async def _judged(self, request: Request, archived: ArchivedPage, *, live: bool, lacks: str = "") -> Page:
        """Return the page, or raise if it is bad."""
        judge = partial(self._judge, request, archived, live, lacks)
        may_block = request.check and isinstance(self.source, PythonSource)
        return await in_thread(judge, unless=len(archived.content) < SMALL and not may_block)

    def _judge(self, request: Request, archived: ArchivedPage, live: bool, lacks: str) -> Page:
        page = Page(request, archived, self.addresses, self.source.encoding, live=live)
        checks.stop_at_challenge(page, failed=page.status >= 300)
        if page.status in ABSENT_STATUSES and request.absent_ok:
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
    outside = IN_CHECK.set(True)
    try:
        return check(page)
    except CivicflowError:
        raise
    except (LookupError, AttributeError, TypeError, ValueError, StopIteration) as error:
        raise page.fault(f"its check raised {type(error).__name__}: {error}") from error
    finally:
        IN_CHECK.reset(outside)


def _for_archive(reply: Reply, way: str) -> ArchivedPage:
    headers = reply.headers | {"set-cookie": REDACTED} if "set-cookie" in reply.headers else reply.headers
    return ArchivedPage(reply.url, reply.body, way, reply.status, headers)
