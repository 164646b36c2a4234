"""What the portal's sites are made of: requests, responses and the frame of a page."""

import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from html import escape
from typing import Any
from urllib.parse import parse_qsl

import orjson

Row = dict[str, Any]


@dataclass(frozen=True)
class Received:
    """A request as the portal received it."""

    method: str
    target: str
    """The path with its query, as it was sent."""
    headers: Mapping[str, str]
    """Names are in lower case."""
    body: bytes
    arrived: float
    """The time of arrival, by `time.monotonic()`."""

    @property
    def path(self) -> str:
        return self.target.partition("?")[0]

    @property
    def query(self) -> dict[str, str]:
        return dict(parse_qsl(self.target.partition("?")[2]))

    @property
    def form(self) -> dict[str, str]:
        return dict(parse_qsl(self.body.decode(), keep_blank_values=True))


@dataclass(frozen=True)
class Response:
    body: bytes = b""
    status: int = 200
    content_type: str = "text/html; charset=utf-8"
    headers: Mapping[str, str] = field(default_factory=dict)


Routes = dict[str, Callable[..., Response]]
"""Maps a path's pattern to a function, which is given the request and the pattern's groups."""

FRAME = """<!doctype html>
<html lang="en"><head><meta charset="utf-8"><title>{title}</title>
<style>body{{font:16px/1.5 sans-serif;margin:2em}} td,th{{padding:0 1em 0 0;text-align:left}}
aside{{background:#fff3cd;padding:.5em 1em}}</style></head>
<body><aside>Generated data, for practice. No record here describes a real person or place.</aside>
{body}
</body></html>"""

# Pages that scripts draw build their nodes with this, so that a record's text never becomes markup.
ELEMENT = """const el = (tag, attributes, ...children) => {
  const node = Object.assign(document.createElement(tag), attributes);
  node.append(...children);
  return node;
};
"""


def page(title: str, body: str, status: int = 200, headers: Mapping[str, str] | None = None) -> Response:
    return Response(FRAME.format(title=escape(title), body=body).encode(), status, headers=headers or {})


def json(value: object, status: int = 200, headers: Mapping[str, str] | None = None) -> Response:
    return Response(orjson.dumps(value), status, "application/json; charset=utf-8", headers or {})


def script(code: str) -> Response:
    lasting = {"Cache-Control": "max-age=3600"}
    return Response((ELEMENT + code).encode(), 200, "text/javascript; charset=utf-8", lasting)


def not_found(status: int = 404) -> Response:
    return page("Page Not Found", "<p>There is nothing at this address.</p>", status)


def table(name: str, header: Iterable[str], rows: Iterable[str]) -> str:
    """A table around rows of cells that are already markup."""
    head = "".join(f"<th>{title}</th>" for title in header)
    body = "\n".join(f"<tr>{row}</tr>" for row in rows)
    return f'<table id="{name}"><thead><tr>{head}</tr></thead><tbody>\n{body}\n</tbody></table>'


def cells(*values: object) -> str:
    return "".join(f"<td>{escape(str(value))}</td>" for value in values)


def route(routes: Routes, request: Received) -> Response:
    for pattern, answer in routes.items():
        if match := re.fullmatch(pattern, request.path):
            return answer(request, *match.groups())
    return not_found()
