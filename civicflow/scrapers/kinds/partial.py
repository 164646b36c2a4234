"""Fetching the rest of an API's list, where a source does not declare how it is paged."""

import re
from collections.abc import Callable, Iterator, Sequence
from typing import Any
from urllib.parse import urlsplit

from civicflow.scrapers.kinds import socrata
from civicflow.scrapers.kinds.envelope import WINDOW, Envelope, parameters_of
from civicflow.scrapers.messages import Refused, Request, Shifted, fingerprint
from civicflow.scrapers.pages.next_links import Filters
from civicflow.scrapers.pages.page import Page
from civicflow.scrapers.site import Site

SOCRATA = re.compile(r"/(resource|api/id)/[a-z0-9]{4}-[a-z0-9]{4}(\.(json|geojson|csv))?$")
SOCRATA_LIMIT, SOCRATA_PAGE = 1000, 10_000
"""Socrata sends the first so many rows unless it is asked for more, and does not say that it cut them."""
USUAL_LIMITS = (1000, 2000, 5000, 10_000, 50_000)
OPT_OUT = "To read only what this address gives, set all_pages = false"
DECLARE = 'Say how to go on with page, offset, next or cursor (kind = "json")'

Asking = Callable[[dict[str, Any]], Request]
"""Makes a list's first request again, with further parameters."""
Reading = Callable[[Page], tuple[Sequence[Any], Envelope]]
"""Gives a reply's rows, and what it says of the rest."""


def every_page(site: Site, first: Page, asking: Asking, read: Reading, *, wanted: bool) -> Iterator[Page]:
    """Yield a reply and those that continue it. Raise if it says that it is partial, and none does.

    If the rest is not `wanted`, a note says that there is more.
    """
    (rows, envelope), query = read(first), parameters_of(first)
    is_socrata = bool(SOCRATA.search(urlsplit(first.url).path))
    stated = re.search(r"(?i)\blimit (\d+)", str(query.get("$query")))
    limit = query.get("$limit") or (stated and stated[1])
    is_full = is_socrata and str(len(rows)) == (limit or str(SOCRATA_LIMIT))
    if not wanted or (is_socrata and limit):
        if is_full or envelope.next or envelope.has_token or envelope.lacks(len(rows), 1):
            site.note(f"{site.url} has more rows than the {len(rows):,} that were asked for and read.")
        yield first
    elif is_socrata and "$query" not in query and rows:
        yield from _socrata_pages(site, first, asking, lambda page: read(page)[0])
    elif is_full:
        raise Refused(first.url, f"Socrata cuts a $query off at {len(rows):,} rows. Put a LIMIT in it")
    else:
        yield from _continued(site, *_restarted(site, first, asking, read), read)


def _restarted(site: Site, first: Page, asking: Asking, read: Reading) -> tuple[Page, Asking]:
    """Ask a known API anew for a list that goes on, in large pages and a fixed order, if it allows that."""
    rows, envelope = read(first)
    api, skipped = envelope.api, envelope.offset.value if envelope.offset else 0
    if not (api and envelope.lacks(skipped + len(rows), 1)):
        return first, asking
    if api.past_window and (envelope.total or 0) + bool(envelope.more) > WINDOW:
        cause = f"the API gives only the first {WINDOW:,} rows of a longer list"
        raise Refused(first.url, f"{cause}. {api.past_window}. {OPT_OUT}")
    paging: dict[str, Any] = {}
    if api.size:
        paging[api.size[0]] = min(api.size[1], WINDOW - skipped)
    if api.order:
        given = str(parameters_of(first).get(api.order[0], ""))
        if not re.search(rf"\b{api.order[1]}\b", given):
            paging[api.order[0]] = f"{given},{api.order[1]}".lstrip(",")
    if paging and not site.sampling and (anew := site.probe(asking(paging))):
        return anew, lambda position: asking(paging | position)
    return first, asking


def _continued(site: Site, first: Page, asking: Asking, read: Reading) -> Iterator[Page]:
    """Follow a reply's link, token, offset or page number, whichever it has first."""

    def records(page: Page) -> Sequence[Any]:
        return read(page)[1].records or read(page)[0]

    filters, rows, got, pages = Filters(first.url, site.note), records(first), 0, 0
    opening = last = read(first)[1]
    offset, is_guess, seen = opening.offset, not opening.api, set[str]()
    skipped, counts_from_one = max(last.page.value - 1, 0) * len(rows) if last.page else 0, False
    if offset and offset.name in parameters_of(first):
        skipped = offset.value
        if is_guess and rows and (skipped > 1 or opening.total is None) and opening.lacks(len(rows), 1):
            # If it counts rows, and not years or seconds, it can be made to start at the last row.
            trial = site.probe(asking({offset.name: skipped + len(rows) - 1}))
            if not trial or records(trial)[:1] != rows[-1:]:
                offset, skipped = None, 0
    elif offset:
        counts_from_one = offset.value == 1 < len(rows)

    def lacking() -> str | None:
        # An offset in the request may count from one, and so skip a row less. An empty page settles that.
        known = skipped + got - bool(is_guess and offset and skipped and rows and last.more is None)
        return last.lacks(known, pages) or Envelope(total=opening.total).lacks(known, pages)

    def following(page: Page) -> list[Request]:
        is_empty, lacks = not rows, lacking()
        if last.next and (lacks or not (last.more is False or (is_empty and last.total is not None))):
            link = site.request(Request(page.address(last.next)), check=first.request.check)
            return filters.restoring(link, in_session=False)
        ways = [dict(last.cursor)] if last.cursor and (lacks or _only_a_token(last)) else []
        if lacks and not is_empty and offset:
            ways.append({offset.name: counts_from_one + skipped + got})
        elif lacks and not is_empty and opening.page:
            ways.append({opening.page.name: opening.page.value + pages})
        is_known = (pages > 1 or last.api) and len(ways) == 1
        return [asking(way) if is_known else asking(way).as_probe() for way in ways]

    for page in site.chain(first, following, lambda page: read(page)[0]):
        rows = records(page)
        own = set(map(fingerprint, rows))
        if is_guess and not last.next and own & seen:
            fault = "it repeats earlier rows, so the list has changed or is not paged as it seemed"
            raise Shifted(f"{page.url}: {fault}. {DECLARE}. {OPT_OUT}.")
        seen |= own
        last, got, pages = read(page)[1], got + len(rows), pages + 1
        yield page
    if is_guess and not opening.next and got == len(records(first)) and opening.lacks(skipped + got, 1):
        last, pages = opening, 1  # The guess brought no rows, so what its replies say counts for nothing.
    cause = lacking()
    if not cause and not last.next and last.has_token and _only_a_token(last) and (rows or pages == 1):
        cause = f"the reply holds a cursor for the rows after the first {got:,}"
    if not cause and pages == 1 and last.total is None and got in USUAL_LIMITS:
        site.note(
            f"{first.url} gave exactly {got:,} rows, as APIs do that have more. Check that it is whole."
        )
    if not cause or (site.sampling and pages > 1):
        return
    if pages > 1 and (total := max(opening.total or 0, last.total or 0)) > skipped + got and not last.more:
        site.log.shortfalls.append((first.url, total, skipped + got))
        return
    remedy = DECLARE
    if "pageInfo" in str(parameters_of(first).get("query")) and not last.cursor:
        remedy = "Give the query's list the argument `after: $cursor`, and ask for pageInfo { endCursor }"
    raise Refused(first.url, f"{cause}. {remedy}. {OPT_OUT}")


def _only_a_token(envelope: Envelope) -> bool:
    """Tell whether nothing but a token could show that the list goes on."""
    return envelope.more is None and envelope.total is None


def _socrata_pages(
    site: Site, first: Page, asking: Asking, rows_of: Callable[[Page], Sequence[Any]]
) -> Iterator[Page]:
    """Yield a Socrata address's pages. They fit together only in a stated order, so all are asked anew."""
    query = parameters_of(first)
    offset = int(query["$offset"]) if query.get("$offset", "").isdecimal() else 0
    beyond = asking({"$offset": offset + len(rows_of(first))})
    rest = site.get(beyond) if len(rows_of(first)) >= SOCRATA_LIMIT else site.probe(beyond)
    if not rest or not rows_of(rest) or (rows_of(rest) == rows_of(first) and rest.request.probe):
        yield first
        return
    is_distinct = query.get("$select", "").lower().startswith("distinct ")
    last_resort = query.get("$group") or (query["$select"][9:] if is_distinct else ":id")
    order = ",".join(filter(None, [query.get("$order"), last_resort]))
    total = socrata.count(site, first.request.url)

    def following(page: Page | None = None) -> Request | None:
        more = {"$order": order, "$limit": SOCRATA_PAGE, "$offset": offset}
        return asking(more) if page is None or rows_of(page) else None

    for page in site.chain(site.get(following() or beyond), following, rows_of):
        offset += (count := len(rows_of(page)))
        yield page
    if count and not site.sampling:
        raise Refused(first.url, f"the rows go on, but the portal ignores $offset. {OPT_OUT}")
    if total is not None and total > offset:
        site.log.shortfalls.append((first.url, total, offset))
