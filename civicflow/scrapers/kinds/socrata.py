"""Read a data set on a Socrata portal."""

import re
from collections.abc import Iterator
from datetime import datetime
from typing import Any
from urllib.parse import parse_qsl, urlsplit

import orjson

from civicflow.scrapers.kinds.portal_types import Converter, PortalTypes, number
from civicflow.scrapers.messages import PageFault, Refused, Request
from civicflow.scrapers.options import SocrataSource
from civicflow.scrapers.pages.page import Page, Record
from civicflow.scrapers.site import Site

# Every value comes as text. The metadata has older names for some types than the headers have.
CONVERSIONS: dict[str, Converter] = {
    **dict.fromkeys(["number", "percent"], number),
    **dict.fromkeys(["money", "double"], float),
    **dict.fromkeys(["floating_timestamp", "calendar_date"], datetime.fromisoformat),
}
OF_THE_PAGE = ("$select", "$order", "$limit", "$offset")
"""These parameters do not change which rows an address chooses."""
SUMS_UP = re.compile(r"(?i)^\s*distinct\b|\b(count|sum|avg|min|max)\(")


def crawl(site: Site, source: SocrataSource) -> Iterator[Record]:
    """Yield the rows. Only an empty page ends them, since a portal may send fewer than were asked for."""
    offset, size = 0, 20 if site.sampling else source.page_size

    def request(_: Page | None = None) -> Request:
        query = {"$select": ",".join(source.select) or None, "$where": source.where, "$order": ":id"}
        return site.request(site.url, params=query | {"$limit": size, "$offset": offset}, check=_rows)

    first = site.get(request())
    if (total := count(site, first.request.url)) is not None:
        site.claims(total)
    kinds = (_kinds_in_headers(first) or _kinds_in_metadata(site, source)) if first.checked else {}
    typed = PortalTypes({name: CONVERSIONS.get(kind) for name, kind in kinds.items()}, source.types)
    blank = dict.fromkeys(name for name in kinds if not name.startswith(":"))
    for page in site.chain(first, request, lambda page: page.checked and page.url):
        if not page.checked:
            return
        offset += len(page.checked)
        yield from (page.record(blank | typed(row)) for row in page.checked)


def count(site: Site, url: str) -> int | None:
    """Return the portal's own count of the rows that an address chooses, if it gives one."""
    parts = urlsplit(url)
    query = dict(parse_qsl(parts.query))
    if site.sampling or query.keys() & {"$group", "$query"} or SUMS_UP.search(query.get("$select", "")):
        return None
    filters = {name: value for name, value in query.items() if name not in OF_THE_PAGE}
    address = parts._replace(path=re.sub(r"\.\w+$", ".json", parts.path), query="").geturl()
    try:
        page = site.probe(site.request(address, params=filters | {"$select": "count(*)"}, check=_count))
    except PageFault:
        site.note("The portal could not count its rows, so their number was not checked.")
        return None
    return page.checked if page else None


def _count(page: Page) -> int | None:
    cells = [(name, str(value)) for row in _rows(page) for name, value in row.items()]
    return int(cells[0][1]) if len(cells) == 1 and cells[0][0].lower().startswith("count") else None


def _rows(page: Page) -> list[dict[str, Any]]:
    rows = page.json()
    if not isinstance(rows, list) or not all(isinstance(row, dict) for row in rows):
        raise page.fault(f"the reply is not a list of rows: {rows!r:.100}")
    return rows


def _kinds_in_headers(page: Page) -> dict[str, str]:
    """Return the types of the columns that were asked for. Socrata leaves these out for wide data sets."""
    names, kinds = (orjson.loads(page.headers.get(f"x-soda2-{part}", "[]")) for part in ("fields", "types"))
    return dict(zip(names, kinds, strict=False))


def _kinds_in_metadata(site: Site, source: SocrataSource) -> dict[str, str]:
    try:
        page = site.get(urlsplit(source.url).path.replace("/resource/", "/api/views/"), check=_columns)
    except Refused:
        return {}  # The values stay text, and are typed as any scraped text is.
    columns = [column for column in page.checked if "hidden" not in (column.get("flags") or [])]
    kinds = {column["fieldName"]: str(column.get("dataTypeName")) for column in columns}
    if not source.select or "*" in source.select:
        return kinds
    selected = (part.lower().partition(" as ") for part in ",".join(source.select).split(","))
    return {
        (alias or name).strip(): kinds[name.strip()] for name, _, alias in selected if name.strip() in kinds
    }


def _columns(page: Page) -> list[dict[str, Any]]:
    about = page.json()
    if not (isinstance(about, dict) and isinstance(about.get("columns"), list)):
        raise page.fault(f"the data set's metadata has no columns: {about!r:.100}")
    return [column for column in about["columns"] if isinstance(column, dict) and "fieldName" in column]
