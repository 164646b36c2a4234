"""Replies are read as the standard library reads them, and odd servers' as a browser does."""

import io
import random
from http.client import HTTPResponse
from types import SimpleNamespace

import pytest

from civicflow.scrapers.fetching import wire


def read(raw, piece=1 << 20):
    parser = wire.ReplyParser("GET", 100_000)
    for at in range(0, len(raw), piece):
        if reply := parser.feed(raw[at : at + piece]):
            return reply
    return parser.feed(b"")


def some_reply(dice):
    body, end = dice.randbytes(dice.choice([0, 1, 50, 70_000])), dice.choice(["\r\n", "\r\n", "\n"])
    status = dice.choice(["200 OK", "200", "404 Not  found", "204 No Content", "304 Not Modified"])
    others = ["ETag:a", "Link: <a>", "link:\t<b>", "X-Empty:", "X-Name: Peña", "Connection: close"]
    headers = dice.sample(others, dice.randint(0, 4))
    if status[:3] in ("204", "304"):
        body = b""
    elif (way := dice.randrange(3)) == 0:
        headers.append(f"Content-Length: {len(body)}")
    elif way == 1:
        headers += ["Transfer-Encoding: Chunked", *["Content-Length: 3"] * dice.randrange(2)]
        chunks = filter(None, [body[: (cut := dice.randint(0, len(body)))], body[cut:]])
        sized = (dice.choice([b"%x", b"0%X ", b"%x;a=b"]) % len(c) + b"\r\n" + c + b"\r\n" for c in chunks)
        body = b"".join(sized) + dice.choice([b"0\r\n\r\n", b"0\r\nExpires: 0\r\n\r\n"])
    before = dice.choice(["", f"HTTP/1.1 100 Continue{end}{end}"])
    lines = [f"{before}HTTP/1.{dice.randrange(2)} {status}", *headers, "", ""]
    return end.join(lines).encode("latin-1") + body


def test_a_reply_is_read_as_the_standard_library_reads_it():
    dice = random.Random(1)
    for raw in (some_reply(dice) for _ in range(400)):
        theirs = HTTPResponse(SimpleNamespace(makefile=lambda _, raw=raw: io.BytesIO(raw)))
        theirs.begin()
        headers = {name.lower(): theirs.getheader(name) for name in theirs.headers}
        ours = read(raw, dice.choice([1 if len(raw) < 999 else 999, 1 << 20]))
        assert (ours.status, ours.headers, ours.body) == (theirs.status, headers, theirs.read())
        assert ours.keeps_alive != theirs.will_close


def test_a_reply_that_is_cut_anywhere_is_whole_or_an_error_or_marked_as_open_ended():
    dice = random.Random(2)
    for raw in filter(lambda raw: len(raw) < 999, (some_reply(dice) for _ in range(150))):
        whole = read(raw)
        for cut in range(len(raw)):
            try:
                part = read(raw[:cut])
            except wire.Garbled:
                continue
            assert (part.status, part.headers) == (whole.status, whole.headers)
            assert part.body == whole.body or part.open_ended


@pytest.mark.parametrize(
    "head",
    [
        "\r\nHTTP/1.1 200 OK\r\nContent-Length: 2",
        "HTTP/1.1 103 Early Hints\r\nLink: <a>\r\n\r\nHTTP/1.1 200 OK\r\nContent-Length: 2",
        "HTTP/1.1 200 OK\r\nCache Control: no\r\nno colon\r\nX: a\x01\r\n b\r\nContent-Length : 2",
        "HTTP/1.1 200 OK\r\nContent-Length: 2\r\nContent-Length: 2",
    ],
)
def test_the_slips_of_old_servers_are_passed_over(head):
    reply = read(head.encode() + b"\r\n\r\nokmore")
    assert (reply.body, reply.keeps_alive) == (b"ok", False)


@pytest.mark.parametrize(
    "raw",
    [
        b"<html>\n\n",
        b"HTTP/1.1 200 OK\r\nContent-Length: 1\r\nContent-Length: 2\r\n\r\nok",
        b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n1\r\nok\r\n0\r\n\r\n",
        b"HTTP/1.1 200 OK\r\n" + b"X: y\r\n" * 100_000 + b"\r\n",
        b"HTTP/1.1 100 Continue\r\n\r\n" * 100_000,
    ],
    ids=lambda raw: repr(raw[:50]),
)
def test_what_is_not_http_is_refused(raw):
    with pytest.raises(wire.Garbled):
        read(raw)


@pytest.mark.parametrize("header", [{"X": "a\r\nY: b"}, {"X\r\nY": "b"}, {"X": "Ө"}, {"X": "a\n"}])
def test_a_header_cannot_start_a_line_of_its_own(header):
    with pytest.raises(ValueError, match="one line"):
        wire.request_bytes("GET", "/", header, None)
