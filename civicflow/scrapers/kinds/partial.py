"""Replies that hold only a part of their rows: how they say so, and how the rest is fetched."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any
from urllib.parse import parse_qsl, urlsplit

from requests.utils import parse_header_links

from civicflow.scrapers.messages import Refused, Request
from civicflow.scrapers.pages.next_links import Filters
from civicflow.scrapers.pages.page import Page
from civicflow.scrapers.site import Site

SOCRATA = re.compile(r"/(resource|api/id)/[a-z0-9]{4}-[a-z0-9]{4}(\.(json|geojson|csv))?$")
SOCRATA_LIMIT, SOCRATA_PAGE = 1000, 10_000
"""Socrata sends the first so many rows unless it is asked for more, and does not say that it cut them."""
USUAL_LIMITS = (1000, 2000, 5000, 10_000, 50_000)
OPT_OUT = "To read only what this address gives, set all_pages = false"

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
_OFFSET = re.compile(r"offset|start|skip")
_PAGE = re.compile(r"page(number|no|num)?|currentpage")


@dataclass(frozen=True)
class Envelope:
    """What a reply says about the rest of its list."""

    next: str | None = None
    """The address of the next page."""
    more: bool | None = None
    """Whether more rows follow, if the reply says either."""
    token: bool = False
    """It holds a cursor for a next page."""
    total: int | None = None
    pages: int | None = None
    offset: tuple[str, int] | None = None
    """The parameter that probably skips rows, and its value here."""
    page: tuple[str, int] | None = None
    """The parameter that probably holds the page number, and this page's number."""

    def lacks(self, rows: int, pages: int) -> str | None:
        """Return how the last reply shows that a list goes on, once so many rows and pages are read."""
        if self.total is not None and self.total > rows:
            return f"the reply speaks of {self.total:,} rows, but {rows:,} came"
        if self.total is None and self.pages and self.pages > pages and rows:
            return f"the reply speaks of {self.pages:,} pages, but {pages:,} came"
        return f"the reply says that more rows follow the first {rows:,}" if self.more else None


def envelope_of(page: Page, reply: Any, path: str | None, rows: Sequence[Any]) -> Envelope:
    """Read the headers, and the keys around the rows at `path`. None is a reply that is no list in JSON."""
    members: dict[str, Any] = {
        _plain(named[1]): int(value) if re.fullmatch(r"[0-9]{1,15}", value) else value
        for header, value in page.headers.items()
        if (named := _HEADER.fullmatch(header.lower()))
    }
    members |= {} if path is None else dict(reversed(list(_members(reply, path.split(".")))))

    def first(pattern: re.Pattern[str], *types: type) -> Any:
        return next((v for k, v in members.items() if pattern.fullmatch(k) and type(v) in types), None)

    links = [v for k, v in members.items() if _NEXT.fullmatch(k) and re.match(r"https?://|[/?]", str(v))]
    totals = [
        int(value)
        for key, value in members.items()
        if _TOTAL.fullmatch(key) and re.fullmatch(r"[0-9]{1,15}", str(value)) and not _is_sum(value, rows)
    ]
    stated = page.headers.get("x-total-count") or page.headers.get("x-wp-total")
    stated = stated or page.headers.get("content-range", "").rpartition("/")[2]
    if "recordsfiltered" in members or "itotaldisplayrecords" in members:
        totals = [min(totals, default=0)]  # The other count is that of the table before any search.
    total = int(stated) if re.fullmatch(r"[0-9]{1,15}", stated) else max(totals, default=None)
    more = True if first(_CUT, bool) or members.get("last") is False else first(_MORE, bool)
    is_token = any(re.search("[a-zA-Z]{2}", str(members.get(key) or "")) for key in ("offset", "after"))
    return Envelope(
        link_header(page) or next(iter(links), None),
        not members["done"] if more is None and type(members.get("done")) is bool and links else more,
        is_token or first(_TOKEN, str, int) not in (None, "", "0", 0, -1),
        None if members.get("totalwasestimated") else total,
        first(_PAGES, int),
        *_counters(page, members),
    )


def every_page(
    site: Site,
    first: Page,
    asking: Callable[[dict[str, Any]], Request],
    read: Callable[[Page], tuple[Sequence[Any], Envelope]],
    *,
    wanted: bool,
) -> Iterator[Page]:
    """Yield a reply and those that continue it. Raise if it says that it is partial, and none does.

    `asking` makes the first request again with further parameters, and `read` gives a reply's rows.
    If the rest is not `wanted`, a note says that there is more.
    """
    rows, envelope = read(first)
    query = dict(parse_qsl(urlsplit(first.url).query))
    is_socrata = bool(SOCRATA.search(urlsplit(first.url).path))
    limit = query.get("$limit") or next(iter(re.findall(r"(?i)\blimit (\d+)", query.get("$query", ""))), None)
    is_full = is_socrata and str(len(rows)) == (limit or str(SOCRATA_LIMIT))
    if not wanted or (is_socrata and limit):
        if is_full or envelope.next or envelope.token or envelope.lacks(len(rows), 1):
            site.note(f"{site.url} has more rows than the {len(rows):,} that were asked for and read.")
        yield first
    elif is_socrata and "$query" not in query and rows:
        yield from _socrata_pages(site, first, query, asking, lambda page: read(page)[0])
    elif is_full:
        raise Refused(first.url, f"Socrata cuts a $query off at {len(rows):,} rows. Put a LIMIT in it")
    else:
        yield from _continued(site, first, asking, read)


def _continued(
    site: Site,
    first: Page,
    asking: Callable[[dict[str, Any]], Request],
    read: Callable[[Page], tuple[Sequence[Any], Envelope]],
) -> Iterator[Page]:
    query, filters = dict(parse_qsl(urlsplit(first.url).query)), Filters(first.url, site.note)
    (rows, last), got, pages = read(first), 0, 0
    skipped, counts_from_one = max(last.page[1] - 1, 0) * len(rows) if last.page else 0, False
    if last.offset and last.offset[0] in query:
        skipped = last.offset[1]
    elif last.offset:
        counts_from_one = last.offset[1] == 1 < len(rows)

    def following(page: Page) -> list[Request]:
        is_empty, lacks = not read(page)[0], last.lacks(skipped + got, pages)
        if last.next and (lacks or not (last.more is False or (is_empty and last.total is not None))):
            link = site.request(Request(page.address(last.next)), check=first.request.check)
            return filters.restoring(link, in_session=False)
        if not lacks or is_empty:
            return []
        if last.offset:
            request = asking({last.offset[0]: counts_from_one + skipped + got})
        elif last.page:
            request = asking({last.page[0]: last.page[1] + 1})
        else:
            return []
        is_known = pages > 1 or (last.offset and last.offset[0] == "resultOffset")
        return [request if is_known else request.as_probe()]

    for page in site.chain(first, following, lambda page: read(page)[0]):
        rows, last = read(page)
        got, pages = got + len(rows), pages + 1
        yield page
    cause = last.lacks(skipped + got, pages)
    if last.token and not (cause or last.next or last.more is False or last.total is not None):
        cause = f"the reply holds a cursor for the rows after the first {got:,}"
    if not cause and pages == 1 and last.total is None and got in USUAL_LIMITS:
        site.note(
            f"{first.url} gave exactly {got:,} rows, as APIs do that have more. Check that it is whole."
        )
    if not cause or (site.sampling and pages > 1):
        return
    if pages > 1 and last.total is not None and not last.more:
        site.log.shortfalls.append((first.url, last.total, skipped + got))
        return
    remedy = 'Say how to go on with page, offset, next or cursor (kind = "json")'
    raise Refused(first.url, f"{cause}. {remedy}. {OPT_OUT}")


def _socrata_pages(
    site: Site,
    first: Page,
    query: dict[str, str],
    asking: Callable[[dict[str, Any]], Request],
    rows_of: Callable[[Page], Sequence[Any]],
) -> Iterator[Page]:
    """Socrata's pages fit together only in a stated order, so a reply that goes on is asked for anew."""
    offset = int(query["$offset"]) if query.get("$offset", "").isdecimal() else 0
    beyond = asking({"$offset": offset + len(rows_of(first))})
    rest = site.get(beyond) if len(rows_of(first)) >= SOCRATA_LIMIT else site.probe(beyond)
    if not rest or not rows_of(rest) or (rows_of(rest) == rows_of(first) and rest.request.probe):
        yield first
        return
    is_distinct = query.get("$select", "").lower().startswith("distinct ")
    last_resort = query.get("$group") or (query["$select"][9:] if is_distinct else ":id")
    order = ",".join(filter(None, [query.get("$order"), last_resort]))

    def following(page: Page | None = None) -> Request | None:
        more = {"$order": order, "$limit": SOCRATA_PAGE, "$offset": offset}
        return asking(more) if page is None or rows_of(page) else None

    for page in site.chain(site.get(following() or beyond), following, rows_of):
        offset += (count := len(rows_of(page)))
        yield page
    if count and not site.sampling:
        raise Refused(first.url, f"the rows go on, but the portal ignores $offset. {OPT_OUT}")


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
            yield plain, member.get("href") or member.get("url") or member.get("value")
        elif isinstance(member, dict | list):
            is_wrapper = _WRAPPERS.fullmatch(plain) or (depth and not path and plain == "results")
            yield from _members(member, [], depth + 1) if is_wrapper else ()
        elif "id" not in value or plain not in ("total", "count", "next", "pages"):
            yield plain, member  # In an object with an id, those four are more likely facts of a record.


def _plain(key: str) -> str:
    """Return a key's letters in lower case, without a prefix such as that of hydra:next."""
    return re.sub("^.*:|[^a-z]", "", key.lower())


def _is_sum(total: Any, rows: Sequence[Any]) -> bool:
    """Whether a "total" is the sum of one of the columns, and so no count of rows."""
    if not rows or int(total) <= len(rows) or not all(isinstance(row, dict) for row in rows):
        return False
    columns = ([row.get(name) for row in rows] for name in rows[0] if not name.lower().endswith("id"))
    return any(sum(v for v in column if type(v) in (int, float)) == int(total) for column in columns)


def _counters(page: Page, members: dict[str, Any]) -> tuple[tuple[str, int] | None, tuple[str, int] | None]:
    """Guess the parameter that leads on: the one that a known API has, or that the address or reply uses."""
    parts = urlsplit(page.url)
    query = dict(parse_qsl(parts.query))

    def known(name: str) -> tuple[tuple[str, int], None]:
        return (name, int(query[name]) if re.fullmatch(r"[0-9]{1,9}", query.get(name, "")) else 0), None

    if "exceededtransferlimit" in members or re.search(r"(?i)/(Feature|Map)Server/\d+/query", parts.path):
        return known("resultOffset")
    if re.search(r"/api/(3/)?action/(package|datastore)_search$", parts.path):
        return known("start" if parts.path.endswith("package_search") else "offset")
    echoed = {"page" if key == "number" else key: value for key, value in members.items()}
    for named in (query, echoed):
        for name, value in named.items():
            plain = _plain(name)
            if re.fullmatch(r"[0-9]{1,9}", str(value)) and _OFFSET.fullmatch(plain):
                return (name, int(value)), None
            if re.fullmatch(r"[0-9]{1,9}", str(value)) and _PAGE.fullmatch(plain):
                return None, ("page" if plain == "currentpage" and named is echoed else name, int(value))
    return None, None


def link_header(page: Page) -> str | None:
    links = parse_header_links(page.headers.get("link", ""))
    return next((link["url"] for link in links if "next" in link.get("rel", "").lower().split()), None)
