"""The client that sends a request: it reads robots.txt, follows redirects, adds secrets and retries."""

import asyncio
import math
import re
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, TypeVar
from urllib.parse import quote

import sqlalchemy as sa

from civicflow.errors import CivicflowError, PassingFault
from civicflow.retry import Backoff
from civicflow.scrapers.addresses import Addresses, host_of, is_private, joined, may_share_secrets
from civicflow.scrapers.conduct import Conduct
from civicflow.scrapers.fetching import endings, tls
from civicflow.scrapers.fetching.blocking import in_thread
from civicflow.scrapers.fetching.http import Http
from civicflow.scrapers.messages import PageFault, Refused, Reply, Request, Secret, answered, is_struggling
from civicflow.scrapers.options import BaseSource, CrawledSource
from civicflow.scrapers.pages import checks
from civicflow.scrapers.pages.document import Document
from civicflow.storage.archive import ArchivedPage

if TYPE_CHECKING:
    from civicflow.scrapers.browser.pool import Browsers

T = TypeVar("T")
MAX_REDIRECTS = 10
REDIRECTS = (301, 302, 303, 307, 308)
CREDENTIALS = ("authorization", "cookie")


class SiteClient:
    """Sends one crawl's requests, by HTTP or in a browser. `keep` archives redirects and robots.txt."""

    def __init__(
        self,
        db: sa.Engine,
        source: BaseSource,
        addresses: Addresses,
        keep: Callable[[Request, Reply], Awaitable[object]],
        files: Mapping[str, bytes],
    ) -> None:
        self.conduct = Conduct(db, source, addresses, self._robots)
        most = 4 if isinstance(source, CrawledSource) and source.browser else 16
        self.connections = source.connections or math.ceil(min(source.rate + 1, most))
        self.http = Http(self.conduct, partial(tls.context, source.tls, files))
        self.unproven: list[str] = []
        """The addresses of replies that may be cut short, although they came twice alike."""
        self._source, self._addresses, self._keep = source, addresses, keep
        self._browsers: Browsers | None = None

    async def send(self, request: Request, copy: ArchivedPage | None = None) -> Reply:
        """Try a request once. Given an earlier `copy`, ask the site only whether the page has changed."""
        if request.visit:
            return await self._render(request)
        reply = await self._follow(request, copy, robots=True)
        if (
            reply.status == 206
            and _is_a_part(reply)
            and "range" not in map(str.lower, [*request.headers, *self._source.headers])
        ):
            raise PageFault(reply.url, f"the reply was cut off: it holds {reply.headers['content-range']}")
        if reply.open_ended and reply.status == 200 and not getattr(self._source, "sha256", None):
            await self._confirm_whole(request, reply, copy)
        return reply

    async def retrying(self, attempt: Callable[[], Awaitable[T]], most: int | None = None) -> T:
        """Call `attempt`, with the source's retries or at most `most` of them."""
        retries = self._source.retries if most is None else min(self._source.retries, most)
        backoff = Backoff(first_wait=min(max(0.5 / self._source.rate, 0.02), 1))
        while True:
            try:
                return await attempt()
            except PageFault as fault:
                await asyncio.sleep(backoff.wait_after(fault, 0 if isinstance(fault, Refused) else retries))

    def close_browsers(self) -> None:
        """End the browsers, once the crawl is stopping. This blocks, so it is not for the event loop."""
        if self._browsers:
            self._browsers.close()

    async def _confirm_whole(self, request: Request, reply: Reply, copy: ArchivedPage | None) -> None:
        """Raise unless a reply of no stated length is whole: by its own ending, or by coming twice alike."""
        body, earlier = reply.body, copy.content if copy else b""
        if endings.shows_its_end(body):
            return
        if b"<html" in body[:1000].lower():
            raise PageFault(reply.url, "the reply was cut off")
        is_in_doubt = endings.stops_within_a_line(body)
        if is_in_doubt and self._source.all_pages and (sign := endings.sign_of_a_cut(body, earlier)):
            remedy = "If it is whole after all, set all_pages = false"
            raise PageFault(reply.url, f"the reply was cut off: it states no length, and {sign}. {remedy}")
        again = body if copy and earlier == body else (await self._follow(request, None, robots=True)).body
        # A file may hold the time at which it was made, so two whole ones can differ within a line.
        is_start = again.startswith(body) or body.startswith(again)
        if again != body and (is_start or again.count(b"\n") != body.count(b"\n")):
            raise PageFault(reply.url, "the reply was cut off: it states no length, and differs each time")
        if is_in_doubt:
            self.unproven.append(reply.url)

    async def _follow(self, request: Request, copy: ArchivedPage | None, *, robots: bool) -> Reply:
        hop = request
        for _ in range(MAX_REDIRECTS):
            # RFC 9309, section 2.3.1.2: the redirects of robots.txt are followed to other hosts too.
            if robots:
                await self.conduct.check_allowed(hop.url)
            elif host_of(hop.url) not in self._addresses.own:
                await in_thread(partial(_check_public, hop.url, request.url))
            unless = _validators(copy) if copy and copy.url == hop.url and hop.method == "GET" else {}
            reply = await self._exchange(hop, request.url, unless, jar=True)
            if reply.status == 304 and copy and unless:
                return Reply(hop.url, copy.status, _revalidated(copy.headers, reply.headers), copy.content)
            if reply.status in REDIRECTS and "location" in reply.headers:
                delay, location = 0, re.sub(r"[\x80-\xff]+", _unescaped, reply.headers["location"])
            elif robots and reply.status == 200 and (refresh := checks.meta_refresh(_document(reply))):
                delay, location = refresh
            else:
                return reply
            await self._keep(hop, reply)
            await asyncio.sleep(delay)
            hop = replace(hop, url=self._addresses.place(joined(hop.url, location)))
            if robots and checks.is_login_address(hop.url) and not checks.is_login_address(request.url):
                raise checks.challenge(request.url, "a login")
            if reply.status < 307:
                headers = {n: v for n, v in hop.headers.items() if n not in ("Content-Type", "Origin")}
                hop = replace(hop, method="GET", body=None, headers=headers)
        raise Refused(request.url, f"it redirects more than {MAX_REDIRECTS} times")

    async def _exchange(self, hop: Request, addressed: str, unless: dict[str, str], *, jar: bool) -> Reply:
        """Send one request with the source's headers. Secrets go only to the host that they are for."""
        source, moved = self._source, self._addresses.is_moved
        at_home = not moved and may_share_secrets(self._addresses.start, hop.url)
        on_course = not moved and may_share_secrets(addressed, hop.url)
        headers: dict[str, str | Secret] = dict(unless)
        # A browser's cookies are the site's own, wherever that stands.
        own = source.headers if host_of(hop.url) in self._addresses.own else {}
        for given, trusted in ((own, at_home), (hop.headers, on_course or not jar)):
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
            reply = await self.http.send(sent, source.cookies if at_home else {}, jar=jar)
        except PageFault:
            await throttle.adjust_to(None)
            raise
        await throttle.adjust_to(reply)
        return reply

    async def _render(self, request: Request) -> Reply:
        from civicflow.scrapers.browser.pool import Browsers
        from civicflow.scrapers.browser.traffic import Network

        self.conduct.check_host(request.url)
        self._browsers = self._browsers or Browsers(self.conduct, self.connections, Network(self._relay))
        # robots.txt is read while Chrome starts. `_relay` holds the page's own request to it too.
        rendering = in_thread(partial(self._browsers.send, request))
        return (await asyncio.gather(rendering, self.conduct.check_allowed(request.url)))[0]

    async def _relay(self, request: Request) -> Reply:
        """Send a request on behalf of the browser, which has no network of its own."""
        placed = replace(request, url=self._addresses.place(request.url))
        await self.conduct.check_allowed(placed.url)

        async def attempt() -> Reply:
            return self._unless_server_error(await self._exchange(placed, placed.url, {}, jar=False))

        reply = await self.retrying(attempt, most=2)
        if self._source.encoding and reply.headers.get("content-type", "").startswith("text/html"):
            label = {"content-type": f"text/html; charset={self._source.encoding}"}
            return replace(reply, headers=reply.headers | label)
        return reply

    async def _robots(self, url: str) -> str:
        """Read robots.txt. An absent file allows all, an unreachable one nothing (RFC 9309, 2.3.1)."""

        async def attempt() -> Reply:
            reply = await self._follow(Request(url), None, robots=False)
            await self._keep(Request(url), reply)
            return self._unless_server_error(reply)

        try:
            reply = await self.retrying(attempt, most=1 if self._source.optional else 3)
        except Refused as refusal:
            if refusal.url == url:
                return ""
            raise CivicflowError(f"{url} redirects to {refusal}") from None
        except PageFault as fault:
            remedy = "Nothing is fetched until robots.txt can be read. Check the address, or try later."
            raise PassingFault(f"{fault} {remedy}") from None
        return reply.body[: 1 << 20].decode("utf-8-sig", "replace") if reply.status < 300 else ""

    def _unless_server_error(self, reply: Reply) -> Reply:
        """Return the reply, or raise if it is a server error. Some CAPTCHAs come with such a status."""
        if not is_struggling(reply.status):
            return reply
        checks.stop_at_challenge(_document(reply), failed=True)
        raise PageFault(reply.url, answered(reply.status))


def _check_public(url: str, start: str) -> None:
    """Raise if a redirect from a public site leads to this machine's own network."""
    if not host_of(url) or (is_private(url) and not is_private(start)):
        raise Refused(url, "this is no public web address, so it was not followed")


def _is_a_part(reply: Reply) -> bool:
    part = re.fullmatch(r"bytes \d+-\d+/(\d+)", reply.headers.get("content-range", ""))
    return bool(part and int(part[1]) > len(reply.body))


def _document(reply: Reply) -> Document:
    return Document(ArchivedPage(reply.url, reply.body, "http", reply.status, reply.headers))


def _unescaped(run: re.Match[str]) -> str:
    """Return the letters for a header's UTF-8 bytes. Other bytes are passed on as they are."""
    try:
        return run[0].encode("latin-1").decode()
    except UnicodeError:
        return quote(run[0], encoding="latin-1")


def _revalidated(stored: dict[str, str], fresh: dict[str, str]) -> dict[str, str]:
    """Return a stored reply's headers, updated by those of a 304 (RFC 9111, section 3.2)."""
    return stored | {name: value for name, value in fresh.items() if name != "content-type"}


def _validators(copy: ArchivedPage) -> dict[str, str]:
    """Return the headers that ask whether a page has changed."""
    # An API that pages by headers can grow past a last page that stays the same, and a 304 need not say so.
    links = copy.headers.get("link", "")
    if "next" not in links and ("prev" in links or (copy.content[:1] == b"[" and len(copy.content) < 1e6)):
        return {}
    if tag := copy.headers.get("etag"):
        return {"If-None-Match": tag}
    # A change within the same second would leave the date as it was (RFC 9110, section 8.8.2.2).
    modified = copy.headers.get("last-modified")
    return {"If-Modified-Since": modified} if modified and modified != copy.headers.get("date") else {}
