"""The client that sends a request: it reads robots.txt, follows redirects, adds secrets and retries."""

import math
import threading
from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING, TypeVar

import sqlalchemy as sa

from civicflow.errors import CivicflowError, PassingFault
from civicflow.retry import with_retries
from civicflow.scrapers.addresses import Addresses, joined, may_share_secrets
from civicflow.scrapers.conduct import Conduct
from civicflow.scrapers.fetching.http import Http
from civicflow.scrapers.fetching.secrets import revealed
from civicflow.scrapers.messages import PageFault, Refused, Reply, Request, Secret, answered, is_struggling
from civicflow.scrapers.options import BaseSource, CrawledSource
from civicflow.scrapers.pages import checks
from civicflow.scrapers.pages.document import Document
from civicflow.storage.archive import ArchivedPage

if TYPE_CHECKING:
    from civicflow.scrapers.browser.pool import Browsers

T = TypeVar("T")
MAX_REDIRECTS = 10
CREDENTIALS = ("authorization", "cookie")


class SiteClient:
    """Sends one crawl's requests, by HTTP or in a browser. `keep` archives redirects and robots.txt."""

    def __init__(
        self,
        db: sa.Engine,
        source: BaseSource,
        addresses: Addresses,
        keep: Callable[[Request, Reply], object],
    ) -> None:
        self.conduct = Conduct(db, source, addresses, self._robots)
        most = 4 if isinstance(source, CrawledSource) and source.browser else 16
        self.connections = source.connections or math.ceil(min(source.rate + 1, most))
        self.http = Http(self.conduct, self.connections)
        self._source, self._addresses, self._keep = source, addresses, keep
        self._browsers: Browsers | None = None
        self._lock = threading.Lock()

    def send(self, request: Request, copy: ArchivedPage | None = None) -> Reply:
        """Try a request once. Given an earlier `copy`, ask the site only whether the page has changed."""
        return self._render(request) if request.visit else self._follow(request, copy, robots=True)

    def retrying(self, attempt: Callable[[], T], most: int | None = None) -> T:
        """Call `attempt`, with the source's retries or at most `most` of them."""
        retries = self._source.retries if most is None else min(self._source.retries, most)
        return with_retries(
            attempt,
            retries=lambda error: retries if _may_pass(error) else 0,
            first_wait=min(max(0.5 / self._source.rate, 0.02), 1),
            wait=lambda _, seconds: self.conduct.sleep(seconds),
        )

    def close(self) -> None:
        self.conduct.stopping.set()
        self.http.close()
        with self._lock:
            if self._browsers:
                self._browsers.close()

    def _follow(self, request: Request, copy: ArchivedPage | None, *, robots: bool) -> Reply:
        hop = request
        for _ in range(MAX_REDIRECTS):
            self.conduct.allow(hop.url, robots=robots)
            unless = _validators(copy) if copy and copy.url == hop.url and hop.method == "GET" else {}
            reply = self._exchange(hop, request.url, unless, jar=True)
            if reply.status == 304 and copy and unless:
                return Reply(hop.url, copy.status, copy.headers, copy.content)
            if reply.status not in (301, 302, 303, 307, 308) or "location" not in reply.headers:
                return reply
            self._keep(hop, reply)
            location = reply.headers["location"].encode("latin-1").decode(errors="replace")
            hop = replace(hop, url=self._addresses.place(joined(hop.url, location)))
            if robots and checks.is_login_address(hop.url) and not checks.is_login_address(request.url):
                raise checks.challenge(request.url, "a login")
            if reply.status < 307:
                headers = {name: value for name, value in hop.headers.items() if name != "Content-Type"}
                hop = replace(hop, method="GET", body=None, headers=headers)
        raise Refused(request.url, f"it redirects more than {MAX_REDIRECTS} times")

    def _exchange(self, hop: Request, addressed: str, unless: dict[str, str], *, jar: bool) -> Reply:
        """Secrets go only to the host that they were given for, and never to an --input address."""
        source, moved = self._source, self._addresses.is_moved
        at_home = not moved and may_share_secrets(self._addresses.start, hop.url)
        on_course = not moved and may_share_secrets(addressed, hop.url)
        headers: dict[str, str | Secret] = dict(unless)
        # A browser's cookies are the site's own, wherever that stands.
        for given, trusted in ((source.headers, at_home), (hop.headers, on_course or not jar)):
            for name, value in given.items():
                if trusted or not (isinstance(value, Secret) or name.lower() in CREDENTIALS):
                    headers[name] = value
        # A site may show its robots.txt only to those who log in, but that file takes no query.
        keyed = at_home and not addressed.endswith("/robots.txt")
        params = {name: v for name, v in source.params.items() if keyed and isinstance(v, Secret)}
        params |= hop.secret_params if on_course else {}
        sent = Request(hop.url, hop.method, hop.body, headers, secret_params=params)
        throttle = self.conduct.throttle(hop.url)
        try:
            reply = self.http.send(sent, revealed(source.cookies) if at_home else {}, jar=jar)
        except PageFault:
            throttle.note(None)
            raise
        throttle.note(reply)
        return reply

    def _render(self, request: Request) -> Reply:
        from civicflow.scrapers.browser.pool import Browsers

        self.conduct.allow(request.url)
        with self._lock:
            self.conduct.sleep(0)
            if self._browsers is None:
                self._browsers = Browsers(self.conduct, self.connections, self._relay)
        return self._browsers.send(request)

    def _relay(self, request: Request) -> Reply:
        """Send a request on behalf of the browser, which has no network of its own."""
        placed = replace(request, url=self._addresses.place(request.url))
        self.conduct.allow(placed.url)
        return self.retrying(lambda: self._served(self._exchange(placed, placed.url, {}, jar=False)), most=2)

    def _robots(self, url: str) -> str:
        """Read robots.txt. An absent file allows all, an unreachable one nothing (RFC 9309, 2.3.1)."""

        def attempt() -> Reply:
            reply = self._follow(Request(url), None, robots=False)
            self._keep(Request(url), reply)
            return self._served(reply)

        try:
            reply = self.retrying(attempt, most=1 if self._source.optional else 3)
        except Refused as refusal:
            if refusal.url == url:
                return ""
            raise CivicflowError(f"{url} redirects to {refusal}") from None
        except PageFault as fault:
            remedy = "Nothing is fetched until robots.txt can be read. Check the address, or try later."
            raise PassingFault(f"{fault} {remedy}") from None
        return reply.body[: 1 << 20].decode("utf-8-sig", "replace") if reply.status < 300 else ""

    def _served(self, reply: Reply) -> Reply:
        """Return the reply, or raise if it is a server error. Some CAPTCHAs come with such a status."""
        if not is_struggling(reply.status):
            return reply
        page = ArchivedPage(reply.url, reply.body, "http", reply.status, reply.headers)
        checks.stop_at_challenge(Document(page), failed=True)
        raise PageFault(reply.url, answered(reply.status))


def _may_pass(error: Exception) -> bool:
    return isinstance(error, PageFault) and not isinstance(error, Refused)


def _validators(copy: ArchivedPage) -> dict[str, str]:
    if tag := copy.headers.get("etag"):
        return {"If-None-Match": tag}
    # A change within the same second would leave the date as it was (RFC 9110, section 8.8.2.2).
    modified = copy.headers.get("last-modified")
    return {"If-Modified-Since": modified} if modified and modified != copy.headers.get("date") else {}
