"""A loopback server that says exactly what a test tells it to, and the sources that tests share."""

import json
import threading
import time
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl

PLACES = """
key = ["id"]
rows = "table#list tbody tr"
next = "a[rel=next]"
fields = { id = "td:nth-child(1)", title = "td:nth-child(2)", score = { css = "td.score", type = "number" } }
"""
DETAILS = PLACES + 'detail = { link = "td a", fields = { owner = "#owner" } }\n'
ITEMS = 'rows = "ul li"\nfields = { name = {} }\n'


@dataclass
class Answer:
    body: str | bytes = ""
    status: int = 200
    headers: dict = field(default_factory=dict)


@dataclass
class Asked:
    method: str
    target: str
    headers: dict
    body: bytes
    at: float
    wire: object

    @property
    def query(self):
        return dict(parse_qsl(self.target.partition("?")[2]))

    @property
    def form(self):
        return parse_qsl(self.body.decode(), keep_blank_values=True)


def items(*names, next=None, more=""):
    link = f'<a rel="next" href="{next}">Next</a>' if next else ""
    return f"<html><body><ul>{''.join(f'<li>{name}</li>' for name in names)}</ul>{link}{more}</body></html>"


def redirect(location, status=302):
    return Answer(status=status, headers={"Location": location})


def in_turn(*answers):
    """One answer after the other, and the last for ever."""
    left = list(answers)
    return lambda _: left.pop(0) if len(left) > 1 else left[0]


class Scripted(ThreadingHTTPServer):
    """`pages` maps a path, with or without its query, to text, JSON, an Answer or a function of the request.

    A function that returns None has written to `asked.wire` itself.
    """

    request_queue_size = 128

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.pages, self.log, self.closing = {}, [], threading.Event()
        self.url = f"http://127.0.0.1:{self.server_port}"

    def targets(self):
        return [asked.target for asked in self.log if asked.target != "/robots.txt"]

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *_):
        self.closing.set()
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        with suppress(OSError):
            super().handle()

    def do_GET(self):
        at, pages = time.monotonic(), self.server.pages
        headers = {name.lower(): value for name, value in self.headers.items()}
        body = self.rfile.read(int(headers.get("content-length", 0)))
        self.server.log.append(asked := Asked(self.command, self.path, headers, body, at, self.wfile))
        answer = pages.get(self.path, pages.get(self.path.partition("?")[0], Answer("Not here", 404)))
        if (answer := answer(asked) if callable(answer) else answer) is None:
            self.close_connection = True
            return
        if isinstance(answer, dict | list):
            answer = Answer(json.dumps(answer), headers={"Content-Type": "application/json"})
        answer = answer if isinstance(answer, Answer) else Answer(answer)
        content = answer.body.encode() if isinstance(answer.body, str) else answer.body
        self.send_response_only(answer.status)
        for name, value in (
            {"Content-Type": "text/html", "Content-Length": len(content)} | answer.headers
        ).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(content)

    do_POST = do_CONNECT = do_GET

    def log_message(self, *_):
        pass
