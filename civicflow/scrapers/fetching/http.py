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
from dataclasses import dataclass
from functools import cache
from typing import Any
from urllib.parse import urlsplit

import requests
import urllib3
from requests.adapters import HTTPAdapter
from requests.utils import get_environ_proxies, select_proxy

from civicflow.errors import CivicflowError
from civicflow.scrapers.addresses import with_query
from civicflow.scrapers.conduct import Conduct
from civicflow.scrapers.fetching import tls
from civicflow.scrapers.messages import PageFault, Refused, Reply, Request, Secret
from civicflow.scrapers.secrets import Secrets, scrubbed

BYTES_PER_EXTRA_SECOND = 50_000
GZIP = b"\x1f\x8b"
STRAY_PERCENT = re.compile("%(?![0-9a-fA-F]{2})")
LEADING_ON = ("location", "link")
_thread = threading.local()


@dataclass(eq=False)
class _Exchange:
    deadline: float = float("inf")
    sock: socket.socket | None = None


@cache
def _throttled(connection: Any) -> Any:
    class Throttled(connection):  # type: ignore[misc]
        """Connects first and takes its turn after, so that a slow handshake cannot bunch requests up."""

        def request(self, *args: Any, **kwargs: Any) -> None:
            if self.is_closed:
                self.connect()
            connected: Callable[[socket.socket], None] = _thread.connected
            connected(self.sock)
            super().request(*args, **kwargs)

    return Throttled


class Http:
    """The connections and the cookies of one crawl."""

    def __init__(self, conduct: Conduct, connections: int, tls_context: Callable[[], ssl.SSLContext]) -> None:
        self._conduct, self._tls_context, self._secrets = conduct, cache(tls_context), Secrets()
        self._adapter = HTTPAdapter(pool_maxsize=connections + 8)
        self._routes: dict[tuple[str, str], tuple[Any, dict[str, str]]] = {}
        self._cookies = requests.cookies.RequestsCookieJar()
        self._headers = {"User-Agent": conduct.user_agent, "Accept-Encoding": "gzip, deflate"}
        self._exchanges: set[_Exchange] = set()
        self._lock = threading.Lock()
        self.has_session = False
        threading.Thread(target=self._cut_overdue, name="civicflow-deadlines", daemon=True).start()

    def send(self, request: Request, cookies: Mapping[str, str | Secret], *, jar: bool) -> Reply:
        """Send once, and follow no redirect. `jar` is false for a browser, which keeps its own cookies."""
        url, timeout, exchange = request.url, self._conduct.timeout, _Exchange()

        def connected(sock: socket.socket) -> None:
            self._conduct.depart(url, turn)
            exchange.sock, exchange.deadline = sock, time.monotonic() + timeout

        _thread.connected = connected
        try:
            prepared = self._prepared(request, cookies, jar)
            pool, proxies = self._route(prepared)
            turn = self._conduct.throttle(url).approach()
            self._exchanges.add(exchange)
            response = pool.urlopen(
                request.method,
                self._adapter.request_url(prepared, proxies) if proxies else prepared.path_url,
                body=request.body,
                headers=prepared.headers,
                timeout=timeout,
                retries=False,
                redirect=False,
                assert_same_host=False,
                preload_content=False,
                decode_content=False,
                release_conn=False,
            )
            body, open_ended = self._body(url, response, exchange)
        except (requests.exceptions.InvalidURL, requests.exceptions.InvalidHeader):
            raise Refused(url, "this address, or one of the headers, cannot be sent") from None
        except (urllib3.exceptions.HTTPError, OSError) as error:
            self._conduct.sleep(0)
            raise self._fault(url, error, late=time.monotonic() > exchange.deadline) from None
        finally:
            self._exchanges.discard(exchange)
        headers = {name.lower(): value for name, value in response.headers.itermerged()}
        headers = {name: self._scrubbed(value, name not in LEADING_ON) for name, value in headers.items()}
        if "set-cookie" in headers:
            headers["set-cookie"] = "\n".join(response.headers.getlist("set-cookie"))
            if jar:
                with self._lock:
                    requests.cookies.extract_cookies_to_jar(self._cookies, prepared, response)
                self.has_session = True
        for name in ("content-encoding", "content-length", "transfer-encoding"):
            headers.pop(name, None)
        if response.status >= 300:
            body = scrubbed(body.decode("latin-1")).encode("latin-1")  # No record comes from such a reply.
        return Reply(url, response.status, headers, self._secrets.scrubbed(body), open_ended=open_ended)

    def _scrubbed(self, header: str, wholly: bool) -> str:
        return (
            scrubbed(header) if wholly else self._secrets.scrubbed(header.encode("latin-1")).decode("latin-1")
        )

    def close(self) -> None:
        self._adapter.close()

    def _prepared(
        self, request: Request, cookies: Mapping[str, str | Secret], jar: bool
    ) -> requests.PreparedRequest:
        prepared = requests.PreparedRequest()
        prepared.prepare_method(request.method)
        revealed = self._secrets.revealed
        # After one % that starts no escape, requests would escape every other % in the address too.
        url = STRAY_PERCENT.sub("%25", request.url)
        prepared.prepare_url(with_query(url, revealed(request.secret_params, in_query=True)), None)
        prepared.prepare_headers({"Accept": "*/*"} | revealed(request.headers))
        prepared.headers.update(self._headers)
        cookies = revealed(cookies)
        if cookies or (jar and self.has_session):
            pairs = [prepared.headers.pop("Cookie", None), *(f"{name}={v}" for name, v in cookies.items())]
            with self._lock:
                pairs.append(requests.cookies.get_cookie_header(self._cookies, prepared) if jar else None)
            if any(pairs):
                prepared.headers["Cookie"] = "; ".join(str(pair) for pair in pairs if pair)
        return prepared

    def _route(self, prepared: requests.PreparedRequest) -> tuple[Any, dict[str, str]]:
        """Return the host's connection pool, with the machine's proxy and trusted certificates."""
        url = str(prepared.url)
        parts = urlsplit(url)
        with self._lock:
            if parts[:2] not in self._routes:
                local = parts.hostname in ("localhost", "127.0.0.1", "::1")
                proxies = {} if local else get_environ_proxies(url)
                proxy = select_proxy(url, proxies)
                manager = self._adapter.poolmanager
                if proxy:
                    manager = self._adapter.proxy_manager_for(proxy if "://" in proxy else f"http://{proxy}")
                secure = {"ssl_context": self._tls_context()} if parts.scheme == "https" else {}
                pool: Any = manager.connection_from_url(url, secure)
                pool.ConnectionCls = _throttled(type(pool).ConnectionCls)
                self._routes[parts[:2]] = pool, proxies
            return self._routes[parts[:2]]

    def _body(self, url: str, response: urllib3.BaseHTTPResponse, exchange: _Exchange) -> tuple[bytes, bool]:
        """Return the body, and whether only the closing of the connection marked its end."""
        chunks, size, limit = [], 0, self._conduct.max_bytes
        try:
            for chunk in response.stream(1 << 16, decode_content=False):
                size += len(chunk)
                if size > limit:
                    raise _too_large(url, limit)
                chunks.append(chunk)
                exchange.deadline += len(chunk) / BYTES_PER_EXTRA_SECOND
            # A socket that was cut reads as a reply that has ended.
            self._conduct.sleep(0)
            if time.monotonic() > exchange.deadline:
                raise TimeoutError
        except BaseException:
            response.close()
            raise
        finally:
            response.release_conn()
        body = b"".join(chunks)
        if body and response.headers.get("content-encoding", "").lower() in ("gzip", "x-gzip", "deflate"):
            return _decompressed(url, body, limit), False
        return body, "content-length" not in response.headers and "transfer-encoding" not in response.headers

    def _fault(self, url: str, error: Exception, *, late: bool) -> CivicflowError:
        root: BaseException = error
        while cause := root.__cause__ or root.__context__:
            root = cause
        detail = scrubbed(getattr(root, "strerror", None) or str(root))
        if late or isinstance(root, TimeoutError):
            return PageFault(url, f"timed out: no whole reply within {self._conduct.timeout:g} seconds")
        if lasting := tls.explained(url, root):
            return lasting
        if isinstance(error, urllib3.exceptions.ProtocolError):
            return PageFault(url, f"the reply was cut off or garbled ({detail:.100})")
        through = " through the proxy" if isinstance(error, urllib3.exceptions.ProxyError) else ""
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


def _decompressed(url: str, body: bytes, limit: int) -> bytes:
    """Unpack a compressed body. urllib3 would hand over the start of one without saying that it is cut."""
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
