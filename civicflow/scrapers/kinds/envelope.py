"""Reading what an API's reply says around its rows: whether more follow, and how to ask for them."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, NamedTuple
from urllib.parse import parse_qsl, urlsplit

from requests.utils import parse_header_links

from civicflow.scrapers.pages.page import Page
from civicflow.tables.records import value_at

# Keys are compared in lower case, without anything but their letters.
_WRAPPERS = re.compile(
    r"(page|paging|pagination|query|response|results?|search)?(meta(data)?|info)|pag(e|es|ing|ination|er)"
    r"|resultset|links|view|properties|total|next|cursors?|continue"
)
_NEXT = re.compile(r"(odata)?next(page|records)?(url|uri|link|href)?")
_TOKEN = re.compile(r"next(page)?(cursor|token|offset)?|continuationtoken|continue|resumptiontoken")
_MORE = re.compile(r"exceededtransferlimit|has(more|next)(pages?|results|items)?|more(results)?")
_CUT = re.compile(r"incomplete(results)?|timedout|(is)?(partial|truncated)")
"""When one of these is false, more pages may follow all the same."""
_TOTAL = re.compile(
    r"i?total(count|results?|records?|items|elements|rows|entries|hits|size|features)?"
    r"|(odata)?count|numfound|nhits|numbermatched|i?totaldisplayrecords|recordsfiltered"
)
_HEADER = re.compile(r"x-(?:pagination-|paging-|wp-)?(.+)")
_PAGES = re.compile(r"(total|num)pages|pages|pagecount|lastpage")
_OFFSET = re.compile(r"offset|start(index)?|skip")
_PAGE = re.compile(r"page(number|no|num)?|currentpage")
_NUMBER = re.compile(r"[0-9]{1,15}")
_COUNTER = re.compile(r"[0-9]{1,9}")  # A longer number is a time or an id.
_CURSOR_VARIABLE = re.compile(r"\bafter\s*:\s*\$(\w+)")


@dataclass(frozen=True)
class Api:
    """A widely used API, whose replies do not say how to ask for the rest."""

    path: str
    """A pattern that the paths of its addresses end in."""
    offset: str
    """The parameter that skips rows."""
    size: tuple[str, int] | None = None
    """The parameter that makes pages larger than the API's tiny default, and its highest value."""
    order: tuple[str, str] | None = None
    """The parameter and the column that keep rows from sliding between pages."""
    past_window: str = ""
    """For an API that gives no row past the first `WINDOW`, what a user can do about that."""


WINDOW = 10_000
_EXPORT = "Its export has no such limit: use /api/explore/v2.1/catalog/datasets/NAME/exports/json"
ARCGIS = Api(r"(?i)/(Feature|Map)Server/\d+/query/?", "resultOffset")
ELASTICSEARCH = Api(r"/_search", "from", ("size", WINDOW), past_window="Split the search with `each`")
OPENFEMA = Api(r"/api/open/v\d+/\w+(\.json|\.csv)?", "$skip", order=("$orderby", "id"))
APIS = [
    ARCGIS,
    ELASTICSEARCH,
    OPENFEMA,
    Api(r"/api/(3/)?action/package_search", "start"),  # CKAN
    Api(r"/api/(3/)?action/datastore_search", "offset"),
    Api(r"/api/records/1\.0/search/?", "start", ("rows", 1000), past_window=_EXPORT),  # Opendatasoft
    Api(r"/v2(\.\d)?/\w+/datasets/[^/]+/records/?", "offset", ("limit", 100), past_window=_EXPORT),
]


class Position(NamedTuple):
    """A parameter that counts rows or pages, and its value for one reply."""

    name: str
    value: int


@dataclass(frozen=True)
class Envelope:
    """What a reply says about the rest of its list."""

    next: str | None = None
    """The address of the next page."""
    more: bool | None = None
    """Whether more rows follow, if the reply says either."""
    has_token: bool = False
    """It holds a token that stands for a next page."""
    cursor: Mapping[str, Any] = field(default_factory=dict)
    """The parameters that probably ask for the next page by that token."""
    total: int | None = None
    pages: int | None = None
    offset: Position | None = None
    page: Position | None = None
    api: Api | None = None
    records: Sequence[Any] = ()
    """The rows as the API counts them, before a source picks their fields or children."""

    def lacks(self, rows: int, pages: int) -> str | None:
        """Return how the last reply shows that a list goes on, once so many rows and pages are read."""
        if self.total is not None and self.total > rows:
            return f"the reply speaks of {self.total:,} rows, but {rows:,} came"
        if self.total is None and self.pages and self.pages > pages and rows:
            return f"the reply speaks of {self.pages:,} pages, but {pages:,} came"
        return f"the reply says that more rows follow the first {rows:,}" if self.more else None


def envelope_of(page: Page, reply: Any, path: str | None, rows: Sequence[Any]) -> Envelope:
    """Read the headers, and the keys around the rows at `path`. None is a reply that is no list in JSON."""
    in_headers = [
        (named[1], int(value) if _NUMBER.fullmatch(value) else value)
        for header, value in page.headers.items()
        if (named := _HEADER.fullmatch(header))
    ]
    found = in_headers + ([] if path is None else list(_members(reply, path.split(".")))[::-1])
    members: dict[str, Any] = {_plain(key): value for key, value in found}

    def first(pattern: re.Pattern[str], *types: type) -> Any:
        return next((v for k, v in members.items() if pattern.fullmatch(k) and type(v) in types), None)

    links = [v for k, v in members.items() if _NEXT.fullmatch(k) and re.match(r"https?://|[/?]", str(v))]
    more = True if first(_CUT, bool) or members.get("last") is False else first(_MORE, bool)
    if more is None and type(members.get("done")) is bool and links:
        more = not members["done"]
    asked, api, total = parameters_of(page), api_of(page.url, members), _total(page, members, rows)
    if api is OPENFEMA and total is None and str(asked.get("$allrecords")).lower() != "true":
        more = str(len(rows)) == str(members.get("top") or asked.get("$top") or 1000)
    if api is ELASTICSEARCH and value_at(reply, "hits.total.relation") == "gte":
        more = more or max(total or 0, len(rows)) >= WINDOW  # Counting stopped there.
    token = next((pair for pair in found[::-1] if _is_token(*pair)), None)
    pages = first(_PAGES, int)
    if total == len(rows) and (token or (pages or 0) > 1):
        total = None  # It may count only this page's rows.
    is_json_body = page.request.headers.get("Content-Type") == "application/json"
    cursor = _graphql_cursor(asked, members.get("endcursor"), as_text=not is_json_body)
    return Envelope(
        link_header(page) or next(iter(links), None),
        more,
        bool(token),
        cursor or (_cursor(*token) if token else {}),
        total,
        pages,
        *_counters(asked, dict(found), api, len(rows), total),
        api,
        rows,
    )


def parameters_of(page: Page) -> dict[str, Any]:
    """Return what was asked for: the address's query, and the keys of a form or JSON that was posted."""
    asked: dict[str, Any] = dict(parse_qsl(urlsplit(page.url).query))
    if body := page.request.body:
        try:
            posted = json.loads(body)
        except ValueError:
            posted = dict(parse_qsl(body.decode(errors="replace")))
        asked |= posted if isinstance(posted, dict) else {}
    return asked


def api_of(url: str, members: Mapping[str, Any] | None = None) -> Api | None:
    """Return the known API that an address belongs to, or that the keys of its reply give away."""
    if members and "exceededtransferlimit" in members:
        return ARCGIS
    if members and members.keys() >= {"took", "timedout"}:
        return ELASTICSEARCH
    return next((api for api in APIS if re.search(f"{api.path}$", urlsplit(url).path)), None)


def link_header(page: Page) -> str | None:
    """Return the address that the Link header gives for the next page."""
    links = parse_header_links(page.headers.get("link", ""))
    return next((link["url"] for link in links if "next" in link.get("rel", "").lower().split()), None)


def _members(value: Any, path: list[str], depth: int = 0) -> Iterator[tuple[str, Any]]:
    """Yield the plain values that stand on the way to the rows, or in wrappers such as "meta"."""
    if isinstance(value, list) and not path:
        relations = (link for link in value if isinstance(link, dict) and link.get("rel") == "next")
        yield from (("next", link.get("href")) for link in relations)
    if isinstance(value, list) and len(value) == 2 and path == ["1"]:
        yield from _members(value[0], [], depth + 1)  # The World Bank's replies are [envelope, rows].
    if not isinstance(value, dict) or path == [""] or depth > 4:
        return
    for key, member in value.items():
        plain = _plain(key)
        if path and key == path[0]:
            yield from _members(member, path[1:] or [""], depth + 1)
        elif isinstance(member, dict) and plain in ("next", "total"):
            yield key, member.get("href") or member.get("url") or member.get("value")
        elif isinstance(member, dict | list):
            is_wrapper = _WRAPPERS.fullmatch(plain) or (depth and not path and plain == "results")
            yield from _members(member, [], depth + 1) if is_wrapper else ()
        elif "id" not in value or plain not in ("total", "count", "next", "pages"):
            yield key, member  # In an object with an id, those four are more likely facts of a record.


def _plain(key: str) -> str:
    """Return a key's letters in lower case, without a prefix such as that of hydra:next."""
    return re.sub("^.*:|[^a-z]", "", key.lower())


def _total(page: Page, members: Mapping[str, Any], rows: Sequence[Any]) -> int | None:
    """Return the number of rows that the reply states for its whole list."""
    stated = page.headers.get("x-total-count") or page.headers.get("x-wp-total")
    stated = stated or page.headers.get("content-range", "").rpartition("/")[2]
    totals = [
        int(value)
        for key, value in members.items()
        if _TOTAL.fullmatch(key) and _NUMBER.fullmatch(str(value)) and not _is_sum(value, rows)
    ]
    # With these keys, the other count is that of the table before any search.
    pick = min if "recordsfiltered" in members or "itotaldisplayrecords" in members else max
    total = int(stated) if _NUMBER.fullmatch(stated) else pick(totals, default=-1)
    # A total below the rows at hand, as the 0 of an API that was not asked to count, says nothing.
    return None if total < len(rows) or members.get("totalwasestimated") else total


def _is_sum(total: Any, rows: Sequence[Any]) -> bool:
    """Whether a "total" is the sum of one of the columns, and so no count of rows."""
    if not rows or int(total) <= len(rows) or not all(isinstance(row, dict) for row in rows):
        return False
    columns = ([row.get(name) for row in rows] for name in rows[0] if not name.lower().endswith("id"))
    return any(sum(v for v in column if type(v) in (int, float)) == int(total) for column in columns)


def _is_token(key: str, value: Any) -> bool:
    if _plain(key) in ("offset", "after"):
        return bool(re.search("[a-zA-Z]{2}", str(value or "")))
    return bool(_TOKEN.fullmatch(_plain(key))) and type(value) in (str, int) and value not in ("", "0", 0, -1)


def _cursor(key: str, token: Any) -> dict[str, Any]:
    """Guess the parameter for a token. That of nextPageToken is pageToken, and that of next_cursor cursor."""
    name = key if _plain(key) == "nexttoken" else re.sub(r"(?i)^next[_-]?", "", key)
    return {name if name == key else name[0].lower() + name[1:]: token} if name else {}


def _graphql_cursor(asked: Mapping[str, Any], end_cursor: Any, *, as_text: bool) -> dict[str, Any]:
    """Return a GraphQL request's variables for its next page, if its query has `after: $NAME`."""
    names, variables = set(_CURSOR_VARIABLE.findall(str(asked.get("query")))), asked.get("variables") or {}
    if end_cursor and len(names) == 1:
        cursor = {names.pop(): end_cursor}
        with suppress(ValueError, TypeError):  # In an address or a form, the variables are JSON text.
            merged = (json.loads(variables) if isinstance(variables, str) else variables) | cursor
            return {"variables": json.dumps(merged) if as_text else merged}
    return {}


def _counters(
    asked: Mapping[str, Any], echoed: Mapping[str, Any], api: Api | None, rows: int, total: int | None
) -> tuple[Position | None, Position | None]:
    """Guess the offset or the page number: that of a known API, or one that the request or reply has."""
    if api:
        given = str(asked.get(api.offset))
        return Position(api.offset, int(given) if _NUMBER.fullmatch(given) else 0), None
    page_numbers = {name: value for name, value in asked.items() if _PAGE.fullmatch(_plain(name))}
    for named in (page_numbers, asked, echoed):
        for name, value in named.items():
            if not _COUNTER.fullmatch(str(value)):
                continue
            # In ?start=2020, with fewer rows than that in all, start is a year.
            if _OFFSET.fullmatch(_plain(name)) and (total is None or int(value) + rows <= total + 1):
                return Position(name, int(value)), None
            if named is echoed and _plain(name) in ("number", "currentpage"):
                return None, Position("page", int(value))
            if _PAGE.fullmatch(_plain(name)):
                return None, Position(name, int(value))
    return None, None
