"""Web addresses: building them, telling which belong to a source, and spotting secrets in them."""

import re
import socket
from collections.abc import Iterable, Mapping
from functools import lru_cache
from ipaddress import ip_address
from urllib.parse import quote, unquote_plus, urlencode, urljoin, urlsplit

# No user name and no backslash: parsers disagree on which host such an address names.
ORIGIN = re.compile(r"https?://[^/?#@\\\s]+(?=[/?#]|$)", re.I)
FROM_THE_ROOT = re.compile(r"(/[\w%~-][\w%~.-]*)+/?(\?[\w%~.=&+-]+)?")


def origin_of(url: str) -> str:
    """Return what comes before an address's path. It is empty unless that is a plain web address."""
    return origin[0] if (origin := ORIGIN.match(url)) else ""


@lru_cache(256)  # Each rule that a request must follow asks for its host.
def host_of(url: str) -> str:
    """Return the host, with its port where that is not the usual one, or else an empty text."""
    return _host(origin_of(url))


@lru_cache(256)
def _host(origin: str) -> str:
    try:
        parts = urlsplit(origin)
        name = (parts.hostname or "").encode("idna").decode()
        return name if not name or parts.port in (None, 80, 443) else f"{name}:{parts.port}"
    except ValueError:
        return ""


def is_private(url: str) -> bool:
    """Whether an address leads to this machine or its own network."""
    try:
        found = socket.getaddrinfo(urlsplit(url).hostname, None)
    except (OSError, ValueError):
        return False
    return any(not ip_address(address[4][0]).is_global for address in found)


def may_share_secrets(trusted: str, url: str) -> bool:
    """Whether `url` is on the host of `trusted`, by a connection that is no less safe."""
    safe = url[:6].lower() == "https:" or trusted[:5].lower() == "http:"
    return host_of(url) == host_of(trusted) and safe


def joined(base: str, link: str) -> str:
    """Return the address that a browser makes of a link, without its fragment."""
    if FROM_THE_ROOT.fullmatch(link) and (origin := origin_of(base)):
        return origin + link  # Most links are like this, and urljoin is slow.
    path, mark, query = link.strip().partition("#")[0].partition("?")
    try:
        whole = urljoin(base, path.replace("\\", "/") + mark + query).partition("#")[0]
    except ValueError:
        return link
    return whole.partition("?")[0] if mark and not query else whole


def with_encoded_query(url: str, encoding: str) -> str:
    """Return an address with its query in a page's legacy encoding, as a browser sends it."""
    if encoding.lower().startswith("utf"):
        return url
    path, mark, query = url.partition("?")
    return path + mark + re.sub(r"[^\0-\x7f]+", lambda run: escaped(run[0], encoding), query)


def escaped(text: str, encoding: str) -> str:
    """Return text as a value in a query. A character that the encoding lacks becomes &#NUMBER; first."""
    return quote(text, safe="", encoding=encoding, errors="xmlcharrefreplace")


def encoded(values: Mapping[str, object]) -> str:
    """Return values as a query or a form's body, with true and false in lower case."""
    pairs = [
        (name, v)
        for name, given in values.items()
        for v in (given if isinstance(given, list | tuple) else [given])
    ]
    return urlencode([(name, str(v).lower() if isinstance(v, bool) else v) for name, v in pairs])


def with_query(url: str, values: Mapping[str, object]) -> str:
    """Return the address with these values in its query, in place of any of the same names."""
    if not values:
        return url
    parts = urlsplit(url)
    kept = [pair for pair in parts.query.split("&") if unquote_plus(pair.partition("=")[0]) not in values]
    return parts._replace(query="&".join(filter(None, [*kept, encoded(values)]))).geturl()


class Addresses:
    """A source's own hosts. With `moved_to`, the same site at another address stands in for all of them."""

    def __init__(self, declared: str | None, hosts: Iterable[str] = (), moved_to: str | None = None) -> None:
        named = {host_of(url) for url in [declared or "", *(f"http://{host}" for host in hosts)]} - {""}
        self._declared = {prefix + host.removeprefix("www.") for host in named for prefix in ("", "www.")}
        self._moved = urlsplit(moved_to) if moved_to else None
        self.is_moved = bool(moved_to)
        self.own = {host_of(moved_to)} if moved_to else self._declared
        if moved_to and (not declared or urlsplit(moved_to).path.strip("/") or urlsplit(moved_to).query):
            self.start = moved_to
        else:
            self.start = self.place(declared or "")

    def place(self, url: str) -> str:
        if self._moved and host_of(url) in self._declared:
            return urlsplit(url)._replace(scheme=self._moved.scheme, netloc=self._moved.netloc).geturl()
        return url


SECRET_NAME = re.compile(
    r"(token|secret|password|passwd|passcode|pwd|signature|credentials?|jwt|sess(ion)?_?id|authorization"
    r"|(api|app|access|auth|client|license|private|subscription|user)[_-]?(key|code))$"
    r"|^(auth|pass|sig|sid|appid)$|[_-](auth|sig)$",
    re.I,
)
MAYBE_SECRET_NAME = re.compile(r"(key|session)$", re.I)
"""Unless the value is short, as in sortkey=date or session=2024."""
SECRET_VALUE = re.compile(
    r"eyJ[\w-]+\.|(sk|pk)[-_]\w{2,}[-_\w]{16}|gh[pousr]_\w{20}|AKIA\w{16}|AIza[\w-]{30}"
)
SESSION_IN_PATH = re.compile(r";jsessionid=[^/;?]*|/\(S\(\w+\)\)", re.I)


def is_secret(pair: str) -> bool:
    """Whether one name=value of a query looks like a key, a token or a password."""
    name, _, value = map(unquote_plus, pair.partition("="))
    if not value or re.fullmatch(r"\{[^{}]*\}", value):  # A template's mark is none.
        return False
    is_long = MAYBE_SECRET_NAME.search(name) and len(value) >= 12
    is_key = name.lower() == "key" and len(value) >= 6 and re.search(r"\d", value)
    return bool(SECRET_NAME.search(name) or is_long or is_key or SECRET_VALUE.match(value))


def holds_secret(url: str) -> bool:
    """Whether an address seems to hold a key, a token or a session's id."""
    return bool(SESSION_IN_PATH.search(url)) or any(map(is_secret, url.partition("?")[2].split("&")))
