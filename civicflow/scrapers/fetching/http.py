"""One plain HTTP exchange, sent at its turn, and bounded in time and size."""

import re
import ssl
import zlib
from collections.abc import Callable, Mapping
from contextlib import suppress
from email.message import Message
from functools import cache
from http.cookiejar import CookieJar
from types import SimpleNamespace
from typing import Any
from urllib.request import Request as CookieRequest

import requests

from civicflow.errors import CivicflowError
from civicflow.scrapers.addresses import origin_of, with_query
from civicflow.scrapers.conduct import Conduct
from civicflow.scrapers.fetching import tls, wire
from civicflow.scrapers.fetching.connections import ConnectionPool
from civicflow.scrapers.messages import PageFault, Refused, Reply, Request, Secret
from civicflow.scrapers.secrets import Secrets, scrubbed

GZIP = b"\x1f\x8b"
STRAY_PERCENT = re.compile("%(?![0-9a-fA-F]{2})")
NEEDS_NO_ESCAPING = re.compile(r"https?://[a-z0-9.:-]+/(?!.*/\.)(?!\.)[\w/.?=&,+~-]*(?<!\?)", re.A)
COMPRESSIONS = ("gzip", "x-gzip", "deflate")
HOLDING_ADDRESSES = ("location", "link")
OF_THE_TRANSFER = ("content-encoding", "content-length", "transfer-encoding")
"""These headers describe the bytes on the wire, not the body that is kept."""


class Http:
    """The connections and the cookies of one crawl."""

    def __init__(self, conduct: Conduct, tls_context: Callable[[], ssl.SSLContext]) -> None:
        self._conduct, self._tls_context, self._secrets = conduct, cache(tls_context), Secrets()
        self._pools: dict[str, ConnectionPool] = {}
        self._cookies = CookieJar()
        self._headers = {"User-Agent": conduct.user_agent, "Accept-Encoding": "gzip, deflate"}
        self.has_session = False

    async def send(self, request: Request, cookies: Mapping[str, str | Secret], *, jar: bool) -> Reply:
        """Send once, and follow no redirect. `jar` is false for a browser, which sends its own cookies."""
        url, revealed = request.url, self._secrets.revealed
        try:
            address = _escaped(with_query(url, revealed(request.secret_params, in_query=True)))
            if (origin := origin_of(address)) not in self._pools:
                self._pools[origin] = ConnectionPool(origin, self._conduct.timeout, self._tls_context)
            pool = self._pools[origin]
            given = pool.headers | {"Accept": "*/*"} | revealed(request.headers)
            headers = self._all_headers(given, address if jar else None, revealed(cookies))
            target = pool.prefix + address[len(origin) :]
            message = wire.request_bytes(request.method, target, headers, request.body)
        except CivicflowError:
            raise
        except ValueError:
            raise Refused(url, "this address, or one of the headers, cannot be sent") from None
        raw = await self._exchange(request, pool, message)
        if "set-cookie" in raw.headers:
            self._keep_cookies(address, raw.headers["set-cookie"])
        return self._reply(url, raw)

    def close(self) -> None:
        for pool in self._pools.values():
            pool.close()

    def _all_headers(
        self, given: Mapping[str, str], address: str | None, cookies: Mapping[str, str]
    ) -> dict[str, str]:
        """Add the headers that every request has, and the cookies that the jar holds for `address`."""
        headers = {pair[0].lower(): pair for pair in (*given.items(), *self._headers.items())}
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

    async def _exchange(self, request: Request, pool: ConnectionPool, message: bytes) -> wire.RawReply:
        """Send a request at its turn. It connects first, so that slow handshakes cannot bunch requests up."""
        conduct, connection, raw = self._conduct, None, None
        throttle = conduct.throttle(request.url)
        try:
            turn = await throttle.wait_to_connect()
            conduct.raise_if_stopped()
            connection = await pool.acquire()
            await throttle.wait_to_send(turn)
            conduct.raise_if_stopped()
            conduct.requests += 1
            return (raw := await connection.exchange(message, request.method, conduct.max_bytes))
        except wire.TooLarge:
            raise _too_large(request.url, conduct.max_bytes) from None
        except (OSError, UnicodeError, wire.Garbled) as error:
            raise self._fault(request.url, error, pool, was_connected=bool(connection)) from None
        finally:
            if connection:
                pool.release(connection, reusable=bool(raw and raw.keeps_alive))

    def _reply(self, url: str, raw: wire.RawReply) -> Reply:
        """Return the reply as it is kept: decompressed, and without the secrets that it repeats."""
        body = raw.body
        is_compressed = body and raw.headers.get("content-encoding", "").lower() in COMPRESSIONS
        if is_compressed:
            body = _decompressed(url, body, self._conduct.max_bytes)
        if raw.status >= 300:
            body = scrubbed(body.decode("latin-1")).encode("latin-1")  # No record comes from such a reply.
        headers = {n: self._scrubbed(n, v) for n, v in raw.headers.items() if n not in OF_THE_TRANSFER}
        open_ended = raw.open_ended and not is_compressed
        return Reply(url, raw.status, headers, self._secrets.scrubbed(body), open_ended=open_ended)

    def _scrubbed(self, name: str, value: str) -> str:
        if name in HOLDING_ADDRESSES:
            return self._secrets.scrubbed(value.encode("latin-1")).decode("latin-1")
        return value if name == "set-cookie" else scrubbed(value)  # A browser needs its cookies whole.

    def _fault(
        self, url: str, error: Exception, pool: ConnectionPool, *, was_connected: bool
    ) -> CivicflowError:
        if isinstance(error, TimeoutError):
            return PageFault(url, f"timed out: no whole reply within {self._conduct.timeout:g} seconds")
        if lasting := tls.explained(url, error):
            return lasting
        detail = scrubbed(getattr(error, "strerror", None) or str(error) or "the site closed it")
        if was_connected:
            return PageFault(url, f"the reply was cut off or garbled ({detail:.100})")
        return PageFault(url, f"no connection{' through the proxy' if pool.proxy else ''} ({detail:.100})")


def _escaped(url: str) -> str:
    """Return an address as it is sent. Raise ValueError if it cannot be."""
    if NEEDS_NO_ESCAPING.fullmatch(url):
        return url
    prepared = requests.PreparedRequest()
    # After one % that starts no escape, requests would escape every other % in the address too.
    prepared.prepare_url(STRAY_PERCENT.sub("%25", url.partition("#")[0]), None)
    return str(prepared.url)


def _decompressed(url: str, body: bytes, limit: int) -> bytes:
    """Decompress a body. Raise if it is cut short."""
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
