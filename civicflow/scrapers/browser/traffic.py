"""A page's requests. Chrome sends none itself: each is held, and answered through the crawl's fetcher."""

import asyncio
import re
import time
from base64 import b64decode, b64encode
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field, replace
from weakref import WeakValueDictionary

from civicflow.scrapers.addresses import host_of
from civicflow.scrapers.browser.devtools import DevTools, Message
from civicflow.scrapers.conduct import Conduct
from civicflow.scrapers.messages import WEB_PAGE, PageFault, Refused, Reply, Request, answered

Asked = tuple[str, str, bytes | None]
Recording = dict[Asked, Reply]

CODE, DATA = ("Script", "Stylesheet"), ("XHR", "Fetch")
WANTED = ("Document", *CODE, *DATA)
NOT_PASSED_ON = re.compile(r"user-agent|accept-encoding|content-length|if-.*|sec-ch-.*", re.I)
MOST_REQUESTS, MOST_CODE_BYTES, AT_ONCE = 500, 100_000_000, 6


class Network:
    """The way from a crawl's browsers to its sites. Scripts and style sheets are fetched only once."""

    def __init__(self, relay: Callable[[Request], Awaitable[Reply]]) -> None:
        self.send, self.loop = relay, asyncio.get_running_loop()
        self._code: dict[str, Reply] = {}
        self._locks: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()

    async def code(self, request: Request) -> Reply:
        async with self._locks.setdefault(request.url, asyncio.Lock()):
            if reply := self._code.get(request.url):
                return reply
            reply = await self.send(request)
            lasting = reply.status == 200 and "no-store" not in reply.headers.get("cache-control", "")
            if lasting and not WEB_PAGE.match(reply.body):
                if sum(len(kept.body) for kept in self._code.values()) > MOST_CODE_BYTES:
                    self._code.clear()
                self._code[request.url] = _without_cookies(reply)
            return reply


@dataclass
class Exchanges:
    """The requests and replies that passed between a page and its site during one step."""

    block: Sequence[str] = ()
    replay: Recording = field(default_factory=dict)
    """Replies to give again, without asking the site."""
    recording: Recording = field(default_factory=dict)
    document: Reply | None = None
    """The reply that replaced the page, if one did."""
    data: list[Reply] = field(default_factory=list)
    strays: list[Reply] = field(default_factory=list)
    """Whole pages that came in answer to requests for data."""
    troubles: list[str] = field(default_factory=list)
    """The site's own data that the page did not get."""
    foreign: set[str] = field(default_factory=set)
    error: Exception | None = None
    count: int = 0


class Traffic:
    """Answers the requests of one window."""

    def __init__(self, devtools: DevTools, frame: str, conduct: Conduct, network: Network) -> None:
        self.current: Exchanges | None = None
        """The step in progress. Between steps this is None, and the page's requests fail."""
        self._devtools, self._frame, self._conduct, self._network = devtools, frame, conduct, network
        self._pending: set[str] = set()
        self._last = time.monotonic()
        self._data_paths: set[str] = set()
        self._at_once = asyncio.Semaphore(AT_ONCE)
        devtools.listeners["Fetch.requestPaused"] = self._held

    def idle_for(self) -> float:
        return 0 if self._pending else time.monotonic() - self._last

    def _held(self, event: Message) -> None:
        step, url = self.current, event["request"]["url"]
        if step is None or event["resourceType"] not in WANTED or any(part in url for part in step.block):
            self._fail(event)
            return
        self._pending.add(event["requestId"])
        asyncio.run_coroutine_threadsafe(self._answer(event, step), self._network.loop)

    async def _answer(self, event: Message, step: Exchanges) -> None:
        request, kind = _request(event["request"]), event["resourceType"]
        is_page = kind == "Document" and event.get("frameId") == self._frame
        reply, before = None, step.recording.get(_asked(request))
        try:
            async with self._at_once:
                if step is self.current and not step.error:
                    reply = await self._reply(request, kind, step)
        except Refused as refusal:
            if is_page:
                step.error = refusal
            elif not self._is_own(request.url):
                step.foreign.add(host_of(request.url))
            else:
                step.troubles.append(f"{request.url} was not loaded: {refusal.cause}")
        except Exception as error:  # The thread that drives the page raises it.
            step.error = error
        if reply and is_page and not 300 <= reply.status < 400:
            step.document = reply
            reply = reply if is_drawn(reply) else None
        elif reply and kind in DATA:
            self._note(reply, step)
        if reply:
            self._fulfil(event, reply)
        else:
            self._fail(event)
        # A page that polls, and gets the same answer again, is making no progress.
        if is_page or (reply and not (before and before.body == reply.body)):
            self._last = time.monotonic()
        self._pending.discard(event["requestId"])

    def _is_own(self, url: str) -> bool:
        try:
            self._conduct.check_host(url)
        except Refused:
            return False
        return True

    async def _reply(self, request: Request, kind: str, step: Exchanges) -> Reply:
        step.count += 1
        if step.count > MOST_REQUESTS:
            raise PageFault(request.url, "the page never stops asking for this. Name it in browser.block")
        if kind in CODE:
            return await self._network.code(request)
        reply = step.replay.get(_asked(request)) or await self._network.send(request)
        step.recording[_asked(request)] = _without_cookies(reply)
        return reply

    def _note(self, reply: Reply, step: Exchanges) -> None:
        path = re.sub(r"\d+|\?.*", "", reply.url)
        if reply.status >= 500:
            step.error = PageFault(reply.url, answered(reply.status))
        elif reply.status >= 400:
            step.troubles.append(f"{reply.url} answered {reply.status}")
        elif WEB_PAGE.match(reply.body):
            step.strays.append(reply)
            if path in self._data_paths:
                step.troubles.append(f"{reply.url} answered with a page, not with data")
        elif reply.status < 300:
            step.data.append(reply)
            self._data_paths.add(path)

    def _fulfil(self, event: Message, reply: Reply) -> None:
        headers = [(name, line) for name, lines in reply.headers.items() for line in lines.split("\n")]
        lines = "\0".join(f"{name}: {value}" for name, value in headers).encode("latin-1", "replace")
        self._devtools.call(
            "Fetch.fulfillRequest",
            requestId=event["requestId"],
            responseCode=reply.status,
            responsePhrase="-",
            binaryResponseHeaders=b64encode(lines).decode(),
            body=b64encode(reply.body).decode(),
        )

    def _fail(self, event: Message) -> None:
        self._devtools.call("Fetch.failRequest", requestId=event["requestId"], errorReason="Aborted")


def is_drawn(reply: Reply) -> bool:
    """Whether to render a reply. An error page, a CAPTCHA or a file is checked as it came instead."""
    is_download = reply.headers.get("content-disposition", "").startswith("attachment")
    return reply.status == 200 and "html" in reply.headers.get("content-type", "html") and not is_download


def _asked(request: Request) -> Asked:
    return request.method, request.url, request.body


def _without_cookies(reply: Reply) -> Reply:
    """Drop a reply's cookies, since replaying it must not restore an old session."""
    return replace(reply, headers={name: x for name, x in reply.headers.items() if name != "set-cookie"})


def _request(held: Message) -> Request:
    headers = {name: value for name, value in held["headers"].items() if not NOT_PASSED_ON.fullmatch(name)}
    body = b"".join(b64decode(part.get("bytes", "")) for part in held.get("postDataEntries", ()))
    return Request(held["url"], held["method"], body or None, headers)
