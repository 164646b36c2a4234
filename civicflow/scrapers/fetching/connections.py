"""The connections to one host: direct or through the machine's proxy, and with TLS where it asks for that."""

import asyncio
import socket
import ssl
from base64 import b64encode
from collections.abc import Callable
from contextlib import suppress
from typing import cast
from urllib.parse import SplitResult, unquote, urlsplit

from requests.utils import get_environ_proxies, select_proxy
from urllib3.util import wait_for_read

from civicflow.errors import InputError
from civicflow.scrapers.fetching import wire
from civicflow.scrapers.fetching.blocking import in_thread

BYTES_PER_EXTRA_SECOND = 50_000
TICK = 0.1
"""A reply's time is counted in steps of so many seconds, so a busy event loop does not use it up."""
USUAL_PORTS = {"http": 80, "https": 443} | dict.fromkeys(["socks4", "socks4a", "socks5", "socks5h"], 1080)


class Connection(asyncio.Protocol):
    """Carries one request at a time, and is closed after anything but a whole reply."""

    transport: asyncio.Transport

    def __init__(self, timeout: float) -> None:
        self._timeout, self._loop = timeout, asyncio.get_running_loop()
        self._awaited: tuple[wire.ReplyParser, asyncio.Future[wire.RawReply]] | None = None
        self._timer: asyncio.TimerHandle | None = None

    @property
    def is_usable(self) -> bool:
        """Whether the site has neither closed this idle connection nor sent anything on it."""
        return not (self.transport.is_closing() or wait_for_read(self.transport.get_extra_info("socket"), 0))

    async def exchange(self, message: bytes, method: str, limit: int) -> wire.RawReply:
        """Send a request, and return its reply, whose body may have up to `limit` bytes."""
        if self.transport.is_closing():
            raise wire.Garbled("the site closed the connection")
        reply: asyncio.Future[wire.RawReply] = self._loop.create_future()
        parser = wire.ReplyParser(method, limit)
        self._awaited = parser, reply
        self._timer = self._loop.call_later(TICK, self._tick, parser, TICK)
        self.transport.write(message)
        try:
            return await reply
        finally:
            self._awaited = None
            self._timer.cancel()

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self.transport = cast(asyncio.Transport, transport)

    def data_received(self, data: bytes) -> None:
        if not self._awaited or self._awaited[1].done():
            self.transport.abort()  # Bytes that nobody asked for must not be taken for the next reply.
            return
        try:
            if reply := self._awaited[0].feed(data):
                self._awaited[1].set_result(reply)
        except (wire.Garbled, wire.TooLarge) as error:
            self._fail(error)

    def connection_lost(self, error: Exception | None) -> None:
        if error:
            self._fail(error)
        elif self._awaited:
            self.data_received(b"")

    def _tick(self, parser: wire.ReplyParser, waited: float) -> None:
        if waited >= self._timeout + parser.size / BYTES_PER_EXTRA_SECOND:
            self._fail(TimeoutError())
        else:
            self._timer = self._loop.call_later(TICK, self._tick, parser, waited + TICK)

    def _fail(self, error: Exception) -> None:
        if self._awaited and not self._awaited[1].done():
            self._awaited[1].set_exception(error)


class ConnectionPool:
    """Opens connections to one origin, such as https://example.org, and keeps the idle ones."""

    def __init__(self, origin: str, timeout: float, tls_context: Callable[[], ssl.SSLContext]) -> None:
        self._site, self._timeout, self._tls_context = urlsplit(origin), timeout, tls_context
        self._host = self._site.hostname or ""
        self._port = self._site.port or USUAL_PORTS[self._site.scheme]
        self._idle: list[Connection] = []
        is_local = self._host in ("localhost", "127.0.0.1", "::1")
        proxy = None if is_local else select_proxy(origin, get_environ_proxies(origin))
        self.proxy = _proxy_parts(proxy) if proxy else None
        self.headers = {"Host": self._site.netloc.removesuffix(f":{USUAL_PORTS[self._site.scheme]}")}
        self.prefix = ""
        """What comes before the path in a request. A web proxy is told a plain request's whole address."""
        if self._has_web_proxy and self._site.scheme == "http":
            self.headers, self.prefix = self.headers | self._proxy_login(), origin

    async def acquire(self) -> Connection:
        while self._idle:
            if (connection := self._idle.pop()).is_usable:
                return connection
            connection.transport.abort()
        connected, connection = await in_thread(self._connect), Connection(self._timeout)
        await asyncio.get_running_loop().create_connection(lambda: connection, sock=connected)
        try:
            if self.proxy and self.proxy.scheme == "https":
                await self._start_tls(connection, self.proxy.hostname or "")
            if self._site.scheme == "https":
                if self._has_web_proxy:
                    await self._open_tunnel(connection)
                await self._start_tls(connection, self._host)
        except BaseException:
            connection.transport.abort()
            raise
        return connection

    def release(self, connection: Connection, *, reusable: bool) -> None:
        if reusable:
            self._idle.append(connection)
        else:
            connection.transport.abort()

    def close(self) -> None:
        while self._idle:
            self._idle.pop().transport.abort()

    @property
    def _has_web_proxy(self) -> bool:
        return bool(self.proxy and self.proxy.scheme.startswith("http"))

    def _proxy_login(self) -> dict[str, str]:
        if not (self.proxy and self.proxy.username):
            return {}
        login = unquote(f"{self.proxy.username}:{self.proxy.password or ''}").encode()
        return {"Proxy-Authorization": f"Basic {b64encode(login).decode()}"}

    def _connect(self) -> socket.socket:
        if not (proxy := self.proxy):
            return socket.create_connection((self._host, self._port), self._timeout)
        address = proxy.hostname, proxy.port or USUAL_PORTS[proxy.scheme]
        if self._has_web_proxy:
            return socket.create_connection(address, self._timeout)
        import socks

        kind = socks.SOCKS4 if proxy.scheme.startswith("socks4") else socks.SOCKS5
        resolves = proxy.scheme.endswith(("a", "h"))  # With socks4a and socks5h, the proxy looks up the name.
        login = [part and unquote(part) for part in (proxy.username, proxy.password)]
        through = socks.create_connection(
            (self._host, self._port), self._timeout, None, kind, *address, resolves, *login
        )
        return socket.socket(fileno=through.detach())

    async def _open_tunnel(self, connection: Connection) -> None:
        target = f"[{self._host}]:{self._port}" if ":" in self._host else f"{self._host}:{self._port}"
        message = wire.request_bytes("CONNECT", target, {"Host": target} | self._proxy_login(), None)
        if (status := (await connection.exchange(message, "CONNECT", 0)).status) >= 300:
            raise ConnectionError(f"it answered {status}")

    async def _start_tls(self, connection: Connection, host: str) -> None:
        secure = not connection.transport.is_closing() and await asyncio.get_running_loop().start_tls(
            connection.transport,
            connection,
            self._tls_context(),
            server_hostname=host.rstrip("."),
            ssl_handshake_timeout=self._timeout,
        )
        if not secure:
            raise ConnectionError("the site closed the connection")
        connection.transport = secure


def _proxy_parts(address: str) -> SplitResult:
    """Split a proxy's address. The parser's own errors are hidden, since they may quote the password."""
    with suppress(ValueError):
        parts = urlsplit(address if "://" in address else f"http://{address}")
        is_login_whole = address.count("@") == parts.netloc.count("@")
        if parts.scheme in USUAL_PORTS and parts.hostname and parts.port != 0 and is_login_whole:
            return parts
    raise InputError("The proxy's address is not understood. Write it as http://HOST:PORT.") from None
