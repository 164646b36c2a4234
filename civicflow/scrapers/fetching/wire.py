"""The bytes of HTTP/1.1 (RFC 9112): writing a request, and reading a reply as leniently as a browser does.

No library serves here. Those built on http.client cost four times as much processor time, and aiohttp refuses
slips that old public servers make, such as a repeated Content-Length or a space in a header's name.
"""

import re
from collections.abc import Generator, Iterator, Mapping
from dataclasses import dataclass

LONGEST_HEAD = 1 << 18
_STATUS = re.compile(r"HTTP/(1(?:\.\d)?)[ \t]+([1-9]\d\d)\b")
_HEADER = re.compile(r"[!-9;-~]+: [^\r\n\0\u0100-\U0010ffff]*")
_CHUNK_SIZE = re.compile(rb"\s*([0-9a-fA-F]{1,15})\s*(;.*)?\n")
_LINE_END, _HEAD_END = re.compile(rb"\n"), re.compile(rb"\n[ \t\r]*\n")


class Garbled(Exception):
    """A reply is cut off, or is not HTTP."""


class TooLarge(Exception):
    """A reply's body is over the limit."""


def request_bytes(method: str, target: str, headers: Mapping[str, str], body: bytes | None) -> bytes:
    """Return a request as it is sent. Raise ValueError if a header cannot be, as with a line break in it."""
    lines = [f"{name}: {value}" for name, value in headers.items()]
    if not all(map(_HEADER.fullmatch, lines)):
        raise ValueError("a header is not one line of Latin-1")
    if body is not None or method not in ("GET", "CONNECT"):
        lines.append(f"Content-Length: {len(body or b'')}")
    return "\r\n".join([f"{method} {target} HTTP/1.1", *lines, "", ""]).encode("latin-1") + (body or b"")


@dataclass(slots=True)
class RawReply:
    """A reply as it came, before it is decompressed."""

    status: int
    headers: dict[str, str]
    """Names are in lower case. Repeats are joined by commas, but cookies are on lines of their own."""
    body: bytes
    open_ended: bool
    """Only the closing of the connection marked the body's end."""
    keeps_alive: bool
    """The connection may carry another request."""


class ReplyParser:
    """Reads one reply from the bytes that it is fed. `limit` is the most bytes of its body."""

    def __init__(self, method: str, limit: int) -> None:
        self.size = 0
        """The bytes of the body that have come so far."""
        self._method, self._limit = method, limit
        self._unread, self._closed = bytearray(), False
        self._pieces: list[bytearray] = []
        self._steps = self._read()  # It yields None whenever it needs more bytes.

    def feed(self, data: bytes) -> RawReply | None:
        """Return the reply once it is whole. Empty `data` means that the connection has closed."""
        self._unread += data
        self._closed = not data
        if reply := next(self._steps):
            self._steps.close()  # It refers back to this parser, and would keep the body until a collection.
        return reply

    def _read(self) -> Generator[RawReply | None, None, None]:
        status, left = 100, LONGEST_HEAD
        while status < 200:  # Interim replies, such as 103 Early Hints, come before the real one.
            if not (head := (yield from self._through(_HEAD_END, left))):
                raise Garbled("its headers do not end" if self._unread else "the site closed the connection")
            left -= len(head)
            if text := head.strip().decode("latin-1"):
                if not (first := _STATUS.match(text)):
                    raise Garbled("it is not HTTP")
                status, version, headers = int(first[2]), first[1], _headers(text.split("\n")[1:])
        open_ended = False
        if status in (204, 304) or self._method in ("HEAD", "CONNECT"):
            pass
        elif "chunked" in headers.get("transfer-encoding", "").lower():
            yield from self._chunks()
        elif (length := _length(headers.get("content-length", ""))) is not None:
            yield from self._exactly(length)
        else:
            open_ended = True
            while not self._closed:
                self._keep(len(self._unread))
                yield None
        asks = headers.get("connection", "").lower()
        stays_open = "close" not in asks and (version == "1.1" or "keep-alive" in asks)
        body, self._pieces = b"".join(self._pieces), []
        yield RawReply(status, headers, body, open_ended, stays_open and not (self._closed or self._unread))

    def _chunks(self) -> Iterator[None]:
        while True:
            if not (stated := _CHUNK_SIZE.fullmatch((yield from self._through(_LINE_END)))):
                raise Garbled("its last chunk did not come")
            if not (size := int(stated[1], 16)):
                break
            yield from self._exactly(size)
            if (yield from self._through(_LINE_END)).strip():
                raise Garbled("a chunk is longer than it says")
        while (yield from self._through(_LINE_END)).strip():
            pass  # Trailing headers are of no use here.

    def _through(self, end: re.Pattern[bytes], most: int = LONGEST_HEAD) -> Generator[None, None, bytes]:
        """Return the bytes up to and including `end`, or none if the connection closes before it."""
        while not (found := end.search(self._unread, 0, most)):
            if len(self._unread) >= most:
                raise Garbled("its headers do not end")
            if self._closed:
                return b""
            yield None
        return bytes(self._take(found.end()))

    def _exactly(self, size: int) -> Iterator[None]:
        if size > self._limit:
            raise TooLarge
        while size := size - self._keep(size):
            if self._closed:
                raise Garbled(f"{size:,} more bytes should have come")
            yield None

    def _keep(self, most: int) -> int:
        """Add up to so many of the unread bytes to the body, and return their number."""
        self._pieces.append(piece := self._take(most))
        self.size += len(piece)
        if self.size > self._limit:
            raise TooLarge
        return len(piece)

    def _take(self, most: int) -> bytearray:
        taken = self._unread[:most]
        del self._unread[:most]
        return taken


def _headers(lines: list[str]) -> dict[str, str]:
    headers: dict[str, str] = {}
    name = ""
    for line in lines:
        if name and line[0] in " \t":  # An old server folds a long header over several lines.
            headers[name] += " " + line.strip(" \t\r")
        elif ":" in line:
            name, _, value = line.partition(":")
            name, value = name.strip().lower(), value.strip(" \t\r")
            between = "\n" if name == "set-cookie" else ", "
            headers[name] = headers[name] + between + value if name in headers else value
    return headers


def _length(header: str) -> int | None:
    if len(stated := set(header.replace(" ", "").split(","))) > 1:
        raise Garbled("it states two lengths")
    return int(digits) if (digits := stated.pop()).isdecimal() and len(digits) < 19 else None
