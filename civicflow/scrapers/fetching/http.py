"""One plain HTTP exchange, sent at its turn, and bounded in time and size.

A requests Session is not used: it would read ~/.netrc, and follow redirects without asking.
"""

import re
import socket
import ssl
import threading
import time
import zlib
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from email.message import Message
from functools import cache
from http.client import HTTPException
from http.cookiejar import CookieJar
from types import SimpleNamespace
from typing import Any, BinaryIO
from urllib.parse import urlsplit
from urllib.request import Request as CookieRequest

import requests
import urllib3
from requests.adapters import HTTPAdapter
from requests.utils import get_environ_proxies, select_proxy

from civicflow.errors import CivicflowError
from civicflow.scrapers.addresses import origin_of, with_query
from civicflow.scrapers.conduct import Conduct
from civicflow.scrapers.fetching import tls, wire
from civicflow.scrapers.messages import PageFault, Refused, Reply, Request, Secret
from civicflow.scrapers.secrets import Secrets, scrubbed

BYTES_PER_EXTRA_SECOND = 50_000
GZIP = b"\x1f\x8b"
STRAY_PERCENT = re.compile("%(?![0-9a-fA-F]{2})")
NEEDS_NO_ESCAPING = re.compile(r"https?://[a-z0-9.:-]+/(?!.*/\.)(?!\.)[\w/.?=&,+~-]*(?<!\?)", re.A)
LEADING_ON = ("location", "link")
OF_THE_TRANSFER = ("content-encoding", "content-length", "transfer-encoding")
"""These headers describe the bytes on the wire, not the body that is kept."""


@dataclass(eq=False)
class _Exchange:
    deadline: float = float("inf")
    sock: socket.socket | None = None


@dataclass
class _Route:
    """The way to one host."""

    pool: Any
    """urllib3's pool of connections. Its `urlopen` cannot wait between connecting and sending."""
    headers: dict[str, str] = field(default_factory=dict)
    prefix: str = ""
    """What comes before the path in a request. A proxy is told the whole address."""

    def connection(self, timeout: float) -> Any:
        connection = self.pool._get_conn()
        if connection.is_closed:
            connection.timeout = timeout
            try:
                if self.pool.proxy and self.pool.scheme == "https":
                    self.pool._prepare_proxy(connection)
                else:
                    connection.connect()
            except BaseException:
                connection.close()
                raise
        return connection

    def release(self, connection: Any, *, reusable: bool) -> None:
        if not reusable:
            connection.close()
        self.pool._put_conn(connection)


class Http:
    """The connections and the cookies of one crawl."""

    def __init__(self, conduct: Conduct, connections: int, tls_context: Callable[[], ssl.SSLContext]) -> None:
        self._conduct, self._tls_context, self._secrets = conduct, cache(tls_context), Secrets()
        self._adapter = HTTPAdapter(pool_maxsize=connections + 8)
        self._routes: dict[str, _Route] = {}
        self._cookies = CookieJar()
        self._headers = {"User-Agent": conduct.user_agent, "Accept-Encoding": "gzip, deflate"}
        self._exchanges: set[_Exchange] = set()
        self._lock = threading.Lock()
        self.has_session = False
        threading.Thread(target=self._cut_overdue, name="civicflow-deadlines", daemon=True).start()

    def send(self, request: Request, cookies: Mapping[str, str | Secret], *, jar: bool) -> Reply:
        """Send once, and follow no redirect. `jar` is false for a browser, which keeps its own cookies."""
        url, exchange, revealed = request.url, _Exchange(), self._secrets.revealed
        try:
            address = _escaped(with_query(url, revealed(request.secret_params, in_query=True)))
            route = self._route(origin := origin_of(address))
            headers = self._all_headers(
                revealed(request.headers), route, address if jar else None, revealed(cookies)
            )
            message = wire.request_bytes(
                request.method, route.prefix + address[len(origin) :], headers, request.body
            )
        except CivicflowError:
            raise
        except ValueError:
            raise Refused(url, "this address, or one of the headers, cannot be sent") from None
        try:
            head, body = self._exchanged(url, route, message, exchange)
        except (urllib3.exceptions.HTTPError, HTTPException, OSError, wire.Garbled) as error:
            self._conduct.sleep(0)
            raise self._fault(url, error, route, exchange) from None
        if jar and "set-cookie" in head.headers:
            self._keep_cookies(address, head.headers["set-cookie"])
        return self._reply(url, head, body)

    def close(self) -> None:
        self._adapter.close()

    def _all_headers(
        self, given: Mapping[str, str], route: _Route, address: str | None, cookies: Mapping[str, str]
    ) -> dict[str, str]:
        """Add the headers that every request has, and the cookies that the jar holds for `address`."""
        pairs = (*route.headers.items(), ("Accept", "*/*"), *given.items(), *self._headers.items())
        headers = {name.lower(): (name, value) for name, value in pairs}
        headers.pop("content-length", None)
        parts = [headers.pop("cookie", ("", ""))[1], *(f"{name}={value}" for name, value in cookies.items())]
        if address and self.has_session:
            self._cookies.add_cookie_header(asking := CookieRequest(address))
            parts.append(asking.get_header("Cookie", ""))
        return dict(headers.values()) | ({"Cookie": "; ".join(filter(None, parts))} if any(parts) else {})

    def _keep_cookies(self, address: str, lines: str) -> None:
        headers = Message()
        for line in lines.split("\n"):
            headers["Set-Cookie"] = line.replace("\r", " ")
        response: Any = SimpleNamespace(info=lambda: headers)
        self._cookies.extract_cookies(response, CookieRequest(address))
        self.has_session = True

    def _route(self, origin: str) -> _Route:
        """Return the way to a host, with the machine's proxy and trusted certificates."""
        with self._lock:
            if origin not in self._routes:
                parts, manager = urlsplit(origin), self._adapter.poolmanager
                usual_port = ":443" if parts.scheme == "https" else ":80"
                headers, prefix = {"Host": parts.netloc.removesuffix(usual_port)}, ""
                local = parts.hostname in ("localhost", "127.0.0.1", "::1")
                if proxy := None if local else select_proxy(origin, get_environ_proxies(origin)):
                    proxy = proxy if "://" in proxy else f"http://{proxy}"
                    manager = self._adapter.proxy_manager_for(proxy)
                    if parts.scheme == "http" and not proxy.lower().startswith("socks"):
                        headers, prefix = headers | self._adapter.proxy_headers(proxy), origin
                secure = {"ssl_context": self._tls_context()} if parts.scheme == "https" else {}
                self._routes[origin] = _Route(manager.connection_from_url(origin, secure), headers, prefix)
            return self._routes[origin]

    def _exchanged(
        self, url: str, route: _Route, message: bytes, exchange: _Exchange
    ) -> tuple[wire.Head, bytes]:
        """Connect first and send at the turn, so that a slow handshake cannot bunch requests up."""
        timeout, turn = self._conduct.timeout, self._conduct.throttle(url).approach()
        connection, reusable = route.connection(timeout), False
        try:
            self._conduct.depart(url, turn)
            exchange.sock, exchange.deadline = connection.sock, time.monotonic() + timeout
            self._exchanges.add(exchange)
            connection.sock.sendall(message)
            with connection.sock.makefile("rb", wire.PIECE) as stream:
                head = wire.read_head(stream)
                body = self._body(url, stream, head, exchange)
            reusable = head.keeps_alive
            return head, body
        finally:
            self._exchanges.discard(exchange)
            route.release(connection, reusable=reusable)

    def _body(self, url: str, stream: BinaryIO, head: wire.Head, exchange: _Exchange) -> bytes:
        pieces, size, limit = [], 0, self._conduct.max_bytes
        for piece in wire.read_body(stream, head):
            if (size := size + len(piece)) > limit:
                raise _too_large(url, limit)
            pieces.append(piece)
            exchange.deadline += len(piece) / BYTES_PER_EXTRA_SECOND
        # A socket that was cut reads as a reply that has ended.
        self._conduct.sleep(0)
        if time.monotonic() > exchange.deadline:
            raise TimeoutError
        return b"".join(pieces)

    def _reply(self, url: str, head: wire.Head, body: bytes) -> Reply:
        """Return the reply as it is kept: unpacked, and without the secrets that it repeats."""
        is_packed = head.headers.get("content-encoding", "").lower() in ("gzip", "x-gzip", "deflate")
        if body and is_packed:
            body = _decompressed(url, body, self._conduct.max_bytes)
        if head.status >= 300:
            body = scrubbed(body.decode("latin-1")).encode("latin-1")  # No record comes from such a reply.
        headers = {n: self._scrubbed(n, v) for n, v in head.headers.items() if n not in OF_THE_TRANSFER}
        open_ended = head.open_ended and not (body and is_packed)
        return Reply(url, head.status, headers, self._secrets.scrubbed(body), open_ended=open_ended)

    def _scrubbed(self, name: str, value: str) -> str:
        if name in LEADING_ON:
            return self._secrets.scrubbed(value.encode("latin-1")).decode("latin-1")
        return value if name == "set-cookie" else scrubbed(value)  # A browser needs its cookies whole.

    def _fault(self, url: str, error: Exception, route: _Route, exchange: _Exchange) -> CivicflowError:
        root: BaseException = error
        while cause := root.__cause__ or root.__context__:
            root = cause
        detail = scrubbed(getattr(root, "strerror", None) or str(root))
        if time.monotonic() > exchange.deadline or isinstance(root, TimeoutError):
            return PageFault(url, f"timed out: no whole reply within {self._conduct.timeout:g} seconds")
        if lasting := tls.explained(url, root):
            return lasting
        if exchange.sock:
            return PageFault(url, f"the reply was cut off or garbled ({detail:.100})")
        through = " through the proxy" if route.pool.proxy else ""
        return PageFault(url, f"no connection{through} ({detail:.100})")

    def _cut_overdue(self) -> None:
        """Close sockets that are past their deadline. Their own timeout restarts with each byte."""
        stopping = False
        while not stopping:
            stopping = self._conduct.stopping.wait(0.1)
            for exchange in self._exchanges.copy():
                if exchange.sock and (stopping or time.monotonic() > exchange.deadline):
                    with suppress(OSError, TypeError):
                        socket.socket.shutdown(exchange.sock, socket.SHUT_RDWR)


def _escaped(url: str) -> str:
    """Return an address as it is sent. Raise ValueError if it cannot be."""
    if NEEDS_NO_ESCAPING.fullmatch(url):
        return url
    prepared = requests.PreparedRequest()
    # After one % that starts no escape, requests would escape every other % in the address too.
    prepared.prepare_url(STRAY_PERCENT.sub("%25", url.partition("#")[0]), None)
    return str(prepared.url)


def _decompressed(url: str, body: bytes, limit: int) -> bytes:
    """Unpack a compressed body. Raise if it is cut short."""
    whole = b""
    while not whole or body.startswith(GZIP):
        has_header = body.startswith(GZIP) or (body[0] % 16 == 8 and int.from_bytes(body[:2]) % 31 == 0)
        unpacker = zlib.decompressobj(zlib.MAX_WBITS + 32 if has_header else -zlib.MAX_WBITS)
        with suppress(zlib.error):
            whole += unpacker.decompress(body, limit + 1 - len(whole))
        if len(whole) > limit:
            raise _too_large(url, limit)
        if not unpacker.eof:
            raise PageFault(url, "the reply was cut off or garbled")
        if not (body := unpacker.unused_data):
            break
    return whole


def _too_large(url: str, limit: int) -> Refused:
    return Refused(url, f"the reply is over {limit / 1e6:g} MB. If that is right, raise max_mb")
