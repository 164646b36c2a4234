"""The bytes of HTTP/1.1 (RFC 9112): writing a request, and reading a reply as leniently as a browser does.

urllib3 makes the connections. Its own reader, which hands each reply's headers to the parser for email,
would take half of a crawl's processor time.
"""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import BinaryIO

PIECE = 1 << 16
LONGEST_HEAD = 1 << 18
_STATUS = re.compile(rb"\s*HTTP/(1(?:\.\d)?)[ \t]+([1-9]\d\d)\b")
_HEADER = re.compile(r"[!-9;-~]+: [^\r\n\0\u0100-\U0010ffff]*")
_CHUNK_SIZE = re.compile(rb"\s*([0-9a-fA-F]{1,15})\s*(;.*)?\n")


class Garbled(Exception):
    """A reply is cut off, or is not HTTP."""


def request_bytes(method: str, target: str, headers: Mapping[str, str], body: bytes | None) -> bytes:
    """Raise ValueError if a header cannot be sent, as one with a line break cannot."""
    lines = [f"{name}: {value}" for name, value in headers.items()]
    if not all(map(_HEADER.fullmatch, lines)):
        raise ValueError("a header is not one line of Latin-1")
    if body is not None or method != "GET":
        lines.append(f"Content-Length: {len(body or b'')}")
    return "\r\n".join([f"{method} {target} HTTP/1.1", *lines, "", ""]).encode("latin-1") + (body or b"")


@dataclass(slots=True)
class Head:
    """What comes before a reply's body."""

    status: int
    headers: dict[str, str]
    """Names are in lower case. Repeats are joined by commas, but cookies are on lines of their own."""
    chunked: bool
    length: int | None
    keeps_alive: bool

    @property
    def open_ended(self) -> bool:
        """Whether only the closing of the connection marks the body's end."""
        return not self.chunked and self.length is None


def read_head(stream: BinaryIO) -> Head:
    status, left = 100, LONGEST_HEAD
    while status < 200:  # Interim replies, such as 103 Early Hints, come before the real one.
        lines: list[bytes] = []
        while (line := stream.readline(left)).strip() or not lines:
            if not line.endswith(b"\n"):
                raise Garbled("its headers do not end" if lines or line else "the site closed the connection")
            left -= len(line)
            lines += [line] if line.strip() else []
        if not (first := _STATUS.match(lines[0])):
            raise Garbled("it is not HTTP")
        if not line.endswith(b"\n"):
            raise Garbled("its headers do not end")
        status, version, headers = int(first[2]), first[1], _headers(lines[1:])
    is_empty = status in (204, 304)
    chunked = not is_empty and "chunked" in headers.get("transfer-encoding", "").lower()
    length = 0 if is_empty else None if chunked else _length(headers.get("content-length", ""))
    asks = headers.get("connection", "").lower()
    stays_open = "close" not in asks and (version == b"1.1" or "keep-alive" in asks)
    return Head(status, headers, chunked, length, stays_open and (chunked or length is not None))


def read_body(stream: BinaryIO, head: Head) -> Iterator[bytes]:
    """Yield the body in pieces, and raise if it ends before it said that it would."""
    if head.length is not None:
        yield from _exactly(stream, head.length)
    elif not head.chunked:
        yield from iter(lambda: stream.read(PIECE), b"")
    else:
        while size := _chunk_size(stream):
            yield from _exactly(stream, size)
            if stream.readline(2).strip():
                raise Garbled("a chunk is longer than it says")
        while stream.readline(PIECE).strip():
            pass  # Trailing headers are of no use here.


def _headers(lines: list[bytes]) -> dict[str, str]:
    headers: dict[str, str] = {}
    name = ""
    for line in lines:
        text = line.decode("latin-1").rstrip(" \t\r\n")
        if name and text[0] in " \t":  # An old server folds a long header over several lines.
            headers[name] += " " + text.lstrip(" \t")
        elif ":" in text:
            name, _, value = text.partition(":")
            name, value = name.strip().lower(), value.lstrip(" \t")
            between = "\n" if name == "set-cookie" else ", "
            headers[name] = headers[name] + between + value if name in headers else value
    return headers


def _length(header: str) -> int | None:
    if len(stated := set(header.replace(" ", "").split(","))) > 1:
        raise Garbled("it states two lengths")
    return int(digits) if (digits := stated.pop()).isdecimal() and len(digits) < 19 else None


def _chunk_size(stream: BinaryIO) -> int:
    if not (size := _CHUNK_SIZE.fullmatch(stream.readline(PIECE))):
        raise Garbled("its last chunk did not come")
    return int(size[1], 16)


def _exactly(stream: BinaryIO, size: int) -> Iterator[bytes]:
    while size:
        if not (piece := stream.read(min(size, PIECE))):
            raise Garbled(f"{size:,} more bytes should have come")
        size -= len(piece)
        yield piece
