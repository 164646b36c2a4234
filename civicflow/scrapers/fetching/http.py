"""One plain HTTP exchange, sent at its turn, and bounded in time and size.

A requests Session is not used: it would read ~/.netrc, and follow redirects without asking.
"""

import os
import socket
import threading
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from typing import Any
from urllib.parse import urlsplit

import requests
import urllib3
from requests.adapters import HTTPAdapter
from requests.utils import get_environ_proxies

from civicflow.errors import CivicflowError
from civicflow.scrapers.addresses import with_query
from civicflow.scrapers.conduct import Conduct
from civicflow.scrapers.fetching.secrets import revealed, scrubbed, scrubbed_bytes
from civicflow.scrapers.messages import PageFault, Refused, Reply, Request

BYTES_PER_EXTRA_SECOND = 50_000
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
    def __init__(self, conduct: Conduct, connections: int) -> None:
        self._conduct = conduct
        self._adapter = HTTPAdapter(pool_maxsize=connections + 8)
        self._routes: dict[tuple[str, str], tuple[Any, dict[str, str]]] = {}
        self._cookies = requests.cookies.RequestsCookieJar()
        self._headers = {"User-Agent": conduct.user_agent, "Accept-Encoding": "gzip, deflate"}
        self._exchanges: set[_Exchange] = set()
        self._lock = threading.Lock()
        self.has_session = False
        threading.Thread(target=self._cut_overdue, name="civicflow-deadlines", daemon=True).start()

    def send(self, request: Request, cookies: Mapping[str, str], *, jar: bool) -> Reply:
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
                release_conn=False,
            )
            body = self._body(url, response, exchange)
        except (requests.exceptions.InvalidURL, requests.exceptions.InvalidHeader):
            raise Refused(url, "this address, or one of the headers, cannot be sent") from None
        except (urllib3.exceptions.HTTPError, OSError) as error:
            self._conduct.sleep(0)
            raise self._fault(url, error, late=time.monotonic() > exchange.deadline) from None
        finally:
            self._exchanges.discard(exchange)
        headers = {name.lower(): scrubbed(value) for name, value in response.headers.itermerged()}
        if "set-cookie" in headers:
            headers["set-cookie"] = "\n".join(response.headers.getlist("set-cookie"))
            if jar:
                with self._lock:
                    requests.cookies.extract_cookies_to_jar(self._cookies, prepared, response)
                self.has_session = True
        for name in ("content-encoding", "content-length", "transfer-encoding"):
            headers.pop(name, None)
        return Reply(url, response.status, headers, scrubbed_bytes(body))

    def close(self) -> None:
        self._adapter.close()

    def _prepared(self, request: Request, cookies: Mapping[str, str], jar: bool) -> requests.PreparedRequest:
        prepared = requests.PreparedRequest()
        prepared.prepare_method(request.method)
        prepared.prepare_url(with_query(request.url, revealed(request.secret_params)), None)
        prepared.prepare_headers({"Accept": "*/*"} | revealed(request.headers))
        prepared.headers.update(self._headers)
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
                trusted = os.environ.get("REQUESTS_CA_BUNDLE") or os.environ.get("SSL_CERT_FILE") or True
                pool: Any = self._adapter.get_connection_with_tls_context(prepared, trusted, proxies)
                self._adapter.cert_verify(pool, url, trusted, None)
                pool.ConnectionCls = _throttled(type(pool).ConnectionCls)
                self._routes[parts[:2]] = pool, proxies
            return self._routes[parts[:2]]

    def _body(self, url: str, response: urllib3.BaseHTTPResponse, exchange: _Exchange) -> bytes:
        chunks, size, limit = [], 0, self._conduct.max_bytes
        try:
            for chunk in response.stream(1 << 16, decode_content=True):
                size += len(chunk)
                if size > limit:
                    raise Refused(
                        url, f"the reply is over {limit / 1e6:g} MB. If that is right, raise max_mb"
                    )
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
        if "content-length" not in response.headers and "transfer-encoding" not in response.headers:
            lower = body.lower()
            if b"<html" in lower[:1000] and b"</html" not in lower and b"</body" not in lower:
                raise PageFault(url, "the reply was cut off")
        return body

    def _fault(self, url: str, error: Exception, *, late: bool) -> CivicflowError:
        root: BaseException = error
        while cause := root.__cause__ or root.__context__:
            root = cause
        detail = scrubbed(getattr(root, "strerror", None) or str(root))
        if late or isinstance(root, TimeoutError):
            return PageFault(url, f"timed out: no whole reply within {self._conduct.timeout:g} seconds")
        if problem := getattr(root, "verify_message", None):
            remedy = "To trust your own authority, set REQUESTS_CA_BUNDLE"
            return CivicflowError(f"{url}: its TLS certificate is not valid ({problem}). {remedy}.")
        if isinstance(error, urllib3.exceptions.ProtocolError | urllib3.exceptions.DecodeError):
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
